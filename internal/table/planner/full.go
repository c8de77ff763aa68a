package planner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/sync/plan"
)

// cursorLife is how long a cursor is believed. After that, what it vouches for may
// have drifted, and its version's files may have been vacuumed.
const cursorLife = time.Hour

// full has the publisher compare a snapshot with everything that is published.
func (p *Planner) full(ctx context.Context, r Request, current *catalog.Table, why *source.NeedsFull, w *Work) error {
	w.Compared, w.Probed = true, true
	if r.Verdict != nil {
		return r.Verdict
	}
	if r.BeforeFull != nil {
		if err := r.BeforeFull(ctx); err != nil {
			return err
		}
	}
	if err := p.Run.Table.CheckDerived(ctx, current); err != nil {
		return err
	}
	routine := why.Routine || p.Run.Entry.Pinned && !r.Full // Any sync of a pin is a full one.
	p.Run.Table.AddsLocations = !p.Run.DriftOnly && !routine
	c, err := p.comparison(ctx, r, current, why)
	if err != nil {
		return err
	}
	if err := p.compare(ctx, r, &c, w); err != nil {
		return err
	}
	w.Resumed = c.Cursor
	if w.Resumed != nil {
		w.Started = w.Resumed.Started
	}
	return nil
}

// comparison reads the snapshot. A run with a deadline first finishes the version that another left unfinished.
func (p *Planner) comparison(
	ctx context.Context, r Request, current *catalog.Table, why *source.NeedsFull,
) (c publish.Comparison, err error) {
	s, from := p.Run.State, p.Run.Source
	c.Current = current
	c.OtherWriter = (why.OtherWriter || s.Published == nil) && !p.Run.DriftOnly
	hasFreshCursor := s.Cursor != nil && time.Since(s.Cursor.Saved) <= cursorLife
	switch {
	case r.AsPublished:
		from = from.Resuming(s.Published.Mark)
	case hasFreshCursor && s.Policy == r.Policy && p.Run.Pace.HasDeadline():
		from, c.Cursor = from.Resuming(s.Cursor.Mark), s.Cursor
	}
	if c.Snapshot, err = p.readSnapshot(ctx, from); err == nil {
		c.Cursor = c.Cursor.At(c.Snapshot.Mark)
	}
	return c, err
}

func (p *Planner) readSnapshot(ctx context.Context, from source.Source) (*deltalog.Snapshot, error) {
	p.Run.Pace.Report("reading the log", 0, 0)
	detail := p.Format.Detail
	if p.Judge != nil && !p.Judge.Policy.NoCopies {
		detail |= deltalog.Sizes
	}
	snapshot, err := from.Snapshot(ctx, cmp.Or(detail, deltalog.Packed))
	// A format that lists no files has them read only for the marker, so a fault in them is left to its engine.
	_, badValue := errors.AsType[*deltalog.ValueError](err)
	if detail == 0 && (badValue || errors.Is(err, deltalog.ErrDamaged)) {
		snapshot, err = from.Snapshot(ctx, 0)
	}
	if err == nil {
		p.Run.Table.NoteSnapshot(snapshot)
	}
	return snapshot, err
}

// Define returns what a first sync would put into the catalog, and asks no catalog.
func (p *Planner) Define(ctx context.Context) (*plan.Definition, error) {
	snapshot, err := p.readSnapshot(ctx, p.Run.Source)
	if err != nil {
		return nil, err
	}
	definition, err := p.Publisher.Define(ctx, snapshot)
	if err != nil || p.Judge == nil {
		return definition, err
	}
	found, _, err := p.judgeSnapshot(ctx, snapshot, false, false)
	if err != nil {
		return nil, err
	}
	definition.Copies = len(found.Misread)
	return definition, nil
}
