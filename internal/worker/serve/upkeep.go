package serve

import (
	"context"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/rota"
	"github.com/deltasync/deltasync/internal/worker/event"
)

// upkeep is the chore of each table whose rule asks for it.
func (s *server) upkeep() chore {
	return chore{
		name: "upkeep", every: s.Every.Upkeep, pool: s.upkeeps, reporter: s.upkeepHandler(nil),
		places: wantingUpkeep,
		paused: s.rules.Broken,
		rota:   func(v *view, t lake.Table) rota.Rota { return v.UpkeepRota(t.Location, s.Every.Upkeep) },
		do:     s.runSteps,
	}
}

// wantingUpkeep leaves out a table whose rule has a mistake, which its syncs report.
func wantingUpkeep(v *view) (tables []lake.Table) {
	for _, t := range v.tables {
		if t = v.Resolve(t); t.Err == nil && len(t.Upkeep.Steps) > 0 {
			tables = append(tables, t)
		}
	}
	return tables
}

// runSteps does one table's upkeep, and reports whether that came to its end.
// Each piece queues the next, so the upkeep has ended when a queue of its own is empty.
func (s *server) runSteps(ctx context.Context, t lake.Table, turn *rota.Turn) bool {
	q := newMemory()
	h := s.upkeepHandler(q)
	from := t.AfterBreak(lake.Stage{Step: config.Step(turn.From.Step), Began: turn.From.Began})
	q.add(event.Task{Kind: event.Upkeep, URL: t.Location, Step: from.Step, Began: from.Began}, 0)
	for !q.empty() {
		m, ok := q.take()
		if !ok {
			s.upkeeps.Aside(func() { m, ok = q.receive(ctx) }) // Other tables pass one that waits for a retry.
		}
		if !ok {
			return false
		}
		at, _ := t.Resume(lake.Stage{Step: m.Tasks[0].Step, Began: m.Tasks[0].Began})
		turn.Reach(rota.Stage{Step: string(at.Step), Began: at.Began})
		if ctx.Err() != nil {
			return false
		}
		if givenUp := q.deliver(ctx, h, s.room, m); givenUp {
			turn.Reach(rota.Stage{}) // A step that keeps failing must not hold up those before it.
			return false
		}
	}
	return true
}
