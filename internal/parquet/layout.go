package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// layout is the schema of a copy. It spells every list and map in the standard
// way, which adds only required fields and so leaves the levels in pages valid.
type layout struct {
	elements []format.SchemaElement
	leaves   []leaf
}

// leaf is a column of a copy.
type leaf struct {
	*Node
	path   []string
	column columnType
}

func newLayout(root *Node) *layout {
	top := format.SchemaElement{Name: root.Name, NumChildren: thrift.New(int32(len(root.Children)))}
	l := &layout{elements: []format.SchemaElement{top}}
	for _, child := range root.Children {
		l.add(child, child.Name, nil, Levels{})
	}
	return l
}

func (l *layout) add(n *Node, name string, path []string, at Levels) {
	path = append(slices.Clip(path), name)
	e := n.Type
	e.Name, e.FieldID, e.RepetitionType = name, n.ID, thrift.New(format.Required)
	if n.Optional {
		e.RepetitionType.Set(format.Optional)
		at = at.below(format.Optional)
	}
	switch n.Shape {
	case Leaf:
		e.NumChildren.Reset()
		l.elements = append(l.elements, e)
		l.leaves = append(l.leaves, leaf{n, path, columnOf(e, at)})
	case Struct:
		e.NumChildren.Set(int32(len(n.Children)))
		l.elements = append(l.elements, e)
		for _, child := range n.Children {
			l.add(child, child.Name, path, at)
		}
	case List:
		e.LogicalType.Value, e.ConvertedType = &format.ListType{}, thrift.New(deprecated.List)
		l.addRepeated(e, n, "list", []string{"element"}, path, at)
	case Map:
		e.LogicalType.Value, e.ConvertedType = &format.MapType{}, thrift.New(deprecated.Map)
		l.addRepeated(e, n, "key_value", []string{"key", "value"}, path, at)
	}
}

func (l *layout) addRepeated(e format.SchemaElement, n *Node, wrapper string, names, path []string, at Levels) {
	e.NumChildren.Set(1)
	l.elements = append(l.elements, e, format.SchemaElement{
		Name: wrapper, RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New(int32(len(n.Children))),
	})
	for i, child := range n.Children {
		l.add(child, names[i], append(path, wrapper), at.below(format.Repeated))
	}
}

func columnOf(e format.SchemaElement, at Levels) columnType {
	return columnType{Type: e.Type.V, Length: int(e.TypeLength.V), Order: orderOf(e), Levels: at}
}

// orderOf leaves unordered whatever it is not sure of.
func orderOf(e format.SchemaElement) Order {
	isArray := e.Type.V == format.ByteArray || e.Type.V == format.FixedLenByteArray
	isInteger := e.Type.V == format.Int32 || e.Type.V == format.Int64
	switch t := Annotation(e).(type) {
	case nil, *format.StringType:
		switch {
		case e.Type.V == format.Int96 || t == nil && e.ConvertedType.Valid:
			return unordered
		case isArray:
			return unsignedOrder
		}
		return signedOrder
	case *format.IntType:
		if isInteger && t.IsSigned {
			return signedOrder
		} else if isInteger {
			return unsignedOrder
		}
	case *format.DecimalType, *format.DateType, *format.TimestampType, *format.TimeType:
		if isInteger || e.Type.V == format.FixedLenByteArray {
			return signedOrder
		}
	}
	return unordered
}
