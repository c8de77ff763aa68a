package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/sync/plan"
)

// The task that spreads a table's work calls for workers, and then comes back until they have had their turn.
// A call for a worker names only the table. It takes any share that is free, and calls again while one is.

const (
	workersVariable     = "DELTASYNC_WORKERS"
	shareQueueVariable  = "DELTASYNC_SHARE_QUEUE"
	spreadAboveVariable = "DELTASYNC_SPREAD_ABOVE"
)

// Spreading says how a table's work is spread over invocations. With the zero value, none is.
type Spreading struct {
	// Spread has as Workers the invocations that a queue runs at once.
	plan.Spread
	// Queue is the ARN of the queue for shares of copies, which would hold up commits in theirs.
	Queue string
}

func spreadingOf(getenv func(string) string) (s Spreading, err error) {
	bad := func(variable, want string) (Spreading, error) {
		return Spreading{}, fmt.Errorf("%s is %.100q, so nothing is spread; give %s", variable, getenv(variable), want)
	}
	if text := getenv(workersVariable); text != "" {
		if s.Workers, err = strconv.Atoi(text); err != nil || s.Workers < 1 {
			return bad(workersVariable, "the queues' maximum concurrency")
		}
	}
	if text := getenv(spreadAboveVariable); text != "" {
		if s.Above, err = units.ParseSize(text); err != nil {
			return bad(spreadAboveVariable, "a size such as 4GiB")
		}
	}
	if s.Queue = getenv(shareQueueVariable); s.Queue != "" && !arn.IsARN(s.Queue) {
		return bad(shareQueueVariable, "a queue's ARN")
	}
	return s, nil
}

// spreadOfCopies is for a sync. Only a message from a queue can come back to publish.
func (in *invocation) spreadOfCopies() plan.Spread {
	if !in.queued || in.spreading.Queue == "" {
		return plan.Spread{}
	}
	return in.spreading.Spread
}

// spreadOfUpkeep leaves a fifth of the invocations to other tables, since shares go through the same queue.
func (in *invocation) spreadOfUpkeep() plan.Spread {
	if !in.queued {
		return plan.Spread{}
	}
	s := in.spreading.Spread
	s.Workers -= max(s.Workers/5, 1)
	return s
}

// callWorkers sends the calls that an error asks for, if any. Should that fail, the task soon goes on alone.
func (in *invocation) callWorkers(queueARN string, call event.Task, cause error) {
	if underway, ok := errors.AsType[*plan.Underway](cause); ok && underway.Wanted > 0 {
		ctx, cancel := context.WithTimeout(in.waitCtx, queueTimeout)
		defer cancel()
		_ = in.requeue(ctx, queueARN, slices.Repeat([]event.Task{call}, underway.Wanted), 0) // It is logged.
	}
}

// pauseFor returns how long to wait for workers, if that is what an error says. It adds at most a fiftieth.
func pauseFor(cause error) (_ time.Duration, isSpread bool) {
	underway, ok := errors.AsType[*plan.Underway](cause)
	if !ok {
		return 0, false
	}
	return min(max(time.Since(underway.Began)/50, time.Second), time.Minute), true
}

// isLeftToSpreader reports whether a commit's event can end, because it has found workers at the table's copies.
// The task that called them ends with the newest version, and is no first delivery when it comes back.
// If each event waited too, hours of them would crowd the queue.
func isLeftToSpreader(message event.Message, task event.Task, err error) bool {
	underway, isSpread := errors.AsType[*plan.Underway](err)
	isNewEvent := task.Version != nil && task.Alternative == "" && message.Receives == 1 && task.Since.IsZero()
	return isSpread && underway.Wanted == 0 && isNewEvent
}

// copyShare makes a share of a table's copies.
func (in *invocation) copyShare(ctx context.Context, queueARN string, task event.Task) error {
	l, err := in.lake()
	if err != nil {
		return err
	}
	settings, err := l.Rules.Resolve(task.URL)
	if settings.Skip != "" {
		in.report.log.Info("skipped", "location", task.URL, "reason", settings.Skip)
		return nil
	}
	if err != nil {
		in.report.failure("bad configuration", err, slog.String("location", task.URL))
		return err
	}
	turn := in.tables.pool.Turn() // It holds a snapshot, and serve takes many messages at once.
	defer turn.End()
	if err := turn.Take(in.syncCtx); err != nil {
		return err
	}
	started := time.Now()
	made, wanted, err := in.copyShareOfAnyEntry(l, lake.Table{Location: task.URL, Table: settings})
	outcome, attrs := lake.Unchanged, []slog.Attr{}
	if made != nil {
		outcome = lake.Done
		attrs = append(attrs, slog.String("database", made.Target.Database), slog.String("table", made.Target.Table),
			slog.Int64("version", made.Version), slog.Int("copies", len(made.Copies)),
			slog.Int64("copiedBytes", made.CopiedBytes()))
	}
	if err != nil {
		outcome = lake.OutcomeOf(nil, err)
	}
	of := result{task.URL, outcome, err, time.Since(started)}
	in.report.result("share", of, attrs, nil)
	return in.afterShare(ctx, queueARN, task, of, wanted)
}

// copyShareOfAnyEntry works with each entry's own settings, such as its key.
func (in *invocation) copyShareOfAnyEntry(l *lake.Lake, t lake.Table) (_ *plan.Plan, wanted bool, _ error) {
	jobs, err := t.Followers(in.syncCtx, l.SyncerOf(t.Location))
	for i, job := range jobs {
		made, wanted, failure := in.syncer(t.Location, job.Access).CopyShare(in.syncCtx, t.Location, job.Options)
		if made != nil {
			return made, wanted || i < len(jobs)-1, failure
		}
		err = cmp.Or(err, failure)
		if wanted {
			return nil, true, err
		}
	}
	return nil, false, err
}

// optimizeShare compacts a share of a table's files.
func (d upkeepDuty) optimizeShare(ctx context.Context, in *invocation, queueARN string, task event.Task) error {
	keeper, err := d.keeper(in, task.URL)
	if err != nil {
		in.report.failure("bad configuration", err, slog.String("location", task.URL))
		return err
	}
	if !slices.Contains(keeper.Table.Upkeep.Steps, config.Optimize) {
		in.report.log.Info("skipped", "location", task.URL, "reason", "no rule asks for this upkeep")
		return nil
	}
	if !task.Began.IsZero() && time.Since(task.Began) > lake.MaxStepAge {
		in.report.log.Info("skipped", "location", task.URL, "reason", "the step has had its time")
		return nil
	}
	started := time.Now()
	rule, sharer := keeper.Table.Upkeep, d.sharer(task.URL, keeper.Table.UpkeepAccess())
	optimized, wanted, err := sharer.OptimizeShare(in.syncCtx, task.URL, rule.Optimize)
	did := lake.Piece{DryRun: rule.DryRun(), Optimize: optimized}
	of := result{task.URL, did.Outcome(err), err, time.Since(started)}
	in.report.piece("share", config.Optimize, did, of)
	return in.afterShare(ctx, queueARN, task, of, wanted)
}

// afterShare leaves a refusal to the task that spread the work, which meets it too.
func (in *invocation) afterShare(ctx context.Context, queueARN string, task event.Task, of result, wanted bool) error {
	switch {
	case of.outcome == lake.Failed:
		return of.err
	case wanted && in.queued:
		return in.requeue(ctx, queueARN, []event.Task{task}, 0)
	}
	return nil
}
