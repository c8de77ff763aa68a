// Package planner decides how much a run has to read, and has the entry's publisher
// plan it. It knows no format, and writes nothing.
package planner

import (
	"context"
	"errors"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/materialize"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
)

const (
	// maxIncrementalCommits is where a snapshot becomes the cheaper way to catch up.
	maxIncrementalCommits = 500
	// cursorLife is how long a cursor is believed. After that, what it vouches for may
	// have drifted, and its version's files may have been vacuumed.
	cursorLife = time.Hour
)

// Planner plans for one entry, from one reading of its state.
type Planner struct {
	Job       publish.Job
	Format    publish.Format
	Publisher publish.Publisher
	Log       *deltalog.Log
	// Seen is the state as it was read. Job.State is the same once an expired lease has been taken over.
	Seen    *state.Stored
	Started time.Time
}

// Request is the options of a sync that bear on its plan.
type Request struct {
	Policy      state.Policy
	Full, Adopt bool
	Grace       time.Duration
	// DriftOnly leaves out the steps that change no row: deleting old copies, and writing right manifests again.
	DriftOnly bool
}

// Work is a plan, with what it takes to apply and to record it.
type Work struct {
	Plan   *plan.Plan
	Update *publish.Update
	Copies *materialize.Changes
	// Verdict is set if the version is refused, and Withdraws if no rows are then served.
	Verdict   *refusal.Verdict
	Withdraws bool
	// Resumed is the cursor of the full run that this one continues, if any.
	Resumed *state.Cursor
	// Started is when the reading began, in this run or the one that it continues.
	Started time.Time
}

// Plan compares what is published with the log, by the cheapest way that it can be sure of.
func (p *Planner) Plan(ctx context.Context, r Request) (*Work, error) {
	w := &Work{Started: p.Started}
	mode, reason := plan.Idle, ""
	current, tail, err := p.readTableAndTail(ctx, r)
	if tail != nil && len(tail.Commits) > 0 {
		mode = plan.Incremental
	}
	if err == nil {
		w.Update, err = p.incremental(ctx, current, tail)
	}
	if why, ok := errors.AsType[*plan.NeedsFull](err); ok {
		mode, reason = plan.Full, why.Reason
		err = p.full(ctx, r, current, why, w)
	}
	if verdict, ok := refusal.FromError(err); ok {
		err = p.refuse(ctx, r, current, verdict, w)
	}
	if err != nil {
		return nil, err
	}

	overdue := p.Started.Add(-r.Grace)
	if r.DriftOnly {
		overdue = time.Time{}
	}
	p.complete(w, p.copiesOf(w.Update).Plan(p.Job.State.Retired, overdue))
	w.Plan.Mode, w.Plan.Reason, w.Plan.Version = mode, reason, w.Update.Head.Version
	if tail != nil && len(tail.Commits) > 0 {
		w.Plan.PendingSince = tail.Commits[0].Modified
	}
	w.Plan.Warnings = append(w.Plan.Warnings, p.stateWarnings(w)...)
	// While the state stays dirty, runs that find nothing to do stay free of writes.
	if w.Plan.Empty() && w.Started.Before(p.Job.State.SettlesAt) && p.Seen.Lease == nil {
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
		if done := p.Job.State.Examined(); done != nil {
			tail, tailErr = p.Job.Source.Tail(ctx, done.Mark)
		}
		return nil
	}
	if err := pace.Together(ctx, readTable, readTail); err != nil {
		return nil, nil, err
	}
	if tableErr != nil {
		return nil, nil, p.explainTableError(ctx, tail, tableErr)
	}
	if _, needsFull := errors.AsType[*plan.NeedsFull](tailErr); tailErr != nil && !needsFull {
		return nil, nil, tailErr
	}
	if reason := p.whyFull(r); reason != "" {
		return current, tail, plan.NeedFull("%s", reason)
	}
	return current, tail, tailErr
}

