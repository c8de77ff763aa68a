package optimize_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/testkit/vectortest"
	"github.com/deltasync/deltasync/internal/upkeep/commit"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
	"github.com/deltasync/deltasync/sync/plan"
)

func (tb *table) deleteRows(f deltatest.File, positions ...uint64) deltatest.File {
	after := f
	after.Vector = vectortest.Inline(positions...)
	tb.Commit(deltatest.Remove(f), deltatest.Add(after))
	return after
}

// twoPartitions returns the first file of each.
func twoPartitions(t *testing.T) (_ *table, first, second deltatest.File) {
	tb := newIDTable(t)
	first, second = tb.addIDs("1", 1, 2), tb.addIDs("2", 5, 6)
	tb.addIDs("1", 3)
	tb.addIDs("2", 7)
	return tb, first, second
}

func TestOneCommitMergesAndPurges(t *testing.T) {
	tb := newIDTable(t)
	tb.addIDs("01", 3, 1)
	tb.addIDs("1", 2)
	tb.addIDs("2", 4)
	tb.deleteRows(tb.addIDs("3", 5, 6, 7), 1)
	tb.deleteRows(tb.addIDs("4", 8), 0)

	dry := tb.optimize(optimize.Options{WritersStopped: true, DryRun: true})
	if len(tb.live()) != 5 || len(tb.orphans()) > 0 || dry.Committed != nil {
		t.Fatal("the dry run wrote")
	}
	done := tb.optimize(stopped)

	tb.mustHave("[3 1 2]", "[4]", "[5 7]")
	for _, r := range []*optimize.Result{dry, done} {
		got := fmt.Sprint(r.Partitions, r.Removed.Paths, r.Added.Count, r.VectorsPurged, r.RowsPurged)
		if want := "3 [p=01/f0001.parquet p=1/f0002.parquet p=3/f0004.parquet p=4/f0005.parquet] 2 2 2"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	c, err := tb.open().Log.ReadCommit(t.Context(), *done.Committed)
	check(t, err)
	if text := string(tb.Get(tb.CommitURL(c.Version))); strings.Count(text, `"dataChange":false`) != 6 ||
		strings.Count(text, "pathOrInlineDv") != 2 || c.Info.Operation != "OPTIMIZE" {
		t.Errorf("the commit is\n%s", text)
	}
	for _, a := range c.Adds {
		if p, _ := a.PartitionValues.Get("p"); !strings.HasPrefix(a.Path, "p="+p+"/") || a.Size != tb.file(a.Path).Size() {
			t.Errorf("added %+v", a)
		}
	}
	tb.mustBeSettled(stopped)
}

func TestPartitionsThatReadersTellApartStayApart(t *testing.T) {
	for _, c := range []struct {
		kind, a, b string
		files      int
	}{
		{"string", "a b%/é+:", "a b%/é+:", 1},
		{"decimal(5,2)", "1.5", "1.50", 1},
		{"timestamp", "2024-01-01 00:00:00.000000", "2024-01-01 00:00:00", 1},
		{"timestamp", "2024-01-01 00:00:00", "2024-01-01T00:00:00.000000Z", 2},
		{"timestamp_ntz", "2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000002", 2},
		{"string", "a", "A", 2},
		{"binary", `\u0061`, "a", 2},
	} {
		tb := newTable(t, deltatest.Definition{Columns: deltatest.Columns("id long", "p "+c.kind), PartitionBy: []string{"p"}})
		tb.addIDs(c.a, 1)
		tb.addIDs(c.b, 2)
		tb.optimize(stopped)
		tb.mustHave([][]string{1: {"[1 2]"}, 2: {"[1]", "[2]"}}[c.files]...)
	}
}

// The protocol reads an empty value as null, and delta-rs as the empty string.
func TestNullPartitionStaysApartFromTheEmptyString(t *testing.T) {
	tb := newTable(t, deltatest.Definition{Columns: deltatest.Columns("id long", "p string"), PartitionBy: []string{"p"}})
	for id, value := range []string{`""`, `null`, `""`, `null`} {
		const add = `{"add":{"path":%q,"partitionValues":{"p":%s},"size":%d}}`
		f := tb.put("", idFile(t, int64(id)))
		tb.Commit(deltatest.Raw(fmt.Sprintf(add, f.Path, value, f.Size)))
	}
	tb.optimize(stopped)
	tb.mustHave("[0 2]", "[1 3]")
}

// Files shrink in a merge, or grow, and the result must settle either way.
func TestTargetSize(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		tb, rows := newIDTable(t), int64(0)
		noise := random.IntN(40)
		for range 30 {
			ids := make([]int64, random.IntN(500))
			for i := range ids {
				rows++
				ids[i] = rows<<noise | random.Int64N(1<<noise)
			}
			tb.addIDs("1", ids...)
		}
		o := optimize.Options{WritersStopped: true, TargetSize: 10_000 + random.Int64N(20_000)}
		tb.optimize(o)
		tb.mustBeSettled(o)
		var found, small int64
		for _, a := range tb.live() {
			ids := tb.ids(a)
			found += int64(len(ids))
			if a.Size < o.TargetSize/2 {
				small++
			}
			if a.Size > o.TargetSize+o.TargetSize/4 || !slices.IsSorted(ids) {
				t.Errorf("seed %d: a file has %d bytes for a target of %d, or its rows are out of order", seed, a.Size, o.TargetSize)
			}
		}
		if found != rows || small > 1 {
			t.Errorf("seed %d: %d of %d rows, and %d small files", seed, found, rows, small)
		}
	}
}

