package parquet

import (
	"bytes"
	"fmt"
	"io"
	"net"

	"github.com/parquet-go/parquet-go/format"
)

// mergedColumn gathers the chunk of a row group that is being filled.
type mergedColumn struct {
	leaf
	codec  format.CompressionCodec
	writer writer
	// pages wait for the dictionary, which grows until the chunk ends or it is too large.
	pages      heldPages
	dictionary dictionary
	// indexed says whether further values go through the dictionary.
	indexed bool
	// swelling says that the chunk being added would be far larger without a dictionary.
	swelling bool
	// keepsDictionary says that of all values to come. A sorter scatters such a chunk's among them.
	keepsDictionary bool
	rows            int64
	// share is the column's part of openPageBytes.
	share int
	// tape, if set, takes the entries in place of the pages.
	tape *tape

	// These cover the whole file. An entry below outerLevel counts as a null.
	bounds                 bounds
	entries, values, nulls int64
	outerLevel             int32
	expected               expectation
}

type heldPages struct {
	pieces net.Buffers
	size   int
}

func (h *heldPages) Write(p []byte) (int, error) {
	h.keep(bytes.Clone(p))
	return len(p), nil
}

// keep is Write for bytes that the caller gives away.
func (h *heldPages) keep(p []byte) { h.pieces, h.size = append(h.pieces, p), h.size+len(p) }

func newMergedColumn(l leaf, codec format.CompressionCodec, outerLevel int32, share int) *mergedColumn {
	c := &mergedColumn{leaf: l, codec: codec, share: share, bounds: bounds{column: l.column}, outerLevel: outerLevel}
	c.expected.column = l.column
	c.startChunk()
	return c
}

func (c *mergedColumn) startChunk() {
	c.writer.reset(&c.pages, c.column, c.codec)
	c.dictionary = dictionary{entryList: entryList{entries: values{width: c.column.width()}}}
	c.indexed, c.rows = c.column.Type != format.Boolean, 0
}

func (b *batch) startsRow() bool { return len(b.repetition) == 0 || b.repetition[0] == 0 }

// makeRoom ends a full page, or gives up a full dictionary, if b starts a row. Like
// writer, it does so within a row too rather than grow without bound.
func (c *mergedColumn) makeRoom(b *batch) error {
	limit := 1
	if !b.startsRow() {
		limit = 8
	}
	switch page := &c.writer.page; {
	case c.indexed && !c.needsDictionary(b) && c.dictionary.fullness() >= limit:
		return c.giveUpDictionary()
	case max(len(page.values.data)/pageBytes, page.entries/pageEntries) >= limit:
		return c.endPage()
	case c.mayDropDictionary() && c.dictionary.hardlyRepeats(len(page.indices)):
		c.dropDictionary()
	}
	return nil
}

// needsDictionary reports whether a batch must go through the dictionary however large that is.
func (c *mergedColumn) needsDictionary(b *batch) bool {
	return c.indexed && (c.keepsDictionary || c.swelling && (b.encoding == dictionaryEncoding || b.present == 0))
}

// mayDropDictionary holds at most until the first page ends.
func (c *mergedColumn) mayDropDictionary() bool {
	return c.indexed && c.writer.metadata.NumValues == 0 && !c.swelling && !c.keepsDictionary && !c.dictionary.paysWell()
}

// dropDictionary spells out the open page.
func (c *mergedColumn) dropDictionary() {
	p := &c.writer.page
	c.dictionary.appendTo(&p.values, p.indices)
	c.writer.bounds.include(p.values)
	p.encoding, p.indices = format.Plain, nil
	c.indexed, c.dictionary = false, dictionary{}
}

// withRoom doubles a slice that n more items would not fit. Growing a page by
// append's quarters allocates five times its size.
func withRoom[T byte | int32 | uint32](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, len(s)+max(n, len(s)+1)), s...)
}

func (c *mergedColumn) write(b *batch) error {
	c.entries, c.values = c.entries+int64(b.entries), c.values+int64(b.present)
	if c.column.Repetition == 0 {
		b.repetition = nil
		c.rows += int64(b.entries)
		c.nulls += int64(b.entries - b.present)
	}
	for i, level := range b.repetition {
		if level == 0 {
			c.rows++
		}
		if b.definition[i] < c.outerLevel {
			c.nulls++
		}
	}
	p := &c.writer.page
	p.definition, p.indices = withRoom(p.definition, len(b.definition)), withRoom(p.indices, len(b.indices))
	p.values.data = withRoom(p.values.data, len(b.values.data))
	return c.writer.write(b)
}

// rest follows each chunk of a source, and keeps the open page within its share.
func (c *mergedColumn) rest() error {
	c.swelling = false
	p := &c.writer.page
	if 4*(cap(p.repetition)+cap(p.definition)+cap(p.indices))+cap(p.values.data) <= c.share {
		return nil
	}
	err := c.endPage()
	p.repetition, p.definition, p.indices, p.values.data = nil, nil, nil, nil
	return err
}

// endPage judges the dictionary by the first page, and drops one that saves nothing.
func (c *mergedColumn) endPage() error {
	p := &c.writer.page
	if p.entries == 0 {
		return nil
	}
	if c.mayDropDictionary() && !c.dictionary.shortens(p.indices) {
		c.dropDictionary()
	}
	c.writer.indexWidth = c.dictionary.indexWidth()
	return c.writer.flush()
}

func (c *mergedColumn) giveUpDictionary() error {
	err := c.endPage()
	c.indexed, c.writer.page.encoding = false, format.Plain
	c.dictionary.freeze()
	return err
}

// drain writes all that the column holds. Any further values of the chunk are PLAIN.
func (c *mergedColumn) drain(out io.Writer) error {
	if err := c.giveUpDictionary(); err != nil {
		return err
	}
	if w := &c.writer; c.dictionary.size() > 0 {
		held := w.metadata.TotalCompressedSize
		w.out = out
		if err := w.writeDictionary(c.dictionary.entries, c.dictionary.size()); err != nil {
			return err
		}
		w.metadata.DataPageOffset -= held
		w.out, w.page.encoding, c.dictionary = &c.pages, format.Plain, dictionary{}
	}
	_, err := c.pages.pieces.WriteTo(out)
	c.pages = heldPages{}
	return err
}

// endChunk follows drain. The offsets in its result count from the chunk's start.
func (c *mergedColumn) endChunk(rows int64) (Metadata, error) {
	if c.rows != rows {
		return Metadata{}, fmt.Errorf("a bug in deltasync, please report it: column %q has %d of %d rows",
			c.path, c.rows, rows)
	}
	c.bounds.join(&c.writer.bounds)
	m, err := c.writer.close()
	c.startChunk()
	return m, err
}

// heldBytes is the memory that ending the row group would free.
func (c *mergedColumn) heldBytes() int { return c.pages.size + c.dictionary.heldBytes() }
