// Package pace splits work so that it ends cleanly ahead of a deadline, with no
// request cut off, and reports how far it has come.
package pace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltasync/deltasync/sync/plan"
)

// ErrUnfinished means that work stopped ahead of the deadline.
var ErrUnfinished = errors.New("out of time with part of the work done; the next run continues it")

// Against a deadline, work starts with a small batch to learn its speed.
const (
	firstBatch = 128
	maxBatch   = 20_000
)

// Pacer is safe for concurrent use.
type Pacer struct {
	// stop is zero if there is no deadline.
	stop     time.Time
	mu       sync.Mutex
	progress func(plan.Progress)
	advanced atomic.Bool
}

// New returns a pacer with no deadline. Progress may be nil.
func New(progress func(plan.Progress)) *Pacer { return &Pacer{progress: progress} }

// Until returns a pacer that stops shortly before ctx's deadline, if it has one.
func (p *Pacer) Until(ctx context.Context) *Pacer {
	timed := p.NoDeadline()
	if deadline, ok := ctx.Deadline(); ok {
		timed.stop = deadline.Add(-min(time.Until(deadline)/10, 10*time.Second))
	}
	return timed
}

// NoDeadline returns a pacer for reading that is of no use unless it is complete.
func (p *Pacer) NoDeadline() *Pacer { return New(p.progress) }

// FirstHalf returns a pacer for reading that leaves half of the time to act on it.
func (p *Pacer) FirstHalf() *Pacer {
	half := p.NoDeadline()
	if p.HasDeadline() {
		half.stop = time.Now().Add(time.Until(p.stop) / 2)
	}
	return half
}

// HasDeadline reports whether work may be left unfinished.
func (p *Pacer) HasDeadline() bool { return !p.stop.IsZero() }

// Advanced reports whether any piece of work was finished.
func (p *Pacer) Advanced() bool { return p.advanced.Load() }

// Advance notes that a piece of work was finished.
func (p *Pacer) Advance() { p.advanced.Store(true) }

// Late reports whether to stop. Some work is always done, or none might ever be.
func (p *Pacer) Late() bool { return p.HasDeadline() && p.Advanced() && time.Now().After(p.stop) }

// Report tells the user that a stage has begun, or how far it has come.
func (p *Pacer) Report(stage string, done, total int) {
	if p.progress != nil && stage != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.progress(plan.Progress{Stage: stage, Done: done, Total: total})
	}
}

// Counter returns a function that takes the outcome of each piece of a stage.
func (p *Pacer) Counter(stage string, total int) func(error) error {
	var done atomic.Int64
	return func(err error) error {
		if err == nil {
			p.Advance()
			p.Report(stage, int(done.Add(1)), total)
		}
		return err
	}
}

// Each does n pieces of work, several at once, and starts none once it is late.
// With ErrUnfinished it returns how many it did, which are the first ones.
func (p *Pacer) Each(ctx context.Context, stage string, n, workers int, do func(i int) error) (int, error) {
	count := p.Counter(stage, n)
	skipped := make([]bool, n)
	err := Parallel(ctx, n, workers, func(i int) error {
		skipped[i] = p.Late()
		if skipped[i] {
			return nil
		}
		return count(do(i))
	})
	if done := slices.Index(skipped, true); err == nil && done >= 0 {
		return done, ErrUnfinished
	}
	return n, err
}

// Batches calls do for consecutive batches of the items, each sized to take at most
// half of the time that is left. It returns ErrUnfinished if that runs out.
func Batches[T any](p *Pacer, stage string, items []T, do func(batch []T) error) error {
	size := maxBatch
	if p.HasDeadline() {
		size = firstBatch
	}
	for done := 0; done < len(items); {
		// A batch takes one round trip however small it is, so there is no use in tiny ones.
		if size < firstBatch/2 || p.Late() {
			return ErrUnfinished
		}
		p.Report(stage, done, len(items))
		began := time.Now()
		batch := items[done:min(done+size, len(items))]
		if err := do(batch); err != nil {
			return err
		}
		p.Advance()
		done += len(batch)
		if p.HasDeadline() {
			fitting := float64(size) * float64(time.Until(p.stop)) / float64(2*time.Since(began)+1)
			size = int(min(fitting, float64(4*size), maxBatch))
		}
	}
	return nil
}
