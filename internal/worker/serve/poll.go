package serve

import (
	"context"
	"errors"
	"log/slog"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/worker/event"
)

// looksAtOnce can be high, since a look is one small request.
const looksAtOnce = 32

// sight is how a table's log was last seen. The zero value differs from any other.
type sight struct {
	newest deltalog.Mark
	// unreadable and absent are for a look that failed. The sync says why, and tries again by itself.
	unreadable, absent bool
}

// poll takes the place of S3's events: it lists each table's log, and asks for a sync if that has changed.
func (s *server) poll(ctx context.Context) {
	if !s.awaitSurvey(ctx) {
		return
	}
	follower := lake.Follower[bool, sight]{
		Pool: lake.NewPool(looksAtOnce, looksAtOnce),
		Report: func(attempt lake.Attempt[bool], _ *sight) {
			if changed := attempt.Result; changed {
				s.commits.add(event.Task{Kind: event.Sync, URL: attempt.Table.Location}, 0)
			}
			if attempt.Err != nil {
				s.syncs.Failure(ctx, "panic", attempt.Err, slog.String("location", attempt.Table.Location))
			}
		},
	}
	follower.Follow(ctx, s.Every.Poll, func() {
		s.pulse.expect("poll", s.Every.Poll)
		v := s.view.Load()
		follower.Round(ctx, v.tables, func(ctx context.Context, t lake.Table, last *sight) (changed bool) {
			return last.look(ctx, deltalog.New(v.StoreOf(t.Location), t.Location))
		})
	})
}

func (s *sight) look(ctx context.Context, log *deltalog.Log) (changed bool) {
	before := *s
	newest, err := newestSince(ctx, log, before.newest)
	switch {
	case errors.Is(err, deltalog.ErrNotATable):
		*s = sight{absent: true}
	case err != nil:
		*s = sight{newest: before.newest, unreadable: true}
	default:
		// It leaves out the time, which == cannot compare.
		*s = sight{newest: deltalog.Mark{Version: newest.Version, File: newest.File, ETag: newest.ETag}}
	}
	return *s != before
}

// newestSince takes one request, however long the log is, unless that no longer leads on from the mark.
func newestSince(ctx context.Context, log *deltalog.Log, known deltalog.Mark) (deltalog.Mark, error) {
	if known.File != "" {
		if tail, err := log.Tail(ctx, known); err == nil {
			return tail.Newest, nil
		}
	}
	return log.Newest(ctx)
}
