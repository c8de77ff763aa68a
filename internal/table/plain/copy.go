package plain

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/vector"
	"github.com/deltasync/deltasync/storage"
)

// smallFileBytes is the size up to which a copy takes too little memory to queue.
const smallFileBytes = 1 << 20

// copySlots bounds memory by the process, which may sync several tables at once.
var copySlots = make(chan struct{}, 4)

// Copy writes the plain copy of f to url. It is safe to retry: the copy appears
// whole or not at all, and is the same each time. f.Size may be 0 for unknown.
func (c *Copier) Copy(ctx context.Context, f deltalog.File, url string) (err error) {
	if f.Size, err = c.size(ctx, f); err != nil {
		return fileError(f, err)
	}
	if f.Size > smallFileBytes {
		select {
		case copySlots <- struct{}{}:
			defer func() { <-copySlots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	file, err := parquet.Open(ctx, f.Size, c.reader(f, f.Size))
	if err == nil {
		err = c.project(file.Schema)
	}
	if err != nil {
		return fileError(f, err)
	}
	deleted := roaring.New()
	if hasDeletedRows(f) {
		if deleted, err = vector.Read(ctx, c.store, c.root, f.DeletionVector, file.Rows); err != nil {
			return vectorError(f, err)
		}
	}
	err = c.store.Upload(ctx, url, func(w io.Writer) error { return file.Rewrite(ctx, w, deleted) })
	if err != nil {
		return fileError(f, err)
	}
	return nil
}

func vectorError(f deltalog.File, err error) error {
	if errors.Is(err, storage.ErrNotFound) || errors.Is(err, vector.ErrDamaged) {
		return fmt.Errorf("data file %q: %w: %s", f.Path, err, restore)
	}
	return fmt.Errorf("data file %q: %w", f.Path, err)
}
