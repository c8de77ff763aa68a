package plain_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/storage"
)

func TestNothingErasedLingers(t *testing.T) {
	text := parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	row := func(a, b string) parquet.Row {
		return parquet.Row{parquet.ValueOf(a).Level(0, 0, 0), parquet.ValueOf(b).Level(0, 0, 1)}
	}
	data := write(t, parquet.Group{"col-1": text, "col-2": text}, []parquet.Row{row("kept", "DROPPED"), row("DELETED", "DROPPED")},
		parquet.KeyValueMetadata("org.apache.spark.sql.parquet.row.metadata", "STALE"),
		parquet.KeyValueMetadata("org.apache.spark.legacyDateTime", ""))
	got := newTable(t, data, 1).copy(t, deltalog.MappingName, mapped("a", "col-1", 1, typ(deltalog.String)))
	for word, want := range map[string]bool{"kept": true, "legacyDateTime": true, "DELETED": false, "DROPPED": false, "STALE": false, "col-": false} {
		if bytes.Contains(got, []byte(word)) != want {
			t.Errorf("the copy holds %q: %v", word, !want)
		}
	}
}

func chunkBytes(t *testing.T, data []byte, group int) []byte {
	m := open(t, data).Metadata().RowGroups[group].Columns[0].MetaData
	return data[m.DataPageOffset:][:m.TotalCompressedSize]
}

func TestUntouchedChunksAreCarriedOver(t *testing.T) {
	data := writeColumn(t, parquet.Int(64), valuesOf[int64](1, 2, 3, 4, 5, 6), parquet.MaxRowsPerRowGroup(2))
	got := newTable(t, data, 0, 1, 2).copy(t, deltalog.MappingName, mapped("a", "c", 1, long))
	checkColumns(t, open(t, got), map[string][]parquet.Value{"a": valuesOf[int64](4, 5, 6)})
	if !bytes.Equal(chunkBytes(t, got, 1), chunkBytes(t, data, 2)) {
		t.Error("the last row group was encoded again")
	}
}

func TestFloatBounds(t *testing.T) {
	bounds := func(values ...float64) string {
		got := newTable(t, writeColumn(t, parquet.Leaf(parquet.DoubleType), valuesOf(values...)), 0).copy(t, deltalog.MappingNone)
		s := open(t, got).Metadata().RowGroups[0].Columns[0].MetaData.Statistics
		return fmt.Sprintf("%x/%x", s.MinValue, s.MaxValue)
	}
	if got := bounds(9, 1, math.NaN(), 2); got != "/" {
		t.Errorf("with a NaN, got bounds %s", got)
	}
	if got := bounds(9, 0); got != "0000000000000080/0000000000000000" {
		t.Errorf("for zero, got bounds %s", got)
	}
}

func TestCopyErrors(t *testing.T) {
	good := writeColumn(t, parquet.Int(64), valuesOf[int64](1, 2, 3))
	flipped := slices.Clone(good)
	page := chunkBytes(t, flipped, 0)
	page[len(page)-1] ^= 1
	absent := &deltalog.DeletionVector{StorageType: "p", PathOrInlineDv: root + "/v.bin", SizeInBytes: 34, Cardinality: 1}
	for name, c := range map[string]struct {
		data    []byte
		change  func(*deltalog.File)
		mapping deltalog.ColumnMapping
		want    string
	}{
		"missing file":   {data: good, change: func(f *deltalog.File) { f.Path = "gone" }, want: "is missing"},
		"missing vector": {data: good, change: func(f *deltalog.File) { f.DeletionVector = absent }, want: "v.bin"},
		"damaged vector": {data: good, change: func(f *deltalog.File) { f.DeletionVector.Cardinality++ }, want: "the log says 2"},
		"truncated file": {data: good[:len(good)-1], want: "does not end in PAR1"},
		"not Parquet":    {data: []byte("id,name\n1,one\n"), want: "does not end in PAR1"},
		"empty file":     {data: []byte{}, want: "0 bytes"},
		"encrypted":      {data: append(slices.Clone(good[:len(good)-1]), 'E'), want: "encrypted"},
		"flipped bit":    {data: flipped, want: `column "c": damaged Parquet: a page fails its checksum`},
		"no field ids":   {data: good, mapping: deltalog.MappingID, want: "no field ids"},
		"endless footer": {data: slices.Concat([]byte("PAR1"), bytes.Repeat([]byte{0xFC}, 1<<16), []byte("\x00\x00\x01\x00PAR1")), want: "too deeply"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTable(t, c.data, 1)
			if c.change != nil {
				c.change(&s.file)
			}
			_, err := s.tryCopy(t, c.mapping, mapped("c", "c", 1, long))
			if got := fmt.Sprint(err); !strings.Contains(got, c.want) || !strings.Contains(got, s.file.Path) || !hasRemedy(err) {
				t.Errorf("got %v, want the file, %q and a remedy", err, c.want)
			}
		})
	}
}

