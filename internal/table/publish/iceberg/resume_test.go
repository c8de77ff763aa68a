package iceberg_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	stdsync "sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// A run has timeLimit, and starts no work once lateAfter has passed.
const timeLimit, lateAfter = 8 * time.Second, 7500 * time.Millisecond

// addSlow commits files that each take a request: half have a vector, and the others no count of their rows.
func (l *lake) addSlow(n int) {
	var actions []deltatest.Action
	for i := range n {
		f := l.file([]string{"a", "b", ""}[i%3])
		if i%2 == 0 {
			f = l.thinned(f, uint64(i%fileRows))
		} else {
			f.Rows = 0
		}
		actions = append(actions, deltatest.Add(f))
	}
	l.Commit(actions...)
	l.logStats(between("id", 0, 1_000_000))
}

// meter counts the requests that do a sync's work, and takes them one at a time.
type meter struct {
	storage.Store
	gate chan struct{}
	// The request that brings left to zero calls cut, while the others wait.
	left int
	cut  func()
	effort
}

type effort struct{ footers, deletes, manifests int }

func (l *lake) meter() *meter { return &meter{Store: l.store, gate: make(chan struct{}, 1)} }

func (m *meter) count(counter *int) {
	m.gate <- struct{}{}
	defer func() { <-m.gate }()
	*counter++
	if m.left--; m.left == 0 {
		m.cut()
	}
}

func (m *meter) ReadTail(ctx context.Context, url string, n int) ([]byte, storage.Info, error) {
	m.count(&m.footers)
	return m.Store.ReadTail(ctx, url, n)
}

func (m *meter) Put(ctx context.Context, url string, body []byte, o storage.PutOptions) (string, error) {
	if strings.HasPrefix(url, location+"/deletes/") {
		m.count(&m.deletes)
	} else if strings.HasPrefix(url, location) && strings.Contains(url, "-m") {
		m.count(&m.manifests)
	}
	return m.Store.Put(ctx, url, body, o)
}

type call func(ctx context.Context, l *lake, s *sync.Syncer) (*plan.Plan, error)

func syncCall(ctx context.Context, l *lake, s *sync.Syncer) (*plan.Plan, error) {
	return s.Sync(ctx, root, l.options)
}

// piece makes a call whose time runs out at its nth request, or never if that is 0. It reports whether work is left.
func (l *lake) piece(m *meter, n int, do call) (unfinished bool) {
	l.Helper()
	ctx, cancel := context.WithTimeout(l.Context(), timeLimit)
	defer cancel()
	m.left, m.cut = n, func() { time.Sleep(lateAfter) }
	_, err := do(ctx, l, &sync.Syncer{Store: m, OpenCatalog: l.syncer.OpenCatalog})
	if err != nil && !errors.Is(err, sync.ErrUnfinished) {
		l.Fatal(err)
	}
	if size := len(l.Get(folder + "state.json")); size > 8<<10 {
		l.Fatalf("the state has %d bytes", size)
	}
	return err != nil
}

// inPieces repeats a call until it is done, and returns how many that took.
func (l *lake) inPieces(m *meter, n int, do call, between func()) (pieces int) {
	l.Helper()
	for pieces = 1; l.piece(m, n, do); pieces++ {
		if pieces > 100 {
			l.Fatal("the work never ends")
		}
		if table := l.entry(); table != nil && table.Parameters[ddl.MetadataLocation] != "" {
			l.check()
		}
		between()
	}
	return pieces
}

// described is all that the current snapshot tells an engine, but for the names and sizes of our own objects.
func (l *lake) described() (lines []string) {
	m, r := l.check(), l.reader()
	current := m.Snapshots[len(m.Snapshots)-1]
	for _, line := range r.records(r.get(current.List)) {
		lines = append(lines, spell(line, "manifest_path", "manifest_length"))
	}
	data, deletes := r.entries(current)
	for _, file := range data {
		lines = append(lines, spell(file))
	}
	for _, file := range deletes {
		lines = append(lines, spell(file, "file_path"))
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint(current.ID, current.Summary, len(m.Snapshots)))
}

func spell(r record, without ...string) string {
	kept := record{}
	for key, value := range r {
		if !slices.Contains(without, key) {
			kept[key] = value
		}
	}
	return fmt.Sprint(kept)
}

func (l *lake) withSuffix(suffix string) []string {
	return slices.DeleteFunc(l.urls(location), func(url string) bool { return !strings.HasSuffix(url, suffix) })
}

func (l *lake) pages() []string { return l.withSuffix(".journal.gz") }

const slowFiles = 400

