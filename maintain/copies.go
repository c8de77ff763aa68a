package maintain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// maxMerge ends a merge that has no deadline. Syncs have to know when it cannot be running any more.
const maxMerge = 6 * time.Hour

// copyRun is one call's merging of a table's files into copies.
type copyRun struct {
	OptimizeOptions
	division
	root  string
	entry *sync.Merging
}

// mergeCopies has the entry catch up, merges its files, and has it list the copies. A share only merges.
func (m *Maintainer) mergeCopies(
	ctx context.Context, root string, o OptimizeOptions, d division,
) (_ *OptimizeResult, err error) {
	c := &copyRun{OptimizeOptions: o, division: d, root: root}
	c.entry, err = m.syncer().Merging(ctx, root, sync.Options{Wait: refreshWait, Progress: o.Progress})
	if err != nil {
		return nil, err
	}
	if !o.DryRun && (!d.isShare() || c.entry.Seen.Published == nil) {
		published, err := c.entry.CatchUp(ctx)
		if errors.Is(err, sync.ErrUnfinished) && published != nil {
			plans := []*plan.Plan{published}
			return &OptimizeResult{Table: root, Version: published.Version, Copies: true, Published: plans}, err
		}
		if err != nil {
			return nil, err
		}
	}
	t, planned, err := c.choose(ctx)
	if err != nil {
		return nil, err
	}
	if o.DryRun {
		return newOptimizeResult(t, o, planned.Predict()), nil
	}
	done, err := c.merge(ctx, planned)
	if err != nil {
		return nil, err
	}
	r := newOptimizeResult(t, o, done)
	var underway error
	if r.Advanced() {
		underway = d.spreadBehind(ctx, t.State.Version, done)
	}
	if err := c.list(ctx, r, !done.OutOfTime && !isUnderway(underway)); err != nil && !isUnderway(underway) {
		return r, err
	}
	return r.conclude(done, underway)
}

// choose takes the published version, whose files have the copies that they need. A dry run takes the newest.
func (c *copyRun) choose(ctx context.Context) (_ *upkeep.Table, _ *optimize.CopyPlan, err error) {
	seen, folder, version := c.entry.Seen, c.entry.Folder(), int64(deltalog.Latest)
	if !c.DryRun && seen.Published != nil {
		version = seen.Published.Version
	}
	t := &upkeep.Table{Store: folder.Store, Root: c.root, Log: deltalog.New(folder.Store, c.root), Pace: folder.Pace}
	t.Pace.Report("reading the log", 0, 0)
	if t.State, err = t.Log.State(ctx, version); err != nil {
		return nil, nil, err
	}
	options := optimize.Options{
		TargetSize: c.TargetSize, Where: c.Where, ZOrderBy: c.ZOrderBy, Share: c.share,
		Before: func(work share.Load) error { return c.spreadAhead(ctx, t.State.Version, work) },
	}
	to := optimize.Published{Folder: folder, Retired: seen.Retired, SharedAt: c.sharedAt}
	planned, err := optimize.PlanCopies(ctx, t, options, to)
	return t, planned, invalidOptions(err)
}

// merge leaves the last fifth of the time to the sync that lists its copies.
func (c *copyRun) merge(ctx context.Context, planned *optimize.CopyPlan) (*optimize.Result, error) {
	if planned.IsEmpty() {
		return planned.Predict(), nil
	}
	limit := maxMerge
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/5*4)
	}
	until := time.Now().Add(limit)
	// Shares go by the notice of the run that made them, or they would crowd each other out at the state.
	if !c.isShare() || !c.entry.Seen.Merged.Covers(until) {
		if err := c.entry.Announce(ctx, until); err != nil {
			return nil, err
		}
	}
	merging, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	done, err := planned.Run(merging)
	if err != nil && !isUnderway(err) && !c.isShare() {
		// One partition that always fails must not keep the others' copies from serving. Its error matters more.
		_, _ = c.entry.List(ctx, false)
	}
	return done, err
}

// list also runs if this call has merged nothing, since an earlier one may have died before it could.
func (c *copyRun) list(ctx context.Context, r *OptimizeResult, settled bool) error {
	if c.isShare() || !c.entry.Seen.Merged.IsOpen() {
		return nil
	}
	published, err := c.entry.List(ctx, settled)
	if published != nil && (err == nil && !published.Empty() || errors.Is(err, sync.ErrUnfinished)) {
		r.Published = append(r.Published, published)
	}
	if err != nil {
		return fmt.Errorf("its merged copies are not all listed yet: %w", err)
	}
	return nil
}
