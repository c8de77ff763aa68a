package lake

import (
	"context"
	"iter"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/sync"
)

// Pool bounds how many tables are worked on at once, and how many of those have all their files in memory.
type Pool struct{ places, turns *semaphore.Weighted }

// NewPool returns a pool that is safe for concurrent use.
func NewPool(tables, full int) *Pool {
	return &Pool{semaphore.NewWeighted(int64(tables)), semaphore.NewWeighted(int64(full))}
}

// Work is one table's work in a pool.
type Work struct {
	ended chan struct{}
	err   error
}

// Wait returns the work's error, its panic, or the error of a context that ended before it had a place.
func (w *Work) Wait() error {
	<-w.ended
	return w.err
}

// Go waits for a place, and starts work in it.
func (p *Pool) Go(ctx context.Context, work func() error) *Work {
	w := &Work{ended: make(chan struct{}), err: p.places.Acquire(ctx, 1)}
	if w.err != nil {
		close(w.ended)
		return w
	}
	go func() {
		defer close(w.ended)
		defer p.places.Release(1)
		defer panics.AsError(&w.err)
		w.err = work()
	}()
	return w
}

// Aside lets others have the place of the work that calls it, for as long as that work waits.
func (p *Pool) Aside(wait func()) {
	p.places.Release(1)
	wait()
	_ = p.places.Acquire(context.Background(), 1) // Go gives it up again, however the work ends.
}

// Attempt is what came of some work on a table. Err says why there is no result.
type Attempt[Result any] struct {
	Table  Table
	Result Result
	Err    error
}

// Each works on several tables at once. It carries on past a bad one, and yields in the order of the tables.
func Each[Result any](
	ctx context.Context, p *Pool, tables []Table, work func(context.Context, Table) Result,
) iter.Seq2[int, Attempt[Result]] {
	return func(yield func(int, Attempt[Result]) bool) {
		results := make([]Result, len(tables))
		started := make(chan *Work, len(tables))
		go func() {
			all := make([]*Work, len(tables))
			for i, t := range tables {
				all[i] = p.Go(ctx, func() (err error) {
					for _, earlier := range t.after {
						_ = all[earlier].Wait()
					}
					results[i], err = try(ctx, t, work)
					return err
				})
				started <- all[i]
			}
		}()
		for i, t := range tables {
			err := (<-started).Wait()
			if !yield(i, Attempt[Result]{t, results[i], err}) {
				return
			}
		}
	}
}

func try[Result any](ctx context.Context, t Table, work func(context.Context, Table) Result) (none Result, _ error) {
	switch {
	case ctx.Err() != nil:
		return none, ctx.Err()
	case t.Err != nil:
		return none, t.Err
	}
	return work(ctx, t), nil
}

// Turn is one run's place among those that have a table's files in memory. Nothing says beforehand which
// runs will need that, so a run takes its turn when it finds out, and keeps it until it ends.
type Turn struct {
	turns *semaphore.Weighted
	Held  bool
	// Waited is how long it took to get.
	Waited time.Duration
}

// Turn returns a turn that is yet to be taken.
func (p *Pool) Turn() *Turn { return &Turn{turns: p.turns} }

// Take waits for the turn, unless it is held.
func (t *Turn) Take(ctx context.Context) error {
	if t.Held {
		return nil
	}
	asked := time.Now()
	if t.turns.Acquire(ctx, 1) != nil {
		return sync.ErrUnfinished
	}
	t.Held, t.Waited = true, time.Since(asked)
	return nil
}

// End gives the turn up, if it was taken.
func (t *Turn) End() {
	if t.Held {
		t.turns.Release(1)
	}
}
