package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// pastEnd is the row of a column that has ended or failed.
const pastEnd = math.MaxInt64

// Column reads one column of a scan. Rows must be asked for in rising order,
// and a result is valid until the next call.
//
// In BenchmarkScan it reads a million files 9 times as fast as parquet-go's row
// reader, and columns of nulls 30 times as fast as its page reader. That page
// reader is 1.4 times as fast on bare values, but does not put rows together,
// and allocates whatever a damaged page claims.
type Column struct {
	field  *field
	scan   *Scan
	chunk  *Metadata
	reader reader

	// The current entry: its row, its definition level, and its value if it has one.
	row   int64
	level uint8
	value []byte

	// What follows is nulls more rows like this one, or the batch from entry at.
	nulls int64
	batch batch
	at    int
	// dictionary is the reader's, split into values.
	dictionary [][]byte
	// present counts the rows so far that have the top-level field.
	present int64

	items [][]byte
	text  []byte
}

// Next moves to the next row that has the column's top-level field.
func (c *Column) Next() (row int64, ok bool) {
	for c != nil && c.row != pastEnd {
		c.seek(c.row + 1)
		if c.row == pastEnd || c.scan.err != nil {
			break
		}
		if c.level >= c.field.topLevel {
			return c.row, true
		}
		c.seek(c.row + c.nulls)
	}
	return 0, false
}

// Bytes returns a row's string, and false if it is null.
func (c *Column) Bytes(row int64) ([]byte, bool) {
	if !c.hasValue(row) {
		return nil, false
	}
	if c.field.Type.V != format.ByteArray || c.repeated() {
		c.fail(Damaged("it does not hold single strings"))
		return nil, false
	}
	return c.value, true
}

// String is a copy of Bytes, and empty for null.
func (c *Column) String(row int64) string {
	b, _ := c.Bytes(row)
	return string(b)
}

// Int returns a row's integer, and false if it is null.
func (c *Column) Int(row int64) (int64, bool) {
	switch {
	case !c.hasValue(row):
		return 0, false
	case c.field.Type.V == format.Int32 && !c.repeated():
		return int64(int32(binary.LittleEndian.Uint32(c.value))), true
	case c.field.Type.V == format.Int64 && !c.repeated():
		return int64(binary.LittleEndian.Uint64(c.value)), true
	}
	c.fail(Damaged("it does not hold single integers"))
	return 0, false
}

// List returns a row's strings. A null one is empty, as is a null list.
func (c *Column) List(row int64) [][]byte {
	if c == nil {
		return nil
	}
	c.items, c.text = c.items[:0], c.text[:0]
	for c.seek(row); c.row == row; c.advance() {
		isValue := c.level == c.field.levels.Definition
		switch {
		case len(c.items) >= maxListItems || len(c.text) > maxListBytes:
			c.fail(Damaged("a list is absurdly long"))
		case isValue && (c.field.Type.V != format.ByteArray || !c.repeated()):
			c.fail(Damaged("it does not hold lists of strings"))
		case isValue:
			// Copied, because the list may go on in the next page.
			start := len(c.text)
			c.text = append(c.text, c.value...)
			c.items = append(c.items, c.text[start:])
		case c.level >= c.field.itemLevel && c.repeated():
			c.items = append(c.items, nil)
		}
	}
	return c.items
}

// Defined reports whether a row has anything below the top-level field on the
// way to this column, such as an empty list.
func (c *Column) Defined(row int64) bool {
	if c == nil {
		return false
	}
	c.seek(row)
	return c.row == row && c.level > c.field.topLevel
}

func (c *Column) repeated() bool { return c.field.levels.Repetition > 0 }

func (c *Column) hasValue(row int64) bool {
	if c == nil {
		return false
	}
	c.seek(row)
	return c.row == row && c.level == c.field.levels.Definition
}

func (c *Column) seek(row int64) {
	for c.row < row {
		if c.nulls == 0 {
			c.advance()
			continue
		}
		n := min(c.nulls, row-c.row)
		c.row, c.nulls = c.row+n, c.nulls-n
	}
}

// advance moves to the next entry.
func (c *Column) advance() {
	switch {
	case c.nulls > 0:
		c.row, c.nulls = c.row+1, c.nulls-1
	case c.at < c.batch.entries:
		c.takeEntry()
	case c.scan.err != nil:
		c.row = pastEnd
	case c.row != pastEnd:
		if err := c.refill(); err != nil {
			c.fail(err)
		}
	}
}

// refill moves to the first entry of the next run of nulls or the next batch.
func (c *Column) refill() error {
	more, err := c.reader.more(c.scan.ctx)
	switch {
	case err != nil:
		return err
	case !more && c.row != c.scan.group.NumRows-1:
		return Damaged("it has fewer rows than its row group")
	case !more:
		c.row = pastEnd
		return nil
	}
	level, rows := c.reader.skipNulls()
	if rows > 0 {
		c.level, c.nulls = uint8(level), int64(rows-1)
		c.startRows(int64(rows))
		return nil
	}
	b, err := c.reader.next()
	if err != nil {
		return err
	}
	if c.dictionary == nil && len(b.indices) > 0 {
		c.dictionary = slices.AppendSeq(make([][]byte, 0, c.reader.dictionarySize), c.reader.dictionary.all())
	}
	c.batch, c.at = *b, 0
	c.takeEntry()
	return nil
}

func (c *Column) takeEntry() {
	b, at := &c.batch, c.at
	c.at++
	if len(b.definition) > 0 {
		c.level = uint8(b.definition[at])
	}
	switch {
	case c.level != c.field.levels.Definition:
	case b.encoding == dictionaryEncoding:
		c.value, b.indices = c.dictionary[b.indices[0]], b.indices[1:]
	default:
		c.value = b.values.cut()
	}
	if len(b.repetition) == 0 || b.repetition[at] == 0 {
		c.startRows(1)
	} else if c.row < 0 || c.level < c.field.itemLevel {
		c.fail(Damaged("its repetition levels are corrupt"))
	}
}

// startRows moves to the first of n rows at the current level.
func (c *Column) startRows(n int64) {
	if c.level >= c.field.topLevel {
		c.present += n
	}
	c.row++
	if n > c.scan.group.NumRows-c.row {
		c.fail(Damaged("it has more rows than its row group"))
	}
}

func (c *Column) fail(err error) {
	c.row, c.nulls, c.batch.entries = pastEnd, 0, 0
	// Headers have no checksum, so an unknown codec or encoding is most likely damage.
	if reason, ok := errors.AsType[unsupportedError](err); ok {
		err = Damaged("%s", reason)
	}
	if errors.Is(err, ErrDamaged) {
		err = inColumn(c.field.path, err)
	}
	if c.scan.err == nil {
		c.scan.err = err
	}
}
