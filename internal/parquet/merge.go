package parquet

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/internal/panics"
)

const (
	// A merged row group ends once it holds this much memory.
	groupBytes = 48 << 20
	// openPageBytes is shared by the pages that the columns are filling.
	openPageBytes = 24 << 20

	// A row group beyond any of these stays one of its own, and is never in memory whole.
	largeGroupBytes      = 16 << 20
	largeGroupPlainBytes = 48 << 20
	largeGroupRows       = 1 << 20

	// mergedBy has the form without which parquet-java ignores the bounds of strings.
	mergedBy = "deltasync version 1"
)

// Source is a file to be merged.
type Source struct {
	File *File
	// Deleted holds the positions of the rows to leave out.
	Deleted *roaring.Bitmap
	// Schema is equal to the merged schema. Holders maps each of its nodes to the node
	// of File.Schema that has its values. They agree in shape and, after Convert, in
	// type. A field of a struct that has no holder is null.
	Schema  *Node
	Holders map[*Node]*Node
	// Constants gives a top-level leaf that has no holder one value in every row, as a Converter would.
	Constants map[*Node][]byte
	// Sequences gives an optional top-level INT64 leaf a value in each row that has none.
	Sequences map[*Node]Sequence
}

// Merger writes the rows of several files, in order, into one. It decodes and
// encodes every value, since a file of many small row groups reads no faster than
// many files. After an error it is of no further use.
type Merger struct {
	out     counter
	columns []*mergedColumn
	footer  footer
	buffers *MergeBuffers
	// rows counts those of the row group that is being filled.
	rows int64
}

// NewMerger returns a merger that has written nothing yet.
func NewMerger(w io.Writer, schema *Node, codec format.CompressionCodec, buffers *MergeBuffers) *Merger {
	l := newLayout(schema)
	m := &Merger{buffers: buffers, out: counter{Writer: bufio.NewWriterSize(w, 64<<10)}}
	_, _ = m.out.Write([]byte(magic)) // It fits the buffer.
	byType := []format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}
	m.footer = footer{
		Version: 1, Schema: l.elements, CreatedBy: mergedBy,
		RowGroups: []rowGroup{}, ColumnOrders: slices.Repeat(byType, len(l.leaves)),
	}
	outer := outerLevels(nil, schema, 0)
	for i, each := range l.leaves {
		m.columns = append(m.columns, newMergedColumn(each, codec, outer[i], openPageBytes/len(l.leaves)))
	}
	buffers.lendPages(m.columns)
	return m
}

// outerLevels appends, for each leaf, the definition level at which it is present,
// or else the outermost list or map that holds it.
func outerLevels(levels []int32, n *Node, level int32) []int32 {
	if n.Optional {
		level++
	}
	if n.Shape != Struct {
		n.eachLeaf(func(*Node) { levels = append(levels, level) })
		return levels
	}
	for _, child := range n.Children {
		levels = outerLevels(levels, child, level)
	}
	return levels
}

// Marks returns the footer's keys that tell readers how to take dates and times.
func (f *File) Marks() map[string]string {
	marks := map[string]string{}
	for _, pair := range f.footer.KeyValues {
		if slices.Contains(keptKeys, pair.Key) {
			marks[pair.Key] = pair.Value
		}
	}
	return marks
}

// Expansion estimates how many times its own size a file takes in a merger's memory, if that held all of it.
func (f *File) Expansion() float64 {
	const entryBytes = 8 // a level and an index
	var decoded float64
	for _, group := range f.footer.RowGroups {
		for _, c := range group.Chunks {
			decoded += float64(c.Metadata.TotalUncompressedSize) + entryBytes*float64(c.Metadata.NumValues)
		}
	}
	return max(1, 2*decoded/float64(f.size))
}

// Append adds the rows of a file. Every column must have as many as the footer says.
func (m *Merger) Append(ctx context.Context, s Source) (err error) {
	defer panics.AsError(&err)
	return m.eachGroup(ctx, s, func(g *sourceGroup, file io.ReaderAt) error {
		if g.large() {
			return m.streamGroup(ctx, g)
		}
		return m.gatherGroup(ctx, g, file)
	})
}

