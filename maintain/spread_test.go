package maintain_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	stdsync "sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const boardURL = simulated + "/_deltasync/optimize.json"

var spreadOut = maintain.OptimizeOptions{WritersStopped: true, TargetSize: 64 << 10, Spread: plan.Spread{Workers: 4, Above: 1}}

// The calls for workers are lost, doubled and late. Workers run side by side, die at random requests,
// and meet a writer's commits. The table keeps its rows, and ends with a file for each partition.
func TestSimulationOfASpreadOptimize(t *testing.T) {
	var byWorkers atomic.Int64
	for seed := range uint64(15) {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t, seed)
			var workers stdsync.WaitGroup
			for range 2 {
				s.writeMany(24)
				for round := 0; ; round++ {
					_, err := (&maintain.Maintainer{Store: s.store}).Optimize(t.Context(), simulated, spreadOut)
					underway, isSpread := errors.AsType[*plan.Underway](err)
					if !isSpread || round > 100 {
						s.must(err)
						break
					}
					for range s.IntN(2*underway.Wanted + 1) {
						workers.Go(s.newWorker(&byWorkers))
					}
					time.Sleep(time.Duration(s.IntN(500)) * time.Millisecond)
					s.write()
					time.Sleep(time.Duration(s.IntN(20)) * time.Second)
				}
				s.checkRows()
				if _, left := s.store.Entry(boardURL); left || len(s.live()) > 2 {
					t.Errorf("seed %d: %d files are left, and the board: %t", seed, len(s.live()), left)
				}
			}
			workers.Wait()
			s.checkRows()
		})
	}
	if byWorkers.Load() < 30 {
		t.Errorf("workers made only %d commits", byWorkers.Load())
	}
}

func (s *simulation) writeMany(commits int) {
	for range commits {
		s.write()
	}
}

func (s *simulation) newWorker(commits *atomic.Int64) func() {
	delay := time.Duration(s.Int64N(int64([]time.Duration{time.Millisecond, time.Second, 5 * time.Minute}[s.IntN(3)])))
	latency, dieAt := time.Duration(1+s.IntN(30))*time.Millisecond, s.Int64N(600)
	var requests atomic.Int64
	m := &maintain.Maintainer{Store: hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
		if strings.Contains(r.URL, "/_") { // A merge holds memory of the process, and waiting for that stops the clock.
			time.Sleep(latency)
		}
		n := requests.Add(1)
		if n > dieAt {
			return errKilled
		}
		if err := send(); n != dieAt {
			return err
		}
		return errKilled
	}}}
	return func() {
		time.Sleep(delay)
		for wanted := true; wanted; {
			var r *maintain.OptimizeResult
			var err error
			if r, wanted, err = m.OptimizeShare(context.Background(), simulated, spreadOut); r != nil && r.Committed != nil {
				commits.Add(1)
			}
			if err != nil && requests.Load() < dieAt && !errors.Is(err, maintain.ErrConflict) {
				s.t.Errorf("seed %d: %v", s.seed, err)
			}
		}
	}
}

func TestAnOptimizeThatFitsPaysForWorkersWithOneLookAtTheBoard(t *testing.T) {
	var counts []int64
	for _, workers := range []int{0, 4} {
		s, o := newSimulation(t, 1), spreadOut
		s.writeMany(12)
		var requests atomic.Int64
		m := &maintain.Maintainer{Store: hookstore.Store{Store: s.store, Hook: func(_ hookstore.Request, send func() error) error {
			requests.Add(1)
			return send()
		}}}
		o.Spread = plan.Spread{Workers: workers, Above: 1 << 30}
		_, err := m.Optimize(t.Context(), simulated, o)
		s.must(err)
		counts = append(counts, requests.Load())
	}
	if counts[0]+1 != counts[1] {
		t.Errorf("the requests were %v", counts)
	}
}

func TestAnOptimizeThatRunsOutOfTimeSpreadsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, o := newSimulation(t, 1), spreadOut
		for range 100 {
			s.write()
			time.Sleep(time.Second)
		}
		late := time.Now().Add(100 * time.Second)
		m := &maintain.Maintainer{Store: hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
			if id, _ := strconv.Atoi(strings.TrimSuffix(path.Base(r.URL), ".parquet")); id > 30 {
				time.Sleep(time.Until(late))
			}
			return send()
		}}}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		o.Spread = plan.Spread{Workers: 4}
		r, err := m.Optimize(ctx, simulated, o)
		if u, ok := errors.AsType[*plan.Underway](err); !ok || u.Wanted != 4 || r.Committed == nil {
			t.Errorf("got %+v: %v", r, err)
		}
	})
}

func TestBoardsOfOtherReleasesAndDamagedOnes(t *testing.T) {
	ahead := time.Now().Add(100 * share.Term).Format(time.RFC3339)
	for body, isRefused := range map[string]bool{
		`{"format":2}`: true, `{"format":1,"board":7}`: false, `not JSON`: false,
		fmt.Sprintf(`{"format":1,"board":{"expires":%q,"shares":[]}}`, ahead): false,
	} {
		s, o := newSimulation(t, 1), spreadOut
		s.writeMany(6)
		_, err := s.store.Put(t.Context(), boardURL, []byte(body), storage.PutOptions{})
		s.must(err)
		m := &maintain.Maintainer{Store: s.store}
		r, _, shareErr := m.OptimizeShare(t.Context(), simulated, o)
		_, err = m.Optimize(t.Context(), simulated, o)
		for _, err := range []error{shareErr, err} {
			if _, refused := errors.AsType[*sync.Refusal](err); refused != isRefused || !refused && err != nil || r != nil {
				t.Errorf("%s: %v", body, err)
			}
		}
	}
}

func TestADryRunTakesNoShare(t *testing.T) {
	s, o := newSimulation(t, 1), spreadOut
	s.writeMany(24)
	m := &maintain.Maintainer{Store: s.store}
	if _, err := m.Optimize(t.Context(), simulated, o); !errors.Is(err, sync.ErrUnfinished) {
		t.Fatal(err)
	}
	m.Store = hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
		if r.Writes() {
			t.Errorf("it wrote %s", r.URL)
		}
		return send()
	}}
	o.DryRun = true
	if r, wanted, err := m.OptimizeShare(t.Context(), simulated, o); r != nil || wanted || err != nil {
		t.Errorf("got %+v, %t, %v", r, wanted, err)
	}
}

// The task that spread the work is lost. Another must not do the shares' work beside them, nor leave the board.
func TestAnyOptimizeWaitsForABoardAndThenRemovesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, o := newSimulation(t, 1), spreadOut
		s.writeMany(24)
		m := &maintain.Maintainer{Store: s.store}
		for _, above := range []int64{1, 1 << 30} {
			o.Spread.Above = above
			if r, err := m.Optimize(t.Context(), simulated, o); r != nil || !errors.Is(err, sync.ErrUnfinished) {
				t.Fatalf("got %+v: %v", r, err)
			}
		}
		time.Sleep(share.Term)
		_, err := m.Optimize(t.Context(), simulated, o)
		if _, left := s.store.Entry(boardURL); left || err != nil {
			t.Errorf("the board is left: %t, %v", left, err)
		}
	})
}
