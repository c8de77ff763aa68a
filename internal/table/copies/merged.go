package copies

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/storage"
)

// A copy with several sources cannot have them in its name. It is one or more Parquet files, its parts,
// and a record that is stored after them. Its name is random, so no object of it ever changes: two merges
// of the same files would not write the same bytes, and a query may be reading the first.

const (
	mergedPrefix    = "merged-"
	recordExtension = ".sources"
	// recordFormat numbers the layout of a record.
	recordFormat = 1
)

// Merged is a merged copy, and the content of its record.
type Merged struct {
	// Name is the path within the folder of copies that the paths of its objects start with.
	Name   string `json:"-"`
	Format int    `json:"format"`
	// Partition is the name of its sources' partition.
	Partition string      `json:"partition"`
	Made      time.Time   `json:"made"`
	Parts     []Part      `json:"parts"`
	Shape     plain.Shape `json:"shape"`
	// Form is equal for copies that can be merged in turn, and SortedBy names the order of its rows, if any.
	Form     string `json:"form"`
	SortedBy string `json:"sortedBy,omitempty"`
	// Writes is how many merges its oldest rows have been through.
	Writes int `json:"writes"`
	// Newest is the latest modification time of a source, in milliseconds.
	Newest int64 `json:"newest"`
	// Files and SourceBytes sum up the Sources, which a Set does not keep.
	Files       int      `json:"files"`
	SourceBytes int64    `json:"sourceBytes"`
	Sources     []Source `json:"sources"`
}

// Part is one Parquet file of a merged copy.
type Part struct {
	Bytes int64 `json:"bytes"`
	Rows  int64 `json:"rows"`
}

// Source is a data file that a merged copy stands for.
type Source struct {
	Path   string                   `json:"path"`
	Size   int64                    `json:"size"`
	Vector *deltalog.DeletionVector `json:"vector,omitempty"`
	// Misread and Retypes are the verdict on it, so that no footer is read to list it alone again.
	Misread bool `json:"misread,omitempty"`
	Retypes bool `json:"retypes,omitempty"`
}

// File returns the source as the log has it.
func (s Source) File() deltalog.File {
	return deltalog.File{Path: s.Path, Size: s.Size, DeletionVector: s.Vector}
}

// Bytes returns the size of the parts together.
func (m *Merged) Bytes() (bytes int64) {
	for _, part := range m.Parts {
		bytes += part.Bytes
	}
	return bytes
}

// NewName returns a Name for a merged copy in a partition.
func (f *Folder) NewName(partition string) string {
	return path.Join(f.subfolder(partition), mergedPrefix+strings.ToLower(rand.Text()))
}

// PartPath returns the path of a merged copy's part within the Delta table.
func (f *Folder) PartPath(name string, part int) string {
	return f.Entry.Relative(f.Entry.Copies()) + "/" + partOf(name, part)
}

func partOf(name string, part int) string { return fmt.Sprintf("%s-%d%s", name, part, extension) }

func recordOf(name string) string { return name + recordExtension }

// mergedName returns the Name of the merged copy that a part or a record belongs to.
func mergedName(objectPath string) (name string, ok bool) {
	folder, file := path.Split(objectPath)
	rest, isMerged := strings.CutPrefix(file, mergedPrefix)
	end := strings.IndexAny(rest, "-.")
	if !isMerged || end < 0 {
		return "", false
	}
	return folder + mergedPrefix + rest[:end], true
}

func (f *Folder) url(objectPath string) string { return f.Entry.Copies() + "/" + objectPath }

// Complete stores the record of a merged copy whose parts are all there. From then on a sync may list it.
func (f *Folder) Complete(ctx context.Context, m *Merged) error {
	m.Format, m.Files, m.SourceBytes = recordFormat, len(m.Sources), 0
	for _, source := range m.Sources {
		m.SourceBytes += source.Size
	}
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	if err := errors.Join(json.NewEncoder(packer).Encode(m), packer.Close()); err != nil {
		return err
	}
	_, err := f.Store.Put(ctx, f.url(recordOf(m.Name)), body.Bytes(), storage.PutOptions{})
	return err
}

// Disown deletes a merged copy's record. The next full run lists its sources, and retires its parts.
func (f *Folder) Disown(ctx context.Context, m *Merged) error {
	return f.Store.Delete(ctx, []storage.Info{{URL: f.url(recordOf(m.Name))}})
}

// ReadMerged returns a merged copy with its sources, or nil if its record is missing or damaged.
func (f *Folder) ReadMerged(ctx context.Context, name string) (*Merged, error) {
	url := f.url(recordOf(name))
	body, _, err := storage.ReadAll(ctx, f.Store, url)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m := &Merged{Name: name}
	switch err := m.decode(body); {
	case m.Format > recordFormat:
		return nil, refusal.Newer(url, m.Format, recordFormat)
	case err != nil || len(m.Parts) == 0 || m.Files == 0 || m.Files != len(m.Sources):
		return nil, nil
	}
	return m, nil
}

func (m *Merged) decode(body []byte) error {
	unpacker, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(unpacker) // Only its end shows whether the checksum holds.
	if err != nil {
		return err
	}
	return json.Unmarshal(text, m)
}
