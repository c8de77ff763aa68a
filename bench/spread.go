package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/vectortest"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/manifest"
)

// The table has no partitions, and 64 files of 4 MB that do not compress. It stands for one some hundred
// times as large, so the bandwidth, the size of a merged file and the size that is spread are as much smaller.
const (
	spreadFiles, spreadRows = 64, 250_000
	spreadBandwidth         = 5_000_000
	spreadAbove             = "DELTASYNC_SPREAD_ABOVE=64MiB"
	spreadRules             = "rules: {match: " + bucket + ", upkeep: {optimize: true, target-size: 16MiB}}"
)

type spreadRow struct {
	ID    int64 `parquet:"id"`
	Noise int64 `parquet:"noise"`
}

// spreadWork is work on one table that a function spreads.
type spreadWork struct {
	name, handler string
	task          event.Kind
	// concurrency is that of a stack in which one table gets eight invocations.
	concurrency int
	// deletes has each file's first row deleted by a vector.
	deletes bool
	// result returns the URLs of the files that hold the table's rows afterwards.
	result func(context.Context, lake) ([]string, error)
}

var spreadWorks = []spreadWork{
	{"Copies", "bootstrap", event.Sync, 8, true, listedCopies},
	{"Compaction", "upkeep", event.Upkeep, 10, false, compactedFiles},
}

func (b *bench) spread(ctx context.Context) error {
	ones, moved := make([]side, len(spreadWorks)), make([]int64, len(spreadWorks))
	// A lone worker only waits for its own link, so they can all run at once.
	err := pace.Parallel(ctx, len(ones), len(ones), func(i int) error {
		ones[i].name = "1 worker"
		return spreadWorks[i].measure(ctx, b, &ones[i], 1, 1, &moved[i])
	})
	if err != nil {
		return err
	}
	for i, w := range spreadWorks {
		eight := &side{name: "8 workers"}
		var movedByEight int64
		if err := w.measure(ctx, b, eight, 8, w.concurrency, &movedByEight); err != nil {
			return err
		}
		work := fmt.Sprintf("%s of one table, at %d MB/s a worker", w.name, spreadBandwidth/1_000_000)
		b.addSides(work, &ones[i], eight)
		b.addRatio(work, &ones[i], eight)
		b.addFigure(work+": bytes moved, 8 workers ÷ 1", ratio(movedByEight, moved[i]))
	}
	return nil
}

func (w spreadWork) measure(ctx context.Context, b *bench, into *side, workers, concurrency int, moved *int64) error {
	for range cmp.Or(b.runs, 1) {
		s, err := w.run(ctx, b, workers, concurrency, moved)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", w.name, into.name, err)
		}
		log.Printf("  %s, %s: %s", w.name, into.name, duration(s.Wall))
		into.samples = append(into.samples, s)
	}
	return nil
}

func (w spreadWork) run(ctx context.Context, b *bench, workers, concurrency int, moved *int64) (sample, error) {
	l := newLake()
	defer l.Close()
	want, err := w.write(l)
	if err != nil {
		return sample{}, err
	}
	l.S3.Put("s3://ops/rules.yaml", []byte(spreadRules))
	env := []string{
		"_HANDLER=" + w.handler, "DELTASYNC_CONFIG=s3://ops/rules.yaml", spreadAbove,
		fmt.Sprint("DELTASYNC_WORKERS=", concurrency), "DELTASYNC_SHARE_QUEUE=" + l.SQS.ARN(shareQueue),
	}
	s, err := fleet{b, l, workers, spreadBandwidth, env}.drain(ctx, event.Task{Kind: w.task, URL: tableURL}.Body())
	if err != nil {
		return s, err
	}
	*moved = 0
	for _, r := range l.Requests() {
		*moved += int64(r.BytesIn + r.BytesOut)
	}
	urls, err := w.result(ctx, l)
	if err != nil {
		return s, err
	}
	return s, checkSpreadRows(l, urls, want)
}

// tallyOfRows stands for a set of rows, in any order.
type tallyOfRows struct{ count, sum int64 }

func (t *tallyOfRows) add(rows []spreadRow) {
	for _, r := range rows {
		t.count, t.sum = t.count+1, t.sum+(r.ID^r.Noise)
	}
}

// fatal stands in for a test, since writing to the lake's own store cannot fail.
type fatal struct{}

func (fatal) Helper()                           {}
func (fatal) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func (w spreadWork) write(l lake) (live tallyOfRows, _ error) {
	dice := rand.New(rand.NewPCG(1, 1))
	actions := []deltatest.Action{deltatest.Raw(`{"commitInfo":{"clientVersion":"delta-rs.py-1.6.6"}}`)}
	for i := range spreadFiles {
		rows := make([]spreadRow, spreadRows)
		for j := range rows {
			rows[j] = spreadRow{dice.Int64(), dice.Int64()}
		}
		var data bytes.Buffer
		if err := parquet.Write(&data, rows); err != nil {
			return live, err
		}
		f := deltatest.File{Path: fmt.Sprintf("%04d.parquet", i), Size: int64(data.Len()), Rows: spreadRows}
		if w.deletes {
			f.Vector, rows = vectortest.Inline(0), rows[1:]
		}
		l.S3.Put(tableURL+"/"+f.Path, data.Bytes())
		live.add(rows)
		actions = append(actions, deltatest.Add(f))
	}
	columns := deltatest.Columns("id long", "noise long")
	definition := deltatest.Definition{Columns: columns, Features: []string{"deletionVectors"}}
	deltatest.Create(fatal{}, l.S3.Store(), tableURL, definition, actions...)
	return live, nil
}

func listedCopies(_ context.Context, l lake) ([]string, error) {
	listed, _ := l.S3.Get(tableURL + "/" + manifest.Folder + "/manifest")
	return strings.Fields(string(listed)), nil
}

func compactedFiles(ctx context.Context, l lake) (urls []string, _ error) {
	snapshot, err := deltalog.New(l.S3.Store(), tableURL).Snapshot(ctx, deltalog.Latest, deltalog.Packed)
	if err != nil {
		return nil, err
	}
	for f := range snapshot.LiveFiles() {
		urls = append(urls, deltalog.URL(tableURL, f.Path))
	}
	if len(urls) > spreadFiles/2 {
		return nil, fmt.Errorf("%d of %d files are left", len(urls), spreadFiles)
	}
	return urls, nil
}

func checkSpreadRows(l lake, urls []string, want tallyOfRows) error {
	var got tallyOfRows
	for _, url := range urls {
		data, _ := l.S3.Get(url)
		rows, err := parquet.Read[spreadRow](bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return fmt.Errorf("%s: %w", url, err)
		}
		got.add(rows)
	}
	if got != want {
		return fmt.Errorf("the count and sum of the rows are %v, not %v", got, want)
	}
	return nil
}
