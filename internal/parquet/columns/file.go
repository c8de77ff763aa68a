// Package columns reads chosen string and integer columns of a Parquet file,
// page by page, through a few large ranged reads.
//
// It exists because checkpoints are large and may be damaged. Every length and
// count in the file is checked before it is used, so damage gives ErrDamaged,
// not a panic, an absurd allocation or fewer rows.
package columns

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// ErrDamaged marks a fault of the file, as opposed to one of reading it.
var ErrDamaged = errors.New("not valid Parquet")

func damaged(reason string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(reason, args...))
}

const (
	magic = "PAR1"
	// A file up to wholeBytes is fetched in one request. Of a larger one, the
	// first request takes tailBytes, which usually holds the footer.
	wholeBytes = 512 << 10
	tailBytes  = 64 << 10

	maxFooterBytes = 256 << 20
	maxDepth       = 250
	maxRowsPerByte = 1000
)

// ReadFunc fills p from the file, starting at offset.
type ReadFunc func(ctx context.Context, p []byte, offset int64) error

// File is an open Parquet file. It is safe for concurrent use.
type File struct {
	read   ReadFunc
	size   int64
	tail   []byte
	leaves []*Leaf
	groups []rowGroup
}

// Leaf is a column of the schema.
type Leaf struct {
	path  []string
	index int
	kind  format.Type
	// The definition levels at which the top-level field, the innermost repeated
	// field and the value itself are present.
	topLevel, itemLevel, valueLevel uint32
	maxRepetition                   uint32
}

// Repeated reports whether the column is part of a list or map.
func (l *Leaf) Repeated() bool { return l.maxRepetition > 0 }

// Open reads and checks the footer of a file of the given size.
func Open(ctx context.Context, read ReadFunc, size int64) (*File, error) {
	if size < 12 {
		return nil, damaged("it has only %d bytes", size)
	}
	f := &File{read: read, size: size}
	encoded, err := f.readFooter(ctx)
	if err != nil {
		return nil, err
	}
	var meta footer
	if _, err := unmarshal(encoded, &meta); err != nil {
		return nil, damaged("footer: %v", err)
	}
	rest, err := f.addNode(meta.Schema, Leaf{}, 0)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, damaged("the schema has fields outside its root")
	}
	f.groups = meta.RowGroups
	if err := f.checkGroups(meta.Rows, size-int64(len(encoded))-8); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) readFooter(ctx context.Context) ([]byte, error) {
	n := f.size
	if n > wholeBytes {
		n = tailBytes
	}
	f.tail = make([]byte, n)
	if err := f.read(ctx, f.tail, f.size-n); err != nil {
		return nil, err
	}
	if string(f.tail[n-4:]) != magic {
		return nil, damaged("it does not end in %s, so it is cut short, encrypted or of another size than stated", magic)
	}
	length := int64(binary.LittleEndian.Uint32(f.tail[n-8:]))
	if length > min(f.size-12, maxFooterBytes) {
		return nil, damaged("the footer claims %d bytes", length)
	}
	if missing := length + 8 - n; missing > 0 {
		longer := make([]byte, missing, length+8)
		if err := f.read(ctx, longer, f.size-length-8); err != nil {
			return nil, err
		}
		return append(longer, f.tail[:n-8]...), nil
	}
	return f.tail[n-8-length : n-8], nil
}

// addNode adds the leaves under the first element, and returns the elements
// that follow them.
func (f *File) addNode(elements []schemaElement, node Leaf, depth int) ([]schemaElement, error) {
	if len(elements) == 0 || depth > maxDepth {
		return nil, damaged("the schema is cut short or too deep")
	}
	element, rest := elements[0], elements[1:]
	if depth > 0 {
		node.descend(element)
	}
	if element.Children == 0 && element.Type.Valid {
		node.index, node.kind = len(f.leaves), format.Type(element.Type.V)
		f.leaves = append(f.leaves, &node)
	}
	for range element.Children {
		var err error
		if rest, err = f.addNode(rest, node, depth+1); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func (l *Leaf) descend(element schemaElement) {
	l.path = append(slices.Clip(l.path), element.Name)
	if element.Repetition != format.Required {
		l.valueLevel++
	}
	if element.Repetition == format.Repeated {
		l.maxRepetition++
		l.itemLevel = l.valueLevel
	}
	if len(l.path) == 1 {
		l.topLevel = l.valueLevel
	}
}

// checkGroups holds the facts that the footer states twice against each other.
// A footer has no checksum, and a misspelt column would read as an absent one.
func (f *File) checkGroups(rows, dataEnd int64) error {
	if rows < 0 || rows/maxRowsPerByte > f.size {
		return damaged("the footer claims %d rows", rows)
	}
	for _, group := range f.groups {
		if group.Rows < 0 || group.Rows > rows {
			return damaged("its row groups have more rows than the footer says")
		}
		rows -= group.Rows
		if len(group.Chunks) != len(f.leaves) {
			return damaged("a row group has %d of %d columns", len(group.Chunks), len(f.leaves))
		}
		for i, leaf := range f.leaves {
			chunk := &group.Chunks[i].Meta
			if !slices.Equal(chunk.Path, leaf.path) || chunk.Type != leaf.kind {
				return damaged("column %q does not match the schema", leaf.name())
			}
			chunk.Path = nil
			if start := chunk.start(); group.Rows > 0 && (start < 4 || chunk.Bytes <= 0 || chunk.Bytes > dataEnd-start) {
				return damaged("column %q lies outside the file", leaf.name())
			}
		}
	}
	if rows != 0 {
		return damaged("its row groups have fewer rows than the footer says")
	}
	return nil
}

// Leaves returns the columns at or under a path. That is one for a list and two
// for a map, whatever names its writer gave to the levels in between.
func (f *File) Leaves(path ...string) []*Leaf {
	var found []*Leaf
	for _, leaf := range f.leaves {
		if len(leaf.path) >= len(path) && slices.Equal(leaf.path[:len(path)], path) {
			found = append(found, leaf)
		}
	}
	return found
}

// Groups returns the number of row groups.
func (f *File) Groups() int { return len(f.groups) }
