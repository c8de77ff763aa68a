package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"slices"

	"github.com/deltasync/deltasync/ddl"
)

// fileFormat goes up when an older deltasync would misread catalog.json.
const fileFormat = 1

var errDamaged = errors.New("is damaged")

// document is the content of catalog.json. Its slices are replaced, never changed.
type document struct {
	Format      int        `json:"format"`
	Table       *ddl.Table `json:"table"`
	SQLChecksum string     `json:"sqlChecksum"`
	// Partitions is sorted by values.
	Partitions []*entry `json:"partitions,omitempty"`

	etag string
}

type entry struct {
	ddl.Partition
	Layout uint64 `json:"layout,string"`

	line []byte // its JSON, kept from one save to the next
}

func (e *entry) partition() Partition {
	return Partition{Partition: ddl.Partition{Values: slices.Clone(e.Values), Location: e.Location}, Layout: e.Layout}
}

func parseDocument(url string, content []byte, etag string) (*document, error) {
	doc := &document{etag: etag}
	if len(content) == 0 {
		return doc, nil // What a power cut can leave of a local file.
	}
	// After a field of the wrong type, Unmarshal still reads the format number.
	err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), doc)
	if doc.Format > fileFormat {
		return nil, fmt.Errorf("%s has format %d, and this deltasync knows only format %d: upgrade deltasync",
			url, doc.Format, fileFormat)
	}
	if err == nil && (doc.Format < 1 || doc.Table == nil || slices.Contains(doc.Partitions, nil)) {
		err = errors.New("it does not describe a table")
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w (%v): delete it, and a full sync will write it again", url, errDamaged, err)
	}
	doc.Partitions = sortEntries(doc.Partitions)
	return doc, nil
}

func (d *document) holds(name ddl.Name) error {
	if d.Table == nil || !sameName(d.Table.Name, name) {
		return tableError(name, ErrNotFound)
	}
	return nil
}

func (d *document) tableVersion() string {
	hash := fnv.New64a()
	_ = json.NewEncoder(hash).Encode(d.Table) // Strings always encode.
	return fmt.Sprintf("%x", hash.Sum64())
}

// json puts each partition on a line of its own, for grep and diff.
func (d *document) json() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document{Format: fileFormat, Table: d.Table, SQLChecksum: d.SQLChecksum}); err != nil {
		return nil, err
	}
	out.Truncate(out.Len() - len("\n}\n"))
	out.WriteString(",\n  \"partitions\": [")
	size := 0
	for _, entry := range d.Partitions {
		if entry.line == nil {
			line, err := json.Marshal(entry)
			if err != nil {
				return nil, err
			}
			entry.line = line
		}
		size += len(",\n    ") + len(entry.line)
	}
	out.Grow(size + len("\n  ]\n}\n"))
	for i, entry := range d.Partitions {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString("\n    ")
		out.Write(entry.line)
	}
	out.WriteString("\n  ]\n}\n")
	return out.Bytes(), nil
}

func (d *document) sql() []byte {
	if d.Table.Format == ddl.Iceberg {
		return []byte(ddl.CreateTable(*d.Table) + "\n") // It is a comment.
	}
	partitions := make([]ddl.Partition, len(d.Partitions))
	for i, entry := range d.Partitions {
		partitions[i] = entry.Partition
	}
	statements := append([]string{ddl.CreateTable(*d.Table)}, ddl.AddPartitions(*d.Table, partitions)...)
	size := 0
	for _, statement := range statements {
		size += len(statement) + len(";\n\n")
	}
	sql := make([]byte, 0, size)
	for _, statement := range statements {
		sql = append(append(sql, statement...), ";\n\n"...)
	}
	return sql[:size-1]
}

func checksum(content []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(content)) }

func newEntries(partitions []ddl.Partition, layout uint64) []*entry {
	entries := make([]*entry, len(partitions))
	for i, p := range partitions {
		p.Values = slices.Clone(p.Values)
		entries[i] = &entry{Partition: p, Layout: layout}
	}
	return sortEntries(entries)
}

func sortEntries(entries []*entry) []*entry {
	slices.SortFunc(entries, func(a, b *entry) int { return slices.Compare(a.Values, b.Values) })
	return slices.CompactFunc(entries, func(a, b *entry) bool { return slices.Equal(a.Values, b.Values) })
}

func search(entries []*entry, values []string) (int, bool) {
	return slices.BinarySearchFunc(entries, values, func(e *entry, values []string) int {
		return slices.Compare(e.Values, values)
	})
}

// merge returns the union of two sorted lists. Where both have a partition, it
// takes the given one only if replace is set.
func merge(held, given []*entry, replace bool) []*entry {
	merged := make([]*entry, 0, len(held)+len(given))
	for _, next := range given {
		i, found := search(held, next.Values)
		merged = append(merged, held[:i]...)
		held = held[i:]
		if found && replace {
			held = held[1:]
		}
		if !found || replace {
			merged = append(merged, next)
		}
	}
	return append(merged, held...)
}
