package plain_test

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

func TestAnyStoredTypeIsReadRightOrRefused(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(2000) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			outcomes[checkRandomPair(t, &generator{Rand: rand.New(rand.NewPCG(seed, 2))})]++
		})
	}
	for _, outcome := range []string{"served", "copied", "unfit"} {
		if outcomes[outcome] < 200 {
			t.Errorf("too few files were %s: %v", outcome, outcomes)
		}
	}
}

func checkRandomPair(t *testing.T, g *generator) (outcome string) {
	stored, declared := g.storedType(), g.declaredType()
	reader := pick(g, []plain.Reader{plain.Hive, plain.Iceberg})
	stored.typ = declared
	columns, data := g.nestedFile(t, stored)
	t.Logf("%s under %s", stored.node.Type(), columns[0].Type)

	s := newTable(t, data)
	copier := copierFor(reader, s, deltalog.MappingNone, 0, columns...)
	verdict, err := copier.JudgeFooter(t.Context(), s.file)
	check(t, err)
	var want []string
	allFit := true
	for _, v := range lastColumn(t, data) {
		if v.IsNull() {
			want = append(want, "null")
			continue
		}
		right, fits := rightValue(stored.node.Type(), v, declared)
		want, allFit = append(want, right.String()), allFit && fits
		shown := engineValue(stored.node.Type(), v, declared)
		if verdict == nil && (!fits || shown.String() != right.String()) {
			t.Fatalf("the file is served, and %s reads as %s", right, shown)
		}
	}
	if verdict == nil {
		return "served"
	}

	err = copier.Copy(t.Context(), s.file, copyURL)
	if unfit, ok := errors.AsType[*plain.UnfitError](err); ok && !allFit && unfit.Column == verdict.Column {
		return "unfit"
	}
	if err != nil || !allFit || !verdict.Mendable {
		t.Fatalf("all values fit: %v. The verdict is %+v, and Copy returned %v", allFit, verdict, err)
	}
	if got := valuesOfCopy(t, s); !slices.Equal(got, want) {
		t.Fatalf("the copy holds %q, want %q", got, want)
	}
	verdict, err = copier.JudgeFooter(t.Context(), deltalog.File{Path: copyPath})
	if verdict != nil || err != nil {
		t.Fatalf("the copy gets %+v, %v", verdict, err)
	}
	return "copied"
}

func lastColumn(t *testing.T, data []byte) []parquet.Value {
	f := open(t, data)
	return readColumn(t, f, len(f.Schema().Columns())-1)
}

func valuesOfCopy(t *testing.T, s *table) (values []string) {
	data, _, err := storage.ReadAll(t.Context(), s, copyURL)
	check(t, err)
	f := open(t, data)
	checkStatistics(t, f)
	chunks := f.RowGroups()[0].ColumnChunks()
	for _, v := range lastColumn(t, data) {
		if v.IsNull() {
			values = append(values, "null")
		} else {
			values = append(values, meaningOf(chunks[len(chunks)-1].Type(), v).String())
		}
	}
	return values
}

// nestedFile puts a leaf in up to three structs, lists and maps, as the file's last column.
func (g *generator) nestedFile(t *testing.T, leaf leafType) (columns []deltalog.Field, data []byte) {
	s := &shape{optional: g.IntN(2) == 0, leaf: leaf, distinct: pick(g, []uint64{2, 1 << 62})}
	s.encoding = pick(g, leaf.encodings)
	for range g.IntN(4) {
		s.name, s.stored = "v", "v"
		kind := pick(g, []deltalog.Kind{deltalog.Struct, deltalog.Array, deltalog.Map})
		s = &shape{kind: kind, optional: true, children: []*shape{s}}
		if kind == deltalog.Map {
			key := &shape{leaf: leafType{node: parquet.Int(32), typ: integer, value: int32Value}, distinct: 9}
			key.encoding = &parquet.Plain
			s.children = slices.Insert(s.children, 0, key)
		}
	}
	s.name, s.stored = "c", "c"
	schema := &shape{kind: deltalog.Struct, children: []*shape{s}}
	rows := g.data(slices.Repeat([]*shape{schema}, 1+g.IntN(12)))
	options := []parquet.WriterOption{parquet.MaxRowsPerRowGroup(1 + g.Int64N(12))}
	if g.IntN(3) == 0 {
		paths := parquet.NewSchema("table", schema.group()).Columns()
		options = append(options, parquet.SkipPageBounds(paths[len(paths)-1]...))
	}
	return g.deltaType(schema).Fields, write(t, schema.group(), shredRows(schema, rows), options...)
}

