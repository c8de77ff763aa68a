package serve

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const day = 24 * time.Hour

func ago(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339) }

// recordHas waits for a rota's record that has some text, and no holder.
func (b bucket) recordHas(url, text string) {
	b.t.Helper()
	b.until(text+" in "+url, func() bool {
		record, _ := b.S3.Get(url)
		return strings.Contains(string(record), text) && !strings.Contains(string(record), "holder")
	})
}

func TestFullSweepThatWasMissedOrCutShortIsMadeUpOnce(t *testing.T) {
	const record = "s3://lake/_deltasync/full-sweep.json"
	b := newBucket(t, "orders", "broken")
	hurry(t)
	weekly := Options{Every: Intervals{Poll: often, FullSweep: 7 * day}}
	first := b.serve(weekly)
	b.recordHas(record, "last")
	b.until("two syncs", func() bool { return first.count("outcome=synced") == 2 })
	first.stop()
	first.neverLogged("full=true")

	overdue := ago(8 * day)
	b.S3.Put(record, fmt.Appendf(nil, `{"format":1,"last":%q}`, overdue))
	b.ResetRequests()
	reads := b.hang(func(r awstest.Request) bool { return r.Key == "orders/_deltasync/state.json" })
	cutShort := b.serve(weekly)
	cutShort.logs("msg=sweep", "full=true")
	b.until("a sync", func() bool { return reads() > 0 })
	cutShort.stop()
	b.recordHas(record, overdue)

	b.Intercept(nil)
	one, other := b.serve(weekly), b.serve(weekly)
	b.recordHas(record, `"last":"`+time.Now().UTC().Format("2006-01-02"))
	one.stop()
	other.stop()
	if sweeps := one.count("full=true") + other.count("full=true"); sweeps != 1 {
		t.Errorf("two processes made %d full sweeps", sweeps)
	}
	if syncs := one.count("mode=full") + other.count("mode=full"); syncs < 2 {
		t.Errorf("it ended after %d full syncs", syncs)
	}
}

func TestUpkeepGoesOnAtTheStepThatWasCutShort(t *testing.T) {
	const record = "s3://lake/orders/_deltasync/upkeep.json"
	b := newBucket(t, "orders")
	b.S3.Put(rulesURL, []byte("rules: {match: s3://lake, upkeep: [optimize, checkpoint, vacuum]}"))
	daily := Options{Every: Intervals{Upkeep: day}}
	writes := b.hang(func(r awstest.Request) bool { return r.Write && strings.Contains(r.Key, ".checkpoint.") })
	cutShort := b.serve(daily)
	b.until("a checkpoint", func() bool { return writes() > 0 })
	cutShort.stop()
	b.Intercept(nil)
	expectSteps := func(want string) {
		t.Helper()
		r := b.serve(daily)
		b.recordHas(record, "last")
		r.stop()
		var steps []string
		for _, step := range []string{"optimize", "checkpoint", "vacuum"} {
			if r.count("step="+step) > 0 {
				steps = append(steps, step)
			}
		}
		if got := strings.Join(steps, " "); got != want {
			t.Errorf("it made %q, want %q", got, want)
		}
	}
	expectSteps("checkpoint vacuum")

	// A step that has been cut short for long lets the next have its turn, if there is one.
	for step, want := range map[string]string{"optimize": "checkpoint vacuum", "vacuum": "vacuum", "unknown": "optimize checkpoint vacuum"} {
		b.S3.Put(record, fmt.Appendf(nil, `{"format":1,"step":%q,"began":%q}`, step, ago(day)))
		expectSteps(want)
	}
}

func TestStopWaitsNoLongerThanAContainerDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		r := &running{bucket: bucket{t: t}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		Run(ctx, Options{
			Folders: []string{"file://" + t.TempDir()}, Connector: connect.New(awsconfig.Options{}),
			Log:    slog.New(slog.NewJSONHandler(r, nil)),
			Getenv: func(string) string { <-stuck; return "" },
		})
		if took := time.Since(began) - time.Second; took != 25*time.Second || r.count("msg=stopped", "level=WARN") != 1 {
			t.Errorf("it stopped after %v: %s", took, &r.output)
		}
	})
}

func TestCountersStartAtZero(t *testing.T) {
	r := newBucket(t).serve(Options{})
	for _, name := range []string{"failures", "refusals", "events", "missed_events"} {
		r.measures(`deltasync_` + name + `_total{work="sync"} 0`)
	}
}
