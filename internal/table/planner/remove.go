package planner

import (
	"context"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/publish"
)

// PlanRemoval plans to drop the entry's catalog table, if it is ours, and to delete its files.
func (p *Planner) PlanRemoval(ctx context.Context) (*Work, error) {
	current, err := p.Job.Table.Read(ctx)
	if err != nil {
		return nil, err
	}
	bound := p.Job.State.Target != nil
	table := p.Job.Table.Compare(current, nil)
	var warnings []string
	switch notOurs := p.Job.Table.CheckOwner(current, false); {
	case current == nil:
	case notOurs == nil:
		table.Step = &plan.TableChange{Action: plan.Delete, Reason: publish.Unpublishing}
	case !bound || catalogtable.Owns(p.Job.Entry, current):
		return nil, notOurs
	default:
		warnings = append(warnings, fmt.Sprintf("%s is not deltasync's table, so it stays", current.Name))
	}

	w := &Work{Update: p.Job.TableOnly(deltalog.Head{}, table)}
	if current != nil || bound {
		w.Update, err = p.Publisher.Remove(ctx, table)
	}
	if err != nil {
		return nil, err
	}
	p.complete(w, p.copiesOf(w.Update).PlanRemoval(publish.Unpublishing))
	w.Plan.Mode = plan.Full
	w.Plan.Warnings = append(append([]string{}, warnings...), w.Plan.Warnings...)
	return w, nil
}

// PlanOverdue plans to delete the copies whose grace period is over, and nothing else. It makes no request.
func (p *Planner) PlanOverdue(grace time.Duration) *Work {
	w := &Work{Update: p.Job.TableOnly(deltalog.Head{}, &catalogtable.Change{})}
	p.complete(w, p.copiesOf(w.Update).Plan(p.Job.State.Retired, p.Started.Add(-grace)))
	return w
}
