package worker

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const keyARN = "arn:aws:kms:us-east-1:123456789012:key/1234abcd"

func glueARNs(account, database, table string) []string {
	glue := "arn:aws:glue:" + awstest.Region + ":" + cmp.Or(account, awstest.Account) + ":"
	arns := []string{glue + "catalog", glue + "database/" + database}
	if table != "" {
		arns = append(arns, glue+"table/"+database+"/"+table)
	}
	return arns
}

// resources returns all that IAM checks a request against.
func resources(r awstest.Request) (arns []string) {
	own := awstest.Region + ":" + awstest.Account + ":"
	switch {
	case r.Service == "glue":
		for _, arn := range glueARNs(r.CatalogID, r.Database, r.Table) {
			arns = append(arns, strings.Replace(arn, awstest.Region, r.Signer.Region, 1))
		}
		return arns
	case r.Service == "sts":
		return []string{r.AssumedRole}
	case r.Service == "athena":
		return []string{"arn:aws:athena:" + own + "workgroup/" + cmp.Or(r.WorkGroup, "primary")}
	case r.Service == "dynamodb":
		return []string{"arn:aws:dynamodb:" + own + "table/" + r.Table}
	case r.Service == "sqs":
		return []string{"arn:aws:sqs:" + own + r.Queue}
	case strings.HasPrefix(r.Action, "s3:ListBucket"):
		return []string{"arn:aws:s3:::" + r.Bucket}
	case r.Keys == nil:
		r.Keys = []string{r.Key}
	}
	for _, key := range r.Keys {
		arns = append(arns, "arn:aws:s3:::"+r.Bucket+"/"+key)
	}
	return arns
}

// lifeCycle takes a table through every kind of change, and a lake through sweeps.
func lifeCycle(t *testing.T, d *deployment, s *stack, table, vectors string) {
	d.deliver(t, d.write(table, 0, create("x"), action("add", "a", "0"), action("add", "b", "0")))
	d.deliver(t, d.write(table, 1, action("add", "c", "0"), action("remove", "a", "0")))
	d.deliver(t, d.write(table, 2, create("first", "x")))
	d.deliver(t, d.write(table, 3, strings.Replace(create("first", "x"), `["p"]`, `["p","x"]`, 1)))
	for _, url := range d.S3.URLs("s3://lake/" + table + "/_delta_log/") {
		d.S3.Delete(url)
	}
	d.deliver(t, d.write(table, 0, strings.Replace(create("y"), `"id":"id"`, `"id":"other"`, 1), action("add", "d", "0")))

	d.S3.Put("s3://lake/"+table+"/_symlink_format_manifest/stray", nil)
	if vectors != "" {
		d.load(t, vectors, "deletion_vectors")
	}
	d.deliver(t, s.input("SweepRule"))
	d.deliver(t, s.input("FullSweepRule"))

	d.SQS.Send(queueName, "not JSON")
	d.poll(t)
}

// interruptUpload leaves the requests of a large copy that fails and is cleaned up.
func interruptUpload(t *testing.T, d *deployment, table string) {
	store, copies := d.handler.store("s3://lake/"+table, config.Access{}), "s3://lake/"+table+"/_deltasync/copies/"
	err := store.Upload(t.Context(), copies+"large.parquet", func(w io.Writer) error {
		_, err := w.Write(make([]byte, 40<<20))
		return cmp.Or(err, io.ErrUnexpectedEOF)
	})
	if err == nil || store.AbortUploads(t.Context(), copies) != nil {
		t.Errorf("the upload gives %v", err)
	}
}

// checkRequest returns the actions that the request needs.
func checkRequest(t *testing.T, role role, r awstest.Request) []string {
	need := func(action string, arns ...string) {
		if !role.allows(action, arns...) {
			t.Errorf("%v needs %s on %v", r, action, arns)
		}
	}
	actions := append(r.Also, r.Action)
	for _, action := range actions {
		need(action, resources(r)...)
	}
	if r.KMSKeyID != "" {
		need("kms:GenerateDataKey", r.KMSKeyID)
		need("kms:Decrypt", r.KMSKeyID)
	}
	// Athena does its work with the caller's permissions.
	if r.Statement != "" {
		need("s3:PutObject", "arn:aws:s3:::ops/results/query.txt")
	}
	if strings.HasPrefix(r.Statement, "DROP TABLE") {
		need("glue:DeleteTable", glueARNs("", "db", "t")...)
	}
	return actions
}

