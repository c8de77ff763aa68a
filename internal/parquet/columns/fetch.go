package columns

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

const (
	// A large chunk is fetched in windows, readAhead of them at a time.
	windowBytes = 2 << 20
	readAhead   = 3
	// Small chunks share a request if no more than this lies between them.
	maxGapBytes = 64 << 10
)

// fetcher runs the requests of one scan.
type fetcher struct {
	ctx     context.Context
	file    *File
	pool    *Pool
	running sync.WaitGroup
}

// request is a ranged read that may still be under way.
type request struct {
	data []byte
	err  error
	done chan struct{}
}

func (f *fetcher) start(buffer []byte, offset int64) *request {
	r := &request{data: buffer, done: make(chan struct{})}
	if cached := offset - (f.file.size - int64(len(f.file.tail))); cached >= 0 {
		copy(buffer, f.file.tail[cached:])
		close(r.done)
		return r
	}
	f.running.Go(func() {
		defer close(r.done)
		r.err = f.file.read(f.ctx, buffer, offset)
	})
	return r
}

// fetch starts the first requests of all the sources at once.
func (f *fetcher) fetch(sources []*source) {
	slices.SortFunc(sources, func(a, b *source) int { return cmp.Compare(a.next, b.next) })
	gap := min(maxGapBytes, f.file.size/256)
	for len(sources) > 0 {
		first := sources[0]
		if first.end-first.next > windowBytes {
			first.topUp()
			sources = sources[1:]
			continue
		}
		start, end, n := first.next, first.end, 1
		for ; n < len(sources) && sources[n].next <= end+gap && sources[n].end-start <= windowBytes; n++ {
			end = max(end, sources[n].end)
		}
		shared := f.start(make([]byte, end-start), start)
		for _, s := range sources[:n] {
			s.shared, s.buffered, s.next = shared, shared.data[s.next-start:s.end-start], s.end
		}
		sources = sources[n:]
	}
}

// source is the bytes of one column chunk, in order.
type source struct {
	*fetcher
	// next and end bound what has not been requested yet.
	next, end int64
	// A small chunk is part of a shared request. A large one has its own windows,
	// which are put together in joined, since pages straddle them.
	shared   *request
	windows  []*request
	joined   []byte
	buffered []byte
}

func (s *source) topUp() {
	for len(s.windows) < readAhead && s.next < s.end {
		n := min(windowBytes, s.end-s.next)
		s.windows = append(s.windows, s.start(s.pool.get(windowBytes)[:n], s.next))
		s.next += n
	}
}

// peek returns the unread bytes at hand: at least n, unless the chunk ends first.
func (s *source) peek(n int) ([]byte, error) {
	if s.shared != nil {
		<-s.shared.done
		return s.buffered, s.shared.err
	}
	for len(s.buffered) < n && len(s.windows) > 0 {
		window := s.windows[0]
		if <-window.done; window.err != nil {
			return nil, window.err
		}
		if s.joined == nil {
			s.joined = s.pool.get(2 * windowBytes)
		}
		if len(s.buffered) != len(s.joined) {
			s.joined = append(s.joined[:0], s.buffered...)
		}
		s.joined = append(s.joined, window.data...)
		s.buffered, s.windows = s.joined, s.windows[1:]
		s.pool.put(window.data)
		s.topUp()
	}
	return s.buffered, nil
}

// take consumes n bytes, which stay valid until the next call.
func (s *source) take(n int) ([]byte, error) {
	data, err := s.peek(n)
	if err != nil {
		return nil, err
	}
	if n < 0 || n > len(data) {
		return nil, damaged("a page runs past the end of its column")
	}
	s.buffered = data[n:]
	return data[:n:n], nil
}
