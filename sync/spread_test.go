package sync_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	stdsync "sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const filesToCopy = 48

// crew is a table whose files all need copies, on a simulated clock.
type crew struct {
	*testing.T
	*deltatest.Table
	store   *memstore.Store
	options sync.Options

	mu       stdsync.Mutex
	requests []hookstore.Request
	// copying, if set, comes before each upload of a copy.
	copying func()
}

func withCrew(t *testing.T, test func(*crew)) {
	synctest.Test(t, func(t *testing.T) {
		c := &crew{T: t, store: memstore.New()}
		c.options = sync.Options{Target: sync.Target{Catalog: plan.File}, Spread: plan.Spread{Workers: 4, Above: 1}}
		c.Table = deltatest.Create(t, c.store, root, withFeatures(unpartitioned(), "deletionVectors"))
		var adds []deltatest.Action
		for i := range filesToCopy {
			adds = append(adds, deltatest.Add(deleteRows(c.Table, written(c.Table, deltatest.File{Path: fmt.Sprint("f", i)}), 1)))
		}
		c.Commit(adds...)
		test(c)
	})
}

func isCopy(r hookstore.Request) bool { return r.Verb == "put" && strings.Contains(r.URL, "/copies/") }

func isOfData(r hookstore.Request) bool { return strings.HasPrefix(r.URL, root+"/f") }

func (c *crew) syncer() *sync.Syncer {
	return &sync.Syncer{Store: hookstore.Store{Store: c.store, Hook: func(r hookstore.Request, send func() error) error {
		c.mu.Lock()
		c.requests = append(c.requests, r)
		copying := c.copying
		c.mu.Unlock()
		if copying != nil && isCopy(r) {
			copying()
		}
		return send()
	}}}
}

func (c *crew) copiesMade() int {
	return len(slices.DeleteFunc(slices.Clone(c.requests), func(r hookstore.Request) bool { return !isCopy(r) }))
}

func (c *crew) invocation() context.Context {
	ctx, cancel := context.WithTimeout(c.Context(), 5*time.Minute)
	c.Cleanup(cancel)
	return ctx
}

func (c *crew) sync() error {
	_, err := c.syncer().Sync(c.invocation(), root, c.options)
	return err
}

func (c *crew) spreads(wanted int) {
	c.Helper()
	err := c.sync()
	if u, ok := errors.AsType[*plan.Underway](err); !ok || u.Wanted != wanted || !errors.Is(err, sync.ErrUnfinished) {
		c.Fatalf("got %v (%+v), want a call for %d workers", err, u, wanted)
	}
}

// work has one worker call itself again for as long as another is wanted. It returns the copies of each call.
func (c *crew) work() (counts []int, errs error) {
	for wanted := true; wanted; {
		var made *plan.Plan
		var err error
		if made, wanted, err = c.syncer().CopyShare(c.invocation(), root, c.options); made != nil {
			counts = append(counts, len(made.Copies))
		}
		errs = errors.Join(errs, err)
	}
	return counts, errs
}

// publishes checks that all copies were made once.
func (c *crew) publishes() {
	c.Helper()
	if err := c.sync(); err != nil || c.copiesMade() != filesToCopy {
		c.Fatalf("%d copies were made of %d files: %v", c.copiesMade(), filesToCopy, err)
	}
	c.options.Full, c.requests = true, nil
	if err := c.sync(); err != nil || slices.ContainsFunc(c.requests, hookstore.Request.Writes) {
		c.Fatalf("a full run then made %v: %v", c.requests, err)
	}
}

