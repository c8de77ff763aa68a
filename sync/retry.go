package sync

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/confine"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// call is one call's work on one Delta table. It may take several runs.
type call struct {
	syncer  *Syncer
	root    string
	options Options
	// store is the syncer's, and can change only our folders of the table.
	store   storage.Store
	log     *deltalog.Log
	pace    *pace.Pacer
	entries resolve.Table

	// driftOnly and judgesAfresh are set by the calls that verify.
	driftOnly, judgesAfresh bool

	// verdict is the refusal that a run came upon while it made copies. The next run records it.
	verdict *refusal.Verdict
	// leaseFirst makes a run take the lease before it reads, so that a slow one cannot lose to quick ones for ever.
	leaseFirst bool
	// lostLease says that an earlier run may have written after its lease ran out.
	lostLease bool
	// resumed says that the last run finished the version of another, which need not be the newest.
	resumed bool
	// recounts says that a count of followers may be too low once the call has ended.
	recounts bool
	// workersHadTurn says that a run has found the board of workers who are gone.
	workersHadTurn bool
	// fence, in a worker, takes the place of the lease.
	fence func() error
	// recorded is the entry and the state that the last run left, once one has ended well.
	recorded *state.Stored
}

func (s *Syncer) newCall(ctx context.Context, root string, o Options) *call {
	pacer := pace.New(o.Progress)
	if !o.DryRun {
		pacer = pacer.Until(ctx)
	}
	store := confine.Store(s.Store, root)
	log := deltalog.New(store, root)
	return &call{syncer: s, root: root, options: o, store: store, log: log, pace: pacer, entries: s.resolver(root)}
}

// retry repeats a run for as long as only other writers are in its way.
func (c *call) retry(ctx context.Context, run func(context.Context) (*plan.Plan, error)) (*plan.Plan, error) {
	const maxRaces, maxConflicts = 3, 3
	races, conflicts := 0, 0
	untilBusy := func() (*plan.Plan, error) {
		for {
			p, err := run(ctx)
			switch {
			case errors.Is(err, lease.ErrRaced) && races < maxRaces:
				races++
				c.leaseFirst = races > 1 || p != nil && p.Mode == plan.Full
			case errors.Is(err, lease.ErrRaced), errors.Is(err, ErrBusy):
				return nil, ErrBusy
			case errors.Is(err, lease.ErrLost) && conflicts < maxConflicts:
				conflicts++
				c.lostLease = true
			case isConflict(err) && conflicts < maxConflicts:
				conflicts++ // The state is dirty now, so the next run reads everything again.
			case err == nil || errors.Is(err, ErrUnfinished):
				return p, backoff.Permanent(err)
			default:
				return c.planOf(p, err), backoff.Permanent(err)
			}
		}
	}
	pauses := &backoff.ExponentialBackOff{
		InitialInterval:     40 * time.Millisecond,
		MaxInterval:         750 * time.Millisecond,
		Multiplier:          2,
		RandomizationFactor: 0.3,
	}
	return backoff.Retry(ctx, untilBusy,
		backoff.WithBackOff(pauses),
		backoff.WithMaxElapsedTime(max(c.options.Wait, time.Nanosecond)), // Zero would mean for ever.
		backoff.WithNotify(func(error, time.Duration) { c.pace.Report("waiting for another sync", 0, 0) }))
}

// isConflict reports whether another writer changed or dropped something after the run had read it.
func isConflict(err error) bool {
	return errors.Is(err, storage.ErrConflict) || errors.Is(err, catalog.ErrConflict) ||
		errors.Is(err, catalog.ErrNotFound)
}

// planOf returns the plan that goes with an error: none, unless it is a refusal.
func (c *call) planOf(p *plan.Plan, err error) *plan.Plan {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return nil
	}
	if p == nil {
		target := entry.Merge(c.options.Target, entry.Default(c.root))
		p = publish.NewPlan(entry.New(c.root, target, c.options.pins()))
		p.Version, p.Refusal = refusal.Version, refusal
	}
	return p
}
