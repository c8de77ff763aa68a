package sync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/state"
)

// Usage is what the catalog tables of one Delta table need of it.
type Usage struct {
	// Files holds the sorted URLs of the data files and copies that any of them lists.
	Files []string
	// Pins holds the sorted versions that are pinned.
	Pins []int64
	// Stateless names the entries that list files but have lost their state. Any of them may be a pin.
	Stateless []string
}

// InUse returns what must not be deleted from a table. It believes no state and asks no catalog.
// If since is set, it leaves out what only history needs that a sync with that ExpireBefore would give up.
func (s *Syncer) InUse(ctx context.Context, table string, since time.Time) (*Usage, error) {
	return forTable(table, Options{DryRun: true, ExpireBefore: since}, func(root string, o Options) (*Usage, error) {
		c := s.newCall(ctx, root, o)
		entries, err := state.All(ctx, c.store, root)
		if err != nil {
			return nil, err
		}
		usage := &Usage{}
		for _, seen := range entries {
			paths, err := c.listedBy(ctx, seen)
			if err != nil {
				return nil, err
			}
			for _, path := range paths {
				usage.Files = append(usage.Files, deltalog.URL(root, path))
			}
			switch {
			case seen.Pin != nil:
				usage.Pins = append(usage.Pins, *seen.Pin)
			case seen.Entry.Role != entry.Live && seen.Target == nil && len(paths) > 0:
				usage.Stateless = append(usage.Stateless, seen.Entry.Name().String())
			}
		}
		slices.Sort(usage.Files)
		slices.Sort(usage.Pins)
		usage.Files, usage.Pins = slices.Compact(usage.Files), slices.Compact(usage.Pins)
		return usage, nil
	})
}

// listedBy returns the paths that an entry's folder lists in any format, since its state may not tell which it has.
func (c *call) listedBy(ctx context.Context, seen *state.Stored) (paths []string, _ error) {
	for _, format := range formats {
		if seen.Entry.Role == entry.Live && entry.RoleOf(format.Name) != entry.Live {
			continue
		}
		as := *seen
		as.Entry.Target.Format, as.Entry.Target.Catalog = format.Name, File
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

// Refresh syncs each published entry of a table that follows the log, as it was last synced, and goes on
// after an error. Of the options it uses Format to pick entries, DryRun, Grace, ExpireBefore, Wait and
// Progress. Without Grace it deletes no old copies, since it cannot know how long their owner keeps them.
func (s *Syncer) Refresh(ctx context.Context, table string, o Options) (plans []*Plan, _ error) {
	const forEver = 100 * 365 * 24 * time.Hour
	format := o.Format
	o = Options{
		DryRun:       o.DryRun,
		Grace:        cmp.Or(o.Grace, forEver),
		ExpireBefore: o.ExpireBefore,
		Wait:         o.Wait,
		Progress:     o.Progress,
	}
	entries, err := forTable(table, o, func(root string, _ Options) ([]*state.Stored, error) {
		return state.All(ctx, s.Store, root)
	})
	for _, seen := range entries {
		if seen.Target == nil || seen.Pin != nil || cmp.Or(format, seen.Target.Format) != seen.Target.Format {
			continue
		}
		p, syncErr := s.Sync(ctx, table, o.asLastSynced(seen))
		err = errors.Join(err, syncErr)
		if p != nil {
			plans = append(plans, p)
		}
	}
	return plans, err
}
