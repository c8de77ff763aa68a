package spec_test

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro/ocf"

	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
)

func TestPositionDeletesOfManyPages(t *testing.T) {
	const url = "s3://lake/t/a b.parquet"
	positions := roaring.BitmapOf(0, 1<<32-1)
	positions.AddRange(10, 140_000)
	content, err := spec.WriteDeletes(url, positions)
	if err != nil {
		t.Fatal(err)
	}
	type row struct {
		Path     string `parquet:"file_path"`
		Position int64  `parquet:"pos"`
	}
	rows, err := parquet.Read[row](bytes.NewReader(content), int64(len(content)))
	if err != nil || len(rows) != int(positions.GetCardinality()) {
		t.Fatal(len(rows), err)
	}
	for i, position := range positions.ToArray() {
		if rows[i] != (row{url, int64(position)}) {
			t.Fatalf("row %d is %v", i, rows[i])
		}
	}
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil || file.Schema().Fields()[0].ID() != 2147483546 || file.Schema().Fields()[1].ID() != 2147483545 {
		t.Error(file.Schema(), err)
	}
}

func TestLongNoteIsStoredAsText(t *testing.T) {
	note := strings.Repeat("€", spec.MaxHeaderBytes)
	content, err := spec.WriteList(spec.Snapshot{}, nil, []byte(note))
	if _, got, readErr := spec.ReadList(content); err != nil || readErr != nil || string(got) != note {
		t.Fatal(err, readErr, len(got))
	}
	r, _ := ocf.NewReader(bytes.NewReader(content))
	for key, value := range r.Metadata() {
		if !utf8.Valid(value) {
			t.Errorf("%s is no text", key)
		}
	}
}
