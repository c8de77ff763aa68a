package worker

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

// queueName is the name that the template's evaluation gives the queue.
const queueName = "Queue"

// deployment is the real handler on the in-process AWS.
type deployment struct {
	*awstest.Server
	handler *Handler
	queue   string
	output  bytes.Buffer
}

func deploy(t *testing.T, env map[string]string) *deployment {
	d := &deployment{Server: awstest.New(t), queue: queueName}
	d.Setenv(t)
	d.SQS.CreateQueue(queueName)
	d.handler = NewHandler(func(name string) string { return env[name] }, slog.New(slog.NewJSONHandler(&d.output, nil)))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(d.output.String())
		}
	})
	return d
}

// poll does what Lambda's poller does, until no message is visible.
func (d *deployment) poll(t *testing.T) {
	t.Helper()
	for {
		var batch []eventtest.Message
		for _, m := range d.SQS.Receive(d.queue, 10) {
			receipt := queue.Receipt{Queue: d.SQS.ARN(d.queue), ID: m.ID, Handle: m.ReceiptHandle, Receives: m.Receives}
			batch = append(batch, eventtest.Message{Receipt: receipt, Body: m.Body})
		}
		if batch == nil {
			return
		}
		failed := strings.Join(invoke(t, d.handler, eventtest.SQS(batch...)), " ") + " "
		for _, m := range batch {
			if !strings.Contains(failed, m.ID+" ") {
				d.SQS.Delete(d.queue, m.ID)
			}
		}
	}
}

// deliver sends a message, which must succeed with all that follows from it.
func (d *deployment) deliver(t *testing.T, body string) {
	t.Helper()
	d.SQS.Send(d.queue, body)
	d.poll(t)
	if left := d.SQS.Messages(d.queue); len(left) == 1 && left[0].Receives == 0 {
		d.SQS.Reveal(d.queue) // It is a sweep's check.
		d.poll(t)
	}
	expect(t, "messages left", d.SQS.Messages(d.queue))
}

// outcomes returns the outcome and the cause in each line of the log that has them.
func (d *deployment) outcomes(t *testing.T) (all []string) {
	for _, l := range parseLog(t, d.output.String()) {
		if l.Outcome != "" {
			all = append(all, l.Outcome+" "+l.Cause)
		}
	}
	return all
}

func (d *deployment) load(t *testing.T, table, fixture string) {
	t.Helper()
	if err := d.S3.Load("s3://lake/"+table, "../../testdata/"+fixture); err != nil {
		t.Fatal(err)
	}
}

// write makes a commit, and returns its event.
func (d *deployment) write(table string, version int, actions ...string) string {
	d.S3.Put("s3://lake/"+commitKey(table, version), []byte(strings.Join(actions, "\n")+"\n"))
	return commit(table, version)
}

// create is the actions of a table with a partition column p, and the given ones.
func create(columns ...string) string {
	var fields []string
	for _, column := range append(columns, "p") {
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":"string","nullable":true,"metadata":{}}`, column))
	}
	schema := `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
	return `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}` + "\n" +
		fmt.Sprintf(`{"metaData":{"id":"id","format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":["p"],"configuration":{}}}`, schema)
}

func action(kind, partition, file string) string {
	return fmt.Sprintf(`{%q:{"path":"p=%s/%s","partitionValues":{"p":%[2]q},"size":1,"modificationTime":1,"dataChange":true,"stats":"{\"numRecords\":1}"}}`, kind, partition, file)
}

func TestEveryRouteLeadsToGlue(t *testing.T) {
	const table = "my lake/env=prod/orders"
	raw, encoded := commitKey(table, 5), commitKey("my+lake/env%3Dprod/orders", 5)
	notification := eventtest.Notification("lake", encoded)
	for name, payload := range map[string][]byte{
		"S3":                         []byte(notification),
		"S3 and SQS":                 eventtest.Batch(eventtest.TestEvent, notification),
		"S3, SNS and SQS":            eventtest.Batch(eventtest.SNS(notification)),
		"EventBridge":                []byte(eventtest.EventBridge("lake", raw)),
		"EventBridge, encoded & SQS": eventtest.Batch(eventtest.EventBridge("lake", encoded)),
	} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t, map[string]string{"DELTASYNC_DATABASE": "db"})
			d.load(t, table, "orders")
			expect(t, "failed", invoke(t, d.handler, payload))
			if got := len(d.Glue.Partitions("db", "orders")); got != 3 {
				t.Errorf("Glue has %d partitions", got)
			}
		})
	}
}

func TestKeyThatOnlyLooksEncoded(t *testing.T) {
	d := deploy(t, nil)
	d.deliver(t, d.write("a+b", 0, create("x")))
	expect(t, "tables", d.Glue.Tables(), "default.a_b")
}

func TestCostOfACommit(t *testing.T) {
	d := deploy(t, map[string]string{"DELTASYNC_DATABASE": "db"})
	const table, encoded = "env=prod/t", "env%3Dprod/t"
	d.deliver(t, d.write(table, 0, create("x"), action("add", "a", "0")))
	for version, partition := range []string{"a", "new"} {
		d.write(table, version+1, action("add", partition, "1"))
		d.ResetRequests()
		d.deliver(t, commit(encoded, version+1))
		if requests := d.Requests(); len(requests) > 11 || len(d.Writes()) == 0 {
			t.Errorf("a file in partition %s took %d requests: %v", partition, len(requests), requests)
		}
	}
	d.ResetRequests()
	d.deliver(t, commit(table, 2))
	expect(t, "writes for a doubled event", d.Writes())
}

func TestWhatCannotBeMendedIsAcknowledged(t *testing.T) {
	d := deploy(t, map[string]string{"DELTASYNC_MATERIALIZE": "false"})
	d.load(t, "vectors", "deletion_vectors")
	for _, body := range []string{commit("vectors", 4), commit("deleted", 1), eventtest.EventBridge("deleted", commitKey("t", 1))} {
		d.deliver(t, body)
	}
	expect(t, "outcomes", d.outcomes(t), "refused deletion vectors", "absent ", "absent ")
}

func TestDeniedIsNotAbsent(t *testing.T) {
	d := deploy(t, nil)
	d.SQS.Send(queueName, d.write("t", 0, create("x")))
	d.Intercept(awstest.Always(awstest.Fault{Code: "AccessDenied"}, "GetObject", "ListObjectsV2"))
	d.poll(t)
	if left := d.SQS.Messages(queueName); len(left) != 1 || left[0].Hidden > firstRetry {
		t.Fatalf("the queue holds %+v", left)
	}
	d.Intercept(nil)
	d.SQS.Reveal(queueName)
	d.poll(t)
	expect(t, "tables", d.Glue.Tables(), "default.t")
}

func TestSweepPublishesALake(t *testing.T) {
	d := deploy(t, map[string]string{"DELTASYNC_CONFIG": "s3://ops/c.yaml"})
	d.S3.Put("s3://ops/c.yaml", []byte(`
