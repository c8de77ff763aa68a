package serve

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deltasync/deltasync/internal/worker"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

// maxDeliveries is that of the stack's queues.
const maxDeliveries = 8

// memory is the queue of the tasks that a process gives itself. A restart makes them anew.
//
// It holds equal tasks at most twice, one at work and one waiting for that to end, so none pile up.
// Any goroutine may send, and one receives.
type memory struct {
	mutex sync.Mutex
	// Both go by a letter's key.
	waiting, taken map[string]*letter
	// ready is the waiting letters that are ripe, and have no equal at work.
	ready []*letter
	// arrived has a token if ready may have grown.
	arrived chan struct{}
}

type letter struct {
	key      string
	task     event.Task
	receives int
	// It is ripe once it is due. Until then it has a timer.
	due   time.Time
	timer *time.Timer
	ripe  bool
}

func newMemory() *memory {
	return &memory{waiting: map[string]*letter{}, taken: map[string]*letter{}, arrived: make(chan struct{}, 1)}
}

// Send implements worker.Queue. The bodies are our own, so they may name local tables.
func (q *memory) Send(_ context.Context, _ string, bodies []string, delay time.Duration) error {
	for _, body := range bodies {
		var task event.Task
		if err := json.Unmarshal([]byte(body), &task); err != nil {
			return err
		}
		q.add(task, delay)
	}
	return nil
}

func (q *memory) add(task event.Task, delay time.Duration) {
	equal := task
	equal.Since = time.Time{}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.post(&letter{key: equal.Body(), task: task}, delay)
}

// Redeliver implements worker.Queue.
func (q *memory) Redeliver(_ context.Context, r queue.Receipt, delay time.Duration) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	l := q.taken[r.Handle]
	q.post(&letter{key: l.key, task: l.task, receives: l.receives}, delay)
	return nil
}

// post has a letter come after a delay, or an equal one that waits come no later.
func (q *memory) post(l *letter, delay time.Duration) {
	l.due = time.Now().Add(delay)
	if equal := q.waiting[l.key]; equal != nil {
		if !equal.ripe && l.due.Before(equal.due) && equal.timer.Stop() {
			equal.due = l.due
			equal.timer.Reset(delay)
		}
		return
	}
	q.waiting[l.key] = l
	if delay == 0 {
		q.ripen(l)
		return
	}
	l.timer = time.AfterFunc(delay, func() {
		q.mutex.Lock()
		defer q.mutex.Unlock()
		q.ripen(l)
	})
}

func (q *memory) ripen(l *letter) {
	l.ripe = true
	if q.taken[l.key] != nil {
		return
	}
	q.ready = append(q.ready, l)
	select {
	case q.arrived <- struct{}{}:
	default:
	}
}

// take returns a message if one is ready. The caller ends its delivery with finish.
func (q *memory) take() (_ event.Message, ok bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.ready) == 0 {
		return event.Message{}, false
	}
	l := q.ready[0]
	q.ready = q.ready[1:]
	delete(q.waiting, l.key)
	q.taken[l.key] = l
	l.receives++
	receipt := queue.Receipt{Queue: "memory", Handle: l.key, Receives: l.receives}
	return event.Message{Receipt: receipt, Tasks: []event.Task{l.task}}, true
}

// receive waits for a message until the context ends.
func (q *memory) receive(ctx context.Context) (_ event.Message, ok bool) {
	for ctx.Err() == nil {
		if m, ok := q.take(); ok {
			return m, true
		}
		select {
		case <-q.arrived:
		case <-ctx.Done():
		}
	}
	return event.Message{}, false
}

// finish ends a delivery, and reports whether the task has come back so often that it was given up.
// A sync never is, since nothing else remembers its commit.
func (q *memory) finish(m event.Message) (givenUp bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	delete(q.taken, m.Handle)
	switch next := q.waiting[m.Handle]; {
	case next == nil:
	case next.ripe:
		q.ripen(next)
	case next.receives >= maxDeliveries && next.task.Kind != event.Sync && next.timer.Stop():
		delete(q.waiting, m.Handle)
		return true
	}
	return false
}

// has reports whether some letter, waiting or at work, is of a kind.
func (q *memory) has(isOfKind func(*letter) bool) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, letters := range []map[string]*letter{q.waiting, q.taken} {
		for _, l := range letters {
			if isOfKind(l) {
				return true
			}
		}
	}
	return false
}

func (q *memory) empty() bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.waiting)+len(q.taken) == 0
}

// deliver has a message worked on, as a batch of its own. The handler redelivers one that fails.
func (q *memory) deliver(ctx context.Context, h *worker.Handler, room *worker.Room, m event.Message) (givenUp bool) {
	h.Work(ctx, room, event.Batch{Queued: true, Messages: []event.Message{m}})
	return q.finish(m)
}

// consume works on so many of a queue's messages at once, until the context ends.
func (s *server) consume(ctx context.Context, name string, q *memory, atOnce int64) {
	h, places := s.syncHandler(q), semaphore.NewWeighted(atOnce)
	for {
		s.pulse.expect(name, worker.MaxInvocation)
		if places.Acquire(ctx, 1) != nil {
			return
		}
		s.pulse.rest(name)
		m, ok := q.receive(ctx)
		if !ok {
			return
		}
		s.running.Go(func() {
			defer places.Release(1)
			q.deliver(s.workCtx, h, s.room, m)
		})
	}
}