func TestWorkersMakeEachCopyOnceAndOneRunPublishes(t *testing.T) {
	for name, prepare := range map[string]func(*crew){
		"the live table": func(*crew) {},
		"a pin":          func(c *crew) { c.options.Table, c.options.Version = "pin", new(c.Version()) },
		"Iceberg, by footers": func(c *crew) {
			c.options.Table, c.options.Format = "iceberg", ddl.Iceberg
			d := c.Definition(0)
			d.Columns = deltatest.Columns("id decimal(30,2)")
			c.Commit(deltatest.Redefine(d))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCrew(t, func(c *crew) {
				prepare(c)
				c.spreads(4)
				c.spreads(0)
				if c.copiesMade() > 0 {
					c.Errorf("the run that spread made %d copies", c.copiesMade())
				}
				if c.options.Format != ddl.Iceberg && slices.ContainsFunc(c.requests, isOfData) {
					c.Error("the run that spread read footers which the workers read")
				}
				if counts, err := c.work(); err != nil || !slices.Equal(counts, []int{12, 12, 12, 12}) {
					c.Fatalf("the shares had %v copies: %v", counts, err)
				}
				c.publishes()
				c.requests = nil
				if counts, err := c.work(); err != nil || counts != nil || slices.ContainsFunc(c.requests, hookstore.Request.Writes) {
					c.Errorf("a late call made %v: %v", c.requests, err)
				}
			})
		})
	}
}

func TestCopiesThatFitCostWhatTheyDoWithoutWorkers(t *testing.T) {
	var counts []int
	for _, workers := range []int{0, 4} {
		withCrew(t, func(c *crew) {
			c.options.Spread = plan.Spread{Workers: workers}
			if err := c.sync(); err != nil {
				c.Fatal(err)
			}
			counts = append(counts, len(c.requests))
		})
	}
	if counts[0] != counts[1] {
		t.Errorf("the requests were %v", counts)
	}
}

func TestARunGoesOnAloneIfNoWorkerComes(t *testing.T) {
	withCrew(t, func(c *crew) {
		c.spreads(4)
		time.Sleep(share.Term)
		if err := c.sync(); err != nil || c.copiesMade() != filesToCopy {
			c.Errorf("%d copies were made: %v", c.copiesMade(), err)
		}
	})
}

func TestSlowCopiesSpreadByTheirPaceAndSharesContinue(t *testing.T) {
	withCrew(t, func(c *crew) {
		c.options.Spread = plan.Spread{Workers: 2}
		c.copying = func() { time.Sleep(141 * time.Second) }
		c.spreads(2)
		var workers stdsync.WaitGroup
		for range 2 {
			workers.Go(func() {
				if counts, err := c.work(); err != nil || len(counts) < 2 {
					c.Errorf("a worker's calls made %v copies: %v", counts, err)
				}
			})
		}
		time.Sleep(share.Term + time.Minute)
		c.spreads(0)
		workers.Wait()
		c.copying, c.requests = nil, nil
		if err := c.sync(); err != nil || c.copiesMade() > 0 {
			c.Errorf("%d copies were left: %v", c.copiesMade(), err)
		}
	})
}

func TestWhatStopsAWorkerReachesTheUser(t *testing.T) {
	withCrew(t, func(c *crew) {
		c.spreads(4)
		c.Put(root+"/f7", []byte(strings.Repeat("not Parquet", 100)))
		_, met := c.work()
		for _, err := range []error{met, c.sync()} {
			if _, refused := errors.AsType[*sync.Refusal](err); !refused || !strings.Contains(err.Error(), `"f7"`) {
				c.Errorf("got %v", err)
			}
		}
	})
}

func TestAWorkerThatWasCutOffLeavesNoCopyOfAnUnpublishedTable(t *testing.T) {
	withCrew(t, func(c *crew) {
		c.spreads(4)
		unpublish := func() error {
			_, err := c.syncer().Unpublish(c.Context(), root, sync.Options{Target: c.options.Target})
			return err
		}
		thawed, frozen := make(chan struct{}), false
		cutOff := &sync.Syncer{Store: hookstore.Store{Store: c.store, Hook: func(r hookstore.Request, send func() error) error {
			c.mu.Lock()
			frozen = frozen || r.URL == root+"/vector-1.bin"
			waits := frozen
			c.mu.Unlock()
			if !waits {
				return send()
			}
			if r.URL == stateURL {
				<-thawed
			}
			err := send()
			<-thawed // The reply is on its way.
			return err
		}}}
		ended := make(chan error)
		go func() {
			_, _, err := cutOff.CopyShare(context.Background(), root, c.options)
			ended <- err
		}()
		time.Sleep(time.Second)
		if err := unpublish(); !errors.Is(err, sync.ErrBusy) {
			c.Errorf("while a worker has a share: %v", err)
		}
		time.Sleep(share.Term)
		if err := unpublish(); err != nil {
			c.Error(err)
		}
		close(thawed)
		if err := <-ended; !errors.Is(err, share.ErrLost) {
			c.Errorf("the worker got %v", err)
		}
		for left := range c.store.List(c.Context(), storage.Query{Prefix: root + "/_deltasync/"}) {
			c.Errorf("%s is left", left.URL)
		}
	})
}

