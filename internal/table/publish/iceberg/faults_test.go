package iceberg_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	stdsync "sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

var errInjected = errors.New("injected fault")

// network carries a request. A quick one is part of a copy, whose process-wide slot must not be held across a sleep.
type network func(quick bool, land func() error) error

type faultyStore struct {
	storage.Store
	send network
}

func (s faultyStore) Get(ctx context.Context, url string) (object *storage.Object, _ error) {
	err := s.send(true, func() (err error) { object, err = s.Store.Get(ctx, url); return err })
	return object, err
}

func (s faultyStore) ReadAt(ctx context.Context, url string, p []byte, offset int64) error {
	return s.send(true, func() error { return s.Store.ReadAt(ctx, url, p, offset) })
}

func (s faultyStore) ReadTail(ctx context.Context, url string, n int) (tail []byte, info storage.Info, _ error) {
	err := s.send(true, func() (err error) { tail, info, err = s.Store.ReadTail(ctx, url, n); return err })
	return tail, info, err
}

func (s faultyStore) List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error] {
	if err := s.send(true, func() error { return nil }); err != nil {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, err) }
	}
	return s.Store.List(ctx, query)
}

func (s faultyStore) Upload(ctx context.Context, url string, write func(io.Writer) error) error {
	return s.send(true, func() error { return s.Store.Upload(ctx, url, write) })
}

func (s faultyStore) UploadNew(ctx context.Context, url string, write func(io.Writer) error) error {
	return s.send(true, func() error { return s.Store.UploadNew(ctx, url, write) })
}

func (s faultyStore) Put(ctx context.Context, url string, body []byte, o storage.PutOptions) (string, error) {
	etag := make(chan string, 1) // It may land after the call has returned.
	err := s.send(false, func() error {
		got, err := s.Store.Put(context.WithoutCancel(ctx), url, body, o)
		etag <- got
		return err
	})
	if err != nil {
		return "", err
	}
	return <-etag, nil
}

func (s faultyStore) Delete(ctx context.Context, objects []storage.Info) error {
	return s.send(false, func() error { return s.Store.Delete(context.WithoutCancel(ctx), objects) })
}

type faultyCatalog struct {
	catalog.Catalog
	send network
}

func (c faultyCatalog) Table(ctx context.Context, name ddl.Name) (table *catalog.Table, _ error) {
	err := c.send(true, func() (err error) { table, err = c.Catalog.Table(ctx, name); return err })
	return table, err
}

func (c faultyCatalog) CreateTable(ctx context.Context, table ddl.Table) error {
	return c.send(false, func() error { return c.Catalog.CreateTable(context.WithoutCancel(ctx), table) })
}

func (c faultyCatalog) UpdateTable(ctx context.Context, current *catalog.Table, want ddl.Table) error {
	return c.send(false, func() error { return c.Catalog.UpdateTable(context.WithoutCancel(ctx), current, want) })
}

func (l *lake) syncOver(send network, options sync.Options) { l.syncWithin(l.Context(), send, options) }

func (l *lake) syncWithin(ctx context.Context, send network, options sync.Options) {
	syncer := &sync.Syncer{
		Store: faultyStore{l.store, send},
		OpenCatalog: func(context.Context, sync.Target) (catalog.Catalog, error) {
			return faultyCatalog{l.catalog, send}, nil
		},
	}
	_, _ = syncer.Sync(ctx, root, options)
}

// scenarios each leave a lake with work to do.
var scenarios = map[string]func(l *lake){
	"first sync": func(l *lake) { l.deleteRows(l.add("a", "b")[0], 1) },
	"first sync that is resumed": func(l *lake) {
		l.addSlow(3)
		l.leaveJournal()
	},
	"rebuild that is resumed at a later version": func(l *lake) {
		l.addSlow(1)
		l.sync(plan.Full)
		l.addSlow(2)
		l.leaveJournal()
		l.add("a")
	},
	"commits with a copy": func(l *lake) {
		f := l.deleteRows(l.add("a", "b")[0], 1)
		l.sync(plan.Full)
		l.deleteRows(f, 1, 2)
		l.Commit(deltatest.Add(l.thinned(l.narrowFile("c"), 3)))
	},
	"schema change": func(l *lake) {
		l.add("a")
		l.sync(plan.Full)
		d := widened()
		d.Columns = append(d.Columns, deltatest.Columns("n long")...)
		l.Commit(deltatest.Redefine(d), deltatest.Add(l.file("a")))
	},
	"expiry and deletion": func(l *lake) {
		f := l.thinned(l.narrowFile("a"), 1)
		l.Commit(deltatest.Add(f))
		l.sync(plan.Full)
		l.Commit(deltatest.Remove(f))
		l.sync(plan.Incremental)
		time.Sleep(8 * day)
	},
	"foreign commit": func(l *lake) {
		l.add("a")
		l.sync(plan.Full)
		l.commitAsEngine()
	},
}

