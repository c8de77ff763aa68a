package parquet

import (
	"slices"
	"sync"
)

// MergeBuffers lets mergers reuse each other's buffers. Its zero value is ready, and safe for concurrent use.
// A sync.Pool would keep a set for every processor.
type MergeBuffers struct {
	mu   sync.Mutex
	idle []*mergeWorker
	// pages has the empty pages of mergers that have ended, one for each column.
	pages [][]batch
}

// lendPages spares a new merger's columns from growing their pages.
func (b *MergeBuffers) lendPages(columns []*mergedColumn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := len(b.pages) - 1
	if last < 0 {
		return
	}
	if len(b.pages[last]) == len(columns) {
		for i, page := range b.pages[last] {
			p := &columns[i].writer.page
			p.repetition, p.definition = page.repetition, page.definition
			p.indices, p.values.data = page.indices, page.values.data
		}
	}
	b.pages = slices.Delete(b.pages, last, last+1)
}

// keepPages takes the pages of a merger that has ended.
func (b *MergeBuffers) keepPages(columns []*mergedColumn) {
	const mostKept = 2
	pages := make([]batch, len(columns))
	for i, c := range columns {
		pages[i], c.writer.page = c.writer.page, batch{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pages) < mostKept {
		b.pages = append(b.pages, pages)
	}
}

func (b *MergeBuffers) take() *mergeWorker {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := len(b.idle) - 1
	if last < 0 {
		return new(mergeWorker)
	}
	w := b.idle[last]
	b.idle = slices.Delete(b.idle, last, last+1)
	return w
}

func (b *MergeBuffers) put(w *mergeWorker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.idle) < 2*maxMergeWorkers && cap(w.reader.plain)+cap(w.reader.stored) < 8*pageBytes {
		b.idle = append(b.idle, w)
	}
}
