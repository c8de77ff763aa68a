package maintain_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	stdsync "sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// underEachMapping runs a test in a bubble, on files that are listed as they are and on files that need copies.
func underEachMapping(t *testing.T, test func(*testing.T, deltatest.Definition)) {
	for name, d := range map[string]func() deltatest.Definition{"plain": plainColumns, "mapped": mappedColumns} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, d()) }) })
	}
}

func TestMergedCopiesTakeThePlaceOfSmallFiles(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s := newStream(t, d)
		s.sync()
		s.deleteRows(s.append("a", 5)[0], 2)
		s.append("b", 1)
		predicted, err := s.tryMerge(s.counted(), maintain.OptimizeOptions{DryRun: true})
		if err != nil || s.count("put ") > 0 || predicted.Advanced() {
			t.Fatalf("a dry run gave %v, and made %q", err, s.requests)
		}

		r := s.merge()

		s.lists("a", 1, 0)
		s.lists("b", 0, 1)
		for _, r := range []*maintain.OptimizeResult{predicted, r} {
			if r.Removed.Count != 5 || r.Added.Count != 1 || r.Before.Files != 6 || r.After.Files != 2 || r.Committed != nil {
				t.Errorf("got %+v", r)
			}
		}
		if writes := s.count("put "); writes != s.count("put "+streamRoot+"/_deltasync/")+s.count("put "+streamManifests) {
			t.Errorf("it wrote outside our folders: %q", s.requests)
		}
		if bytes.Contains(s.Get(streamState), []byte("notices")) {
			t.Errorf("its notice has outlived it: %s", s.Get(streamState))
		}
		if again := s.merge(); again.Advanced() || again.Before.Files != 2 || s.count("put ") > 0 {
			t.Errorf("a second run gave %+v, and made %q", again, s.requests)
		}
		s.tidy()
	})
}

func TestAnAppendToAMergedPartitionCostsWhatItDid(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s := newStream(t, d)
		s.append("a", 50)
		s.sync()
		cost := func() int {
			s.append("a", 1)
			s.follow()
			return len(s.requests)
		}
		before := cost()
		s.merge()
		for range 5 {
			if after := cost(); after != before {
				t.Fatalf("it took %d requests, and now takes %q", before, s.requests)
			}
		}
		s.lists("a", 1, 5)
	})
}

func TestAddingALiveFileAgainDoublesNoRow(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s, files := mergedStream(t, d, 4)
		s.add(files[1])
		s.follow()
		s.Commit(deltatest.Remove(files[2]))
		s.add(files[2], s.write("a", parquet.Int(64)))
		s.follow()
		s.lists("a", 1, 1)

		// Nor does it where the state has no filter.
		state := s.Get(streamState)
		s.Put(streamState, bytes.ReplaceAll(state, []byte(`"filters"`), []byte(`"lost"`)))
		s.add(files[3])
		s.follow()
		s.lists("a", 1, 1)
		s.append("a", 1)
		if s.follow(); s.count(".sources") > 0 {
			t.Errorf("the filter was not kept: %q", s.requests)
		}
	})
}

func TestAChangeToASourceGoesBackToTheOthers(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s := newStream(t, d)
		old := s.append("a", 16)
		old[1] = s.deleteRows(old[1], 1)
		s.append("b", 2)
		s.sync()
		s.merge()
		recent := s.append("a", 3)
		s.merge()
		s.tidy() // The sources' own copies are gone now.
		s.lists("a", 2, 0)

		s.Commit(deltatest.Remove(recent[0]))
		s.follow()
		s.lists("a", 1, 2)
		if s.count(".sources") != 1 || s.count("p=b") > 0 || s.count("get "+streamRoot+"/"+old[0].Path) > 0 {
			t.Errorf("it read more than it touched: %q", s.requests)
		}

		deleted := s.deleteRows(old[0], 2)
		s.follow()
		s.lists("a", 0, 18)
		s.deleteRows(deleted, 0) // As a restore does.
		s.follow()
		s.merge()
		s.lists("a", 1, 0)
		s.tidy()
	})
}

func TestTheWritersCompactionEndsTheCopies(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s, files := mergedStream(t, d, 4)
		actions := []deltatest.Action{deltatest.Add(s.write("a", parquet.Int(64)))}
		for _, f := range files {
			actions = append(actions, deltatest.Remove(f))
		}
		s.Commit(actions...)
		s.follow()
		s.lists("a", 0, 1)
		s.tidy()
	})
}

