package deltalog_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

func (f *fixture) state(version int64) *deltalog.State {
	f.t.Helper()
	s, err := f.State(context.Background(), version)
	if err != nil {
		f.t.Fatalf("State(%d): %v", version, err)
	}
	return s
}

// replayed returns a version's files, sorted.
func (f *fixture) replayed(version int64) (adds []deltalog.Add, removes []deltalog.Remove) {
	f.t.Helper()
	err := f.state(version).Replay(context.Background(), deltalog.Visitor{
		Add:    func(a *deltalog.Add) error { adds = append(adds, *a); return nil },
		Remove: func(r *deltalog.Remove) error { removes = append(removes, *r); return nil },
	})
	if err != nil {
		f.t.Fatalf("Replay(%d): %v", version, err)
	}
	slices.SortFunc(adds, func(a, b deltalog.Add) int { return strings.Compare(a.ID(), b.ID()) })
	slices.SortFunc(removes, func(a, b deltalog.Remove) int { return strings.Compare(a.ID(), b.ID()) })
	return adds, removes
}

// checkReplay holds a version's whole actions against the model.
func (f *fixture) checkReplay(version int64) {
	f.t.Helper()
	adds, removes := f.replayed(version)
	var live, dead, wantDead []string
	for _, a := range adds {
		live = append(live, describeFile(a.Partition, a.File))
	}
	for _, r := range removes {
		dead = append(dead, r.ID())
	}
	for _, r := range f.Removed(version) {
		wantDead = append(wantDead, deltalog.File{Path: r.Path, DeletionVector: r.Vector}.ID())
	}
	slices.Sort(live)
	slices.Sort(wantDead)
	equal(f.t, "replayed files", live, f.model(version))
	equal(f.t, "replayed tombstones", dead, wantDead)
}

