package parquet

import (
	"context"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// This file keeps long values from swelling a merged file, or the memory that it takes.
//
// A dictionary is given up once it is full, and later values are spelt out. Compression makes up for that
// with short values, but a few bytes of indices can stand for gigabytes of long ones. So a dictionary that
// holds repeated long values grows on, and the row group ends in its place.

const (
	// longValueBytes is the length from which a value is worth a larger dictionary.
	longValueBytes = 32
	// longDictionaryBytes is the size of a dictionary that ends its row group.
	longDictionaryBytes = 8 << 20
	// swellBytes is how much a chunk must grow by being spelt out to be worth a new row group.
	swellBytes = 256 << 10
	// hugeBytes is the size from which a value is copied no more often than it must be.
	hugeBytes = 8 << 20
)

// repeats bounds how many of a chunk's values are not the first of their kind.
func repeats(m *Metadata, distinct int) float64 {
	return float64(claimedValues(m, true).most - int64(distinct))
}

// swells reports whether a chunk with this dictionary would be more than twice as large without it.
// The longest entry counts too, since it may be the one that repeats.
func swells(m *Metadata, dictionary values, distinct, longest int) bool {
	if longest < longValueBytes {
		return false
	}
	const skew = 8
	each := max(float64(len(dictionary.data))/float64(distinct), float64(longest)/skew)
	return repeats(m, distinct)*each > float64(m.TotalUncompressedSize)
}

// needsNewGroup reports whether a source's row group would swell a column that has given up its dictionary.
func (m *Merger) needsNewGroup(ctx context.Context, g *sourceGroup, file io.ReaderAt) (bool, error) {
	w := m.buffers.take()
	for i, c := range m.columns {
		f := &g.feeds[i]
		if c.indexed || f.source == nil || f.blank != nil || f.source.Type.V != format.ByteArray {
			continue
		}
		var needs bool
		err := w.on(c, func() (err error) {
			needs, err = w.wouldSwell(ctx, &g.Chunks[f.source.index].Metadata, f.source, file)
			return err
		})
		if needs || err != nil {
			return needs, err
		}
	}
	m.buffers.put(w)
	return false, nil
}

// wouldSwell reads a chunk's dictionary only if the header leaves it in doubt.
func (w *mergeWorker) wouldSwell(ctx context.Context, m *Metadata, source *field, file io.ReaderAt) (bool, error) {
	defer w.forget()
	r := &w.reader
	r.permit = &w.permit
	r.reset(file, m, columnOf(source.SchemaElement, source.levels))
	header, err := r.readHeader()
	if err != nil || header.Type != format.DictionaryPage {
		return false, err
	}
	if repeats(m, int(header.Dictionary.V.NumValues))*float64(header.UncompressedSize) < swellBytes {
		return false, nil
	}
	r.offset = m.Start()
	if err := r.nextPage(ctx); err != nil {
		return false, err
	}
	longest := 0
	for entry := range r.dictionary.all() {
		longest = max(longest, len(entry))
	}
	worthIt := repeats(m, r.dictionarySize)*float64(longest) >= swellBytes
	return worthIt && swells(m, r.dictionary, r.dictionarySize, longest), nil
}

// limitStep keeps a batch of the reader's new page to about a page's bytes once its values are spelt out.
func (w *mergeWorker) limitStep() {
	longest := w.longest
	if prefixes := w.reader.decoder.prefixes; len(prefixes) > 0 {
		longest = max(longest, int(min(slices.Max(prefixes), maxPageBytes)))
	}
	w.reader.step = min(w.reader.step, 1+pageBytes/(1+longest))
}

// isHuge reports whether a batch has a huge value that no dictionary would shorten.
func (w *mergeWorker) isHuge(b *batch) bool {
	if b.encoding != dictionaryEncoding {
		return len(b.values.data) >= hugeBytes
	}
	return !w.column.swelling && len(b.indices) == 1 && len(w.source.entry(b.indices[0])) >= hugeBytes
}

// addHuge gives a batch a page of its own, which is written from where the values lie.
func (w *mergeWorker) addHuge(b *batch, c *chunkRewrite) (err error) {
	if b.encoding == dictionaryEncoding {
		all := w.reader.dictionary
		start := all.skip(0, int(b.indices[0]))
		b.values.data = all.data[start:all.skip(start, 1)]
	}
	b.encoding, b.indices = format.Plain, nil
	b.values, err = w.convert(b.values, c)
	if err != nil {
		return err
	}
	column, huge := w.column, b.values
	if err := column.giveUpDictionary(); err != nil {
		return err
	}
	b.values.data = nil
	if err := column.write(b); err != nil {
		return err
	}
	column.writer.bounds.include(huge)
	column.writer.page.values.data = huge.data
	err = column.endPage()
	column.writer.page.values.data = nil
	return err
}