// eachGroup notes what the footer says of each row group. Unless that is large, its bytes come with it.
func (m *Merger) eachGroup(ctx context.Context, s Source, do func(g *sourceGroup, file io.ReaderAt) error) error {
	feeds, err := feedsOf(s)
	if err != nil {
		return err
	}
	groups, spans, err := m.plan(s, feeds)
	if err != nil {
		return err
	}
	var file io.ReaderAt = bytes.NewReader(s.File.tail)
	if int64(len(s.File.tail)) < s.File.size {
		ahead := newReadAhead(ctx, s.File, requests(spans, copyBlockBytes, copyGapBytes))
		defer ahead.close()
		file = ahead
	}
	for _, g := range groups {
		for i, c := range m.columns {
			c.expected.add(s.File, g, &feeds[i])
		}
		data := file
		if ahead, remote := file.(*readAhead); remote && !g.large() {
			held := make([]byte, g.span.size())
			if _, err := ahead.ReadAt(held, g.span.start); err != nil {
				return err
			}
			data = window{bytes.NewReader(held), g.span.start}
		}
		if err := do(g, data); err != nil {
			return err
		}
	}
	return nil
}

// sourceGroup is a row group of a source that has rows left.
type sourceGroup struct {
	keptGroup
	file      *File
	positions *roaring.Bitmap
	feeds     []feed
	// span covers the chunks that are read, which have plainBytes before compression.
	span       span
	plainBytes int64
}

func (g *sourceGroup) large() bool {
	return g.span.size() > largeGroupBytes || g.plainBytes > largeGroupPlainBytes || g.NumRows > largeGroupRows
}

// plan checks and returns the row groups, and the bytes that will be read of the small ones.
func (m *Merger) plan(s Source, feeds []feed) (groups []*sourceGroup, spans []span, _ error) {
	for _, kept := range s.File.keptGroups(s.Deleted) {
		g := &sourceGroup{keptGroup: kept, positions: s.Deleted, feeds: feeds, span: span{start: math.MaxInt64}}
		g.file = s.File
		for i, f := range feeds {
			if f.source == nil {
				continue
			}
			if err := s.File.checkChunk(g.rowGroup, f.source); err != nil {
				return nil, nil, inColumn(m.columns[i].path, err)
			}
			stored := &g.Chunks[f.source.index].Metadata
			g.span = span{min(g.span.start, stored.span().start), max(g.span.end, stored.span().end)}
			g.plainBytes += min(stored.TotalUncompressedSize, math.MaxInt32)
		}
		g.span.start = min(g.span.start, g.span.end)
		groups = append(groups, g)
		if !g.large() {
			spans = append(spans, g.span)
		}
	}
	return groups, spans, nil
}

// gatherGroup adds a small row group to the one being filled, several columns at a time.
func (m *Merger) gatherGroup(ctx context.Context, g *sourceGroup, file io.ReaderAt) error {
	needsNew, err := m.needsNewGroup(ctx, g, file)
	if needsNew {
		_, err = m.Flush()
	}
	if err != nil {
		return err
	}
	err = m.eachColumn(func(w *mergeWorker, i int) error { return w.appendChunk(ctx, g, i, file) })
	if err != nil {
		return err
	}
	m.rows += g.NumRows - g.deleted
	if m.groupIsFull(longDictionaryBytes) {
		_, err = m.Flush()
	}
	return err
}

func (m *Merger) groupIsFull(dictionaryBytes int) bool {
	held := 0
	for _, c := range m.columns {
		if len(c.dictionary.entries.data) >= dictionaryBytes {
			return true
		}
		held += c.heldBytes()
	}
	return held >= groupBytes
}

// window is a part of a file that is in memory.
type window struct {
	data  *bytes.Reader
	start int64
}

func (w window) ReadAt(p []byte, offset int64) (int, error) { return w.data.ReadAt(p, offset-w.start) }