func TestAMergedCopyServesOnlyASchemaThatItFits(t *testing.T) {
	redefine := func(change func(*deltatest.Column)) func(*stream) {
		return func(s *stream) {
			d := s.definition()
			change(&d.Columns[0])
			s.Commit(deltatest.Redefine(d))
		}
	}
	for name, test := range map[string]struct {
		definition deltatest.Definition
		change     func(*stream)
		merged     int
	}{
		"a new column":              {plainColumns(), func(s *stream) { s.addColumn("note") }, 1},
		"a new mapped column":       {mappedColumns(), func(s *stream) { s.addColumn("note") }, 1},
		"a comment":                 {plainColumns(), redefine(func(c *deltatest.Column) { c.Comment = "new" }), 1},
		"a column that a file has":  {plainColumns(), func(s *stream) { s.addColumn("Stowaway") }, 0},
		"a new name":                {mappedColumns(), redefine(func(c *deltatest.Column) { c.Name = "key" }), 0},
		"a wider type":              {plainColumns(), redefine(func(c *deltatest.Column) { c.Type = "decimal(18,0)" }), 0},
		"a table that was replaced": {plainColumns(), (*stream).recreate, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStream(t, test.definition)
				s.add(s.write("a", parquet.Int(64)), s.write("a", parquet.Int(32), "stowaway"))
				s.sync()
				s.merge()
				s.tidy()
				test.change(s)
				s.sync()
				s.lists("a", test.merged, 2-2*test.merged)
				s.merge()
				s.lists("a", 1, 0)
				s.tidy()
			})
		})
	}
}

// recreate makes another table of the same files.
func (s *stream) recreate() {
	d, live := s.definition(), s.Live(s.Version())
	d.ID += "again"
	s.Destroy()
	s.Table = deltatest.Create(s.T, s.store, streamRoot, d)
	s.add(live...)
}

// Only its copy says that a footer was at fault, and a merged copy has to stand in for that too.
func TestAMisreadSourceIsNeverListedAsItIs(t *testing.T) {
	for name, dissolve := range map[string]func(*stream, deltatest.File){
		"a remove":    func(s *stream, f deltatest.File) { s.Commit(deltatest.Remove(f)); s.follow() },
		"a lost copy": func(s *stream, _ deltatest.File) { s.Delete(s.urls(streamCopies)...); s.sync() },
		"a full run": func(s *stream, f deltatest.File) {
			s.Commit(deltatest.BareRemove(f))
			s.sync()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStream(t, plainColumns())
				misread := s.write("a", parquet.Compressed(parquet.Int(64), &parquet.Brotli))
				files := s.add(misread, s.write("a", parquet.Int(64)), s.write("a", parquet.Int(64)))
				s.sync()
				s.merge()
				s.tidy()
				s.options.Full = true
				if p := s.sync(); p.Footers.Read > 0 {
					t.Errorf("a full run read %d footers", p.Footers.Read)
				}
				s.options.Full = false

				dissolve(s, files[1])

				if len(s.mergedIn("a")) > 0 || slices.Contains(s.listed("a"), streamRoot+"/"+misread.Path) {
					t.Errorf("it lists %q", s.listed("a"))
				}
			})
		})
	}
}

func TestAMergeDoesNotTrustTheLog(t *testing.T) {
	s := newStream(t, plainColumns())
	misread := s.add(s.write("a", parquet.Compressed(parquet.Int(64), &parquet.Brotli)))[0]
	s.append("a", 2)
	s.options.TrustLog = true
	s.sync()
	r, err := s.tryMerge(s.store, maintain.OptimizeOptions{})
	if err != nil || len(r.Skipped) != 1 || r.Skipped[0].Path != misread.Path {
		t.Errorf("got %+v, %v", r, err)
	}
	s.lists("a", 1, 1)
}

