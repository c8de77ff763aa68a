package parquet

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sort"
)

const blocksAhead = 2

// span is a range of a file's bytes.
type span struct{ start, end int64 }

func (s span) size() int64 { return s.end - s.start }

// requests covers spans with ranges of at most blockBytes, in order. Spans share
// one if no more than gapBytes lie between them.
func requests(spans []span, blockBytes, gapBytes int64) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var joined, blocks []span
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.start <= joined[last].end+gapBytes {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	for _, s := range joined {
		for start := s.start; start < s.end; start += blockBytes {
			blocks = append(blocks, span{start, min(start+blockBytes, s.end)})
		}
	}
	return blocks
}

// readAhead serves small reads from large requests, which it starts before they
// are needed. It holds the current block, those ahead, and the one before, to
// which a second pass over a chunk may return.
type readAhead struct {
	ctx    context.Context
	cancel context.CancelFunc
	file   *File
	// wanted are the blocks that may be read.
	wanted  []span
	current int
	held    map[int]*block
	spare   [][]byte
}

type block struct {
	data []byte
	err  error
	done chan struct{}
}

func newReadAhead(ctx context.Context, file *File, wanted []span) *readAhead {
	r := &readAhead{file: file, wanted: wanted, held: map[int]*block{}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.moveTo(0)
	return r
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

func (r *readAhead) copyTo(w io.Writer, s span) error {
	for s.size() > 0 {
		data, err := r.from(s.start)
		if err != nil {
			return err
		}
		n, err := w.Write(data[:min(int64(len(data)), s.size())])
		if err != nil {
			return err
		}
		s.start += int64(n)
	}
	return nil
}

// from returns the rest of the block that holds offset.
func (r *readAhead) from(offset int64) ([]byte, error) {
	i := sort.Search(len(r.wanted), func(i int) bool { return r.wanted[i].end > offset })
	if i != r.current {
		r.moveTo(i)
	}
	b := r.held[i]
	<-b.done
	if b.err != nil {
		return nil, b.err
	}
	return b.data[offset-r.wanted[i].start:], r.ctx.Err()
}

func (r *readAhead) moveTo(i int) {
	r.current = i
	for j, b := range r.held {
		// Stepping back one block must not drop the farthest one ahead.
		if j < i-1 || j > i+blocksAhead+1 {
			<-b.done
			r.spare = append(r.spare, b.data)
			delete(r.held, j)
		}
	}
	for j := i; j <= i+blocksAhead && j < len(r.wanted); j++ {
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
	b.data = slices.Grow(b.data[:0], int(s.size()))[:s.size()]
	go func() {
		defer close(b.done)
		b.err = r.file.readAt(r.ctx, b.data, s.start)
	}()
	return b
}
