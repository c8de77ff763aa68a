package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/sync"
)

// measured returns the metrics of the last line with a message.
func measured(t *testing.T, output, message string) (last []string) {
	t.Helper()
	for text := range strings.Lines(output) {
		l := parseLog(t, text)[0]
		var fields map[string]json.RawMessage
		if l.Msg != message || json.Unmarshal([]byte(text), &fields) != nil {
			continue
		}
		last = nil
		for _, m := range l.AWS.CloudWatchMetrics[0].Metrics {
			last = append(last, fmt.Sprintf("%s=%s", m.Name, fields[m.Name]))
		}
	}
	return last
}

// addFile writes a data file, without which a table is not healthy, and returns the action that adds it.
func (d *deployment) addFile(t *testing.T, table string) string {
	t.Helper()
	type row struct {
		X string `parquet:"x"`
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, []row{{"x"}}); err != nil {
		t.Fatal(err)
	}
	d.S3.Put("s3://lake/"+table+"/p=a/0", file.Bytes())
	return strings.Replace(action("add", "a", "0"), `"size":1`, fmt.Sprint(`"size":`, file.Len()), 1)
}

func TestSweepCountsWhatItCannotMend(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake", "Database": "db", "Materialize": "false"})
	d := deploy(t, s.environment())
	for _, table := range []string{"good", "dropped", "deleted"} {
		d.write(table, 0, create("x"), d.addFile(t, table))
	}
	d.deliver(t, s.input("SweepRule"))
	expect(t, "a sound lake", measured(t, d.output.String(), "check"), "HealthyTables=3", "UnhealthyTables=0")

	d.load(t, "vectors", "deletion_vectors")
	d.deliver(t, commit("vectors", 4))
	d.Glue.DropTable("db", "dropped")
	d.S3.Delete(d.S3.URLs("s3://lake/deleted/")...)
	want := []string{"HealthyTables=2", "UnhealthyTables=2", "TablesRefused=1", "TablesDeleted=1"}
	d.deliver(t, s.input("SweepRule"))
	expect(t, "a broken lake", measured(t, d.output.String(), "check"), want...)
	var problems []string
	for _, l := range parseLog(t, d.output.String()) {
		if l.Msg == "unhealthy" {
			problems = append(problems, l.Location+" "+l.Cause)
		}
	}
	expect(t, "problems", problems, "s3://lake/deleted deleted", "s3://lake/vectors refused")
	expectDocumented(t, d.output.String())

	d.S3.Delete(listURL)
	d.output.Reset()
	d.ResetRequests()
	d.deliver(t, `{"deltasync":"check","url":"s3://lake"}`)
	expect(t, "without a list", measured(t, d.output.String(), "check"), want...)
	expect(t, "writes", d.Writes())
}

func TestCheckOfOneFolderDoesNotClearTheLakesAlarm(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake"})
	d := deploy(t, s.environment())
	d.deliver(t, d.write("sound/t", 0, create("x")))
	d.output.Reset()
	d.deliver(t, `{"deltasync":"check","url":"s3://lake/sound"}`)
	output := d.output.String()
	if strings.Contains(output, "CloudWatchMetrics") || !strings.Contains(output, `"UnhealthyTables":0`) {
		t.Errorf("want the totals in the log, and no metrics:\n%s", output)
	}
}

func TestRenamedAndAdoptedTablesKeepTheirNames(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake", "ConfigUrl": "s3://ops/c.yaml"})
	d := deploy(t, s.environment())
	d.S3.Put("s3://ops/c.yaml", []byte(`rules: {match: "s3://lake/{database}/{table}"}`))
	syncer := d.handler.syncer("s3://lake", config.Access{})
	d.deliver(t, d.write("db/a", 0, create("x")))
	_, renameErr := syncer.Rename(t.Context(), "s3://lake/db/a", sync.Target{Table: "renamed"}, sync.Options{})
	d.write("db/b", 0, create("x"))
	old := sync.Options{Target: sync.Target{Database: "old", Table: "adopted"}}
	_, makeErr := syncer.Sync(t.Context(), "s3://lake/db/b", old)
	_, releaseErr := syncer.Unpublish(t.Context(), "s3://lake/db/b", sync.Options{KeepTable: true})
	_, adoptErr := syncer.Adopt(t.Context(), "s3://lake/db/b", old)
	if err := errors.Join(renameErr, makeErr, releaseErr, adoptErr); err != nil {
		t.Fatal(err)
	}

	d.deliver(t, d.write("db/a", 1, d.addFile(t, "db/a")))
	d.write("db/b", 1, d.addFile(t, "db/b"))
	d.deliver(t, s.input("SweepRule"))
	expect(t, "tables", d.Glue.Tables(), "db.renamed", "old.adopted")
	expect(t, "partitions", []int{len(d.Glue.Partitions("db", "renamed")), len(d.Glue.Partitions("old", "adopted"))}, 1, 1)
	expect(t, "health", measured(t, d.output.String(), "check"), "HealthyTables=2", "UnhealthyTables=0")
}

