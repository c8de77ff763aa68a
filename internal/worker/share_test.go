package worker

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const shareQueueName = "ShareQueue"

// spreadingStack has all work spread.
func spreadingStack(t *testing.T) (*stack, *deployment, map[string]string) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Database": "db", "ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)",
		"MaximumConcurrency": "3",
	})
	env := s.environment()
	env[spreadAboveVariable] = "1KiB"
	d := deploy(t, env)
	d.SQS.CreateQueue(shareQueueName)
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

func TestOptimizeSpreadsAndTheNextStepFollowsOnce(t *testing.T) {
	s, d, env := spreadingStack(t)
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
	d.write("t", 6, append(again, `{"commitInfo":{"clientVersion":"delta-rs.py-1.6.6"}}`)...)
	d.deliver(t, commit("t", 6))

	d.becomeUpkeep(s)
	env["_HANDLER"] = "upkeep"
	d.handler = NewHandler(func(name string) string { return env[name] }, slog.New(slog.NewJSONHandler(&d.output, nil)))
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
