package maintain_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	stdsync "sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

var mergeSeeds = flag.Uint64("merge-seeds", 24, "how many streams to simulate")

// watched is a stream whose manifests are held to the log after every write.
type watched struct {
	*stream
	// lock is held for each write, and by the table's writer.
	lock stdsync.Mutex
	// editions has the ids that each partition has had, as text.
	editions map[string][]string
	// mayLack says that someone else deletes copies, after which queries may fail.
	mayLack   bool
	violation error
}

func watch(s *stream) *watched {
	w := &watched{stream: s, editions: map[string][]string{}}
	w.remember()
	return w
}

func (w *watched) remember() {
	for _, p := range streamPartitions {
		for version := range w.Version() + 1 {
			if rows := fmt.Sprint(w.rowsAt(version, p)); !slices.Contains(w.editions[p], rows) {
				w.editions[p] = append(w.editions[p], rows)
			}
		}
	}
}

// send lets a request take effect. A query must then get the rows that some version has, or an error.
func (w *watched) send(r hookstore.Request, send func() error) error {
	if !r.Writes() {
		return send()
	}
	if strings.HasSuffix(r.URL, ".parquet") && r.Verb == "put" {
		return send() // An upload makes requests of its own, and changes nothing that is listed.
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	sent := send()
	for _, p := range streamPartitions {
		ids, err := w.served(p, "id", "renamed")
		isOffline := len(w.listed(p)) == 1 && strings.Contains(w.listed(p)[0], "/refused/")
		switch {
		case w.violation != nil, errors.Is(err, storage.ErrNotFound) && (isOffline || w.mayLack):
		case err != nil || !slices.Contains(w.editions[p], fmt.Sprint(ids)):
			w.violation = fmt.Errorf("after %v, %s serves %v (%v) from %q", r, p, ids, err, w.listed(p))
		}
	}
	return sent
}

// Each request of a run fails in turn: before it takes effect, after, and with all that follow.
func TestEveryRequestOfAMergeFailsInTurn(t *testing.T) {
	merge := func(s *stream, store storage.Store) { _, _ = s.tryMerge(store, maintain.OptimizeOptions{}) }
	follow := func(s *stream, store storage.Store) {
		_, _ = (&sync.Syncer{Store: store}).Sync(s.Context(), streamRoot, s.options)
	}
	for name, test := range map[string]struct {
		prepare func(*stream, []deltatest.File)
		run     func(*stream, storage.Store)
	}{
		"a merge and a join": {func(s *stream, _ []deltatest.File) { s.deleteRows(s.append("a", 2)[0], 1) }, merge},
		"a delete in two partitions": {func(s *stream, files []deltatest.File) {
			s.deleteRows(files[0], 1)
			s.Commit(deltatest.Remove(s.Live(s.Version())[2]))
		}, follow},
	} {
		t.Run(name, func(t *testing.T) {
			for step, reached := int64(0), true; reached; step++ {
				synctest.Test(t, func(t *testing.T) {
					s, files := mergedStream(t, []func() deltatest.Definition{plainColumns, mappedColumns}[step%2](), 2)
					test.prepare(s, files)
					w, failing, when := watch(s), 1+step/6, []string{"before", "after", "for good"}[step/2%3]
					var requests atomic.Int64
					test.run(s, hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
						switch n := requests.Add(1); {
						case n < failing || n > failing && when != "for good":
							return w.send(r, send)
						case when == "after":
							_ = w.send(r, send)
						}
						return errKilled
					}})
					reached = requests.Load() >= failing || step%2 == 0
					if w.violation != nil {
						t.Fatalf("request %d, %s: %v", failing, when, w.violation)
					}
					time.Sleep(time.Minute)
					s.tidy()
					s.merge()
					if n := len(s.listed("a")); n != 1 {
						t.Fatalf("request %d, %s: the next merge left %q", failing, when, s.listed("a"))
					}
				})
			}
		})
	}
}

