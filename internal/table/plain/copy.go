package plain

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/vector"
	"github.com/deltasync/deltasync/storage"
)

// smallFileBytes is the size up to which a copy takes too little memory to queue.
const smallFileBytes = 1 << 20

// turns bounds memory by the process, which may sync several tables at once.
var turns = make(chan struct{}, 4)

// Copy writes the plain copy of f to url. It is safe to retry: the copy appears
// whole or not at all, and is the same each time. f.Size may be 0 for unknown.
func (c *Copier) Copy(ctx context.Context, f deltalog.File, url string) (err error) {
	if f.Size, err = c.size(ctx, f); err != nil {
		return fileError(f, err)
	}
	if f.Size > smallFileBytes {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	file, err := c.open(ctx, f)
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
	if err := c.store.Upload(ctx, url, func(w io.Writer) error { return file.Rewrite(ctx, w, deleted) }); err != nil {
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
