package column

import (
	"context"
	"io"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go/format"
)

// Levels count the optional and repeated fields on the way to a node.
type Levels struct{ Definition, Repetition uint8 }

// Column is what it takes to read or write a leaf.
type Column struct {
	Type format.Type
	// Length is that of a FixedLenByteArray.
	Length int
	Order  Order
	Levels
}

func (c Column) width() int {
	switch c.Type {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return c.Length
	}
	return 0
}

// Converter appends a value in another type, which has a fixed width. Values are
// as PLAIN has them, without a length.
type Converter func(dst, value []byte) ([]byte, error)

// Chunk is a column chunk, and what is to become of it.
type Chunk struct {
	// Source is the file, within which Metadata must lie.
	Source         io.ReaderAt
	Metadata       *Metadata
	FirstRow, Rows int64
	From, To       Column

	// Deleted holds positions in the file.
	Deleted *roaring.Bitmap
	// Convert is set if values change.
	Convert Converter
	// Blank, if set, asks for a field that is always null, in the struct at these
	// levels. The chunk is any that lies under that struct.
	Blank *Levels
}

// Rewriter rewrites chunks one after another, reusing its buffers. The zero
// value is ready.
type Rewriter struct {
	codecs    codecs
	reader    reader
	filter    filter
	writer    writer
	converted []byte
}

// Rewrite writes the new chunk, which must have a row left. The offsets in the
// result count from the chunk's start, and it has no Path.
func (r *Rewriter) Rewrite(ctx context.Context, out io.Writer, c *Chunk) (Metadata, error) {
	defer r.releaseLargePages()
	r.reader.codecs, r.writer.codecs = &r.codecs, &r.codecs
	// Other chunks of the column may be carried over, and some readers take the
	// first one's codec for all.
	r.writer.reset(out, c.To, c.Metadata.Codec)
	indices, err := r.rewriteDictionary(ctx, c)
	if err != nil {
		return Metadata{}, err
	}
	for b, err := range r.batches(ctx, c) {
		if err == nil {
			err = r.translate(b, c, indices)
		}
		if err == nil {
			err = r.writer.write(b)
		}
		if err != nil {
			return Metadata{}, err
		}
	}
	return r.writer.close()
}

func (r *Rewriter) releaseLargePages() {
	if r.reader.hasTurn {
		*r = Rewriter{}
		<-largePageTurn
	}
}

// batches reads the chunk from its start, without the deleted rows.
func (r *Rewriter) batches(ctx context.Context, c *Chunk) iter.Seq2[*batch, error] {
	return func(yield func(*batch, error) bool) {
		r.reader.reset(c)
		r.filter.reset(c.Deleted, c.FirstRow)
		for first := true; ; first = false {
			b, err := r.reader.next(ctx)
			switch rows := r.filter.row + 1 - c.FirstRow; {
			case err == io.EOF && rows == c.Rows:
				return
			case err == io.EOF || rows > c.Rows:
				err = Damaged("a column does not have the %d rows of its row group", c.Rows)
			case err == nil && first && len(b.repetition) > 0 && b.repetition[0] != 0:
				err = Damaged("a column starts in the middle of a row")
			case err == nil:
				r.filter.apply(b, c.From.Levels)
			}
			if !yield(b, err) || err != nil {
				return
			}
		}
	}
}

// unused marks a dictionary entry that the copy lacks.
const unused = -1

// rewriteDictionary writes the entries that remaining rows use, so that no value
// of a deleted row lingers, and returns the new index of each old one.
func (r *Rewriter) rewriteDictionary(ctx context.Context, c *Chunk) ([]int32, error) {
	if c.Blank != nil {
		return nil, nil
	}
	indices, err := r.markUsedEntries(ctx, c)
	if err != nil || indices == nil {
		return nil, err
	}
	entries := r.reader.dictionary
	var dropped []int32
	for i, index := range indices {
		if index == unused {
			dropped = append(dropped, int32(i))
		} else {
			indices[i] = int32(i - len(dropped))
		}
	}
	entries.remove(dropped)
	if entries, err = r.convert(entries, c); err != nil {
		return nil, err
	}
	return indices, r.writer.writeDictionary(entries, len(indices)-len(dropped))
}

// markUsedEntries reads until every entry has been seen or the writer gave the
// dictionary up, either of which tends to happen early. It returns nil if no
// entry is used.
func (r *Rewriter) markUsedEntries(ctx context.Context, c *Chunk) ([]int32, error) {
	if !slices.Contains(c.Metadata.Encodings, dictionaryEncoding) && !slices.Contains(c.Metadata.Encodings, format.RLEDictionary) {
		return nil, nil
	}
	var marks []int32
	used := 0
	for b, err := range r.batches(ctx, c) {
		if err != nil {
			return nil, err
		}
		if marks == nil && len(b.indices) > 0 {
			marks = slices.Repeat([]int32{unused}, r.reader.dictionarySize)
		}
		for _, index := range b.indices {
			if marks[index] == unused {
				marks[index] = 0
				used++
			}
		}
		if b.present > 0 && (b.encoding != dictionaryEncoding || used == len(marks)) {
			break
		}
	}
	return marks, nil
}

// translate turns a batch of the source into one of the copy.
func (r *Rewriter) translate(b *batch, c *Chunk, indices []int32) (err error) {
	if c.Blank != nil {
		b.blank(*c.Blank)
		return nil
	}
	if b.encoding == dictionaryEncoding {
		if !slices.ContainsFunc(b.indices, func(i int32) bool { return indices == nil || indices[i] == unused }) {
			for i, index := range b.indices {
				b.indices[i] = indices[index]
			}
			return nil
		}
		if err := b.expand(r.reader.dictionary); err != nil {
			return err
		}
	}
	if c.Convert != nil {
		b.encoding = format.Plain
	}
	b.values, err = r.convert(b.values, c)
	return err
}

// expand replaces indices by values. It serves the rare writer that returns to
// its dictionary after leaving it, or does not declare it.
func (b *batch) expand(dictionary values) error {
	entries := slices.Collect(dictionary.all())
	for _, index := range b.indices {
		if b.values.add(entries[index]); len(b.values.data) > maxPageBytes {
			return errLargePage
		}
	}
	b.encoding, b.indices = format.Plain, b.indices[:0]
	return nil
}

func (r *Rewriter) convert(v values, c *Chunk) (_ values, err error) {
	if c.Convert == nil {
		return v, nil
	}
	r.converted = r.converted[:0]
	for value := range v.all() {
		if r.converted, err = c.Convert(r.converted, value); err != nil {
			return v, err
		}
	}
	return values{r.converted, c.To.width()}, nil
}
