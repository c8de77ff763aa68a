package plain_test

import (
	"testing"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
)

func TestOutgrows(t *testing.T) {
	field := func(name, physical string, kind deltalog.Kind) deltalog.Field {
		return deltalog.Field{Name: name, PhysicalName: physical, Type: deltalog.Type{Kind: kind}}
	}
	a, b := field("a", "a", deltalog.Integer), field("b", "b", deltalog.String)
	for name, tc := range map[string]struct {
		after []deltalog.Field
		want  bool
	}{
		"moved and added":         {[]deltalog.Field{b, field("c", "c", deltalog.Date), a}, false},
		"dropped":                 {[]deltalog.Field{a}, false},
		"widened to long":         {[]deltalog.Field{field("a", "a", deltalog.Long), b}, false},
		"widened to double":       {[]deltalog.Field{field("a", "a", deltalog.Double), b}, true},
		"renamed":                 {[]deltalog.Field{field("z", "a", deltalog.Integer), b}, true},
		"dropped and added again": {[]deltalog.Field{field("a", "col-3", deltalog.Integer), b}, true},
	} {
		for where, schema := range map[string]func([]deltalog.Field) deltalog.Schema{
			"columns": func(fields []deltalog.Field) deltalog.Schema { return deltalog.Schema{Columns: fields} },
			"fields in an array": func(fields []deltalog.Field) deltalog.Schema {
				list := field("list", "list", deltalog.Array)
				list.Type.Element = &deltalog.Type{Kind: deltalog.Struct, Fields: fields}
				return deltalog.Schema{Columns: []deltalog.Field{list}}
			},
		} {
			if got := plain.Outgrows(schema([]deltalog.Field{a, b}), schema(tc.after)); got != tc.want {
				t.Errorf("%s %s: got %v", where, name, got)
			}
		}
	}
}