func TestAPageThatIsCarriedOverIsChecked(t *testing.T) {
	data := writeColumn(t, parquet.Int(64), valuesOf[int64](1, 2, 3))
	page := chunkBytes(t, data, 0)
	page[len(page)-1] ^= 1
	_, err := newTable(t, data).tryCopy(t, deltalog.MappingName, mapped("renamed", "c", 1, long))
	if !hasRemedy(err) || !strings.Contains(err.Error(), "a page fails its checksum") {
		t.Errorf("got %v", err)
	}
}

func hasRemedy(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "restore it") || strings.Contains(err.Error(), "rewrite it"))
}

// smallFile has a few rows of a random schema, in pages that are not compressed.
func smallFile(t testing.TB, seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), mapping: deltalog.MappingNone}
	schema := &shape{kind: deltalog.Struct, children: g.fields(1)}
	return write(t, schema.group(), shredRows(schema, g.data(slices.Repeat([]*shape{schema}, 12))), parquet.DataPageVersion(1+g.IntN(2)))
}

func FuzzCopy(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(smallFile(f, seed))
	}
	f.Fuzz(copyOrExplain)
}

func copyOrExplain(t *testing.T, data []byte) {
	_, err := newTable(t, data, 1).tryCopy(t, deltalog.MappingNone)
	if err != nil && !hasRemedy(err) {
		t.Fatal(err)
	}
}

func TestEveryDamagedByteIsSurvived(t *testing.T) {
	for seed := range uint64(4) {
		good := smallFile(t, seed)
		for i := range good {
			data := slices.Clone(good)
			data[i] ^= 1 << ((i + int(seed)) % 8)
			copyOrExplain(t, data)
		}
	}
}

// draining throws uploads away, after noting the most memory that was in use.
type draining struct {
	*table
	written, peak int64
	onWrite       func() error
}

func (d *draining) Upload(_ context.Context, _ string, write func(io.Writer) error) error {
	return write(d)
}

func (d *draining) Write(p []byte) (int, error) {
	if d.onWrite != nil {
		return len(p), d.onWrite()
	}
	if before := d.written; before>>23 != (before+int64(len(p)))>>23 {
		d.peak = max(d.peak, liveBytes())
	}
	d.written += int64(len(p))
	return len(p), nil
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLargeChunk(t *testing.T) {
	random, values := rand.NewChaCha8([32]byte{}), make([]parquet.Value, 1024)
	for i := range values {
		value := make([]byte, 64<<10)
		_, _ = random.Read(value)
		values[i] = parquet.ByteArrayValue(value)
	}
	s := newTable(t, writeColumn(t, parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.Plain), values,
		parquet.DataPageStatistics(false), parquet.SkipPageBounds("c")), 7)

	t.Run("is copied right", func(t *testing.T) {
		checkColumns(t, open(t, s.copy(t, deltalog.MappingNone)), map[string][]parquet.Value{"c": slices.Concat(values[:7], values[8:])})
		if s.reads.Load() > 20 || s.bytes.Load() > s.file.Size+1<<20 {
			t.Errorf("read %d bytes of %d, in %d requests", s.bytes.Load(), s.file.Size, s.reads.Load())
		}
		check(t, s.Delete(t.Context(), []storage.Info{{URL: copyURL}}))
	})
	t.Run("is streamed", func(t *testing.T) {
		runtime.GC() // Pools let go of their buffers only at the second collection.
		store, before := &draining{table: s}, liveBytes()
		check(t, newCopier(store, deltalog.MappingNone, 0).Copy(t.Context(), s.file, copyURL))
		if used := store.peak - before; store.peak == 0 || used > 32<<20 {
			t.Errorf("copying %d MiB held %d MiB", s.file.Size>>20, used>>20)
		}
	})
	t.Run("stops when cancelled or when the upload fails", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, c := range []struct {
			onWrite func() error
			want    error
		}{{func() error { return io.ErrClosedPipe }, io.ErrClosedPipe}, {func() error { cancel(); return nil }, context.Canceled}} {
			err := newCopier(&draining{table: s, onWrite: c.onWrite}, deltalog.MappingNone, 0).Copy(ctx, s.file, copyURL)
			if !errors.Is(err, c.want) || hasRemedy(err) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		}
	})
}
