package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/discover"
	"github.com/deltasync/deltasync/internal/lake/event"
	"github.com/deltasync/deltasync/internal/lake/queue"
)

var errNoRoots = errors.New("the sweep has nowhere to look; " +
	"give it a url, or give the configuration rules that match")

// sweeper finds tables, and has each of them synced.
type sweeper struct {
	*invocation
	rules *config.Config
	task  event.Task
	// queueARN is empty for a direct invocation, which syncs the tables itself.
	queueARN string

	pending        []event.Task
	found, skipped int
	// undone is what is left of the syncs of a direct invocation.
	undone undoneWork
}

// sweep is safe to repeat: at worst a table is queued twice.
func (in *invocation) sweep(ctx context.Context, queueARN string, task event.Task) error {
	rules, err := in.config()
	if err != nil {
		return err
	}
	started := time.Now()
	s := &sweeper{invocation: in, rules: rules, task: task, queueARN: queueARN}
	next, err := s.search(ctx)
	if err == nil {
		err = s.flush(ctx)
	}
	if err == nil && next != nil && !in.queued {
		err = fmt.Errorf("the sweep ran out of time at %s; send it through the queue, which continues it", next.From)
	}
	attrs := []slog.Attr{slog.String("location", task.URL), slog.Bool("full", task.Full), slog.Int("tables", s.found),
		slog.Int("unreadableFolders", s.skipped), slog.Int64("durationMs", time.Since(started).Milliseconds())}
	switch {
	case err != nil:
		in.report.failure("sweep", err, attrs...)
		return err
	case next != nil:
		in.report.log.LogAttrs(ctx, slog.LevelInfo, "sweep", append(attrs, slog.String("continuesAt", next.From))...)
		return in.requeue(ctx, queueARN, []event.Task{*next}, 0)
	}
	level := slog.LevelInfo
	if s.found == 0 && task.From == "" {
		level = slog.LevelWarn // The prefix or the rules are probably wrong.
	}
	in.report.log.LogAttrs(ctx, level, "sweep", attrs...)
	return s.undone.err()
}

// search returns the task that continues the sweep, if it runs out of time.
func (s *sweeper) search(ctx context.Context) (*event.Task, error) {
	roots := s.rules.RootsWithin(s.task.URL)
	if s.task.URL == "" {
		roots = s.rules.Roots()
		if len(roots) == 0 {
			return nil, errNoRoots
		}
	}
	for _, root := range roots {
		if root < s.task.Root {
			continue
		}
		options := discover.Options{Rules: s.rules}
		if root == s.task.Root {
			options.From = s.task.From
		}
		for url, err := range discover.Tables(s.syncCtx, s.store(root, s.rules.Access(root)), root, options) {
			if stop, ok := errors.AsType[*discover.Interrupted](err); ok {
				next := s.task
				next.Root, next.From = root, stop.At
				return &next, nil
			}
			switch onlyFolder := url == root && len(roots) == 1; {
			case err == nil:
				err = s.add(ctx, url)
			case !onlyFolder: // The next sweep tries this folder again.
				s.skipped++
				s.report.failure("unreadable folder", err, slog.String("location", url))
				continue
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// add has a table synced, once there are enough for a batch.
func (s *sweeper) add(ctx context.Context, url string) error {
	s.found++
	s.pending = append(s.pending, event.Task{Kind: event.Sync, URL: url, Full: s.task.Full})
	if len(s.pending) < queue.MaxBatch {
		return nil
	}
	return s.flush(ctx)
}

func (s *sweeper) flush(ctx context.Context) error {
	tasks := s.pending
	s.pending = nil
	if !s.queued {
		message := event.Message{Tasks: tasks}
		batch := *s.invocation
		batch.tables = newTables([]event.Message{message})
		undone := batch.runTasks(ctx, message)
		s.undone.failure = cmp.Or(s.undone.failure, undone.failure)
		s.undone.postponedBy = cmp.Or(s.undone.postponedBy, undone.postponedBy)
		return nil
	}
	bodies := make([]string, len(tasks))
	for i, task := range tasks {
		bodies[i] = task.Body()
	}
	return s.queue.Send(ctx, s.queueARN, bodies, 0)
}
