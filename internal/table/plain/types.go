package plain

import (
	"math"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

// The most digits that a decimal stored as an integer has.
const (
	int32Digits = 9
	int64Digits = 18
)

// engineWidens reports whether Trino's Hive connector was measured to read a file
// that holds one type right under a table that declares the other. Some changes
// pass a full scan and go wrong only under a WHERE, which consults the file's
// statistics: a larger scale loses rows, and a decimal that has outgrown 64 bits
// fails unless the file stores it as bytes.
func engineWidens(from, to deltalog.Type, storedAsBytes bool) bool {
	switch from.Kind {
	case deltalog.Decimal:
		sameForm := storedAsBytes || from.Precision > int64Digits || to.Precision <= int64Digits
		return to.Kind == deltalog.Decimal && from.Scale == to.Scale && from.Precision <= to.Precision && sameForm
	case to.Kind:
		return true
	case deltalog.Byte, deltalog.Short, deltalog.Integer:
		isWhole := to.Kind == deltalog.Decimal && to.Scale == 0 && to.Precision <= int64Digits
		return isWhole || to.Kind == deltalog.Short || to.Kind == deltalog.Integer || to.Kind == deltalog.Long
	case deltalog.Float:
		return to.Kind == deltalog.Double
	}
	return false
}

// typeOf returns the type that a node holds, as far as widening tells types apart.
func typeOf(n *parquet.Node) deltalog.Type {
	if n.Shape != parquet.Leaf {
		return deltalog.Type{Kind: "a group"}
	}
	physical := n.Type.Type.V
	switch t := parquet.Annotation(n.Type).(type) {
	case *format.DecimalType:
		return deltalog.Type{Kind: deltalog.Decimal, Precision: int(t.Precision), Scale: int(t.Scale)}
	case *format.IntType:
		return integerType(t)
	case *format.DateType:
		return deltalog.Type{Kind: deltalog.Date}
	case *format.TimestampType:
		// No column is widened to or from a timestamp with a zone.
		return deltalog.Type{Kind: deltalog.TimestampNTZ}
	case *format.NullType:
		return deltalog.Type{Kind: deltalog.Void}
	}
	return deltalog.Type{Kind: unannotatedKinds[physical]}
}

var unannotatedKinds = map[format.Type]deltalog.Kind{
	format.Boolean:           deltalog.Boolean,
	format.Int32:             deltalog.Integer,
	format.Int64:             deltalog.Long,
	format.Int96:             deltalog.TimestampNTZ,
	format.Float:             deltalog.Float,
	format.Double:            deltalog.Double,
	format.ByteArray:         deltalog.Binary,
	format.FixedLenByteArray: deltalog.Binary,
}

// integerType gives an unsigned integer the next wider type, as Spark does.
func integerType(t *format.IntType) deltalog.Type {
	bits := int(t.BitWidth)
	if !t.IsSigned {
		bits *= 2
	}
	switch {
	case bits <= 8:
		return deltalog.Type{Kind: deltalog.Byte}
	case bits <= 16:
		return deltalog.Type{Kind: deltalog.Short}
	case bits <= 32:
		return deltalog.Type{Kind: deltalog.Integer}
	case bits <= 64:
		return deltalog.Type{Kind: deltalog.Long}
	}
	return deltalog.Type{Kind: deltalog.Decimal, Precision: 20}
}

// parquetType returns the usual Parquet form of a primitive type, and the type
// that is always null for any other.
func parquetType(t deltalog.Type) format.SchemaElement {
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	switch t.Kind {
	case deltalog.Boolean:
		return annotated(format.Boolean, nil)
	case deltalog.Byte:
		return converted(format.Int32, &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case deltalog.Short:
		return converted(format.Int32, &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case deltalog.Integer:
		return annotated(format.Int32, nil)
	case deltalog.Long:
		return annotated(format.Int64, nil)
	case deltalog.Float:
		return annotated(format.Float, nil)
	case deltalog.Double:
		return annotated(format.Double, nil)
	case deltalog.Decimal:
		return decimalType(int32(t.Precision), int32(t.Scale))
	case deltalog.String:
		return converted(format.ByteArray, &format.StringType{}, deprecated.UTF8)
	case deltalog.Binary:
		return annotated(format.ByteArray, nil)
	case deltalog.Date:
		return converted(format.Int32, &format.DateType{}, deprecated.Date)
	case deltalog.Timestamp:
		instant := &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
		return converted(format.Int64, instant, deprecated.TimestampMicros)
	case deltalog.TimestampNTZ:
		return converted(format.Int64, &format.TimestampType{Unit: micros}, deprecated.TimestampMicros)
	}
	return annotated(format.Int32, &format.NullType{})
}

func decimalType(precision, scale int32) format.SchemaElement {
	decimal := &format.DecimalType{Precision: precision, Scale: scale}
	e := converted(format.FixedLenByteArray, decimal, deprecated.Decimal)
	e.Precision, e.Scale = thrift.New(precision), thrift.New(scale)
	switch {
	case precision <= int32Digits:
		e.Type.Set(format.Int32)
	case precision <= int64Digits:
		e.Type.Set(format.Int64)
	default:
		e.TypeLength.Set(int32(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8)))
	}
	return e
}

func annotated(physical format.Type, logical format.LogicalTypeValue) format.SchemaElement {
	return format.SchemaElement{Type: thrift.New(physical), LogicalType: format.LogicalType{Value: logical}}
}

// converted adds the annotation that older readers go by.
func converted(
	physical format.Type, logical format.LogicalTypeValue, legacy deprecated.ConvertedType,
) format.SchemaElement {
	e := annotated(physical, logical)
	e.ConvertedType.Set(legacy)
	return e
}
