package plain

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/semaphore"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/vector"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/storage"
)

// smallFileBytes is the size up to which a copy takes too little memory to queue.
const smallFileBytes = 1 << 20

// These bound memory by the process, which may sync several tables at once: one is for
// copies, and the other for the columns that a verdict has to read.
var copySlots, scanSlots = semaphore.NewWeighted(4), semaphore.NewWeighted(4)

// Copy writes the plain copy of f to url. It is safe to retry: the copy appears
// whole or not at all, and is the same each time.
//
// It mends all that JudgeFooter would find. A value that the declared type cannot hold
// is an *UnfitError, and the other errors are those of JudgeFooter.
func (c *Copier) Copy(ctx context.Context, f deltalog.File, url string) error {
	tailBytes := parquet.SmallFileBytes
	if f.Size > parquet.SmallFileBytes {
		tailBytes = c.tails.Size() // More than its footer would be fetched again with its rows.
	}
	file, err := c.open(ctx, f, tailBytes)
	if err != nil {
		return fileError(f, err)
	}
	if file.Size() > smallFileBytes {
		if err := copySlots.Acquire(ctx, 1); err != nil {
			return err
		}
		defer copySlots.Release(1)
	}
	if err := c.project(ctx, file); err != nil {
		return fileError(f, err)
	}
	deleted := roaring.New()
	if c.dropsRows(f) {
		deleted, err = vector.Read(ctx, c.store, c.root, f.DeletionVector, file.Rows)
		if err != nil {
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
