package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
)

// pin asks for a clean-up, beside pins at the versions.
func (f *fixture) pin(versions ...int64) {
	f.options.Pins = func(context.Context) ([]int64, error) { return versions, nil }
}

// age makes versions up to 7, with checkpoints at 2, 4 and 6, of which those up to 5 have expired.
func (f *fixture) age(layout deltatest.Layout) {
	for version := range int64(8) {
		if version == 6 {
			time.Sleep(32 * day)
		}
		f.grow(version)
		if version > 0 && version%2 == 0 {
			f.Checkpoint(layout)
		}
	}
	f.pin()
}

// cleansTo runs, and checks that the log starts at a version and tells all from there on.
func (f *fixture) cleansTo(oldest int64, heldBy string) {
	f.Helper()
	cleanup := f.run().Cleanup
	equal(f.T, "oldest version", cleanup.OldestVersion, oldest)
	if !strings.Contains(cleanup.HeldBy, heldBy) || heldBy == "" && cleanup.HeldBy != "" {
		f.Errorf("held by %q, want %q", cleanup.HeldBy, heldBy)
	}
	for version := range f.Version() + 1 {
		_, hasCommit := f.store.Entry(f.CommitURL(version))
		equal(f.T, fmt.Sprint("whether it has commit ", version), hasCommit, version >= oldest)
		if hasCommit {
			equal(f.T, "files", len(f.read(version).Adds), len(f.Live(version)))
		}
	}
}

func TestTheLogStartsAtTheLastExpiredCheckpoint(t *testing.T) {
	for _, layout := range deltatest.Layouts {
		with(t, defined(), func(f *fixture) {
			f.age(layout)
			f.cleansTo(4, "")
			equal(t, "a second run", f.run().Cleanup.Deleted.Count, 0)
			for _, name := range f.names() {
				if strings.HasPrefix(strings.TrimPrefix(name, "_sidecars/"), "2.") {
					t.Errorf("%s is left", name)
				}
			}

			// The checkpoint that the run itself writes counts, in a dry run too.
			f.grow(8)
			time.Sleep(31 * day)
			f.cleansTo(8, "")
			equal(t, "log", f.names(), []string{"8.checkpoint.parquet", "8.json", "_last_checkpoint"})
		})
	}
}

func TestRetentionEndsAtMidnight(t *testing.T) {
	with(t, defined("delta.logRetentionDuration=interval 2 days"), func(f *fixture) {
		f.grow(1)
		f.pin()
		midnight := time.Now().Truncate(day).Add(3 * day)
		time.Sleep(time.Until(midnight) - time.Second)
		f.cleansTo(0, "")
		time.Sleep(time.Second)
		f.cleansTo(1, "")
	})
}

func TestCommitsAreDatedAsTimeTravelDatesThem(t *testing.T) {
	with(t, defined(), func(f *fixture) {
		f.age(deltatest.Classic)
		// A young commit makes all later ones young.
		f.Put(f.CommitURL(3), f.Get(f.CommitURL(3)))
		f.cleansTo(2, "")
	})
	timed := defined("delta.enableInCommitTimestamps=true")
	with(t, timed, func(f *fixture) {
		for _, days := range []int{-50, -40, -1} {
			f.Commit(raw(`{"commitInfo":{"inCommitTimestamp":%d}}`, time.Now().AddDate(0, 0, days).UnixMilli()))
			f.Checkpoint(deltatest.Classic)
		}
		f.pin()
		f.cleansTo(2, "")
	})
}

func TestWhatHoldsACleanUpBack(t *testing.T) {
	protect := func(version string) func(f *fixture) {
		return func(f *fixture) {
			f.Commit(deltatest.Redefine(defined("delta.requireCheckpointProtectionBeforeVersion=" + version)))
			f.Commit(protection)
		}
	}
	for name, c := range map[string]struct {
		prepare func(f *fixture)
		oldest  int64
		heldBy  string
	}{
		"a pin":                       {func(f *fixture) { f.pin(7, 3) }, 2, "the pin at version 3"},
		"a pin before any checkpoint": {func(f *fixture) { f.pin(1) }, 0, "the pin at version 1"},
		"a pin at the start":          {func(f *fixture) { f.pin(4) }, 4, ""},
		"the property": {func(f *fixture) {
			f.Commit(deltatest.Redefine(defined("delta.enableExpiredLogCleanup=false")))
		}, 0, "delta.enableExpiredLogCleanup"},
		"protection":          {protect("5"), 0, "delta.requireCheckpointProtectionBeforeVersion"},
		"protection, expired": {protect("4"), 4, ""},
		"a pin under protection": {
			func(f *fixture) { protect("4")(f); f.pin(3) }, 0, "delta.requireCheckpointProtectionBeforeVersion",
		},
		"a hint that lags": {func(f *fixture) {
			f.options.MinCommits = 10
			f.Put(f.URL("_last_checkpoint"), []byte(`{"version":2,"size":4}`))
		}, 2, "_last_checkpoint"},
		"a damaged checkpoint": {func(f *fixture) {
			f.Put(f.URL(checkpointName(4)), []byte("not Parquet"))
		}, 2, "the checkpoint of version 4"},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, defined(), func(f *fixture) {
				f.age(deltatest.Classic)
				c.prepare(f)
				f.cleansTo(c.oldest, c.heldBy)
			})
		})
	}
}

