package plain

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
)

const maxPrecision = 38

// numberConversion keeps a number's value exactly, or fails. What Delta's type widening
// allows takes no allocation.
func numberConversion(from storedType, to deltalog.Type) conversion {
	target := usual(to)
	switch {
	case from.family == floats && target.family == floats:
		return func(dst, v []byte) ([]byte, bool) { return appendFloat(dst, floatAt(v), target.bits) }
	case from.family == integers && from.physical == format.Int32 && to.Kind == deltalog.Double:
		read := unscaledReader(from)
		return func(dst, v []byte) ([]byte, bool) {
			n, _ := read(v)
			return appendFloat(dst, float64(int64(n.low)), 64)
		}
	case target.family == floats:
		return toFloat(from, target)
	case from.family != floats && from.scale <= to.Scale:
		return scaleUp(unscaledReader(from), to.Scale-from.scale, to)
	}
	return toExact(from, to)
}

// scaleUp multiplies by a power of ten.
func scaleUp(read func([]byte) (int128, bool), shift int, to deltalog.Type) conversion {
	factor, element, target := powerOfTen(shift), parquetType(to), usual(to)
	if target.family == integers {
		return func(dst, v []byte) ([]byte, bool) {
			n, ok := read(v)
			return n.appendAs(dst, &element), ok && n.fitsBits(target.bits)
		}
	}
	limit := powerOfTen(to.Precision - shift)
	return func(dst, v []byte) ([]byte, bool) {
		n, ok := read(v)
		return n.times(factor).appendAs(dst, &element), ok && n.abs().below(limit)
	}
}

func toFloat(from, target storedType) conversion {
	return func(dst, v []byte) ([]byte, bool) {
		f, exact := rational(from, v).Float64()
		dst, ok := appendFloat(dst, f, target.bits)
		return dst, ok && exact
	}
}

// toExact serves the numbers that may have a longer fraction than the declared type.
func toExact(from storedType, to deltalog.Type) conversion {
	factor, store := new(big.Rat).SetInt(BigPowerOfTen(to.Scale)), scaleUp(bigEndian, 0, to)
	return func(dst, v []byte) ([]byte, bool) {
		r := rational(from, v)
		if r == nil {
			return dst, false
		}
		r.Mul(r, factor)
		if !r.IsInt() || r.Num().BitLen() > 127 {
			return dst, false
		}
		twosComplement := new(big.Int).Mod(r.Num(), twoToThe(128))
		return store(dst, twosComplement.FillBytes(make([]byte, 16)))
	}
}

// rational returns nil for an infinity or a NaN.
func rational(t storedType, v []byte) *big.Rat {
	if t.family == floats {
		return new(big.Rat).SetFloat64(floatAt(v))
	}
	unscaled := new(big.Int)
	switch {
	case t.inInteger():
		n, _ := unscaledReader(t)(v)
		unscaled.SetInt64(int64(n.low))
		if t.unsigned {
			unscaled.SetUint64(n.low)
		}
	case len(v) > 0 && int8(v[0]) < 0:
		unscaled.Sub(unscaled.SetBytes(v), twoToThe(8*len(v)))
	default:
		unscaled.SetBytes(v)
	}
	return new(big.Rat).SetFrac(unscaled, BigPowerOfTen(t.scale))
}

func twoToThe(n int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(n)) }

// BigPowerOfTen returns ten to the n.
func BigPowerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// unscaledReader reads an integer, or the digits of a decimal.
func unscaledReader(t storedType) func([]byte) (int128, bool) {
	switch {
	case t.physical == format.Int32 && t.unsigned:
		return func(v []byte) (int128, bool) { return int128{0, uint64(binary.LittleEndian.Uint32(v))}, true }
	case t.physical == format.Int64 && t.unsigned:
		return func(v []byte) (int128, bool) { return int128{0, binary.LittleEndian.Uint64(v)}, true }
	case t.physical == format.Int32:
		return func(v []byte) (int128, bool) { return extend(int32At(v)), true }
	case t.physical == format.Int64:
		return func(v []byte) (int128, bool) { return extend(int64At(v)), true }
	}
	return bigEndian
}

func int32At(v []byte) int64 { return int64(int32(binary.LittleEndian.Uint32(v))) }

func int64At(v []byte) int64 { return int64(binary.LittleEndian.Uint64(v)) }

// floatAt reads a float of any width.
func floatAt(v []byte) float64 {
	switch len(v) {
	case 2:
		return halfFloat(binary.LittleEndian.Uint16(v))
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(v))
}

// halfFloat decodes IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction.
func halfFloat(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

func appendFloat(dst []byte, f float64, bits int) (_ []byte, exact bool) {
	if bits == 64 {
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), true
	}
	single := float32(f)
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(single)), float64(single) == f || math.IsNaN(f)
}
