package serve

import (
	"context"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/rota"
	"github.com/deltasync/deltasync/internal/worker/event"
)

// retryUpkeep is when a table is tried again whose upkeep was given up, unless the interval is shorter.
const retryUpkeep = time.Hour

// keepUp gives each table whose rule asks for upkeep its turn, when its rota says that one is due.
func (s *server) keepUp(ctx context.Context) {
	if !s.awaitSurvey(ctx) {
		return
	}
	reporter := s.upkeepHandler(nil)
	// A table's memory is the time before which there is no need to ask its rota.
	follower := lake.Follower[error, time.Time]{
		Pool: s.upkeeps,
		Report: func(attempt lake.Attempt[error], _ *time.Time) {
			location := slog.String("location", attempt.Table.Location)
			if attempt.Err != nil {
				reporter.Failure(ctx, "panic", attempt.Err, location)
			} else if attempt.Result != nil {
				reporter.Failure(ctx, "upkeep record", attempt.Result, location)
			}
		},
	}
	pause := min(s.Every.Upkeep/4+time.Millisecond, time.Minute)
	follower.Follow(ctx, pause, func() {
		s.pulse.expect("upkeep", pause)
		v := s.view.Load()
		follower.Round(ctx, wantingUpkeep(v), func(ctx context.Context, t lake.Table, next *time.Time) error {
			if time.Now().Before(*next) || s.rules.Broken() {
				return nil
			}
			return s.offerTurn(ctx, v, t.Location, next)
		})
	})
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

func (s *server) offerTurn(ctx context.Context, v *view, url string, next *time.Time) error {
	givenUp := false
	r := rota.Rota{Store: v.StoreOf(url), Table: url, Every: s.Every.Upkeep}
	due, err := r.IfDue(ctx, func(ctx context.Context) bool {
		givenUp = !s.runSteps(ctx, url)
		return !givenUp
	})
	*next = due
	if err != nil || givenUp {
		*next = time.Now().Add(min(s.Every.Upkeep, retryUpkeep))
	}
	return err
}

// runSteps does one table's upkeep, and reports whether that came to its end.
// Each piece queues the next, so the upkeep has ended when a queue of its own is empty.
func (s *server) runSteps(ctx context.Context, url string) bool {
	q := newMemory()
	h := s.upkeepHandler(q)
	q.add(event.Task{Kind: event.Upkeep, URL: url}, 0)
	for !q.empty() {
		m, ok := q.take()
		if !ok {
			s.upkeeps.Aside(func() { m, ok = q.receive(ctx) }) // Other tables pass one that waits for a retry.
		}
		if !ok || ctx.Err() != nil {
			return false
		}
		if givenUp := q.deliver(ctx, h, s.room, m); givenUp {
			return false
		}
	}
	return true
}
