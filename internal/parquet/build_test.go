package parquet

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/deltasync/deltasync/internal/testkit/seeded"
)

type builtRow struct {
	Flag  *bool       `parquet:"flag,optional"`
	Outer *builtOuter `parquet:"outer,optional"`
}

type builtOuter struct {
	Text  *string            `parquet:"text,optional"`
	Map   map[string]*string `parquet:"map,optional"`
	Inner *builtInner        `parquet:"inner,optional"`
}

type builtInner struct {
	Small *int32 `parquet:"small,optional"`
	Large *int64 `parquet:"large,optional"`
}

// buildRows ends a row group after each row that endsGroup picks.
func buildRows(rows []builtRow, endsGroup func(row int) bool) ([]byte, error) {
	var file bytes.Buffer
	b := NewBuilder(&file, format.Snappy)
	flag, outer := b.Root.Leaf("flag", Boolean), b.Root.Struct("outer")
	text, pairs, inner := outer.Leaf("text", Text), outer.Map("map"), outer.Struct("inner")
	small, large := inner.Leaf("small", Int32), inner.Leaf("large", Int64)
	setOuter := func(o *builtOuter) {
		outer.SetPresent()
		if o.Text != nil {
			text.SetString(*o.Text)
			text.SetString("a second value")
		}
		var keys []string
		for key := range o.Map {
			keys = append(keys, key)
		}
		pairs.SetMap(len(keys), func(i int) (string, string, bool) {
			if value := o.Map[keys[i]]; value != nil {
				return keys[i], *value, false
			}
			return keys[i], "", true
		})
		if o.Inner == nil {
			return
		}
		inner.SetPresent()
		if o.Inner.Small != nil {
			small.SetInt(int64(*o.Inner.Small))
		}
		if o.Inner.Large != nil {
			large.SetInt(*o.Inner.Large)
		}
	}
	for i, row := range rows {
		if row.Flag != nil {
			flag.SetBool(*row.Flag)
		}
		if row.Outer != nil {
			setOuter(row.Outer)
		}
		err := b.EndRow()
		if err == nil && endsGroup(i) {
			err = b.EndGroup()
		}
		if err != nil {
			return nil, err
		}
	}
	size, err := b.Close()
	if err == nil && size != int64(file.Len()) {
		err = fmt.Errorf("it says %d bytes, and wrote %d", size, file.Len())
	}
	return file.Bytes(), err
}

func checkBuilt(t rapid.TB, rows []builtRow, endsGroup func(row int) bool) {
	file, err := buildRows(rows, endsGroup)
	if err != nil {
		t.Fatal(err)
	}
	got, err := library.Read[builtRow](bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	if !cmp.Equal(got, rows, cmpopts.EquateEmpty()) {
		t.Fatal(cmp.Diff(got, rows, cmpopts.EquateEmpty()))
	}
}

func TestAnotherReaderReadsWhatIsBuilt(t *testing.T) {
	sparse := rapid.Custom(func(t *rapid.T) builtRow {
		row := rapid.Make[builtRow]().Draw(t, "row")
		if rapid.Bool().Draw(t, "null") {
			row.Outer = nil
		}
		if row.Outer != nil && rapid.Bool().Draw(t, "null inside") {
			row.Outer.Inner = nil
		}
		return row
	})
	seeded.Check(t, func(t *rapid.T) {
		groupRows := rapid.IntRange(1, 20).Draw(t, "rows of a group")
		checkBuilt(t, rapid.SliceOfN(sparse, 0, 40).Draw(t, "rows"), func(row int) bool { return row%groupRows == 0 })
	})
}

func TestBuildingManyPagesAndGroups(t *testing.T) {
	rows := make([]builtRow, 300)
	for i := range rows {
		long := strings.Repeat(fmt.Sprint(i%10), 100_000)
		if i%7 != 0 {
			rows[i].Outer = &builtOuter{Text: &long, Map: map[string]*string{"a": &long, "b": nil}}
		}
	}
	checkBuilt(t, rows, func(int) bool { return false })
}
