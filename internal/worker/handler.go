// Package worker does tasks: it syncs, sweeps, checks and keeps up tables, logs each result, and has a queue bring
// back what is left.
//
// A commit goes from Invoke in handler.go to syncTask in table.go, and from there to sync.Syncer.Sync.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	gosync "sync"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/queue"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// sweepURLVariable names the folder of the scheduled sweep, which no commit's event does.
const sweepURLVariable = "DELTASYNC_SWEEP_URL"

var errOverdue = errors.New("the work did not stop in time; " +
	"if this recurs, give the function more memory or a longer timeout")

// messageQueue is the queue that a message came from.
type messageQueue interface {
	Redeliver(ctx context.Context, r queue.Receipt, delay time.Duration) error
	Send(ctx context.Context, queue string, bodies []string, delay time.Duration) error
}

// Handler outlives its invocations, and with it the clients and the configuration.
type Handler struct {
	duty   duty
	sync   func(ctx context.Context, table string, job config.Job) (*plan.Plan, error)
	syncer func(table string, access config.Access) *sync.Syncer
	store  config.Opener
	queue  messageQueue
	getenv func(string) string
	log    *slog.Logger
	cache  config.Cache
}

// NewHandler returns the function that the variables describe.
func NewHandler(getenv func(string) string, log *slog.Logger) *Handler {
	onRetry := func(message string) { log.Warn("retrying", "error", message) }
	connector := connect.New(awsconfig.Options{OnRetry: onRetry})
	return &Handler{
		duty: dutyOf(getenv("_HANDLER"), connector),
		sync: func(ctx context.Context, table string, job config.Job) (*plan.Plan, error) {
			return connector.Syncer(table, job.Access).Sync(ctx, table, job.Options)
		},
		syncer: connector.Syncer,
		store:  connector.StoreFor,
		queue:  queue.New(connector.AWS),
		getenv: getenv,
		log:    log,
	}
}

// dutyOf goes by the function's Handler property, which a custom runtime is free to use.
func dutyOf(name string, connector *connect.Connector) duty {
	if name != "upkeep" {
		return syncDuty{}
	}
	return upkeepDuty{maintainer: func(table string, access config.Access) lake.Maintainer {
		return connector.Maintainer(table, access)
	}}
}

// invocation is the work on one batch.
type invocation struct {
	*Handler
	report reporter
	// Syncs are told to stop when syncCtx ends, and are no longer waited for when waitCtx does.
	// That leaves time to tell the queue, and to reply.
	syncCtx, waitCtx context.Context
	// halfTime is when a sync that starts no longer has a fair chance to finish.
	halfTime time.Time
	queued   bool
	lake     func() (*lake.Lake, error)
	tables   tables
}

// Invoke answers a batch from SQS with the messages that failed, and any other
// event with an error if it did.
func (h *Handler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	left := 15 * time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	margin := min(left/5, 10*time.Second)
	ctx, cancel := context.WithTimeout(ctx, left-margin/4)
	defer cancel()
	syncCtx, stopSyncs := context.WithTimeout(ctx, left-margin)
	defer stopSyncs()
	waitCtx, stopWaiting := context.WithTimeout(ctx, left-margin/2)
	defer stopWaiting()

	batch := event.Parse(payload)
	in := &invocation{
		Handler:  h,
		report:   h.reporter(ctx),
		syncCtx:  syncCtx,
		waitCtx:  waitCtx,
		halfTime: time.Now().Add(left / 2),
		queued:   batch.Queued,
		tables:   newTables(batch.Messages),
	}
	in.lake = gosync.OnceValues(in.recentLake)

	errs := make([]error, len(batch.Messages))
	var group gosync.WaitGroup
	for i, message := range batch.Messages {
		group.Go(func() {
			undone := in.runTasks(ctx, message)
			errs[i] = in.scheduleRetry(ctx, message, undone)
		})
	}
	group.Wait()
	return reply(batch, errs)
}

// recentLake goes by the last good configuration while the file is broken, and reports that as a failure.
func (in *invocation) recentLake() (*lake.Lake, error) {
	rules, err := in.cache.Read(in.syncCtx, in.store, in.getenv)
	if err != nil {
		in.report.failure("bad configuration", err)
	}
	if rules == nil {
		return nil, err
	}
	return in.lakeUnder(rules), nil
}

func (in *invocation) lakeUnder(rules *config.Config) *lake.Lake {
	return &lake.Lake{
		Rules: rules, Store: in.store, Syncer: in.syncer,
		Folder:    strings.TrimSuffix(in.getenv(sweepURLVariable), "/"),
		OnFailure: func(what, url string, err error) { in.report.failure(what, err, slog.String("location", url)) },
	}
}

// runTasks does all that a message asks for. A commit is a task for syncTask, in table.go.
func (in *invocation) runTasks(ctx context.Context, message event.Message) undoneWork {
	if message.Err != nil {
		in.report.failure("unreadable event", message.Err, slog.String("messageId", message.ID))
	}
	errs := make([]error, len(message.Tasks))
	var group gosync.WaitGroup
	for i, task := range message.Tasks {
		group.Go(func() {
			errs[i] = in.await(task.URL, func() error {
				if task.Kind == event.Sweep {
					return in.sweep(ctx, message.Queue, task)
				}
				return in.duty.run(ctx, in, message.Queue, task)
			})
		})
	}
	group.Wait()

	undone := undoneWork{failure: message.Err}
	for i, task := range message.Tasks {
		undone.add(task, errs[i])
	}
	return undone
}

// await returns the error of some work. If the work panics, or is still running when the batch must be
// answered, that fails it alone.
func (in *invocation) await(url string, work func() error) error {
	var result error
	ended := make(chan error, 1)
	go func() {
		var panicked error
		defer func() { ended <- panicked }()
		defer panics.AsError(&panicked)
		result = work()
	}()
	select {
	case panicked := <-ended:
		if panicked == nil {
			return result
		}
		in.report.failure("panic", panicked, slog.String("location", url))
		return panicked
	case <-in.waitCtx.Done():
		in.report.failure("overdue", errOverdue, slog.String("location", url))
		return fmt.Errorf("%s: %w", url, errOverdue)
	}
}

// reply takes the error of each message of the batch.
func reply(batch event.Batch, errs []error) ([]byte, error) {
	failures := []events.SQSBatchItemFailure{}
	for i, err := range errs {
		if err == nil {
			continue
		}
		if !batch.Queued {
			return nil, err
		}
		failures = append(failures, events.SQSBatchItemFailure{ItemIdentifier: batch.Messages[i].ID})
	}
	return json.Marshal(events.SQSEventResponse{BatchItemFailures: failures})
}
