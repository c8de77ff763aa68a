package plain_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/deltasync/deltasync/deltalog"
)

// shape is a field of a random table: what a file holds, and what became of it.
type shape struct {
	kind           deltalog.Kind
	name, stored   string
	id             int32
	optional       bool
	children       []*shape
	dropped, added bool

	leaf     leafType
	encoding encoding.Encoding
	distinct uint64
	list     listStyle
}

type listStyle int

const (
	standardList listStyle = iota
	arrayList              // the repeated field is the element, and is called "array"
	tupleList              // the same, called "<name>_tuple"
	bareList               // a repeated field without an annotation
)

// datum is a null, a primitive, a struct's fields, a list's elements, or a map's pairs.
type datum struct {
	null  bool
	value parquet.Value
	parts []datum
}

type leafType struct {
	node      parquet.Node
	typ       deltalog.Type
	value     func(uint64) parquet.Value
	encodings []encoding.Encoding
	// widen is set where the table's type is wider than the file's.
	widen func(parquet.Value) parquet.Value
}

var (
	anyEncoding     = []encoding.Encoding{&parquet.Plain, &parquet.RLEDictionary, &parquet.RLEDictionary}
	floatEncodings  = slices.Concat(anyEncoding, []encoding.Encoding{&parquet.ByteStreamSplit})
	integerEncoding = slices.Concat(floatEncodings, []encoding.Encoding{&parquet.DeltaBinaryPacked})
	arrayEncodings  = slices.Concat(anyEncoding, []encoding.Encoding{&parquet.DeltaByteArray, &parquet.DeltaLengthByteArray})
)

func int32Value(n uint64) parquet.Value { return parquet.Int32Value(int32(n)) }
func floatValue(n uint64) parquet.Value { return parquet.FloatValue(float32(int64(n)) / 7) }

var leafTypes = []leafType{
	{parquet.Leaf(parquet.BooleanType), typ(deltalog.Boolean), func(n uint64) parquet.Value {
		return parquet.BooleanValue(n&1 == 1)
	}, []encoding.Encoding{&parquet.Plain, &parquet.RLE}, nil},
	{parquet.Int(32), integer, int32Value, integerEncoding, nil},
	{parquet.Uint(32), decimal(20, 0), int32Value, anyEncoding, func(v parquet.Value) parquet.Value {
		return parquet.FixedLenByteArrayValue(binary.BigEndian.AppendUint32(make([]byte, 5), v.Uint32()))
	}},
	{parquet.Int(64), long, func(n uint64) parquet.Value { return parquet.Int64Value(int64(n)) }, integerEncoding, nil},
	{parquet.Leaf(parquet.Int96Type), typ(deltalog.Timestamp), func(n uint64) parquet.Value {
		return parquet.Int96Value(deprecated.Int96{uint32(n), uint32(n >> 52), 2_400_000 + uint32(n>>48)})
	}, anyEncoding, nil},
	{parquet.Leaf(parquet.FloatType), typ(deltalog.Float), floatValue, floatEncodings, nil},
	{parquet.Leaf(parquet.DoubleType), typ(deltalog.Double), func(n uint64) parquet.Value {
		return parquet.DoubleValue(float64(int64(n)) / 7)
	}, floatEncodings, nil},
	{parquet.String(), typ(deltalog.String), func(n uint64) parquet.Value {
		return parquet.ValueOf(strings.Repeat("é", int(n%3)) + fmt.Sprint(n)[:min(n%7, 1+n/100_000)])
	}, arrayEncodings, nil},
	{parquet.Decimal(2, 20, parquet.FixedLenByteArrayType(9)), decimal(20, 2), func(n uint64) parquet.Value {
		return parquet.FixedLenByteArrayValue([]byte{byte(int64(n) >> 63), byte(n >> 56), 0, 0, 0, 0, 0, byte(n >> 8), byte(n)})
	}, slices.Concat(floatEncodings, []encoding.Encoding{&parquet.DeltaByteArray}), nil},
	{parquet.Int(32), decimal(12, 2, integer), int32Value, integerEncoding, func(v parquet.Value) parquet.Value {
		return parquet.Int64Value(int64(v.Int32()) * 100)
	}},
	{parquet.Leaf(parquet.FloatType), typ(deltalog.Double, typ(deltalog.Float)), floatValue, floatEncodings, func(v parquet.Value) parquet.Value {
		return parquet.DoubleValue(float64(v.Float()))
	}},
}

type generator struct {
	*rand.Rand
	mapping deltalog.ColumnMapping
	lastID  int32
}

func pick[T any](g *generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g *generator) shape(depth int) *shape {
	s := &shape{optional: g.IntN(3) > 0}
	switch n := g.IntN(6); {
	case depth == 0 || n > 2:
		s.leaf, s.distinct = pick(g, leafTypes), pick(g, []uint64{1, 5, 200, 1 << 62})
		s.encoding = pick(g, s.leaf.encodings)
	case n == 0:
		s.kind, s.children = deltalog.Struct, g.fields(depth-1)
	case n == 1:
		s.kind, s.children = deltalog.Map, []*shape{g.shape(0), g.shape(depth - 1)}
		s.children[0].optional = false
	default:
		element := g.shape(depth - 1)
		s.kind, s.children, s.list = deltalog.Array, []*shape{element}, listStyle(g.IntN(4))
		if element.kind == deltalog.Array { // Only one of the two can be the repeated field.
			element.list = standardList
		}
		element.optional = element.optional && s.list == standardList
		s.optional = s.optional && s.list != bareList
	}
	return s
}

