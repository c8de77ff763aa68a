package sync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/layout"
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// InUse returns what must not be deleted from a table. It believes no state and asks no catalog.
// If since is set, it leaves out what only history needs that a sync with that ExpireBefore would give up.
func (s *Syncer) InUse(ctx context.Context, table string, since time.Time) (*plan.Usage, error) {
	o := Options{DryRun: true, ExpireBefore: since}
	return forTable(table, o, func(root string, o Options) (*plan.Usage, error) {
		c := s.newCall(ctx, root, o)
		entries, err := resolve.Table{Store: s.Store, Root: root}.All(ctx)
		if err != nil {
			return nil, err
		}
		all := &plan.Usage{}
		for _, seen := range entries {
			paths, err := c.listedBy(ctx, seen)
			if err != nil {
				return nil, err
			}
			e := usageOf(seen, paths)
			switch {
			case e.Pinned:
				all.Pins = append(all.Pins, *seen.Pin)
			case len(paths) == 0:
				continue
			case !seen.Entry.Main && seen.Target == nil:
				all.Stateless = append(all.Stateless, e.Name)
			}
			all.Files, all.Entries = append(all.Files, e.Files...), append(all.Entries, e)
		}
		slices.Sort(all.Files)
		slices.Sort(all.Pins)
		all.Files, all.Pins = slices.Compact(all.Files), slices.Compact(all.Pins)
		return all, nil
	})
}

func usageOf(seen *state.Stored, paths []string) plan.EntryUsage {
	e := plan.EntryUsage{Name: seen.Entry.Name().String(), History: FormatOf(seen.Entry.Target.Format).History}
	switch {
	case seen.Pin != nil:
		e.Version, e.Pinned = seen.Pin, true
	case seen.Published != nil:
		e.Version = &seen.Published.Version
	case seen.Entry.Main && seen.Target == nil:
		e.Name = layout.Manifests + "/" // They may be Spark's.
	}
	for _, path := range paths {
		e.Files = append(e.Files, deltalog.URL(seen.Entry.Root, path))
	}
	return e
}

// listedBy returns the paths that an entry's folder lists in any format, since its state may not tell which it has.
func (c *call) listedBy(ctx context.Context, seen *state.Stored) (paths []string, _ error) {
	for _, format := range formats {
		if seen.Entry.Main && format.Name != DefaultFormat && seen.Target != nil && seen.Format == state.FirstFormat {
			continue // It never had another.
		}
		as := *seen
		as.Entry.Target.Format, as.Entry.Target.Catalog = format.Name, plan.File
		r, err := c.newRun(&as)
		if err != nil {
			return nil, err
		}
		listed, err := r.planner.Publisher.Files(ctx)
		if err != nil {
			return nil, err
		}
		paths = append(paths, listed...)
	}
	return paths, nil
}

// forEver is the grace period of a sync that is not to delete old copies.
const forEver = 100 * 365 * 24 * time.Hour

// Refresh syncs each published entry of a table that follows the log, as it was last synced, and goes on
// after an error. Of the options it uses DryRun, Grace, Wait and Progress.
// Without Grace it deletes no old copies, since it cannot know how long their owner keeps them.
func (s *Syncer) Refresh(ctx context.Context, table string, o Options) (plans []*plan.Plan, _ error) {
	o = Options{
		DryRun:   o.DryRun,
		Grace:    cmp.Or(o.Grace, forEver),
		Wait:     o.Wait,
		Progress: o.Progress,
	}
	entries, err := forTable(table, o, func(root string, _ Options) ([]*state.Stored, error) {
		return s.resolver(root).All(ctx)
	})
	for _, seen := range entries {
		if seen.Target == nil || seen.Entry.Pinned {
			continue
		}
		p, syncErr := s.Sync(ctx, table, o.asLastSynced(seen).at(seen.Entry))
		err = errors.Join(err, syncErr)
		if p != nil {
			plans = append(plans, p)
		}
	}
	return plans, err
}
