package checkpoint

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

// typed is how values of a Delta type are stored in stats_parsed and partitionValues_parsed.
type typed struct {
	element format.SchemaElement
	// set leaves the field null unless the text is exactly a value of the type.
	set func(f *parquet.Field, text string)
}

// typedOf reports false for a type that has neither bounds nor partition values.
func typedOf(t deltalog.Type) (typed, bool) {
	switch t.Kind {
	case deltalog.Byte:
		return integer(annotated(format.Int32, &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8), 8), true
	case deltalog.Short:
		return integer(
			annotated(format.Int32, &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16),
			16,
		), true
	case deltalog.Integer:
		return integer(parquet.Int32, 32), true
	case deltalog.Long:
		return integer(parquet.Int64, 64), true
	case deltalog.Float:
		return typed{format.SchemaElement{Type: thrift.New(format.Float)}, setFloat}, true
	case deltalog.Double:
		return typed{format.SchemaElement{Type: thrift.New(format.Double)}, setDouble}, true
	case deltalog.Decimal:
		return decimal(t.Precision, t.Scale), true
	case deltalog.Boolean:
		return typed{parquet.Boolean, setBoolean}, true
	case deltalog.String:
		return typed{parquet.Text, (*parquet.Field).SetString}, true
	case deltalog.Binary:
		return typed{format.SchemaElement{Type: thrift.New(format.ByteArray)}, (*parquet.Field).SetString}, true
	case deltalog.Date:
		return typed{annotated(format.Int32, &format.DateType{}, deprecated.Date), setDate}, true
	case deltalog.Timestamp, deltalog.TimestampNTZ:
		return timestamp(t.Kind == deltalog.Timestamp), true
	}
	return typed{}, false
}

func annotated(t format.Type, logical format.LogicalTypeValue, old deprecated.ConvertedType) format.SchemaElement {
	return format.SchemaElement{
		Type: thrift.New(t), LogicalType: format.LogicalType{Value: logical}, ConvertedType: thrift.New(old),
	}
}

func integer(e format.SchemaElement, bits int) typed {
	return typed{e, func(f *parquet.Field, text string) {
		if n, err := strconv.ParseInt(text, 10, bits); err == nil {
			f.SetInt(n)
		}
	}}
}

func setFloat(f *parquet.Field, text string) {
	if n, err := strconv.ParseFloat(text, 32); err == nil {
		f.SetInt(int64(math.Float32bits(float32(n))))
	}
}

func setDouble(f *parquet.Field, text string) {
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		f.SetInt(int64(math.Float64bits(n)))
	}
}

func setBoolean(f *parquet.Field, text string) {
	if text == "true" || text == "false" {
		f.SetBool(text == "true")
	}
}

func setDate(f *parquet.Field, text string) {
	if at, err := time.Parse(time.DateOnly, text); err == nil {
		f.SetInt(at.Unix() / int64(day/time.Second))
	}
}

func timestamp(zoned bool) typed {
	logical := &format.TimestampType{IsAdjustedToUTC: zoned, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	e := annotated(format.Int64, logical, deprecated.TimestampMicros)
	// The second is that of a partition value, and the last that of a date that was widened.
	layouts := []string{time.RFC3339, time.DateTime}
	if !zoned {
		e.ConvertedType.Reset()
		layouts = []string{"2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04:05Z", time.DateOnly}
	}
	return typed{e, func(f *parquet.Field, text string) {
		for _, layout := range layouts {
			if at, err := time.Parse(layout, text); err == nil {
				f.SetInt(at.UnixMicro())
				return
			}
		}
	}}
}

// decimal stores as Spark does: in an integer if that holds the precision, and otherwise in as few bytes as do.
func decimal(precision, scale int) typed {
	const digitsOf32, digitsOf64 = 9, 18
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	limit, unit := power(precision), new(big.Rat).SetInt(power(scale))
	width := limit.BitLen()/8 + 1

	logical := &format.DecimalType{Precision: int32(precision), Scale: int32(scale)}
	e := annotated(format.FixedLenByteArray, logical, deprecated.Decimal)
	e.Precision.Set(logical.Precision)
	e.Scale.Set(logical.Scale)
	switch {
	case precision <= digitsOf32:
		e.Type.Set(format.Int32)
	case precision <= digitsOf64:
		e.Type.Set(format.Int64)
	default:
		e.TypeLength.Set(int32(width))
	}
	return typed{e, func(f *parquet.Field, text string) {
		n, ok := unscaled(text, unit)
		switch {
		case !ok || n.CmpAbs(limit) >= 0:
		case precision <= digitsOf64:
			f.SetInt(n.Int64())
		default:
			// Modulo the width, a negative number is its two's complement.
			n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*width)))
			f.SetBytes(n.FillBytes(make([]byte, width)))
		}
	}}
}

func unscaled(text string, unit *big.Rat) (*big.Int, bool) {
	// More than this would be slow to work out, and is no decimal.
	const maxText, maxExponent = 100, len("+99")
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) > maxText || len(exponent) > maxExponent {
		return nil, false
	}
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, false
	}
	n.Mul(n, unit)
	return n.Num(), n.IsInt()
}
