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
	parse   parser
}

// cell is a value as it is stored: the bytes of an array, or else the bits of a number or a boolean.
type cell struct {
	bytes string
	bits  int64
}

// A parser reports false unless the text is exactly a value of its type.
type parser func(text string) (cell, bool)

// typedOf reports false for a type that has neither bounds nor partition values.
func typedOf(t deltalog.Type) (typed, bool) {
	element, _ := plain.UsualType(t)
	parse, ok := parsers[t.Kind]
	if t.Kind == deltalog.Decimal {
		parse, ok = decimal(t, element), true
	}
	return typed{element, parse}, ok
}

func (t typed) set(f *parquet.Field, c cell) {
	switch t.element.Type.V {
	case format.ByteArray:
		f.SetString(c.bytes)
	case format.FixedLenByteArray:
		f.SetBytes([]byte(c.bytes))
	case format.Boolean:
		f.SetBool(c.bits != 0)
	default:
		f.SetInt(c.bits)
	}
}

var parsers = map[deltalog.Kind]parser{
	deltalog.Byte: integer(8), deltalog.Short: integer(16), deltalog.Integer: integer(32), deltalog.Long: integer(64),
	deltalog.Float: parseFloat, deltalog.Double: parseDouble, deltalog.Boolean: parseBoolean, deltalog.Date: parseDate,
	deltalog.String: parseBytes, deltalog.Binary: parseBytes,
	// DateTime is how a partition value is spelled, and DateOnly a bound from before the column was widened.
	deltalog.Timestamp:    timestamp(time.RFC3339, time.DateTime),
	deltalog.TimestampNTZ: timestamp("2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04:05Z", time.DateOnly),
}

func parseBytes(text string) (cell, bool) { return cell{bytes: text}, true }

func integer(bits int) parser {
	return func(text string) (cell, bool) {
		n, err := strconv.ParseInt(text, 10, bits)
		return cell{bits: n}, err == nil
	}
}

func parseFloat(text string) (cell, bool) {
	n, err := strconv.ParseFloat(text, 32)
	return cell{bits: int64(math.Float32bits(float32(n)))}, err == nil
}

func parseDouble(text string) (cell, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return cell{bits: int64(math.Float64bits(n))}, err == nil
}

func parseBoolean(text string) (cell, bool) {
	if text == "true" {
		return cell{bits: 1}, true
	}
	return cell{}, text == "false"
}

func parseDate(text string) (cell, bool) {
	at, err := time.Parse(time.DateOnly, text)
	return cell{bits: at.Unix() / int64(day/time.Second)}, err == nil
}

func timestamp(layouts ...string) parser {
	return func(text string) (cell, bool) {
		for _, layout := range layouts {
			if at, err := time.Parse(layout, text); err == nil {
				return cell{bits: at.UnixMicro()}, true
			}
		}
		return cell{}, false
	}
}

func decimal(t deltalog.Type, stored format.SchemaElement) parser {
	limit, width := plain.BigPowerOfTen(t.Precision), stored.TypeLength.V
	unit := new(big.Rat).SetInt(plain.BigPowerOfTen(t.Scale))
	return func(text string) (cell, bool) {
		n, ok := unscaled(text, unit)
		switch {
		case !ok || n.CmpAbs(limit) >= 0:
			return cell{}, false
		case stored.Type.V != format.FixedLenByteArray:
			return cell{bits: n.Int64()}, true
		}
		// Modulo the width, a negative number is its two's complement.
		n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*width)))
		return cell{bytes: string(n.FillBytes(make([]byte, width)))}, true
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
