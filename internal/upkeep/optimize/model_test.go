package optimize_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
)

// leafType makes a value of a Delta type from a number, in each way that a file may store it.
type leafType struct {
	name string
	// forms starts with the usual one.
	forms []leafForm
	// compare holds a bound against a value. It is nil for a type without bounds.
	compare func(bound string, n int32) int
}

type leafForm struct {
	node  parquet.Node
	value func(n int32) parquet.Value
}

func int64Times(factor int64) func(int32) parquet.Value {
	return func(n int32) parquet.Value { return parquet.Int64Value(int64(n) * factor) }
}

func textOf(n int32) string {
	letters := []string{"a", "é", "\x7f", "\U0010FFFE", `"`, "\x00", "<"}
	u := uint32(n)
	return strings.Repeat(letters[u%7], int(u>>3%3)*15) + letters[u>>5%7] + letters[u>>8%7] + fmt.Sprint(u%1000)
}

func floatOf(n int32) float32 { return float32(n) / 7 }

func microsOf(n int32) int64 { return int64(n) * 1_000_003 }

func compareNumber(scale int64) func(string, int32) int {
	return func(bound string, n int32) int {
		r, _ := new(big.Rat).SetString(bound)
		return r.Cmp(big.NewRat(int64(n), scale))
	}
}

func compareFloat(bound string, n int32) int {
	f, _ := strconv.ParseFloat(bound, 64)
	return big.NewFloat(f).Cmp(big.NewFloat(float64(floatOf(n))))
}

func compareTime(layout string, of func(int32) time.Time) func(string, int32) int {
	return func(bound string, n int32) int {
		at, err := time.Parse(`"`+layout+`"`, bound)
		if err != nil {
			panic(err)
		}
		return at.Compare(of(n))
	}
}

func dayOf(n int32) time.Time { return time.Unix(int64(n%100_000)*86_400, 0) }

var (
	int32Form = leafForm{parquet.Int(32), parquet.Int32Value}
	floatForm = leafForm{parquet.Leaf(parquet.FloatType), func(n int32) parquet.Value { return parquet.FloatValue(floatOf(n)) }}
	dateForm  = leafForm{parquet.Date(), func(n int32) parquet.Value { return parquet.Int32Value(n % 100_000) }}
	textValue = func(n int32) parquet.Value { return parquet.ValueOf(textOf(n)) }
)

var leafTypes = []leafType{
	{"boolean", []leafForm{{parquet.Leaf(parquet.BooleanType), func(n int32) parquet.Value { return parquet.BooleanValue(n&1 == 1) }}}, func(bound string, n int32) int {
		return strings.Compare(bound, strconv.FormatBool(n&1 == 1))
	}},
	{"binary", []leafForm{{parquet.Leaf(parquet.ByteArrayType), textValue}}, nil},
	{"integer", []leafForm{int32Form}, compareNumber(1)},
	{"long", []leafForm{{parquet.Int(64), int64Times(1)}, int32Form}, compareNumber(1)},
	{"float", []leafForm{floatForm}, compareFloat},
	{"double", []leafForm{
		{parquet.Leaf(parquet.DoubleType), func(n int32) parquet.Value { return parquet.DoubleValue(float64(floatOf(n))) }},
		floatForm,
	}, compareFloat},
	{"decimal(14,2)", []leafForm{{parquet.Decimal(2, 14, parquet.Int64Type), int64Times(100)}, int32Form}, compareNumber(1)},
	{"decimal(38,3)", []leafForm{
		{parquet.Decimal(3, 38, parquet.FixedLenByteArrayType(16)), func(n int32) parquet.Value {
			sign := binary.BigEndian.AppendUint64(nil, uint64(int64(n)>>63))
			return parquet.FixedLenByteArrayValue(binary.BigEndian.AppendUint64(sign, uint64(int64(n)*10)))
		}},
		{parquet.Decimal(2, 12, parquet.Int64Type), int64Times(1)},
	}, compareNumber(100)},
	{"string", []leafForm{{parquet.String(), textValue}, {parquet.Leaf(parquet.ByteArrayType), textValue}}, func(bound string, n int32) int {
		var text string
		if err := json.Unmarshal([]byte(bound), &text); err != nil {
			panic(err)
		}
		return strings.Compare(text, textOf(n))
	}},
	{"date", []leafForm{dateForm}, compareTime(time.DateOnly, dayOf)},
	{"timestamp_ntz", []leafForm{
		{parquet.TimestampAdjusted(parquet.Microsecond, false), func(n int32) parquet.Value { return parquet.Int64Value(dayOf(n).UnixMicro()) }},
		dateForm,
	}, compareTime("2006-01-02T15:04:05.000", dayOf)},
	{"timestamp", []leafForm{
		{parquet.Timestamp(parquet.Microsecond), int64Times(microsOf(1))},
		{parquet.Timestamp(parquet.Nanosecond), int64Times(1000 * microsOf(1))},
		{parquet.Leaf(parquet.Int96Type), func(n int32) parquet.Value { return parquet.Int96Value(int96(microsOf(n))) }},
	}, compareTime("2006-01-02T15:04:05.000Z", func(n int32) time.Time { return time.UnixMicro(microsOf(n)) })},
}