func TestACommitIsReadWhole(t *testing.T) {
	f := create(t, partitioned("date"))
	info := `{"inCommitTimestamp":1700000000123,"operation":"MERGE","clusterId":"trino-460-x","txnId":"t"}`
	f.Commit(
		deltatest.Raw(`{"commitInfo":`+info+`}`),
		deltatest.Raw(`{"add":{"path":"p=1/a%20b","partitionValues":{"p":"2020-1-2"},"size":3,"modificationTime":4,`+
			`"dataChange":true,"stats":"{\"numRecords\":5,\"minValues\":{\"s\":\"\u00e9\\\"\"}}",`+
			`"tags":{"t":null,"u":""},"baseRowId":0,"defaultRowCommitVersion":1,`+
			`"clusteringProvider":"liquid"},"txn":null}`),
		deltatest.Raw(`{"remove":{"path":"old","deletionTimestamp":9,"extendedFileMetadata":true,"size":2,`+
			`"partitionValues":{"p":null},"baseRowId":7},"txn":{"appId":"app","version":8,"lastUpdated":6}}`),
		deltatest.Raw(`{"cdc":{"path":"_change_data/c%3D","size":11}}`),
		deltatest.Raw(`{"domainMetadata":{"domain":"d","configuration":"{}","removed":false}}`),
	)
	got, err := f.ReadCommit(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	want := &deltalog.Actions{
		Mark: f.snapshot(1, 0).Mark, Time: time.UnixMilli(1700000000123),
		Info: deltalog.CommitInfo{
			Operation: "MERGE", TxnID: "t", ClusterID: "trino-460-x", InCommitTimestamp: 1700000000123, JSON: info,
		},
		Adds: []deltalog.Add{{
			File: deltalog.File{Path: "p=1/a b", Size: 3, Rows: 5}, URI: "p=1/a%20b",
			PartitionValues: deltalog.Pairs{{Key: "p", Value: "2020-1-2"}}, ModificationTime: 4, DataChange: true,
			Stats:     `{"numRecords":5,"minValues":{"s":"é\""}}`,
			Tags:      deltalog.Pairs{{Key: "t", Null: true}, {Key: "u"}},
			BaseRowID: new(int64(0)), DefaultRowCommitVersion: new(int64(1)), ClusteringProvider: "liquid",
		}},
		Removes: []deltalog.Remove{{
			File: deltalog.File{Path: "old", Size: 2, Rows: -1}, URI: "old", DeletionTimestamp: 9,
			ExtendedFileMetadata: true, PartitionValues: deltalog.Pairs{{Key: "p", Null: true}},
			BaseRowID: new(int64(7)),
		}},
		CDC:     []deltalog.CDC{{Path: "_change_data/c=", URI: "_change_data/c%3D", Size: 11}},
		Txns:    []deltalog.Txn{{AppID: "app", Version: 8, LastUpdated: new(int64(6))}},
		Domains: []deltalog.Domain{{Name: "d", Configuration: "{}"}},
	}
	equal(t, "commit", got, want)

	removals := *want
	removals.Adds = nil
	for got, err := range f.ReadRemovals(t.Context(), []deltalog.Mark{{Version: 1}}) {
		equal(t, "error", err, nil)
		equal(t, "removals", got, &removals)
	}

	adds, _ := f.replayed(1)
	want.Adds[0].Partition = []string{"2020-01-02"}
	equal(t, "files", adds, want.Adds)
	equal(t, "txns", f.state(1).Txns, want.Txns)

	if _, err := f.ReadCommit(t.Context(), 2); !errors.Is(err, deltalog.ErrNoSuchVersion) {
		t.Errorf("got %v for a commit that is yet to come", err)
	}
}

func TestTheNewestTxnAndDomainCount(t *testing.T) {
	txn := func(app string, version int) deltatest.Action {
		return deltatest.Raw(fmt.Sprintf(`{"txn":{"appId":%q,"version":%d}}`, app, version))
	}
	domain := func(name, text string, removed bool) deltatest.Action {
		return deltatest.Raw(fmt.Sprintf(`{"domainMetadata":{"domain":%q,"configuration":%q,"removed":%t}}`,
			name, text, removed))
	}
	f := create(t, partitioned("string"), txn("a", 5), txn("b", 1), domain("x", "1", false), domain("y", "1", false))
	f.Commit(txn("a", 2), domain("x", "2", false), domain("y", "1", true))
	s := f.state(deltalog.Latest)
	equal(t, "txns", s.Txns, []deltalog.Txn{{AppID: "a", Version: 2}, {AppID: "b", Version: 1}})
	equal(t, "domains", s.Domains, []deltalog.Domain{{Name: "x", Configuration: "2"}})
}

func TestReplayOfEveryLayout(t *testing.T) {
	for _, layout := range deltatest.Layouts {
		t.Run(string(layout), func(t *testing.T) {
			var many []deltatest.Action
			for i := range 1500 {
				many = append(many, add(fmt.Sprint("many", i), fmt.Sprint(i%7)))
			}
			f := create(t, partitioned("string"), many...)
			f.Commit(remove("many1", "1"), add("null", ""))
			f.Checkpoint(layout)
			f.CleanUp(1)
			// The add stands, however many batches after its remove it comes.
			f.Commit(slices.Concat([]deltatest.Action{remove("many1499", "1"), remove("many0", "0")}, many[2:])...)
			f.checkReplay(1)
			f.checkReplay(2)

			stop := errors.New("enough")
			err := f.state(1).Replay(t.Context(), deltalog.Visitor{Add: func(*deltalog.Add) error { return stop }})
			if !errors.Is(err, stop) {
				t.Errorf("got %v, want the visitor's error", err)
			}
		})
	}
}

func TestAnEmptyCommit(t *testing.T) {
	for _, text := range []string{"", "\n\n"} {
		f := create(t, partitioned("string"), add("a", "x"))
		from := f.snapshot(0, 0)
		f.Put(f.CommitURL(f.Commit()), []byte(text))
		mentions(t, f.failure(deltalog.Latest), "00000000000000000001.json", "it is empty", "restore")
		_, err := f.State(t.Context(), deltalog.Latest)
		mentions(t, err, "00000000000000000001.json", "it is empty")

		// Once a writer has built on it, it is a commit that changes nothing.
		f.Commit(add("b", "x"))
		mentions(t, errors.New(strings.Join(f.checkModel(2).Warnings, "")), "00000000000000000001.json is empty")
		f.checkReplay(2)
		equal(t, "empty commits", f.state(2).EmptyCommits, []int64{1})
		if _, err := f.changes(from.Head); !errors.Is(err, deltalog.ErrDiverged) {
			t.Errorf("got %v, want to be sent to a snapshot", err)
		}
	}
}

func TestAPrettyPrintedCommitIsNamed(t *testing.T) {
	f := create(t, partitioned("string"))
	f.Put(f.CommitURL(1), []byte("{\n  \"add\": {\n    \"path\": \"a\"\n  }\n}\n"))
	mentions(t, f.failure(deltalog.Latest), "00000000000000000001.json", "pretty-printed", "jq -c")
}

func TestARedirectedTableIsRefused(t *testing.T) {
	f := create(t, partitioned("string"))
	f.Commit(deltatest.Raw(
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["redirectWriterOnly-preview"]}}`))
	_, err := f.State(t.Context(), deltalog.Latest)
	for _, err := range []error{err, f.failure(deltalog.Latest)} {
		mentions(t, err, "not supported", "redirectWriterOnly-preview")
	}
}

func TestAPanicInAnyReaderIsAnError(t *testing.T) {
	for _, kind := range []string{"json", "parquet"} {
		f := create(t, partitioned("string"), add("a", "x"))
		f.Checkpoint(deltatest.Classic)
		f.grow(1)
		f.spy.fail = func(request string) error {
			if strings.HasSuffix(request, kind) {
				panic("a bug")
			}
			return nil
		}
		_, err := f.State(t.Context(), deltalog.Latest)
		mentions(t, err, "panic: a bug")
		mentions(t, f.failure(deltalog.Latest), "panic: a bug")
	}
}

func TestATailSaysHowManyBytesWait(t *testing.T) {
	f := create(t, partitioned("string"))
	from := f.snapshot(0, 0)
	f.grow(2)
	tail, err := f.Tail(t.Context(), from.Mark)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "bytes", tail.Bytes, int64(len(f.Get(f.CommitURL(1)))+len(f.Get(f.CommitURL(2)))))
}
