package pace

import (
	"cmp"
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/storage"
)

// Workers is how many requests for the objects of the table at root to have under way at once.
func Workers(root string) int {
	if storage.IsLocal(root) {
		return runtime.GOMAXPROCS(0)
	}
	return 64
}

// Parallel calls do for 0 to n-1, in order of starting. After an error it starts
// no more, but lets the others end: a write that is cut off may yet land.
func Parallel(ctx context.Context, n, workers int, do func(i int) error) error {
	group, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	var taken atomic.Int64
	// A goroutine for each call would grow a new stack and wake a thread, for each of many thousand manifests.
	for range min(n, max(workers, 1)) {
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			for err == nil && failed.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= n {
					return nil
				}
				err = do(i)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// Together calls the functions side by side.
func Together(ctx context.Context, calls ...func() error) error {
	return Parallel(ctx, len(calls), len(calls), func(i int) error { return calls[i]() })
}
