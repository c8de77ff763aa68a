package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	gosync "sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/internal/worker/queue"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const timeout = 5 * time.Minute

func commitKey(table string, version int) string {
	return fmt.Sprintf("%s/_delta_log/%020d.json", table, version)
}

func commit(table string, version int) string {
	return eventtest.EventBridge("lake", commitKey(table, version))
}

// delivery is a batch of one message, on its given receive.
func delivery(body string, receives int) []byte {
	return eventtest.SQS(eventtest.Message{Receipt: queue.Receipt{Queue: eventtest.QueueARN, ID: "0", Receives: receives}, Body: body})
}

// invoke returns the ids of the messages that failed.
func invoke(t *testing.T, h *Handler, payload []byte) (ids []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	body, err := h.Invoke(ctx, payload)
	var reply events.SQSEventResponse
	if err = errors.Join(err, ctx.Err(), json.Unmarshal(body, &reply)); err != nil || reply.BatchItemFailures == nil {
		t.Fatalf("the reply is %s: %v", body, err)
	}
	for _, failure := range reply.BatchItemFailures {
		ids = append(ids, failure.ItemIdentifier)
	}
	return ids
}

func expect[T any](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// rig is a handler whose tables behave as their names say, with a queue that
// takes notes.
type rig struct {
	*Handler
	objects   *memstore.Store
	env       map[string]string
	output    bytes.Buffer
	ended     <-chan struct{}
	commitAge time.Duration

	mutex     gosync.Mutex
	synced    []string
	options   []sync.Options
	sent      []string
	delays    []time.Duration
	queueErr  error
	now, most int
	// lastEnd is when a sync last succeeded.
	lastEnd time.Time
}

func bubble(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{commitAge: time.Second, ended: t.Context().Done(), objects: memstore.New(), env: map[string]string{"DELTASYNC_DATABASE": "db"}}
		r.Handler = &Handler{
			duty: syncDuty{}, sync: r.fakeSync, queue: r, log: slog.New(slog.NewJSONHandler(&r.output, nil)),
			store:  func(string, config.Access) storage.Store { return r.objects },
			syncer: func(string, config.Access) *sync.Syncer { return &sync.Syncer{Store: r.objects} },
			getenv: func(name string) string { return r.env[name] },
			cache:  &config.Cache{}, meter: metrics.CloudWatch{Function: "deltasync"},
		}
		r.folders = func(*config.Config) []string { return sweptFolders(r.getenv) }
		test(t, r)
	})
}

func (r *rig) locked(do func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	do()
}

func (r *rig) fakeSync(ctx context.Context, table string, job config.Job) (*plan.Plan, error) {
	name := strings.TrimPrefix(table, "s3://lake/")
	job.Options.Resolved = nil
	if job.Options.Full || strings.HasPrefix(name, "new") {
		if err := job.Options.BeforeFull(ctx); err != nil {
			return nil, err
		}
	}
	job.Options.BeforeFull = nil
	r.locked(func() {
		r.synced, r.options = append(r.synced, name), append(r.options, job.Options)
		r.now++
		r.most = max(r.most, r.now)
	})
	defer r.locked(func() { r.now-- })
	planned := &plan.Plan{Target: job.Options.Target, Mode: plan.Incremental, PreviousVersion: 6, Version: 7, PendingSince: time.Now().Add(-r.commitAge)}
	time.Sleep(time.Second)
	switch name {
	case "busy":
		return nil, sync.ErrBusy
	case "slow", "new0", "new1", "new2":
		<-ctx.Done()
		return planned, sync.ErrUnfinished
	case "hung":
		<-r.ended
	case "panics":
		panic("oh")
	case "broken", "denied x":
		return nil, errors.New("access denied")
	case "refused":
		planned.Refusal = &sync.Refusal{Cause: plan.DeletionVectors}
		return planned, planned.Refusal
	case "gone", "gone x":
		return nil, deltalog.ErrNotATable
	case "idle x":
		planned.Mode, planned.PreviousVersion = plan.Idle, 7
	}
	r.locked(func() { r.lastEnd = time.Now() })
	return planned, nil
}

func (r *rig) Redeliver(ctx context.Context, _ queue.Receipt, delay time.Duration) error {
	r.locked(func() { r.delays = append(r.delays, delay) })
	return errors.Join(r.queueErr, ctx.Err())
}

func (r *rig) Send(ctx context.Context, _ string, bodies []string, _ time.Duration) error {
	err := errors.Join(r.queueErr, ctx.Err())
	if err == nil {
		r.locked(func() { r.sent = append(r.sent, bodies...) })
	}
	return err
}

func (r *rig) put(t *testing.T, url, body string) {
	if _, err := r.objects.Put(t.Context(), url, []byte(body), storage.PutOptions{}); err != nil {
		t.Fatal(err)
	}
}