func TestLossesCostWorkAndNeverRows(t *testing.T) {
	record := func(s *stream) string { return strings.TrimSuffix(s.mergedIn("a")[0], "-0.parquet") + ".sources" }
	for name, test := range map[string]struct {
		harm func(*stream)
		// full says that only a full sync finds it.
		full   bool
		merged int
	}{
		"the state":        {func(s *stream) { s.Delete(streamState) }, false, 1},
		"a part":           {func(s *stream) { s.Delete(s.mergedIn("a")...) }, false, 0},
		"a record":         {func(s *stream) { s.Delete(record(s)) }, false, 0},
		"a damaged record": {func(s *stream) { s.Put(record(s), s.Get(record(s))[:40]) }, true, 0},
		"a short part":     {func(s *stream) { s.Put(s.mergedIn("a")[0], []byte("PAR1")) }, true, 0},
		"a damaged part": {func(s *stream) {
			s.Put(s.mergedIn("a")[0], make([]byte, len(s.Get(s.mergedIn("a")[0]))))
		}, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
				s, _ := mergedStream(t, d, 4)
				s.tidy()
				test.harm(s)
				if test.merged == 0 {
					rows, err := s.syncer().Status(t.Context(), streamRoot, sync.Target{})
					if s.must(err); s.drift() == nil || !test.full && rows[0].Fault != sync.ObjectsMissing {
						t.Errorf("verify finds %v, and the status is %+v", s.drift(), rows[0])
					}
				}
				s.options.Full = test.full
				s.sync()
				s.options.Full = false
				s.lists("a", test.merged, 4-4*test.merged)
				s.merge()
				s.lists("a", 1, 0)
				s.tidy()
			})
		})
	}
}

// at returns a store that calls do before the first write whose URL has a text. Do's error is the write's.
func (s *stream) at(text string, do func() error) hookstore.Store {
	var once stdsync.Once
	return hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) (err error) {
		if r.Writes() && strings.Contains(r.URL, text) {
			once.Do(func() { err = do() })
		}
		if err != nil {
			return err
		}
		return send()
	}}
}

func TestAMergeThatRacesADeleteIsNeverListed(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s := newStream(t, d)
		files := s.append("a", 4)
		s.sync()
		_, err := s.tryMerge(s.at(".sources", func() error {
			s.deleteRows(files[0], 1)
			_, err := s.syncer().Sync(t.Context(), streamRoot, s.options)
			return err
		}), maintain.OptimizeOptions{})
		s.must(errors.Join(err, s.checkRows()))
		s.lists("a", 0, 4)
		s.tidy()
	})
}

func TestAFullSyncDuringAMergeSparesIt(t *testing.T) {
	s := newStream(t, plainColumns())
	s.append("a", 4)
	s.sync()
	_, err := s.tryMerge(s.at(".sources", func() error {
		s.Put(streamState, bytes.Replace(s.Get(streamState), []byte("{"), []byte(`{"dirty": true,`), 1))
		p, err := s.syncer().Sync(t.Context(), streamRoot, s.options)
		if err == nil && (p.Mode != plan.Full || len(p.AbortUploads) > 0) {
			t.Errorf("the sync was %s, and aborted %q", p.Mode, p.AbortUploads)
		}
		return err
	}), maintain.OptimizeOptions{})
	s.must(errors.Join(err, s.checkRows()))
	s.lists("a", 1, 0)
}

// killedMerge leaves a whole merged copy of the partition a, which nothing lists.
func killedMerge(t *testing.T) (*stream, []deltatest.File) {
	s := newStream(t, plainColumns())
	files := s.append("a", 4)
	s.append("0", 1) // Every run compares the first partition, whatever its cursor.
	s.sync()
	dead := false
	_, err := s.tryMerge(hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
		if dead {
			return errKilled
		}
		if r.Writes() && strings.HasSuffix(r.URL, ".sources") {
			dead = true
		}
		return send()
	}}, maintain.OptimizeOptions{})
	if !errors.Is(err, errKilled) || len(s.strays()) != 2 {
		t.Fatalf("got %v, and %q", err, s.strays())
	}
	return s, files
}

