// Package plain finds the data files that a plain Parquet reader would misread,
// and writes copies of them that it reads right: without deleted rows, under
// the logical names, and in the table's current types.
package plain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/storage"
)

// Store is the part of storage.Store that a Copier uses.
type Store interface {
	Get(ctx context.Context, url string) (*storage.Object, error)
	ReadAt(ctx context.Context, url string, p []byte, offset int64) error
	Upload(ctx context.Context, url string, write func(io.Writer) error) error
}

// Copier judges, names and copies the files of one table under one schema. It
// is safe for concurrent use.
type Copier struct {
	store   Store
	root    string
	tableID string
	schema  deltalog.Schema

	// renamed is the verdict on every file, once a name differs from its physical one.
	renamed        *Misread
	readsFooters   bool
	judgesVariants bool

	maxColumnID int32
	tags        sync.Map // highest column id -> schema tag
}

// New returns the Copier for the table at root, as of head.
func New(store Store, root string, head deltalog.Head, schema deltalog.Schema) *Copier {
	c := &Copier{store: store, root: root, tableID: head.Metadata.ID, schema: schema}
	if c.mapped() {
		c.maxColumnID = maxColumnID(head.Metadata, schema)
		c.renamed = firstRenamed(schema.Data)
	}
	c.readsFooters = c.renamed == nil && (schema.Mapping == deltalog.MappingID || mayHoldMisreadType(schema.Data))
	return c
}

func (c *Copier) mapped() bool {
	return c.schema.Mapping == deltalog.MappingName || c.schema.Mapping == deltalog.MappingID
}

func (c *Copier) size(ctx context.Context, f deltalog.File) (int64, error) {
	if f.Size > 0 {
		return f.Size, nil
	}
	info, err := storage.Stat(ctx, c.store, deltalog.URL(c.root, f.Path))
	return info.Size, err
}

// reader reads ranges of a data file of a known size.
func (c *Copier) reader(f deltalog.File, size int64) parquet.ReadFunc {
	url := deltalog.URL(c.root, f.Path)
	return func(ctx context.Context, p []byte, offset int64) error {
		err := c.store.ReadAt(ctx, url, p, offset)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%w: it is shorter than the %d bytes that the log records", parquet.ErrDamaged, size)
		}
		return err
	}
}

func (c *Copier) openFooter(ctx context.Context, f deltalog.File) (*parquet.File, error) {
	size, err := c.size(ctx, f)
	if err != nil {
		return nil, err
	}
	return parquet.OpenFooter(ctx, size, c.reader(f, size))
}

const restore = "restore it from a backup, or RESTORE the table to a version without it"

// fileError names the data file and, where the fault is the file's, the remedy.
func fileError(f deltalog.File, err error) error {
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return fmt.Errorf("data file %q is missing (%w): %s", f.Path, err, restore)
	case errors.Is(err, parquet.ErrDamaged):
		return fmt.Errorf("data file %q: %w: %s", f.Path, err, restore)
	case errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("data file %q: %w: rewrite it with the table's writer, as OPTIMIZE or REORG TABLE does",
			f.Path, err)
	}
	return fmt.Errorf("data file %q: %w", f.Path, err)
}