// eachColumn works on the columns side by side.
func (m *Merger) eachColumn(do func(w *mergeWorker, i int) error) error {
	var next atomic.Int64
	work := func() (err error) {
		defer panics.AsError(&err)
		w := m.buffers.take()
		for i := int(next.Add(1)) - 1; i < len(m.columns); i = int(next.Add(1)) - 1 {
			if err := w.on(m.columns[i], func() error { return do(w, i) }); err != nil {
				return err
			}
		}
		m.buffers.put(w)
		return nil
	}
	var group errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(m.columns), maxMergeWorkers) {
		group.Go(work)
	}
	return group.Wait()
}

// Size estimates the bytes of the file if it ended here. It errs on the high
// side, by counting values that are not compressed yet.
func (m *Merger) Size() int64 {
	size := m.out.offset
	for _, c := range m.columns {
		size += int64(c.pages.size + len(c.dictionary.entries.data))
		size += int64(len(c.writer.page.values.data) + len(c.writer.page.indices)*c.writer.indexWidth/8)
	}
	return size
}

// Flush ends the row group, and returns the bytes that the file has so far.
func (m *Merger) Flush() (int64, error) {
	if m.rows == 0 {
		return m.out.offset, nil
	}
	err := m.eachColumn(func(w *mergeWorker, _ int) error { return w.column.endPage() })
	if err != nil {
		return 0, err
	}
	group := rowGroup{NumRows: m.rows, FileOffset: m.out.offset}
	w := m.buffers.take()
	for _, c := range m.columns {
		if err := m.writeChunk(w, c, &group); err != nil {
			return 0, err
		}
	}
	m.buffers.put(w)
	m.endGroup(group)
	return m.out.offset, nil
}

// writeChunk writes what a column still holds of a row group.
func (m *Merger) writeChunk(w *mergeWorker, c *mergedColumn, group *rowGroup) error {
	if err := w.on(c, func() error { return c.drain(&m.out) }); err != nil {
		return err
	}
	written, err := c.endChunk(m.rows)
	if err != nil {
		return err
	}
	group.add(written, c.path, m.out.offset-written.TotalCompressedSize)
	return nil
}

func (m *Merger) endGroup(group rowGroup) {
	m.footer.RowGroups = append(m.footer.RowGroups, group)
	m.footer.NumRows += m.rows
	m.rows = 0
}

// Summary describes a merged file.
type Summary struct {
	Rows, Bytes int64
	// Leaves has every leaf of the schema.
	Leaves map[*Node]LeafSummary
}

// LeafSummary describes the values of a column.
type LeafSummary struct {
	// Bounded is false if there is no value, a NaN, or no order, as for INT96.
	Bounded bool
	// Min and Max are as PLAIN has them, without a length. Of a value over MaxBoundBytes they have one byte more.
	Min, Max []byte
	// Nulls counts the rows that lack the leaf, or else the outermost list or map that holds it.
	Nulls int64
}

// Close ends the file. Marks are as File.Marks gives them. It gives ErrDamaged unless the
// nulls and bounds of each column agree with the footers of the sources.
func (m *Merger) Close(marks map[string]string) (_ *Summary, err error) {
	defer panics.AsError(&err)
	if _, err := m.Flush(); err != nil {
		return nil, err
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	return m.end(marks)
}

func (m *Merger) check() error {
	for _, c := range m.columns {
		if err := c.expected.check(c); err != nil {
			return inColumn(c.path, err)
		}
	}
	return nil
}

// end writes the footer.
func (m *Merger) end(marks map[string]string) (*Summary, error) {
	for _, key := range keptKeys {
		if value, ok := marks[key]; ok {
			m.footer.KeyValues = append(m.footer.KeyValues, format.KeyValue{Key: key, Value: value})
		}
	}
	if err := m.out.writeFooter(&m.footer); err != nil {
		return nil, err
	}
	m.buffers.keepPages(m.columns)
	s := &Summary{Rows: m.footer.NumRows, Bytes: m.out.offset, Leaves: map[*Node]LeafSummary{}}
	for _, c := range m.columns {
		b := c.bounds
		s.Leaves[c.Node] = LeafSummary{Bounded: b.known && !b.abandoned, Min: b.min, Max: b.max, Nulls: c.nulls}
	}
	return s, nil
}
