package optimize

import (
	"context"
	"fmt"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/panics"
)

// A queue opens files ahead of the merge, up to either of these.
const (
	filesAhead = 32
	bytesAhead = 16 << 20
)

// queue hands out, in order, the files of a partition that have the form of its first.
// It sets aside the others, and reports those that cannot be read as skipped.
type queue struct {
	*run
	ctx    context.Context
	cancel context.CancelFunc

	// A file goes from waiting through opening to ready.
	waiting []*deltalog.Add
	opening []*opening
	ready   []*input
	// fetched is the bytes of those that are opening.
	fetched int

	key    string
	others map[string][]*deltalog.Add
	// vet, if set, must also accept each file.
	vet func(context.Context, *input) error
}

type opening struct {
	add  *deltalog.Add
	done chan struct{}
	in   *input
	err  error
}

func (r *run) newQueue(ctx context.Context, files []*deltalog.Add) *queue {
	q := &queue{run: r, waiting: files, others: map[string][]*deltalog.Add{}}
	q.ctx, q.cancel = context.WithCancel(ctx)
	return q
}

// close returns once no request is running.
func (q *queue) close() {
	q.cancel()
	for _, o := range q.opening {
		<-o.done
	}
}

// peek returns the file that follows n others, or nil.
func (q *queue) peek(n int) (*input, error) {
	for len(q.ready) <= n {
		q.openAhead()
		if len(q.opening) == 0 {
			return nil, nil
		}
		err := q.admit(q.opening[0])
		if err != nil {
			return nil, err
		}
		q.fetched -= q.writer.tailBytes(q.opening[0].add)
		q.opening[0] = nil
		q.opening = q.opening[1:]
	}
	return q.ready[n], nil
}

func (q *queue) pop() {
	q.ready[0] = nil
	q.ready = q.ready[1:]
}

// pushBack makes files the next again.
func (q *queue) pushBack(files []*deltalog.Add) {
	files = append(files, q.rest()...)
	for _, o := range q.opening {
		<-o.done
	}
	q.waiting, q.opening, q.ready, q.fetched = files, nil, nil, 0
}

// dropFirst follows pushBack, and takes out the first of the files.
func (q *queue) dropFirst() (first *deltalog.Add) {
	first, q.waiting = q.waiting[0], q.waiting[1:]
	return first
}

// rest returns the files that have been neither popped nor set aside.
func (q *queue) rest() (files []*deltalog.Add) {
	for _, in := range q.ready {
		files = append(files, in.add)
	}
	for _, o := range q.opening {
		files = append(files, o.add)
	}
	return append(files, q.waiting...)
}

func (q *queue) openAhead() {
	for len(q.waiting) > 0 && len(q.opening) < filesAhead && q.fetched < bytesAhead {
		o := &opening{add: q.waiting[0], done: make(chan struct{})}
		tailBytes := q.writer.tailBytes(o.add)
		q.waiting, q.opening, q.fetched = q.waiting[1:], append(q.opening, o), q.fetched+tailBytes
		go func() {
			defer close(o.done)
			defer panics.AsError(&o.err)
			q.requests <- struct{}{}
			defer func() { <-q.requests }()
			o.in, o.err = q.to.open(q.ctx, o.add, tailBytes)
		}()
	}
}

func (q *queue) admit(o *opening) error {
	<-o.done
	err := o.err
	if err == nil && q.vet != nil {
		err = q.vet(q.ctx, o.in)
	}
	switch {
	case isFileFault(err):
		q.skip(o.add, err)
	case err != nil:
		return fmt.Errorf("data file %q: %w", o.add.Path, err)
	case q.key == "" || q.key == o.in.form.Key:
		q.key, q.ready = o.in.form.Key, append(q.ready, o.in)
	default:
		q.others[o.in.form.Key] = append(q.others[o.in.form.Key], o.add)
	}
	return nil
}
