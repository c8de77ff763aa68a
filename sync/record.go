package sync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/clip"
	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// failureTimeout bounds the recording of a failure, since what failed may be the storage.
const failureTimeout = 3 * time.Second

// record saves the work's outcome, clears the dirty mark and releases the lease,
// in one put, unless that would change nothing.
func (r *run) record(ctx context.Context, o Options, work *planner.Work, done publish.Outcome) error {
	next, held := r.next(o, work, done), r.lease.Held()
	r.state = next
	if !held && next.Equal(&r.seen.State) {
		return nil
	}
	next.Followers = cmp.Or(o.followers(), next.Followers)
	r.state = next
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

func (r *run) next(o Options, work *planner.Work, done publish.Outcome) state.State {
	now := time.Now().UTC()
	next := r.state
	next.Policy = o.policy()
	next.Refused = work.Verdict
	next.Retired = work.Copies.Retired(now)
	next.Windows = probe.Follow(next.Windows, now, append(done.Folders, work.Copies.Folder())...)
	if work.Compared {
		next.Merged = next.Merged.MetAt(work.Started)
	}
	next.Merged = work.Copies.Merged(next.Merged)
	next.Cursor, next.Failure = nil, nil
	next.Dirty = work.Started.Before(next.SettlesAt)
	if !next.Dirty {
		next.SettlesAt = time.Time{}
	}
	if work.Compared {
		next.Checks, next.Rejected = state.Checks, ""
	}
	next.Rejected = cmp.Or(done.Rejected, next.Rejected)
	if done.Notes != nil {
		next.Notes = done.Notes
	}
	if work.Verdict != nil {
		if work.Imposed != plan.Freeze {
			next.Withdrawn, next.Failing = true, work.Imposed == plan.Fail
		}
		return next
	}
	return r.published(next, o, work, now)
}

// published adds to the next state that the work's version is now served.
func (r *run) published(next state.State, o Options, work *planner.Work, now time.Time) state.State {
	head, table := work.Update.Head, work.Update.Table
	if next.Published == nil || !state.SameMark(next.Published.Mark, head.Mark) || next.Withdrawn {
		next.PublishedAt = now
		if work.Probed {
			next.ProbedAt = now
		}
	} else {
		head.Mark = next.Published.Mark // A listing and a read differ in how exactly they date a commit.
	}
	next.Published = &head
	next.Target, next.Pin = &r.job.Entry.Target, o.Version
	next.Region, next.Identity = r.job.Table.Catalog.Region(), table.Identity
	next.Account = cmp.Or(r.account, next.Account)
	next.Made = table.Is(plan.Create) || next.Made && !table.Is(plan.Adopt)
	next.Withdrawn, next.Failing = false, false
	if j := work.Judging; j != nil {
		next.Judged, next.CopiedBytes = j.Reached(), j.CopiedBytes
	}
	if next.Judged != nil {
		next.Sample = state.Sample{}
	}
	return next
}

// recordFailure keeps, for Status, the error that ended a sync. It never stands in another run's way,
// and the error is the caller's to report, so its own failure is of no interest.
func (c *call) recordFailure(ctx context.Context, started time.Time, cause error) {
	if c.options.DryRun || c.options.pins() || !isFailure(cause) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), failureTimeout)
	defer cancel()
	seen, err := c.readState(ctx)
	if err != nil || seen.ETag == "" || seen.Ignored != "" || seen.Lease != nil || seen.PublishedAt.After(started) {
		return
	}
	next := seen.State
	next.Failure = &state.Failure{Cause: clip.Text(cause.Error()), Time: time.Now().UTC()}
	_ = lease.New(c.store, seen).Release(ctx, next)
}

// isFailure leaves out the errors that say nothing of the table's health, or that the state records in its own way.
func isFailure(err error) bool {
	_, refused := errors.AsType[*Refusal](err)
	isAny := func(target error) bool { return errors.Is(err, target) }
	harmless := []error{ErrBusy, ErrUnfinished, ErrInvalid, context.Canceled, lease.ErrLost, deltalog.ErrNotATable}
	return !refused && !slices.ContainsFunc(harmless, isAny)
}