// line is what the tests look at in a line of the log.
type line struct {
	Msg, Location, Step, Outcome, Cause, FunctionName string
	Lag, Duration, Refusals, Failures                 float64
	AWS                                               struct {
		Timestamp         int64
		CloudWatchMetrics []struct {
			Namespace  string
			Dimensions [][]string
			Metrics    []struct{ Name, Unit string }
		}
	} `json:"_aws"`
}

func parseLog(t *testing.T, output string) (lines []line) {
	t.Helper()
	for text := range strings.Lines(output) {
		lines = append(lines, line{})
		if err := json.Unmarshal([]byte(text), &lines[len(lines)-1]); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
	}
	return lines
}

func TestOneSyncForEachTableOfABatch(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(commit("t", 5), commit("t", 7), commit("t", 6), eventtest.TestEvent)))
		expect(t, "options", r.options, sync.Options{Target: sync.Target{Database: "db"}, KeepName: true, Covering: new(int64(7)), Wait: queuedWait})

		r.options = nil
		invoke(t, r.Handler, eventtest.Batch(commit("t", 5), `{"deltasync":"sync","url":"s3://lake/t","full":true}`, commit("t", 6)))
		expect(t, "options with a task", r.options, sync.Options{Target: sync.Target{Database: "db"}, KeepName: true, Full: true, Wait: queuedWait})
	})
}

func TestNoTableHoldsUpAnother(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		started := time.Now()
		bodies := []string{"not JSON"}
		for _, table := range []string{"busy", "slow", "hung", "panics", "broken", "refused", "gone", "good"} {
			bodies = append(bodies, commit(table, 7))
		}
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(bodies...)), "0", "1", "2", "3", "4", "5")
		if took := r.lastEnd.Sub(started); took != time.Second {
			t.Errorf("the good table took %v", took)
		}
		var got []string
		for _, l := range parseLog(t, r.output.String()) {
			got = append(got, fmt.Sprintf("%s %s %s %v %v", l.Msg, strings.TrimPrefix(l.Location, "s3://lake/"), l.Outcome, l.Refusals, l.Failures))
		}
		slices.Sort(got)
		expect(t, "log", got, "overdue hung  0 1", "sync broken failed 0 1", "sync busy busy 0 0", "sync gone absent 0 0", "sync good synced 0 0",
			"sync panics failed 0 1", "sync refused refused 1 0", "sync slow unfinished 0 0", "unreadable event   0 1")
		if len(r.delays) != 6 || slices.Max(r.delays) > firstRetry {
			t.Errorf("the messages come back after %v", r.delays)
		}
	})
}

func TestConcurrencyIsBounded(t *testing.T) {
	for format, want := range map[string]int{`{"deltasync":"sync","url":"s3://lake/t%d"}`: maxTables, `{"deltasync":"sync","url":"s3://lake/t%d","full":true}`: maxFullTables} {
		bubble(t, func(t *testing.T, r *rig) {
			var bodies []string
			for i := range 50 {
				bodies = append(bodies, fmt.Sprintf(format, i))
			}
			expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(bodies...)))
			if len(r.synced) != 50 || r.most != want {
				t.Errorf("%d syncs, %d at once", len(r.synced), r.most)
			}
		})
	}
}

func TestCommitPassesFullRunsThatWaitForMemory(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.sync = func(ctx context.Context, table string, job config.Job) (*plan.Plan, error) {
			if strings.HasSuffix(table, "late") {
				time.Sleep(time.Millisecond)
			}
			return r.fakeSync(ctx, table, job)
		}
		started := time.Now()
		batch := eventtest.Batch(commit("new0", 7), commit("new1", 7), commit("new2", 7), commit("new-late", 7), commit("late", 7))
		expect(t, "failed", invoke(t, r.Handler, batch), "0", "1", "2", "3")
		if slices.Contains(r.synced, "new-late") || r.lastEnd.Sub(started) > 2*time.Second {
			t.Errorf("synced %v, and the commit after %v", r.synced, r.lastEnd.Sub(started))
		}
		expect(t, "delays", r.delays, postponeDelay, postponeDelay, postponeDelay, postponeDelay)
	})
}

func TestBusyTableNeverReachesTheDeadLetterQueue(t *testing.T) {
	for _, table := range []string{"busy", "slow"} {
		bubble(t, func(t *testing.T, r *rig) {
			body, receives := commit(table, 7), 1
			for range 30 {
				switch failed := invoke(t, r.Handler, delivery(body, receives)); {
				case len(failed) == 1 && len(r.sent) == 0:
					receives++
				case len(failed) == 0 && len(r.sent) == 1:
					body, receives, r.sent = r.sent[0], 1, nil
				default:
					t.Fatalf("failed %v, and sent %v", failed, r.sent)
				}
				if receives >= 5 {
					t.Fatal("a queue that allows five deliveries would give up")
				}
			}
			if last := r.options[len(r.options)-1]; *last.Covering != 7 || slices.Max(r.delays) != postponeDelay {
				t.Errorf("the last try had %+v, after delays of %v", last, r.delays)
			}
		})
	}
}

