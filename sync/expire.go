package sync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// Expire gives up what is published only of versions that ended before a cutoff: Iceberg's snapshots,
// and the copies that nothing has listed since. It goes on after an error, and returns how many copies
// it deleted. Of the options it uses Wait and Progress.
func (s *Syncer) Expire(ctx context.Context, table string, cutoff time.Time, o Options) (copies int, _ error) {
	o = Options{Wait: o.Wait, Progress: o.Progress, Grace: max(time.Since(cutoff), time.Nanosecond)}
	return forTable(table, o, func(root string, o Options) (int, error) {
		entries, err := s.resolver(root).All(ctx)
		for _, seen := range entries {
			if seen.Target == nil {
				continue
			}
			deleted, failure := s.newCall(ctx, root, o.asLastSynced(seen)).expire(ctx, seen, cutoff)
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", seen.Entry.Name(), failure))
			}
			copies += deleted
		}
		return copies, err
	})
}

func (c *call) expire(ctx context.Context, seen *state.Stored, cutoff time.Time) (copies int, err error) {
	if seen.Pin == nil && FormatOf(seen.Target.Format).History {
		seen, copies, err = c.expireSnapshots(ctx, seen, cutoff)
		if err != nil {
			return copies, err
		}
	}
	if due, _ := seen.Retired.Split(cutoff, 1); len(due) == 0 && !seen.Merged.IsOpen() {
		return copies, nil
	}
	if seen.Dirty {
		return copies, errors.New("its old copies stay until a sync has finished")
	}
	deleted, err := c.deleteOverdueCopies(ctx, seen)
	return copies + deleted, err
}

// expireSnapshots returns the state afterwards, in which the copies of the expired snapshots are due.
func (c *call) expireSnapshots(
	ctx context.Context, seen *state.Stored, cutoff time.Time,
) (_ *state.Stored, copies int, _ error) {
	o, started, rebuilt := c.options, time.Now(), false
	o.ExpireBefore = cutoff
	// One run retires the old metadata, and the next deletes it if the retention is that short.
	for range 2 {
		p, err := c.syncer.Sync(ctx, c.root, o)
		if err != nil {
			return nil, copies, err
		}
		copies, rebuilt = copies+countDeleted(p), rebuilt || p.Mode == plan.Full
		if p.Empty() {
			break
		}
	}
	seen, err := state.Load(ctx, c.store, seen.Entry)
	if err != nil {
		return nil, copies, err
	}
	for i, group := range seen.Retired {
		// Short of a full run, only an expiry retires a copy.
		if !rebuilt && !group.Since.Before(started) {
			seen.Retired[i].Since = time.Time{}
		}
	}
	return seen, copies, nil
}

func countDeleted(p *plan.Plan) (copies int) {
	for _, step := range p.Copies {
		if step.Action == plan.Delete {
			copies++
		}
	}
	return copies
}