func int96(micros int64) deprecated.Int96 {
	const day = 86_400_000_000
	days := int64(math.Floor(float64(micros) / day))
	nanos := (micros - days*day) * 1000
	return deprecated.Int96{uint32(nanos), uint32(nanos >> 32), uint32(days + 2_440_588)}
}

// column is a field of a random table or, with its second part, of one of its files.
type column struct {
	// kind is struct, array or map, or empty for a leaf.
	kind     string
	name     string
	id       int
	leaf     leafType
	distinct uint32
	children []*column
	// notNull is a field that the table declares so. A file may still store it as optional.
	notNull bool

	absent, required, bare bool
	form                   int
	encoding               encoding.Encoding
}

// datum is a null, a leaf's number, a struct's fields, or the entries of a list or map.
type datum struct {
	null  bool
	n     int32
	parts []datum
}

type generator struct {
	*rand.Rand
	lastID int
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) column(depth int) *column {
	g.lastID++
	c := &column{id: g.lastID, name: fmt.Sprintf("c%03d", g.lastID)}
	switch n := g.IntN(6); {
	case depth == 0 || n > 2:
		c.leaf, c.distinct = pick(g, leafTypes...), pick[uint32](g, 1, 5, 200, math.MaxUint32)
	case n == 0:
		c.kind, c.children = "array", []*column{g.column(depth - 1)}
	case n == 1:
		c.kind, c.children = "map", []*column{g.column(0), g.column(depth - 1)}
		c.children[0].required = true
	default:
		c.kind = "struct"
		for range 1 + g.IntN(3) {
			field := g.column(depth - 1)
			field.notNull = g.IntN(4) == 0
			c.children = append(c.children, field)
		}
	}
	return c
}

// stored chooses how one file holds a column.
func (g *generator) stored(c *column) *column {
	s := *c
	s.required, s.children = c.required || g.IntN(3) == 0, nil
	for _, child := range c.children {
		s.children = append(s.children, g.stored(child))
	}
	switch c.kind {
	case "":
		s.form, s.encoding = g.IntN(len(c.leaf.forms)), &parquet.Plain
		if c.leaf.name != "boolean" && g.IntN(2) == 0 {
			s.encoding = &parquet.RLEDictionary
		}
	case "array":
		s.children[0].bare = false // The format would take the list's wrapper for the element.
		s.bare = s.required && s.children[0].required && s.children[0].kind == "" && g.IntN(2) == 0
	case "struct":
		kept := pick(g, s.children...)
		for _, child := range s.children {
			child.absent = child != kept && !child.notNull && g.IntN(4) == 0
		}
	}
	return &s
}

// merged is how a merged file holds a column.
func (c *column) merged() *column {
	m := *c
	m.required, m.children = c.required || c.notNull, nil
	for _, child := range c.children {
		m.children = append(m.children, child.merged())
	}
	return &m
}

