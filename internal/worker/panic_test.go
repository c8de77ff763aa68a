package worker

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/testkit/memcatalog"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// buggyStore panics at any object whose URL has some text.
type buggyStore struct {
	storage.Store
	at string
}

func (s *buggyStore) check(url string) {
	if s.at != "" && strings.Contains(url, s.at) {
		panic("oh")
	}
}

func (s *buggyStore) Get(ctx context.Context, url string) (*storage.Object, error) {
	s.check(url)
	return s.Store.Get(ctx, url)
}

func (s *buggyStore) Put(ctx context.Context, url string, body []byte, options storage.PutOptions) (string, error) {
	s.check(url)
	return s.Store.Put(ctx, url, body, options)
}

// useRealSyncs has the rig sync through a store into a catalog in memory.
func (r *rig) useRealSyncs(store storage.Store) *sync.Syncer {
	glue := memcatalog.New()
	syncer := &sync.Syncer{Store: store, OpenCatalog: func(context.Context, sync.Target) (catalog.Catalog, error) { return glue, nil }}
	r.sync = func(ctx context.Context, table string, job config.Job) (*plan.Plan, error) {
		return syncer.Sync(ctx, table, job.Options)
	}
	return syncer
}

func TestPanicFailsOnlyItsTableAndEndsItsLease(t *testing.T) {
	for _, at := range []string{"bad/_delta_log/0", "bad/_symlink_format_manifest/", "bad/_deltasync/state.json"} {
		t.Run(at, func(t *testing.T) {
			bubble(t, func(t *testing.T, r *rig) {
				store := &buggyStore{Store: r.objects, at: at}
				r.useRealSyncs(store)
				for _, table := range []string{"bad", "good"} {
					r.put(t, "s3://lake/"+commitKey(table, 0), create("x")+"\n"+action("add", "a", "0")+"\n")
				}
				batch := eventtest.Batch(commit("bad", 0), commit("good", 0), commit("bad", 0))
				expect(t, "failed", invoke(t, r.Handler, batch), "0", "2")

				time.Sleep(time.Minute)
				store.at = ""
				expect(t, "failed once the bug is gone", invoke(t, r.Handler, batch))
			})
		})
	}
}

func TestPanicOutsideASyncFailsOnlyTheMessagesThatMeetIt(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.store = func(string, config.Access) storage.Store { panic("oh") }
		expect(t, "failed in a sweep", invoke(t, r.Handler, eventtest.Batch(sweepLake, commit("good", 7))), "0")

		r.env["DELTASYNC_CONFIG"], r.cache = "s3://ops/c.yaml", &config.Cache{}
		batch := eventtest.Batch(commit("t", 7), commit("t", 7), eventtest.TestEvent)
		expect(t, "failed in the configuration", invoke(t, r.Handler, batch), "0", "1")
	})
}

func TestSweepThatHangsIsGivenUp(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.store = func(string, config.Access) storage.Store {
			<-r.ended
			return r.objects
		}
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(sweepLake, commit("good", 7))), "0")
	})
}
