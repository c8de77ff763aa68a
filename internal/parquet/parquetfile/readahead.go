package parquetfile

import (
	"context"
	"io"
	"slices"
)

const (
	blockBytes  = 4 << 20
	blocksAhead = 2
)

// readAhead serves small reads from large requests, which it starts before they
// are needed. It holds the current block, those ahead, and the one before, to
// which a second pass over a chunk may return.
type readAhead struct {
	ctx    context.Context
	cancel context.CancelFunc
	read   ReadFunc
	// wanted is the part of each block that will be read.
	wanted  []span
	current int
	held    map[int]*block
	spare   [][]byte
}

type span struct{ start, end int64 }

type block struct {
	data []byte
	err  error
	done chan struct{}
}

func newReadAhead(ctx context.Context, read ReadFunc, size int64) *readAhead {
	r := &readAhead{read: read, wanted: make([]span, size/blockBytes+1), current: -1, held: map[int]*block{}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

// want announces a range. Only announced ranges may be read, and all are
// announced before the first read.
func (r *readAhead) want(start, length int64) {
	for end := start + length; start < end; {
		i := start / blockBytes
		stop := min(end, (i+1)*blockBytes)
		if w := r.wanted[i]; w.end > 0 {
			r.wanted[i] = span{min(w.start, start), max(w.end, stop)}
		} else {
			r.wanted[i] = span{start, stop}
		}
		start = stop
	}
}

// close returns once no request is running.
func (r *readAhead) close() {
	r.cancel()
	for _, b := range r.held {
		<-b.done
	}
}

// ReadAt implements io.ReaderAt, though not for concurrent use.
func (r *readAhead) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		data, err := r.from(offset + int64(n))
		if err != nil {
			return n, err
		}
		n += copy(p[n:], data)
	}
	return n, nil
}

func (r *readAhead) copyTo(w io.Writer, offset, length int64) error {
	for end := offset + length; offset < end; {
		data, err := r.from(offset)
		if err != nil {
			return err
		}
		n, err := w.Write(data[:min(int64(len(data)), end-offset)])
		if err != nil {
			return err
		}
		offset += int64(n)
	}
	return nil
}

// from returns the rest of the block that holds offset.
func (r *readAhead) from(offset int64) ([]byte, error) {
	i := int(offset / blockBytes)
	if i != r.current {
		r.moveTo(i)
	}
	b := r.held[i]
	if <-b.done; b.err != nil {
		return nil, b.err
	}
	return b.data[offset-r.wanted[i].start:], r.ctx.Err()
}

func (r *readAhead) moveTo(i int) {
	r.current = i
	next := []int{i}
	for j := i + 1; j < len(r.wanted) && len(next) <= blocksAhead; j++ {
		if r.wanted[j].end > 0 {
			next = append(next, j)
		}
	}
	for j, b := range r.held {
		// Stepping back one block must not drop the farthest one ahead.
		if j < i-1 || j > slices.Max(next)+1 {
			<-b.done
			r.spare = append(r.spare, b.data)
			delete(r.held, j)
		}
	}
	for _, j := range next {
		if r.held[j] == nil {
			r.held[j] = r.fetch(r.wanted[j])
		}
	}
}

func (r *readAhead) fetch(s span) *block {
	b := &block{done: make(chan struct{})}
	if last := len(r.spare) - 1; last >= 0 {
		b.data, r.spare = r.spare[last], r.spare[:last]
	}
	if size := int(s.end - s.start); cap(b.data) < size {
		b.data = make([]byte, size)
	} else {
		b.data = b.data[:size]
	}
	go func() {
		defer close(b.done)
		b.err = r.read(r.ctx, b.data, s.start)
	}()
	return b
}
