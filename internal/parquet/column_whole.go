package parquet

import "github.com/parquet-go/parquet-go/format"

// Bool returns a row's boolean, and false if it is null.
func (c *Column) Bool(row int64) bool {
	if !c.hasValue(row) {
		return false
	}
	if c.field.Type.V != format.Boolean || c.repeated() {
		c.fail(Damaged("it does not hold single booleans"))
		return false
	}
	return c.value[0] != 0
}

// Plain returns a row's value of any type as PLAIN encodes it, with a whole byte
// for a boolean and no length before a string. It is false for null, and in a list.
func (c *Column) Plain(row int64) ([]byte, bool) {
	if !c.hasValue(row) || c.repeated() {
		return nil, false
	}
	return c.value, true
}

// Items is List, but tells null from empty: only a null string is nil, and a null list is not present.
func (c *Column) Items(row int64) (items [][]byte, present bool) {
	if c == nil {
		return nil, false
	}
	if c.text == nil {
		c.text = []byte{}
	}
	c.seek(row)
	present = c.row == row && c.level+1 >= c.field.itemLevel
	return c.List(row), present
}

// SameNulls reports whether a row group's statistics give two columns as many nulls as each other.
func (f *File) SameNulls(group int, a, b []string) bool {
	nulls := func(path []string) int64 {
		found := f.columnsUnder(path)
		if len(found) != 1 {
			return -1
		}
		stats := f.footer.RowGroups[group].Chunks[found[0].index].Metadata.Statistics
		if stats == nil || !stats.NullCount.Valid {
			return -1
		}
		return stats.NullCount.V
	}
	return nulls(a) >= 0 && nulls(a) == nulls(b)
}