// TestEveryRequestFailsInTurn has each request of a run fail before or after it lands, and has the run go on or die.
func TestEveryRequestFailsInTurn(t *testing.T) {
	for name, prepare := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for step, reached := 0, true; reached; step++ {
				n, lands, dies := int64(step/4), step&1 != 0, step&2 != 0
				inBubble(t, widened(), func(l *lake) {
					defer func() {
						if l.Failed() {
							l.Logf("request %d, lands %v, dies %v", n, lands, dies)
						}
					}()
					l.options.Materialize = true
					prepare(l)
					hasHistory := l.entry() != nil && name != "expiry and deletion"
					var oldest int64
					if hasHistory {
						oldest = l.metadata().Snapshots[0].ID
					}
					var sent atomic.Int64
					l.syncOver(func(_ bool, land func() error) error {
						switch i := sent.Add(1) - 1; {
						case i < n, i > n && !dies:
							return land()
						case i == n && lands:
							_ = land()
						}
						return errInjected
					}, l.options)
					reached = sent.Load() > n
					if l.entry() != nil {
						l.check()
					}
					l.add("a")
					l.tidy()
					if m := l.metadata(); m.Current != l.Version() || hasHistory && m.Snapshots[0].ID != oldest {
						l.Errorf("it is behind, or has lost history: %+v", m.Snapshots)
					}
				})
			}
		})
	}
}

// TestSimulation runs a writer, an engine and overlapping syncs that fail, stall and die. Whenever
// it looks, every snapshot has its version's rows. In the end the table is current, and no object is left over.
func TestSimulation(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			inBubble(t, with(widened(), "deltasync.iceberg.maxSnapshots", fmt.Sprint(1+seed%6)), func(l *lake) {
				l.options.Materialize = true
				l.sync(plan.Full)
				dice := rand.New(rand.NewPCG(seed, 0))
				var running stdsync.WaitGroup
				defer running.Wait()
				for range 60 {
					l.act(dice, &running)
					time.Sleep(time.Duration(dice.ExpFloat64() * float64(400*time.Millisecond)))
					synctest.Wait()
					l.check()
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

func (l *lake) act(dice *rand.Rand, running *stdsync.WaitGroup) {
	switch fate := dice.IntN(40); {
	case fate < 18:
		l.Commit(l.randomActions(dice)...)
	case fate < 36:
		options := l.options
		options.Full = fate == 35
		if fate == 34 {
			options.ExpireBefore = time.Now()
		}
		send := unreliable(dice.Uint64(), running)
		running.Go(func() { l.syncOver(send, options) })
	case fate == 36:
		l.commitAsEngine()
		running.Wait()
		time.Sleep(time.Minute)
		l.sync("") // Nothing keeps what the engine's metadata lists, so no check may wait for long.
	default:
		time.Sleep([]time.Duration{time.Minute, 2 * time.Hour, 4 * day}[fate-37])
	}
}

func (l *lake) randomActions(dice *rand.Rand) (actions []deltatest.Action) {
	live, touched := l.Live(l.Version()), map[string]bool{}
	for _, f := range live {
		touched[f.Path] = true
		switch next := l.thinned(f, uint64(dice.IntN(fileRows))); dice.IntN(3 * len(live)) {
		case 0, 1:
			actions = append(actions, deltatest.Remove(f))
		case 2:
			actions = append(actions, deltatest.Add(f))
		case 3, 4:
			if next.Vector.ID() != f.Vector.ID() {
				actions = append(actions, deltatest.Remove(f), deltatest.Add(next))
			}
		}
	}
	for _, f := range l.Removed(l.Version()) {
		if !touched[f.Path] && dice.IntN(20) == 0 {
			touched[f.Path], actions = true, append(actions, deltatest.Add(f))
		}
	}
	for range dice.IntN(7) {
		write := l.file
		if dice.IntN(8) == 0 {
			write = l.narrowFile
		}
		actions = append(actions, deltatest.Add(write([]string{"a", "b", ""}[dice.IntN(3)])))
	}
	return actions
}

// unreliable is one process's network. Its writes take time, and some land long after it has given up or died.
func unreliable(seed uint64, running *stdsync.WaitGroup) network {
	var mu stdsync.Mutex
	dice, dead := rand.New(rand.NewPCG(seed, 1)), false
	return func(quick bool, land func() error) error {
		mu.Lock()
		fate, wasDead := dice.IntN(150), dead
		delay := time.Duration(1+dice.IntN(300)) * time.Millisecond
		dead = dead || fate == 0
		mu.Unlock()
		switch {
		case wasDead || quick && fate == 1:
			return errInjected
		case quick:
			return land()
		case fate < 4:
			running.Go(func() {
				time.Sleep(300 * delay)
				_ = land()
			})
			return errInjected
		case fate < 6:
			delay *= 300
		}
		time.Sleep(delay)
		return land()
	}
}