// fullSyncs each prepare a lake, and return the call that then has everything to write.
var fullSyncs = map[string]func(l *lake) call{
	"first": func(l *lake) call {
		l.addSlow(slowFiles)
		return syncCall
	},
	"rebuild": func(l *lake) call {
		l.addSlow(4)
		l.sync(plan.Full)
		l.addSlow(slowFiles)
		l.options.Full = true
		return syncCall
	},
	"pin": func(l *lake) call {
		l.addSlow(slowFiles)
		l.options.Version = new(l.Version())
		l.add("a")
		return syncCall
	},
	"change of format": func(l *lake) call {
		var actions []deltatest.Action
		for range slowFiles {
			f := l.file("a")
			f.Rows = 0
			actions = append(actions, deltatest.Add(f))
		}
		l.Commit(actions...)
		l.sync(plan.Full)
		// The way there and back leaves an entry of manifests in the folder that these tests look at.
		if _, err := l.syncer.Reformat(l.Context(), root, ddl.Symlink, sync.Options{Target: l.target()}); err != nil {
			l.Fatal(err)
		}
		l.Delete(l.urls(location)...)
		return func(ctx context.Context, l *lake, s *sync.Syncer) (*plan.Plan, error) {
			return s.Reformat(ctx, root, ddl.Iceberg, sync.Options{Target: l.target()})
		}
	},
}

func TestAFullSyncInPiecesEqualsAWholeOneAndRepeatsNoWork(t *testing.T) {
	for name, prepare := range fullSyncs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var want []string
			var whole effort
			for _, n := range []int{0, 1, 33, 70, 130, 220} {
				inBubble(t, byP(), func(l *lake) {
					m := l.meter()
					pieces := l.inPieces(m, n, prepare(l), func() { l.options.Full = false })
					if n == 0 {
						want, whole = l.described(), m.effort
						if pages := l.pages(); pieces > 1 || len(pages) > 0 {
							l.Fatalf("with time to spare it took %d runs, and wrote %q", pieces, pages)
						}
						return
					}
					// Judging gives up the few footers that it read out of turn.
					asWhole := effort{max(whole.footers, m.footers-whole.footers/10), m.deletes, m.manifests}
					if pieces < 2 || asWhole != whole {
						l.Errorf("cut at request %d, %d runs took %+v, and one takes %+v", n, pieces, m.effort, whole)
					}
					if diff := cmp.Diff(want, l.described()); diff != "" {
						l.Errorf("cut at request %d (-whole +pieces):\n%s", n, diff)
					}
					if n == 1 {
						l.tidy()
					}
				})
			}
		})
	}
}

func TestPassesOverTheLogAreSpreadOverRuns(t *testing.T) {
	defer func(usual int64) { manifests.DraftMemory = usual }(manifests.DraftMemory)
	manifests.DraftMemory = 2 << 20
	inBubble(t, byP(), func(l *lake) {
		l.add(slices.Repeat([]string{"a"}, 2400)...)
		l.options.TrustLog = true
		m := l.meter()
		pieces := l.inPieces(m, 1, syncCall, func() { l.add("a") })
		// Each of the commits that came meanwhile replaces one manifest.
		if most := 2400/manifests.UsualFiles + pieces; pieces < 2 || m.manifests > most {
			l.Errorf("%d runs wrote %d manifests, want at most %d", pieces, m.manifests, most)
		}
		l.tidy()
	})
}

func TestABusyTableFinishesTheVersionThatItBegan(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		l.addSlow(slowFiles)
		l.options.TrustLog = true
		m, began := l.meter(), l.Version()
		pieces := l.inPieces(m, 1, syncCall, func() { l.addSlow(2) })
		if got := l.check(); pieces < 3 || got.Snapshots[0].ID != began || got.Current != l.Version() {
			l.Errorf("%d runs gave the snapshots %+v, want %d to %d", pieces, got.Snapshots, began, l.Version())
		}
		if each := slowFiles/2 + pieces - 1; m.deletes != each || m.footers != each {
			l.Errorf("it took %+v, want %d footers and deletes", m.effort, each)
		}
		l.tidy()
	})
}

// begin leaves a first sync of slowFiles, with TrustLog, most of the way through.
func (l *lake) begin(m *meter) {
	l.Helper()
	l.addSlow(slowFiles)
	l.options.TrustLog = true
	for m.deletes+m.footers < slowFiles/2 {
		if !l.piece(m, 1, syncCall) {
			l.Fatal("it ended too soon")
		}
	}
	if l.entry() != nil || m.manifests == 0 {
		l.Fatalf("it took %+v, and the catalog has %v", m.effort, l.entry())
	}
}

func (l *lake) alter(urls ...string) {
	for _, url := range urls {
		content := slices.Clone(l.Get(url))
		content[len(content)/2] ^= 1
		l.Put(url, content)
	}
}

