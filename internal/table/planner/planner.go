// Package planner decides how much a run has to read, has those files judged, and has
// the entry's publisher plan the rest. It knows no format, and writes nothing.
package planner

import (
	"context"
	"errors"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

const (
	// Past either of these a snapshot is the cheaper way to catch up, and its memory follows only the live files.
	maxIncrementalCommits = 500
	maxIncrementalBytes   = 16 << 20
)

// Planner plans for one entry, from one reading of its state.
type Planner struct {
	Run       publish.Run
	Format    publish.Format
	Publisher publish.Publisher
	Log       *deltalog.Log
	// Lister and Judge are nil for a format that lists no files.
	Lister publish.Lister
	Judge  *judge.Judge
	// Seen is the state as it was read. Run.State is the same once an expired lease has been taken over.
	Seen *state.Stored
}

// Request is the options of a sync that bear on its plan.
type Request struct {
	Policy      state.Policy
	Full, Adopt bool
	// Merged says that there are new merged copies to list.
	Merged bool
	// Swept says that other syncs come round with nothing new, and so will probe.
	Swept bool
	// Verdict, if set, is what the last run found out while it wrote.
	Verdict *refusal.Verdict
	// AsPublished compares with the published version, in place of the newest.
	AsPublished bool
	// BeforeFull, if set, is called before a snapshot is read.
	BeforeFull func(context.Context) error
}

// Work is a plan, with what it takes to apply and to record it.
type Work struct {
	Plan   *plan.Plan
	Update *publish.Update
	Copies *copies.Changes
	// Verdict is set if the version is refused, and Imposed is the policy that then takes effect.
	Verdict *refusal.Verdict
	Imposed plan.RefusalPolicy
	// Resumed is the cursor of the full run that this one continues, if any.
	Resumed *state.Cursor
	// Started is when the reading began, in this run or the one that it continues.
	Started time.Time
	// Compared says that all that is published was compared, and Probed that at least the windows were.
	Compared, Probed bool
	// Judging is nil unless the run has judged a version that is not refused.
	Judging *Judging
	// Found is what the probe found, if anything.
	Found *Fault
}

// Writes reports whether the work has anything to write but the state.
func (w *Work) Writes() bool {
	return !w.Plan.Empty() || len(w.Plan.AbortUploads) > 0 || w.Update.Partial
}

// Plan compares what is published with the log, by the cheapest way that it can be sure of.
func (p *Planner) Plan(ctx context.Context, r Request) (*Work, error) {
	w := &Work{Started: p.Run.Started}
	current, tail, err := p.readTableAndTail(ctx, r)
	if err == nil {
		err = p.probeIfDue(ctx, r, current, tail, w)
	}
	if err == nil {
		err = p.catchUpIfDue(ctx, r, tail)
	}
	if err == nil {
		w.Update, err = p.incremental(ctx, current, tail, w)
	}
	why, needsFull := errors.AsType[*source.NeedsFull](err)
	if needsFull {
		err = p.full(ctx, r, current, why, w)
	}
	if verdict, ok := refusal.FromError(err); ok {
		err = p.refuse(ctx, r, current, verdict, w)
	}
	if err != nil {
		return nil, err
	}

	overdue := p.Run.Started.Add(-p.Run.Grace)
	if p.Run.DriftOnly || w.Update.Partial {
		overdue = time.Time{}
	}
	p.complete(w, p.copiesOf(w.Update).Plan(p.Run.State.Retired, overdue))
	p.describe(w, tail, why)
	// While the state stays dirty, runs that find nothing to do stay free of writes.
	if w.Plan.Empty() && w.Started.Before(p.Run.State.SettlesAt) && p.Seen.Lease == nil {
		w.Plan.AbortUploads = nil
	}
	return w, nil
}

// readTableAndTail fetches the catalog table and lists the commits since the last
// run, both at once. It returns no error only if an incremental run may follow.
func (p *Planner) readTableAndTail(ctx context.Context, r Request) (*catalog.Table, *deltalog.Tail, error) {
	var (
		current           *catalog.Table
		tail              *deltalog.Tail
		tableErr, tailErr error
	)
	readTable := func() error {
		current, tableErr = p.readOwnTable(ctx, r.Adopt)
		return nil
	}
	readTail := func() error {
		if done := p.Run.State.Examined(); done != nil {
			tail, tailErr = p.Run.Source.Tail(ctx, done.Mark)
		}
		return nil
	}
	if err := pace.Together(ctx, readTable, readTail); err != nil {
		return nil, nil, err
	}
	if tableErr != nil {
		return nil, nil, p.explainTableError(ctx, tail, tableErr)
	}
	if _, needsFull := errors.AsType[*source.NeedsFull](tailErr); tailErr != nil && !needsFull && !r.Full {
		return nil, nil, tailErr
	}
	if reason := p.whyFull(r); reason != "" {
		return current, tail, source.NeedFull("%s", reason)
	}
	return current, tail, tailErr
}

func (p *Planner) readOwnTable(ctx context.Context, adopt bool) (*catalog.Table, error) {
	current, err := p.Run.Table.Read(ctx)
	if err != nil || current == nil {
		return nil, err
	}
	if err := p.Run.Table.CheckOwner(current, adopt); err != nil || p.Format.CheckTable == nil {
		return current, err
	}
	return current, p.Format.CheckTable(current)
}

// explainTableError keeps a path that is no Delta table from being reported as a
// problem with the catalog, and gives a refusal its version.
func (p *Planner) explainTableError(ctx context.Context, tail *deltalog.Tail, cause error) error {
	if tail == nil {
		newest, err := p.Log.Newest(ctx)
		if err != nil {
			return err
		}
		tail = &deltalog.Tail{Newest: newest}
	}
	if r, ok := errors.AsType[*plan.Refusal](cause); ok && r.Cause == plan.NotOurs {
		return refusal.At(deltalog.Head{Mark: tail.Newest}, r.Cause, r.Reason, r.Remedy)
	}
	return cause
}

// whyFull says why the state is no basis for an incremental run, if it is not.
func (p *Planner) whyFull(r Request) string {
	switch s := p.Run.State; {
	case s.Cursor != nil:
		return "an earlier run was cut short"
	case p.Seen.Ignored != "":
		return p.Seen.Ignored
	case r.Full:
		return "a full comparison was asked for"
	case r.Merged:
		return "there are new merged copies"
	case s.Examined() == nil:
		return "this is the first sync"
	case s.Dirty:
		return "an earlier run did not end cleanly"
	case r.Verdict != nil:
		return "a copy could not be made"
	case s.Policy != r.Policy:
		return "the options have changed"
	case s.Refused != nil && s.Checks < state.Checks:
		return "an earlier release refused the table"
	}
	return ""
}

// incremental reads the new commits, if any, and has the publisher follow them.
func (p *Planner) incremental(
	ctx context.Context, current *catalog.Table, tail *deltalog.Tail, w *Work,
) (*publish.Update, error) {
	if err := checkBacklog(tail); err != nil {
		return nil, err
	}
	if p.Run.State.Refused != nil {
		return nil, p.reviewRefusal(ctx, tail)
	}
	changes, err := p.readChanges(ctx, *p.Run.State.Published, tail)
	switch {
	case err != nil:
		return nil, err
	case changes.Reshaped:
		return nil, source.NeedFull("the schema has changed")
	}
	if fault := p.tableFault(current); fault != nil {
		return nil, source.NeedFull("%s", fault.Reason)
	}
	p.Run.Table.NoteChanges(changes)
	return p.followCommits(ctx, current, changes, w)
}

// checkBacklog asks for a full run if too much waits.
func checkBacklog(tail *deltalog.Tail) error {
	if len(tail.Commits) > maxIncrementalCommits {
		return source.NeedFull("%d commits are waiting", len(tail.Commits))
	}
	if tail.Bytes > maxIncrementalBytes {
		return source.NeedFull("%d MiB of commits are waiting", tail.Bytes>>20)
	}
	return nil
}

func (p *Planner) readChanges(ctx context.Context, from deltalog.Head, tail *deltalog.Tail) (*deltalog.Changes, error) {
	if len(tail.Commits) == 0 {
		schema, err := deltalog.ParseSchema(from)
		return &deltalog.Changes{Head: from, Schema: schema}, err
	}
	read := p.Log.Changes
	if p.Format.Stats {
		read = p.Log.ChangesWithStats
	}
	changes, err := read(ctx, from, tail)
	if _, bad := errors.AsType[*deltalog.ValueError](err); bad {
		return nil, source.NeedFull("a partition value is not of its column's type") // Its file may be gone again.
	}
	// A later checkpoint may lead past a commit that is damaged or has just gone.
	if errors.Is(err, deltalog.ErrDamaged) || errors.Is(err, deltalog.ErrDiverged) {
		return nil, source.NeedFull("a commit cannot be read")
	}
	return changes, err
}
