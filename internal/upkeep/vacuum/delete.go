package vacuum

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/storage"
)

const (
	// batchFiles is the most that S3 deletes in one request.
	batchFiles = 1000
	// Each key counts against S3's 3,500 writes a second, which writers of the table need too.
	batchesAtOnce = 4
)

// Delete carries out the plan, and returns what is known to be deleted, also with an error. Ahead of
// a deadline it stops with pace.ErrUnfinished.
func (p *Plan) Delete(ctx context.Context) (upkeep.Files, error) {
	t := p.table
	w := newWatcher(t)
	batches := slices.Collect(slices.Chunk(p.expired, batchFiles))
	deleted := make([][]*unusedFile, len(batches))
	var done atomic.Int64
	_, err := t.Pace.Each(ctx, "", len(batches), batchesAtOnce, func(i int) error {
		files, err := w.stillUnused(ctx, batches[i])
		if err != nil {
			return err
		}
		objects := make([]storage.Info, len(files))
		for j, file := range files {
			objects[j].URL = t.Root + "/" + file.path
		}
		err = t.Store.Delete(ctx, objects)
		if err != nil {
			return err
		}
		deleted[i] = files
		t.Pace.Report("deleting files", int(done.Add(int64(len(batches[i])))), len(p.expired))
		return nil
	})
	return total(slices.Concat(deleted...)), err
}
