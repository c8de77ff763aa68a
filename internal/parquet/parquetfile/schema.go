package parquetfile

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/internal/parquet/column"
)

// maxDepth keeps levels within a byte: a step down adds at most one.
const maxDepth = 250

// Shape says what a node's children are.
type Shape uint8

// The shapes of a node.
const (
	Leaf   Shape = iota
	Struct       // its fields
	List         // the element
	Map          // the key and, nearly always, the value
)

// Node is a column or something nested in one. The many ways to spell a list or
// a map are resolved, so that no name carries a meaning and any may be changed.
type Node struct {
	Name string
	// ID is the field id, or zero.
	ID       int32
	Shape    Shape
	Optional bool
	Children []*Node
	// Type holds the physical type and the annotations of a leaf or a struct.
	Type format.SchemaElement
	// Convert, if set, turns the values of a leaf into values of its new Type.
	Convert column.Converter

	// levels are those of an entry in which the node is present.
	levels column.Levels
	// source is the column that a leaf is read from.
	source *source
	// blank says that a leaf is always null, as a field of a struct at these levels.
	// Its source only tells where that struct is present.
	blank *column.Levels
}

func optional(l column.Levels) column.Levels {
	return column.Levels{Definition: l.Definition + 1, Repetition: l.Repetition}
}

func repeated(l column.Levels) column.Levels {
	return column.Levels{Definition: l.Definition + 1, Repetition: l.Repetition + 1}
}

// source is a column of the original file.
type source struct {
	index   int
	element format.SchemaElement
	levels  column.Levels
}

// Blank replaces the fields of a struct by new ones that are always null, and
// keeps which of its own values are null. The new fields must be Optional.
func (n *Node) Blank(fields []*Node) {
	var witness *source
	n.eachLeaf(func(leaf *Node) {
		if witness == nil || leaf.levels.Repetition < witness.levels.Repetition {
			witness = leaf.source
		}
	})
	if witness == nil {
		return // A file without columns is copied as one.
	}
	n.Children = fields
	n.eachLeaf(func(leaf *Node) { leaf.source, leaf.blank = witness, &n.levels })
}

func (n *Node) eachLeaf(visit func(*Node)) {
	if n.Shape == Leaf {
		visit(n)
	}
	for _, child := range n.Children {
		child.eachLeaf(visit)
	}
}

// group is an element of the footer's schema, with the elements under it.
type group struct {
	format.SchemaElement
	children []group
}

func (g group) is(r format.FieldRepetitionType) bool { return g.RepetitionType.V == r }

// parseSchema returns the root, and the number of columns under it.
func parseSchema(elements []format.SchemaElement) (*Node, int, error) {
	root, rest, err := nest(elements, 0)
	if err != nil {
		return nil, 0, err
	}
	if len(rest) > 0 {
		return nil, 0, column.Damaged("its schema has %d elements outside the root", len(rest))
	}
	var r resolver
	n := &Node{Name: root.Name, Shape: Struct}
	n.Children = r.fields(root.children, column.Levels{})
	return n, r.leaves, r.err
}

func nest(elements []format.SchemaElement, depth int) (g group, rest []format.SchemaElement, err error) {
	if len(elements) == 0 {
		return g, nil, column.Damaged("its schema ends too soon")
	}
	if depth > maxDepth {
		return g, nil, column.Unsupported("its schema is more than %d levels deep", maxDepth)
	}
	g.SchemaElement, rest = elements[0], elements[1:]
	for range g.NumChildren.V {
		var child group
		if child, rest, err = nest(rest, depth+1); err != nil {
			return g, nil, err
		}
		g.children = append(g.children, child)
	}
	return g, rest, nil
}

// resolver applies the format's backward-compatibility rules. It visits leaves
// in file order, and keeps the first fault that it meets.
type resolver struct {
	leaves int
	err    error
}

func (r *resolver) fields(groups []group, parent column.Levels) []*Node {
	nodes := make([]*Node, len(groups))
	for i, g := range groups {
		switch {
		case g.is(format.Repeated): // a list that has no annotation
			element := r.value(g, repeated(parent))
			element.ID = 0
			nodes[i] = &Node{Name: g.Name, ID: g.FieldID, Shape: List, Children: []*Node{element}, levels: parent}
		case g.is(format.Optional):
			nodes[i] = r.value(g, optional(parent))
			nodes[i].Optional = true
		case g.is(format.Required):
			nodes[i] = r.value(g, parent)
		default:
			nodes[i] = &Node{}
			r.fail(g, "has no known repetition")
		}
	}
	return nodes
}

// value resolves one occurrence of g, whose repetition the caller has counted.
func (r *resolver) value(g group, at column.Levels) *Node {
	n := &Node{Name: g.Name, ID: g.FieldID, levels: at}
	switch n.Shape = shapeOf(g); {
	case n.Shape == Leaf:
		if !isPhysicalType(g.SchemaElement) {
			r.fail(g, "has neither fields nor a known type")
		}
		n.Type, n.source = g.SchemaElement, &source{r.leaves, g.SchemaElement, at}
		r.leaves++
	case n.Shape == Struct:
		n.Type.LogicalType = g.LogicalType
		n.Children = r.fields(g.children, at)
	case len(g.children) != 1 || !g.children[0].is(format.Repeated):
		r.fail(g, "is a list or map without one repeated field")
	case n.Shape == List && isElement(g.children[0], g.Name):
		n.Children = []*Node{r.value(g.children[0], repeated(at))}
	default:
		n.Children = r.fields(g.children[0].children, repeated(at))
		if len(n.Children) == 0 || len(n.Children) > 2 {
			r.fail(g, "is a map without a key and a value")
		}
	}
	return n
}

func (r *resolver) fail(g group, reason string) {
	if r.err == nil {
		r.err = column.Damaged("its field %q %s", g.Name, reason)
	}
}

func shapeOf(g group) Shape {
	if len(g.children) == 0 {
		return Leaf
	}
	switch Annotation(g.SchemaElement).(type) {
	case *format.ListType:
		return List
	case *format.MapType:
		return Map
	}
	return Struct
}

// isElement reports whether the repeated field of a list is the element itself,
// as in older files, and not a wrapper around it.
func isElement(repeated group, list string) bool {
	return len(repeated.children) != 1 || repeated.children[0].is(format.Repeated) ||
		repeated.Name == "array" || repeated.Name == list+"_tuple"
}

func isPhysicalType(e format.SchemaElement) bool {
	if e.Type.V == format.FixedLenByteArray {
		return e.TypeLength.V > 0
	}
	return e.Type.Valid && e.Type.V >= format.Boolean && e.Type.V <= format.ByteArray
}

// Annotation returns the logical type of an element, also where an older writer
// gave only a converted type. It is nil if there is none.
func Annotation(e format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	switch t := e.ConvertedType.V; t {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &format.StringType{}
	case deprecated.List:
		return &format.ListType{}
	case deprecated.Map, deprecated.MapKeyValue:
		return &format.MapType{}
	case deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{BitWidth: 8 << (t - deprecated.Int8), IsSigned: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (t - deprecated.Uint8)}
	}
	return nil
}
