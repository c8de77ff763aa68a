package worker

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

func TestUpkeepIsOffByDefault(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake"})
	for resource := range s.Resources {
		if strings.HasPrefix(resource, "Upkeep") && s.has(resource) {
			t.Errorf("the stack has %s", resource)
		}
	}
}

// becomeUpkeep has the deployment be the stack's second function from now on.
func (d *deployment) becomeUpkeep(s *stack) {
	env := s.environment()
	env["_HANDLER"] = properties[function](s, "UpkeepFunction").Handler
	d.handler = NewHandler(func(name string) string { return env[name] }, slog.New(slog.NewJSONHandler(&d.output, nil)))
	d.queue = "UpkeepQueue"
	d.SQS.CreateQueue(d.queue)
	d.ResetRequests()
	d.output.Reset()
}

func TestScheduledUpkeepWorksWithinItsRole(t *testing.T) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Prefix": "a/", "Database": "db", "ConfigUrl": "s3://ops/c.yaml",
		"BucketOwnerFullControl": "true", "UpkeepSchedule": "rate(1 day)",
	})
	d := deploy(t, s.environment())
	d.S3.CreateBucket("lake", awstest.Bucket{RequireOwnerACL: true})
	d.S3.Put("s3://ops/c.yaml", []byte(`
rules:
  - match: s3://lake/a/kept
    upkeep: {optimize: true, checkpoint: true, clean-log: true, vacuum: true}
  - match: s3://lake/a`))
	d.smallFiles(t, "a/kept")
	d.smallFiles(t, "a/other")
	d.deliver(t, s.input("SweepRule"))

	d.becomeUpkeep(s)
	d.deliver(t, s.input("UpkeepRule"))
	expect(t, "outcomes", d.outcomes(t), "done ", "done ", "done ")
	expectDocumented(t, d.output.String())
	upkeep, sync, beyondSync := s.roleOf("UpkeepFunction"), s.role(), map[string]bool{}
	for _, r := range d.Requests() {
		checkRequest(t, upkeep, r)
		if strings.HasPrefix(r.Key, "a/other/") {
			t.Errorf("%v is for a table with no upkeep", r)
		}
		if r.Service == "s3" && !sync.allows(r.Action, resources(r)...) {
			beyondSync[r.Action] = true
		}
	}
	if !beyondSync["s3:PutObject"] || !beyondSync["s3:DeleteObject"] {
		t.Errorf("the sync function is denied only %v of this", beyondSync)
	}
	for name, allowed := range map[string]bool{
		"delete outside the prefix": upkeep.allows("s3:DeleteObject", "arn:aws:s3:::lake/b/f"),
		"delete a version":          upkeep.allows("s3:DeleteObjectVersion", "arn:aws:s3:::lake/a/f"),
		"change its rules":          upkeep.allows("s3:PutObject", "arn:aws:s3:::ops/c.yaml"),
	} {
		if allowed {
			t.Errorf("the upkeep function may %s", name)
		}
	}
}

func TestScheduledVacuumSparesClones(t *testing.T) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Prefix": "a/", "Database": "db", "ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)",
	})
	d := deploy(t, s.environment())
	d.S3.Put("s3://ops/c.yaml", []byte(`
rules:
  - match: s3://lake/a/source
    upkeep: [optimize, vacuum]
  - match: s3://lake/a`))
	d.smallFiles(t, "a/source")
	first, _ := d.S3.Get("s3://lake/" + commitKey("a/source", 0))
	borrowing := strings.ReplaceAll(strings.TrimSpace(string(first)), `"path":"`, `"path":"s3://lake/a/source/`)
	d.write("a/clone", 0, borrowing)
	// This one is met by the sweep, but refused.
	d.Glue.PutTable("db", awstest.Table{Name: "taken", StorageDescriptor: &awstest.StorageDescriptor{Location: "s3://other/"}})
	d.write("a/taken", 0, borrowing)
	d.deliver(t, s.input("SweepRule"))

	d.becomeUpkeep(s)
	d.deliver(t, s.input("UpkeepRule"))
	if !strings.Contains(d.output.String(), `"sparedFor":"clone s3://lake/a/clone, clone s3://lake/a/taken"`) {
		t.Errorf("the log is %s", d.output.String())
	}
	expectDocumented(t, d.output.String())
	for _, r := range d.Requests() {
		checkRequest(t, s.roleOf("UpkeepFunction"), r)
	}
	for _, path := range regexp.MustCompile(`"path":"([^"]+)"`).FindAllStringSubmatch(borrowing, -1) {
		if _, exists := d.S3.Get(path[1]); !exists {
			t.Errorf("%s is gone", path[1])
		}
	}
}

// smallFiles makes a table that keeps no unused file, and has two small ones in a partition.
func (d *deployment) smallFiles(t *testing.T, table string) {
	d.load(t, table, "orders")
	root := "s3://lake/" + table + "/"
	first, _ := d.S3.Get("s3://lake/" + commitKey(table, 0))
	last, _ := d.S3.Get("s3://lake/" + commitKey(table, 5))
	add := regexp.MustCompile(`\{"add":\{"path":"([^"]+)".*`).FindStringSubmatch(string(last))
	data, _ := d.S3.Get(root + add[1])
	d.S3.Put(root+add[1]+".again.parquet", data)
	metadata := regexp.MustCompile(`\{"metaData".*`).FindString(string(first))
	const keepNothing = `"configuration":{"delta.deletedFileRetentionDuration":"interval 0 seconds"}`
	d.write(table, 6, `{"commitInfo":{"clientVersion":"delta-rs.py-1.6.6"}}`,
		regexp.MustCompile(`"configuration":\{[^}]*\}`).ReplaceAllLiteralString(metadata, keepNothing),
		strings.Replace(add[0], add[1], add[1]+".again.parquet", 1))
}
