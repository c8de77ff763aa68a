package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const (
	// queuedWait for a lease outlasts a usual commit. A direct event has only two
	// retries, so directWait outlasts a dead holder's lease.
	queuedWait = 2 * time.Second
	directWait = 40 * time.Second
)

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

// syncOnce syncs a table, or waits for the message of the batch that does.
func (in *invocation) syncOnce(url string) syncResult {
	t := in.tables.byURL[url]
	if t.claimed.Swap(true) {
		<-t.ended
		return t.result
	}
	defer close(t.ended)
	t.result = syncResult{err: errors.New("the sync panicked")} // The other messages see this if it does.
	t.result = in.syncTable(t)
	return t.result
}

// syncTable syncs each catalog table that the configuration gives a Delta table, or that follows its log.
func (in *invocation) syncTable(t *table) syncResult {
	l, err := in.lake()
	if err != nil {
		return syncResult{err: err}
	}
	if in.bars(t.url) {
		return syncResult{}
	}
	resolved, err := l.Rules.Resolve(t.url)
	if resolved.Skip != "" {
		in.report.log.Info("skipped", "location", t.url, "reason", resolved.Skip)
		return syncResult{}
	}
	if err != nil {
		in.report.failure("bad configuration", err, slog.String("location", t.url))
		return syncResult{err: err}
	}
	leave, err := in.tables.enter(in.syncCtx, t.url, in.leaseWait())
	if err != nil {
		return syncResult{err: fmt.Errorf("%s: %w", t.url, err)}
	}
	defer leave()
	result := syncResult{err: fmt.Errorf("%s: %w", t.url, sync.ErrUnfinished)} // Unless it gets a place in time.
	err = in.tables.pool.Go(in.syncCtx, func() error {
		result = in.syncJobs(l, t, resolved)
		return nil
	}).Wait()
	if err != nil && !errors.Is(err, in.syncCtx.Err()) {
		in.report.failure("panic", err, slog.String("location", t.url))
		return syncResult{err: err}
	}
	return result
}

func (in *invocation) syncJobs(l *lake.Lake, t *table, settings config.Table) (result syncResult) {
	jobs, err := lake.Table{Location: t.url, Table: settings}.Followers(in.syncCtx, l.SyncerOf(t.url))
	for _, job := range jobs {
		result.add(in.syncTarget(t, job))
	}
	if err != nil && lake.OutcomeOf(nil, err) != lake.Absent && result.err == nil {
		in.report.failure("finding its entries", err, slog.String("location", t.url))
		if lake.OutcomeOf(nil, err) != lake.Refused {
			result.add(nil, err)
		}
	}
	if t.announced && result.mayBeNew() {
		if err := l.Remember(in.syncCtx, t.url); err != nil {
			in.report.log.Warn("list of tables", "location", t.url, "error", err.Error())
		}
	}
	return result
}

// syncTarget is one sync and its one line of log. A panic fails this target alone.
func (in *invocation) syncTarget(t *table, job config.Job) (*plan.Plan, error) {
	turn := in.tables.pool.Turn()
	defer turn.End()
	job.Options.Full = t.full
	job.Options.Covering = t.covering
	job.Options.Wait = in.leaseWait()
	job.Options.Spread = in.spreadOfCopies()
	job.Options.BeforeFull = func(ctx context.Context) (err error) {
		if !turn.Held {
			in.tables.pool.Aside(func() { err = turn.Take(ctx) }) // Commits pass those that wait for memory.
		}
		return err
	}

	started := time.Now()
	planned, err := in.syncOrRecover(t.url, job)
	in.callWorkers(in.spreading.Queue, event.Task{Kind: event.CopyShare, URL: t.url}, err)
	timedOut := errors.Is(err, context.DeadlineExceeded) && in.syncCtx.Err() != nil
	if timedOut && started.Add(turn.Waited).After(in.halfTime) {
		err = fmt.Errorf("%s: %w", t.url, sync.ErrUnfinished)
	}
	outcome := lake.OutcomeOf(planned, err)
	in.report.sync(t, job.Options.Target, outcome, planned, err, time.Since(started))
	if outcome == lake.Refused || outcome == lake.Absent {
		return planned, nil
	}
	return planned, err
}

func (in *invocation) syncOrRecover(url string, job config.Job) (_ *plan.Plan, err error) {
	defer panics.AsError(&err)
	return in.sync(in.syncCtx, url, job)
}

// leaseWait is how long a sync may wait for another to release the table's lease.
func (in *invocation) leaseWait() time.Duration {
	wait := directWait
	if in.queued {
		wait = queuedWait
	}
	deadline, _ := in.syncCtx.Deadline() // Work always sets one.
	return min(wait, time.Until(deadline)/2)
}
