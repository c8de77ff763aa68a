package plain

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

const (
	microsPerDay = 86_400_000_000
	maxPrecision = 38
)

// widen gives a leaf the type of its place.
func widen(n *parquet.Node, p place) error {
	held := typeOf(n)
	if held.Kind == deltalog.Void || typeTag(held) == typeTag(p.typ) {
		return nil
	}
	target := parquetType(p.typ)
	convert, ok := converter(n.Type, target, held, p.typ)
	if !ok {
		return parquet.Damaged("column %q is stored as %s, which does not widen to %s", p, held, p.typ)
	}
	n.Type, n.Convert = target, convert
	return nil
}

// converter returns nil where the stored values are right as they are.
func converter(source, target format.SchemaElement, from, to deltalog.Type) (_ parquet.Converter, ok bool) {
	isInt32 := source.Type.V == format.Int32
	isSmall := isInt32 && (from.Kind == deltalog.Byte || from.Kind == deltalog.Short || from.Kind == deltalog.Integer)
	switch {
	case isSmall && (to.Kind == deltalog.Short || to.Kind == deltalog.Integer):
		return nil, true
	case isSmall && to.Kind == deltalog.Long:
		return func(dst, v []byte) ([]byte, error) { return appendInt64(dst, int32At(v)), nil }, true
	case isSmall && to.Kind == deltalog.Double:
		return func(dst, v []byte) ([]byte, error) { return appendDouble(dst, float64(int32At(v))), nil }, true
	case from.Kind == deltalog.Float && to.Kind == deltalog.Double:
		return floatToDouble, true
	case isInt32 && from.Kind == deltalog.Date && to.Kind == deltalog.TimestampNTZ:
		return dateToTimestamp, true
	case to.Kind == deltalog.Decimal && (isSmall || from.Kind == deltalog.Long || from.Kind == deltalog.Decimal):
		return decimalConverter(source, target, from, to)
	}
	return nil, false
}

func int32At(v []byte) int64 { return int64(int32(binary.LittleEndian.Uint32(v))) }

func appendInt64(dst []byte, v int64) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(v)) }

func appendDouble(dst []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
}

func floatToDouble(dst, v []byte) ([]byte, error) {
	return appendDouble(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(v)))), nil
}

func dateToTimestamp(dst, v []byte) ([]byte, error) {
	days := int32At(v)
	if max(days, -days) > math.MaxInt64/microsPerDay {
		return nil, parquet.Damaged("day %d is beyond the range of a timestamp", days)
	}
	return appendInt64(dst, days*microsPerDay), nil
}

func decimalConverter(source, target format.SchemaElement, from, to deltalog.Type) (_ parquet.Converter, ok bool) {
	shift := to.Scale - from.Scale
	read := unscaledReader(source)
	if read == nil || shift < 0 || shift > to.Precision || to.Precision > maxPrecision {
		return nil, false
	}
	sameForm := source.Type == target.Type &&
		(target.Type.V != format.FixedLenByteArray || source.TypeLength == target.TypeLength)
	if from.Kind == deltalog.Decimal && from.Precision <= to.Precision && shift == 0 && sameForm {
		return nil, true
	}
	factor, limit := powerOfTen(shift), powerOfTen(to.Precision-shift)
	return func(dst, value []byte) ([]byte, error) {
		v, ok := read(value)
		if !ok || !v.abs().below(limit) {
			return nil, parquet.Damaged("a value does not fit %s", to)
		}
		return v.times(factor).appendAs(dst, &target), nil
	}, true
}

// unscaledReader returns nil for a physical type that holds no integers.
func unscaledReader(e format.SchemaElement) func([]byte) (int128, bool) {
	t, _ := parquet.Annotation(e).(*format.IntType)
	switch unsigned := t != nil && !t.IsSigned; {
	case e.Type.V == format.Int32 && unsigned:
		return func(v []byte) (int128, bool) { return int128{0, uint64(binary.LittleEndian.Uint32(v))}, true }
	case e.Type.V == format.Int64 && unsigned:
		return func(v []byte) (int128, bool) { return int128{0, binary.LittleEndian.Uint64(v)}, true }
	case e.Type.V == format.Int32:
		return func(v []byte) (int128, bool) { return extend(int32At(v)), true }
	case e.Type.V == format.Int64:
		return func(v []byte) (int128, bool) { return extend(int64(binary.LittleEndian.Uint64(v))), true }
	case e.Type.V == format.ByteArray || e.Type.V == format.FixedLenByteArray:
		return bigEndian
	}
	return nil
}

// int128 is in two's complement. It holds any decimal, and unlike big.Int costs
// no allocation.
type int128 struct{ high, low uint64 }

func extend(v int64) int128 { return int128{uint64(v >> 63), uint64(v)} }

func bigEndian(data []byte) (v int128, ok bool) {
	if len(data) == 0 {
		return v, false
	}
	v = extend(int64(int8(data[0])))
	for _, b := range data[1:] {
		if top := int64(v.high) >> 55; top != 0 && top != -1 {
			return v, false
		}
		v = int128{v.high<<8 | v.low>>56, v.low<<8 | uint64(b)}
	}
	return v, true
}

func powerOfTen(n int) int128 {
	v := extend(1)
	for range n {
		v = v.times(extend(10))
	}
	return v
}

func (v int128) times(w int128) int128 {
	high, low := bits.Mul64(v.low, w.low)
	return int128{high + v.high*w.low + v.low*w.high, low}
}

func (v int128) abs() int128 { return v.times(extend(int64(v.high)>>63 | 1)) }

// below compares without sign.
func (v int128) below(w int128) bool { return v.high < w.high || v.high == w.high && v.low < w.low }

func (v int128) appendAs(dst []byte, e *format.SchemaElement) []byte {
	switch e.Type.V {
	case format.Int32:
		return binary.LittleEndian.AppendUint32(dst, uint32(v.low))
	case format.Int64:
		return binary.LittleEndian.AppendUint64(dst, v.low)
	}
	var data [16]byte
	binary.BigEndian.PutUint64(data[:], v.high)
	binary.BigEndian.PutUint64(data[8:], v.low)
	return append(dst, data[16-e.TypeLength.V:]...)
}