func TestRoleAllowsWhatTheCodeDoes(t *testing.T) {
	used := map[string]bool{}
	for name, test := range map[string]struct {
		parameters     map[string]string
		table, vectors string
	}{
		"whole bucket":      {map[string]string{}, "a/t", "vectors"},
		"prefix is a table": {map[string]string{"Prefix": "a/t/", "Database": "db"}, "a/t", ""},
		"copies":            {map[string]string{"Prefix": "a/", "Database": "db", "Materialize": "true", "Grace": "0s", "KmsKeyId": keyARN}, "a/t", "a/vectors"},
		"rules":             {map[string]string{"ConfigUrl": "s3://ops/c.yaml", "AllowedDatabases": "sales,raw_*", "CatalogId": "210987654321"}, "sales/t", "raw_x/vectors"},
		"Athena":            {map[string]string{"Database": "db", "Catalog": "athena", "OutputLocation": "s3://ops/results/"}, "t", ""},
		"bucket policies":   {map[string]string{"ConfigUrl": "s3://lake/c.yaml", "RequesterPays": "true", "SseS3": "true", "BucketOwnerFullControl": "true"}, "t", ""},
		"Iceberg":           {map[string]string{"Database": "db", "Format": "iceberg", "Grace": "0s"}, "t", "vectors"},
		"file catalog":      {map[string]string{"Catalog": "file"}, "t", ""},
	} {
		t.Run(name, func(t *testing.T) {
			test.parameters["Bucket"] = "lake"
			s := newStack(t, test.parameters)
			d, role, triggers := deploy(t, s.environment()), s.role(), s.triggers()
			d.S3.Put("s3://ops/c.yaml", []byte(`{rules: {match: "s3://lake/{database}/{table}", targets: [format: symlink, {format: native, table: "n_{table}"}]}}`))
			if name == "bucket policies" {
				d.S3.CreateBucket("lake", awstest.Bucket{RequesterPays: true, RequireAES256: true, RequireOwnerACL: true})
				d.S3.Put("s3://lake/c.yaml", []byte("strict: true"))
			}
			d.Glue.EnableCatalogOptimizers()
			lifeCycle(t, d, s, test.table, test.vectors)
			if name == "copies" {
				interruptUpload(t, d, test.vectors)
			}
			for _, r := range d.Requests() {
				for _, action := range checkRequest(t, role, r) {
					used[action] = true
				}
				if r.Write && r.Service == "s3" && triggers.match(r.Key) {
					t.Errorf("%v would trigger the function", r)
				}
			}
		})
	}
	// What was not exercised is what Lambda and Glue ask for on our behalf.
	var unused []string
	for _, s := range newStack(t, map[string]string{"Bucket": "lake"}).role() {
		unused = append(unused, slices.DeleteFunc(s.Action, func(action string) bool { return used[action] })...)
	}
	expect(t, "unused actions", unused, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes",
		"glue:GetPartition", "glue:CreatePartition", "glue:UpdatePartition", "glue:DeletePartition", "logs:CreateLogStream", "logs:PutLogEvents")
}

func TestAthenaIsGrantedInTheCatalogRegions(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake", "Catalog": "athena", "CatalogRegions": "eu-west-1", "UpkeepSchedule": "rate(1 day)"})
	for region, want := range map[string]bool{awstest.Region: true, "eu-west-1": true, "ap-south-1": false} {
		workgroup := "arn:aws:athena:" + region + ":" + awstest.Account + ":workgroup/primary"
		for _, role := range []role{s.role(), s.roleOf("UpkeepFunction")} {
			if role.allows("athena:StartQueryExecution", workgroup) != want {
				t.Errorf("Athena in %s is allowed: %v", region, !want)
			}
		}
	}
}