func TestProperties(t *testing.T) {
	with := func(key, value string) *table {
		tb := newTable(t, deltatest.Definition{Columns: deltatest.Columns("id long"), Configuration: map[string]string{key: value}})
		tb.addIDs("", 1)
		tb.addIDs("", 2)
		return tb
	}
	for text, want := range map[string]int64{"104857600": 100 << 20, "100mb": 100 << 20, " 1 GiB": 1 << 30, "7b": 7} {
		if got := with("delta.targetFileSize", text).optimize(stopped).TargetSize; got != want {
			t.Errorf("%q is %d bytes, want %d", text, got, want)
		}
	}
	for name, want := range map[string]string{
		"snappy": "SNAPPY", "GZIP": "GZIP", "zstd": "ZSTD", "none": "UNCOMPRESSED",
		// Some engines cannot read these.
		"lz4_raw": "SNAPPY", "lz4": "SNAPPY", "brotli": "ZSTD", "lzo": "ZSTD",
	} {
		tb := with("delta.parquet.compression.codec", name)
		path := tb.optimize(stopped).Added.Paths[0]
		tb.mustHave("[1 2]")
		if got := tb.file(path).Metadata().RowGroups[0].Columns[0].MetaData.Codec.String(); got != want {
			t.Errorf("asked for %s, got %s", name, got)
		}
	}
	for _, bad := range [][2]string{
		{"delta.targetFileSize", "0"}, {"delta.targetFileSize", "large"}, {"delta.targetFileSize", "99999999999t"},
		{"delta.dataSkippingNumIndexedCols", "all"},
		{"delta.dataSkippingStatsColumns", "`id"},
	} {
		mustRefuse(t, with(bad[0], bad[1]), stopped, plan.BadProperty, bad[0])
	}
}

func mustRefuse(t *testing.T, tb *table, o optimize.Options, cause plan.Cause, naming string) {
	t.Helper()
	for _, o.DryRun = range []bool{true, false} {
		_, err := optimize.Run(t.Context(), tb.open(), o)
		if r, ok := errors.AsType[*plan.Refusal](err); !ok || r.Cause != cause || !strings.Contains(r.Reason, naming) {
			t.Errorf("got %v, want a refusal that names %s", err, naming)
		}
	}
	if tb.open().State.Version != tb.Version() || len(tb.orphans()) > 0 {
		t.Error("a refusal left something")
	}
}

func TestRefusals(t *testing.T) {
	tb, _, _ := twoPartitions(t)
	tb.Commit(deltatest.Raw(`{"commitInfo":{"engineInfo":"Apache-Spark/3.5.1 Delta-Lake/3.2.0"}}`))
	mustRefuse(t, tb, optimize.Options{}, plan.UnsafeWriter, "Apache-Spark/3.5.1")

	tb = newTable(t, deltatest.Definition{Columns: deltatest.Columns("id long", "shape geometry")})
	tb.addIDs("", 1)
	tb.addIDs("", 2)
	mustRefuse(t, tb, stopped, plan.Schema, "geometry")
}

