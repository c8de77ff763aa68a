package planner

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/sync/plan"
)

// refuse plans for a version that cannot be served. The policy says what becomes
// of the rows that are published, and the catalog table gets a note.
func (p *Planner) refuse(
	ctx context.Context, r Request, current *catalog.Table, v *refusal.Verdict, w *Work,
) (err error) {
	s, e := p.Run.State, p.Run.Entry
	notOurs := v.Refusal.Cause == plan.NotOurs
	// A pin stays at the version that it has, if any. A name that was never ours gets no folder.
	if e.Pinned || !e.Main && notOurs && s.Target == nil {
		return &v.Refusal
	}
	v.Target = e.Target
	if current != nil && p.Run.Table.IsUnclaimed(current) {
		current = nil // It was to be adopted, and is not ours yet.
	}

	published := current != nil || s.Published != nil
	w.Verdict, w.Imposed = v, plan.Freeze
	if published && !notOurs && p.Lister != nil { // Engines that read the log themselves cannot be held back.
		w.Imposed = r.Policy.OnRefusal
	}
	unsure := s.Dirty || r.Full || s.Published == nil || w.Found != nil || s.Merged.IsDue(w.Started)
	// The details change with every commit, so only a new cause or outcome earns a new note.
	same := s.Refused != nil && s.Refused.Refusal.Cause == v.Refusal.Cause && p.inForce(w.Imposed)
	table, note := p.Run.Table.NoteRefusal(current, p.note(w), same)
	w.Update = p.Run.TableOnly(v.Head, table)
	switch {
	case w.Imposed == plan.Fail:
		outage := publish.Outage{Table: table, Why: note, Begun: same && !unsure && table.Step == nil}
		w.Update, err = p.Lister.Fail(ctx, outage)
	case w.Imposed == plan.Withdraw && (unsure || !p.inForce(plan.Withdraw)):
		w.Update, err = p.Lister.Withdraw(ctx, table)
	case published && unsure:
		// Copies that an unfinished run left would otherwise stay for as long as the table is refused.
		w.Update.Copies, err = p.Run.Copies.ListInUse(ctx, p.Publisher.Files)
	}
	if err != nil {
		return err
	}
	w.Update.Head = v.Head
	w.Update.Plan.Refusal = &v.Refusal
	if published && !notOurs {
		w.Update.Plan.OnRefusal = p.outcome(w)
	}
	return nil
}

// inForce reports whether imposing a policy would leave queries as they are.
func (p *Planner) inForce(policy plan.RefusalPolicy) bool {
	return policy == plan.Freeze || policy == p.Run.State.Imposed()
}

// outcome returns the policy that queries meet after the work. Freezing brings no old rows back.
func (p *Planner) outcome(w *Work) plan.RefusalPolicy {
	if w.Imposed == plan.Freeze {
		return p.Run.State.Imposed()
	}
	return w.Imposed
}

// note says, for the catalog table, why it is behind.
func (p *Planner) note(w *Work) string {
	outcomes := map[plan.RefusalPolicy]string{
		plan.Fail: "offline", plan.Freeze: "frozen", plan.Withdraw: "withdrawn",
	}
	return fmt.Sprintf("%s since version %d was refused: %s",
		outcomes[p.outcome(w)], w.Verdict.Head.Version, w.Verdict.Refusal.Reason)
}

// probeRefused asks for a full run if what has the queries fail is gone, since they would then find no
// rows, or if the catalog may now take a partition that it rejected.
func (p *Planner) probeRefused(ctx context.Context, current *catalog.Table, w *Work) (err error) {
	if !p.Run.State.Failing || current == nil {
		return nil
	}
	fault, err := p.InspectStorage(ctx)
	if err != nil || fault == nil {
		return err
	}
	w.Found = fault
	return source.NeedFull("%s", fault.Reason)
}

// reviewRefusal returns the last verdict if it still stands, and otherwise asks for a
// full run. It spares a refused table a snapshot at every commit.
func (p *Planner) reviewRefusal(ctx context.Context, tail *deltalog.Tail) error {
	v := *p.Run.State.Refused
	mayHaveLifted := source.NeedFull("the table was refused before")
	switch mended, err := v.ObjectsChanged(ctx, p.Run.Store); {
	case err != nil:
		return err
	case mended:
		return source.NeedFull("a file that could not be read has changed")
	case v.Refusal.Cause == plan.NotOurs || v.Target != p.Run.Entry.Target:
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