func TestWhatAKilledMergeLeaves(t *testing.T) {
	for name, test := range map[string]func(*stream, []deltatest.File){
		"is no drift": func(s *stream, _ []deltatest.File) { s.must(s.drift()) },
		"is listed by the next merge": func(s *stream, _ []deltatest.File) {
			if r := s.merge(); !r.Advanced() || s.count("put "+streamCopies) > 0 {
				s.Errorf("got %+v, after %q", r, s.requests)
			}
			s.lists("a", 1, 0)
		},
		"is listed by a later sync": func(s *stream, _ []deltatest.File) {
			time.Sleep(7 * time.Hour)
			if p := s.sync(); len(p.AbortUploads) == 0 {
				s.Error("it aborted no upload")
			}
			s.lists("a", 1, 0)
		},
		"goes with its deleted rows": func(s *stream, files []deltatest.File) {
			s.Commit(deltatest.Remove(files[0]))
			s.follow()
			s.tidy()
		},
		"goes with a vacuum that erases": func(s *stream, files []deltatest.File) {
			s.Commit(deltatest.Remove(files[0]))
			s.follow()
			s.vacuum()
			if strays := s.strays(); len(strays) > 0 {
				s.Errorf("it left %q", strays)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(killedMerge(t)) }) })
	}
}

// A run that trusted the cursor would record the new copy as listed, and retire what the manifests still name.
func TestACursorHoldsOnlyForItsOwnMergedCopies(t *testing.T) {
	s, _ := killedMerge(t)
	var cut state.State
	s.must(json.Unmarshal(s.Get(streamState), &cut))
	cut.Dirty, cut.Cursor = true, &state.Cursor{Mark: cut.Published.Mark, Saved: time.Now(), Through: "p=z"}
	body, err := json.Marshal(cut)
	s.must(err)
	s.Put(streamState, body)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	_, err = s.syncer().Sync(ctx, streamRoot, s.options)
	s.must(errors.Join(err, s.checkRows()))
	s.lists("a", 1, 0)
}

func (s *stream) vacuum() *maintain.VacuumResult {
	time.Sleep(time.Second)
	o := maintain.VacuumOptions{Retain: new(time.Duration(0)), Force: true, AssumeNoClones: true}
	r, err := (&maintain.Maintainer{Store: s.store}).Vacuum(s.Context(), streamRoot, o)
	s.must(errors.Join(err, s.checkRows()))
	return r
}

func TestVacuumKeepsTheSourcesAndErasesOldCopies(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s, files := mergedStream(t, d, 4)
		if r := s.vacuum(); r.Deleted.Count > 0 {
			t.Errorf("it deleted %q", r.Deleted.Paths)
		}
		s.deleteRows(files[0], 1)
		s.follow()
		s.vacuum()
		if strays := s.strays(); len(strays) > 0 {
			t.Errorf("it left %q", strays)
		}
	})
}

func TestAPinListsItsOwnVersionsFiles(t *testing.T) {
	s, _ := mergedStream(t, plainColumns(), 4)
	o := s.options
	o.Table, o.Version = "pin", new(s.Version())
	_, err := s.syncer().Sync(t.Context(), streamRoot, o)
	s.must(err)
	s.append("a", 12)
	s.merge()
	s.lists("a", 1, 0)
	pinned := string(s.Get(streamRoot + "/_deltasync/default.pin/_symlink_format_manifest/p=a/manifest"))
	if strings.Count(pinned, "\n") != 4 || strings.Contains(pinned, "_deltasync") {
		t.Errorf("the pin lists %s", pinned)
	}
}

func TestUnpublishingLeavesNoMergedCopy(t *testing.T) {
	s, _ := mergedStream(t, plainColumns(), 4)
	s.append("a", 2)
	_, err := s.tryMerge(s.at("merged-", func() error {
		_, err := s.syncer().Unpublish(t.Context(), streamRoot, s.options)
		return err
	}), maintain.OptimizeOptions{})
	if left := s.urls(streamRoot + "/_deltasync/"); err == nil || len(left) > 0 {
		t.Errorf("the merge gave %v, and left %q", err, left)
	}
}

func TestAChangeOfFormatLeavesNoMergedCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := mergedStream(t, plainColumns(), 4)
		_, err := s.syncer().Reformat(t.Context(), streamRoot, ddl.Iceberg, s.options)
		s.must(err)
		time.Sleep(2 * time.Hour)
		_, err = s.syncer().Sync(t.Context(), streamRoot, s.options)
		if left := s.urls(streamCopies); err != nil || len(left) > 0 {
			t.Errorf("got %v, and %q", err, left)
		}
	})
}

func TestForbiddingCopiesEndsMergedOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := mergedStream(t, plainColumns(), 4)
		if !bytes.Contains(s.Get(streamState), []byte(`"format": 3,`)) {
			t.Errorf("an older release would not refuse %s", s.Get(streamState))
		}
		s.options.StopMaterializing = true
		s.sync()
		s.lists("a", 0, 4)
		s.tidy()
		if !bytes.Contains(s.Get(streamState), []byte(`"format": 1,`)) {
			t.Errorf("an older release would still refuse %s", s.Get(streamState))
		}
	})
}

func TestMergesThatAreRefused(t *testing.T) {
	publish := func(s *stream) {
		_, err := s.syncer().Sync(s.Context(), streamRoot, s.options)
		s.must(err)
	}
	for mention, prepare := range map[string]func(*stream){
		"not published":       func(*stream) {},
		"the iceberg format":  func(s *stream) { s.options.Format = ddl.Iceberg; publish(s) },
		"--materialize=false": func(s *stream) { s.options.StopMaterializing = true; publish(s) },
		"Spark's hook": func(s *stream) {
			publish(s)
			d := s.definition()
			d.Configuration["delta.compatibility.symlinkFormatManifest.enabled"] = "true"
			s.Commit(deltatest.Redefine(d))
		},
		"upgrade deltasync": func(s *stream) {
			publish(s)
			var record bytes.Buffer
			packer := gzip.NewWriter(&record)
			_, _ = fmt.Fprint(packer, `{"format":2,"parts":"another layout"}`)
			s.must(packer.Close())
			s.Put(streamCopies+"p=a/merged-later.sources", record.Bytes())
		},
	} {
		s := newStream(t, plainColumns())
		s.append("a", 2)
		prepare(s)
		_, err := s.tryMerge(s.counted(), maintain.OptimizeOptions{})
		if _, refused := errors.AsType[*sync.Refusal](err); !refused || !strings.Contains(err.Error(), mention) ||
			strings.Count(err.Error(), streamRoot+":") != 1 || s.count("put "+streamCopies) > 0 {
			t.Errorf("got %v, want a refusal with %q", err, mention)
		}
	}
}

