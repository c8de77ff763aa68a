package worker

import (
	"context"
	"fmt"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/worker/event"
)

// duty is what one of the stack's two functions does to tables. Both sweep, and both retry, in the same way.
type duty interface {
	// taskOf returns the task that a sweep gives a table, if it gives one.
	taskOf(url string, sweep event.Task, rules *config.Config) (event.Task, bool)
	// run does any task but a sweep.
	run(ctx context.Context, in *invocation, queueARN string, task event.Task) error
}

// syncDuty publishes tables. It never changes their data or their logs.
type syncDuty struct{}

func (syncDuty) taskOf(url string, sweep event.Task, _ *config.Config) (event.Task, bool) {
	return event.Task{Kind: event.Sync, URL: url, Full: sweep.Full}, true
}

func (syncDuty) run(ctx context.Context, in *invocation, queueARN string, task event.Task) error {
	switch task.Kind {
	case event.Sync:
		return in.syncTask(task)
	case event.Check:
		return in.check(ctx, queueARN, task)
	case event.CopyShare:
		return in.copyShare(ctx, queueARN, task)
	}
	return in.misdirected(task)
}

// misdirected fails a task that is for the other function.
func (in *invocation) misdirected(task event.Task) error {
	err := fmt.Errorf("%s: this worker does no %s tasks; send it to the other function's queue, "+
		"or give serve --upkeep-interval", task.URL, task.Kind)
	in.report.failure("unreadable event", err)
	return err
}
