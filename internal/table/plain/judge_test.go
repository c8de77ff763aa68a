package plain_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

// The copiers have no store, so any I/O would panic.
func TestJudgeByTheLogAlone(t *testing.T) {
	whole := deltalog.File{Path: "a"}
	for name, c := range map[string]struct {
		copier *plain.Copier
		file   deltalog.File
		want   *plain.Misread
	}{
		"ordinary":        {unmapped(field("a", long)), whole, nil},
		"vector":          {unmapped(), named, &plain.Misread{Cause: plain.DeletionVectors, Detail: "2 deleted rows", Mendable: true}},
		"empty vector":    {unmapped(), deltalog.File{Path: "a", DeletionVector: &deltalog.DeletionVector{}}, nil},
		"names agree":     {byName(9, mapped("ID", "id", 1, long)), whole, nil},
		"integer to long": {unmapped(field("a", typ(deltalog.Long, integer))), whole, nil},
		"byte to integer": {unmapped(field("a", typ(deltalog.Integer, typ(deltalog.Byte)))), whole, nil},
		"more digits":     {unmapped(field("a", decimal(18, 2, decimal(5, 2)))), whole, nil},
		"nested field named": {byName(2, mapped("s", "s", 1, arrayOf(structOf(mapped("x", "y", 2, long))))), whole,
			&plain.Misread{Cause: plain.ColumnMapping, Detail: `column "s.element.x" is stored as "y"`, Column: "s.element.x", Mendable: true}},
		"hidden name": {unmapped(), deltalog.File{Path: "a/_b.parquet"},
			&plain.Misread{Cause: plain.HiddenName, Detail: `its name starts with "_" or "."`, Mendable: true}},
		"hidden folder": {unmapped(), deltalog.File{Path: "_a/b.parquet"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, c.copier.JudgeLog(c.file)); diff != "" || c.copier.ReadsFooters() {
				t.Errorf("got ReadsFooters %v, and (-want +got):\n%s", c.copier.ReadsFooters(), diff)
			}
			if n := testing.AllocsPerRun(10, func() { c.copier.JudgeLog(whole) }); n > 0 {
				t.Errorf("judging takes %v allocations", n)
			}
		})
	}
}

func TestJudgeByTheFooter(t *testing.T) {
	const none, byID = deltalog.MappingNone, deltalog.MappingID
	price, huge, a := decimal(12, 2, integer), decimal(25, 2, decimal(5, 2)), mapped("a", "a", 1, long)
	withID := func(id int) parquet.Node { return parquet.FieldID(parquet.Int(64), id) }
	for name, c := range map[string]struct {
		mapping deltalog.ColumnMapping
		column  deltalog.Field
		file    parquet.Group
		want    string
	}{
		"written before widening": {none, field("a", price), parquet.Group{"A": parquet.Int(64)},
			`type widening: column "a" is stored as long, and is now decimal(12,2)`},
		"written after widening": {none, field("a", price), parquet.Group{"a": parquet.Decimal(2, 12, parquet.Int64Type)}, ""},
		"written in between":     {none, field("a", price), parquet.Group{"a": parquet.Decimal(2, 10, parquet.Int64Type)}, ""},
		"a larger scale": {none, field("a", decimal(7, 4, decimal(5, 2))), parquet.Group{"a": parquet.Decimal(2, 5, parquet.Int32Type)},
			`type widening: column "a" is stored as decimal(5,2), and is now decimal(7,4)`},
		"past 64 bits, from an integer": {none, field("a", huge), parquet.Group{"a": parquet.Decimal(2, 5, parquet.Int32Type)},
			`type widening: column "a" is stored as decimal(5,2), and is now decimal(25,2)`},
		"past 64 bits, from bytes": {none, field("a", huge), parquet.Group{"a": parquet.Decimal(2, 5, parquet.FixedLenByteArrayType(3))}, ""},
		"column not yet there":     {none, field("a", price), parquet.Group{"b": parquet.Int(32)}, ""},
		"in a list": {none, field("a", arrayOf(typ(deltalog.TimestampNTZ, typ(deltalog.Date)))), parquet.Group{"a": parquet.List(parquet.Date())},
			`type widening: column "a.element" is stored as date, and is now timestamp_ntz`},
		"id and name agree": {byID, a, parquet.Group{"a": withID(1), "dropped": withID(2)}, ""},
		"id under another name": {byID, a, parquet.Group{"a": withID(2), "b": withID(1)},
			`column mapping: column "a" is stored as "b"`},
		"name of a dropped column": {byID, a, parquet.Group{"a": withID(2)},
			`column mapping: column "a" shares its name with a stored field that lacks its id`},
		"struct of dropped fields": {byID, mapped("s", "s", 1, structOf(mapped("y", "y", 3, long))),
			parquet.Group{"s": parquet.FieldID(parquet.Group{"x": withID(2)}, 1)},
			`column mapping: column "s" holds only fields that were dropped, and would be read as NULL`},
		"struct with one field left": {byID, mapped("s", "s", 1, structOf(mapped("y", "y", 3, long))),
			parquet.Group{"s": parquet.FieldID(parquet.Group{"x": withID(2), "y": withID(3)}, 1)}, ""},
		"row of dropped columns": {byID, a, parquet.Group{"dropped": withID(2)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTable(t, write(t, c.file, nil))
			copier := newCopier(s, c.mapping, 2, c.column)
			misread, err := copier.JudgeFooter(t.Context(), s.file)
			check(t, err)
			var got string
			if misread != nil {
				got = string(misread.Cause) + ": " + misread.Detail
			}
			if got != c.want || s.reads.Load() != 1 || !copier.ReadsFooters() {
				t.Errorf("got %q in %d reads, want %q in one", got, s.reads.Load(), c.want)
			}
			if _, err := copier.JudgeFooter(t.Context(), deltalog.File{Path: "gone"}); !errors.Is(err, storage.ErrNotFound) {
				t.Errorf("a missing file gave %v", err)
			}
		})
	}
}