func TestRoleDeniesTheRest(t *testing.T) {
	role := newStack(t, map[string]string{"Bucket": "lake", "Prefix": "a/", "Database": "db", "BucketOwnerFullControl": "true", "UpkeepSchedule": "rate(1 day)"}).role()
	for _, key := range append(fixtureKeys(t, "a/"), "a/t/_deltasync", "a/t/x_deltasync/f", "a/t/p=_symlink_format_manifest/f", "b/t/_deltasync/state.json") {
		for _, action := range []string{"s3:PutObject", "s3:PutObjectAcl", "s3:DeleteObject", "s3:AbortMultipartUpload"} {
			if role.allows(action, "arn:aws:s3:::lake/"+key) {
				t.Errorf("the role has %s on %s", action, key)
			}
		}
	}
	for _, key := range fixtureKeys(t, "a/") {
		if !role.allows("s3:GetObject", "arn:aws:s3:::lake/"+key) {
			t.Errorf("the role cannot read %s", key)
		}
	}
	for name, allowed := range map[string]bool{
		"read outside the prefix":   role.allows("s3:GetObject", "arn:aws:s3:::lake/b/f"),
		"list another bucket":       role.allows("s3:ListBucket", "arn:aws:s3:::lake2"),
		"change another database":   role.allows("glue:UpdateTable", glueARNs("", "db2", "t")...),
		"change another catalog":    role.allows("glue:UpdateTable", glueARNs("210987654321", "db", "t")...),
		"drop a table":              role.allows("glue:DeleteTable", glueARNs("", "db", "t")...),
		"drop its database":         role.allows("glue:DeleteDatabase", glueARNs("", "db", "")...),
		"use Athena":                role.allows("athena:StartQueryExecution", resources(awstest.Request{Service: "athena"})...),
		"use a key":                 role.allows("kms:Decrypt", keyARN),
		"ask for upkeep":            role.allows("sqs:SendMessage", resources(awstest.Request{Service: "sqs", Queue: "UpkeepQueue"})...),
		"write to the dead letters": role.allows("sqs:SendMessage", resources(awstest.Request{Service: "sqs", Queue: "DeadLetterQueue"})...),
	} {
		if allowed {
			t.Errorf("the role may %s", name)
		}
	}
}

// fixtureKeys returns the keys that real writers made, under a prefix.
func fixtureKeys(t *testing.T, prefix string) (keys []string) {
	err := fs.WalkDir(os.DirFS("../../testdata"), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "_deltasync" || entry.Name() == "_symlink_format_manifest") {
			return fs.SkipDir // The README's first command leaves these.
		} else if err == nil && !entry.IsDir() {
			keys = append(keys, prefix+path)
		}
		return err
	})
	if err != nil || len(keys) < 100 {
		t.Fatalf("%d keys: %v", len(keys), err)
	}
	return keys
}

func TestRuleMatchesCommits(t *testing.T) {
	isCommit := regexp.MustCompile(`(^|/)_delta_log/\d{20}\.json$`)
	// A wildcard cannot tell these few from commits. The handler ignores them.
	tolerated := regexp.MustCompile(`/_delta_log/\d{20}\.(checkpoint\.[\w-]+|\d{20}\.compacted)\.json$`)
	for _, prefix := range []string{"", "a/b/"} {
		triggers := newStack(t, map[string]string{"Bucket": "lake", "Prefix": prefix}).triggers()
		for _, key := range append(fixtureKeys(t, prefix), prefix+commitKey("", 0)[1:], prefix+commitKey("my+lake/env%3Dprod/t", 1<<30),
			prefix+"t/_delta_log/_staged_commits/00000000000000000001.80a083e8.json", prefix+"t/_deltasync/db._delta_log/state.json",
			prefix+"t/_symlink_format_manifest/_delta_log=0.json/manifest") {
			if got := triggers.match(key); got != isCommit.MatchString(key) && !tolerated.MatchString(key) {
				t.Errorf("the rule on %q gives %v for %s", prefix, got, key)
			}
		}
		if prefix != "" && triggers.match(commitKey("a/bc/t", 0)) {
			t.Error("the rule matches outside its prefix")
		}
	}
}

func TestTemplateAgreesWithTheCode(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake"})
	for variable := range s.environment() {
		if contract(t, "Variable")[variable] == "" && !slices.ContainsFunc(config.Settings, func(s config.Setting) bool { return s.Variable() == variable }) {
			t.Errorf("%s is no setting", variable)
		}
	}
	docs, err := os.ReadFile("../../docs/deploy.md")
	for name, r := range s.Resources {
		if r.Type == "AWS::CloudWatch::Alarm" && !strings.Contains(string(docs), "**`"+name+"`") {
			t.Errorf("docs/deploy.md does not answer %s", name)
		}
	}
	for name := range s.Parameters {
		if !strings.Contains(string(docs), "`"+name+"`") {
			t.Errorf("docs/deploy.md lacks the parameter %s (%v)", name, err)
		}
	}
}

func TestOnlyAnExplicitFalseEndsCopies(t *testing.T) {
	env := newStack(t, map[string]string{"Bucket": "lake", "Materialize": "true"}).environment()
	d := deploy(t, env)
	d.load(t, "vectors", "deletion_vectors")
	d.deliver(t, commit("vectors", 4))
	for _, materialize := range []string{"", "false"} {
		maps.Copy(env, newStack(t, map[string]string{"Bucket": "lake", "Materialize": materialize}).environment())
		d.handler.cache = &config.Cache{}
		d.deliver(t, commit("vectors", 4))
	}
	expect(t, "outcomes", d.outcomes(t), "synced ", "unchanged ", "refused deletion vectors")
}