func TestMergingNeedsNoWriterFeature(t *testing.T) {
	s := newStream(t, plainColumns())
	s.Commit(deltatest.Raw(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["unheardOf"]}}`))
	s.append("a", 2)
	s.append("b", 2)
	s.sync()
	s.mergeWith(maintain.OptimizeOptions{Where: "p = 'a'"})
	s.lists("a", 1, 0)
	s.lists("b", 0, 2)
}

func TestAStreamsRowsAreRewrittenOnceForEachTier(t *testing.T) {
	const files = 64 // That is three tiers.
	s := newStream(t, plainColumns())
	s.sync()
	seen, writes, mostListed := map[string]bool{}, map[int64]int{}, 0
	for range files {
		s.append("a", 1)
		s.merge()
		mostListed = max(mostListed, len(s.listed("a")))
		for _, url := range s.urls(streamCopies) {
			if seen[url] || !strings.HasSuffix(url, ".parquet") {
				continue
			}
			seen[url] = true
			ids, err := s.idsIn(url, "id")
			s.must(err)
			for _, id := range ids {
				writes[id]++
			}
		}
	}
	s.lists("a", 1, 0)
	if most := slices.Max(slices.Collect(maps.Values(writes))); most > 1+3 || mostListed > 3*3 {
		t.Errorf("a row was written %d times, and a query opened %d files", most, mostListed)
	}
}

func TestMergedCopiesKeepToTheTargetSize(t *testing.T) {
	s := newStream(t, plainColumns())
	s.append("a", 400)
	s.sync()
	o := maintain.OptimizeOptions{TargetSize: 2 << 10}
	s.mergeWith(o)
	if n := len(s.mergedIn("a")); n < 2 || n > 20 {
		t.Errorf("it made %d copies", n)
	}
	if r := s.mergeWith(o); r.Advanced() {
		t.Errorf("a second run gave %+v", r)
	}
}

func TestMergedCopiesCanBeSorted(t *testing.T) {
	underEachMapping(t, func(t *testing.T, d deltatest.Definition) {
		s := newStream(t, d)
		var files []deltatest.File
		for range 30 {
			files = append(files, s.write("a", parquet.Int(64)))
		}
		s.add(files[10:]...)
		s.sync()
		s.merge()
		s.add(files[:10]...)
		o := maintain.OptimizeOptions{ZOrderBy: "id"}
		s.mergeWith(o)
		s.lists("a", 2, 0)
		for _, url := range s.listed("a") {
			if ids, err := s.idsIn(url, "id"); err != nil || !slices.IsSorted(ids) {
				t.Errorf("%s has %v (%v)", url, ids, err)
			}
		}
		s.append("a", 40)
		s.mergeWith(o)
		s.lists("a", 1, 0)
		if ids, _ := s.idsIn(s.listed("a")[0], "id"); !slices.IsSorted(ids) {
			t.Errorf("the joined copy has %v", ids)
		}
		if r := s.mergeWith(o); r.Advanced() {
			t.Errorf("another run gave %+v", r)
		}
		s.tidy()
	})
}

func TestACopyOfSeveralPartsIsListedWholeOrNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStream(t, plainColumns())
		s.addColumn("note")
		files := s.append("a", 300)
		s.sync()
		for _, key := range []string{"id", "note"} {
			before := s.listed("a")
			s.mergeWith(maintain.OptimizeOptions{ZOrderBy: key, TargetSize: 1 << 10})
			if after := s.mergedIn("a"); len(after) < 2 || len(after) > 20 || slices.Contains(before, after[0]) {
				t.Fatalf("sorted by %s, it lists %q", key, s.listed("a"))
			}
		}
		s.add(files[7])
		s.follow()
		s.Commit(deltatest.Remove(files[7]))
		s.follow()
		s.lists("a", 0, 299)
	})
}

func TestAJoinFindsDamagedPages(t *testing.T) {
	s, _ := mergedStream(t, plainColumns(), 2)
	part := s.Get(s.mergedIn("a")[0])
	part[30] ^= 0xff
	s.Put(s.mergedIn("a")[0], part)
	s.append("a", 2)
	r, err := s.tryMerge(s.store, maintain.OptimizeOptions{})
	if s.must(errors.Join(err, s.checkRows())); len(r.Skipped) != 1 {
		t.Errorf("got %+v", r)
	}
	s.lists("a", 1, 2)
}

// slow returns a store in which every request for a data file takes a second.
func (s *stream) slow() hookstore.Store {
	return hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
		if strings.HasPrefix(r.URL, streamRoot+"/p=") {
			time.Sleep(time.Second)
		}
		return send()
	}}
}

func TestAMergeGoesOnAfterItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStream(t, plainColumns())
		s.append("a", 700)
		s.sync()
		calls, merged := 0, 0
		for err := sync.ErrUnfinished; err != nil; calls++ {
			ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
			var r *maintain.OptimizeResult
			r, err = (&maintain.Maintainer{Store: s.slow()}).Optimize(ctx, streamRoot, maintain.OptimizeOptions{Copies: true})
			cancel()
			if err != nil && !errors.Is(err, sync.ErrUnfinished) || !r.Advanced() || (err != nil) != (r.Remaining > 0) {
				t.Fatalf("call %d gave %+v, %v", calls, r, err)
			}
			merged += r.Removed.Count
			s.must(s.checkRows())
		}
		if calls < 2 || merged > 700+calls || len(s.listed("a")) > calls {
			t.Errorf("%d calls merged %d files, and left %d", calls, merged, len(s.listed("a")))
		}
	})
}

func TestAMergeCanBeSpread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := mergedStream(t, plainColumns(), 40)
		time.Sleep(time.Minute)
		s.append("a", 30)
		s.append("b", 30)
		m := &maintain.Maintainer{Store: s.store}
		o := maintain.OptimizeOptions{Copies: true, Spread: plan.Spread{Workers: 2, Above: 1}}
		_, err := m.Optimize(t.Context(), streamRoot, o)
		if underway, ok := errors.AsType[*plan.Underway](err); !ok || underway.Wanted != 2 {
			t.Fatalf("got %v", err)
		}
		for range 2 {
			time.Sleep(time.Second)
			if r, _, err := m.OptimizeShare(t.Context(), streamRoot, o); err != nil || r.Removed.Count != 30 {
				t.Fatalf("a share gave %+v, %v", r, err)
			}
		}
		_, err = m.Optimize(t.Context(), streamRoot, o)
		s.must(errors.Join(err, s.checkRows()))
		s.lists("a", 1, 0)
		s.lists("b", 2, 0)
		s.tidy()
	})
}