func TestACheckpointThatLacksAPartIsNoStart(t *testing.T) {
	for layout, part := range map[deltatest.Layout]string{
		deltatest.MultiPart: fmt.Sprintf("%020d.checkpoint.%010d.%010d.parquet", 4, 2, 3),
		deltatest.V2Classic: "_sidecars/4.parquet.1.parquet",
	} {
		with(t, defined(), func(f *fixture) {
			f.age(layout)
			f.Get(f.URL(part))
			f.Delete(f.URL(part))
			equal(t, string(layout), f.run().Cleanup.OldestVersion, 2)
		})
	}
}

func TestWhichNamesAreDeleted(t *testing.T) {
	long := func(name string) string { return strings.ReplaceAll(name, "#", strings.Repeat("0", 19)) }
	goes := strings.Fields(`#3.crc .#3.json.crc .#3.crc.crc #3.checkpoint.0000000001.0000000002.parquet
		#1.#3.compacted.json #4.#5.compacted.json _staged_commits/#4.a-b.json _sidecars/unused.parquet
		_sidecars/.unused.parquet.crc`)
	stays := strings.Fields(`#4.crc .#4.json.crc #5.#6.compacted.json _staged_commits/#5.a-b.json #1.json.bak #1.txt
		.tmp/#1.json.a-b 1.json _sidecars/notes.txt _commits/#1.a-b.json`)
	with(t, defined(), func(f *fixture) {
		for _, name := range append(goes, stays...) {
			f.Put(f.URL(long(name)), []byte("{}"))
		}
		f.age(deltatest.Classic)
		f.Put(f.URL("_sidecars/young.parquet"), nil)
		var size int64
		for _, info := range f.objects() {
			size += info.Size
		}
		f.options.MinCommits = 10
		deleted := f.run().Cleanup.Deleted
		for _, info := range f.objects() {
			size -= info.Size
		}
		equal(t, "bytes", deleted.Bytes, size)
		want := map[string]bool{}
		for _, name := range append(goes, "#0.json", "#1.json", "#2.json", "#3.json", "#2.checkpoint.parquet") {
			want["_delta_log/"+long(name)] = true
		}
		got := map[string]bool{}
		for _, path := range deleted.Paths {
			_, left := f.store.Entry(root + "/" + path)
			got[path] = !left
		}
		equal(t, "deleted", got, want)
	})
}

func TestNoSidecarGoesWhileACheckpointIsUnreadable(t *testing.T) {
	with(t, defined(), func(f *fixture) {
		f.age(deltatest.V2Classic)
		f.run()
		f.Put(f.URL(checkpointName(6)), []byte("not Parquet"))
		time.Sleep(3 * day)
		result := f.run()
		equal(t, "deleted", result.Cleanup.Deleted.Paths, nil)
		equal(t, "warnings", len(result.Warnings), 1)
	})
}

func TestNothingGoesIfThePinsAreUnknown(t *testing.T) {
	with(t, defined(), func(f *fixture) {
		f.age(deltatest.Classic)
		unknown := errors.New("denied")
		f.options.Pins = func(context.Context) ([]int64, error) { return nil, unknown }
		if result, err := f.try(f.Context()); !errors.Is(err, unknown) || result.Cleanup != nil {
			t.Errorf("got %+v, %v", result, err)
		}
		f.read(0)
	})
}

func TestACleanUpGoesOnAfterItsDeadline(t *testing.T) {
	with(t, defined(), func(f *fixture) {
		for f.Version() < 400 {
			f.Commit()
		}
		time.Sleep(31 * day)
		f.pin()
		f.hook = func(r hookstore.Request, send func() error) error {
			if r.Verb == "delete" {
				time.Sleep(time.Second)
			}
			return send()
		}
		ctx, cancel := context.WithTimeout(f.Context(), 200*time.Second)
		defer cancel()
		result, err := f.try(ctx)
		if !errors.Is(err, pace.ErrUnfinished) || result.Cleanup.Deleted.Count == 0 {
			t.Fatalf("got %+v, %v", result, err)
		}
		f.read(deltalog.Latest)
		f.hook = nil
		f.cleansTo(400, "")
	})
}
