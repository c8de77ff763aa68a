package plain

import (
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

// family groups the stored types whose values are of one kind.
type family uint8

const (
	// opaque is a group, or an annotation that does not go with its physical type.
	opaque family = iota
	booleans
	integers
	floats
	decimals
	dates
	timesOfDay
	timestamps
	byteStrings
	uuids
	nulls
)

const (
	millisPerSecond = 1_000
	microsPerSecond = 1_000_000
	nanosPerSecond  = 1_000_000_000
)

// storedType is what a file's footer says of a column.
type storedType struct {
	family   family
	physical format.Type
	// length is that of a fixed-length array.
	length int
	// isBare says that the physical type has no annotation.
	isBare bool
	// name is Delta's, where Delta has such a type.
	name string

	// bits is set for integers and floats.
	bits     int
	unsigned bool
	// precision and scale are set for decimals.
	precision, scale int
	// perSecond is the unit of a timestamp, and local says that it is no instant.
	perSecond int64
	local     bool
}

var bareTypes = map[format.Type]storedType{
	format.Boolean:           {family: booleans, name: "boolean"},
	format.Int32:             {family: integers, name: "integer", bits: 32},
	format.Int64:             {family: integers, name: "long", bits: 64},
	format.Int96:             {family: timestamps, name: "INT96 timestamp"},
	format.Float:             {family: floats, name: "float", bits: 32},
	format.Double:            {family: floats, name: "double", bits: 64},
	format.ByteArray:         {family: byteStrings, name: "binary"},
	format.FixedLenByteArray: {family: byteStrings, name: "fixed-length binary"},
}

var (
	groupNames   = map[parquet.Shape]string{parquet.Struct: "a struct", parquet.List: "a list", parquet.Map: "a map"}
	integerNames = map[int]string{8: "byte", 16: "short", 32: "integer", 64: "long"}
)

func typeOf(n *parquet.Node) storedType {
	if n.Shape != parquet.Leaf {
		return storedType{name: groupNames[n.Shape]}
	}
	return leafType(n.Type)
}

func leafType(e format.SchemaElement) storedType {
	t, valid := bareTypes[e.Type.V], true
	annotation := parquet.Annotation(e)
	if annotation != nil {
		t, valid = annotatedType(annotation, e)
	}
	if !valid {
		t = storedType{name: fmt.Sprintf("%s on %s", t.name, e.Type.V)}
	}
	t.physical, t.isBare = e.Type.V, annotation == nil
	if t.physical == format.FixedLenByteArray {
		t.length = int(e.TypeLength.V)
	}
	return t
}

// annotatedType also says whether the format allows the annotation on that physical type.
func annotatedType(annotation format.LogicalTypeValue, e format.SchemaElement) (_ storedType, valid bool) {
	is32, is64, isFixed := e.Type.V == format.Int32, e.Type.V == format.Int64, e.Type.V == format.FixedLenByteArray
	isBytes := isFixed || e.Type.V == format.ByteArray
	switch a := annotation.(type) {
	case *format.IntType:
		t := storedType{family: integers, bits: int(a.BitWidth), unsigned: !a.IsSigned}
		t.name = integerNames[t.bits]
		if t.unsigned {
			t.name = fmt.Sprintf("unsigned %d-bit integer", t.bits)
		}
		return t, is32 && t.bits <= 32 || is64 && t.bits == 64
	case *format.DecimalType:
		t := storedType{family: decimals, precision: int(a.Precision), scale: int(a.Scale)}
		t.name = fmt.Sprintf("decimal(%d,%d)", t.precision, t.scale)
		return t, (is32 || is64 || isBytes) && 0 <= t.scale && t.scale <= min(t.precision, maxStoredScale)
	case *format.Float16Type:
		return storedType{family: floats, name: "16-bit float", bits: 16}, isFixed && e.TypeLength.V == 2
	case *format.DateType:
		return storedType{family: dates, name: "date"}, is32
	case *format.TimeType:
		return storedType{family: timesOfDay, name: "time of day"}, is32 || is64
	case *format.TimestampType:
		t := storedType{family: timestamps, name: "timestamp", perSecond: perSecond(a.Unit), local: !a.IsAdjustedToUTC}
		return t, is64 && t.perSecond > 0
	case *format.UUIDType:
		return storedType{family: uuids, name: "UUID"}, isFixed && e.TypeLength.V == 16
	case *format.NullType:
		return storedType{family: nulls, name: "the null type"}, true
	case *format.StringType, *format.EnumType, *format.JsonType:
		return storedType{family: byteStrings, name: "string"}, isBytes
	}
	return storedType{family: byteStrings, name: "annotated binary"}, isBytes
}

// maxStoredScale is that of Arrow's widest decimal.
const maxStoredScale = 76

func perSecond(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return millisPerSecond
	case *format.MicroSeconds:
		return microsPerSecond
	case *format.NanoSeconds:
		return nanosPerSecond
	}
	return 0
}

// usual returns the type in which Spark stores a declared one.
func usual(declared deltalog.Type) storedType { return leafType(parquetType(declared)) }

func (t storedType) String() string { return t.name }

func (t storedType) inInteger() bool { return t.physical == format.Int32 || t.physical == format.Int64 }

// isDelta reports whether a Delta writer may have stored a number or a date so.
func (t storedType) isDelta() bool {
	return t.family == integers && !t.unsigned || t.family == floats && t.bits > 16 ||
		t.family == decimals && t.precision <= maxPrecision || t.family == dates
}

// differsFrom reports whether a column is in another of Delta's number or date types.
func (t storedType) differsFrom(declared deltalog.Type) bool {
	return t.isDelta() && t.name != usual(declared).name
}

// bare returns the physical type without its annotation.
func (t storedType) bare() storedType { return leafType(annotated(t.physical, nil)) }

// countsAs reports whether a table declares the count of a date or a time in place of
// its meaning, as it must for the units that Delta lacks.
func (t storedType) countsAs(declared deltalog.Type) bool {
	isTemporal := t.family == dates || t.family == timesOfDay || t.family == timestamps
	return isTemporal && t.inInteger() && usual(declared).physical == t.physical &&
		(declared.Kind == deltalog.Integer || declared.Kind == deltalog.Long)
}

// holdsDays reports whether a column can be one of dates. Spark takes a bare INT32 for one.
func (t storedType) holdsDays(declared deltalog.Type) bool {
	isInteger := t.family == integers && t.bits == 32 && !t.unsigned
	return t.family == dates || isInteger && declared.Kind == deltalog.Date
}