// docs/cost.md prices these.
func TestCostOfSweepingATable(t *testing.T) {
	requests := map[string]int{}
	for tables, sign := range map[int]int{1: -1, 2: 1} {
		s := newStack(t, map[string]string{"Bucket": "lake"})
		d := deploy(t, s.environment())
		for i := range tables {
			d.load(t, fmt.Sprint("t", i), "orders")
		}
		d.deliver(t, s.input("SweepRule"))
		d.ResetRequests()
		d.deliver(t, s.input("SweepRule"))
		for _, r := range d.Requests() {
			requests[r.Action] += sign
		}
	}
	maps.DeleteFunc(requests, func(_ string, more int) bool { return more == 0 })
	if got := fmt.Sprint(requests); got != "map[glue:GetPartitions:1 glue:GetTable:2 s3:GetObject:8 s3:ListBucket:8]" {
		t.Errorf("one more table takes %s", got)
	}
}

func TestCheckThatCannotFinishIsReportedOnce(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		for i := range 1000 {
			r.addTables(t, fmt.Sprintf("t%d", i))
		}
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(`{"deltasync":"check","url":"s3://lake"}`)))
		expect(t, "metrics", measured(t, r.output.String(), "check"), "Failures=1")
	})
}

func TestOnlyAnOldCommitThatNoEventNamesIsMissed(t *testing.T) {
	const swept = `{"deltasync":"sync","url":"s3://lake/t"}`
	for name, test := range map[string]struct {
		bodies []string
		age    time.Duration
		want   []string
	}{
		"late event":           {[]string{commit("t", 7)}, time.Hour, []string{"Events=1"}},
		"event beside a sweep": {[]string{swept, commit("t", 7)}, time.Hour, []string{"Events=1"}},
		"sweep comes first":    {[]string{swept}, time.Minute, nil},
		"no event":             {[]string{swept}, time.Hour, []string{"MissedEvents=1"}},
	} {
		bubble(t, func(t *testing.T, r *rig) {
			r.commitAge = test.age
			invoke(t, r.Handler, eventtest.Batch(test.bodies...))
			other := func(metric string) bool { return !strings.Contains(metric, "Events") }
			expect(t, name, slices.DeleteFunc(measured(t, r.output.String(), "sync"), other), test.want...)
		})
	}
}

func TestAlarmsAndDashboardNameOurMetrics(t *testing.T) {
	var ours []string
	for _, m := range []metrics.Metric{
		metrics.Lag(0), metrics.Duration(0), metrics.Refusals(true), metrics.Failures(true), metrics.Event, metrics.MissedEvent,
		metrics.HealthyTables(0), metrics.UnhealthyTables(0), metrics.FilesCompacted(0), metrics.BytesFreed(0),
	} {
		ours = append(ours, m.Name)
	}
	type metric struct {
		Namespace  string              `yaml:"Namespace"`
		MetricName string              `yaml:"MetricName"`
		Dimensions []map[string]string `yaml:"Dimensions"`
	}
	for _, schedule := range []string{"", "rate(1 day)"} {
		s := newStack(t, map[string]string{"Bucket": "lake", "Dashboard": "true", "UpkeepSchedule": schedule})
		var named []metric
		for resource, r := range s.Resources {
			if r.Type != "AWS::CloudWatch::Alarm" || !s.has(resource) {
				continue
			}
			alarm := properties[struct {
				Single  metric `yaml:",inline"`
				Metrics []struct {
					Stat struct {
						Metric metric `yaml:"Metric"`
					} `yaml:"MetricStat"`
				} `yaml:"Metrics"`
			}](s, resource)
			named = append(named, alarm.Single)
			for _, part := range alarm.Metrics {
				named = append(named, part.Stat.Metric)
			}
		}
		body := properties[map[string]string](s, "Overview")["DashboardBody"]
		if !json.Valid([]byte(body)) || strings.Contains(body, "UpkeepFunction") != (schedule != "") {
			t.Errorf("the dashboard is %s", body)
		}
		for _, m := range regexp.MustCompile(`\["([^"]+)", "(\w+)", "(\w+)"`).FindAllStringSubmatch(body, -1) {
			named = append(named, metric{m[1], m[2], []map[string]string{{"Name": m[3]}}})
		}
		named = slices.DeleteFunc(named, func(m metric) bool { return m.Namespace == "" || strings.HasPrefix(m.Namespace, "AWS/") })
		for _, m := range named {
			if m.Namespace != metrics.Namespace || !slices.Contains(ours, m.MetricName) || m.Dimensions[0]["Name"] != metrics.Dimension {
				t.Errorf("nothing reports %v", m)
			}
		}
		if len(named) < 10 {
			t.Errorf("found only %v", named)
		}
	}
}