// fields swaps names around, drops some fields, and adds one that no file has.
func (g *generator) fields(depth int) []*shape {
	fields := make([]*shape, 1+g.IntN(3))
	names := g.Perm(len(fields))
	for i := range fields {
		s := g.shape(depth)
		g.lastID++
		s.id, s.name, s.stored = g.lastID, fmt.Sprint("f", i), fmt.Sprint("f", i)
		if g.mapping != deltalog.MappingNone {
			s.name, s.dropped = fmt.Sprint("f", names[i]), g.IntN(3) == 0
		}
		fields[i] = s
	}
	g.lastID++
	added := &shape{name: "new", stored: "col-new", id: g.lastID, optional: true, added: true, leaf: leafType{typ: long}}
	if g.IntN(2) == 0 {
		added.kind, added.children = deltalog.Array, []*shape{{optional: true, leaf: added.leaf}}
	}
	return append(fields, added)
}

func (g *generator) datum(s *shape) (d datum) {
	switch {
	case s.added || s.optional && g.IntN(4) == 0:
		d.null = true
	case s.kind == deltalog.Struct:
		d.parts = g.data(s.children)
	case s.kind == "":
		d.value = s.leaf.value(g.Uint64N(s.distinct) * 0x9E3779B97F4A7C15)
	default:
		for range g.IntN(4) {
			d.parts = append(d.parts, datum{parts: g.data(s.children)})
		}
	}
	return d
}

func (g *generator) data(shapes []*shape) (data []datum) {
	for _, s := range shapes {
		data = append(data, g.datum(s))
	}
	return data
}

func (g *generator) deltaType(s *shape) deltalog.Type {
	t := deltalog.Type{Kind: s.kind}
	switch s.kind {
	case "":
		return s.leaf.typ
	case deltalog.Array:
		t.Element = new(g.deltaType(s.children[0]))
	case deltalog.Map:
		t.Key, t.Value = new(g.deltaType(s.children[0])), new(g.deltaType(s.children[1]))
	default:
		for _, child := range s.children {
			f := mapped(child.name, child.stored, child.id, g.deltaType(child))
			if g.mapping == deltalog.MappingID {
				f.PhysicalName = "not in the file"
			}
			if !child.dropped {
				t.Fields = append(t.Fields, f)
			}
		}
	}
	return t
}

// legacyList annotates any group as a list.
type legacyList struct{ parquet.Group }

func (legacyList) Type() parquet.Type { return parquet.List(parquet.String()).Type() }

func (s *shape) node(name string) parquet.Node {
	var node parquet.Node
	switch {
	case s.kind == "":
		node = parquet.Encoded(s.leaf.node, s.encoding)
	case s.kind == deltalog.Struct:
		node = s.group()
	case s.kind == deltalog.Map:
		node = parquet.Map(s.children[0].node("key"), s.children[1].node("value"))
	case s.list == standardList:
		node = parquet.List(s.children[0].node("element"))
	case s.list == bareList:
		return parquet.Repeated(s.children[0].node(name))
	default:
		node = legacyList{parquet.Group{s.repeatedName(name): parquet.Repeated(s.children[0].node(""))}}
	}
	if s.optional {
		return parquet.Optional(node)
	}
	return node
}

func (s *shape) repeatedName(name string) string {
	if s.list == tupleList {
		return name + "_tuple"
	}
	return "array"
}

func (s *shape) group() parquet.Group {
	group := parquet.Group{}
	for _, child := range s.children {
		if !child.added {
			group[child.stored] = parquet.FieldID(child.node(child.stored), int(child.id))
		}
	}
	return group
}

// shredder stripes data into the columns of the source or, with forCopy, of the
// copy. It visits columns in their order in the file.
type shredder struct {
	forCopy bool
	emit    func(path string, v parquet.Value)
}

type position struct {
	path                        string
	repetition, definition, max int
}

func (h shredder) shred(s *shape, d datum, at position) {
	if s.optional && !d.null {
		at.definition++
	}
	switch {
	case s.kind == deltalog.Struct:
		h.fields(s, d, at)
	case s.kind != "":
		h.entries(s, d, at)
	case h.forCopy && s.leaf.widen != nil && !d.null:
		h.emit(at.path, s.leaf.widen(d.value).Level(at.repetition, at.definition, 0))
	default:
		h.emit(at.path, d.value.Level(at.repetition, at.definition, 0))
	}
}

func (h shredder) fields(s *shape, d datum, at position) {
	emptied := !slices.ContainsFunc(s.children, func(c *shape) bool { return !c.dropped && !c.added })
	for i, child := range s.children {
		if h.forCopy && child.dropped || child.added && (!h.forCopy || !emptied) {
			continue
		}
		part, next := datum{null: true}, at
		if !d.null {
			part = d.parts[i]
		}
		next.path += "." + child.stored
		if h.forCopy {
			next.path = at.path + "." + child.name
		}
		h.shred(child, part, next)
	}
}

func (h shredder) entries(s *shape, d datum, at position) {
	names := []string{".list.element"}
	if s.kind == deltalog.Map {
		names = []string{".key_value.key", ".key_value.value"}
	}
	for i, child := range s.children {
		next := position{at.path + names[i], at.repetition, at.definition, at.max + 1}
		if len(d.parts) == 0 {
			h.shred(child, datum{null: true}, next)
		}
		next.definition++
		for _, entry := range d.parts {
			h.shred(child, entry.parts[i], next)
			next.repetition = next.max
		}
	}
}
