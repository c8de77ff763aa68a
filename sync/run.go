package sync

import (
	"context"
	"errors"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// run is one pass over one entry, from one reading of its state.
type run struct {
	seen *state.Stored
	// state is seen, once an expired lease has been taken over.
	state   state.State
	lease   *lease.Lease
	job     publish.Run
	planner *planner.Planner
	// cursor is how far a full run has come.
	cursor *state.Cursor
	// account is the caller's, if that is known.
	account string
	// unconfined is for a clone's notes alone.
	unconfined storage.Store

	// spread lets the run leave its copies to workers, and board is set once it does.
	spread         plan.Spread
	board          *share.Board
	workersHadTurn bool
}

// working is the state while the run changes what is published.
func (r *run) working(o Options) state.State {
	next := r.state
	// A run with no deadline takes the newest version. Should it die, none may go back to the cursor's.
	if next.Policy != o.policy() || !r.job.Pace.HasDeadline() {
		next.Cursor = nil
	}
	next.Target, next.Pin, next.Policy, next.Dirty = &r.job.Entry.Target, o.Version, o.policy(), true
	if !next.IsPublished() { // A first sync may die just after it has made the table.
		next.Region, next.Account = r.job.Table.Catalog.Region(), r.account
	}
	return next
}

// mayHaveTable reports false only if the catalog is seen to have no table with the entry's marker.
func (r *run) mayHaveTable(ctx context.Context) bool {
	table, err := r.job.Table.Catalog.Table(ctx, r.job.Entry.Name())
	if err != nil {
		return !errors.Is(err, catalog.ErrNotFound)
	}
	return catalogtable.Owns(r.job.Entry, table)
}

// holding calls do under the lease, which it takes with the working state unless the run has it.
// Do gives the lease back, in the put that says how it ended.
func (r *run) holding(ctx context.Context, working state.State, do func(context.Context) error) error {
	if r.lease.Held() {
		return do(ctx)
	}
	defer r.lease.Stop()
	ctx, err := r.lease.Acquire(ctx, working)
	if err != nil {
		return err
	}
	return do(ctx)
}

// carryOut applies the work and records it. It takes the lease only if there is anything to write.
func (r *run) carryOut(ctx context.Context, o Options, working state.State, work *planner.Work) error {
	if err := r.tellLenders(ctx, work.Plan); err != nil {
		return r.cancel(ctx, err)
	}
	if !work.Writes() {
		return r.record(ctx, o, work, work.Update.Unapplied)
	}
	if work.Judging != nil {
		working.CopiedBytes = max(working.CopiedBytes, work.Judging.CopiedBytes)
	}
	return r.holding(ctx, working, func(ctx context.Context) error {
		done, err := r.apply(ctx, working, work)
		if err != nil {
			return err
		}
		return r.record(ctx, o, work, done)
	})
}

// apply does the work's writes, under the lease. After an error it gives the lease back, and the state stays dirty.
func (r *run) apply(ctx context.Context, working state.State, work *planner.Work) (publish.Outcome, error) {
	if !work.Writes() {
		return work.Update.Unapplied, nil
	}
	if err := r.securePin(ctx); err != nil {
		return publish.Outcome{}, err
	}
	r.cursor = work.Resumed
	done, err := r.write(ctx, work, func(manifest string) { r.advance(work, manifest) })
	if err == nil {
		return done, nil
	}
	if done.Failing {
		working.Withdrawn, working.Failing = true, true
	}
	if work.Compared && work.Judging != nil {
		working.Judged = work.Judging.Reached()
	}
	if !working.IsPublished() && working.Region != "" && !r.mayHaveTable(ctx) {
		working.Region, working.Account = "", "" // The next run is free to use another catalog.
	}
	return done, r.abandon(ctx, working, r.cursor, err)
}

// write makes each copy before anything lists it, and deletes one only when nothing does.
func (r *run) write(ctx context.Context, work *planner.Work, reached func(string)) (done publish.Outcome, err error) {
	defer panics.AsError(&err) // So that the lease is given back.
	for _, folder := range work.Plan.AbortUploads {
		if err := r.job.Store.AbortUploads(ctx, folder+"/"); err != nil {
			return done, err
		}
	}
	if err := r.makeCopies(ctx, work); err != nil {
		return done, err
	}
	done, err = work.Update.Apply(ctx, reached)
	work.Plan.Warnings = append(work.Plan.Warnings, done.Warnings...)
	if err != nil {
		return done, err
	}
	return done, work.Copies.Delete(ctx)
}

// advance notes, for a run that continues this one, that all is right up to a manifest.
func (r *run) advance(work *planner.Work, manifest string) {
	next := state.Cursor{Mark: work.Update.Head.Mark, Started: work.Started, Saved: time.Now().UTC()}
	next.Through, next.Merged = manifest, work.Copies.ChoiceSum()
	if r.cursor != nil {
		next.Through = max(next.Through, r.cursor.Through)
	}
	if work.Compared && work.Verdict == nil && next.Through != "" {
		r.cursor = &next
		r.lease.SetCursor(r.cursor)
	}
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
	_, refused := errors.AsType[*Refusal](cause)
	if !errors.Is(cause, ErrUnfinished) && !isConflict(cause) && !refused {
		next.ExpectLateRequests()
	}
	if errors.Is(cause, context.DeadlineExceeded) && ctx.Err() != nil && r.job.Pace.Advanced() {
		cause = ErrUnfinished
	}
	return r.stop(ctx, next, cause)
}

// explain replaces the error of a request that was cut off because the lease ran out.
func explain(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), lease.ErrLost) {
		return lease.ErrLost
	}
	return err
}
