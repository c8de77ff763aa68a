package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/deltasync/deltasync/internal/lake/event"
)

const (
	// soon is when a message comes back whose table was busy or unfinished.
	soon = 5 * time.Second
	// renewAt is the delivery on which such a message is replaced by a fresh one. It
	// is below the five deliveries that AWS advises a queue to allow at the least.
	renewAt = 3
	// maxRenewalAge ends a chain of fresh messages, which Lambda is told not to end.
	maxRenewalAge = 24 * time.Hour

	// After a fault, the wait doubles from firstRetry up to lastRetry.
	firstRetry = 10 * time.Second
	lastRetry  = 5 * time.Minute

	queueTimeout = 5 * time.Second
)

var errEndless = errors.New("the task has been handed on for a day without finishing; run it with the CLI, or give the function a longer timeout")

// settle arranges for what is left of a message to be tried again. It returns nil
// if the message can be deleted.
func (in *invocation) settle(ctx context.Context, message event.Message, left remainder) error {
	err := cmp.Or(left.fault, left.delay)
	if err == nil || !in.queued {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	delay := soon
	if left.fault != nil {
		delay = retryDelay(message.Receives)
	} else if message.Receives >= renewAt && in.handOn(ctx, message.Queue, left.tasks, soon) == nil {
		return nil
	}
	if problem := in.queue.Redeliver(ctx, message.Receipt, delay); problem != nil {
		in.report.log.Warn("the retry waits for the visibility timeout", "messageId", message.ID, "error", problem.Error())
	}
	return err
}

// retryDelay has jitter, so that the tables of one outage do not return together.
func retryDelay(receives int) time.Duration {
	delay := min(firstRetry<<min(max(receives-1, 0), 10), lastRetry)
	return delay - rand.N(delay/4)
}

// handOn queues tasks as fresh messages, whose count of deliveries starts again.
func (in *invocation) handOn(ctx context.Context, queue string, tasks []event.Task, delay time.Duration) (err error) {
	defer func() {
		if err != nil {
			in.report.failure("cannot hand on", err, slog.String("location", tasks[0].URL))
		}
	}()
	var bodies []string
	for _, task := range tasks {
		if task.Since.IsZero() {
			task.Since = time.Now().UTC()
		} else if time.Since(task.Since) > maxRenewalAge {
			return errEndless
		}
		bodies = append(bodies, task.Body())
	}
	return in.queue.Send(ctx, queue, bodies, delay)
}
