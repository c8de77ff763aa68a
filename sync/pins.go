package sync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// deleteOverdueCopiesOfPins cleans up after pins that were moved, which no event or
// sweep would ever sync. It spends a request on looking only in a sweep or by hand,
// and only where copies are in use or all is compared. The next one retries whatever fails.
func (c *call) deleteOverdueCopiesOfPins(ctx context.Context, p *plan.Plan) {
	o, usesCopies := c.options, c.recorded.UsesCopies()
	isDue := p.Mode == plan.Idle && usesCopies || p.Mode == plan.Full && (usesCopies || o.Full)
	if !c.recorded.Entry.Main || o.Covering != nil || !isDue {
		return
	}
	entries, err := c.entries.Sides(ctx)
	for _, seen := range entries {
		if seen.Entry.Pinned && !seen.Dirty {
			_, failure := c.deleteOverdueCopies(ctx, seen)
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the old copies of pins could not be deleted: %v", err))
	}
}

// deleteOverdueCopies returns how many it deleted. The state must not be dirty.
func (c *call) deleteOverdueCopies(ctx context.Context, seen *state.Stored) (int, error) {
	r, err := c.newRun(seen)
	if err != nil {
		return 0, err
	}
	work, err := r.planner.PlanOverdue(ctx)
	if err != nil || work.Plan.Empty() {
		return 0, err
	}
	err = r.holding(ctx, r.state, func(ctx context.Context) error {
		if err := work.Copies.Delete(ctx); err != nil {
			return r.cancel(ctx, err)
		}
		now := time.Now().UTC()
		r.state.Retired = work.Copies.Retired(now)
		r.state.Windows = probe.Follow(r.state.Windows, now, work.Copies.Folder())
		return r.lease.Release(ctx, r.state)
	})
	if err != nil {
		return 0, err
	}
	return countDeleted(work.Plan), nil
}
