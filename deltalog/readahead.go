package deltalog

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"

	"github.com/deltasync/deltasync/internal/panics"
)

const (
	// maxRequests is how many files of the log are fetched at once.
	maxRequests = 32
	// A commit counts as its size, and readAheadBytes for each core are read ahead.
	readAheadBytes = 8 << 20
	// readAheadResults is how many results of one file may wait.
	readAheadResults = 32
)

// errStopped ends the reading of what nobody waits for any more.
var errStopped = errors.New("stopped")

// A sendFunc hands on a result, and reports whether more are wanted.
type sendFunc[T any] func(T, error) bool

type result[T any] struct {
	value T
	err   error
}

// readAhead yields what read sends for each file, in the order of the files,
// while it reads a bounded number ahead.
func readAhead[T any](
	ctx context.Context, files []logFile, read func(context.Context, logFile, sendFunc[T]),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		defer close(done)

		var pending []chan result[T]
		cores := runtime.GOMAXPROCS(0)
		room := int64(cores) * readAheadBytes
		for i, file := range files {
			for i+len(pending) < len(files) && len(pending) < maxRequests && (room > 0 || len(pending) < cores) {
				next, results := files[i+len(pending)], make(chan result[T], readAheadResults)
				pending, room = append(pending, results), room-next.size
				running.Go(func() { produce(results, done, func(send sendFunc[T]) { read(ctx, next, send) }) })
			}
			for r := range pending[0] {
				if !yield(r.value, r.err) {
					return
				}
			}
			pending, room = pending[1:], room+file.size
		}
	}
}

// produce fills a channel until done is closed, and then closes it. A panic is sent as an error.
func produce[T any](results chan<- result[T], done <-chan struct{}, fill func(sendFunc[T])) {
	defer close(results)
	send := func(value T, err error) bool {
		select {
		case results <- result[T]{value, err}:
			return true
		case <-done:
			return false
		}
	}
	var bug error
	defer func() {
		if bug != nil {
			var nothing T
			send(nothing, bug)
		}
	}()
	defer panics.AsError(&bug)
	fill(send)
}