rules:
  - exclude: s3://lake/tmp
  - match: s3://lake/{database}/{table}
    targets: [{format: symlink}, {format: native, table: "{table}_native"}]`))
	for _, table := range []string{"ads/Clicks", "sales/orders", "tmp/t"} {
		d.write(table, 0, create("x"), action("add", "a", "0"))
	}
	d.deliver(t, sweepLake)
	expect(t, "tables", d.Glue.Tables(), "ads.clicks", "ads.clicks_native", "sales.orders", "sales.orders_native")

	d.Glue.DropPartition("sales", "orders", "a")
	d.deliver(t, `{"deltasync":"sweep","full":true}`)
	if len(d.Glue.Partitions("sales", "orders")) != 1 {
		t.Error("the full sweep did not mend the drift")
	}
}

func TestIcebergFollowsEventsAndSweeps(t *testing.T) {
	for name, test := range map[string]struct {
		parameters map[string]string
		tables     []string
	}{
		"t":         {map[string]string{"Format": "iceberg"}, []string{"default.t"}},
		"t_iceberg": {map[string]string{"ConfigUrl": "s3://ops/c.yaml"}, []string{"default.t", "default.t_iceberg"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.parameters["Bucket"] = "lake"
			s := newStack(t, test.parameters)
			d := deploy(t, s.environment())
			d.S3.Put("s3://ops/c.yaml", []byte(`rules: {match: s3://lake, targets: [format: symlink, {format: iceberg, table: "{table}_iceberg"}]}`))
			expectSnapshot := func(version int) {
				t.Helper()
				table, _ := d.Glue.Table("default", name)
				metadata, _ := d.S3.Get(table.Parameters["metadata_location"])
				var got struct {
					Snapshot int `json:"current-snapshot-id"`
				}
				if err := json.Unmarshal(metadata, &got); err != nil || got.Snapshot != version {
					t.Errorf("the snapshot is %d, not %d: %v", got.Snapshot, version, err)
				}
			}
			d.load(t, "t", "orders")
			d.deliver(t, commit("t", 5))
			expect(t, "tables", d.Glue.Tables(), test.tables...)
			expectSnapshot(5)
			d.deliver(t, d.write("t", 6, `{"commitInfo":{}}`))
			expectSnapshot(6)
			d.write("t", 7, `{"commitInfo":{}}`)
			d.deliver(t, s.input("SweepRule"))
			expectSnapshot(7)
		})
	}
}

func TestDocsNameEveryFieldOfASync(t *testing.T) {
	d := deploy(t, map[string]string{"DELTASYNC_MATERIALIZE": "false"})
	d.load(t, "vectors", "deletion_vectors")
	d.deliver(t, commit("vectors", 4))
	d.deliver(t, d.write("t", 0, create("x")))
	d.deliver(t, d.write("t", 1, action("add", "a", "0")))
	expectDocumented(t, d.output.String())
}

func expectDocumented(t *testing.T, output string) {
	t.Helper()
	docs, err := os.ReadFile("../../docs/deploy.md")
	if err != nil {
		t.Fatal(err)
	}
	for text := range strings.Lines(output) {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(text), &fields); err != nil {
			t.Fatal(err)
		}
		for field := range fields {
			if !bytes.Contains(docs, []byte("`"+field+"`")) {
				t.Errorf("docs/deploy.md lacks the field %s", field)
			}
		}
	}
}
