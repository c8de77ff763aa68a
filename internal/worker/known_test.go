package worker

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/storage"
)

const (
	sweepKnown = `{"deltasync":"sweep","url":"s3://lake/","searchEvery":"1d"}`
	listURL    = "s3://lake/_deltasync/tables.json"
)

// sweep follows a sweep to its end. It returns the tables that got a task, and how many invocations that took.
func (r *rig) sweep(t *testing.T, body string) (tables []string, invocations int) {
	t.Helper()
	for r.sent = []string{body}; len(r.sent) > 0 && invocations < 20; {
		body, r.sent = r.sent[0], r.sent[1:]
		if task := event.Parse([]byte(body)).Messages[0].Tasks[0]; task.Kind != event.Sweep {
			tables = append(tables, strings.TrimPrefix(task.URL, "s3://lake/"))
			continue
		}
		invocations++
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(body)))
	}
	return tables, invocations
}

func (r *rig) expectSweep(t *testing.T, when string, want ...string) {
	t.Helper()
	got, _ := r.sweep(t, sweepKnown)
	expect(t, "tables swept "+when, got, want...)
}

func TestHourlySweepPaysNothingForOtherFolders(t *testing.T) {
	var costs []int
	for _, folders := range []int{0, 200} {
		s := newStack(t, map[string]string{"Bucket": "lake"})
		d := deploy(t, s.environment())
		d.write("t", 0, create("x"))
		for i := range folders {
			d.S3.Put(fmt.Sprintf("s3://lake/hive/day=%d/part-0", i), nil)
		}
		d.deliver(t, s.input("SweepRule"))
		d.write("t", 1, action("add", "a", "0"))
		d.ResetRequests()
		d.deliver(t, s.input("SweepRule"))
		if len(d.Glue.Partitions("default", "t")) != 1 {
			t.Error("the sweep did not make up for the lost event")
		}
		costs = append(costs, len(d.Requests()))
	}
	if costs[0] != costs[1] {
		t.Errorf("the sweeps took %v requests", costs)
	}
}

func TestSweepsVisitWhatEventsHaveFound(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake", "Prefix": "a/"})
	d := deploy(t, s.environment())
	d.S3.CreateBucket("lake", awstest.Bucket{})
	d.deliver(t, s.input("SweepRule"))
	tables := []string{"t0", "t1", "t2", "t3", "t4"}
	for _, table := range tables {
		d.SQS.Send(queueName, d.write("a/"+table, 0, create("x")))
	}
	d.deliver(t, d.write("b/outside", 0, create("x")))
	for _, table := range append(tables, "../b/outside") {
		d.write(path.Join("a", table), 1, action("add", "a", "0"))
	}
	d.write("a/unannounced", 0, create("x"), action("add", "a", "0"))
	d.deliver(t, s.input("SweepRule"))

	current := slices.DeleteFunc(d.Glue.Tables(), func(name string) bool {
		return len(d.Glue.Partitions("default", strings.TrimPrefix(name, "default."))) == 0
	})
	expect(t, "tables that the sweep synced", current, "default.t0", "default.t1", "default.t2", "default.t3", "default.t4")
}

func TestSearchKeepsKnownTablesThatItCannotReach(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.addTables(t, "a", "a/inner", "_staging/t", "_staging/excluded")
		r.env["DELTASYNC_CONFIG"] = "s3://ops/c.yaml"
		r.put(t, "s3://ops/c.yaml", "rules: [exclude: s3://lake/_staging/excluded]")
		var seen []string
		for _, table := range []string{"a/inner", "a/gone", "_staging/t", "_staging/excluded"} {
			seen = append(seen, `"s3://lake/`+table+`":"1999-01-01T00:00:00Z"`)
		}
		r.put(t, listURL, `{"format":1,"folder":"s3://lake","tables":{`+strings.Join(seen, ",")+`}}`)
		r.expectSweep(t, "by the search", "a", "_staging/t", "a/inner")
		r.expectSweep(t, "from the list", "_staging/t", "a", "a/inner")
	})
}

func TestSearchComesWithAgeOrNewRules(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.env["DELTASYNC_CONFIG"] = "s3://ops/c.yaml"
		r.put(t, "s3://ops/c.yaml", "rules: [exclude: s3://lake/tmp]")
		r.addTables(t, "a", "old", "tmp")
		r.expectSweep(t, "at first", "a", "old")

		r.addTables(t, "b")
		if err := r.objects.Delete(t.Context(), []storage.Info{{URL: "s3://lake/" + commitKey("old", 0)}}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(23 * time.Hour)
		r.expectSweep(t, "within the day", "a", "old")
		time.Sleep(time.Hour)
		r.expectSweep(t, "after a day", "a", "b")
		r.expectSweep(t, "from the new list", "a", "b")

		r.put(t, "s3://ops/c.yaml", "rules: [exclude: s3://lake/a]")
		time.Sleep(config.RereadAfter)
		r.expectSweep(t, "by new rules", "b", "tmp")
	})
}

func TestListIsWholeAfterASearchOfManyInvocations(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		var want []string
		for i := range 1200 {
			want = append(want, fmt.Sprintf("t%04d", i))
		}
		r.addTables(t, want...)
		_, searching := r.sweep(t, sweepKnown)
		got, visiting := r.sweep(t, sweepKnown)
		if !slices.Equal(got, want) || searching < 3 || visiting != 1 {
			t.Errorf("%d tables, after %d and %d invocations", len(got), searching, visiting)
		}
	})
}

func TestUnreadableFolderKeepsItsKnownTables(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.addTables(t, "a")
		r.put(t, listURL, `{"format":1,"folder":"s3://lake","tables":{"s3://lake/secret/t":"1999-01-01T00:00:00Z"}}`)
		r.addTables(t, "secret/t")
		r.expectSweep(t, "by the search", "a")
		r.expectSweep(t, "from the list", "a", "secret/t")
	})
}

func TestListThatCannotBeUsedMeansASearch(t *testing.T) {
	const fresh = `"searched":"2000-01-01T00:00:00Z","tables":{"s3://lake/x":"2000-01-01T00:00:00Z"}}`
	for name, test := range map[string]struct {
		list, want string
		replaced   bool
	}{
		"sound":             {`{"format":1,"folder":"s3://lake",` + fresh, "x", false},
		"cut short":         {`{"format":1,"folder":"s3://lake",`, "a", true},
		"of another folder": {`{"format":1,"folder":"s3://old",` + fresh, "a", true},
		"of a newer format": {`{"format":2,"folder":"s3://lake",` + fresh, "a", false},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, r *rig) {
				r.addTables(t, "a")
				r.put(t, listURL, test.list)
				r.expectSweep(t, "", test.want)
				stored, _, err := storage.ReadAll(t.Context(), r.objects, listURL)
				if err != nil || (string(stored) != test.list) != test.replaced {
					t.Errorf("the list is now %s: %v", stored, err)
				}
			})
		})
	}
}
