// Package worker does tasks, for the Lambda and for `deltasync serve`: it syncs, sweeps, checks and
// keeps up tables, logs each result, and has a queue bring back what is left.
//
// A commit goes from Work in handler.go to syncTask in table.go, and from there to sync.Syncer.Sync.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	gosync "sync"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/internal/worker/queue"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// MaxInvocation is the time for a batch whose context has no deadline. Longer work goes on in another.
const MaxInvocation = 15 * time.Minute

var errOverdue = errors.New("the work did not stop in time; " +
	"if this recurs, give it more memory or, in Lambda, a longer timeout")

// Queue is the queue that a message came from.
type Queue interface {
	Redeliver(ctx context.Context, r queue.Receipt, delay time.Duration) error
	Send(ctx context.Context, queue string, bodies []string, delay time.Duration) error
}

// Options describe a Handler.
type Options struct {
	// Upkeep has it do upkeep, in place of syncs and checks.
	Upkeep    bool
	Connector *connect.Connector
	Queue     Queue
	// Getenv gives the settings, and Rules keeps what was read by them.
	Getenv func(string) string
	Rules  *config.Cache
	// Folders returns those that a schedule sweeps.
	Folders func(*config.Config) []string
	// Confined skips every task outside those.
	Confined bool
	// CheckDelay, if set, is how long after a sweep its check comes.
	CheckDelay time.Duration
	// OneAlarm says that the Meter does not tell folders apart, so that only a check of all may set it.
	OneAlarm  bool
	Spreading Spreading
	Log       *slog.Logger
	Meter     metrics.Meter
}

// Handler outlives its invocations, and with it the clients and the configuration. It is safe for concurrent use.
type Handler struct {
	duty       duty
	sync       func(ctx context.Context, table string, job config.Job) (*plan.Plan, error)
	syncer     func(table string, access config.Access) *sync.Syncer
	store      config.Opener
	queue      Queue
	getenv     func(string) string
	cache      *config.Cache
	folders    func(*config.Config) []string
	confined   bool
	checkDelay time.Duration
	checkSize  int
	spreading  Spreading
	oneAlarm   bool
	log        *slog.Logger
	meter      metrics.Meter
}

// New does no I/O.
func New(o Options) *Handler {
	return &Handler{
		duty: dutyOf(o),
		sync: func(ctx context.Context, table string, job config.Job) (*plan.Plan, error) {
			return o.Connector.Syncer(table, job.Access).Sync(ctx, table, job.Options)
		},
		syncer:     o.Connector.Syncer,
		store:      o.Connector.StoreFor,
		queue:      o.Queue,
		getenv:     o.Getenv,
		cache:      o.Rules,
		folders:    o.Folders,
		confined:   o.Confined,
		checkDelay: cmp.Or(o.CheckDelay, CheckDelay),
		checkSize:  checkSize,
		oneAlarm:   o.OneAlarm,
		spreading:  o.Spreading,
		log:        o.Log,
		meter:      o.Meter,
	}
}

func dutyOf(o Options) duty {
	if !o.Upkeep {
		return syncDuty{}
	}
	return upkeepDuty{sharer: o.Connector.Maintainer, maintainer: func(table string, access config.Access) lake.Maintainer {
		return o.Connector.Maintainer(table, access)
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

// Work does a batch, and returns for each message an error unless it can be deleted.
// If the context is cancelled, the tasks wind up, and what is left of them comes back later.
func (h *Handler) Work(ctx context.Context, room *Room, batch event.Batch) []error {
	left := MaxInvocation
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	margin := min(left/5, 10*time.Second)
	taskCtx, stopTasks := context.WithTimeout(ctx, left-margin/4)
	defer stopTasks()
	syncCtx, stopSyncs := context.WithTimeout(ctx, left-margin)
	defer stopSyncs()
	retryCtx, stopRetries := context.WithTimeout(context.WithoutCancel(ctx), left-margin/4)
	defer stopRetries()
	waitCtx, stopWaiting := context.WithTimeout(retryCtx, left-margin/2)
	defer stopWaiting()

	in := &invocation{
		Handler:  h,
		report:   h.reporter(ctx),
		syncCtx:  syncCtx,
		waitCtx:  waitCtx,
		halfTime: time.Now().Add(left / 2),
		queued:   batch.Queued,
		tables:   newTables(room, batch.Messages),
	}
	in.lake = gosync.OnceValues(func() (*lake.Lake, error) { return h.recentLake(syncCtx, in.report) })

	errs := make([]error, len(batch.Messages))
	var group gosync.WaitGroup
	for i, message := range batch.Messages {
		group.Go(func() {
			undone := in.runTasks(taskCtx, message)
			errs[i] = in.scheduleRetry(retryCtx, message, undone)
		})
	}
	group.Wait()
	return errs
}

// Lake goes by the last good configuration while the file is broken, and reports that as a failure.
func (h *Handler) Lake(ctx context.Context) (*lake.Lake, error) {
	return h.recentLake(ctx, h.reporter(ctx))
}

func (h *Handler) recentLake(ctx context.Context, report reporter) (*lake.Lake, error) {
	rules, err := h.cache.Read(ctx, h.store, h.getenv)
	if err != nil {
		report.failure("bad configuration", err)
	}
	if rules == nil {
		return nil, err
	}
	return h.lakeUnder(rules, report), nil
}

func (h *Handler) lakeUnder(rules *config.Config, report reporter) *lake.Lake {
	return &lake.Lake{
		Rules: rules, Store: h.store, Syncer: h.syncer, Folders: h.folders(rules), Confined: h.confined,
		OnFailure: func(what, url string, err error) { report.failure(what, err, slog.String("location", url)) },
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
				if task.Kind != event.Sync && in.bars(task.URL) { // A commit's key may have a second reading.
					return nil
				}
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
		if errs[i] != nil && in.report.stopped() {
			errs[i] = fmt.Errorf("%s: %w", task.URL, sync.ErrUnfinished)
		}
		if !isLeftToSpreader(message, task, errs[i]) {
			undone.add(task, errs[i])
		}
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
