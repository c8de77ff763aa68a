package checkpoint

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// typed is how values of a Delta type are stored in stats_parsed and partitionValues_parsed.
type typed struct {
	element format.SchemaElement
	set     setter
}

// A setter leaves the field null unless the text is exactly a value of its type.
type setter func(f *parquet.Field, text string)

// typedOf reports false for a type that has neither bounds nor partition values.
func typedOf(t deltalog.Type) (typed, bool) {
	element, _ := plain.UsualType(t)
	set, ok := setters[t.Kind]
	if t.Kind == deltalog.Decimal {
		set, ok = decimal(t, element), true
	}
	return typed{element, set}, ok
}

var setters = map[deltalog.Kind]setter{
	deltalog.Byte: integer(8), deltalog.Short: integer(16), deltalog.Integer: integer(32), deltalog.Long: integer(64),
	deltalog.Float: setFloat, deltalog.Double: setDouble, deltalog.Boolean: setBoolean, deltalog.Date: setDate,
	deltalog.String: (*parquet.Field).SetString, deltalog.Binary: (*parquet.Field).SetString,
	// DateTime is how a partition value is spelled, and DateOnly a bound from before the column was widened.
	deltalog.Timestamp:    timestamp(time.RFC3339, time.DateTime),
	deltalog.TimestampNTZ: timestamp("2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04:05Z", time.DateOnly),
}

func integer(bits int) setter {
	return func(f *parquet.Field, text string) {
		if n, err := strconv.ParseInt(text, 10, bits); err == nil {
			f.SetInt(n)
		}
	}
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

func timestamp(layouts ...string) setter {
	return func(f *parquet.Field, text string) {
		for _, layout := range layouts {
			if at, err := time.Parse(layout, text); err == nil {
				f.SetInt(at.UnixMicro())
				return
			}
		}
	}
}

func decimal(t deltalog.Type, stored format.SchemaElement) setter {
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	limit, unit, width := power(t.Precision), new(big.Rat).SetInt(power(t.Scale)), stored.TypeLength.V
	return func(f *parquet.Field, text string) {
		n, ok := unscaled(text, unit)
		switch {
		case !ok || n.CmpAbs(limit) >= 0:
		case stored.Type.V != format.FixedLenByteArray:
			f.SetInt(n.Int64())
		default:
			// Modulo the width, a negative number is its two's complement.
			n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*width)))
			f.SetBytes(n.FillBytes(make([]byte, width)))
		}
	}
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
