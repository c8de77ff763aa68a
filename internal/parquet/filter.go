package parquet

import (
	"math"

	"github.com/RoaringBitmap/roaring/v2"
)

// filter takes deleted rows out of a chunk's batches, and counts its rows.
type filter struct {
	deleted roaring.IntPeekable
	// upcoming is the first deleted row after the current one.
	upcoming int64
	// row is the file's row that the last entry belonged to, and gone its fate.
	row  int64
	gone bool

	positions []int32
}

func (f *filter) reset(deleted *roaring.Bitmap, firstRow int64) {
	*f = filter{upcoming: math.MaxInt64, row: firstRow - 1, positions: f.positions}
	if firstRow <= math.MaxUint32 {
		f.deleted = deleted.Iterator()
		f.deleted.AdvanceIfNeeded(uint32(firstRow))
		f.advance()
	}
}

func (f *filter) advance() {
	f.upcoming = math.MaxInt64
	if f.deleted.HasNext() {
		f.upcoming = int64(f.deleted.Next())
	}
}

func (f *filter) apply(b *batch, column Levels) {
	f.positions = f.positions[:0]
	if len(b.repetition) == 0 {
		first := f.row + 1
		f.row += int64(b.entries)
		for ; f.upcoming <= f.row; f.advance() {
			f.positions = append(f.positions, int32(f.upcoming-first))
		}
	}
	for i, level := range b.repetition {
		if level == 0 {
			f.row++
			f.gone = f.row == f.upcoming
			if f.gone {
				f.advance()
			}
		}
		if f.gone {
			f.positions = append(f.positions, int32(i))
		}
	}
	b.remove(f.positions, int32(column.Definition))
}

// remove takes out the entries at ascending positions, which it overwrites.
func (b *batch) remove(positions []int32, defined int32) {
	if len(positions) == 0 {
		return
	}
	entries := b.entries
	b.entries -= len(positions)
	b.repetition = without(b.repetition, positions)
	if b.present == entries {
		b.definition = b.definition[:min(len(b.definition), b.entries)]
	} else {
		b.definition, positions = withoutLevels(b.definition, positions, defined)
	}
	b.present -= len(positions)
	if b.encoding == dictionaryEncoding {
		b.indices = without(b.indices, positions)
	} else {
		b.values.remove(positions)
	}
}

func without(s, positions []int32) []int32 {
	if len(s) == 0 || len(positions) == 0 {
		return s
	}
	to := int(positions[0])
	for i, position := range positions {
		end := len(s)
		if i+1 < len(positions) {
			end = int(positions[i+1])
		}
		to += copy(s[to:], s[position+1:end])
	}
	return s[:to]
}

// withoutLevels also returns which values go with the entries.
func withoutLevels(levels, positions []int32, defined int32) (kept, values []int32) {
	values = positions[:0]
	var from, to, nulls int32
	for _, position := range positions {
		for _, level := range levels[from:position] {
			levels[to] = level
			to++
			nulls += int32(uint32(level-defined) >> 31)
		}
		if levels[position] == defined {
			values = append(values, position-nulls)
		} else {
			nulls++
		}
		from = position + 1
	}
	return append(levels[:to], levels[from:]...), values
}

// blank turns the entries of a column under a struct into those of a field of
// that struct that is always null: one for each time the struct is there or not.
func (b *batch) blank(parent Levels) {
	// The new field may have levels of a kind that the old column lacks.
	b.definition = append(b.definition, make([]int32, b.entries-len(b.definition))...)
	b.repetition = append(b.repetition, make([]int32, b.entries-len(b.repetition))...)
	n := 0
	for i, level := range b.repetition {
		if level <= int32(parent.Repetition) {
			b.repetition[n], b.definition[n] = level, min(b.definition[i], int32(parent.Definition))
			n++
		}
	}
	b.entries, b.definition, b.repetition = n, b.definition[:n], b.repetition[:n]
	b.present, b.indices, b.values.data = 0, b.indices[:0], nil
}
