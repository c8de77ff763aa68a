package worker

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
)

const financeRole = "arn:aws:iam::111111111111:role/deltasync"

// severalBuckets has one more bucket of the stack's account, and a folder of another account and region.
func severalBuckets(t *testing.T) (*stack, *deployment) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Prefix": "a/", "MoreFolders": "logs/,audit/delta/eu/", "RoleFolders": "finance/delta/eu/", "AllowedRoles": financeRole,
		"Database": "db", "ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)", "CatalogRegions": "us-west-2",
	})
	d := deploy(t, s.environment())
	d.STS.AddRole(financeRole, "secret")
	d.S3.CreateBucket("finance", awstest.Bucket{Region: "eu-west-1"})
	d.S3.CreateBucket("audit", awstest.Bucket{})
	d.S3.Put("s3://ops/c.yaml", []byte(`
rules:
  - {match: s3://finance, role-arn: "`+financeRole+`", external-id: secret, region: eu-west-1, upkeep: [checkpoint]}
  - {match: s3://logs, catalog-region: us-west-2, upkeep: [checkpoint, vacuum]}
  - {match: s3://lake}`))
	for _, table := range []string{"lake/a/t", "logs/t", "finance/delta/eu/t", "finance/private/t"} {
		d.commitTo(table, 0, create("x"))
	}
	return s, d
}

// commitTo is write for a table in any bucket.
func (d *deployment) commitTo(table string, version int, actions ...string) string {
	bucket, folder, _ := strings.Cut(table, "/")
	d.S3.Put("s3://"+commitKey(table, version), []byte(strings.Join(actions, "\n")+"\n"))
	return eventtest.EventBridge(bucket, commitKey(folder, version))
}

// sweepAndCheck does a scheduled sweep, but leaves what fails in the queue.
func (d *deployment) sweepAndCheck(t *testing.T, s *stack) {
	d.SQS.Send(d.queue, s.input("SweepRule"))
	d.poll(t)
	d.SQS.Reveal(d.queue)
	d.poll(t)
}

// health returns the counts of unhealthy tables that reached the alarm.
func (d *deployment) health(t *testing.T) (counts []string) {
	for text := range strings.Lines(d.output.String()) {
		var l struct {
			Msg                            string
			HealthyTables, UnhealthyTables int
			AWS                            json.RawMessage `json:"_aws"`
		}
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			t.Fatal(err)
		}
		if l.Msg == "check" && l.AWS != nil && l.HealthyTables+l.UnhealthyTables > 0 {
			counts = append(counts, fmt.Sprintf("%d of %d", l.UnhealthyTables, l.HealthyTables+l.UnhealthyTables))
		}
	}
	return counts
}

func (d *deployment) expectWithin(t *testing.T, own role) {
	t.Helper()
	for _, r := range d.Requests() {
		if r.Service == "s3" && (r.Bucket == "finance") != (r.Signer.Role == financeRole) {
			t.Errorf("%v was signed by %v", r, r.Signer)
		}
		if r.Signer.Role == "" && r.Operation != "GetCallerIdentity" { // That needs no grant.
			checkRequest(t, own, r)
		}
	}
}

func TestOneStackServesSeveralBuckets(t *testing.T) {
	s, d := severalBuckets(t)
	d.deliver(t, s.input("SweepRule"))
	for _, glue := range []*awstest.Glue{d.Glue, d.GlueIn(awstest.Account, "us-west-2"), d.GlueIn("111111111111", "eu-west-1")} {
		expect(t, "tables", glue.Tables(), "db.t")
	}
	for _, folder := range []string{"lake/a", "logs", "finance/delta/eu"} {
		if list, _ := d.S3.Get("s3://" + folder + "/_deltasync/tables.json"); !strings.Contains(string(list), folder+"/t") {
			t.Errorf("the list of %s is %s", folder, list)
		}
	}
	expect(t, "health", d.health(t), "0 of 3")
	d.deliver(t, s.input("FullSweepRule"))
	d.expectWithin(t, s.role())
	expectDocumented(t, d.output.String())

	d.becomeUpkeep(s)
	d.deliver(t, s.input("UpkeepRule"))
	expect(t, "outcomes", slices.Sorted(slices.Values(d.outcomes(t))), "done ", "done ", "unchanged ")
	d.expectWithin(t, s.roleOf("UpkeepFunction"))
}

