package planner

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
)

// Judging is what a run has found in the data files.
type Judging struct {
	*judge.Findings
	// Reached returns how far judging has come, with the copies that have been made by now.
	Reached func() *state.Judged
	// CopiedBytes takes the place of the state's.
	CopiedBytes int64
}

// judgeSnapshot returns the findings, and the copies that exist together with those that they call for.
func (p *Planner) judgeSnapshot(
	ctx context.Context, snapshot *deltalog.Snapshot, resumed, check bool,
) (*judge.Findings, *copies.Set, error) {
	set, err := p.Run.Copies.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	version := p.Judge.At(snapshot.Head, snapshot.Schema)
	set.At(version)
	warnings, err := p.chooseMerged(ctx, set, snapshot, check)
	if err != nil {
		return nil, nil, err
	}
	found, err := p.Judge.Snapshot(ctx, version, snapshot, set.Index(), resumed)
	if err != nil {
		return nil, nil, err
	}
	found.Warnings = append(found.Warnings, warnings...)
	set.Assign(found.Misread)
	set.ListAssigned()
	return found, set, nil
}

// chooseMerged has the set list the merged copies that serve, where any may.
func (p *Planner) chooseMerged(
	ctx context.Context, set *copies.Set, snapshot *deltalog.Snapshot, check bool,
) (warnings []string, _ error) {
	if !p.Format.MergedCopies || p.Judge.Policy.NoCopies {
		return nil, nil
	}
	choice := copies.Choice{Retired: p.Run.State.Retired, Check: check}
	if p.Run.DriftOnly && p.Run.State.Merged.IsOpen() {
		choice.Only = p.Publisher.Files // A copy that waits to be listed is no drift.
	}
	return set.Choose(ctx, snapshot, choice)
}

// compare has a snapshot's files judged, and then has the publisher compare it with what is published.
func (p *Planner) compare(ctx context.Context, r Request, c *publish.Comparison, w *Work) (err error) {
	if p.Judge == nil {
		w.Update, err = p.Publisher.Full(ctx, *c)
		return err
	}
	if err := p.Lister.Admit(c.Snapshot.Head, c.Snapshot.Schema, c.Current); err != nil {
		return err
	}
	found, set, err := p.judgeSnapshot(ctx, c.Snapshot, c.Cursor != nil, r.Full)
	if err != nil {
		return err
	}
	if r.Full && !found.Unfinished {
		warnings, err := set.Check(ctx)
		if err != nil {
			return err
		}
		found.Warnings = append(found.Warnings, warnings...)
	}
	c.Copies = set
	if c.Cursor != nil && c.Cursor.Merged != set.ChoiceSum() {
		// The manifests that it vouches for list other merged copies. Its version still need not be the newest.
		c.Cursor = &state.Cursor{Mark: c.Cursor.Mark, Started: p.Run.Started, Saved: p.Run.Started}
	}
	if found.Unfinished {
		w.Update = p.copiesOnly(*c)
	} else if w.Update, err = p.Publisher.Full(ctx, *c); err != nil {
		return err
	}
	w.Judging = &Judging{found, func() *state.Judged { return found.Mark(set.IsMade) }, found.Bytes()}
	return nil
}

// copiesOnly is the update of a run that had no time to judge all the files. It makes the copies
// that are known to be needed, and publishes nothing.
func (p *Planner) copiesOnly(c publish.Comparison) *publish.Update {
	update := p.Run.TableOnly(c.Snapshot.Head, p.Run.Table.Compare(c.Current, nil))
	update.Copies, update.Partial = c.Copies, true
	update.Apply = func(context.Context, func(string)) (publish.Outcome, error) {
		return publish.Outcome{}, pace.ErrUnfinished
	}
	return update
}

// followCommits has the files that commits add judged, and then has the publisher follow those commits.
func (p *Planner) followCommits(
	ctx context.Context, current *catalog.Table, changes *deltalog.Changes, w *Work,
) (*publish.Update, error) {
	set := p.Run.Copies.Known(p.Run.State.Retired)
	if p.Judge == nil {
		return p.Publisher.Incremental(ctx, current, changes, set)
	}
	version := p.Judge.At(changes.Head, changes.Schema)
	set.At(version)
	found, err := p.Judge.Commits(ctx, version, changes, set.Index(), p.Format.History)
	if err != nil {
		return nil, err
	}
	set.Assign(found.Misread)
	update, err := p.Publisher.Incremental(ctx, current, changes, set)
	if err != nil {
		return nil, err
	}
	mark, copiedBytes := p.Judge.Follow(version, changes, found, set.Index())
	if p.Judge.Exceeds(copiedBytes) {
		return nil, source.NeedFull("the copies may have passed their limit")
	}
	w.Judging = &Judging{found, func() *state.Judged { return mark }, copiedBytes}
	return update, nil
}

// catchUpIfDue asks for a full run while files that are being served wait to be judged. An event's commit goes first.
func (p *Planner) catchUpIfDue(ctx context.Context, r Request, tail *deltalog.Tail) error {
	s := p.Run.State
	if p.Judge == nil || s.Refused != nil || r.Swept && len(tail.Commits) > 0 {
		return nil
	}
	if p.Judge.IsBehind() {
		return &source.NeedsFull{Reason: "some of its files have yet to be judged", Routine: true}
	}
	if time.Since(s.ProbedAt) < probeInterval {
		return nil
	}
	// A replica's log may arrive ahead of its data files.
	more, err := p.Judge.CanReadMore(ctx)
	if more {
		return &source.NeedsFull{Reason: "a data file that could not be read is back", Routine: true}
	}
	return err
}
