package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/sync"
)

const (
	// postponeDelay is when a message comes back whose table was busy or unfinished.
	postponeDelay = 5 * time.Second
	// requeueAt is the delivery on which such a message is replaced by a fresh one. It
	// is below the five deliveries that AWS advises a queue to allow at the least.
	requeueAt = 3
	// maxRequeueAge ends a chain of fresh messages, which Lambda is told not to end.
	maxRequeueAge = 24 * time.Hour

	// After a failure, the wait doubles from firstRetry up to lastRetry.
	firstRetry = 10 * time.Second
	lastRetry  = 5 * time.Minute

	queueTimeout = 5 * time.Second
)

var errTooOld = errors.New("the task has been handed on for a day without finishing; " +
	"run it with the CLI, or give it more CPU or, in Lambda, a longer timeout")

// undoneWork is what is left of a message after an invocation's work on it.
type undoneWork struct {
	// failure is the first thing that went wrong.
	failure error
	// postponed is the tasks that met a busy table or ran out of time, as postponedBy says.
	postponed   []event.Task
	postponedBy error
}

func (u *undoneWork) add(task event.Task, err error) {
	switch {
	case postpones(err):
		u.postponed = append(u.postponed, task)
		u.postponedBy = err
	case u.failure == nil:
		u.failure = err
	}
}

func (u *undoneWork) err() error { return cmp.Or(u.failure, u.postponedBy) }

// postpones reports whether an error only means "not now".
func postpones(err error) bool {
	return errors.Is(err, sync.ErrBusy) || errors.Is(err, sync.ErrUnfinished)
}

// scheduleRetry arranges for what is left of a message to be tried again. It returns nil
// if the message can be deleted.
func (in *invocation) scheduleRetry(ctx context.Context, message event.Message, undone undoneWork) error {
	if undone.err() == nil || !in.queued {
		return undone.err()
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	delay, isSpread := pauseFor(undone.postponedBy)
	if !isSpread {
		delay = postponeDelay
	}
	if undone.failure != nil {
		delay = retryDelay(message.Receives)
	} else if message.Receives >= requeueAt {
		err := in.requeue(ctx, message.Queue, undone.postponed, delay)
		if err == nil {
			return nil
		}
	}
	err := in.queue.Redeliver(ctx, message.Receipt, delay)
	if err != nil {
		in.report.log.Warn("the retry waits for the visibility timeout", "messageId", message.ID, "error", err.Error())
	}
	return undone.err()
}

// retryDelay goes by SQS's count of deliveries, since no process lives from one try to the next.
// It has jitter, so that the tables of one outage do not return together.
func retryDelay(receives int) time.Duration {
	doublings := min(max(receives-1, 0), 10)
	delay := min(firstRetry<<doublings, lastRetry)
	return delay - rand.N(delay/4)
}

// requeue sends tasks as fresh messages, whose count of deliveries starts again.
func (in *invocation) requeue(ctx context.Context, queue string, tasks []event.Task, delay time.Duration) (err error) {
	defer func() {
		if err != nil {
			in.report.failure("cannot hand on", err, slog.String("location", tasks[0].URL))
		}
	}()
	var bodies []string
	for _, task := range tasks {
		if task.Since.IsZero() {
			task.Since = time.Now().UTC()
		} else if time.Since(task.Since) > maxRequeueAge {
			return errTooOld
		}
		bodies = append(bodies, task.Body())
	}
	return in.queue.Send(ctx, queue, bodies, delay)
}
