package deltalog_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

func TestChangesCostOneListingAndOneRequestACommit(t *testing.T) {
	f := create(t, partitioned("integer"), add("a", "1"), add("b", "2"))
	from := f.snapshot(0, 0).Head
	f.Commit(add("cc", "03"), remove("a", "1"))
	f.Checkpoint(deltatest.Classic)
	f.Commit(deltatest.BareRemove(file("b", "2")), rawFile("remove", "d", "{}"))
	f.spy.reset()

	changes, err := f.changes(from)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "files", changes.Files, []deltalog.FileChange{
		{File: deltalog.File{Path: "a", Size: 1}, Removed: true, Partition: []string{"1"}, Version: 1},
		{File: deltalog.File{Path: "cc", Size: 2}, Partition: []string{"3"}, Version: 1},
		{File: deltalog.File{Path: "b"}, Removed: true, Unplaced: true, Version: 2},
		{File: deltalog.File{Path: "d"}, Removed: true, Unplaced: true, Version: 2},
	})
	equal(t, "requests", len(f.spy.requests), 3)

	again, err := f.changes(changes.Head)
	if err != nil || again.Mark != changes.Mark || len(again.Files) > 0 || len(f.spy.requests) != 4 {
		t.Errorf("with nothing new, got %+v, %v", again, err)
	}
}

func TestDivergence(t *testing.T) {
	for name, event := range map[string]func(*fixture){
		"cleaned up":            func(f *fixture) { f.grow(20); f.Checkpoint(deltatest.Classic); f.CleanUp(20) },
		"destroyed":             func(f *fixture) { f.Destroy() },
		"recreated":             func(f *fixture) { f.Put(f.CommitURL(3), f.Get(f.CommitURL(2))) },
		"gap under checkpoint":  func(f *fixture) { f.grow(6); f.Checkpoint(deltatest.V2JSON); f.Delete(f.CommitURL(5)) },
		"gap under compaction":  func(f *fixture) { f.grow(6); f.Compact(4, 6); f.Delete(f.CommitURL(5)) },
		"checkpoint at the end": func(f *fixture) { f.grow(4); f.Checkpoint(deltatest.Classic); f.Delete(f.CommitURL(4)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, partitioned("string"))
			f.grow(3)
			from := f.snapshot(3, 0).Mark
			event(f)
			if _, err := f.Tail(t.Context(), from); !errors.Is(err, deltalog.ErrDiverged) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestACommitReplacedAfterTheListing(t *testing.T) {
	f := create(t, partitioned("string"))
	f.grow(2)
	from := f.snapshot(0, 0).Head
	tail, err := f.Tail(t.Context(), from.Mark)
	if err != nil {
		t.Fatal(err)
	}
	f.Put(f.CommitURL(2), f.Get(f.CommitURL(1)))
	if _, err := f.Changes(t.Context(), from, tail); !errors.Is(err, deltalog.ErrDiverged) {
		t.Errorf("got %v", err)
	}
}

func TestWhatReshapesATable(t *testing.T) {
	type definition = deltatest.Definition
	for name, c := range map[string]struct {
		change   func(*definition)
		reshaped bool
	}{
		"comment":        {func(d *definition) { d.Columns[0].Comment = "new" }, false},
		"property":       {func(d *definition) { d.Configuration = map[string]string{"k": "v"} }, false},
		"feature":        {func(d *definition) { d.Features = []string{"deletionVectors"} }, false},
		"table id":       {func(d *definition) { d.ID = "other" }, true},
		"partition keys": {func(d *definition) { d.PartitionBy = nil }, true},
		"name":           {func(d *definition) { d.Columns[0].Name = "ID" }, true},
		"type":           {func(d *definition) { d.Columns[0].Type = nested(1) }, true},
		"order":          {func(d *definition) { d.Columns[0], d.Columns[1] = d.Columns[1], d.Columns[0] }, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, partitioned("string"))
			from, d := f.snapshot(0, 0).Head, f.Definition(0)
			c.change(&d)
			f.Commit(deltatest.Redefine(d), add("a", "x"))
			// Undoing it does not undo what the commits in between did to the files.
			f.Commit(deltatest.Redefine(f.Definition(0)))
			changes, err := f.changes(from)
			if err != nil || changes.Reshaped != c.reshaped || (changes.Files == nil) != c.reshaped {
				t.Errorf("got %+v, %v", changes, err)
			}
		})
	}
}

func TestHistoryAndTimeTravel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		at := func(d time.Duration) time.Time { return start.Add(d).UTC() }
		stamp := func(d time.Duration) deltatest.Action {
			return deltatest.Raw(fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d,"operation":"MERGE","engineInfo":"e"}}`, at(d).UnixMilli()))
		}
		d := partitioned("string")
		f := create(t, d)
		f.Commit(add("a", "x"), add("bb", "x"))
		// The files of the rest are written long after the times that they hold.
		time.Sleep(24 * time.Hour)
		d.Configuration = map[string]string{"delta.enableInCommitTimestamps": "true", "delta.inCommitTimestampEnablementVersion": "2"}
		f.Commit(stamp(2*time.Hour), deltatest.Redefine(d))
		f.Commit(stamp(3*time.Hour), remove("bb", "x"))

		want := []deltalog.Commit{
			{Version: 3, Time: at(3 * time.Hour), Operation: "MERGE", Engine: "e", Removed: 1, BytesRemoved: 2},
			{Version: 2, Time: at(2 * time.Hour), Operation: "MERGE", Engine: "e"},
			{Version: 1, Time: at(time.Millisecond), Operation: "WRITE", Added: 2, BytesAdded: 3},
			{Version: 0, Time: at(0), Operation: "WRITE"},
		}
		for limit, n := range map[int]int{0: 4, 3: 3, 9: 4} {
			got, err := f.History(t.Context(), limit)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, "history", got, want[:n])
		}
		for after, want := range map[time.Duration]int64{0: 0, time.Hour: 1, 2 * time.Hour: 2, 3*time.Hour - 1: 2, 99 * time.Hour: 3} {
			if got, err := f.VersionAt(t.Context(), at(after)); got != want || err != nil {
				t.Errorf("after %v: got %d, %v, want %d", after, got, err, want)
			}
		}
		if _, err := f.VersionAt(t.Context(), at(-1)); !errors.Is(err, deltalog.ErrNoSuchVersion) {
			t.Errorf("before the first commit: got %v", err)
		}
	})
}
