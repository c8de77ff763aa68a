package parquet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"

	ours "github.com/deltasync/deltasync/internal/parquet"
)

type record struct {
	Item *item `parquet:"item,optional"`
}

type item struct {
	Name   string   `parquet:"name,optional"`
	Number int64    `parquet:"number,optional"`
	Small  int32    `parquet:"small"`
	List   []string `parquet:"list,list"`
	// Bare is a list in the oldest form: a repeated string.
	Bare  []string `parquet:"bare"`
	Other []byte   `parquet:"other"`
}

func records(n int) (rows []record, want []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		// Runs of nulls alternate with stretches where they are scattered.
		if i/40%3 == 1 || random.IntN(5) == 0 {
			rows = append(rows, record{})
			continue
		}
		it := &item{Number: int64(random.Uint64()), Small: int32(random.Uint32())}
		if random.IntN(4) > 0 {
			it.Name = fmt.Sprint("name-", random.IntN(300))
		}
		for j := range random.IntN(4) {
			it.List = append(it.List, strings.Repeat("x", j))
		}
		it.Bare = it.List
		rows, want = append(rows, record{it}), append(want, fmt.Sprintf("%q %d %d %q %q", it.Name, it.Number, it.Small, it.List, it.Bare))
	}
	return rows, want
}

func write(t *testing.T, rows []record, options ...parquet.WriterOption) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, options...); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func from(data []byte) ours.ReadFunc {
	return func(_ context.Context, p []byte, offset int64) error {
		copy(p, data[offset:][:len(p)])
		return nil
	}
}

func read(ctx context.Context, fetch ours.ReadFunc, size int) (got []string, err error) {
	file, err := ours.Open(ctx, int64(size), fetch)
	for group := 0; err == nil && group < file.Groups(); group++ {
		scan := file.Scan(group)
		column := func(name string) *ours.Column { return scan.Column("item", name) }
		name, number, small, list, bare := column("name"), column("number"), column("small"), column("list"), column("bare")
		err = scan.Run(ctx, ours.NewBudget(), func() error {
			for row, more := name.Next(); more; row, more = name.Next() {
				n, _ := number.Int(row)
				s, _ := small.Int(row)
				got = append(got, fmt.Sprintf("%q %d %d %q %q", name.String(row), n, s, list.List(row), bare.List(row)))
			}
			return nil
		})
	}
	return got, err
}

func encodings(text, numbers encoding.Encoding) []parquet.WriterOption {
	return []parquet.WriterOption{
		parquet.DefaultEncodingFor(parquet.ByteArray, text),
		parquet.DefaultEncodingFor(parquet.Int32, numbers), parquet.DefaultEncodingFor(parquet.Int64, numbers),
	}
}

func variants() map[string][]parquet.WriterOption {
	all := map[string][]parquet.WriterOption{
		"plain":          encodings(&parquet.Plain, &parquet.Plain),
		"dictionary":     encodings(&parquet.RLEDictionary, &parquet.RLEDictionary),
		"delta lengths":  encodings(&parquet.DeltaLengthByteArray, &parquet.DeltaBinaryPacked),
		"delta prefixes": encodings(&parquet.DeltaByteArray, &parquet.ByteStreamSplit),
	}
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		all[codec.String()] = []parquet.WriterOption{parquet.Compression(codec)}
	}
	return all
}

func TestEncodingsAndCodecs(t *testing.T) {
	rows, want := records(2000)
	for name, options := range variants() {
		for _, version := range []int{1, 2} {
			t.Run(fmt.Sprint(name, " in pages of version ", version), func(t *testing.T) {
				data := write(t, rows, append(options, parquet.DataPageVersion(version), parquet.PageBufferSize(2000), parquet.MaxRowsPerRowGroup(900))...)
				got, err := read(t.Context(), from(data), len(data))
				if diff := cmp.Diff(want, got); err != nil || diff != "" {
					t.Errorf("%v\n%s", err, diff)
				}
			})
		}
	}
}

func TestDamageAnywhere(t *testing.T) {
	rows, want := records(12)
	for name, options := range variants() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whole := write(t, rows, options...)
			for i := 0; i < len(whole); i += 2 {
				data := slices.Clone(whole)
				data[i] ^= []byte{1, 4, 0x80}[i%3]
				got, err := read(t.Context(), from(data), len(data))
				if err != nil && !errors.Is(err, ours.ErrDamaged) || err == nil && !slices.Equal(got, want) {
					t.Errorf("byte %d of %d: got %q, %v", i, len(data), got, err)
				}
			}
		})
	}
}

func TestAFooterNestedWithoutEnd(t *testing.T) {
	data := slices.Concat([]byte("PAR1"), bytes.Repeat([]byte{0xfc}, 1<<24), []byte("\x00\x00\x00\x01PAR1"))
	if _, err := read(t.Context(), from(data), len(data)); !errors.Is(err, ours.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestALargeFileTakesFewRequestsForOnlyItsChosenColumns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rows := make([]record, 2000)
		for i := range rows {
			rows[i].Item = &item{Name: fmt.Sprintf("%5000d", i), Other: make([]byte, 17_000)}
		}
		data := write(t, rows)
		var requests, fetched atomic.Int64
		var failure error
		fetch := func(ctx context.Context, p []byte, offset int64) error {
			time.Sleep(time.Second)
			if fetched.Add(int64(len(p))); requests.Add(1) > 3 && failure != nil {
				return failure
			}
			return from(data)(ctx, p, offset)
		}
		start := time.Now()
		got, err := read(t.Context(), fetch, len(data))
		if err != nil || len(got) != len(rows) || !strings.Contains(got[1999], " 1999") {
			t.Fatalf("got %d rows, %v", len(got), err)
		}
		if trips := time.Since(start) / time.Second; requests.Load() > 8 || trips > 3 || fetched.Load() > int64(len(data))/4 {
			t.Errorf("%d requests in %d round trips fetched %d of %d bytes", requests.Load(), trips, fetched.Load(), len(data))
		}

		requests.Store(0)
		failure = errors.New("access denied")
		if _, err := read(t.Context(), fetch, len(data)); !errors.Is(err, failure) || errors.Is(err, ours.ErrDamaged) {
			t.Errorf("with a failed request, got %v", err)
		}
	})
}

func TestAPanicIsAnError(t *testing.T) {
	data := write(t, []record{{&item{Name: strings.Repeat("x", 1<<20)}}}, parquet.SkipPageBounds("item", "name"))
	failing := false
	fetch := func(ctx context.Context, p []byte, offset int64) error {
		if failing {
			panic("out of order")
		}
		return from(data)(ctx, p, offset)
	}
	file, err := ours.Open(t.Context(), int64(len(data)), fetch)
	if err != nil {
		t.Fatal(err)
	}
	failing = true
	scan := file.Scan(0)
	scan.Column("item", "name")
	for name, err := range map[string]error{
		"fetching for a scan": scan.Run(t.Context(), ours.NewBudget(), func() error { return nil }),
		"fetching for a copy": file.Rewrite(t.Context(), io.Discard, roaring.New()),
		"reading rows":        file.Scan(0).Run(t.Context(), ours.NewBudget(), func() error { panic("out of order") }),
	} {
		if !strings.Contains(fmt.Sprint(err), "panic: out of order") || errors.Is(err, ours.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
