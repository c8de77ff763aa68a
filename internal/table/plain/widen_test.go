package plain_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
)

func TestWidening(t *testing.T) {
	small, inf := valuesOf[int32](-128, 0, 127), math.Inf(1)
	for name, c := range map[string]struct {
		node     parquet.Node
		values   []parquet.Value
		to       deltalog.Kind
		want     []parquet.Value
		wantType string
	}{
		"byte to short":    {parquet.Int(8), small, deltalog.Short, small, "INT(16,true)"},
		"short to integer": {parquet.Int(16), small, deltalog.Integer, small, "INT32"},
		"byte to double":   {parquet.Int(8), small, deltalog.Double, valuesOf(-128.0, 0, 127), "DOUBLE"},
		"integer to long": {parquet.Int(32), valuesOf[int32](math.MinInt32, math.MaxInt32), deltalog.Long,
			valuesOf[int64](math.MinInt32, math.MaxInt32), "INT64"},
		"float to double": {parquet.Leaf(parquet.FloatType), valuesOf(0.1, float32(inf), math.SmallestNonzeroFloat32), deltalog.Double,
			valuesOf(float64(float32(0.1)), inf, math.SmallestNonzeroFloat32), "DOUBLE"},
		"date to timestamp": {parquet.Date(), valuesOf[int32](-719162, 0, 2932896), deltalog.TimestampNTZ,
			valuesOf[int64](-62135596800e6, 0, 253402214400e6), "TIMESTAMP(isAdjustedToUTC=false,unit=MICROS)"},
	} {
		t.Run(name, func(t *testing.T) {
			got := open(t, newTable(t, writeColumn(t, c.node, c.values)).copy(t, deltalog.MappingNone, field("C", typ(c.to, integer))))
			checkColumns(t, got, map[string][]parquet.Value{"c": c.want})
			checkStatistics(t, got)
			if gotType := got.Schema().Fields()[0].Type().String(); gotType != c.wantType {
				t.Errorf("got type %s, want %s", gotType, c.wantType)
			}
		})
	}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func unscaled(v parquet.Value) *big.Int {
	switch v.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(v.Int32()))
	case parquet.Int64:
		return big.NewInt(v.Int64())
	}
	data := v.ByteArray()
	n := new(big.Int).SetBytes(data)
	return n.Sub(n, new(big.Int).Lsh(big.NewInt(int64(data[0]>>7)), uint(8*len(data))))
}

func storedDecimal(n *big.Int, t parquet.Type) parquet.Value {
	if t.Kind() == parquet.Int32 || t.Kind() == parquet.Int64 {
		return t.Kind().Value(binary.LittleEndian.AppendUint64(nil, uint64(n.Int64()))[:t.Length()/8])
	}
	size := max(t.Length(), n.BitLen()/8+1)
	return t.Kind().Value(new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size))).FillBytes(make([]byte, size)))
}

func TestWideningToDecimals(t *testing.T) {
	for name, from := range map[string]struct {
		node             parquet.Node
		precision, scale int
	}{
		"integer":      {parquet.Int(32), 9, 0},
		"long":         {parquet.Int(64), 18, 0},
		"INT32":        {parquet.Decimal(2, 7, parquet.Int32Type), 7, 2},
		"INT64":        {parquet.Decimal(2, 12, parquet.Int64Type), 12, 2},
		"short fixed":  {parquet.Decimal(2, 5, parquet.FixedLenByteArrayType(3)), 5, 2},
		"long fixed":   {parquet.Decimal(5, 25, parquet.FixedLenByteArrayType(11)), 25, 5},
		"padded fixed": {parquet.Decimal(5, 25, parquet.FixedLenByteArrayType(16)), 25, 5},
		"byte array":   {parquet.Decimal(2, 20, parquet.ByteArrayType), 20, 2},
	} {
		most := new(big.Int).Sub(powerOfTen(from.precision), big.NewInt(1))
		numbers := []*big.Int{most, new(big.Int).Neg(most), big.NewInt(-1), big.NewInt(0), big.NewInt(128)}
		var values []parquet.Value
		for _, n := range numbers {
			values = append(values, storedDecimal(n, from.node.Type()))
		}
		data := writeColumn(t, from.node, values)
		for more := 1; from.precision+more <= 38; more++ {
			for _, shift := range []int{0, more} {
				to := decimal(from.precision+more, from.scale+shift, integer)
				got := open(t, newTable(t, data).copy(t, deltalog.MappingNone, field("c", to)))
				if gotType := got.Schema().Fields()[0].Type().String(); gotType != fmt.Sprintf("DECIMAL(%d,%d)", to.Precision, to.Scale) {
					t.Fatalf("%s to %s: got type %s", name, to, gotType)
				}
				column := readColumn(t, got, 0)
				for i, n := range numbers {
					if want := new(big.Int).Mul(n, powerOfTen(shift)); unscaled(column[i]).Cmp(want) != 0 {
						t.Fatalf("%s to %s: got %v, want %v", name, to, unscaled(column[i]), want)
					}
				}
			}
		}
	}
}

func TestWideningNeverGuesses(t *testing.T) {
	for name, c := range map[string]struct {
		node   parquet.Node
		values []parquet.Value
		to     deltalog.Type
		want   string
	}{
		"too many digits": {parquet.Int(32), valuesOf[int32](-1000), decimal(5, 2, integer), "holds -1000, which does not fit decimal(5,2)"},
		"too late a day":  {parquet.Date(), valuesOf[int32](math.MaxInt32), typ(deltalog.TimestampNTZ, typ(deltalog.Date)), "holds 5881580-07-11, which does not fit timestamp_ntz"},
		"long to double":  {parquet.Int(64), valuesOf[int64](1<<53 + 1), typ(deltalog.Double, integer), "holds 9007199254740993"},
		"a smaller scale": {parquet.Decimal(4, 9, parquet.Int32Type), valuesOf[int32](1), decimal(12, 2, integer), "holds 0.0001"},
	} {
		_, err := newTable(t, writeColumn(t, c.node, c.values)).tryCopy(t, deltalog.MappingNone, field("c", c.to))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