// Each round of workers takes hours, and by its end every file has another vector.
func TestTheVersionOfTheWorkersIsPublishedWhateverHasComeSince(t *testing.T) {
	withCrew(t, func(c *crew) {
		c.copying = func() { time.Sleep(30 * time.Minute) }
		c.options.Covering = new(c.Version())
		c.spreads(4)
		for round := range int64(3) {
			spread := c.Version()
			for _, f := range c.Live(spread) {
				c.Commit(deltatest.Remove(f), deltatest.Add(deleteRows(c.Table, f, 2+round)))
			}
			for wanted := true; wanted; {
				var err error
				if _, wanted, err = c.syncer().CopyShare(c.Context(), root, c.options); err != nil {
					c.Fatal(err)
				}
			}
			c.spreads(4)
			rows, err := c.syncer().Status(c.Context(), root, c.options.Target)
			if err != nil || rows[0].PublishedVersion != spread {
				c.Fatalf("after the workers of version %d: %+v, %v", spread, rows, err)
			}
			c.spreads(0) // Its own commit is served, but nobody else waits for the workers.
		}
	})
}

func TestWorkersStopOnceTheOptionsChange(t *testing.T) {
	withCrew(t, func(c *crew) {
		c.spreads(4)
		c.options.StopMaterializing = true
		if counts, err := c.work(); counts != nil || err != nil {
			c.Errorf("they made %v copies: %v", counts, err)
		}
		time.Sleep(share.Term)
		if _, refused := errors.AsType[*sync.Refusal](c.sync()); !refused || c.copiesMade() > 0 {
			c.Errorf("%d copies were made; refused: %t", c.copiesMade(), refused)
		}
	})
}

// A worker records nothing, so the run that follows would take any copy for that of a judged file.
func TestAWorkerCopiesNoFileWhoseFooterItHadNoTimeFor(t *testing.T) {
	withCrew(t, func(c *crew) {
		const files = 700
		var adds []deltatest.Action
		for i := filesToCopy; i < files; i++ {
			adds = append(adds, deltatest.Add(deleteRows(c.Table, written(c.Table, deltatest.File{Path: fmt.Sprint("f", i)}), 1)))
		}
		c.Commit(adds...)
		c.options.Spread.Workers = 2
		c.spreads(2)
		late := time.Now().Add(160 * time.Second)
		var footers atomic.Int64
		slow := &sync.Syncer{Store: hookstore.Store{Store: c.store, Hook: func(r hookstore.Request, send func() error) error {
			if isOfData(r) && time.Now().Before(late) {
				footers.Add(1)
				time.Sleep(time.Until(late))
			}
			return send()
		}}}
		made, wanted, err := slow.CopyShare(c.invocation(), root, c.options)
		if err != nil || !wanted || len(made.Copies) != int(footers.Load()) || len(made.Copies) >= files/2 {
			c.Errorf("it read %d footers, and made %d copies: %v", footers.Load(), len(made.Copies), err)
		}
	})
}

func TestARunWhoseCursorIsVoidStillGoesOnToTheNewestVersion(t *testing.T) {
	withCrew(t, func(c *crew) {
		c.spreads(4)
		if _, err := c.work(); err != nil {
			c.Fatal(err)
		}
		c.Put(stateURL, bytes.Replace(c.Get(stateURL), []byte(`"through"`), []byte(`"merged": "7", "through"`), 1))
		c.Commit(deltatest.Remove(c.Live(c.Version())[0]))
		if p, err := c.syncer().Sync(c.invocation(), root, c.options); err != nil || p.Version != c.Version() {
			c.Errorf("got %+v: %v", p, err)
		}
	})
}
