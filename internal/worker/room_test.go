package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/event"
)

func TestBatchesThatShareARoomTakeATableInTurn(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		room := NewRoom(maxTables)
		work := func(table string) error {
			return r.Work(t.Context(), room, event.Parse(eventtest.Batch(commit(table, 7))))[0]
		}
		go func() { _ = work("t") }()
		synctest.Wait()
		if err := work("t"); err != nil || r.most != 1 {
			t.Errorf("%d syncs overlapped: %v", r.most, err)
		}

		if err := work("hung"); err == nil {
			t.Error("a sync that never ended succeeded")
		}
		if err := work("hung"); !postpones(err) {
			t.Errorf("the next gives %v", err)
		}
		expect(t, "synced", r.synced, "t", "t", "hung")
		expect(t, "stuck", room.Stuck(MaxInvocation-time.Minute), "s3://lake/hung")
	})
}