func TestARoleCostsAWarmCommitNoRequest(t *testing.T) {
	_, d := severalBuckets(t)
	var costs []int
	for _, table := range []string{"lake/a/t", "finance/delta/eu/t"} {
		d.deliver(t, d.commitTo(table, 1, action("add", "a", "1")))
		event := d.commitTo(table, 2, action("add", "a", "2"))
		d.ResetRequests()
		d.deliver(t, event)
		costs = append(costs, len(d.Requests()))
	}
	if costs[0] != costs[1] || len(d.Writes()) == 0 {
		t.Errorf("the commits took %v requests: %v", costs, d.Requests())
	}
}

func TestNothingOutsideTheFoldersIsActedOn(t *testing.T) {
	for _, more := range []string{"", "finance/delta/"} {
		d := deploy(t, map[string]string{
			sweepURLVariable: "s3://lake/a/", moreFoldersVariable: more, "DELTASYNC_ROLE_ARN": financeRole,
		})
		for _, table := range []string{"lake/ab/t", "finance/private/t", "stranger/t"} {
			d.deliver(t, d.commitTo(table, 0, create("x")))
			for _, kind := range []string{"sync", "sweep", "check"} {
				d.deliver(t, `{"deltasync": "`+kind+`", "url": "s3://`+table+`"}`)
			}
		}
		expect(t, "requests", d.Requests())
		if got := strings.Count(d.output.String(), "outside the folders"); got != 12 {
			t.Errorf("%d tasks were said to be skipped", got)
		}
	}
}

func TestOneBucketsCheckDoesNotClearAnothersAlarm(t *testing.T) {
	s, d := severalBuckets(t)
	d.STS.AddRole(financeRole, "another")
	d.sweepAndCheck(t, s)
	expect(t, "tables", d.Glue.Tables(), "db.t")
	d.SQS.Send(d.queue, `{"deltasync": "check", "url": "s3://lake/a"}`)
	d.poll(t)
	expect(t, "health", d.health(t), "1 of 3")
	if log := d.output.String(); !strings.Contains(log, "cannot assume the role "+financeRole) || strings.Contains(log, "secret") {
		t.Errorf("the log is %s", log)
	}
}

func TestALargeLakeIsCheckedOverSeveralInvocations(t *testing.T) {
	s, d := severalBuckets(t)
	d.deliver(t, s.input("SweepRule"))
	d.handler.checkSize = 0
	d.Glue.DropTable("db", "t")
	d.output.Reset()
	d.deliver(t, `{"deltasync": "check", "all": true}`)
	if got := strings.Count(d.output.String(), `"msg":"check"`); got != 3 {
		t.Errorf("three folders with tables took %d checks", got)
	}
	expect(t, "health", d.health(t), "1 of 3")

	d.deliver(t, `{"deltasync": "check", "all": true, "root": "s3://no-longer-served", "checked": {"unhealthy": 7}}`)
	expect(t, "health", d.health(t), "1 of 3", "1 of 3")
}

func TestOneBucketsEventsDoNotHideThatAnothersStopped(t *testing.T) {
	s, _ := severalBuckets(t)
	type metric struct {
		Expression string `yaml:"Expression"`
	}
	alarm := properties[struct {
		Metrics []metric `yaml:"Metrics"`
	}](s, "EventsStoppedAlarm")
	expect(t, "metrics", alarm.Metrics, metric{"FILL(missed, 0)"}, metric{})
}

