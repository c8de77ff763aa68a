package plain_test

import (
	"fmt"
	"math"
	"math/big"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
)

// meaning is what a stored value stands for, whatever its type.
type meaning struct {
	// kind is "number", "day", "instant", "bytes" or "truth".
	kind string
	// amount counts days or microseconds for a time.
	amount *big.Rat
	text   string
}

func (m meaning) String() string { return fmt.Sprint(m.kind, " ", m.amount, m.text) }

func whole(n int64) *big.Rat { return big.NewRat(n, 1) }

func annotationOf(t parquet.Type) format.LogicalTypeValue {
	if t.LogicalType() == nil {
		return nil
	}
	return t.LogicalType().Value
}

// meaningOf follows Parquet's LogicalTypes.md.
func meaningOf(t parquet.Type, v parquet.Value) meaning {
	switch a := annotationOf(t).(type) {
	case *format.IntType:
		if !a.IsSigned && v.Kind() == parquet.Int32 {
			return meaning{kind: "number", amount: whole(int64(v.Uint32()))}
		}
		if !a.IsSigned {
			return meaning{kind: "number", amount: new(big.Rat).SetUint64(v.Uint64())}
		}
	case *format.DecimalType:
		return meaning{kind: "number", amount: new(big.Rat).SetFrac(unscaled(v), powerOfTen(int(a.Scale)))}
	case *format.DateType:
		return meaning{kind: "day", amount: whole(int64(v.Int32()))}
	case *format.TimestampType:
		if _, isMillis := a.Unit.Value.(*format.MilliSeconds); isMillis {
			return meaning{kind: "instant", amount: whole(v.Int64() * 1000)}
		}
		return meaning{kind: "instant", amount: whole(v.Int64())}
	}
	switch v.Kind() {
	case parquet.Boolean:
		return meaning{kind: "truth", text: v.String()}
	case parquet.Int32, parquet.Int64:
		return meaning{kind: "number", amount: new(big.Rat).SetInt(unscaled(v))}
	case parquet.Float:
		return meaning{kind: "number", amount: new(big.Rat).SetFloat64(float64(v.Float()))}
	case parquet.Double:
		return meaning{kind: "number", amount: new(big.Rat).SetFloat64(v.Double())}
	}
	return meaning{kind: "bytes", text: string(v.ByteArray())}
}

var (
	integerBits = map[deltalog.Kind]int{deltalog.Byte: 8, deltalog.Short: 16, deltalog.Integer: 32, deltalog.Long: 64}
	countedAs   = map[string]deltalog.Kind{"day": deltalog.Integer, "instant": deltalog.Long}
)

// rightValue returns what a table must show for a stored value, if its declared type has such a value.
func rightValue(t parquet.Type, v parquet.Value, declared deltalog.Type) (_ meaning, fits bool) {
	m := meaningOf(t, v)
	isTimestamp := declared.Kind == deltalog.Timestamp || declared.Kind == deltalog.TimestampNTZ
	switch {
	case declared.Kind == countedAs[m.kind]:
		return meaning{kind: "number", amount: new(big.Rat).SetInt(unscaled(v))}, true
	case declared.Kind == deltalog.Date && t.String() == parquet.Int(32).Type().String():
		return meaning{kind: "day", amount: m.amount}, true
	case m.kind == "day" && isTimestamp:
		return meaning{kind: "instant", amount: m.amount.Mul(m.amount, whole(86_400e6))}, true
	case m.kind == "number":
		return m, holdsNumber(declared, m.amount)
	}
	return m, map[string]bool{
		"day":     declared.Kind == deltalog.Date,
		"instant": isTimestamp,
		"bytes":   declared.Kind == deltalog.String || declared.Kind == deltalog.Binary,
		"truth":   declared.Kind == deltalog.Boolean,
	}[m.kind]
}

func holdsNumber(declared deltalog.Type, n *big.Rat) (holds bool) {
	switch bits := integerBits[declared.Kind]; {
	case bits > 0:
		most := int64(math.MaxInt64) >> (64 - bits)
		return n.IsInt() && n.Cmp(whole(-most-1)) >= 0 && n.Cmp(whole(most)) <= 0
	case declared.Kind == deltalog.Float:
		_, holds = n.Float32()
	case declared.Kind == deltalog.Double:
		_, holds = n.Float64()
	case declared.Kind == deltalog.Decimal:
		digits := new(big.Rat).Mul(n, new(big.Rat).SetInt(powerOfTen(declared.Scale)))
		return digits.IsInt() && digits.Num().CmpAbs(powerOfTen(declared.Precision)) < 0
	}
	return holds
}

// engineValue is what an engine shows if it does not fail. It heeds only the annotation
// that goes with the declared type, and otherwise takes the bits for that type's.
func engineValue(t parquet.Type, v parquet.Value, declared deltalog.Type) meaning {
	m, isInteger := meaningOf(t, v), v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64
	_, isDecimal := annotationOf(t).(*format.DecimalType)
	switch {
	case (isInteger || isDecimal) && integerBits[declared.Kind] > 0:
		return meaning{kind: "number", amount: new(big.Rat).SetInt(unscaled(v))}
	case isInteger && !isDecimal && declared.Kind == deltalog.Decimal:
		return meaning{kind: "number", amount: new(big.Rat).SetFrac(unscaled(v), powerOfTen(declared.Scale))}
	case isInteger && declared.Kind == deltalog.Date:
		return meaning{kind: "day", amount: new(big.Rat).SetInt(unscaled(v))}
	case isInteger && (declared.Kind == deltalog.Float || declared.Kind == deltalog.Double):
		return meaning{kind: "the bits of an integer"}
	}
	return m
}
