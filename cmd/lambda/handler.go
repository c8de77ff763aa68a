package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	gosync "sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/lake/event"
	"github.com/deltasync/deltasync/internal/lake/queue"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

// messageQueue is the queue that a message came from.
type messageQueue interface {
	Redeliver(ctx context.Context, r queue.Receipt, delay time.Duration) error
	Send(ctx context.Context, queue string, bodies []string, delay time.Duration) error
}

// handler outlives its invocations, and with it the clients and the settings.
type handler struct {
	sync     func(ctx context.Context, table string, job config.Job) (*sync.Plan, error)
	store    func(url string) storage.Store
	queue    messageQueue
	getenv   func(string) string
	log      *slog.Logger
	settings settings
}

func newHandler(connector *connect.Connector, getenv func(string) string, log *slog.Logger) *handler {
	return &handler{
		sync: func(ctx context.Context, table string, job config.Job) (*sync.Plan, error) {
			return connector.Syncer(table, job.Access).Sync(ctx, table, job.Options)
		},
		store:  connector.Store,
		queue:  queue.New(connector.AWS),
		getenv: getenv,
		log:    log,
	}
}

// invocation is the work on one batch.
type invocation struct {
	*handler
	report reporter
	// Syncs stop when work ends, and are no longer waited for when patience does.
	// That leaves time to tell the queue, and to reply.
	work, patience context.Context
	// halfTime is when a sync that starts no longer has a fair chance to finish.
	halfTime time.Time
	queued   bool
	config   func() (*config.Config, error)
	tables   tables
}

// Invoke answers a batch from SQS with the messages that failed, and any other
// event with an error if it did.
func (h *handler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	batch := event.Parse(payload)
	left := 15 * time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	margin := min(left/5, 10*time.Second)
	ctx, cancel := context.WithTimeout(ctx, left-margin/4)
	defer cancel()
	work, stopWork := context.WithTimeout(ctx, left-margin)
	defer stopWork()
	patience, stopWaiting := context.WithTimeout(ctx, left-margin/2)
	defer stopWaiting()

	in := &invocation{handler: h, report: h.reporter(ctx), work: work, patience: patience, halfTime: time.Now().Add(left / 2), queued: batch.Queued}
	in.config = gosync.OnceValues(func() (*config.Config, error) { return h.settings.current(work, h.store, h.getenv, in.report) })
	in.tables = newTables(batch.Messages)

	errs := make([]error, len(batch.Messages))
	var group gosync.WaitGroup
	for i, message := range batch.Messages {
		group.Go(func() { errs[i] = in.settle(ctx, message, in.handle(ctx, message)) })
	}
	group.Wait()

	reply := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for i, err := range errs {
		if err != nil && !batch.Queued {
			return nil, err
		} else if err != nil {
			reply.BatchItemFailures = append(reply.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: batch.Messages[i].ID})
		}
	}
	return json.Marshal(reply)
}

func (h *handler) reporter(ctx context.Context) reporter {
	r := reporter{log: h.log, function: cmp.Or(h.getenv("AWS_LAMBDA_FUNCTION_NAME"), "deltasync")}
	if invoked, ok := lambdacontext.FromContext(ctx); ok {
		r.log = r.log.With("requestId", invoked.AwsRequestID)
	}
	return r
}

// remainder is what is left of a message after an invocation's work on it.
type remainder struct {
	// fault is what went wrong.
	fault error
	// tasks met a busy table or ran out of time, as delay says.
	tasks []event.Task
	delay error
}

func (r *remainder) add(task event.Task, err error) {
	switch {
	case postponed(err):
		r.tasks, r.delay = append(r.tasks, task), err
	case r.fault == nil:
		r.fault = err
	}
}

func postponed(err error) bool {
	return errors.Is(err, sync.ErrBusy) || errors.Is(err, sync.ErrUnfinished)
}

func (in *invocation) handle(ctx context.Context, message event.Message) remainder {
	left := remainder{fault: message.Err}
	if message.Err != nil {
		in.report.failure("unreadable event", message.Err, slog.String("messageId", message.ID))
	}
	tasks, errs := message.Tasks, make([]error, len(message.Tasks))
	var group gosync.WaitGroup
	for i := range tasks {
		group.Go(func() {
			if tasks[i].Kind == event.Sweep {
				errs[i] = in.sweep(ctx, message.Queue, tasks[i])
			} else {
				errs[i] = in.syncTask(tasks[i])
			}
		})
	}
	group.Wait()
	for i, err := range errs {
		left.add(tasks[i], err)
	}
	return left
}