func TestTheFunctionsRemediesNameTheRules(t *testing.T) {
	_, d := severalBuckets(t)
	d.deliver(t, `{"deltasync": "check", "all": true}`)
	if got := strings.Count(d.output.String(), `"--config","s3://ops/c.yaml"]`); got != 3 {
		t.Errorf("%d commands have the file", got)
	}
}

func TestMoreFoldersGrantNothingElse(t *testing.T) {
	s, _ := severalBuckets(t)
	sync, upkeep := s.role(), s.roleOf("UpkeepFunction")
	const s3 = "arn:aws:s3:::"
	for name, allowed := range map[string]bool{
		"sync may write data":           sync.allows("s3:PutObject", s3+"logs/t/f") || sync.allows("s3:DeleteObject", s3+"audit/delta/eu/t/_delta_log/0.json"),
		"sync may write beside":         sync.allows("s3:PutObject", s3+"audit/delta/t/_deltasync/state.json"),
		"sync may read beside":          sync.allows("s3:GetObject", s3+"audit/delta/eu2/f") || sync.allows("s3:GetObject", s3+"logs2/f"),
		"a folder's name is a bucket's": sync.allows("s3:ListBucket", s3+"delta") || sync.allows("s3:ListBucket", s3+"eu"),
		"sync needs no role":            sync.allows("s3:ListBucket", s3+"finance") || sync.allows("s3:GetObject", s3+"finance/delta/eu/t/f"),
		"upkeep needs no role":          upkeep.allows("s3:DeleteObject", s3+"finance/delta/eu/t/f"),
		"sync may assume another role":  sync.allows("sts:AssumeRole", financeRole+"2"),
		"sync may use another region":   sync.allows("glue:GetTable", "arn:aws:glue:eu-west-1:"+awstest.Account+":catalog"),
		"upkeep may write beside":       upkeep.allows("s3:DeleteObject", s3+"audit/private/f"),
		"upkeep may use another region": upkeep.allows("glue:GetDatabases", "arn:aws:glue:eu-west-1:"+awstest.Account+":catalog"),
	} {
		if allowed {
			t.Error(name)
		}
	}
	for _, key := range []string{"logs/_deltasync/f", "logs/t/_deltasync/f", "audit/delta/eu/_symlink_format_manifest/f", "audit/delta/eu/t/_symlink_format_manifest/f"} {
		if !sync.allows("s3:PutObject", s3+key) || !sync.allows("s3:ListBucket", s3+strings.Split(key, "/")[0]) {
			t.Errorf("sync may not write %s, or list its bucket", key)
		}
	}
	for _, list := range []string{"logs", "logs/,", ",logs/", "logs/,,b2c/", "logs/*/", "*/", "logs/, b2c/"} {
		if regexp.MustCompile("^(?:" + s.Parameters["MoreFolders"].AllowedPattern + ")$").MatchString(list) {
			t.Errorf("MoreFolders may be %q", list)
		}
	}
}

func TestOneRuleMatchesTheCommitsOfEveryBucket(t *testing.T) {
	s, _ := severalBuckets(t)
	type branch struct {
		Bucket struct{ Name []string }
		Object struct{ Key []struct{ Wildcard string } }
	}
	branches := properties[struct {
		Pattern struct {
			Detail struct {
				Or []branch `yaml:"$or"`
			}
		} `yaml:"EventPattern"`
	}](s, "CommitRule").Pattern.Detail.Or
	for object, want := range map[string]bool{
		commitKey("lake/a/t", 1): true, commitKey("logs", 1): true, commitKey("logs/x/t", 1): true, commitKey("finance/delta/eu/t", 1): true,
		commitKey("lake/b/t", 1): false, commitKey("delta/t", 1): false, "logs/t/_deltasync/state.json": false,
	} {
		bucket, key, _ := strings.Cut(object, "/")
		got := slices.ContainsFunc(branches, func(b branch) bool {
			matches := func(k struct{ Wildcard string }) bool { return globs{k.Wildcard}.match(key) }
			return slices.Contains(b.Bucket.Name, bucket) && slices.ContainsFunc(b.Object.Key, matches)
		})
		if got != want {
			t.Errorf("the rule gives %v for %s", got, object)
		}
	}
}

