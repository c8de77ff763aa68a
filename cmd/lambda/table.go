package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	gosync "sync"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/event"
	"github.com/deltasync/deltasync/sync"
)

const (
	// maxTables is the template's batch size, so that no table waits for another.
	maxTables = 10
	// maxFullTables spares memory in a full sweep, where every run holds a snapshot.
	maxFullTables = 3

	// queuedWait for a lease outlasts a usual commit. A direct event has only two
	// retries, so directWait outlasts a dead holder's lease.
	queuedWait = 2 * time.Second
	directWait = 40 * time.Second
)

// tables is what a batch asks of each table that it names.
type tables struct {
	byURL            map[string]*table
	slots, fullSlots chan struct{}
}

// table is synced at most once in a batch, by whichever message gets to it first.
type table struct {
	url  string
	full bool
	// covering is the highest version that the events name, unless a task wants
	// whatever is newest.
	covering *int64

	start gosync.Once
	done  chan struct{}
	outcome
}

// outcome is how a table's syncs went.
type outcome struct {
	// plan is that of a sync that got as far as having one.
	plan *sync.Plan
	// err is nil where there is nothing to try again, as after a refusal.
	err error
}

func newTables(messages []event.Message) tables {
	all := tables{byURL: map[string]*table{}, slots: make(chan struct{}, maxTables), fullSlots: make(chan struct{}, maxFullTables)}
	for _, message := range messages {
		for _, task := range message.Tasks {
			if task.Kind == event.Sync {
				all.want(task.URL, task)
				all.want(task.Alternative, task)
			}
		}
	}
	return all
}

func (all tables) want(url string, task event.Task) {
	t := all.byURL[url]
	switch {
	case url == "":
		return
	case t == nil:
		t = &table{url: url, covering: task.Version, done: make(chan struct{})}
		all.byURL[url] = t
	case task.Version == nil || t.covering != nil && *task.Version > *t.covering:
		t.covering = task.Version
	}
	t.full = t.full || task.Full
}

// syncTask tries the second reading of an ambiguous key only if the first does not
// account for the commit, so that the usual commit costs no more requests.
func (in *invocation) syncTask(task event.Task) error {
	first := in.await(in.tables.byURL[task.URL])
	if task.Alternative == "" || task.Version == nil || first.published(*task.Version) {
		return first.err
	}
	second := in.await(in.tables.byURL[task.Alternative])
	switch {
	case second.published(*task.Version), first.err == nil && !first.has(*task.Version):
		return second.err
	case postponed(second.err) && first.err == nil:
		return second.err
	case first.err != nil && !postponed(first.err) && second.has(*task.Version):
		return second.err // The wrong reading may lie where the role cannot read.
	}
	return first.err
}

func (o outcome) has(version int64) bool { return o.plan != nil && o.plan.Version >= version }

// published reports whether the version was news to the sync.
func (o outcome) published(version int64) bool {
	return o.has(version) && o.plan.Mode != sync.Idle && o.plan.PreviousVersion < version
}

var errOverdue = errors.New("the sync did not stop in time; if this recurs, give the function more memory or a longer timeout")

// await returns a table's outcome, or gives up on it in time to answer for the others.
func (in *invocation) await(t *table) outcome {
	t.start.Do(func() {
		go func() {
			defer close(t.done)
			t.outcome = in.syncTable(t)
		}()
	})
	select {
	case <-t.done:
		return t.outcome
	case <-in.patience.Done():
		err := fmt.Errorf("%s: %w", t.url, errOverdue)
		in.report.failure("overdue", err, slog.String("location", t.url))
		return outcome{err: err}
	}
}

func (in *invocation) syncTable(t *table) (result outcome) {
	settings, err := in.config()
	if err != nil {
		return outcome{err: err}
	}
	resolved, err := settings.Resolve(t.url)
	if resolved.Skip != "" {
		in.report.log.Info("skipped", "location", t.url, "reason", resolved.Skip)
		return outcome{}
	} else if err != nil {
		in.report.failure("bad configuration", err, slog.String("location", t.url))
		return outcome{err: err}
	}
	needs := []chan struct{}{in.tables.slots}
	if t.full && t.covering == nil {
		needs = []chan struct{}{in.tables.fullSlots, in.tables.slots}
	}
	for _, slots := range needs {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-in.work.Done():
			return outcome{err: fmt.Errorf("%s: %w", t.url, sync.ErrUnfinished)}
		}
	}
	for _, job := range resolved.Jobs {
		plan, err := in.syncTarget(t, job)
		if plan != nil {
			result.plan = plan
		}
		if err != nil && (result.err == nil || postponed(result.err)) {
			result.err = err
		}
	}
	return result
}

// syncTarget is one sync and its one line of log.
func (in *invocation) syncTarget(t *table, job config.Job) (*sync.Plan, error) {
	job.Options.Full, job.Options.Covering, job.Options.Wait = t.full, t.covering, directWait
	if in.queued {
		job.Options.Wait = queuedWait
	}
	if deadline, ok := in.work.Deadline(); ok {
		job.Options.Wait = min(job.Options.Wait, time.Until(deadline)/2)
	}
	started := time.Now()
	plan, err := in.guardedSync(t.url, job)
	if errors.Is(err, context.DeadlineExceeded) && in.work.Err() != nil && started.After(in.halfTime) {
		err = fmt.Errorf("%s: %w", t.url, sync.ErrUnfinished)
	}
	v := verdictOf(plan, err)
	in.report.sync(t.url, job.Options.Target, v, plan, err, time.Since(started))
	if v == refused || v == absent {
		return plan, nil
	}
	return plan, err
}

func (in *invocation) guardedSync(url string, job config.Job) (plan *sync.Plan, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			plan, err = nil, fmt.Errorf("%s: panic, which is a bug in deltasync: %v\n%s", url, cause, debug.Stack())
		}
	}()
	return in.sync(in.work, url, job)
}

// verdict is the outcome field of a sync's log line.
type verdict string

const (
	synced     verdict = "synced"
	unchanged  verdict = "unchanged"
	refused    verdict = "refused"
	absent     verdict = "absent"
	busy       verdict = "busy"
	unfinished verdict = "unfinished"
	failed     verdict = "failed"
)

func verdictOf(plan *sync.Plan, err error) verdict {
	var refusal *sync.Refusal
	switch {
	case err == nil && plan.Empty() && plan.Version == plan.PreviousVersion:
		return unchanged
	case err == nil:
		return synced
	case errors.As(err, &refusal):
		return refused
	case errors.Is(err, deltalog.ErrNotATable), awserr.Code(err) == "NoSuchBucket":
		return absent
	case errors.Is(err, sync.ErrBusy):
		return busy
	case errors.Is(err, sync.ErrUnfinished):
		return unfinished
	}
	return failed
}
