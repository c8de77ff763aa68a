package sync

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// Reformat changes the format of the entry that the options name. Its catalog table is updated in place, so it keeps
// its name and its grants, and later syncs keep to the new format.
//
// Queries read the old format until one update of that table shows them the new one, whole. The old format's files and
// partitions stay for Options.Grace, and the first sync after that removes them. If the call is cut short,
// syncs keep whichever format is served current, and the same call finishes the change.
func (s *Syncer) Reformat(ctx context.Context, table string, to ddl.Format, o Options) (*plan.Plan, error) {
	return forTable(table, o, func(root string, o Options) (*plan.Plan, error) {
		c := s.newCall(ctx, root, o)
		p, err := c.retry(ctx, func(ctx context.Context) (*plan.Plan, error) {
			c.options = o
			return c.reformat(ctx, to)
		})
		if err != nil || c.recorded == nil {
			return p, err
		}
		return c.clearOverdueLeftover(ctx, p)
	})
}

func (c *call) reformat(ctx context.Context, to ddl.Format) (*plan.Plan, error) {
	seen, err := c.find(ctx, resolve.Remove)
	if err != nil {
		return nil, err
	}
	if seen.Target == nil {
		return nil, invalid("no sync of %s is on record; sync it first, or %s", seen.Entry.Name(), checkTheName)
	}
	seen.Entry = seen.Entry.In(seen.Target.Format)
	c.options = c.options.asLastSynced(seen).at(seen.Entry.In(to))
	c.options.Full = true
	if seen.Target.Format == to {
		return c.sync(ctx)
	}
	if err := checkReformat(seen.Entry, to); err != nil {
		return nil, err
	}
	if seen.Lease.Active() && !c.options.DryRun {
		return nil, ErrBusy
	}
	old, err := c.open(ctx, seen, checkTheName)
	if err != nil {
		return nil, err
	}
	r, err := c.open(ctx, seen.Reformatted(to), checkTheName)
	if err != nil {
		return nil, err
	}
	work, err := c.planReformat(ctx, old, r)
	if err != nil {
		return nil, err
	}
	if c.options.DryRun {
		return work.Plan, nil
	}

	// Until the catalog table has changed, the state stays the old format's, and the new one is what is left over.
	working := old.state
	working.Leftover = &state.Leftover{Format: to, Since: time.Now().UTC(), Judged: r.state.Judged}
	working.Cursor, working.Dirty = nil, true // The old format moves on meanwhile, and queries must not go back.
	return work.Plan, r.holding(ctx, working, func(ctx context.Context) error {
		done, err := r.write(ctx, work, func(string) {})
		if err != nil {
			working.Leftover = &state.Leftover{Format: to, Since: time.Now().UTC(), Judged: work.Judging.Reached()}
			return r.abandon(ctx, working, nil, err)
		}
		r.state.Leftover = &state.Leftover{Format: seen.Target.Format, Since: time.Now().UTC()}
		err = r.record(ctx, c.options, work, done)
		c.recorded = &state.Stored{State: r.state, Entry: r.job.Entry}
		return err
	})
}

func checkReformat(e entry.Entry, to ddl.Format) error {
	if e.Pinned {
		return invalid("%s is a pin; pin its version again under another name, with --format", e.Name())
	}
	for _, target := range []Target{e.In(to).Target, e.Target} {
		format, err := formatOf(target)
		if err != nil {
			return err
		}
		if format.NoReformat != "" {
			return invalid("%s", format.NoReformat)
		}
	}
	return nil
}

// planReformat plans r's first sync, into the catalog table of old. What r's format cannot serve changes nothing.
func (c *call) planReformat(ctx context.Context, old, r *run) (*planner.Work, error) {
	warnings, err := old.planner.CheckOnlyReader(ctx)
	if err != nil {
		return nil, err
	}
	r.job.Table.Former, r.job.Table.FormerParameters = &old.job.Entry, old.planner.Format.Parameters
	work, err := c.plan(ctx, r)
	if err != nil {
		return nil, err
	}
	if work.Verdict != nil {
		return nil, &work.Verdict.Refusal
	}
	work.Plan.PreviousVersion = old.state.PublishedVersion()
	work.Plan.Warnings = append(work.Plan.Warnings, warnings...)
	if r.planner.Format.Partitions || work.Update.Partial {
		return work, nil
	}
	// The keys go only with the leftover, and every sync would fail if the catalog held on to them then.
	keyless := *work.Update.Table.Want
	keyless.PartitionKeys = nil
	return work, r.job.Table.CheckChange(ctx, &catalogtable.Change{Current: work.Update.Table.Current, Want: &keyless})
}
