package worker

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

const shareQueueName = "ShareQueue"

// spreadingStack has all work spread.
func spreadingStack(t *testing.T) (*stack, *deployment, map[string]string) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Database": "db", "ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)",
		"MaximumConcurrency": "3", "DynamoDbTable": "delta_log",
	})
	env := s.environment()
	env[spreadAboveVariable] = "1KiB"
	d := deploy(t, env)
	d.SQS.CreateQueue(shareQueueName)
	d.DynamoDB.CreateTable("delta_log")
	d.S3.Put("s3://ops/c.yaml", []byte("rules: {match: s3://lake, upkeep: [optimize, checkpoint]}"))
	return s, d, env
}

// lines returns the message and the outcome of each line of the log since the last call.
func (d *deployment) lines(t *testing.T) (all []string) {
	expectDocumented(t, d.output.String())
	for _, l := range parseLog(t, d.output.String()) {
		all = append(all, l.Msg+" "+l.Outcome)
	}
	d.output.Reset()
	return all
}

func (d *deployment) pollQueue(t *testing.T, name string) {
	defer func(own string) { d.queue = own }(d.queue)
	d.queue = name
	d.SQS.Reveal(name)
	d.poll(t)
}

func TestCopiesSpreadOverTheirOwnQueueWithinTheRole(t *testing.T) {
	s, d, _ := spreadingStack(t)
	d.S3.Put("s3://ops/c.yaml", []byte("rules: {match: s3://lake, targets: [kms-key-id: '"+keyARN+"']}"))
	d.load(t, "vectors", "deletion_vectors")
	d.SQS.Send(queueName, commit("vectors", 4))
	d.poll(t)
	d.pollQueue(t, queueName)
	calls := d.SQS.Messages(shareQueueName)
	if len(calls) < 2 || len(d.SQS.Messages(queueName)) != 1 {
		t.Fatalf("the calls are %v", calls)
	}
	d.SQS.Send(queueName, d.write("other", 0, create("x")))
	d.poll(t)
	expect(t, "lines", d.lines(t), "sync unfinished", "sync unfinished", "sync synced")

	// One call is lost, and the others do its share.
	d.SQS.Delete(shareQueueName, calls[0].ID)
	d.pollQueue(t, shareQueueName)
	done := slices.DeleteFunc(d.lines(t), func(line string) bool { return line == "share unchanged" })
	expect(t, "lines", done, slices.Repeat([]string{"share done"}, len(calls))...)
	for _, r := range d.Requests() {
		if r.Write && strings.Contains(r.Key, "/copies/") && r.KMSKeyID != keyARN {
			t.Errorf("%v lacks its target's key", r)
		}
		r.KMSKeyID = ""
		checkRequest(t, s.role(), r)
	}

	d.ResetRequests()
	d.pollQueue(t, queueName)
	d.SQS.Send(shareQueueName, calls[0].Body)
	d.pollQueue(t, shareQueueName)
	expect(t, "lines", d.lines(t), "sync synced", "share unchanged")
	expect(t, "copies made later", slices.DeleteFunc(d.Writes(), func(r awstest.Request) bool {
		return !strings.Contains(r.Key, "/copies/")
	}))
	expect(t, "messages left", append(d.SQS.Messages(queueName), d.SQS.Messages(shareQueueName)...))
}

func TestNothingSpreadsWithoutAQueue(t *testing.T) {
	_, d, _ := spreadingStack(t)
	d.load(t, "vectors", "deletion_vectors")
	expect(t, "failed", invoke(t, d.handler, []byte(commit("vectors", 4))))
	expect(t, "lines", d.lines(t), "sync synced")
}

// everyFileTwice publishes a table t, whose version 6 has that info and doubles each partition's files.
func (d *deployment) everyFileTwice(t *testing.T, info string) {
	d.load(t, "t", "orders")
	var again []string
	for _, url := range d.S3.URLs("s3://lake/t/_delta_log/") {
		commit, _ := d.S3.Get(url)
		for line := range strings.Lines(string(commit)) {
			if strings.HasPrefix(line, `{"add"`) {
				again = append(again, strings.Replace(strings.TrimSpace(line), `.parquet"`, `.parquet.again"`, 1))
			}
		}
	}
	for _, url := range d.S3.URLs("s3://lake/t/") {
		if data, _ := d.S3.Get(url); strings.HasSuffix(url, ".parquet") && !strings.Contains(url, "/_") {
			d.S3.Put(url+".again", data)
		}
	}
	d.write("t", 6, append(again, info)...)
	d.deliver(t, commit("t", 6))
}

func (d *deployment) becomeSpreadingUpkeep(s *stack, env map[string]string) {
	d.becomeUpkeep(s)
	env["_HANDLER"] = "upkeep"
	d.handler = NewHandler(func(name string) string { return env[name] }, slog.New(slog.NewJSONHandler(&d.output, nil)))
}