func TestWhere(t *testing.T) {
	tb := newIDTable(t)
	for i, p := range []string{"9", "9", "10", "10"} {
		tb.addIDs(p, int64(i))
	}
	if _, err := optimize.Run(t.Context(), tb.open(), optimize.Options{Where: "id = 1"}); !errors.Is(err, optimize.ErrFilter) {
		t.Errorf("a filter on a data column gave %v", err)
	}
	if r := tb.optimize(optimize.Options{WritersStopped: true, Where: "p > 10"}); len(r.Warnings) != 1 {
		t.Errorf("a filter that matches nothing gave %+v", r)
	}
	tb.optimize(optimize.Options{WritersStopped: true, Where: "p > 9"})
	tb.mustHave("[0]", "[1]", "[2 3]")
}

func TestConflictVoidsOnlyItsBin(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(tb *table, f deltatest.File)
		want      []string
		remaining int
	}{
		"append": {func(tb *table, _ deltatest.File) { tb.addIDs("1", 4) }, []string{"[1 2 3]", "[4]", "[5 6 7]"}, 0},
		"remove": {func(tb *table, f deltatest.File) { tb.Commit(deltatest.BareRemove(f)) }, []string{"[3]", "[5 6 7]"}, 2},
		"vector": {func(tb *table, f deltatest.File) { tb.deleteRows(f, 0) }, []string{"[2]", "[3]", "[5 6 7]"}, 2},
		"re-add": {func(tb *table, f deltatest.File) { tb.Commit(deltatest.Add(f)) }, []string{"[1 2]", "[3]", "[5 6 7]"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			tb, first, _ := twoPartitions(t)
			before := tb.open()
			c.meanwhile(tb, first)
			r, err := optimize.Run(t.Context(), before, stopped)
			check(t, err)
			tb.mustHave(c.want...)
			if r.Remaining != c.remaining || r.Removed.Count != 4-c.remaining || len(tb.orphans()) > 0 {
				t.Errorf("got %+v, and the orphans %v", r, tb.orphans())
			}
		})
	}
}

func TestConflictWithEveryBinCommitsNothing(t *testing.T) {
	tb, first, second := twoPartitions(t)
	before := tb.open()
	tb.Commit(deltatest.Remove(first))
	tb.Commit(deltatest.Remove(second))
	_, err := optimize.Run(t.Context(), before, stopped)
	if !errors.Is(err, commit.ErrConflict) || len(tb.orphans()) > 0 {
		t.Errorf("got %v, and the orphans %v", err, tb.orphans())
	}
	tb.mustHave("[3]", "[7]")
}

func TestBadFilesAreLeftAndNamed(t *testing.T) {
	tb := newIDTable(t)
	reasons := map[string]string{}
	next := int64(0)
	bad := func(f deltatest.File, reason string) {
		tb.Commit(deltatest.Add(f))
		reasons[f.Path] = reason
		next++
		tb.addIDs("1", next)
	}
	tb.addIDs("1", 0)
	f := tb.put("1", idFile(t, 100))
	f.Path += ".gone"
	bad(f, "not found")
	f = tb.put("1", idFile(t, 100))
	f.Rows++
	bad(f, "the log says 2")
	f = tb.put("1", idFile(t, 100))
	f.Vector = vectortest.Inline(5)
	bad(f, "deletion vector")
	data := idFile(t, 0x4141414141414141)
	data = []byte(strings.ReplaceAll(string(data), "AAAAAAAA", "AAAAAAAB"))
	bad(tb.put("1", data), "checksum")
	bad(tb.put("1", columnFile(t, "id", parquet.Leaf(parquet.DoubleType), []float64{1, 2.5})), "2.5, which does not fit long")
	bad(deltatest.File{Path: "file:///tmp/a.parquet", Values: f.Values, Size: 1, Rows: 1}, "another kind of storage")

	r := tb.optimize(stopped)

	for _, s := range r.Skipped {
		if !strings.Contains(s.Reason, reasons[s.Path]) {
			t.Errorf("%s was skipped for %q, want %q", s.Path, s.Reason, reasons[s.Path])
		}
	}
	live := tb.live()
	merged := live[len(live)-1]
	if got := fmt.Sprint(tb.ids(merged)); got != "[0 1 2 3 4 5 6]" || len(r.Skipped) != 6 || len(live) != 7 {
		t.Errorf("merged %s, with %d files live and %v skipped", got, len(live), r.Skipped)
	}
	if again := tb.optimize(stopped); again.Committed != nil || len(tb.orphans()) > 0 {
		t.Errorf("a second run gave %+v", again)
	}
}

