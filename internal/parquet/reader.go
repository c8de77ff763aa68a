package parquet

import (
	"context"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// batchEntries keeps a batch within the processor's cache.
const batchEntries = 4096

// batch is a run of a column's entries, each a value or a null at some depth.
type batch struct {
	entries int
	// repetition and definition are empty where the column's highest level is zero.
	repetition, definition []int32
	// present counts the entries that have a value. Those are in indices if the
	// encoding is dictionaryEncoding, and otherwise in values.
	present  int
	encoding format.Encoding
	indices  []int32
	values   values
}

// dictionaryEncoding is the name that version 1 pages use.
//
//nolint:staticcheck // Every reader takes it, and old ones take no other.
const dictionaryEncoding = format.PlainDictionary

// reader decodes a chunk into batches.
type reader struct {
	pages
	column columnType
	// unread counts the chunk's entries after the current page.
	unread int64
	// dictionary is set once the first batch has been read.
	dictionary     values
	dictionarySize int

	// The current page.
	left, step                      int
	repetition, definition, indices hybrid
	decoder                         decoder
	batch                           batch
}

func (r *reader) reset(source io.ReaderAt, m *Metadata, column columnType) {
	r.source, r.codec, r.plainBytes = source, m.Codec, m.TotalUncompressedSize
	r.offset, r.end = m.span().start, m.span().end
	r.column, r.unread, r.left = column, m.NumValues, 0
	r.dictionary, r.dictionarySize = values{r.dictionary.data[:0], column.width()}, 0
	r.decoder.reset(column, format.Plain, nil, 0)
}

// more moves to the next page if this one is used up. It is false at the chunk's end.
func (r *reader) more(ctx context.Context) (bool, error) {
	for r.left == 0 {
		if r.decoder.leftOver() {
			return false, Damaged("a page has more values than rows")
		}
		if r.unread == 0 {
			return false, nil
		}
		if err := r.nextPage(ctx); err != nil {
			return false, err
		}
	}
	return true, nil
}

// skipNulls consumes the rows ahead if they are a run of nulls of one level, as
// most columns of a checkpoint are. It follows a call of more.
func (r *reader) skipNulls() (level int32, rows int) {
	if r.column.Definition == 0 {
		return 0, 0
	}
	level, rows = r.definition.run()
	if uint32(level) >= uint32(r.column.Definition) {
		return 0, 0
	}
	rows = min(rows, r.left)
	if r.column.Repetition > 0 {
		repetition, repeats := r.repetition.run()
		if repetition != 0 {
			return 0, 0
		}
		rows = min(rows, repeats)
		r.repetition.repeats -= rows
	}
	r.definition.repeats -= rows
	r.left -= rows
	return level, rows
}

// next returns a batch that the caller may change until the next call. It
// follows a call of more.
func (r *reader) next() (*batch, error) {
	b := &r.batch
	b.entries = min(r.left, r.step)
	r.left -= b.entries
	var err error
	b.repetition, err = readBelow(&r.repetition, b.repetition, b.entries, int(r.column.Repetition))
	if err != nil {
		return nil, err
	}
	if err := r.readDefinition(b); err != nil {
		return nil, err
	}
	return b, r.readValues(b)
}

func (r *reader) readDefinition(b *batch) (err error) {
	highest := int32(r.column.Definition)
	b.present = b.entries
	if highest > 0 {
		if level, repeats := r.definition.run(); level == highest && repeats >= b.entries { // There is no null.
			b.definition = resize(b.definition, b.entries)
			return r.definition.read(b.definition)
		}
	}
	b.definition, err = readBelow(&r.definition, b.definition, b.entries, int(highest))
	for _, level := range b.definition {
		b.present -= int(uint32(level-highest) >> 31)
	}
	return err
}

// readBelow reads n levels, and checks that none exceeds highest.
func readBelow(h *hybrid, dst []int32, n, highest int) ([]int32, error) {
	if highest == 0 {
		return dst[:0], nil
	}
	dst = resize(dst, n)
	if err := h.read(dst); err != nil {
		return nil, err
	}
	if !allBelow(dst, highest+1) {
		return nil, Damaged("a level is deeper than its column")
	}
	return dst, nil
}

func allBelow(s []int32, limit int) bool {
	return !slices.ContainsFunc(s, func(v int32) bool { return uint32(v) >= uint32(limit) })
}

func (r *reader) readValues(b *batch) (err error) {
	b.indices, b.values = b.indices[:0], values{width: r.column.width()}
	switch {
	case b.present == 0: // A page of nulls may have no body at all.
		return nil
	case b.encoding == dictionaryEncoding:
		b.indices = resize(b.indices, b.present)
		err = r.indices.read(b.indices)
		if err == nil && !allBelow(b.indices, r.dictionarySize) {
			return Damaged("a value is not in its dictionary")
		}
		return err
	}
	b.values.data, err = r.decoder.next(b.present)
	return err
}

func (r *reader) nextPage(ctx context.Context) error {
	p, err := r.pages.next(ctx)
	switch {
	case err != nil:
		return err
	case p.Type == format.IndexPage:
		return nil
	case p.Type == format.DictionaryPage && p.Dictionary.Valid:
		return r.readDictionary(p)
	case p.Type == format.DataPage && p.V1.Valid:
		h := p.V1.V
		if p.body, err = cutLevels(&r.repetition, p.body, r.column.Repetition, h.RepetitionEncoding); err != nil {
			return err
		}
		if p.body, err = cutLevels(&r.definition, p.body, r.column.Definition, h.DefinitionEncoding); err != nil {
			return err
		}
		return r.startPage(int(h.NumValues), h.Encoding, p.body)
	case p.Type == format.DataPageV2 && p.V2.Valid:
		h := p.V2.V
		r.repetition.reset(p.levels[:h.RepetitionLevelsByteLength], levelWidth(r.column.Repetition))
		r.definition.reset(p.levels[h.RepetitionLevelsByteLength:], levelWidth(r.column.Definition))
		return r.startPage(int(h.NumValues), h.Encoding, p.body)
	}
	return Damaged("a page is of no known type")
}

func (r *reader) readDictionary(p page) error {
	h := p.Dictionary.V
	if h.Encoding != format.Plain && h.Encoding != dictionaryEncoding || r.column.Type == format.Boolean {
		return Unsupported("its dictionary of %s in %s is not supported", r.column.Type, h.Encoding)
	}
	if h.NumValues < 0 || r.dictionarySize > 0 {
		return Damaged("a column has a stray dictionary")
	}
	data, _, err := cutPlain(p.body, int(h.NumValues), r.dictionary.width)
	r.dictionarySize = int(h.NumValues)
	if len(data) >= hugeBytes { // It takes the page's buffer in place of a copy.
		r.dictionary.data, r.stored, r.plain = data, nil, nil
		return nil
	}
	r.dictionary.data = append(r.dictionary.data, data...)
	return err
}

// cutLevels hands the levels at the start of a version 1 page to h.
func cutLevels(h *hybrid, body []byte, highest uint8, encoding format.Encoding) ([]byte, error) {
	if highest == 0 {
		return body, nil
	}
	if encoding != format.RLE {
		return nil, Unsupported("its encoding of levels, %s, is not supported", encoding)
	}
	levels, rest, err := cutPlain(body, 1, 0)
	if err == nil {
		h.reset(levels[lengthBytes:], levelWidth(highest))
	}
	return rest, err
}

func levelWidth(highest uint8) uint { return uint(bits.Len8(highest)) }

func (r *reader) startPage(entries int, encoding format.Encoding, body []byte) error {
	if entries < 0 || int64(entries) > r.unread {
		return Damaged("a page has more values than its column")
	}
	r.left, r.unread = entries, r.unread-int64(entries)
	// Long values come in shorter batches, so that none is much larger than a page.
	r.step = int(min(batchEntries, 1+int64(entries)*(pageBytes/4)/int64(1+len(body))))
	r.batch.encoding = encoding
	if encoding != dictionaryEncoding && encoding != format.RLEDictionary {
		r.decoder.reset(r.column, encoding, body, entries)
		return nil
	}
	r.batch.encoding = dictionaryEncoding
	if len(body) > 0 && body[0] <= 32 {
		r.indices.reset(body[1:], uint(body[0]))
	} else {
		r.indices.reset(nil, 0) // An error only if the page turns out to have values.
	}
	return nil
}
