package convert

import (
	"strconv"

	"github.com/parquet-go/jsonlite"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
)

// columns holds the fields that statistics can be about, by physical name.
type columns map[string]*column

type column struct {
	id    int32
	delta deltalog.Type
	// fields is set for a struct.
	fields columns
}

// measurable leaves out lists and maps, whose nulls Delta and Iceberg count differently.
func measurable(fields []deltalog.Field, converted []spec.Field) columns {
	byName := map[string]spec.Field{}
	for _, f := range converted {
		byName[f.Name] = f
	}
	found := columns{}
	for _, f := range fields {
		switch to := byName[f.Name]; to.Type.Kind {
		case "", spec.List, spec.Map:
		case spec.Struct:
			found[f.PhysicalName] = &column{fields: measurable(f.Type.Fields, to.Type.Fields)}
		default:
			found[f.PhysicalName] = &column{id: to.ID, delta: f.Type}
		}
	}
	return found
}

// Metrics converts a file's statistics, which may be absent or damaged. What it returns never
// hides a row: whatever is in doubt is left out. Thinned says that rows of the file are deleted.
func (t *Table) Metrics(stats string, thinned bool) (spec.PackedMetrics, error) {
	var m spec.Metrics
	parsed, err := jsonlite.Parse(stats)
	if err != nil {
		return m.Pack()
	}
	// After a deletion, counts may be of the rows before it or after. Bounds hold either way.
	tight := member(parsed, "tightBounds")
	if !thinned && (tight == nil || tight.Kind() != jsonlite.False) {
		t.measured.addCounts(&m, member(parsed, "nullCount"))
	}
	t.measured.addBounds(&m, member(parsed, "minValues"), member(parsed, "maxValues"))
	return m.Pack()
}

func (cs columns) addCounts(m *spec.Metrics, counts *jsonlite.Value) {
	if !isObject(counts) {
		return
	}
	for name, count := range counts.Object {
		switch c := cs[name]; {
		case c == nil:
		case c.fields != nil:
			c.fields.addCounts(m, count)
		case count.Kind() == jsonlite.Number:
			if n, err := strconv.ParseInt(count.String(), 10, 64); err == nil && n >= 0 {
				m.Nulls = append(m.Nulls, spec.Count{ID: c.id, Count: n})
			}
		}
	}
}

func (cs columns) addBounds(m *spec.Metrics, minima, maxima *jsonlite.Value) {
	if !isObject(minima) {
		return
	}
	for name, least := range minima.Object {
		c, most := cs[name], member(maxima, name)
		switch {
		case c == nil || most == nil:
		case c.fields != nil:
			c.fields.addBounds(m, least, most)
		default:
			lower, upper := bound(c.delta, least, below), bound(c.delta, most, above)
			if len(lower) > 0 && len(upper) > 0 && kinds[c.delta.Kind].Compare(lower, upper) <= 0 {
				m.Lower = append(m.Lower, spec.Bound{ID: c.id, Value: lower})
				m.Upper = append(m.Upper, spec.Bound{ID: c.id, Value: upper})
			}
		}
	}
}

func isObject(v *jsonlite.Value) bool { return v != nil && v.Kind() == jsonlite.Object }

func member(object *jsonlite.Value, name string) *jsonlite.Value {
	if !isObject(object) {
		return nil
	}
	return object.Lookup(name)
}
