// Package sync publishes a Delta table, so that query engines can read it through a catalog.
//
// A run reads the log and what is published, plans the difference, and applies
// it. It writes only under the table's _symlink_format_manifest and _deltasync
// folders, and changes only catalog tables that carry its marker. A shallow clone in
// the File catalog also leaves a note in its source's _deltasync. Runs may overlap or die
// at any point: the next one that completes leaves what a full sync of the newest version would.
package sync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/clip"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

var (
	// ErrInvalid is a table location or a set of options that makes no sense.
	ErrInvalid = state.ErrInvalid
	// ErrBusy means that another run held the table for longer than Options.Wait.
	ErrBusy = errors.New("another sync holds the table's lease; try again shortly")
	// ErrUnfinished means that the run stopped ahead of its context's deadline.
	// What it did is kept.
	ErrUnfinished = pace.ErrUnfinished
)

// Syncer publishes tables. It keeps nothing between calls, and any number of
// goroutines and processes may work on one table at once.
//
// Its methods take a table as an s3://, s3a://, s3n:// or file:// URL or a local
// path, and their errors start with the table's URL.
type Syncer struct {
	Store storage.Store
	// OpenCatalog returns the catalog of a target whose kind is Glue or Athena. It
	// may be nil where only the File catalog is used.
	OpenCatalog func(ctx context.Context, target Target) (catalog.Catalog, error)
	// Caller, if set, has a table that is published in one account refused in any other.
	Caller Caller
}

// Sync brings one entry of a table up to date, and returns the plan that it applied.
// The plan also comes with a *Refusal, and with ErrUnfinished. Followers lists the others.
func (s *Syncer) Sync(ctx context.Context, table string, o Options) (*plan.Plan, error) {
	return forTable(table, o, func(root string, o Options) (*plan.Plan, error) {
		c, started := s.newCall(ctx, root, o), time.Now()
		p, err := c.publishOrRefuse(ctx)
		if err == nil && c.resumed {
			// A run that was continued finishes the version that it began.
			c.options.Full = false
			var rest *plan.Plan
			rest, err = c.publishOrRefuse(ctx)
			p = join(p, rest)
		}
		if p != nil && c.recorded != nil {
			c.recount(ctx, p, c.recorded.Entry)
		}
		if err == nil && c.recorded != nil {
			c.deleteOverdueCopiesOfPins(ctx, p)
			p, err = c.clearOverdueLeftover(ctx, p)
		}
		if err != nil {
			c.recordFailure(ctx, started, err)
		}
		return p, err
	})
}

// publishOrRefuse adds the runs that it takes to impose a refusal which shows only while files are written.
func (c *call) publishOrRefuse(ctx context.Context) (*plan.Plan, error) {
	p, err := c.retry(ctx, c.sync)
	if _, met := errors.AsType[*refusal.Verdict](err); met && c.verdict == nil {
		// The file at fault may be gone from the newest version. The state is dirty, so this run is a full one.
		p, err = c.retry(ctx, c.sync)
	}
	if c.verdict != nil {
		p, err = c.retry(ctx, c.sync)
	}
	return p, err
}

// sync is one run: read, plan, apply, record.
//
// Reading needs no lease. Taking it afterwards succeeds only if the state has not
// changed meanwhile, so a run with nothing to do writes nothing.
func (c *call) sync(ctx context.Context) (*plan.Plan, error) {
	seen, err := c.openState(ctx)
	if errors.Is(err, errUnpublished) {
		return publish.NewPlan(c.options.Resolved.entry), nil
	}
	if err != nil {
		return nil, err
	}
	r, err := c.open(ctx, seen, "use the name that it has"+ifOurs(&seen.State, ", or change it with deltasync rename"))
	if err != nil {
		return nil, err
	}
	if c.options.DryRun {
		work, err := c.plan(ctx, r)
		if err != nil {
			return nil, err
		}
		return work.Plan, work.Plan.Err()
	}
	if seen.Lease.Active() {
		return c.busy(ctx, r)
	}
	c.workersHadTurn = c.workersHadTurn || seen.Spread != nil
	r.spread, r.workersHadTurn = c.options.Spread, c.workersHadTurn
	if r.planner.Judge != nil && !r.workersHadTurn {
		r.planner.Judge.Spread = r.spread
	}

	if err := c.makeRoom(ctx, seen); err != nil {
		return nil, err
	}
	r.job.Table.MayCreate = true
	working := r.working(c.options)
	if !c.leaseFirst {
		return c.planAndCarryOut(ctx, r, working)
	}
	var p *plan.Plan
	err = r.holding(ctx, working, func(ctx context.Context) (err error) {
		p, err = c.planAndCarryOut(ctx, r, working)
		return err
	})
	return p, err
}

func (c *call) planAndCarryOut(ctx context.Context, r *run, working state.State) (*plan.Plan, error) {
	work, err := c.plan(ctx, r)
	if err != nil {
		return nil, r.cancel(ctx, err)
	}
	if err := r.carryOut(ctx, c.options, working, work); err != nil {
		if work.Compared && work.Resumed == nil {
			c.verdict, _ = errors.AsType[*refusal.Verdict](err)
		}
		return work.Plan, err
	}
	c.leaseFirst, c.lostLease, c.workersHadTurn = false, false, false
	c.resumed = work.Resumed != nil
	c.recounts = c.recounts || r.callsForRecount(work)
	c.recorded = &state.Stored{State: r.state, Entry: r.job.Entry}
	if work.Judging != nil && work.Judging.Behind {
		return work.Plan, ErrUnfinished
	}
	return work.Plan, work.Plan.Err()
}

func (c *call) plan(ctx context.Context, r *run) (_ *planner.Work, err error) {
	defer panics.AsError(&err) // So that the lease is given back.
	request := c.options.request()
	request.Verdict = c.verdict
	work, err := r.planner.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	return work, r.job.Table.CheckChange(ctx, work.Update.Table)
}

// covered is the outcome while another run holds the lease. That is success only
// if the state shows that the version that the caller cares about was dealt with.
func (c *call) covered(ctx context.Context, r *run) (*plan.Plan, error) {
	o, done := c.options, r.state.Examined()
	if o.Covering == nil || o.Full || c.lostLease || r.state.Policy != o.policy() {
		return nil, ErrBusy
	}
	if done == nil || done.Version < *o.Covering {
		return nil, ErrBusy
	}
	if _, err := c.log.Tail(ctx, done.Mark); err != nil {
		return nil, ErrBusy // It may be another table by now. The run that gets the lease finds out.
	}
	p := publish.NewPlan(r.job.Entry)
	p.PreviousVersion, p.Version = r.state.PublishedVersion(), done.Version
	if r.state.Refused != nil {
		p.Refusal = &r.state.Refused.Refusal
	}
	return p, p.Err()
}

// forTable checks what the caller gave, and names the table in any error.
func forTable[T any](table string, o Options, do func(root string, o Options) (T, error)) (result T, err error) {
	root, err := deltalog.ParseLocation(table)
	if err != nil {
		return result, fmt.Errorf("%s: %w: %w", table, ErrInvalid, err)
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", root, clip.Error(err))
		}
	}()
	defer panics.AsError(&err)
	o, err = o.normalize()
	if err != nil {
		return result, err
	}
	return do(root, o)
}
