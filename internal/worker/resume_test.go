package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/memcatalog"
	"github.com/deltasync/deltasync/internal/testkit/vectortest"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// slowVectors reads one deletion vector at a time. Every 400th takes nearly all of the simulated time that is left.
type slowVectors struct {
	storage.Store
	gate  chan struct{}
	reads int64
}

func (s *slowVectors) ReadAt(ctx context.Context, url string, p []byte, offset int64) error {
	if strings.Contains(url, "deletion_vector") {
		s.gate <- struct{}{}
		defer func() { <-s.gate }()
		if s.reads++; s.reads%400 == 0 {
			deadline, _ := ctx.Deadline()
			time.Sleep(time.Until(deadline) - 5*time.Second)
		}
	}
	return s.Store.ReadAt(ctx, url, p, offset)
}

func TestAFirstIcebergSyncGoesOnThroughInvocationsWhileCommitsCome(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		store, glue := &slowVectors{Store: r.objects, gate: make(chan struct{}, 1)}, memcatalog.New()
		syncer := &sync.Syncer{Store: store, OpenCatalog: func(context.Context, sync.Target) (catalog.Catalog, error) { return glue, nil }}
		r.env["DELTASYNC_FORMAT"], r.env["DELTASYNC_TRUST_LOG"] = "iceberg", "true"
		r.syncer = func(string, config.Access) *sync.Syncer { return syncer }
		r.sync = func(ctx context.Context, table string, job config.Job) (*plan.Plan, error) {
			return syncer.Sync(ctx, table, job.Options)
		}
		table := deltatest.Create(t, r.objects, "s3://lake/t", deltatest.Definition{Columns: deltatest.Columns("id long"), Features: []string{"deletionVectors"}})
		bitmap := vectortest.Portable(1)
		vector := vectortest.Inline(1)
		vector.StorageType, vector.PathOrInlineDv, vector.Offset = "p", "s3://lake/t/deletion_vector.bin", new(int32(1))
		table.Put(vector.PathOrInlineDv, vectortest.File(bitmap))
		files := int64(0)
		add := func(n int) {
			var actions []deltatest.Action
			for range n {
				files++
				actions = append(actions, deltatest.Add(deltatest.File{Path: fmt.Sprint(files), Size: 1, Rows: 2, Vector: vector}))
			}
			table.Commit(actions...)
		}
		add(2000)

		name, invocations := ddl.Name{Database: "db", Table: "t"}, 1
		for body, receives := commit("t", 1), 1; ; invocations++ {
			r.sent = nil
			failed := invoke(t, r.Handler, delivery(body, receives))
			if len(failed)+len(r.sent) == 0 {
				break
			}
			if invocations == 20 {
				t.Fatalf("the work never ends:\n%s", &r.output)
			}
			if receives++; len(r.sent) > 0 {
				body, receives = r.sent[0], 1
			}
			add(1)
		}

		published, err := glue.Table(t.Context(), name)
		if err != nil {
			t.Fatalf("%v:\n%s", err, &r.output)
		}
		var metadata struct {
			Snapshots []struct{ Summary map[string]string }
		}
		if err := json.Unmarshal(table.Get(published.Parameters[ddl.MetadataLocation]), &metadata); err != nil {
			t.Fatal(err)
		}
		totals := metadata.Snapshots[len(metadata.Snapshots)-1].Summary
		expect(t, "files and deleted rows", []string{totals["total-data-files"], totals["total-position-deletes"]}, fmt.Sprint(files), fmt.Sprint(files))
		if invocations <= requeueAt || store.reads != files {
			t.Errorf("%d invocations read %d vectors of %d", invocations, store.reads, files)
		}
		for _, l := range parseLog(t, r.output.String()) {
			if l.Failures > 0 {
				t.Errorf("a failure was counted: %+v", l)
			}
		}
	})
}
