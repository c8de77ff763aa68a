package sync

import (
	"context"
	"fmt"

	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/state"
)

// Unpublish removes one catalog table that deltasync made, with its manifests,
// copies and state, and nothing else. Of the options it uses Target, DryRun, Wait
// and Progress. It works even if the Delta table itself is gone.
func (s *Syncer) Unpublish(ctx context.Context, table string, o Options) (*Plan, error) {
	o = Options{Target: o.Target, DryRun: o.DryRun, Wait: o.Wait, Progress: o.Progress}
	return forTable(table, o, func(root string, o Options) (*Plan, error) {
		c := s.newCall(ctx, root, o)
		return c.retry(ctx, c.unpublish)
	})
}

func (c *call) unpublish(ctx context.Context) (*Plan, error) {
	seen, err := c.findMarked(ctx)
	if err != nil {
		return nil, err
	}
	r, err := c.open(ctx, seen, checkTheName)
	if err != nil {
		return nil, err
	}
	if !c.options.DryRun && seen.Lease.Active() {
		return nil, ErrBusy
	}
	work, err := r.planner.PlanRemoval(ctx)
	if err != nil {
		return nil, err
	}
	err = c.warnOfOtherEntries(ctx, seen.Entry, work.Plan)
	if err != nil || c.options.DryRun || work.Plan.Empty() && seen.ETag == "" {
		return work.Plan, err
	}

	// If this stops half-way the state is dirty, so a sync restores the table and
	// another unpublish finishes it.
	working := r.state
	working.Target, working.Cursor, working.Dirty = &seen.Entry.Target, nil, true
	defer r.lease.Stop()
	ctx, err = r.lease.Acquire(ctx, working)
	if err != nil {
		return work.Plan, err
	}
	if err := r.apply(ctx, working, work); err != nil {
		return work.Plan, err
	}
	return work.Plan, r.lease.DeleteState(ctx)
}

// findMarked is state.Find, but also knows an entry that has lost its state, by its table's marker.
func (c *call) findMarked(ctx context.Context) (*state.Stored, error) {
	seen, err := state.Find(ctx, c.syncer.Store, c.root, c.options.Target)
	if err != nil || seen.Entry.Role != entry.Live || c.options.Table == "" || seen.HasName() {
		return seen, err
	}
	for _, format := range formats {
		other := entry.Entry{Root: c.root, Role: entry.RoleOf(format.Name), Target: seen.Entry.Target}
		other.Target.Format = format.Name
		if other.Role == entry.Live {
			other.Role = entry.Pin
		}
		made, err := c.syncer.hasTable(ctx, other)
		if err != nil {
			return nil, err
		}
		if made {
			return state.Open(ctx, c.syncer.Store, c.root, other.Role, other.Target)
		}
	}
	return seen, nil
}

// warnOfOtherEntries names the pins and other entries that outlast the live table.
func (c *call) warnOfOtherEntries(ctx context.Context, e entry.Entry, p *Plan) error {
	if e.Role != entry.Live {
		return nil
	}
	targets, err := state.SideEntries(ctx, c.syncer.Store, c.root)
	for _, t := range targets {
		p.Warnings = append(p.Warnings,
			fmt.Sprintf("%s stays; unpublish it with --database %s --table %s", entry.Name(t), t.Database, t.Table))
	}
	return err
}
