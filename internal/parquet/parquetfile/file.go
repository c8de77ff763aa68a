// Package parquetfile opens a Parquet file, and streams a copy of it with
// another schema or fewer rows. It knows nothing of Delta.
package parquetfile

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/internal/parquet/column"
)

// ErrDamaged means that the file is not valid Parquet. For one that is valid but
// cannot be copied, errors match errors.ErrUnsupported.
var ErrDamaged = column.ErrDamaged

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8

	// tailBytes holds the footer of all but very wide or very long files.
	tailBytes      = 128 << 10
	maxFooterBytes = 64 << 20
)

// ReadFunc fills p from a file, starting at offset.
type ReadFunc func(ctx context.Context, p []byte, offset int64) error

// File is a Parquet file whose footer has been read.
type File struct {
	// Schema is the struct of the columns. What is changed in it, Rewrite changes
	// in the copy.
	Schema *Node
	Rows   int64

	read   ReadFunc
	size   int64
	footer footer
}

// footer and the types below are those of package format, less what a copy
// leaves out.
type footer struct {
	Version      int32                              `thrift:"1,required"`
	Schema       thrift.Slice[format.SchemaElement] `thrift:"2,required"`
	NumRows      int64                              `thrift:"3,required"`
	RowGroups    thrift.Slice[rowGroup]             `thrift:"4,required"`
	KeyValues    thrift.Slice[format.KeyValue]      `thrift:"5,optional"`
	CreatedBy    string                             `thrift:"6,optional"`
	ColumnOrders thrift.Slice[format.ColumnOrder]   `thrift:"7,optional"`
	Encryption   format.EncryptionAlgorithm         `thrift:"8,optional"`
}

type rowGroup struct {
	Chunks              thrift.Slice[chunk] `thrift:"1,required"`
	TotalByteSize       int64               `thrift:"2,required"`
	NumRows             int64               `thrift:"3,required"`
	FileOffset          int64               `thrift:"5,optional"`
	TotalCompressedSize int64               `thrift:"6,optional"`
}

type chunk struct {
	FilePath   string          `thrift:"1,optional"`
	FileOffset int64           `thrift:"2,required"`
	Metadata   column.Metadata `thrift:"3,optional"`
}

// Open reads the footer of a file of the given size, in one request unless it is
// unusually long.
func Open(ctx context.Context, size int64, read ReadFunc) (*File, error) {
	f := &File{read: read, size: size}
	encoded, err := f.readFooter(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := column.Decode(encoded, &f.footer); err != nil {
		return nil, column.Damaged("its footer cannot be read (%v)", err)
	}
	if f.footer.Encryption.Value != nil {
		return nil, column.Unsupported("it has encrypted columns")
	}
	var leaves int
	if f.Schema, leaves, err = parseSchema(f.footer.Schema); err != nil {
		return nil, err
	}
	for _, group := range f.footer.RowGroups {
		if len(group.Chunks) != leaves || group.NumRows < 0 || group.NumRows > math.MaxInt64-f.Rows {
			return nil, column.Damaged("a row group has %d rows and %d of %d columns", group.NumRows, len(group.Chunks), leaves)
		}
		f.Rows += group.NumRows
	}
	if f.Rows != f.footer.NumRows {
		return nil, column.Damaged("its footer counts %d rows, and its row groups %d", f.footer.NumRows, f.Rows)
	}
	return f, nil
}

func (f *File) readFooter(ctx context.Context) ([]byte, error) {
	if f.size < int64(len(magic)+trailerBytes) {
		return nil, column.Damaged("it has only %d bytes", f.size)
	}
	tail := make([]byte, min(f.size, tailBytes))
	if err := f.read(ctx, tail, f.size-int64(len(tail))); err != nil {
		return nil, err
	}
	tail, trailer := tail[:len(tail)-trailerBytes], tail[len(tail)-trailerBytes:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch {
	case string(trailer[4:]) == encryptedMagic:
		return nil, column.Unsupported("it is encrypted")
	case string(trailer[4:]) != magic:
		return nil, column.Damaged("it does not end in %s at byte %d", magic, f.size)
	case length > f.size-int64(len(magic)+trailerBytes):
		return nil, column.Damaged("its footer claims %d of its %d bytes", length, f.size)
	case length > maxFooterBytes:
		return nil, column.Unsupported("its footer has %d bytes, and the limit is %d MiB", length, maxFooterBytes>>20)
	case length <= int64(len(tail)):
		return tail[len(tail)-int(length):], nil
	}
	encoded := make([]byte, length)
	head := len(encoded) - len(tail)
	copy(encoded[head:], tail)
	return encoded, f.read(ctx, encoded[:head], f.size-trailerBytes-length)
}
