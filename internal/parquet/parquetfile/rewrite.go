package parquetfile

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/internal/parquet/column"
)

// keptKeys are the footer's keys that tell readers how to take dates and times.
// The others may describe the old schema, or quote dropped data.
var keptKeys = []string{
	"org.apache.spark.version", "org.apache.spark.timeZone",
	"org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96",
	"writer.time.zone", "writer.date.proleptic", "writer.zone.conversion.legacy",
}

// Rewrite writes a file with the columns of f.Schema, less the rows at the deleted
// positions. Chunks that keep all their rows and values are not decoded.
func (f *File) Rewrite(ctx context.Context, w io.Writer, deleted *roaring.Bitmap) error {
	c := &copying{
		file: f, layout: newLayout(f.Schema), deleted: deleted,
		source: newReadAhead(ctx, f.read, f.size), out: counter{Writer: bufio.NewWriterSize(w, 64<<10)},
	}
	defer c.source.close()
	groups, err := c.plan()
	if err != nil {
		return err
	}
	if _, err := c.out.Write([]byte(magic)); err != nil {
		return err
	}
	out := c.newFooter()
	for _, group := range groups {
		written, err := c.writeGroup(ctx, group)
		if err != nil {
			return err
		}
		out.RowGroups = append(out.RowGroups, written)
		out.NumRows += written.NumRows
	}
	return c.writeFooter(out)
}

// copying is the state of one Rewrite.
type copying struct {
	file     *File
	layout   *layout
	deleted  *roaring.Bitmap
	source   *readAhead
	out      counter
	rewriter column.Rewriter
}

type counter struct {
	*bufio.Writer
	offset int64
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.offset += int64(n)
	return n, err
}

// keptGroup is a row group of the source that has rows left.
type keptGroup struct {
	*rowGroup
	firstRow, deleted int64
}

// plan checks the chunks that will be read, and announces them.
func (c *copying) plan() ([]keptGroup, error) {
	var groups []keptGroup
	var row int64
	for i := range c.file.footer.RowGroups {
		g := keptGroup{rowGroup: &c.file.footer.RowGroups[i], firstRow: row}
		row += g.NumRows
		g.deleted = int64(c.deleted.CardinalityInRange(uint64(min(g.firstRow, math.MaxUint32+1)), uint64(min(row, math.MaxUint32+1))))
		if g.deleted == g.NumRows {
			continue
		}
		for _, l := range c.layout.leaves {
			chunk := &g.Chunks[l.source.index]
			if err := c.file.check(chunk, l.source, g.NumRows); err != nil {
				return nil, l.wrap(err)
			}
			c.source.want(chunk.Metadata.Start(), chunk.Metadata.TotalCompressedSize)
		}
		groups = append(groups, g)
	}
	return groups, nil
}

func (f *File) check(c *chunk, s *source, rows int64) error {
	m := &c.Metadata
	switch {
	case c.FilePath != "":
		return column.Unsupported("its values are in another file")
	case m.Start() < int64(len(magic)) || m.TotalCompressedSize <= 0 || m.TotalCompressedSize > f.size-m.Start():
		return column.Damaged("a chunk lies outside the file")
	case m.Type != s.element.Type.V:
		return column.Damaged("a chunk holds %s, and the schema says %s", m.Type, s.element.Type.V)
	case m.NumValues < rows || m.NumValues > rows && s.levels.Repetition == 0:
		return column.Damaged("a chunk has %d values for %d rows", m.NumValues, rows)
	}
	return nil
}

func (l leaf) wrap(err error) error {
	return fmt.Errorf("column %q: %w", strings.Join(l.path, "."), err)
}

func (c *copying) writeGroup(ctx context.Context, g keptGroup) (rowGroup, error) {
	out := rowGroup{Chunks: make([]chunk, len(c.layout.leaves)), NumRows: g.NumRows - g.deleted, FileOffset: c.out.offset}
	for i, l := range c.layout.leaves {
		start := c.out.offset
		m, err := c.writeChunk(ctx, g, l)
		if err != nil {
			return out, l.wrap(err)
		}
		if m.Path = l.path; m.DataPageOffset > 0 {
			m.DictionaryPageOffset = start
		}
		m.DataPageOffset += start
		out.Chunks[i] = chunk{FileOffset: start, Metadata: m}
		out.TotalByteSize += m.TotalUncompressedSize
		out.TotalCompressedSize += m.TotalCompressedSize
	}
	return out, nil
}

// writeChunk returns offsets that count from the chunk's start.
func (c *copying) writeChunk(ctx context.Context, g keptGroup, l leaf) (column.Metadata, error) {
	m := g.Chunks[l.source.index].Metadata
	if g.deleted > 0 || l.Convert != nil || l.blank != nil {
		return c.rewriter.Rewrite(ctx, &c.out, &column.Chunk{
			Source: c.source, Metadata: &m, FirstRow: g.firstRow, Rows: g.NumRows,
			From: columnOf(l.source.element, l.source.levels), To: l.column,
			Deleted: c.deleted, Convert: l.Convert, Blank: l.blank,
		})
	}
	start := m.Start()
	m.DataPageOffset, m.DictionaryPageOffset = m.DataPageOffset-start, 0
	if m.Statistics != nil && !c.file.keepsOrder(l.source) {
		m.Statistics = &column.Statistics{NullCount: m.Statistics.NullCount}
	}
	return m, c.source.copyTo(&c.out, start, m.TotalCompressedSize)
}

// keepsOrder reports whether a column's bounds mean in the copy what they meant
// in the source. An order that is newer than this code cannot be written down.
func (f *File) keepsOrder(s *source) bool {
	orders := f.footer.ColumnOrders
	return len(orders) == 0 || s.index < len(orders) && orders[s.index].Value != nil
}

// newFooter keeps the name of the source's writer, since readers work around
// the faults of some, and its pages live on.
func (c *copying) newFooter() *footer {
	source := &c.file.footer
	out := &footer{Version: source.Version, Schema: c.layout.elements, RowGroups: []rowGroup{}, CreatedBy: source.CreatedBy}
	for _, pair := range source.KeyValues {
		if slices.Contains(keptKeys, pair.Key) {
			out.KeyValues = append(out.KeyValues, pair)
		}
	}
	if len(source.ColumnOrders) > 0 {
		out.ColumnOrders = slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(c.layout.leaves))
	}
	return out
}

func (c *copying) writeFooter(f *footer) error {
	encoded, err := column.Encode(f)
	if err != nil {
		return err
	}
	encoded = binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded)))
	if _, err := c.out.Write(append(encoded, magic...)); err != nil {
		return err
	}
	return c.out.Flush()
}