func TestAStructWithNoFieldThatEnginesAskForIsCopiedWithStandIns(t *testing.T) {
	hidden, y := mapped("a-b", "a-b", 2, long), mapped("y", "y", 3, long)
	stored := parquet.Group{"s": parquet.Optional(parquet.Group{"a-b": parquet.Int(64)})}
	rows := []parquet.Row{{parquet.Int64Value(7).Level(0, 1, 0)}, {parquet.NullValue().Level(0, 0, 0)}}
	for name, c := range map[string]struct {
		mapping deltalog.ColumnMapping
		fields  []deltalog.Field
	}{
		"left out":            {deltalog.MappingNone, []deltalog.Field{hidden, y}},
		"left out and mapped": {deltalog.MappingName, []deltalog.Field{hidden, y}},
		"not in the schema":   {deltalog.MappingNone, []deltalog.Field{y}},
	} {
		t.Run(name, func(t *testing.T) {
			s, column := newTable(t, write(t, stored, rows)), mapped("s", "s", 1, structOf(c.fields...))
			misread, err := newCopier(s, c.mapping, 3, column).JudgeFooter(t.Context(), s.file)
			if err != nil || misread == nil || misread.Column != "s" || !misread.Mendable || !misread.Retypes {
				t.Fatalf("got %+v, %v", misread, err)
			}
			copied := open(t, s.copy(t, c.mapping, column))
			leaf, found := copied.Schema().Lookup("s", "y")
			if !found {
				t.Fatalf("the copy has %s", copied.Schema())
			}
			values := readColumn(t, copied, leaf.ColumnIndex)
			if len(values) != 2 || values[0].DefinitionLevel() != 1 || values[1].DefinitionLevel() != 0 {
				t.Errorf("got %+v, want a struct of nulls and a null", values)
			}
		})
	}
}

func TestAColumnIsJudgedThoughAFieldOfTheSameDottedNameIsLeftOut(t *testing.T) {
	s := newTable(t, write(t, parquet.Group{"s.a-b": parquet.Date()}, nil))
	columns := []deltalog.Field{field("s.a-b", long), field("s", structOf(field("a-b", long), field("y", long)))}
	misread, err := newCopier(s, deltalog.MappingNone, 0, columns...).JudgeFooter(t.Context(), s.file)
	if err != nil || misread == nil || misread.Column != "s.a-b" {
		t.Errorf("got %+v, %v", misread, err)
	}
}
