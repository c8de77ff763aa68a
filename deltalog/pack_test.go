package deltalog

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/deltasync/deltasync/internal/testkit/seeded"
)

func TestAPackGivesBackWhatItTook(t *testing.T) {
	uuid := rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{11}[0-9a-fAg/]`)
	piece := rapid.OneOf(uuid, rapid.SampledFrom([]string{"a/", "aa", "part-0", "-", ".parquet"}), rapid.String())
	seeded.Check(t, func(t *rapid.T) {
		var p pack
		var path splitPath
		var want []File
		for range rapid.IntRange(0, 20).Draw(t, "files") {
			f := File{Size: rapid.Int64().Draw(t, "size"), Rows: rapid.Int64().Draw(t, "rows")}
			for _, text := range rapid.SliceOfN(piece, 0, 4).Draw(t, "path") {
				f.Path += text
			}
			if rapid.Bool().Draw(t, "has a vector") {
				f.DeletionVector = &DeletionVector{}
			}
			path.split(f.Path, path.at)
			p.add(f, &path, Sizes|RowCounts)
			want = append(want, f)
		}
		if got := p.appendFiles(nil, Sizes|RowCounts); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAUsualPathTakesUnderTwentyBytes(t *testing.T) {
	var p pack
	var path splitPath
	for i := range 1000 {
		f := File{
			Path: fmt.Sprintf("day=2024-01-02/part-00000-%08x-89ab-cdef-0123-456789abcdef-c000.snappy.parquet", i),
		}
		path.split(f.Path, path.at)
		p.add(f, &path, Files)
	}
	if len(p.records) >= 20*p.count {
		t.Errorf("%d paths take %d bytes", p.count, len(p.records))
	}
}
