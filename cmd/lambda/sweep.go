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

var errNowhere = errors.New("the sweep has nowhere to look; give it a url, or give the configuration rules that match")

// sweeper finds tables, and has each of them synced.
type sweeper struct {
	*invocation
	rules *config.Config
	task  event.Task
	// queueARN is empty for a direct invocation, which syncs the tables itself.
	queueARN string

	pending        []event.Task
	found, skipped int
	// left is what the syncs of a direct invocation left undone.
	left remainder
}

// sweep is safe to repeat: at worst a table is queued twice.
func (in *invocation) sweep(ctx context.Context, queueARN string, task event.Task) error {
	rules, err := in.config()
	if err != nil {
		return err
	}
	s, started := &sweeper{invocation: in, rules: rules, task: task, queueARN: queueARN}, time.Now()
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
		return in.handOn(ctx, queueARN, []event.Task{*next}, 0)
	}
	level := slog.LevelInfo
	if s.found == 0 && task.From == "" {
		level = slog.LevelWarn // The prefix or the rules are probably wrong.
	}
	in.report.log.LogAttrs(ctx, level, "sweep", attrs...)
	return cmp.Or(s.left.fault, s.left.delay)
}

// search returns the task that continues the sweep, if it runs out of time.
func (s *sweeper) search(ctx context.Context) (*event.Task, error) {
	roots := s.rules.RootsWithin(s.task.URL)
	if s.task.URL == "" {
		if roots = s.rules.Roots(); len(roots) == 0 {
			return nil, errNowhere
		}
	}
	for _, root := range roots {
		options := discover.Options{Rules: s.rules}
		if root < s.task.Root {
			continue
		} else if root == s.task.Root {
			options.From = s.task.From
		}
		for url, err := range discover.Tables(s.work, s.store(root), root, options) {
			if stop, ok := errors.AsType[*discover.Interrupted](err); ok {
				next := s.task
				next.Root, next.From = root, stop.At
				return &next, nil
			}
			if err = s.take(ctx, url, err, url == root && len(roots) == 1); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// take deals with one find. A folder that cannot be read is left to the next
// sweep, unless it is all that there is to sweep.
func (s *sweeper) take(ctx context.Context, url string, err error, whole bool) error {
	switch {
	case err != nil && whole:
		return err
	case err != nil:
		s.skipped++
		s.report.failure("unreadable folder", err, slog.String("location", url))
		return nil
	}
	s.found++
	if s.pending = append(s.pending, event.Task{Kind: event.Sync, URL: url, Full: s.task.Full}); len(s.pending) < queue.MaxBatch {
		return nil
	}
	return s.flush(ctx)
}

func (s *sweeper) flush(ctx context.Context) error {
	tasks := s.pending
	s.pending = nil
	if !s.queued {
		message, inner := event.Message{Tasks: tasks}, *s.invocation
		inner.tables = newTables([]event.Message{message})
		left := inner.handle(ctx, message)
		s.left.fault, s.left.delay = cmp.Or(s.left.fault, left.fault), cmp.Or(s.left.delay, left.delay)
		return nil
	}
	bodies := make([]string, len(tasks))
	for i, task := range tasks {
		bodies[i] = task.Body()
	}
	return s.queue.Send(ctx, s.queueARN, bodies, 0)
}
