package planner

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
)

// refuse plans for a version that cannot be served: what is published stays or is
// withdrawn, and either way the catalog table gets a note.
func (p *Planner) refuse(
	ctx context.Context, r Request, current *catalog.Table, v *refusal.Verdict, w *Work,
) (err error) {
	s, e := p.Job.State, p.Job.Entry
	notOurs := v.Refusal.Cause == refusal.NotOurs
	// A pin stays at the version that it has, if any. A name that was never ours gets no folder.
	if e.Role == entry.Pin || e.Role != entry.Live && notOurs && s.Target == nil {
		return &v.Refusal
	}
	v.Target = e.Target
	if current != nil && !catalogtable.IsMarked(current) {
		current = nil // It was to be adopted, and is not ours yet.
	}

	published := current != nil || s.Published != nil
	withdrawer, canWithdraw := p.Publisher.(publish.Withdrawer)
	w.Verdict = v
	w.Withdraws = r.Policy.OnRefusal == state.Withdraw && canWithdraw && published && !notOurs
	table := p.note(r, current, w)
	unsure := s.Dirty || r.Full || s.Published == nil
	w.Update = p.Job.TableOnly(v.Head, table)
	switch {
	case w.Withdraws && (unsure || !s.Withdrawn):
		w.Update, err = withdrawer.Withdraw(ctx, table)
	case published && unsure:
		// Copies that an unfinished run left would otherwise stay for as long as the table is refused.
		w.Update.Copies, err = p.Job.Copies.ListInUse(ctx, p.Publisher.Files)
	}
	if err != nil {
		return err
	}
	w.Update.Head = v.Head
	w.Update.Plan.Refusal = &v.Refusal
	return nil
}

// note returns the change that says on the catalog table why it is behind.
func (p *Planner) note(r Request, current *catalog.Table, w *Work) *catalogtable.Change {
	s := p.Job.State
	outcome := "frozen"
	if w.Withdraws || s.Withdrawn {
		outcome = "withdrawn"
	}
	note := fmt.Sprintf("%s since version %d was refused: %s",
		outcome, w.Verdict.Head.Version, w.Verdict.Refusal.Reason)
	// The details change with every commit, so only a new cause or policy earns a new note.
	unchanged := s.Refused != nil && s.Refused.Refusal.Cause == w.Verdict.Refusal.Cause && s.Policy == r.Policy
	return p.Job.Table.NoteRefusal(current, note, unchanged)
}

// reviewRefusal returns the last verdict if it still stands, and otherwise asks for a
// full run. It spares a refused table a snapshot at every commit.
func (p *Planner) reviewRefusal(ctx context.Context, tail *deltalog.Tail) error {
	v := *p.Job.State.Refused
	mayHaveLifted := plan.NeedFull("the table was refused before")
	switch {
	case v.Refusal.Cause == refusal.NotOurs || v.Target != p.Job.Entry.Target:
		return mayHaveLifted
	case len(tail.Commits) == 0:
		return &v
	case v.File == "":
		return mayHaveLifted
	}
	changes, err := p.readChanges(ctx, v.Head, tail)
	if err != nil {
		return err
	}
	removesCause := func(c deltalog.FileChange) bool { return c.Removed && c.Path == v.File }
	removed := slices.ContainsFunc(changes.Files, removesCause)
	if removed || changes.Reshaped || !reflect.DeepEqual(changes.Protocol, v.Head.Protocol) {
		return mayHaveLifted
	}
	v.Head, v.Refusal.Version = changes.Head, changes.Version
	return &v
}
