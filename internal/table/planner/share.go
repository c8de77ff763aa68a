package planner

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/share"
)

// PlanShare plans to make the copies of one share of a version's files, and to delete none. Unjudged says
// that time ran out before the last footer.
func (p *Planner) PlanShare(ctx context.Context, s share.Share) (_ *copies.Changes, unjudged bool, _ error) {
	snapshot, err := p.Log.Snapshot(ctx, s.Version, p.Format.Detail|deltalog.Sizes)
	if err != nil {
		return nil, false, err
	}
	p.Judge.Share = s
	found, set, err := p.judgeSnapshot(ctx, snapshot, true, false)
	if err != nil {
		return nil, false, err
	}
	// Only a run that sees all files can refuse the table for their size. Shares are only about even.
	if p.Judge.Exceeds(found.Bytes() * int64(s.Count) / 2) {
		set = p.Run.Copies.Known(nil)
	}
	return set.Plan(nil, time.Time{}), found.Unfinished || found.Behind, nil
}
