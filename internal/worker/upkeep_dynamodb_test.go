package worker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

func TestScheduledOptimizeCommitsBesideSparkWithinItsRole(t *testing.T) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Database": "db", "ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)",
		"DynamoDbTable": "delta_log",
	})
	d := deploy(t, s.environment())
	d.S3.Put("s3://ops/c.yaml", []byte(`rules: [{match: s3://lake/t, upkeep: [optimize]}]`))
	d.smallFiles(t, "t")
	d.write("t", 7, `{"commitInfo":{"engineInfo":"Apache-Spark/3.5.1 Delta-Lake/3.2.0"}}`)
	d.DynamoDB.CreateTable("delta_log")
	for version := range 8 {
		d.DynamoDB.Put("delta_log", awstest.Item{
			"tablePath": {S: "s3a://lake/t"}, "fileName": {S: fmt.Sprintf("%020d.json", version)}, "complete": {S: "true"},
		}, false)
	}
	d.deliver(t, s.input("SweepRule"))

	d.becomeUpkeep(s)
	d.deliver(t, s.input("UpkeepRule"))
	expect(t, "outcomes", d.outcomes(t), "done ")
	if items := d.DynamoDB.Items("delta_log", "s3a://lake/t"); len(items) != 9 || items[8]["complete"].S != "true" {
		t.Errorf("the items are %v", items)
	}
	if log := d.output.String(); !strings.Contains(log, `"filesBefore":`) || !strings.Contains(log, `"bytesAfter":`) {
		t.Errorf("the log is %s", log)
	}
	upkeep := s.roleOf("UpkeepFunction")
	for _, r := range d.Requests() {
		checkRequest(t, upkeep, r)
	}
	arn := func(table string) []string { return resources(awstest.Request{Service: "dynamodb", Table: table}) }
	for name, allowed := range map[string]bool{
		"upkeep may use another table": upkeep.allows("dynamodb:PutItem", arn("delta_log2")...),
		"upkeep may delete an item":    upkeep.allows("dynamodb:DeleteItem", arn("delta_log")...),
		"sync may put an item":         s.role().allows("dynamodb:PutItem", arn("delta_log")...),
	} {
		if allowed {
			t.Error(name)
		}
	}
}
