package columns

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// A scan counts as the bytes that it fetches, within these bounds. So each
	// core gets one large scan, or enough small ones to hide their latency.
	minScanWeight = 512 << 10
	maxScanWeight = 8 << 20
)

// Pool bounds the memory of concurrent scans, and lets them reuse buffers.
type Pool struct {
	budget *semaphore.Weighted
	mutex  sync.Mutex
	free   [][]byte
}

// NewPool returns a pool sized for this machine's cores.
func NewPool() *Pool {
	return &Pool{budget: semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0))) * maxScanWeight)}
}

// get returns an empty buffer with room for n bytes.
func (p *Pool) get(n int) []byte {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, buffer := range p.free {
		if n <= cap(buffer) && cap(buffer) < 2*n {
			p.free = slices.Delete(p.free, i, i+1)
			return buffer[:0]
		}
	}
	// Some slack lets the buffer of one page take the next.
	return make([]byte, 0, n+n/16)
}

func (p *Pool) put(buffer []byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if cap(buffer) >= 32<<10 && len(p.free) < 64 {
		p.free = append(p.free, buffer)
	}
}

// Scan is one pass over some columns of a row group.
type Scan struct {
	file    *File
	group   *rowGroup
	columns []*Column
	err     error
}

// Scan prepares a pass over a row group. Choose its columns, then call Run.
func (f *File) Scan(group int) *Scan {
	return &Scan{file: f, group: &f.groups[group]}
}

// Column adds the first column at or under a path to the scan. If there is
// none it returns nil, which reads as null in every row.
func (s *Scan) Column(path ...string) *Column {
	leaves := s.file.Leaves(path...)
	if len(leaves) == 0 {
		return nil
	}
	return s.add(leaves[0])
}

// Map adds the two columns of a map to the scan.
func (s *Scan) Map(path ...string) (keys, values *Column) {
	leaves := s.file.Leaves(path...)
	if len(leaves) != 2 {
		return s.Column(path...), nil
	}
	return s.add(leaves[0]), s.add(leaves[1])
}

func (s *Scan) add(leaf *Leaf) *Column {
	c := &Column{leaf: leaf, scan: s, row: -1}
	c.pages.meta = &s.group.Chunks[leaf.index].Meta
	c.unread = c.pages.meta.Values
	s.columns = append(s.columns, c)
	return c
}

// Run fetches the columns and calls visit to read them. Once one fails, all
// read as null, so what visit gathered is good only if Run returns nil.
func (s *Scan) Run(ctx context.Context, pool *Pool, visit func() error) error {
	if s.group.Rows == 0 {
		return nil
	}
	fetching, cancel := context.WithCancel(ctx)
	f := &fetcher{ctx: fetching, file: s.file, pool: pool}
	defer f.running.Wait()
	defer cancel()

	var weight int64
	var sources []*source
	for _, c := range s.columns {
		meta := c.pages.meta
		c.pages.source = &source{fetcher: f, next: meta.start(), end: meta.start() + meta.Bytes}
		sources = append(sources, c.pages.source)
		weight += meta.Bytes
	}
	weight = min(max(weight, minScanWeight), maxScanWeight)
	if err := pool.budget.Acquire(ctx, weight); err != nil {
		return err
	}
	defer pool.budget.Release(weight)

	f.fetch(sources)
	if err := visit(); err != nil && s.err == nil {
		return err
	}
	return s.finish()
}

// finish reads each column to its end, and checks that the columns of a
// top-level field agree on how many rows have that field.
func (s *Scan) finish() error {
	present := map[string]int64{}
	for _, c := range s.columns {
		if c.seek(s.group.Rows); s.err != nil {
			return s.err
		}
		field := c.leaf.path[0]
		if n, ok := present[field]; ok && n != c.present {
			return damaged("the columns of %q disagree on their number of rows", field)
		}
		present[field] = c.present
		c.pages.release()
	}
	return s.err
}
