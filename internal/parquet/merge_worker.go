package parquet

import (
	"context"
	"io"
	"runtime"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxMergeWorkers bounds memory on a machine with many processors.
	maxMergeWorkers = 4
	// spillBytes is how much of a large chunk is held back for its dictionary, which
	// comes first in the file.
	spillBytes = 16 << 20
)

// mergeWorker moves chunks into merged columns. It owns the buffers, which would
// be too many if each column of a wide table had its own.
type mergeWorker struct {
	rewriter
	buffers pageBuffers
	column  *mergedColumn
	// spill, if set, returns what takes the column's pages as they pile up.
	spill           func() (io.Writer, error)
	beforeLargePage func(context.Context) error

	// source is the source's dictionary, and longest the bytes of its longest entry.
	source  entryList
	longest int
	// merged holds each entry's index in the column's dictionary, or unused.
	merged []int32
	// fresh has the entries that a batch is the first to use.
	fresh    []int32
	lookups  lookups
	expanded []byte
	woven    batch
}

// on lends the worker's buffers to a column.
func (w *mergeWorker) on(c *mergedColumn, do func() error) error {
	w.column, c.writer.pageBuffers = c, w.buffers
	err := do()
	w.buffers = c.writer.pageBuffers
	w.column, c.writer.pageBuffers = nil, pageBuffers{}
	if err != nil {
		return inColumn(c.path, err)
	}
	return nil
}

// appendChunk adds the entries that feed i has in a row group.
func (w *mergeWorker) appendChunk(ctx context.Context, g *sourceGroup, i int, file io.ReaderAt) (err error) {
	switch f := &g.feeds[i]; {
	case f.sequence != nil:
		err = w.appendSequence(ctx, g, f, file)
	case f.source == nil:
		err = w.appendConstant(ctx, f.constant, g.NumRows-g.deleted)
	default:
		err = w.appendEntries(ctx, f, w.chunkOf(g, f, file), w.add)
	}
	if err != nil {
		return err
	}
	return w.column.rest()
}

func (w *mergeWorker) chunkOf(g *sourceGroup, f *feed, file io.ReaderAt) *chunkRewrite {
	return &chunkRewrite{
		Source: file, Metadata: &g.Chunks[f.source.index].Metadata, FirstRow: g.firstRow, Rows: g.NumRows,
		From: columnOf(f.source.SchemaElement, f.source.levels), To: w.column.column,
		Deleted: g.positions, Convert: f.convert,
	}
}

