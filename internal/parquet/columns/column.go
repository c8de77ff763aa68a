package columns

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/parquet-go/parquet-go/format"
)

const (
	maxListItems = 1 << 20
	maxListBytes = 64 << 20
	// pastEnd is the row of a column that has ended or failed.
	pastEnd = math.MaxInt64
)

// Column reads one column of a scan. Rows must be asked for in rising order,
// and a result is valid until the next call.
type Column struct {
	leaf  *Leaf
	scan  *Scan
	pages pages

	// The current entry. Its value, if it has one, is in pages.values.
	row   int64
	level uint32

	// inPage and unread count the entries left in this page and in later ones.
	inPage, unread int64
	// present counts the rows so far that have the top-level field.
	present int64

	items [][]byte
	text  []byte
}

func (l *Leaf) name() string { return strings.Join(l.path, ".") }

// Next moves to the next row that has the column's top-level field.
func (c *Column) Next() (row int64, ok bool) {
	if c == nil {
		return 0, false
	}
	for c.row != pastEnd {
		if c.seek(c.row + 1); c.row == pastEnd || c.scan.err != nil {
			break
		}
		if c.level >= c.leaf.topLevel {
			return c.row, true
		}
		c.skipNulls(pastEnd)
	}
	return 0, false
}

// Bytes returns a row's string, and false if it is null.
func (c *Column) Bytes(row int64) ([]byte, bool) {
	if !c.hasValue(row) {
		return nil, false
	}
	if c.leaf.kind != format.ByteArray || c.leaf.Repeated() {
		c.fail(damaged("it does not hold single strings"))
		return nil, false
	}
	return c.pages.values.bytes, true
}

// String is a copy of Bytes, and empty for null.
func (c *Column) String(row int64) string {
	b, _ := c.Bytes(row)
	return string(b)
}

// Int returns a row's integer, and false if it is null.
func (c *Column) Int(row int64) (int64, bool) {
	if !c.hasValue(row) {
		return 0, false
	}
	if c.leaf.kind == format.ByteArray || c.leaf.Repeated() {
		c.fail(damaged("it does not hold single integers"))
		return 0, false
	}
	return c.pages.values.integer, true
}

// List returns a row's strings. A null one is empty, as is a null list.
func (c *Column) List(row int64) [][]byte {
	if c == nil {
		return nil
	}
	c.items, c.text = c.items[:0], c.text[:0]
	for c.seek(row); c.row == row; c.advance() {
		switch {
		case len(c.items) >= maxListItems || len(c.text) > maxListBytes:
			c.fail(damaged("a list is absurdly long"))
		case c.level == c.leaf.valueLevel && (c.leaf.kind != format.ByteArray || !c.leaf.Repeated()):
			c.fail(damaged("it does not hold lists of strings"))
		case c.level == c.leaf.valueLevel:
			// Copied, because the list may go on in the next page.
			start := len(c.text)
			c.text = append(c.text, c.pages.values.bytes...)
			c.items = append(c.items, c.text[start:])
		case c.level >= c.leaf.itemLevel && c.leaf.Repeated():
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
	return c.row == row && c.level > c.leaf.topLevel
}

func (c *Column) hasValue(row int64) bool {
	if c == nil {
		return false
	}
	c.seek(row)
	return c.row == row && c.level == c.leaf.valueLevel
}

func (c *Column) seek(row int64) {
	for c.row < row {
		if row-c.row > 1 {
			c.skipNulls(row - 1)
		}
		c.advance()
	}
}

// skipNulls steps at once over a run of rows like the current one, if it has no
// value, but not beyond a row. Most columns of a checkpoint are such runs.
func (c *Column) skipNulls(limit int64) {
	p := &c.pages
	if c.inPage == 0 || c.level == c.leaf.valueLevel {
		return
	}
	n := min(limit-c.row, c.inPage, c.scan.group.Rows-1-c.row, p.definitions.repeats(c.level), p.repetitions.repeats(0))
	p.definitions.left -= n
	p.repetitions.left -= n
	c.inPage -= n
	c.row += n
	if c.level >= c.leaf.topLevel {
		c.present += n
	}
}

func (c *Column) advance() {
	if c.inPage == 0 && !c.turnPage() {
		return
	}
	p := &c.pages
	c.inPage--
	c.level = p.definitions.next()
	repetition := p.repetitions.next()
	if repetition == 0 {
		c.row++
		if c.level >= c.leaf.topLevel {
			c.present++
		}
	} else if repetition > c.leaf.maxRepetition || c.row < 0 || c.level < c.leaf.itemLevel {
		c.fail(damaged("its repetition levels are corrupt"))
		return
	}
	switch {
	case c.level > c.leaf.valueLevel:
		c.fail(damaged("its definition levels are corrupt"))
	case c.row >= c.scan.group.Rows:
		c.fail(damaged("it has more rows than its row group"))
	case c.level == c.leaf.valueLevel && !p.values.next():
		c.fail(damaged("its values are corrupt"))
	}
}

// turnPage loads the next page that has entries, or else ends the column.
func (c *Column) turnPage() bool {
	for c.row != pastEnd && c.inPage == 0 {
		switch {
		case c.scan.err != nil:
			c.row = pastEnd
		case c.pages.values.leftOver():
			c.fail(damaged("a page has more values than rows"))
		case c.unread == 0 && c.row != c.scan.group.Rows-1:
			c.fail(damaged("it has fewer rows than its row group"))
		case c.unread == 0:
			c.row = pastEnd
		default:
			c.loadPage()
		}
	}
	return c.row != pastEnd
}

func (c *Column) loadPage() {
	entries, err := c.pages.next(c.leaf)
	if err == nil && (entries < 0 || entries > c.unread) {
		err = damaged("a page claims %d values", entries)
	}
	if err != nil {
		c.fail(err)
		return
	}
	c.inPage, c.unread = entries, c.unread-entries
}

func (c *Column) fail(err error) {
	c.row, c.inPage = pastEnd, 0
	if errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("column %q: %w", c.leaf.name(), err)
	}
	if c.scan.err == nil {
		c.scan.err = err
	}
}
