package serve

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deltasync/deltasync/internal/worker"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

const (
	// eventsAtOnce leaves a backlog in the queue, where other processes can share it.
	eventsAtOnce = 100
	visibility   = time.Minute
	// After a receive that failed comes failedPause. emptyPause is for endpoints that do no long polling.
	failedPause, emptyPause = 10 * time.Second, 100 * time.Millisecond
	settleTimeout           = 5 * time.Second
)

// inbox is the SQS queue, with the handlers that send to it.
type inbox struct {
	*server
	reader         *queue.Reader
	events, upkeep *worker.Handler
}

// readQueue works on the queue's messages until the context ends.
func (s *server) readQueue(ctx context.Context) {
	reader := &queue.Reader{SQS: queue.New(s.Connector.AWS), URL: s.Queue, Visibility: visibility}
	in := &inbox{s, reader, s.syncHandler(reader), s.upkeepHandler(reader)}
	places := semaphore.NewWeighted(eventsAtOnce)
	for ctx.Err() == nil {
		s.pulse.expect("queue", worker.MaxInvocation)
		if places.Acquire(ctx, queue.MaxBatch) != nil {
			return
		}
		s.pulse.expect("queue", queue.LongPoll)
		// The events of one table share a sync, and wait for no other table.
		byTable := map[string][]event.Message{}
		for _, m := range in.receive(ctx) {
			if s.Every.Upkeep > 0 && slices.ContainsFunc(m.Tasks, event.Task.IsUpkeep) {
				s.running.Go(func() { in.workOnUpkeep(ctx, m) })
			} else {
				byTable[tableOf(m)] = append(byTable[tableOf(m)], m)
			}
		}
		places.Release(queue.MaxBatch - int64(len(byTable)))
		for _, messages := range byTable {
			s.running.Go(func() {
				defer places.Release(1)
				in.work(s.workCtx, in.events, messages...)
			})
		}
	}
}

// receive tries until the queue answers, or the context ends.
func (in *inbox) receive(ctx context.Context) (messages []event.Message) {
	deliveries, err := in.reader.Receive(ctx)
	for err != nil {
		in.events.Failure(ctx, "queue", err)
		if !sleep(ctx, failedPause) {
			return nil
		}
		deliveries, err = in.reader.Receive(ctx)
	}
	if len(deliveries) == 0 {
		sleep(ctx, emptyPause)
	}
	for _, d := range deliveries {
		messages = append(messages, event.ParseMessage(d.Receipt, d.Body))
	}
	return messages
}

func tableOf(m event.Message) string {
	if len(m.Tasks) == 0 {
		return ""
	}
	return m.Tasks[0].URL
}

// workOnUpkeep does a message's upkeep once there is a place for it.
func (in *inbox) workOnUpkeep(ctx context.Context, m event.Message) {
	err := in.upkeeps.Go(ctx, func() error {
		in.work(ctx, in.upkeep, m)
		return nil
	}).Wait()
	if err != nil {
		in.settle(m, func(ctx context.Context) error { return in.reader.Redeliver(ctx, m.Receipt, 0) })
	}
}

func (in *inbox) work(ctx context.Context, h *worker.Handler, messages ...event.Message) {
	for i, err := range h.Work(ctx, in.room, event.Batch{Queued: true, Messages: messages}) {
		// The handler has said when the others come back.
		if m := messages[i]; err == nil {
			in.running.Go(func() {
				in.settle(m, func(ctx context.Context) error { return in.reader.Delete(ctx, m.Receipt) })
			})
		}
	}
}

// settle tells the queue what became of a message, even after a stop.
func (in *inbox) settle(m event.Message, tell func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()
	if err := tell(ctx); err != nil {
		in.events.Failure(ctx, "queue", err, slog.String("messageId", m.ID))
	}
}