// recreate makes a table with the same id, paths and vectors, in which the files have other sizes.
func (l *lake) recreate() {
	files, d := l.Live(l.Version()), l.Definition(l.Version())
	l.Destroy()
	l.Table = deltatest.Create(l.T, l.store, root, d)
	clear(l.firstIDs)
	var actions []deltatest.Action
	for range files {
		f := writeFile(l, "a", func(id int64) widerRow { return widerRow{ID: id} })
		f.Rows = 0
		actions = append(actions, deltatest.Add(f))
	}
	l.Commit(actions...)
}

type widerRow struct {
	ID    int64 `parquet:"id"`
	Extra int64 `parquet:"extra"`
}

func TestWhatHappensBetweenPiecesCostsWorkAndNeverRows(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(l *lake)
		// keepsFiles says that no footer is read twice, and no position deletes are written twice.
		keepsFiles bool
	}{
		"the state is lost":     {func(l *lake) { l.Delete(folder + "state.json"); l.add("a") }, true},
		"days pass":             {func(l *lake) { time.Sleep(3 * day); l.Commit(deltatest.Remove(l.Live(1)[0])) }, true},
		"manifests are deleted": {func(l *lake) { l.Delete(l.withSuffix(".avro")...) }, true},
		"manifests are altered": {func(l *lake) { l.alter(l.withSuffix(".avro")...) }, true},
		"a column is added":     {func(l *lake) { l.Commit(deltatest.Redefine(byP("n long"))) }, true},
		"a column is added, and the state lost": {func(l *lake) {
			l.Commit(deltatest.Redefine(byP("n long")))
			l.Delete(folder + "state.json")
		}, true},
		"vectors change": {func(l *lake) {
			for _, f := range l.Live(1)[:20] {
				l.deleteRows(f, 2, 3)
			}
			l.Delete(folder + "state.json")
		}, false},
		"the log is cleaned up": {func(l *lake) {
			l.add("a")
			l.Checkpoint(deltatest.Classic)
			l.CleanUp(l.Version())
		}, false},
		"a page is deleted":            {func(l *lake) { l.Delete(l.pages()[0]) }, false},
		"the pages are altered":        {func(l *lake) { l.alter(l.pages()...) }, false},
		"position deletes are deleted": {func(l *lake) { l.Delete(l.urls(location + "/deletes/")...) }, false},
		"the table is recreated":       {(*lake).recreate, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBubble(t, byP(), func(l *lake) {
				m := l.meter()
				l.begin(m)
				c.happen(l)
				l.inPieces(m, 50, syncCall, func() {})
				if c.keepsFiles && (m.deletes > slowFiles/2 || m.footers > slowFiles/2) {
					l.Errorf("it took %+v", m.effort)
				}
				if got := l.check().Current; got != l.Version() {
					l.Errorf("it is at version %d, not %d", got, l.Version())
				}
				l.tidy()
			})
		})
	}
}

func TestARunWithNoDeadlineKeepsItsWorkWhenItIsInterruptedOrKilled(t *testing.T) {
	for _, killed := range []bool{false, true} {
		inBubble(t, byP(), func(l *lake) {
			l.addSlow(slowFiles)
			l.options.TrustLog = true
			ctx, cancel := context.WithCancel(l.Context())
			defer cancel()
			var dead atomic.Bool
			m := l.meter()
			m.left, m.cut = 1, func() {
				m.left = 1
				time.Sleep(time.Second)
				if m.deletes+m.footers == slowFiles*3/4 {
					dead.Store(killed)
					cancel()
				}
			}
			send := func(_ bool, land func() error) error {
				if dead.Load() {
					return errInjected
				}
				return land()
			}
			syncer := &sync.Syncer{Store: faultyStore{m, send}, OpenCatalog: l.syncer.OpenCatalog}
			if _, err := syncer.Sync(ctx, root, l.options); err == nil {
				l.Fatal("it was not stopped")
			}
			time.Sleep(time.Minute)
			l.add("a")
			rest := l.meter()
			l.inPieces(rest, 0, syncCall, nil)
			if left := rest.deletes + rest.footers; left > slowFiles*3/4 {
				l.Errorf("killed %v: the next run took %+v", killed, rest.effort)
			}
			l.tidy()
		})
	}
}

// The run with no deadline publishes the newest version, and dies before the state says so.
func TestNoRunGoesBackToTheVersionOfACursor(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		m := l.meter()
		l.begin(m)
		l.add("a")
		l.syncOver(func(_ bool, land func() error) error {
			if _, err := l.catalog.Table(l.Context(), tableName); !errors.Is(err, catalog.ErrNotFound) {
				return errInjected
			}
			return land()
		}, l.options)
		time.Sleep(time.Minute)
		l.inPieces(m, 0, syncCall, nil)
		l.hasSnapshots(l.Version())
	})
}

