package parquet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"

	ours "github.com/deltasync/deltasync/internal/parquet"
)

// These benchmarks set this package beside the fastest ways that parquet-go
// offers to do the same work. They take a real file if PARQUET_FILE names one:
// a checkpoint from bench/write_log.py, or a data file from bench/copy/inputs.py.

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

type action struct {
	Add      *addAction `parquet:"add,optional"`
	MetaData *struct {
		ID string `parquet:"id,optional"`
	} `parquet:"metaData,optional"`
}

type addAction struct {
	Path            string            `parquet:"path,optional"`
	PartitionValues map[string]string `parquet:"partitionValues"`
}

// input is a file that both sides read through ReadAt.
type input struct {
	io.ReaderAt
	size int64
}

func newInput(b *testing.B) input {
	if name := os.Getenv("PARQUET_FILE"); name != "" {
		file, err := os.Open(name)
		must(b, err)
		b.Cleanup(func() { _ = file.Close() })
		info, err := file.Stat()
		must(b, err)
		return input{file, info.Size()}
	}
	rows := make([]action, 200_000)
	for i := range rows {
		day := fmt.Sprint(i % 1000)
		rows[i].Add = &addAction{fmt.Sprintf("day=%s/part-%x.parquet", day, i*7919), map[string]string{"day": day}}
	}
	var file bytes.Buffer
	must(b, parquet.Write(&file, rows, append(encodings(&parquet.Plain, &parquet.Plain), parquet.Compression(&parquet.Snappy))...))
	return input{bytes.NewReader(file.Bytes()), int64(file.Len())}
}

func (in input) open(b *testing.B) *ours.File {
	file, err := ours.Open(b.Context(), in.size, func(_ context.Context, p []byte, offset int64) error {
		_, err := in.ReadAt(p, offset)
		return err
	})
	must(b, err)
	return file
}

func (in input) openInLibrary(b *testing.B) *parquet.File {
	file, err := parquet.OpenFile(in, in.size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.ReadBufferSize(256<<10))
	must(b, err)
	return file
}

// eachBatch reads a chunk page by page.
func eachBatch(b *testing.B, chunk parquet.ColumnChunk, visit func([]parquet.Value)) {
	pages, values := chunk.Pages(), make([]parquet.Value, 1024)
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			must(b, pages.Close())
			return
		}
		must(b, err)
		for reader := page.Values(); err == nil; {
			var n int
			n, err = reader.ReadValues(values)
			visit(values[:n])
		}
		if !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
		parquet.Release(page)
	}
}

func (in input) scan(b *testing.B, fields ...[]string) (length int) {
	file := in.open(b)
	for group := range file.Groups() {
		scan := file.Scan(group)
		var columns []*ours.Column
		for _, path := range fields {
			first, second := scan.Map(path...)
			columns = append(columns, first, second)
		}
		must(b, scan.Run(b.Context(), ours.NewBudget(), func() error {
			for row, more := columns[0].Next(); more; row, more = columns[0].Next() {
				text, _ := columns[0].Bytes(row)
				length += len(text)
				for _, column := range columns[2:] {
					for _, item := range column.List(row) {
						length += len(item)
					}
				}
			}
			return nil
		}))
	}
	return length
}

// scanInLibrary does less than scan: it does not put the columns' rows together.
func (in input) scanInLibrary(b *testing.B, fields ...[]string) (length int) {
	file := in.openInLibrary(b)
	for _, group := range file.RowGroups() {
		for i, path := range file.Schema().Columns() {
			if slices.ContainsFunc(fields, func(field []string) bool { return slices.Equal(path[:2], field) }) {
				eachBatch(b, group.ColumnChunks()[i], func(values []parquet.Value) {
					for _, v := range values {
						length += len(v.ByteArray())
					}
				})
			}
		}
	}
	return length
}

func BenchmarkScan(b *testing.B) {
	in := newInput(b)
	for name, fields := range map[string][][]string{
		"files": {{"add", "path"}, {"add", "partitionValues"}},
		"nulls": {{"metaData", "id"}},
	} {
		if got, want := in.scan(b, fields...), in.scanInLibrary(b, fields...); got != want {
			b.Fatalf("read %d bytes of text, and parquet-go %d", got, want)
		}
		b.Run(name+"/ours", func(b *testing.B) {
			for b.Loop() {
				in.scan(b, fields...)
			}
		})
		b.Run(name+"/parquet-go", func(b *testing.B) {
			for b.Loop() {
				in.scanInLibrary(b, fields...)
			}
		})
	}
}

func BenchmarkScanIntoStructs(b *testing.B) {
	type row struct {
		Add *addAction `parquet:"add,optional"`
	}
	in, rows := newInput(b), make([]row, 1024)
	for b.Loop() {
		reader := parquet.NewGenericReader[row](in.openInLibrary(b))
		var err error
		for err == nil {
			_, err = reader.Read(rows)
		}
		if !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
	}
}

// rewriteInLibrary drops every hundredth row, column by column.
func (in input) rewriteInLibrary(b *testing.B) {
	file := in.openInLibrary(b)
	writer := parquet.NewWriter(io.Discard, file.Schema(), parquet.DataPageVersion(1), parquet.DictionaryMaxBytes(1<<20))
	var kept []parquet.Value
	for _, group := range file.RowGroups() {
		for i, chunk := range group.ColumnChunks() {
			row := -1
			eachBatch(b, chunk, func(values []parquet.Value) {
				kept = kept[:0]
				for _, v := range values {
					if v.RepetitionLevel() == 0 {
						row++
					}
					if row%100 != 0 {
						kept = append(kept, v)
					}
				}
				_, err := writer.ColumnWriters()[i].WriteRowValues(kept)
				must(b, err)
			})
		}
		must(b, writer.Flush())
	}
	must(b, writer.Close())
}

// BenchmarkRewrite drops every hundredth row.
func BenchmarkRewrite(b *testing.B) {
	in, deleted := newInput(b), roaring.New()
	for row := range uint32(in.open(b).Rows / 100) {
		deleted.Add(100 * row)
	}
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			must(b, in.open(b).Rewrite(b.Context(), io.Discard, deleted))
		}
	})
	b.Run("parquet-go", func(b *testing.B) {
		for b.Loop() {
			in.rewriteInLibrary(b)
		}
	})
}

// BenchmarkSnappy compresses a page of text in both modes.
func BenchmarkSnappy(b *testing.B) {
	var page, out []byte
	for i := 0; len(page) < 1<<20; i++ {
		page = fmt.Appendf(page, "order-%d", i*2654435761%1e15)
	}
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			out = s2.EncodeSnappy(out[:cap(out)], page)
		}
	})
	b.Run("parquet-go", func(b *testing.B) {
		for b.Loop() {
			out, _ = parquet.Snappy.Encode(out[:cap(out)], page)
		}
	})
}