func TestOptimizeSpreadsAndTheNextStepFollowsOnce(t *testing.T) {
	s, d, env := spreadingStack(t)
	d.everyFileTwice(t, `{"commitInfo":{"clientVersion":"delta-rs.py-1.6.6"}}`)
	d.becomeSpreadingUpkeep(s, env)
	d.SQS.Send(d.queue, upkeepTask("t"))
	d.poll(t)
	d.pollQueue(t, d.queue)
	// One of the three invocations is left to other tables.
	lines := slices.DeleteFunc(d.lines(t), func(line string) bool { return line == "share unchanged" })
	expect(t, "lines", lines[:1], "upkeep unfinished")
	expect(t, "later lines", slices.DeleteFunc(lines, func(line string) bool { return line == "upkeep unfinished" }),
		"share done", "share done", "upkeep unchanged", "upkeep done")
	expect(t, "messages left", d.SQS.Messages(d.queue))
	for _, r := range d.Requests() {
		checkRequest(t, s.roleOf("UpkeepFunction"), r)
	}
	for _, url := range d.S3.URLs("s3://lake/t/_symlink_format_manifest/") {
		if listed, _ := d.S3.Get(url); strings.Count(string(listed), "\n") != 1 {
			t.Errorf("%s lists %s", url, listed)
		}
	}
}

func TestBadSpreadingIsReportedAndSpreadsNothing(t *testing.T) {
	for variable, value := range map[string]string{workersVariable: "-1", shareQueueVariable: "a URL", spreadAboveVariable: "much"} {
		d := deploy(t, map[string]string{workersVariable: "8", variable: value})
		if !strings.Contains(d.output.String(), variable) || d.handler.spreading != (Spreading{}) {
			t.Errorf("%s gave %+v and %s", variable, d.handler.spreading, d.output.String())
		}
	}
}

func TestEventsDoNotPileUpWhileCopiesAreSpread(t *testing.T) {
	_, d, _ := spreadingStack(t)
	d.load(t, "vectors", "deletion_vectors")
	d.SQS.Send(queueName, commit("vectors", 4))
	d.poll(t)
	for version := 5; version < 15; version++ {
		d.SQS.Send(queueName, d.write("vectors", version, `{"commitInfo":{}}`))
		d.pollQueue(t, queueName)
		if waiting := d.SQS.Messages(queueName); len(waiting) != 1 {
			t.Fatalf("%d messages wait", len(waiting))
		}
	}
	d.pollQueue(t, shareQueueName)
	d.output.Reset()
	d.pollQueue(t, queueName)
	if log := d.output.String(); !strings.Contains(log, `"version":14`) || !strings.Contains(log, `"outcome":"synced"`) {
		t.Errorf("the log is %s", log)
	}
	expect(t, "messages left", d.SQS.Messages(queueName))
}

// Spark takes the version that the first share wants.
func TestSharesCommitThroughDynamoDBWithinTheRole(t *testing.T) {
	s, d, env := spreadingStack(t)
	const spark = `{"commitInfo":{"engineInfo":"Apache-Spark/3.5.1 Delta-Lake/3.2.0"}}`
	d.everyFileTwice(t, spark)
	claim := func(version int, complete bool) {
		d.DynamoDB.Put("delta_log", awstest.Item{
			"tablePath": {S: "s3a://lake/t"}, "fileName": {S: fmt.Sprintf("%020d.json", version)},
			"tempPath": {S: ".tmp/theirs"}, "complete": {S: fmt.Sprint(complete)},
		}, false)
	}
	for version := range 7 {
		claim(version, true)
	}
	d.S3.Put("s3://lake/t/_delta_log/.tmp/theirs", []byte(spark))
	claim(7, false)

	d.becomeSpreadingUpkeep(s, env)
	d.SQS.Send(d.queue, upkeepTask("t"))
	d.poll(t)
	d.pollQueue(t, d.queue)
	commits := slices.DeleteFunc(d.lines(t), func(line string) bool { return line != "share done" })
	items := d.DynamoDB.Items("delta_log", "s3a://lake/t")
	if len(commits) != 2 || len(items) != 10 || items[9]["complete"].S != "true" {
		t.Errorf("%d shares committed, and the items are %v", len(commits), items)
	}
	expect(t, "messages left", d.SQS.Messages(d.queue))
	for _, r := range d.Requests() {
		checkRequest(t, s.roleOf("UpkeepFunction"), r)
	}
}

func TestSharesEndWithTheirStep(t *testing.T) {
	s, d, env := spreadingStack(t)
	d.everyFileTwice(t, `{"commitInfo":{"clientVersion":"delta-rs.py-1.6.6"}}`)
	d.becomeSpreadingUpkeep(s, env)
	began := time.Now().Add(-time.Hour).UTC()
	task := event.Task{Kind: event.Upkeep, URL: "s3://lake/t", Step: "optimize", Began: began}
	_, _ = d.handler.Invoke(t.Context(), eventtest.SQS(eventtest.Message{
		Receipt: queue.Receipt{Queue: d.SQS.ARN(d.queue), ID: "1", Receives: 1}, Body: task.Body(),
	}))
	calls := d.SQS.Messages(d.queue)
	if len(calls) != 2 || !strings.Contains(calls[0].Body, began.Format(time.RFC3339Nano)) {
		t.Fatalf("the calls are %v", calls)
	}
	d.ResetRequests()
	late := event.Task{Kind: event.OptimizeShare, URL: task.URL, Began: began.Add(-lake.MaxStepAge)}
	expect(t, "failed", invoke(t, d.handler, []byte(late.Body())))
	expect(t, "writes", d.Writes())
}

func TestAShareOfCopiesWaitsForMemoryAsAFullSyncDoes(t *testing.T) {
	_, d, _ := spreadingStack(t)
	room := NewRoom(maxTables)
	for range maxFullTables {
		if err := room.pool.Turn().Take(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	call := event.Task{Kind: event.CopyShare, URL: "s3://lake/t"}
	if errs := d.handler.Work(ctx, room, event.Parse([]byte(call.Body()))); errs[0] == nil {
		t.Error("it did not wait")
	}
}