func (p *Planner) readOwnTable(ctx context.Context, adopt bool) (*catalog.Table, error) {
	current, err := p.Job.Table.Read(ctx)
	if err != nil || current == nil {
		return nil, err
	}
	if err := p.Job.Table.CheckOwner(current, adopt); err != nil || p.Format.CheckTable == nil {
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
	if r, ok := errors.AsType[*refusal.Refusal](cause); ok && r.Cause == refusal.NotOurs {
		return refusal.At(deltalog.Head{Mark: tail.Newest}, r.Cause, r.Reason, r.Remedy)
	}
	return cause
}

// whyFull says why the state is no basis for an incremental run, if it is not.
func (p *Planner) whyFull(r Request) string {
	switch s := p.Job.State; {
	case s.Cursor != nil:
		return "an earlier run was cut short"
	case p.Seen.Ignored != "":
		return p.Seen.Ignored
	case r.Full:
		return "a full comparison was asked for"
	case s.Examined() == nil:
		return "this is the first sync"
	case s.Dirty:
		return "an earlier run did not end cleanly"
	case s.Policy != r.Policy:
		return "the options have changed"
	}
	return ""
}

// incremental reads the new commits, if any, and has the publisher follow them.
func (p *Planner) incremental(
	ctx context.Context,
	current *catalog.Table,
	tail *deltalog.Tail,
) (*publish.Update, error) {
	if len(tail.Commits) > maxIncrementalCommits {
		return nil, plan.NeedFull("%d commits are waiting", len(tail.Commits))
	}
	if p.Job.State.Refused != nil {
		return nil, p.reviewRefusal(ctx, tail)
	}
	changes, err := p.readChanges(ctx, *p.Job.State.Published, tail)
	switch {
	case err != nil:
		return nil, err
	case changes.Reshaped:
		return nil, plan.NeedFull("the schema has changed")
	case current == nil:
		return nil, plan.NeedFull("the catalog table is missing")
	case current.Identity != p.Job.State.Identity:
		return nil, plan.NeedFull("the catalog table is not the one that was last synced")
	}
	return p.Publisher.Incremental(ctx, current, changes)
}

func (p *Planner) readChanges(ctx context.Context, from deltalog.Head, tail *deltalog.Tail) (*deltalog.Changes, error) {
	if len(tail.Commits) == 0 {
		schema, err := deltalog.ParseSchema(from)
		return &deltalog.Changes{Head: from, Schema: schema}, err
	}
	changes, err := p.Log.Changes(ctx, from, tail)
	// A later checkpoint may lead past a commit that is damaged or has just gone.
	if errors.Is(err, deltalog.ErrDamaged) || errors.Is(err, deltalog.ErrDiverged) {
		return nil, plan.NeedFull("a commit cannot be read")
	}
	return changes, err
}

// full has the publisher compare a snapshot with everything that is published.
// A run with a deadline first finishes the version that another left unfinished.
func (p *Planner) full(ctx context.Context, r Request, current *catalog.Table, why *plan.NeedsFull, w *Work) error {
	if err := p.Job.Table.CheckDerived(ctx, current); err != nil {
		return err
	}
	s := p.Job.State
	c := publish.Comparison{Current: current, Source: p.Job.Source}
	c.OtherWriter = (why.OtherWriter || s.Published == nil) && !r.DriftOnly
	if s.Cursor != nil && s.Policy == r.Policy && p.Job.Pace.HasDeadline() && time.Since(s.Cursor.Saved) <= cursorLife {
		c.Source, c.Cursor = c.Source.Resuming(s.Cursor.Mark), s.Cursor
	}
	update, err := p.Publisher.Full(ctx, c)
	if err != nil {
		return err
	}
	w.Update = update
	w.Resumed = c.Cursor.At(update.Head.Mark)
	if w.Resumed != nil {
		w.Started = w.Resumed.Started
	}
	return nil
}

func (p *Planner) copiesOf(update *publish.Update) *materialize.Copies {
	if update.Copies == nil {
		return p.Job.Copies.Known(p.Job.State.Retired)
	}
	return update.Copies
}

// complete adds to the publisher's plan the steps that every format shares.
func (p *Planner) complete(w *Work, copies *materialize.Changes) {
	s, e := p.Job.State, p.Job.Entry
	w.Copies = copies
	w.Plan = w.Update.Plan
	w.Plan.PreviousVersion = s.PublishedVersion()
	w.Plan.Table = w.Update.Table.Step
	w.Plan.Copies = append(w.Plan.Copies, copies.Steps...)
	// S3 bills a part of an upload until it is aborted, and a local write leaves a temporary file.
	if s.Dirty && s.Policy.Materialize {
		w.Plan.AbortUploads = append(w.Plan.AbortUploads, e.Copies())
	}
	if p.Seen.Lease != nil && storage.IsLocal(e.Root) {
		w.Plan.AbortUploads = append(w.Plan.AbortUploads, e.Manifests())
	}
}

func (p *Planner) stateWarnings(w *Work) (warnings []string) {
	if p.Seen.Ignored == state.Damaged && w.Verdict == nil {
		warnings = append(warnings, "the state was damaged, and the table's name with it; "+
			"if it was published under another name, drop that table")
	}
	if p.Seen.Lease.Active() {
		warnings = append(warnings, "another sync is changing this table right now")
	}
	return warnings
}