func (g *generator) datum(c *column) (d datum) {
	switch {
	case c.absent || !c.required && !c.notNull && g.IntN(4) == 0:
		d.null = true
	case c.kind == "":
		d.n = int32(g.Uint32N(c.distinct) * 0x9E3779B9)
	case c.kind == "struct":
		d = g.row(c)
	default:
		for range g.IntN(4) {
			d.parts = append(d.parts, g.row(c))
		}
	}
	return d
}

func (g *generator) row(c *column) (d datum) {
	for _, child := range c.children {
		d.parts = append(d.parts, g.datum(child))
	}
	return d
}

// deltaType returns the type's JSON. With mapping, each logical name differs from the stored one.
func (c *column) deltaType(mapped bool) string {
	switch c.kind {
	case "":
		return strconv.Quote(c.leaf.name)
	case "array":
		return fmt.Sprintf(`{"type":"array","containsNull":true,"elementType":%s}`, c.children[0].deltaType(mapped))
	case "map":
		return fmt.Sprintf(`{"type":"map","valueContainsNull":true,"keyType":%s,"valueType":%s}`,
			c.children[0].deltaType(mapped), c.children[1].deltaType(mapped))
	}
	var fields []string
	for _, f := range c.children {
		name, metadata := f.name, ""
		if mapped {
			name = "now " + name
			metadata = fmt.Sprintf(`"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":%q`, f.id, f.name)
		}
		const field = `{"name":%q,"type":%s,"nullable":%t,"metadata":{%s}}`
		fields = append(fields, fmt.Sprintf(field, name, f.deltaType(mapped), !f.notNull, metadata))
	}
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

// node gives each field's name a prefix.
func (c *column) node(prefix string) (n parquet.Node) {
	switch {
	case c.kind == "":
		n = parquet.Encoded(c.leaf.forms[c.form].node, c.encoding)
	case c.kind == "struct":
		n = c.group(prefix)
	case c.kind == "map":
		n = parquet.Map(c.children[0].node(prefix), c.children[1].node(prefix))
	case c.bare:
		return parquet.Repeated(c.children[0].node(prefix))
	default:
		n = parquet.List(c.children[0].node(prefix))
	}
	if c.required {
		return n
	}
	return parquet.Optional(n)
}

func (c *column) group(prefix string) parquet.Group {
	group := parquet.Group{}
	for _, child := range c.children {
		if !child.absent {
			group[prefix+child.name] = parquet.FieldID(child.node(prefix), child.id)
		}
	}
	return group
}

type levels struct{ repetition, definition, depth int }

// shred stripes a datum into columns, by their ids.
func (c *column) shred(d datum, at levels, columns map[int][]parquet.Value) {
	if c.absent {
		return
	}
	if !c.required && !d.null {
		at.definition++
	}
	switch c.kind {
	case "":
		var v parquet.Value
		if !d.null {
			v = c.leaf.forms[c.form].value(d.n)
		}
		columns[c.id] = append(columns[c.id], v.Level(at.repetition, at.definition, 0))
	case "struct":
		c.shredChildren(d, at, columns)
	default:
		if len(d.parts) == 0 {
			c.shredChildren(datum{null: true}, at, columns)
		}
		at.definition, at.depth = at.definition+1, at.depth+1
		for _, entry := range d.parts {
			c.shredChildren(entry, at, columns)
			at.repetition = at.depth
		}
	}
}

func (c *column) shredChildren(d datum, at levels, columns map[int][]parquet.Value) {
	for i, child := range c.children {
		child.shred(d.part(i), at, columns)
	}
}

func (d datum) part(i int) datum {
	if d.null {
		return d
	}
	return d.parts[i]
}

// stripes returns the values of each of a file's columns. Ids rise in the order of columns.
func (c *column) stripes(rows ...datum) (stripes [][]parquet.Value) {
	columns := map[int][]parquet.Value{}
	for _, row := range rows {
		c.shredChildren(row, levels{}, columns)
	}
	var ids []int
	for id := range columns {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	for _, id := range ids {
		stripes = append(stripes, columns[id])
	}
	return stripes
}
