package sync

import (
	"context"
	"errors"
	"time"

	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/state"
)

// run is one pass over one entry, from one reading of its state.
type run struct {
	seen *state.Stored
	// state is seen, once an expired lease has been taken over.
	state   state.State
	lease   *lease.Lease
	job     publish.Job
	planner *planner.Planner
}

// working is the state while the run changes what is published.
func (r *run) working(o Options) state.State {
	next := r.state
	if next.Policy != o.policy() {
		next.Cursor = nil
	}
	next.Target, next.Pin, next.Policy, next.Dirty = &r.job.Entry.Target, o.Version, o.policy(), true
	return next
}

// apply takes the lease, if the work has anything to write, and carries it out. After
// an error it gives the lease back, and the state stays dirty.
func (r *run) apply(ctx context.Context, working state.State, work *planner.Work) (err error) {
	writes := !work.Plan.Empty() || len(work.Plan.AbortUploads) > 0 || work.Update.Partial
	if !writes {
		return nil
	}
	if !r.lease.Held() {
		ctx, err = r.lease.Acquire(ctx, working)
		if err != nil {
			return err
		}
	}
	cursor := work.Resumed
	reached := func(path string) {
		if work.Plan.Mode == Full && work.Verdict == nil && path != "" && !cursor.Covers(path) {
			cursor = &state.Cursor{
				Mark:    work.Update.Head.Mark,
				Started: work.Started,
				Saved:   time.Now().UTC(),
				Through: path,
			}
			r.lease.SetCursor(cursor)
		}
	}
	if err := r.write(ctx, work, reached); err != nil {
		return r.abandon(ctx, working, cursor, err)
	}
	return nil
}

// write makes each copy before anything lists it, and deletes one only when nothing does.
func (r *run) write(ctx context.Context, work *planner.Work, reached func(path string)) error {
	for _, folder := range work.Plan.AbortUploads {
		if err := r.job.Store.AbortUploads(ctx, folder+"/"); err != nil {
			return err
		}
	}
	if err := work.Copies.Create(ctx); err != nil {
		return err
	}
	if err := work.Update.Apply(ctx, reached); err != nil {
		return err
	}
	return work.Copies.Delete(ctx)
}

// cancel ends a run that failed before it changed anything.
func (r *run) cancel(ctx context.Context, cause error) error {
	if r.lease.Held() {
		cause = explain(ctx, cause)
		_ = r.lease.Release(ctx, r.state) // At worst the lease runs out by itself.
	}
	return cause
}

// abandon ends a run that failed or stopped part-way.
func (r *run) abandon(ctx context.Context, next state.State, reached *state.Cursor, cause error) error {
	cause = explain(ctx, cause)
	next.Cursor = nil
	if errors.Is(cause, ErrUnfinished) || ctx.Err() != nil {
		next.Cursor = reached
	}
	if !errors.Is(cause, ErrUnfinished) && !isConflict(cause) {
		next.ExpectLateRequests()
	}
	if errors.Is(cause, context.DeadlineExceeded) && ctx.Err() != nil && r.job.Pace.Advanced() {
		cause = ErrUnfinished
	}
	err := r.lease.Release(ctx, next)
	if errors.Is(err, lease.ErrRaced) {
		return lease.ErrLost
	}
	return cause
}

// explain replaces the error of a request that was cut off because the lease ran out.
func explain(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), lease.ErrLost) {
		return lease.ErrLost
	}
	return err
}

// record saves the work's outcome, clears the dirty mark and releases the lease,
// in one put, unless that would change nothing.
func (r *run) record(ctx context.Context, o Options, work *planner.Work) error {
	next, held := r.outcome(o, work), r.lease.Held()
	if !held && next.Equal(&r.seen.State) {
		return nil
	}
	err := r.lease.Release(ctx, next)
	switch {
	case err == nil || !held:
		return err
	case errors.Is(err, lease.ErrRaced):
		return lease.ErrLost
	}
	// The work is done, and a lease left behind would hold up the table.
	return r.lease.Release(ctx, next)
}

func (r *run) outcome(o Options, work *planner.Work) state.State {
	now := time.Now().UTC()
	next := r.state
	next.Policy = o.policy()
	next.Refused = work.Verdict
	next.Retired = work.Copies.Retired(now)
	next.Cursor = nil
	next.Dirty = work.Started.Before(next.SettlesAt)
	if !next.Dirty {
		next.SettlesAt = time.Time{}
	}
	if work.Verdict != nil {
		next.Withdrawn = next.Withdrawn || work.Withdraws
		return next
	}
	head := work.Update.Head
	if next.Published == nil || !state.SameMark(next.Published.Mark, head.Mark) || next.Withdrawn {
		next.Published, next.PublishedAt = &head, now
	}
	next.Target, next.Pin = &r.job.Entry.Target, o.Version
	next.Region, next.Identity = r.job.Table.Catalog.Region(), work.Update.Table.Identity
	next.Withdrawn = false
	next.Materialized = o.Materialize
	return next
}
