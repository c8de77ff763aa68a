package serve

import (
	"context"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/rota"
	"github.com/deltasync/deltasync/internal/worker"
)

// Unless its interval is shorter, a chore that was given up is tried again after retryChore,
// and one whose record was out of reach after retryRecord.
const retryChore, retryRecord = time.Hour, 10 * time.Minute

// chore is work that is due so seldom that no process's own clock can time it. Rotas do.
type chore struct {
	name     string
	every    time.Duration
	pool     *lake.Pool
	reporter *worker.Handler
	// places returns the tables or folders that have the chore.
	places func(*view) []lake.Table
	// paused, if set, keeps turns from beginning.
	paused func() bool
	rota   func(*view, lake.Table) rota.Rota
	do     func(context.Context, lake.Table, *rota.Turn) (ended bool)
}

// giveTurns does a chore wherever it is due, until the context ends.
func (s *server) giveTurns(ctx context.Context, c chore) {
	if !s.awaitSurvey(ctx) {
		return
	}
	// A place's memory is the time before which there is no need to ask its rota.
	follower := lake.Follower[error, time.Time]{
		Pool: c.pool,
		Report: func(attempt lake.Attempt[error], _ *time.Time) {
			location := slog.String("location", attempt.Table.Location)
			if attempt.Err != nil {
				c.reporter.Failure(ctx, "panic", attempt.Err, location)
			} else if attempt.Result != nil {
				c.reporter.Failure(ctx, c.name+" record", attempt.Result, location)
			}
		},
	}
	pause := min(c.every/4+time.Millisecond, time.Minute)
	follower.Follow(ctx, pause, func() {
		s.pulse.expect(c.name, pause)
		v := s.view.Load()
		follower.Round(ctx, c.places(v), func(ctx context.Context, t lake.Table, next *time.Time) (err error) {
			if !time.Now().Before(*next) && (c.paused == nil || !c.paused()) {
				*next, err = c.offerTurn(ctx, v, t)
			}
			return err
		})
	})
}

// offerTurn returns when to offer the next.
func (c chore) offerTurn(ctx context.Context, v *view, t lake.Table) (time.Time, error) {
	givenUp := false
	next, err := c.rota(v, t).IfDue(ctx, func(ctx context.Context, turn *rota.Turn) bool {
		givenUp = !c.do(ctx, t, turn)
		return !givenUp
	})
	switch {
	case givenUp:
		next = time.Now().Add(min(c.every, retryChore))
	case err != nil:
		next = time.Now().Add(min(c.every, retryRecord))
	}
	return next, err
}