// A writer streams, deletes, restores and alters, while merges, syncs and vacuums overlap, stall and die.
func TestSimulatedMerging(t *testing.T) {
	var servedMerged, dissolved int
	for seed := range *mergeSeeds {
		synctest.Test(t, func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 21))
			s := newStream(t, []func() deltatest.Definition{plainColumns, mappedColumns}[seed%2]())
			s.append("a", 3)
			s.sync()
			w := watch(s)
			w.mayLack = seed%3 == 0
			var running stdsync.WaitGroup
			for range 40 {
				w.lock.Lock()
				before := len(w.mergedIn("a"))
				w.change(dice)
				w.remember()
				w.lock.Unlock()
				for range dice.IntN(3) {
					running.Go(w.process(rand.New(rand.NewPCG(seed, dice.Uint64()))))
				}
				time.Sleep([]time.Duration{time.Second, time.Second, time.Minute, time.Minute, 2 * time.Hour}[dice.IntN(5)])
				servedMerged += before
				dissolved += max(0, before-len(w.mergedIn("a")))
			}
			running.Wait()
			if w.violation != nil {
				t.Fatalf("seed %d: %v", seed, w.violation)
			}
			t.Logf("seed %d", seed)
			time.Sleep(2 * time.Hour)
			s.sync()
			s.merge()
			s.tidy()
		})
	}
	if servedMerged < 4*int(*mergeSeeds) || dissolved < int(*mergeSeeds) {
		t.Errorf("merged copies were served %d times, and given up %d times", servedMerged, dissolved)
	}
}

// change does one thing that a writer does, or that someone does to our objects.
func (w *watched) change(dice *rand.Rand) {
	live, removed, choice := w.Live(w.Version()), w.Removed(w.Version()), dice.IntN(24)
	if len(live) == 0 || choice < 12 {
		w.append(streamPartitions[dice.IntN(3)/2], 1+dice.IntN(3))
		return
	}
	f, d := live[dice.IntN(len(live))], w.definition()
	switch choice {
	case 12, 13:
		w.add(f)
	case 14:
		w.Commit(deltatest.Remove(f))
	case 15, 16:
		w.deleteRows(f, dice.IntN(1+rowsInAFile))
	case 17:
		isLive := func(back deltatest.File) bool {
			return slices.ContainsFunc(live, func(f deltatest.File) bool { return f.Path == back.Path })
		}
		if gone := slices.DeleteFunc(removed, isLive); len(gone) > 0 {
			w.add(gone[0])
		}
	case 18:
		w.add(w.write("a", parquet.Compressed(parquet.Int(64), &parquet.Lz4Raw)))
	case 19:
		w.addColumn(fmt.Sprint("column", w.Version()))
	case 20:
		if d.Columns[0].PhysicalName != "" {
			d.Columns[0].Name = map[string]string{"id": "renamed", "renamed": "id"}[d.Columns[0].Name]
			w.Commit(deltatest.Redefine(d))
		}
	case 21:
		w.Commit(deltatest.BareRemove(f))
	case 22, 23:
		if ours := append(w.urls(streamCopies), streamState); w.mayLack {
			w.Delete(ours[dice.IntN(len(ours))])
		}
	}
}

// process returns a merge, a sync or an expiry, whose requests take time and may be its last.
func (w *watched) process(dice *rand.Rand) func() {
	latency, stallAt, dieAt := time.Duration(1+dice.IntN(200))*time.Millisecond, dice.Int64N(400), dice.Int64N(300)
	timeout := []time.Duration{time.Hour, time.Hour, 5 * time.Second}[dice.IntN(3)]
	choice, o := dice.IntN(8), maintain.OptimizeOptions{Copies: true}
	if dice.IntN(4) == 0 {
		o.ZOrderBy, o.TargetSize = "id", 600
	}
	var requests atomic.Int64
	store := hookstore.Store{Store: w.store, Hook: func(r hookstore.Request, send func() error) error {
		time.Sleep(latency)
		n := requests.Add(1)
		if n == stallAt {
			time.Sleep(90 * time.Second)
		}
		if n > dieAt {
			return errKilled
		}
		return w.send(r, send)
	}}
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		switch syncer := (&sync.Syncer{Store: store}); {
		case choice < 3:
			_, _ = (&maintain.Maintainer{Store: store}).Optimize(ctx, streamRoot, o)
		case choice < 7:
			_, _ = syncer.Sync(ctx, streamRoot, w.options)
		default:
			_, _ = syncer.Expire(ctx, streamRoot, time.Now().Add(-10*time.Minute), sync.Options{})
		}
	}
}
