package optimize

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// bin is some files, and the new ones that replace them. A conflict voids a whole bin and no other.
type bin struct {
	inputs []*deltalog.Add
	// outputs is empty if no row is left, and has several only if they are sorted.
	outputs     []*deltalog.Add
	deletedRows int64
	// name is that of the merged copy that the outputs make up, if they do.
	name string
}

// binWriter makes a bin of the files at the front of a queue, or pretends to.
type binWriter interface {
	// tailBytes is how much of a file to fetch when it is opened.
	tailBytes(a *deltalog.Add) int
	// write pops what it takes. It returns nil if it has put all back.
	write(ctx context.Context, q *queue) (*bin, error)
}

// run is the rewriting of a plan's files.
type run struct {
	*upkeep.Table
	plan   *Plan
	to     destination
	writer binWriter
	// requests has a token for each file that is being opened.
	requests chan struct{}
	// stop is when to start nothing more, or zero.
	stop  time.Time
	stage string

	mu          sync.Mutex
	bins        []*bin
	skipped     []SkippedFile
	done, total int
	// unfinished counts the files that there was no time for.
	unfinished int
}

// rewrite keeps time for the commit and what follows it. It starts no file in the last
// fifth of the time, and gives up an unfinished one in the last tenth.
func (r *run) rewrite(ctx context.Context) error {
	work := ctx
	if deadline, ok := ctx.Deadline(); ok {
		reserve := min(time.Until(deadline)/10, 30*time.Second)
		var cancel context.CancelFunc
		work, cancel = context.WithDeadline(ctx, deadline.Add(-reserve))
		defer cancel()
		r.stop = deadline.Add(-2 * reserve)
	}
	r.total = r.plan.Estimate().Files - r.plan.postponed
	r.requests = make(chan struct{}, pace.Workers(r.Root))
	r.advance(0)
	group, failed := errgroup.WithContext(work)
	group.SetLimit(pace.Workers(r.Root))
	for _, files := range r.plan.partitions {
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			err = r.rewritePartition(failed, files)
			if work.Err() != nil {
				return nil
			}
			return err
		})
	}
	return errors.Join(group.Wait(), ctx.Err())
}

// late lets some work be done first, or none might ever be.
func (r *run) late() bool {
	if r.stop.IsZero() || time.Now().Before(r.stop) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.done > 1
}

func (r *run) rewritePartition(ctx context.Context, files []*deltalog.Add) error {
	release, err := fetching.take(ctx, bytesOf(files))
	if err != nil {
		r.leave(len(files))
		return err
	}
	defer release()
	return r.rewriteForms(ctx, files)
}

// rewriteForms rewrites the files of one form after another.
func (r *run) rewriteForms(ctx context.Context, files []*deltalog.Add) error {
	if !worthRewriting(r.plan.goal, files) {
		r.advance(len(files))
		return nil
	}
	q := r.newQueue(ctx, files)
	err := r.drain(ctx, q)
	q.close()
	r.leave(len(q.rest()))
	for _, key := range slices.Sorted(maps.Keys(q.others)) {
		if err != nil {
			r.leave(len(q.others[key]))
			continue
		}
		err = r.rewriteForms(ctx, q.others[key])
	}
	return err
}

// drain leaves nothing that the next run would find worth rewriting.
func (r *run) drain(ctx context.Context, q *queue) error {
	for !r.late() {
		second, err := q.peek(1)
		switch {
		case err != nil || len(q.ready) == 0:
			return err
		case !r.plan.goal.isWorthStarting(q.ready[0].add, second == nil):
			q.pop()
			r.advance(1)
			continue
		}
		b, err := r.writer.write(ctx, q)
		if err != nil {
			return err
		}
		if b == nil {
			continue
		}
		if err := r.to.finish(ctx, b); err != nil {
			r.leave(len(b.inputs))
			return err
		}
		r.locked(func() { r.bins = append(r.bins, b) })
	}
	return nil
}

func (r *run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *run) advance(files int) {
	r.locked(func() {
		r.done += files
		r.Pace.Report(r.stage, r.done, r.total)
	})
}

func (r *run) leave(files int) { r.locked(func() { r.unfinished += files }) }

func (r *run) skip(a *deltalog.Add, cause error) {
	skipped := SkippedFile{a.Path, cause.Error(), errors.Is(cause, parquet.ErrDamaged)}
	r.locked(func() { r.skipped = append(r.skipped, skipped) })
	r.advance(1)
}
