package planner

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
)

// probeInterval is how often a table is probed whose every sync finds a new commit.
const probeInterval = time.Hour

// FaultKind is a way in which an entry can fail its readers.
type FaultKind string

// The kinds, which package sync describes.
const (
	TableMissing       FaultKind = "table missing"
	TableChanged       FaultKind = "table changed"
	ObjectsMissing     FaultKind = "objects missing"
	PartitionsRejected FaultKind = "partitions rejected"
)

// Fault is a difference between what the state says and what is there.
type Fault struct {
	Kind   FaultKind
	Reason string
}

// probeIfDue asks for a full run if someone has changed what is published behind our back.
func (p *Planner) probeIfDue(
	ctx context.Context, r Request, current *catalog.Table, tail *deltalog.Tail, w *Work,
) error {
	s := p.Run.State
	if len(tail.Commits) > 0 && (r.Swept || time.Since(s.ProbedAt) < probeInterval) {
		return nil
	}
	if s.Checks < state.Checks {
		return &source.NeedsFull{Reason: "this release checks more than the one that last synced", Routine: true}
	}
	if s.Merged.IsDue(w.Started) {
		return &source.NeedsFull{Reason: "a merge may have left copies that nothing lists", Routine: true}
	}
	if s.Refused != nil {
		return p.probeRefused(ctx, current, w)
	}
	w.Probed = true
	fault, outgrown, err := p.probe(ctx, current)
	switch {
	case err != nil:
		return err
	case fault != nil:
		w.Found = fault
		return source.NeedFull("%s", fault.Reason)
	case outgrown:
		return &source.NeedsFull{Reason: "its oldest objects have to be found anew", Routine: true}
	}
	return nil
}

// Inspect looks, in a few requests, for a fault in what is published. Current is the catalog table, or nil.
func (p *Planner) Inspect(ctx context.Context, current *catalog.Table) (*Fault, error) {
	fault, _, err := p.probe(ctx, current)
	return fault, err
}

// InspectStorage is Inspect where the catalog cannot be asked.
func (p *Planner) InspectStorage(ctx context.Context) (*Fault, error) {
	fault, _, err := p.probeWindows(ctx)
	return fault, err
}

func (p *Planner) probe(ctx context.Context, current *catalog.Table) (_ *Fault, outgrown bool, _ error) {
	if fault := p.tableFault(current); fault != nil {
		return fault, false, nil
	}
	problem, err := p.Publisher.Probe(ctx, current)
	if err != nil {
		return nil, false, err
	}
	if problem != "" {
		return &Fault{TableChanged, problem}, false, nil
	}
	return p.probeWindows(ctx)
}

func (p *Planner) probeWindows(ctx context.Context) (_ *Fault, outgrown bool, _ error) {
	s := p.Run.State
	result, err := probe.Check(ctx, p.Run.Store, p.Run.Entry.Root, s.Windows)
	switch {
	case err != nil:
		return nil, false, err
	case result.Missing != "":
		return &Fault{ObjectsMissing, result.Missing}, false, nil
	case s.Rejected != "":
		return &Fault{PartitionsRejected, s.Rejected}, false, nil
	}
	return nil, result.Outgrown, nil
}

// tableFault says how the catalog table, which may be nil, is not the one that was published.
func (p *Planner) tableFault(current *catalog.Table) *Fault {
	switch {
	case current == nil:
		return &Fault{TableMissing, "the catalog table is missing"}
	case current.Identity != p.Run.State.Identity || p.Run.Table.CheckOwner(current, false) != nil:
		return &Fault{TableChanged, "the catalog table is not the one that was last synced"}
	}
	return nil
}
