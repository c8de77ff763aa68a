package planner

import (
	"context"
	"errors"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/materialize"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
)

// cursorLife is how long a cursor is believed. After that, what it vouches for may
// have drifted, and its version's files may have been vacuumed.
const cursorLife = time.Hour

// full has the publisher compare a snapshot with everything that is published.
func (p *Planner) full(ctx context.Context, r Request, current *catalog.Table, why *plan.NeedsFull, w *Work) error {
	w.Compared, w.Probed = true, true
	if r.Verdict != nil {
		return r.Verdict
	}
	if r.BeforeFull != nil {
		if err := r.BeforeFull(ctx); err != nil {
			return err
		}
	}
	if err := p.Job.Table.CheckDerived(ctx, current); err != nil {
		return err
	}
	routine := why.Routine || p.Job.Entry.Role == entry.Pin && !r.Full // Any sync of a pin is a full one.
	p.Job.Table.AddsLocations = !p.Job.DriftOnly && !routine
	p.Job.Copies.Added = p.addedSincePublished
	c := p.comparison(r, current, why)
	update, err := p.Publisher.Full(ctx, c)
	if unfinished, ok := errors.AsType[*materialize.Unfinished](err); ok {
		update, err = p.copiesOnly(current, unfinished), nil
	}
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

// addedSincePublished returns the paths that later commits add, or none if only a snapshot can follow those.
func (p *Planner) addedSincePublished(ctx context.Context) ([]string, error) {
	published := *p.Job.State.Published
	tail, err := p.Job.Source.Tail(ctx, published.Mark)
	if err == nil {
		err = checkBacklog(tail)
	}
	var paths []string
	if err == nil {
		paths, err = p.Log.Added(ctx, published, tail)
	}
	_, needsFull := errors.AsType[*plan.NeedsFull](err)
	_, refused := refusal.FromError(err)
	if needsFull || refused || errors.Is(err, deltalog.ErrDamaged) || errors.Is(err, deltalog.ErrDiverged) {
		return nil, nil
	}
	return paths, err
}

// comparison has a run with a deadline first finish the version that another left unfinished.
func (p *Planner) comparison(r Request, current *catalog.Table, why *plan.NeedsFull) publish.Comparison {
	s := p.Job.State
	c := publish.Comparison{Current: current, Source: p.Job.Source}
	c.OtherWriter = (why.OtherWriter || s.Published == nil) && !p.Job.DriftOnly
	switch {
	case r.AsPublished:
		c.Source = c.Source.Resuming(s.Published.Mark)
	case s.Cursor != nil && s.Policy == r.Policy && p.Job.Pace.HasDeadline() && time.Since(s.Cursor.Saved) <= cursorLife:
		c.Source, c.Cursor = c.Source.Resuming(s.Cursor.Mark), s.Cursor
	}
	return c
}

// copiesOnly is the update of a run that had no time to judge all the files. It makes the copies
// that are known to be needed, and publishes nothing.
func (p *Planner) copiesOnly(current *catalog.Table, unfinished *materialize.Unfinished) *publish.Update {
	update := p.Job.TableOnly(unfinished.Head, p.Job.Table.Compare(current, nil))
	update.Copies, update.Partial = unfinished.Copies, true
	update.Apply = func(context.Context, func(string)) error { return pace.ErrUnfinished }
	return update
}
