package deltalog_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

// BenchmarkSnapshot reads 100,000 files in 1,000 partitions from memory.
func BenchmarkSnapshot(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	f := create(b, partitioned("integer"))
	for range 20 {
		var adds []deltatest.Action
		for i := range 5000 {
			p := fmt.Sprint(i % 1000)
			adds = append(adds, add(fmt.Sprintf("p=%s/part-00000-%016x%016x-c000.snappy.parquet", p, random.Uint64(), random.Uint64()), p))
		}
		f.Commit(adds...)
	}
	run := func(name string, detail deltalog.Detail) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				f.snapshot(deltalog.Latest, detail)
			}
		})
	}
	run("commits", deltalog.Files)
	f.Checkpoint(deltatest.Classic, parquet.MaxRowsPerRowGroup(50_000))
	run("checkpoint", deltalog.Files)
	run("checkpoint with every detail", everything)
	run("head", 0)
}

func BenchmarkChanges(b *testing.B) {
	f := create(b, partitioned("integer"))
	from := f.snapshot(0, 0).Head
	f.grow(1)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := f.changes(from); err != nil {
			b.Fatal(err)
		}
	}
}
