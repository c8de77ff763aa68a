package rota_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/lake/rota"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/storage"
)

const (
	day    = 24 * time.Hour
	commit = "s3://lake/t/_delta_log/00000000000000000000.json"
	record = "s3://lake/t/_deltasync/upkeep.json"
)

type table struct {
	*testing.T
	rota.Rota
}

func bubble(t *testing.T, test func(table)) {
	synctest.Test(t, func(t *testing.T) {
		it := table{t, rota.Rota{Chore: rota.Upkeep, Store: memstore.New(), Root: "s3://lake/t", IsTable: true, Every: day}}
		it.put(commit, "{}")
		test(it)
	})
}

func (t table) put(url, text string) {
	if _, err := t.Store.Put(t.Context(), url, []byte(text), storage.PutOptions{}); err != nil {
		t.Fatal(err)
	}
}

// runs offers an upkeep that takes an hour, and reports whether that was due.
func (t table) runs(ends bool) (ran bool) {
	_, err := t.IfDue(t.Context(), func(context.Context, *rota.Turn) bool {
		ran = true
		time.Sleep(time.Hour)
		return ends
	})
	if err != nil {
		t.Error(err)
	}
	return ran
}

func TestUpkeepIsDueOnceInAnIntervalUnlessItWasCutShort(t *testing.T) {
	bubble(t, func(t table) {
		if !t.runs(false) || !t.runs(true) {
			t.Fatal("a table that has had no whole upkeep is not due")
		}
		time.Sleep(day - time.Hour - time.Second)
		if t.runs(true) {
			t.Error("it ran early")
		}
		time.Sleep(time.Second)
		if !t.runs(true) {
			t.Error("it did not run a day after it last began")
		}
	})
}

func TestOneOfManyProcessesDoesAnUpkeep(t *testing.T) {
	bubble(t, func(t table) {
		var ran atomic.Int32
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() {
				time.Sleep(time.Duration(i/4) * 20 * time.Minute)
				if t.runs(true) {
					ran.Add(1)
				}
			})
		}
		all.Wait()
		if ran.Load() != 1 {
			t.Errorf("%d did it", ran.Load())
		}
	})
}

func TestHoldOfAKilledProcessRunsOut(t *testing.T) {
	bubble(t, func(t table) {
		t.put(record, `{"format":1,"holder":"x","expires":"2000-01-01T00:01:00Z"}`)
		if t.runs(true) {
			t.Error("it ran beside the holder")
		}
		time.Sleep(time.Minute)
		if !t.runs(true) {
			t.Error("it waits for a holder that has gone")
		}
	})
}

func TestUpkeepStopsIfAnotherProcessHasTakenOver(t *testing.T) {
	bubble(t, func(t table) {
		const theirs = `{"format":1,"holder":"x"}`
		_, err := t.IfDue(t.Context(), func(ctx context.Context, _ *rota.Turn) bool {
			t.put(record, theirs)
			<-ctx.Done()
			return false
		})
		if data, _, _ := storage.ReadAll(t.Context(), t.Store, record); err != nil || string(data) != theirs {
			t.Errorf("the record is %s: %v", data, err)
		}
	})
}

func TestOddRecords(t *testing.T) {
	for _, text := range []string{"{damaged", `{"last":"2100-01-01T00:00:00Z"}`, `{"expires":"2100-01-01T00:00:00Z"}`} {
		bubble(t, func(t table) {
			if t.put(record, text); !t.runs(true) || t.runs(true) {
				t.Errorf("%s is not replaced", text)
			}
		})
	}
	bubble(t, func(t table) {
		t.put(record, `{"format":2}`)
		if _, err := t.IfDue(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "format 2") {
			t.Errorf("a newer format gives %v", err)
		}
	})
}

func TestNothingIsWrittenWhereATableHasGone(t *testing.T) {
	bubble(t, func(t table) {
		t.Root = "s3://lake/gone"
		if t.runs(true) {
			t.Error("it ran")
		}
		for object := range t.Store.List(t.Context(), storage.Query{Prefix: t.Root}) {
			t.Errorf("it wrote %s", object.URL)
		}
	})
}

func TestATurnGoesOnWhereAKilledOneWas(t *testing.T) {
	bubble(t, func(t table) {
		var killed []byte
		_, _ = t.IfDue(t.Context(), func(_ context.Context, turn *rota.Turn) bool {
			turn.Reach(rota.Stage{Step: "vacuum"})
			time.Sleep(20 * time.Second)
			killed, _, _ = storage.ReadAll(t.Context(), t.Store, record)
			return true
		})
		t.put(record, string(killed))
		var from []string
		for range 2 {
			time.Sleep(day)
			_, _ = t.IfDue(t.Context(), func(_ context.Context, turn *rota.Turn) bool {
				from = append(from, turn.From.Step)
				return true
			})
		}
		if strings.Join(from, ",") != "vacuum," {
			t.Errorf("the next turns began at %q", from)
		}
	})
}