// appendConstant takes nil for null.
func (w *mergeWorker) appendConstant(ctx context.Context, value []byte, rows int64) error {
	step := min(rows, batchEntries, int64(1+pageBytes/(1+len(value))))
	zeros, levels, repeated := make([]int32, step), make([]int32, step), values{width: w.column.column.width()}
	if value != nil {
		fill(levels, int32(w.column.column.Definition))
		for range step {
			repeated.add(value)
		}
	}
	for ; rows > 0 && ctx.Err() == nil; rows -= step {
		n := int(min(rows, step))
		b := batch{entries: n, repetition: zeros[:n], definition: levels[:n], values: repeated}
		if value != nil {
			b.present, b.values.data = n, repeated.data[:repeated.skip(0, n)]
		}
		if err := w.add(b, new(chunkRewrite)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *mergeWorker) appendEntries(
	ctx context.Context, f *feed, c *chunkRewrite, add func(batch, *chunkRewrite) error,
) error {
	defer w.forget()
	w.reader.permit, w.permit.before = &w.permit, w.beforeLargePage
	w.reader.reset(c.Source, c.Metadata, c.From)
	w.filter.reset(c.Deleted, c.FirstRow)
	for {
		if w.reader.left == 0 {
			if _, err := w.reader.more(ctx); err != nil {
				return err
			}
			w.splitDictionary(c.Metadata)
			w.limitStep()
		}
		b, err := w.nextBatch(ctx, c)
		if b == nil {
			return err
		}
		if f.blank != nil {
			b.blank(*f.blank)
		}
		if b.entries == 0 {
			continue
		}
		if err := f.relevel(b); err != nil {
			return err
		}
		if err := add(*b, c); err != nil {
			return err
		}
	}
}

// forget lets go of the source, which an idle worker would keep in memory.
func (w *mergeWorker) forget() {
	w.reader.source, w.filter.deleted, w.permit.before = nil, nil, nil
	w.source.entries.data, w.merged, w.longest = nil, w.merged[:0], 0
	if w.permit.held {
		w.releaseLargePages()
		w.expanded, w.lookups, w.column.writer.pageBuffers = nil, lookups{}, pageBuffers{}
		runtime.GC() // Or the next large page would come on top of this one.
	}
}

func (w *mergeWorker) splitDictionary(m *Metadata) {
	size := w.reader.dictionarySize
	if len(w.merged) == size {
		return
	}
	w.longest = w.source.reset(w.reader.dictionary)
	w.column.swelling = swells(m, w.reader.dictionary, size, w.longest)
	w.merged = resize(w.merged, size)
	fill(w.merged, unused)
}

// add takes a batch that has the column's levels and the source's values.
func (w *mergeWorker) add(b batch, c *chunkRewrite) (err error) {
	if w.column.tape != nil {
		return w.record(&b, c)
	}
	if err := w.column.makeRoom(&b); err != nil {
		return err
	}
	if w.spill != nil && w.column.pages.size > spillBytes && b.startsRow() && !w.column.needsDictionary(&b) {
		out, err := w.spill()
		if err != nil {
			return err
		}
		if err := w.column.drain(out); err != nil {
			return err
		}
	}
	switch {
	case b.present == 0:
		b.indices, b.values.data = nil, nil
	case w.isHuge(&b):
		return w.addHuge(&b, c)
	case w.column.indexed:
		err = w.index(&b, c)
	default:
		err = w.spellOut(&b, c)
	}
	if err != nil {
		return err
	}
	return w.column.write(&b)
}

// index turns a batch's values into indices of the column's dictionary.
func (w *mergeWorker) index(b *batch, c *chunkRewrite) error {
	if b.encoding == dictionaryEncoding {
		return w.reindex(b.indices, c)
	}
	converted, err := w.convert(b.values, c)
	if err != nil {
		return err
	}
	d, l := &w.column.dictionary, &w.lookups
	l.values = l.values[:0]
	for value := range converted.all() {
		d.count(value)
		l.values = append(l.values, value)
	}
	d.lookUp(l)
	b.encoding, b.indices, b.values.data = dictionaryEncoding, l.indices, nil
	return nil
}

// reindex carries over only the source's entries that are in use, so that no value of a deleted row lingers.
func (w *mergeWorker) reindex(indices []int32, c *chunkRewrite) error {
	d, l := &w.column.dictionary, &w.lookups
	for i := 0; w.longest >= longValueBytes && i < len(indices); i++ {
		d.count(w.source.entry(indices[i]))
	}
	w.fresh, l.values = w.fresh[:0], l.values[:0]
	for _, index := range indices {
		if w.merged[index] == unused {
			w.merged[index] = 0
			w.fresh, l.values = append(w.fresh, index), append(l.values, w.source.entry(index))
		}
	}
	w.converted = w.converted[:0]
	for i := 0; c.Convert != nil && i < len(l.values); i++ {
		longer, err := c.Convert(w.converted, l.values[i])
		if err != nil {
			return err
		}
		l.values[i], w.converted = longer[len(w.converted):], longer
	}
	d.lookUp(l)
	for i, index := range w.fresh {
		w.merged[index] = l.indices[i]
	}
	for i, index := range indices {
		indices[i] = w.merged[index]
	}
	return nil
}

// spellOut turns a batch's values into PLAIN ones of the column's type.
func (w *mergeWorker) spellOut(b *batch, c *chunkRewrite) (err error) {
	if b.encoding == dictionaryEncoding {
		b.values.data = w.expanded[:0]
		w.source.appendTo(&b.values, b.indices)
		w.expanded = b.values.data
	}
	b.encoding, b.indices = format.Plain, nil
	b.values, err = w.convert(b.values, c)
	return err
}
