package sync_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	stdsync "sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// TestSimulationOfSpreadCopies is TestSimulation with any two copies spread over workers, which meet the
// same faults, and whose calls are lost, doubled and late.
func TestSimulationOfSpreadCopies(t *testing.T) {
	var byWorkers atomic.Int64
	for seed := *firstSeed; seed < *firstSeed+*seeds/2; seed++ {
		dice := rand.New(rand.NewPCG(seed, 22))
		options := sync.Options{OnRefusal: plan.Fail, Grace: 5 * time.Minute}
		s := &spreadWorld{world: newWorld(t, seed, options), byWorkers: &byWorkers}
		synctest.Test(t, func(*testing.T) { s.simulate(dice) })
		if s.violation != nil {
			t.Fatalf("seed %d: %v\nafter these writes:\n%s", seed, s.violation, strings.Join(s.trace[max(0, len(s.trace)-40):], "\n"))
		}
	}
	if byWorkers.Load() < int64(*seeds) {
		t.Errorf("workers made only %d copies", byWorkers.Load())
	}
}

type spreadWorld struct {
	*world
	running   stdsync.WaitGroup
	byWorkers *atomic.Int64
}

func (s *spreadWorld) simulate(dice *rand.Rand) {
	history := &writer{world: s.world, dice: dice}
	history.create()
	for step := range 20 {
		time.Sleep(pick(dice, 30*time.Millisecond, time.Second, 20*time.Second, 3*time.Minute))
		s.mu.Lock()
		history.step()
		if dice.IntN(2) == 0 {
			history.deleteFromAll()
		}
		version := history.table.Version()
		s.mu.Unlock()
		for event := range pick(dice, 0, 1, 1, 1, 2) {
			s.running.Go(func() { s.follow(fmt.Sprintf("run %d.%d", step, event), s.options) })
		}
		if dice.IntN(5) == 0 {
			s.running.Go(func() { s.follow(fmt.Sprint("pin ", step), s.pinOptions(version)) })
		}
	}
	s.running.Wait()
	s.fail(s.converges())
}

// deleteFromAll gives every file another vector.
func (w *writer) deleteFromAll() {
	var actions []deltatest.Action
	for _, f := range w.table.Live(w.table.Version()) {
		if changed := deleteRows(w.table, f, 1+w.dice.Int64N(9)); changed.Vector.ID() != f.Vector.ID() {
			actions = append(actions, deltatest.Remove(f), deltatest.Add(changed))
		}
	}
	w.commit(actions...)
}

func (s *spreadWorld) process(name string) *process {
	return &process{world: s.world, name: name, requests: map[string]uint64{}}
}

// follow syncs as the Lambda does, and comes back for as long as the work is spread.
func (s *spreadWorld) follow(name string, o sync.Options) {
	dice := s.process(name).dice("calls")
	o.Spread = plan.Spread{Workers: 3, Above: 1}
	for round := 0; ; round++ {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		_, err := s.run(ctx, &process{name: fmt.Sprint(name, ".", round)}, o)
		cancel()
		underway, ok := errors.AsType[*plan.Underway](err)
		if !ok {
			return
		}
		if round > 200 {
			s.fail(fmt.Errorf("%s waits for ever: %w", name, err))
			return
		}
		for call := range underway.Wanted {
			for delivery := range pick(dice, 0, 1, 1, 1, 2) {
				delay := between(dice, 0, pick(dice, 50*time.Millisecond, time.Second, 10*time.Minute))
				worker := fmt.Sprintf("worker %d.%d of %s.%d", call, delivery, name, round)
				s.running.Go(func() { s.work(worker, delay, o) })
			}
		}
		time.Sleep(between(dice, time.Second, 30*time.Second))
	}
}

func (s *spreadWorld) work(name string, delay time.Duration, o sync.Options) {
	time.Sleep(delay)
	for round, wanted := 0, true; wanted; round++ {
		var made *plan.Plan
		syncer := sync.Syncer{Store: s.process(fmt.Sprint(name, ".", round))}
		if made, wanted, _ = syncer.CopyShare(context.Background(), root, o); made != nil {
			s.byWorkers.Add(int64(len(made.Copies)))
		}
	}
}
