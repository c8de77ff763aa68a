package worker

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/storage"
)

const sweepLake = `{"deltasync":"sweep","url":"s3://lake/"}`

// slowStore takes ten seconds for a listing, and denies those of a secret folder.
type slowStore struct{ storage.Store }

func (s slowStore) List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error] {
	select {
	case <-time.After(10 * time.Second):
	case <-ctx.Done():
	}
	if strings.Contains(query.Prefix, "/secret/") {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, errors.New("denied")) }
	}
	return s.Store.List(ctx, query)
}

func (r *rig) addTables(t *testing.T, tables ...string) {
	r.store = func(string, config.Access) storage.Store { return slowStore{r.objects} }
	for _, table := range tables {
		r.put(t, "s3://lake/"+commitKey(table, 0), "")
	}
}

func TestSweepQueuesWhatTheRulesServe(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.env["DELTASYNC_CONFIG"] = "s3://ops/c.yaml"
		r.put(t, "s3://ops/c.yaml", "rules:\n- exclude: s3://lake/tmp\n- match: s3://lake/*/{table}")
		r.addTables(t, "a/t", "secret/t", "tmp/t", "too/deep/t", "z/t")
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(`{"deltasync":"sweep","full":true}`)))
		expect(t, "sent", r.sent, `{"deltasync":"sync","url":"s3://lake/a/t","full":true}`, `{"deltasync":"sync","url":"s3://lake/z/t","full":true}`)
		if l := parseLog(t, r.output.String())[0]; l.Location != "s3://lake/secret" || l.Failures != 1 {
			t.Errorf("the denied folder is logged as %+v", l)
		}
	})
}

func TestSweepThatOutlastsAnInvocationIsContinued(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.env["DELTASYNC_CONFIG"] = "s3://ops/c.yaml"
		r.put(t, "s3://ops/c.yaml", "rules: [match: [s3://lake/a, s3://lake/b]]")
		var want []string
		for i := range 1500 {
			table := fmt.Sprintf("%c/t%04d", "ab"[i/750], i)
			r.addTables(t, table)
			want = append(want, table)
		}
		got, invocations := r.sweep(t, sweepLake)
		expect(t, "tables", got, want...)
		if invocations < 3 {
			t.Errorf("it took only %d invocations", invocations)
		}
	})
}

func TestSweepFailsIfItCannotDoItsJob(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.addTables(t, "t")
		expect(t, "with nowhere to look", invoke(t, r.Handler, eventtest.Batch(`{"deltasync":"sweep"}`)), "0")
		expect(t, "with its root denied", invoke(t, r.Handler, eventtest.Batch(`{"deltasync":"sweep","url":"s3://lake/secret"}`)), "0")
		r.queueErr = errors.New("unreachable")
		expect(t, "without its queue", invoke(t, r.Handler, eventtest.Batch(sweepLake)), "0")
	})
}

func TestDirectSweepSyncsByItself(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.addTables(t, "a", "broken", "c")
		if _, err := r.Invoke(t.Context(), []byte(sweepLake)); err == nil {
			t.Error("the broken table was not reported")
		}
		slices.Sort(r.synced)
		expect(t, "synced", r.synced, "a", "broken", "c")
		expect(t, "sent", r.sent)
	})
}
