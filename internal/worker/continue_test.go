package worker

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

// slowWriter takes two seconds to write a manifest, and counts those.
type slowWriter struct {
	storage.Store
	manifests *atomic.Int64
}

func (s slowWriter) Put(ctx context.Context, url string, body []byte, options storage.PutOptions) (string, error) {
	if strings.HasSuffix(url, "/manifest") {
		s.manifests.Add(1)
		time.Sleep(2 * time.Second)
	}
	return s.Store.Put(ctx, url, body, options)
}

func TestFirstSyncThatOutlastsAnInvocationIsContinued(t *testing.T) {
	const partitions = 30_000
	bubble(t, func(t *testing.T, r *rig) {
		store := slowWriter{r.objects, new(atomic.Int64)}
		syncer := r.useRealSyncs(store)
		actions := []string{create("x")}
		for i := range partitions {
			actions = append(actions, action("add", fmt.Sprint(i), "0"))
		}
		r.put(t, "s3://lake/"+commitKey("t", 0), strings.Join(actions, "\n")+"\n")

		body, receives, invocations := commit("t", 0), 1, 1
		for ; invocations < 20; invocations++ {
			if failed := invoke(t, r.Handler, delivery(body, receives)); failed != nil {
				receives++
			} else if r.sent != nil {
				body, receives, r.sent = r.sent[0], 1, nil
			} else {
				break
			}
		}
		plan, err := syncer.Verify(t.Context(), "s3://lake/t", sync.VerifyOptions{})
		if err != nil || !plan.Empty() || plan.Totals.Partitions != partitions {
			t.Fatalf("after %d invocations the table is not whole: %v\n%s", invocations, err, &r.output)
		}
		if written := store.manifests.Load(); invocations <= requeueAt || written != partitions || strings.Contains(r.output.String(), `"ERROR"`) {
			t.Errorf("%d invocations wrote %d manifests:\n%s", invocations, written, &r.output)
		}
	})
}
