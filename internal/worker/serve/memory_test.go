package serve

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/worker/event"
)

var orders = event.Task{Kind: event.Sync, URL: "file:///lake/orders"}

func TestEqualTasksNeitherPileUpNorOverlap(t *testing.T) {
	q := newMemory()
	q.add(orders, 0)
	q.add(orders, 0)
	first, _ := q.take()
	requeued := orders
	requeued.Since = time.Now()
	q.add(requeued, 0)
	q.add(orders, 0)
	if m, ok := q.take(); ok {
		t.Fatalf("%+v is delivered beside its equal", m)
	}
	q.finish(first)
	second, ok := q.take()
	if q.finish(second); !ok || !q.empty() {
		t.Errorf("what came during the work is not delivered just once: %v, %v", ok, q.waiting)
	}
}

func TestNewCommitEndsTheWaitForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := newMemory(), time.Now()
		q.add(orders, time.Hour)
		q.add(orders, time.Minute)
		q.add(orders, 2*time.Hour)
		if q.receive(t.Context()); time.Since(began) != time.Minute {
			t.Errorf("it came after %v", time.Since(began))
		}
	})
}

func TestAnyTaskButASyncIsGivenUpInTheEnd(t *testing.T) {
	for kind, want := range map[event.Kind]int{event.Upkeep: maxDeliveries, event.Sync: 100} {
		synctest.Test(t, func(t *testing.T) {
			q, deliveries := newMemory(), 0
			for q.add(event.Task{Kind: kind}, 0); !q.empty() && deliveries < 100; {
				m, _ := q.receive(t.Context())
				deliveries = m.Receives
				_ = q.Redeliver(t.Context(), m.Receipt, time.Minute)
				q.finish(m)
			}
			if deliveries != want {
				t.Errorf("a %s was delivered %d times", kind, deliveries)
			}
		})
	}
}

func TestHealthGoesByTheLoops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t.Context(), Options{})
		expectHealth := func(code int, body string) {
			t.Helper()
			reply := httptest.NewRecorder()
			if s.health(reply, nil); reply.Code != code || reply.Body.String() != body {
				t.Errorf("it answers %d %q", reply.Code, reply.Body)
			}
		}
		s.pulse.expect("queue", time.Minute)
		s.pulse.expect("poll", time.Hour)
		time.Sleep(time.Minute + patience)
		expectHealth(http.StatusOK, "ok\n")
		time.Sleep(time.Second)
		expectHealth(http.StatusServiceUnavailable, "stuck: queue\n")
		s.pulse.expect("queue", time.Minute)
		expectHealth(http.StatusOK, "ok\n")
	})
}
