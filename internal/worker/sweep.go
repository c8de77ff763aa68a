package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

// sweeper gives each table under a folder a task.
type sweeper struct {
	*invocation
	rules *config.Config
	task  event.Task
	// queueARN is empty for a direct invocation, which does the tasks itself.
	queueARN string

	pending []event.Task
	found   int
	// undone is what is left of the tasks of a direct invocation.
	undone undoneWork
}

// sweep is safe to repeat: at worst a table is queued twice.
func (in *invocation) sweep(ctx context.Context, queueARN string, task event.Task) error {
	l, err := in.lake()
	if err != nil {
		return err
	}
	if task.All && len(l.Folders) != 1 {
		return in.sweepEach(ctx, queueARN, l.Folders, task)
	}
	if task.All {
		task.All, task.URL = false, l.Folders[0]
	}
	started := time.Now()
	s := &sweeper{invocation: in, rules: l.Rules, task: task, queueARN: queueARN}
	deadline, _ := in.syncCtx.Deadline() // Work always sets one.
	swept, err := l.Sweep(ctx, deadline, task.Sweep(), func(url string) error { return s.add(ctx, url) })
	next := swept.Next
	if err == nil {
		err = s.flush(ctx)
	}
	if err == nil && next == nil && task.ThenCheck {
		err = in.thenCheck(ctx, queueARN, task)
	}
	if err == nil && next != nil && !in.queued {
		err = fmt.Errorf("the sweep ran out of time at %s; send it through the queue, which continues it", next.From)
	}
	attrs := []slog.Attr{
		slog.String("location", task.URL), slog.Bool("full", task.Full), slog.Bool("searched", swept.Searched),
		slog.Int("tables", s.found), slog.Int("unreadableFolders", swept.Unreadable),
		slog.Int64("durationMs", time.Since(started).Milliseconds()),
	}
	switch {
	case err != nil:
		in.report.failure("sweep", err, attrs...)
		return err
	case next != nil:
		in.report.log.LogAttrs(ctx, slog.LevelInfo, "sweep", append(attrs, slog.String("continuesAt", next.From))...)
		return in.requeue(ctx, queueARN, []event.Task{task.Continue(*next)}, 0)
	}
	level := slog.LevelInfo
	if s.found == 0 && task.From == "" {
		level = slog.LevelWarn // The prefix or the rules are probably wrong.
	}
	in.report.log.LogAttrs(ctx, level, "sweep", attrs...)
	return s.undone.err()
}

// add gives a table its task, and sends the tasks once there are enough for a batch.
func (s *sweeper) add(ctx context.Context, url string) error {
	task, wanted := s.duty.taskOf(url, s.task, s.rules)
	if !wanted {
		return nil
	}
	s.found++
	s.pending = append(s.pending, task)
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
		batch.tables = newTables(s.tables.Room, []event.Message{message})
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

func (in *invocation) thenCheck(ctx context.Context, queueARN string, sweep event.Task) error {
	task := event.Task{Kind: event.Check, URL: sweep.URL, All: sweep.All, Mend: true}
	if !in.queued {
		return in.duty.run(ctx, in, "", task)
	}
	return in.queue.Send(ctx, queueARN, []string{task.Body()}, in.checkDelay)
}