func TestMessageStaysFailedUnlessHandedOn(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		old := event.Task{Kind: event.Sync, URL: "s3://lake/busy", Since: time.Now().Add(-maxRequeueAge - time.Minute)}
		expect(t, "after a day", invoke(t, r.Handler, delivery(old.Body(), requeueAt)), "0")
		r.queueErr = errors.New("unreachable")
		expect(t, "first delivery", invoke(t, r.Handler, delivery(commit("busy", 7), 1)), "0")
		expect(t, "late delivery", invoke(t, r.Handler, delivery(commit("busy", 7), requeueAt)), "0")
		expect(t, "sent", r.sent)
	})
}

func TestFaultsBackOffAndAreNeverRenewed(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		for receives, most := range map[int]time.Duration{0: 10 * time.Second, 1: 10 * time.Second, 4: 80 * time.Second, 7: lastRetry, 1000: lastRetry} {
			r.delays = nil
			expect(t, "failed", invoke(t, r.Handler, delivery(commit("broken", 7), receives)), "0")
			if delay := r.delays[0]; delay > most || delay < most*3/4 {
				t.Errorf("delivery %d waits %v", receives, delay)
			}
		}
		expect(t, "sent", r.sent)
	})
}

func TestAmbiguousKey(t *testing.T) {
	for name, test := range map[string]struct {
		key    string
		synced []string
		fails  bool
	}{
		"first reading has the commit": {"good+x", []string{"good x"}, false},
		"first is no table":            {"gone+x", []string{"gone x", "gone+x"}, false},
		"first is another table":       {"idle+x", []string{"idle x", "idle+x"}, false},
		"first cannot be read":         {"denied+x", []string{"denied x", "denied+x"}, false},
		"first fails, second is none":  {"%62roken", []string{"broken", "%62roken"}, true},
		"first is busy":                {"%62usy", []string{"busy", "%62usy"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, r *rig) {
				r.sync = func(ctx context.Context, table string, job config.Job) (*plan.Plan, error) {
					planned, err := r.fakeSync(ctx, table, job)
					if strings.Contains(table, "%") {
						return nil, deltalog.ErrNotATable
					}
					return planned, err
				}
				if failed := invoke(t, r.Handler, eventtest.Batch(commit(test.key, 7))); (len(failed) > 0) != test.fails {
					t.Errorf("failed: %v", failed)
				}
				expect(t, "synced", r.synced, test.synced...)
			})
		})
	}
}

func TestDirectEventFailsWithAnError(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		for table, fails := range map[string]bool{"good": false, "refused": false, "gone": false, "busy": true, "broken": true} {
			if _, err := r.Invoke(t.Context(), []byte(commit(table, 7))); (err != nil) != fails {
				t.Errorf("%s gives %v", table, err)
			}
		}
		expect(t, "delays", r.delays)
	})
}

func TestMetricsHaveNoDimensionOfATable(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.meter = NewHandler(func(name string) string { return map[string]string{"AWS_LAMBDA_FUNCTION_NAME": "f"}[name] }, r.log).meter
		invoke(t, r.Handler, eventtest.Batch(commit("t", 7)))
		l := parseLog(t, r.output.String())[0]
		if l.Lag != 2 || l.Duration != 1000 || l.FunctionName != "f" || l.AWS.Timestamp != time.Now().UnixMilli() {
			t.Errorf("the line is %+v", l)
		}
		const want = "[{deltasync [[FunctionName]] [{Duration Milliseconds} {Refusals Count} {Failures Count} {Lag Seconds} {Events Count}]}]"
		if got := fmt.Sprint(l.AWS.CloudWatchMetrics); got != want {
			t.Errorf("the metrics are %s", got)
		}
	})
}

func TestConfigurationIsRereadOnceAMinute(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.env = map[string]string{"DELTASYNC_CONFIG": "s3://ops/c.yaml"}
		expect(t, "failed without the file", invoke(t, r.Handler, eventtest.Batch(commit("t", 7), eventtest.TestEvent)), "0")
		for _, step := range []struct {
			file string
			wait time.Duration
		}{{"database: a", 0}, {"database: b", 0}, {"database: b", time.Minute}, {"databse: c", time.Minute}, {"rules: [exclude: s3://lake/t]", time.Minute}} {
			r.put(t, "s3://ops/c.yaml", step.file)
			time.Sleep(step.wait)
			expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(commit("t", 7))))
		}
		var databases, messages []string
		for _, o := range r.options {
			databases = append(databases, o.Database)
		}
		for _, l := range parseLog(t, r.output.String()) {
			messages = append(messages, l.Msg)
		}
		expect(t, "databases", databases, "a", "a", "b", "b")
		expect(t, "log", messages, "bad configuration", "sync", "sync", "sync", "bad configuration", "sync", "skipped")
	})
}