func TestOnlyTheNamedAccountsMayForwardEvents(t *testing.T) {
	if newStack(t, map[string]string{"Bucket": "lake", "MoreFolders": "logs/"}).has("ForwardedEventsPolicy") {
		t.Error("the bus is open by default")
	}
	s := newStack(t, map[string]string{"Bucket": "lake", "EventAccounts": "111111111111,222222222222"})
	granted := properties[struct {
		Statement struct {
			Principal map[string][]string `yaml:"Principal"`
			Action    string              `yaml:"Action"`
		} `yaml:"Statement"`
	}](s, "ForwardedEventsPolicy").Statement
	expect(t, "grant", append(granted.Principal["AWS"], granted.Action), "111111111111", "222222222222", "events:PutEvents")
}

func TestTheLongestListsFitAWSsLimits(t *testing.T) {
	var folders, roleFolders, roles, databases []string
	for i := range 18 {
		roleFolders = append(roleFolders, fmt.Sprintf("behind-%010d/folder/abc/de/", i))
		databases = append(databases, fmt.Sprintf("database_%010d", i))
	}
	for i := range 12 {
		folders = append(folders, fmt.Sprintf("bucket-%010d/folder/abc/de/", i))
		roles = append(roles, fmt.Sprintf("%s-%041d", financeRole, i))
	}
	s := newStack(t, map[string]string{
		"Bucket": "a-bucket-of-an-ordinary-length", "Prefix": "delta/", "MoreFolders": strings.Join(folders, ","), "AllowedRoles": strings.Join(roles, ","),
		"ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)", "KmsKeyId": keyARN,
		"RoleFolders": strings.Join(roleFolders, ","), "AllowedDatabases": strings.Join(databases, ","),
		"Catalog": "athena", "OutputLocation": "s3://ops/results/", "DynamoDbTable": "delta_log", "BucketOwnerFullControl": "true",
	})
	size := func(resource, property string) int {
		text, err := json.Marshal(properties[map[string]any](s, resource)[property])
		if err != nil {
			t.Fatal(err)
		}
		return len(text)
	}
	policies, pattern := size("PublishPolicy", "PolicyDocument")+size("UpkeepRole", "Policies"), size("CommitRule", "EventPattern")
	managed := size("MoreFoldersPolicy", "PolicyDocument")
	t.Log(policies, managed, pattern)
	if policies > 10_240 || managed > 6144 || pattern > 2048 {
		t.Errorf("the upkeep role's policies have %d and %d characters, and the pattern %d", policies, managed, pattern)
	}
}

func TestAFolderTooLargeToCheckHidesNoOther(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		for i := range 1000 {
			r.addTables(t, fmt.Sprintf("large/t%d", i))
		}
		r.addTables(t, "small/t")
		r.env["DELTASYNC_CATALOG"] = "file"
		r.folders = func(*config.Config) []string { return []string{"s3://lake/large", "s3://lake/small"} }
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(`{"deltasync":"check","all":true}`)))
		if len(r.sent) != 1 || !strings.Contains(r.output.String(), errCheckTooLong.Error()) {
			t.Fatalf("it sent %v after %s", r.sent, &r.output)
		}
		r.output.Reset()
		expect(t, "failed", invoke(t, r.Handler, eventtest.Batch(r.sent[0])))
		if counts := measured(t, r.output.String(), "check"); !slices.Contains(counts, "UnhealthyTables=2") {
			t.Errorf("the folder and the table that is not published give %v", counts)
		}
	})
}
