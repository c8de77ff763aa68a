package plain_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
)

func TestCopyAgreesWithARowModel(t *testing.T) {
	for seed := range uint64(250) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
			g.mapping = pick(g, []deltalog.ColumnMapping{deltalog.MappingNone, deltalog.MappingName, deltalog.MappingID})
			schema := &shape{kind: deltalog.Struct, children: g.fields(3)}
			rows := make([]datum, pick(g, []int{1, 9, 40, 40, 300}))
			if seed%25 == 0 {
				rows = make([]datum, 5000) // more than a batch
			}
			share := pick(g, []float64{0, 0.01, 0.3, 0.3, 0.95, 1})
			var deleted []uint64
			want := map[string][]parquet.Value{}
			for i := range rows {
				if rows[i] = g.datum(schema); g.Float64() < share {
					deleted = append(deleted, uint64(i))
					continue
				}
				keep := func(path string, v parquet.Value) { want[path[1:]] = append(want[path[1:]], v) }
				shredder{true, keep}.shred(schema, rows[i], position{})
			}
			got := open(t, newTable(t, g.file(t, schema, rows), deleted...).copy(t, g.mapping, g.deltaType(schema).Fields...))
			if got.NumRows() != int64(len(rows)-len(deleted)) {
				t.Fatalf("got %d rows, want %d less %d", got.NumRows(), len(rows), len(deleted))
			}
			if got.NumRows() > 0 {
				checkColumns(t, got, want)
				checkStatistics(t, got)
			}
		})
	}
}

func shredRows(schema *shape, data []datum) []parquet.Row {
	rows, columns := make([]parquet.Row, len(data)), map[string]int{}
	for i, d := range data {
		shredder{emit: func(path string, v parquet.Value) {
			if _, ok := columns[path]; !ok {
				columns[path] = len(columns)
			}
			rows[i] = append(rows[i], v.Level(v.RepetitionLevel(), v.DefinitionLevel(), columns[path]))
		}}.shred(schema, d, position{})
		slices.SortStableFunc(rows[i], func(a, b parquet.Value) int { return a.Column() - b.Column() })
	}
	return rows
}

func (g *generator) file(t *testing.T, schema *shape, rows []datum) []byte {
	codecs := []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw}
	return write(t, schema.group(), shredRows(schema, rows),
		parquet.Compression(pick(g, codecs)),
		parquet.DataPageVersion(1+g.IntN(2)),
		parquet.PageBufferSize(pick(g, []int{200 + len(rows), 1 << 17})),
		parquet.DictionaryMaxBytes(pick(g, []int64{0, 0, 100})),
		parquet.MaxRowsPerRowGroup(int64(1+len(rows)/pick(g, []int{1, 1, 4}))),
	)
}

func checkColumns(t *testing.T, f *parquet.File, want map[string][]parquet.Value) {
	t.Helper()
	columns := f.Schema().Columns()
	if len(columns) != len(want) {
		t.Fatalf("got columns %v, want %v", columns, slices.Sorted(maps.Keys(want)))
	}
	for i, path := range columns {
		got, want := readColumn(t, f, i), want[strings.Join(path, ".")]
		if len(got) != len(want) {
			t.Fatalf("%v has %d entries, want %d", path, len(got), len(want))
		}
		for j, v := range want {
			if !parquet.DeepEqual(got[j], v.Level(v.RepetitionLevel(), v.DefinitionLevel(), i)) {
				t.Fatalf("%v, entry %d: got %+v, want %+v", path, j, got[j], v)
			}
		}
	}
}

// checkStatistics requires exact bounds, so that no deleted value hides in one.
func checkStatistics(t *testing.T, f *parquet.File) {
	t.Helper()
	for i, group := range f.RowGroups() {
		for j, chunk := range group.ColumnChunks() {
			m := f.Metadata().RowGroups[i].Columns[j].MetaData
			values := slices.DeleteFunc(readChunk(t, chunk), parquet.Value.IsNull)
			if nulls := m.NumValues - int64(len(values)); m.Statistics.NullCount != nulls {
				t.Errorf("%v counts %d nulls, want %d", m.PathInSchema, m.Statistics.NullCount, nulls)
			}
			if len(values) == 0 || m.Type == format.Int96 {
				continue
			}
			low, high := slices.MinFunc(values, chunk.Type().Compare), slices.MaxFunc(values, chunk.Type().Compare)
			if !isBound(chunk.Type(), m.Statistics.MinValue, low) || !isBound(chunk.Type(), m.Statistics.MaxValue, high) {
				t.Errorf("%v has bounds %x and %x, want %v and %v", m.PathInSchema, m.Statistics.MinValue, m.Statistics.MaxValue, low, high)
			}
		}
	}
}

func isBound(t parquet.Type, bound []byte, v parquet.Value) bool {
	return bytes.Equal(bound, v.Bytes()) || len(bound) > 0 && t.Compare(t.Kind().Value(bound), v) == 0
}
