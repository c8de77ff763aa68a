package sync

import (
	"cmp"
	"context"

	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
)

// Verify compares the log with the real manifests, table and partitions, and
// writes nothing. What is published has drifted if the plan is not empty; a sync
// with Options.Full mends that. It uses the options of the last sync.
func (s *Syncer) Verify(ctx context.Context, table string, t Target) (*Plan, error) {
	return forTable(table, Options{Target: t, DryRun: true}, func(root string, o Options) (*Plan, error) {
		c := s.newCall(ctx, root, o)
		r, err := c.openAsLastSynced(ctx)
		if err != nil {
			return nil, err
		}
		request := c.options.request()
		request.Full, request.DriftOnly = true, true
		work, err := r.planner.Plan(ctx, request)
		if err != nil {
			return c.planOf(nil, err), err
		}
		return work.Plan, plan.Err(work.Plan)
	})
}

// MissingFiles returns the URLs of the files that the real manifests list and
// that do not exist. A query that needs one of them fails.
func (s *Syncer) MissingFiles(ctx context.Context, table string, t Target) ([]string, error) {
	return forTable(table, Options{Target: t, DryRun: true}, func(root string, o Options) ([]string, error) {
		c := s.newCall(ctx, root, o)
		r, err := c.openAsLastSynced(ctx)
		if err != nil {
			return nil, err
		}
		paths, err := r.planner.Publisher.Files(ctx)
		if err != nil {
			return nil, err
		}
		return source.Missing(ctx, s.Store, root, paths, c.pace)
	})
}

// openAsLastSynced finds the entry that the target names, and takes over the options of its last sync.
func (c *call) openAsLastSynced(ctx context.Context) (*run, error) {
	seen, err := state.Find(ctx, c.syncer.Store, c.root, c.options.Target)
	if err != nil {
		return nil, err
	}
	c.options.Target, c.options.Version = seen.Entry.Target, seen.Pin
	c.options.Strict, c.options.Materialize = seen.Policy.Strict, seen.Policy.Materialize
	c.options.OnRefusal = cmp.Or(seen.Policy.OnRefusal, Freeze)
	return c.open(ctx, seen, checkTheName)
}