func (g *generator) declaredType() deltalog.Type {
	if g.IntN(3) == 0 {
		precision := 1 + g.IntN(38)
		return decimal(precision, min(precision, pick(g, []int{0, 0, 2, 2, 7})))
	}
	return typ(pick(g, []deltalog.Kind{
		deltalog.Boolean, deltalog.Byte, deltalog.Short, deltalog.Integer, deltalog.Integer, deltalog.Long, deltalog.Long,
		deltalog.Float, deltalog.Double, deltalog.String, deltalog.Binary, deltalog.Date, deltalog.Timestamp,
		deltalog.TimestampNTZ,
	}))
}

// storedType also settles how large the values are, so that a narrower type often holds them.
func (g *generator) storedType() leafType {
	used := pick(g, []int{6, 6, 15, 30, 64})
	signed := func(n uint64, bits int) int64 { return int64(n) >> (64 - min(bits, used)) }
	counts := func(node parquet.Node, value func(uint64) int64) leafType {
		kind := node.Type().Kind()
		return leafType{node: node, encodings: anyEncoding, value: func(n uint64) parquet.Value {
			if kind == parquet.Int32 {
				return parquet.Int32Value(int32(value(n)))
			}
			return parquet.Int64Value(value(n))
		}}
	}
	bits, divisor := pick(g, []int{8, 16, 32, 64}), pick(g, []float64{1, 4, 10})
	switch g.IntN(12) {
	case 0, 1:
		return counts(parquet.Int(bits), func(n uint64) int64 { return signed(n, bits) })
	case 2, 3, 4:
		return counts(parquet.Uint(bits), func(n uint64) int64 { return int64(n >> (64 - min(bits, used))) })
	case 5:
		return counts(parquet.Date(), func(n uint64) int64 { return signed(n, 22) })
	case 6:
		unit := pick(g, []parquet.TimeUnit{parquet.Millisecond, parquet.Microsecond})
		return counts(parquet.TimestampAdjusted(unit, g.IntN(2) == 0), func(n uint64) int64 { return signed(n, 48) })
	case 7:
		node := parquet.Leaf(pick(g, []parquet.Type{parquet.FloatType, parquet.DoubleType}))
		return leafType{node: node, encodings: floatEncodings, value: func(n uint64) parquet.Value {
			number := float64(signed(n, 64)) / divisor
			if node.Type().Kind() == parquet.Float {
				return parquet.FloatValue(float32(number))
			}
			return parquet.DoubleValue(number)
		}}
	case 8:
		isOther := func(l leafType) bool { return l.typ.Kind == deltalog.String || l.typ.Kind == deltalog.Boolean }
		return pick(g, slices.DeleteFunc(slices.Clone(leafTypes), func(l leafType) bool { return !isOther(l) }))
	}
	return g.storedDecimal(func(n uint64) int64 { return signed(n, 64) })
}

func (g *generator) storedDecimal(number func(uint64) int64) leafType {
	precision, scale := 3+g.IntN(36), pick(g, []int{0, 2, 3})
	physical := []parquet.Type{parquet.FixedLenByteArrayType(16), parquet.ByteArrayType}
	if 10 <= precision && precision <= 18 {
		physical = append(physical, parquet.Int64Type)
	}
	if precision <= 9 {
		physical = append(physical, parquet.Int32Type)
	}
	node, factor := parquet.Decimal(scale, precision, pick(g, physical)), powerOfTen(pick(g, []int{0, scale, 19}))
	return leafType{node: node, encodings: anyEncoding, value: func(n uint64) parquet.Value {
		digits := new(big.Int).Mul(big.NewInt(number(n)), factor)
		return storedDecimal(digits.Rem(digits, powerOfTen(precision)), node.Type())
	}}
}