func TestLimitOfACommit(t *testing.T) {
	tb := newIDTable(t)
	for i, p := range strings.Split("1 2 3 4 5 5 6 6 6 6 6", " ") {
		tb.addIDs(p, int64(i))
	}
	var got []string
	for range 4 {
		r := tb.optimize(stopped.WithMaxFiles(4))
		got = append(got, fmt.Sprint(r.Removed.Count, "+", r.Remaining))
	}
	if want := []string{"4+3", "4+0", "0+0", "0+0"}; !slices.Equal(got, want) || len(tb.live()) != 6 {
		t.Errorf("the runs did %v, want %v, and left %d files", got, want, len(tb.live()))
	}
}

// readSlowly has each read of a file that the test put into partition 1 take eight seconds.
func (tb *table) readSlowly() {
	tb.store = hookstore.Store{Store: tb.store, Hook: func(r hookstore.Request, send func() error) error {
		if r.Verb == "get" && strings.Contains(r.URL, "p=1/f") {
			time.Sleep(8 * time.Second)
		}
		return send()
	}}
}

func TestDeadlineCommitsWhatIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newIDTable(t)
		var adds []deltatest.Action
		var ids []int64
		for i := range int64(200) {
			adds, ids = append(adds, deltatest.Add(tb.put("1", idFile(t, i)))), append(ids, i)
		}
		tb.Commit(adds...)
		tb.readSlowly()
		runs := 0
		for more := true; more && runs < 20; runs++ {
			ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
			r, err := optimize.Run(ctx, tb.open(), stopped)
			check(t, errors.Join(err, ctx.Err()))
			cancel()
			if more = r.OutOfTime; r.Committed == nil || more != (r.Remaining > 0) {
				t.Fatalf("run %d gave %+v", runs, r)
			}
		}
		live := tb.live()
		if got := slices.Sorted(slices.Values(tb.ids(live[0]))); runs < 2 || len(live) != 1 || !slices.Equal(got, ids) {
			t.Errorf("%d runs left %d files, the first with %d rows", runs, len(live), len(got))
		}
	})
}

// Whichever request fails, and whether or not it took effect, no row changes. The next run finishes the work.
func TestFaultAtEveryRequest(t *testing.T) {
	const before, after = "[[2] [3] [5 6] [7]]", "[[2 3] [5 6 7]]"
	for _, fault := range []struct{ lands, lasts bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		for at, reached := int64(1), true; reached; at++ {
			synctest.Test(t, func(t *testing.T) {
				tb, first, _ := twoPartitions(t)
				tb.deleteRows(first, 0)
				var requests atomic.Int64
				faulty := tb.open()
				faulty.Store = hookstore.Store{Store: tb.store, Hook: func(_ hookstore.Request, send func() error) error {
					n := requests.Add(1)
					if n < at || n > at && !fault.lasts {
						return send()
					}
					if n == at && fault.lands {
						_ = send()
					}
					return errors.New("connection lost")
				}}
				_, err := optimize.Run(t.Context(), faulty, stopped)
				reached = requests.Load() >= at
				got, unsure := fmt.Sprint(tb.contents()), errors.Is(err, commit.ErrUnsure)
				if (got != after || err != nil && !unsure) && (got != before || err == nil) {
					t.Fatalf("%+v at request %d gave %v, and left %s", fault, at, err, got)
				}
				if !fault.lasts && len(tb.orphans()) > 0 {
					t.Errorf("%+v at request %d left the orphans %v", fault, at, tb.orphans())
				}
				tb.optimize(stopped)
				tb.mustHave("[2 3]", "[5 6 7]")
			})
		}
	}
}
