package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/event"
	"github.com/deltasync/deltasync/sync"
)

const (
	// queuedWait for a lease outlasts a usual commit. A direct event has only two
	// retries, so directWait outlasts a dead holder's lease.
	queuedWait = 2 * time.Second
	directWait = 40 * time.Second
)

var errOverdue = errors.New("the sync did not stop in time; " +
	"if this recurs, give the function more memory or a longer timeout")

// syncTask syncs the table that a task names.
func (in *invocation) syncTask(task event.Task) error {
	result := in.syncOnce(task.URL)
	if task.Alternative == "" || task.Version == nil || result.published(*task.Version) {
		return result.err
	}
	// The event's key is ambiguous, and its likelier reading does not account for the commit.
	alternative := in.syncOnce(task.Alternative)
	return errorOfAmbiguousKey(result, alternative, *task.Version)
}

// syncOnce syncs a table unless another message of the batch does. It returns the result, or gives up on it
// in time to answer for the other tables.
func (in *invocation) syncOnce(url string) syncResult {
	t := in.tables.byURL[url]
	t.start.Do(func() {
		go func() {
			defer close(t.done)
			t.result = in.syncTable(t)
		}()
	})
	select {
	case <-t.done:
		return t.result
	case <-in.waitCtx.Done():
		err := fmt.Errorf("%s: %w", t.url, errOverdue)
		in.report.failure("overdue", err, slog.String("location", t.url))
		return syncResult{err: err}
	}
}

// syncTable syncs each catalog table that the configuration gives a Delta table.
func (in *invocation) syncTable(t *table) syncResult {
	settings, err := in.config()
	if err != nil {
		return syncResult{err: err}
	}
	resolved, err := settings.Resolve(t.url)
	if resolved.Skip != "" {
		in.report.log.Info("skipped", "location", t.url, "reason", resolved.Skip)
		return syncResult{}
	}
	if err != nil {
		in.report.failure("bad configuration", err, slog.String("location", t.url))
		return syncResult{err: err}
	}
	for _, limit := range in.tables.limitsOf(t) {
		err := limit.Acquire(in.syncCtx, 1)
		if err != nil {
			return syncResult{err: fmt.Errorf("%s: %w", t.url, sync.ErrUnfinished)}
		}
		defer limit.Release(1)
	}
	var result syncResult
	for _, job := range resolved.Jobs {
		plan, err := in.syncTarget(t, job)
		result.add(plan, err)
	}
	return result
}

// syncTarget is one sync and its one line of log.
func (in *invocation) syncTarget(t *table, job config.Job) (*sync.Plan, error) {
	job.Options.Full = t.full
	job.Options.Covering = t.covering
	job.Options.Wait = in.leaseWait()
	started := time.Now()
	plan, err := in.syncAndRecover(t.url, job)
	timedOut := errors.Is(err, context.DeadlineExceeded) && in.syncCtx.Err() != nil
	if timedOut && started.After(in.halfTime) {
		err = fmt.Errorf("%s: %w", t.url, sync.ErrUnfinished)
	}
	outcome := outcomeOf(plan, err)
	in.report.sync(t.url, job.Options.Target, outcome, plan, err, time.Since(started))
	if outcome == refused || outcome == absent {
		return plan, nil
	}
	return plan, err
}

// syncAndRecover calls sync.Syncer.Sync. A panic fails this table alone.
func (in *invocation) syncAndRecover(url string, job config.Job) (plan *sync.Plan, err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			plan, err = nil, fmt.Errorf("%s: panic, which is a bug in deltasync: %v\n%s", url, cause, debug.Stack())
		}
	}()
	return in.sync(in.syncCtx, url, job)
}

// leaseWait is how long a sync may wait for another to release the table's lease.
func (in *invocation) leaseWait() time.Duration {
	wait := directWait
	if in.queued {
		wait = queuedWait
	}
	deadline, _ := in.syncCtx.Deadline() // Invoke always sets one.
	return min(wait, time.Until(deadline)/2)
}
