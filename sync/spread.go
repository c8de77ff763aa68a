package sync

import (
	"context"
	"errors"

	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// A run with too many copies to make leaves its lease to workers, who hold it together. So no run aborts their
// uploads, and none of them writes once another run has the entry. The state stays dirty, so the run
// that follows lists their copies, makes those that are missing, and retires those that are no longer needed.
// A cursor keeps that run at their version, or a table with steady deletes would never be published.

// CopyShare makes one share of the copies that a Sync with these options has spread, or as many as there is time
// for. It publishes nothing, and its plan is nil if no share was free. Wanted says that one is free now.
func (s *Syncer) CopyShare(ctx context.Context, table string, o Options) (made *plan.Plan, wanted bool, err error) {
	wanted, err = forTable(table, o, func(root string, o Options) (bool, error) {
		c := s.newCall(ctx, root, o)
		seen, err := c.openState(ctx)
		switch {
		case errors.Is(err, errUnpublished):
			return false, nil
		case err != nil:
			return false, err
		case !seen.Board().HasFree():
			return false, nil
		case c.options.policy() != seen.Policy: // The board runs out, and a sync starts over under the new options.
			return false, nil
		}
		return share.Work(ctx, c.boardOf(seen), func(ctx context.Context, claim *share.Claim) (more bool, err error) {
			made, more, err = c.copyShare(ctx, seen, claim)
			return more, refusal.Or(err)
		})
	})
	return made, wanted, err
}

func (c *call) boardOf(of *state.Stored) share.Reader {
	return func(ctx context.Context) (*share.Board, func(context.Context, *share.Board) error, error) {
		seen, err := c.reload(ctx, of)
		if err != nil {
			return nil, nil, err
		}
		return seen.Board(), func(ctx context.Context, board *share.Board) error {
			next := seen.State
			if board.Faults > seen.Spread.Faults {
				next.ExpectLateRequests()
			}
			if next.Cursor != nil {
				next.Cursor = state.NewCursor(next.Cursor.Mark) // Or it would run out before the workers are done.
			}
			err := lease.New(c.store, seen).Spread(ctx, next, board)
			if errors.Is(err, lease.ErrRaced) {
				return storage.ErrConflict
			}
			return err
		}, nil
	}
}

func (c *call) reload(ctx context.Context, of *state.Stored) (*state.Stored, error) {
	seen, err := state.Load(ctx, c.store, of.Entry)
	if err == nil {
		seen.Entry = seen.Recorded()
	}
	return seen, err
}

// copyShare has more to do if time ran out after some copies were made.
func (c *call) copyShare(ctx context.Context, of *state.Stored, claim *share.Claim) (_ *plan.Plan, more bool, _ error) {
	seen, err := c.reload(ctx, of) // The board may be a later one, under other options.
	if err != nil {
		return nil, false, err
	}
	c.options, c.fence = Options{}.asLastSynced(seen), claim.Check
	r, err := c.newRun(seen)
	if err != nil || r.planner.Judge == nil {
		return nil, false, err
	}
	changes, unjudged, err := r.planner.PlanShare(ctx, claim.Share)
	if err != nil {
		return nil, false, err
	}
	before := changes.Missing()
	err = changes.Create(ctx)
	p := publish.NewPlan(seen.Entry)
	p.Version, p.Copies = claim.Version, changes.Made()
	if ranOutOfTime(ctx, err) && changes.Missing() != before {
		return p, true, nil
	}
	return p, err == nil && unjudged && before.Parts > 0, err
}

func ranOutOfTime(ctx context.Context, err error) bool {
	return errors.Is(err, ErrUnfinished) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil
}

// makeCopies sets the run's board if it leaves copies to workers. Once those have had their turn it
// does what it can alone, so the work ends even if none comes, and what stopped a worker reaches the user.
func (r *run) makeCopies(ctx context.Context, work *planner.Work) error {
	all := work.Copies.Missing()
	count, err := share.Ahead(ctx, r.spread, all), ErrUnfinished
	if work.Judging != nil {
		count = max(count, work.Judging.Shares)
	}
	if count < 2 || r.workersHadTurn {
		if err = work.Copies.Create(ctx); !ranOutOfTime(ctx, err) {
			return err
		}
		left := work.Copies.Missing()
		count = share.Behind(r.spread, all.Bytes-left.Bytes, left)
	}
	if count > 1 {
		head := work.Update.Head
		r.board, r.cursor = share.NewBoard(head.Version, count), state.NewCursor(head.Mark)
	}
	return err
}

// stop gives up the lease of a run that has not finished, to workers if it has a board for them.
func (r *run) stop(ctx context.Context, next state.State, cause error) error {
	err := r.lease.Spread(ctx, next, r.board)
	switch {
	case errors.Is(err, lease.ErrRaced):
		return lease.ErrLost
	case err == nil && r.board != nil:
		return r.board.Opened()
	}
	return cause
}

// busy is the outcome while others hold the lease. A caller that can spread is told if those are workers, even
// if its own commit is served: it may be the one that called them, and nobody else publishes their copies.
func (c *call) busy(ctx context.Context, r *run) (*plan.Plan, error) {
	board := r.seen.Board()
	if board == nil || c.options.Spread.Workers < 2 {
		return c.covered(ctx, r)
	}
	p := publish.NewPlan(r.job.Entry)
	p.PreviousVersion, p.Version = r.state.PublishedVersion(), r.state.PublishedVersion()
	return p, board.Awaited()
}
