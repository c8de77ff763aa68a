package planner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/clip"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/sync/plan"
)

// PlanRemoval plans to drop the entry's catalog table, if it is ours, and to delete its files.
// With keepTable the table only loses its marker, and the files that it reads stay.
func (p *Planner) PlanRemoval(ctx context.Context, keepTable bool) (*Work, error) {
	current, err := p.Run.Table.Read(ctx)
	if err != nil {
		return nil, err
	}
	bound := p.Run.State.Target != nil
	table := p.Run.Table.Compare(current, nil)
	warnings := []string{}
	switch notOurs := p.Run.Table.CheckOwner(current, false); {
	case current == nil:
	case notOurs == nil && keepTable:
		table, err = p.Run.Table.HandBack(current)
		warnings = append(warnings, fmt.Sprintf("%s stays, and nothing keeps it current any more", current.Name))
	case notOurs == nil:
		table.Step = &plan.TableChange{Action: plan.Delete, Reason: publish.Unpublishing}
	case !bound || catalogtable.Owns(p.Run.Entry, current):
		return nil, notOurs
	default:
		warnings = append(warnings, whyNotOurs(current, notOurs)+", so it stays")
	}
	if err != nil {
		return nil, err
	}

	w := &Work{Update: p.Run.TableOnly(deltalog.Head{}, table)}
	if current != nil || bound {
		w.Update, err = p.removeFiles(ctx, table, keepTable)
	}
	if err != nil {
		return nil, err
	}
	p.complete(w, p.copiesOf(w.Update).PlanRemoval(publish.Unpublishing))
	if p.Run.State.Merged.IsOpen() { // No run will follow to do this.
		w.Plan.AbortUploads = append(w.Plan.AbortUploads, p.Run.Entry.Copies())
	}
	w.Plan.Mode = plan.Full
	w.Plan.Warnings = append(warnings, w.Plan.Warnings...)
	return w, nil
}

func whyNotOurs(table *catalog.Table, notOurs error) string {
	refused, ok := errors.AsType[*plan.Refusal](notOurs)
	if ok && catalogtable.IsMarked(table) {
		return refused.Reason
	}
	return table.Name.String() + " is not deltasync's table"
}

// removeFiles has the publisher remove its files, unless a catalog table would be emptied by that.
func (p *Planner) removeFiles(ctx context.Context, table *catalogtable.Change, keep bool) (*publish.Update, error) {
	if keep {
		return p.keepFiles(ctx, table)
	}
	readers, err := p.Run.Table.OtherReaders(ctx)
	stay := "the files in " + p.Run.Table.Location + " stay, because "
	switch {
	case awserr.Code(err) == "AccessDeniedException":
		return p.keepFiles(ctx, table, stay+"another table may read them: "+err.Error())
	case err != nil:
		return nil, err
	case len(readers) > 0:
		return p.keepFiles(ctx, table, stay+"they are also read by "+clip.Text(strings.Join(readers, ", ")))
	}
	update, err := p.Publisher.Remove(ctx, table)
	if err != nil || len(update.Plan.Manifests)+len(update.Plan.Metadata) == 0 {
		return update, err
	}
	readers, err = p.Run.Table.DistantReaders(ctx)
	if len(readers) > 0 {
		const remedy = "add --keep-table, which leaves the manifests, and then drop the table that nobody needs"
		return nil, refusal.New(plan.NotOurs, readers[0]+" reads its manifests too, and would lose its rows", remedy)
	}
	if err != nil {
		update.Plan.Warnings = append(update.Plan.Warnings, mayBeRead+err.Error())
	}
	return update, nil
}

const mayBeRead = "a table in another database may read its manifests: "

func (p *Planner) keepFiles(ctx context.Context, table *catalogtable.Change, why ...string) (*publish.Update, error) {
	update := p.Run.TableOnly(deltalog.Head{}, table)
	update.Plan.Warnings = append(update.Plan.Warnings, why...)
	var err error
	update.Copies, err = p.Run.Copies.ListInUse(ctx, p.Publisher.Files)
	return update, err
}

// PlanOverdue plans to delete the copies whose grace period is over, and nothing else.
// It makes no request, unless a merge may have left copies that no run has met.
func (p *Planner) PlanOverdue(ctx context.Context) (*Work, error) {
	w := &Work{Update: p.Run.TableOnly(deltalog.Head{}, &catalogtable.Change{})}
	s, overdue := p.Run.State, p.Run.Started.Add(-p.Run.Grace)
	if !s.Merged.IsOpen() {
		p.complete(w, p.copiesOf(w.Update).Plan(s.Retired, overdue))
		return w, nil
	}
	set, err := p.Run.Copies.ListInUse(ctx, p.Publisher.Files)
	if err != nil {
		return nil, err
	}
	p.complete(w, set.PlanStrays(s.Retired, overdue))
	return w, nil
}