func TestWhatHasBeenRetiredIsNotTakenOver(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		l.options.TrustLog, l.options.Version = true, new(int64(0))
		l.sync(plan.Full)
		l.addSlow(slowFiles)
		l.options.Version = new(int64(1))
		if !l.piece(l.meter(), 1, syncCall) {
			l.Fatal("it ended too soon")
		}
		retired := l.urls(location + "/deletes/")
		l.options.Version = new(int64(0))
		l.sync(plan.Full)
		l.options.Version = new(int64(1))
		l.sync(plan.Full)
		l.Delete(retired...) // As a late request would.
		if l.check(); len(retired) == 0 {
			l.Error("nothing was retired")
		}
	})
}

// The position deletes go when the first snapshot expires, so the third must have its own.
func TestWhatASnapshotHasHadIsNotTakenOver(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		f := l.thinned(l.file("a"), 1)
		l.Commit(deltatest.Add(f))
		l.leaveJournal()
		l.sync(plan.Full)
		l.Commit(deltatest.Remove(f))
		l.sync("")
		l.Commit(deltatest.Add(f))
		l.Delete(folder + "state.json")
		l.sync(plan.Full)
		time.Sleep(8 * day)
		l.tidy()
	})
}

func TestNoManifestIsTakenOverThatListsLostPositionDeletes(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		l.addSlow(6)
		l.options.TrustLog = true
		l.leaveJournal()
		l.Delete(l.urls(location + "/deletes/")[0])
		m := l.meter()
		l.inPieces(m, 0, syncCall, nil)
		if want := (effort{deletes: 1, manifests: 1}); m.effort != want {
			l.Errorf("it took %+v, want %+v", m.effort, want)
		}
		l.tidy()
	})
}

// noMetadata takes no metadata file.
type noMetadata struct{ storage.Store }

func (s noMetadata) Put(ctx context.Context, url string, body []byte, o storage.PutOptions) (string, error) {
	if strings.HasSuffix(url, ".metadata.json") {
		time.Sleep(time.Second) // The other objects land.
		return "", errInjected
	}
	return s.Store.Put(ctx, url, body, o)
}

// leaveJournal has a full sync fail at its last object.
func (l *lake) leaveJournal() {
	l.Helper()
	options, pages := l.options, len(l.pages())
	options.Full = true
	syncer := &sync.Syncer{Store: noMetadata{l.store}, OpenCatalog: l.syncer.OpenCatalog}
	if _, err := syncer.Sync(l.Context(), root, options); !errors.Is(err, errInjected) || len(l.pages()) != pages+1 {
		l.Fatalf("got %v, and the pages %q", err, l.pages())
	}
}

// TestSimulationOfFullSyncsWithLittleTime has a writer race with full syncs that overlap, run out of time, fail, stall
// and die, while the state and pages get lost. Readers find whole versions that never go back, and nothing is left over.
func TestSimulationOfFullSyncsWithLittleTime(t *testing.T) {
	var sawPages atomic.Bool
	t.Cleanup(func() {
		if !sawPages.Load() {
			t.Error("no run was cut short")
		}
	})
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			inBubble(t, with(widened(), "deltasync.iceberg.maxSnapshots", "2"), func(l *lake) {
				l.options.Materialize = true
				l.addSlow(12)
				dice := rand.New(rand.NewPCG(seed, 2))
				var running stdsync.WaitGroup
				defer running.Wait()
				served := int64(0)
				for range 50 {
					l.hurry(dice, &running)
					time.Sleep(time.Duration(dice.ExpFloat64() * float64(time.Second)))
					synctest.Wait()
					sawPages.CompareAndSwap(false, len(l.pages()) > 0)
					if l.entry() == nil {
						continue
					}
					before := served
					if served = l.check().Current; served < before {
						l.Fatalf("it went back from version %d to %d", before, served)
					}
				}
				running.Wait()
				l.tidy()
				if l.metadata().Current != l.Version() {
					l.Error("it is behind")
				}
			})
		})
	}
}

func (l *lake) hurry(dice *rand.Rand, running *stdsync.WaitGroup) {
	switch fate := dice.IntN(40); {
	case fate < 6:
		l.Commit(l.randomActions(dice)...)
	case fate < 10:
		l.addSlow(4)
	case fate < 35:
		options, send := l.options, unreliable(dice.Uint64(), running)
		options.Full = true
		limit := time.Duration(100+dice.IntN(600)) * time.Millisecond
		running.Go(func() {
			ctx, cancel := context.WithTimeout(l.Context(), limit)
			defer cancel()
			l.syncWithin(ctx, send, options)
		})
	case fate == 35:
		running.Wait()
		l.Delete(folder + "state.json")
	case fate == 36:
		pages := l.pages()
		l.Delete(pages[:len(pages)/2]...)
	default:
		time.Sleep([]time.Duration{time.Minute, time.Minute, 2 * time.Hour}[fate-37])
	}
}
