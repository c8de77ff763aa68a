package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const (
	euRole   = "arn:aws:iam::111111111111:role/eu"
	euRole2  = "arn:aws:iam::111111111111:role/team/second"
	usRole   = "arn:aws:iam::222222222222:role/us"
	homeRole = "arn:aws:iam::" + awstest.Account + ":role/home"
	secretID = "s3cret-id"

	emptyTable = `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"empty","format":{"provider":"parquet"},"partitionColumns":[],"configuration":{},` +
		`"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"x\",\"type\":\"long\",\"nullable\":true}]}"}}`

	// threeBuckets has a table of one name in each of three catalogs.
	threeBuckets = `
database: db
rules:
  - {match: s3://eu, role-arn: "` + euRole + `", external-id: ` + secretID + `, region: eu-west-1}
  - {match: s3://us, role-arn: "` + usRole + `"}
  - {match: s3://home}`
)

var bucketSigners = map[string]awstest.Signer{
	"eu": {Role: euRole, Region: "eu-west-1"}, "us": {Role: usRole, Region: awstest.Region},
	"home": {Region: awstest.Region}, "ops": {Region: awstest.Region},
}

// accounts is a lake in which each bucket lets in only its own account.
type accounts struct {
	*awstest.Server
	t      *testing.T
	eu, us *awstest.Glue
}

func newAccounts(t *testing.T, tables ...string) *accounts {
	a := &accounts{Server: awstest.New(t), t: t}
	a.eu, a.us = a.GlueIn("111111111111", "eu-west-1"), a.GlueOf("222222222222")
	a.Setenv(t)
	t.Setenv("DELTASYNC_CONFIG", "s3://ops/c.yaml")
	a.configure(threeBuckets)
	a.S3.CreateBucket("eu", awstest.Bucket{Region: "eu-west-1"})
	for role, id := range map[string]string{euRole: secretID, euRole2: "", usRole: "", homeRole: ""} {
		a.STS.AddRole(role, id)
	}
	for _, table := range tables {
		a.load(table)
	}
	a.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
		if owner, guarded := bucketSigners[r.Bucket]; guarded && r.Signer.Account() != owner.Account() {
			return awstest.Denied(r)
		}
		return awstest.Fault{}
	})
	return a
}

func (a *accounts) load(table string) {
	if err := a.S3.Load(table, "../../testdata/orders"); err != nil {
		a.t.Fatal(err)
	}
}

func (a *accounts) configure(rules string) { a.S3.Put("s3://ops/c.yaml", []byte(rules)) }

// run returns all that a command prints, which must have the given parts and never the external id.
func (a *accounts) run(code exitCode, command string, parts ...string) string {
	a.t.Helper()
	a.ResetRequests()
	var stdout, stderr strings.Builder
	got := execute(a.t.Context(), terminal.NewConsole(&stdout, &stderr), strings.Fields(command))
	output := stdout.String() + stderr.String()
	lacks := func(part string) bool { return !strings.Contains(output, part) }
	if got != code || slices.ContainsFunc(parts, lacks) || !lacks(secretID) {
		a.t.Fatalf("%s exits %d, want %d and %q:\n%s", command, got, code, parts, output)
	}
	return output
}

func (a *accounts) expectTables(glue *awstest.Glue, want ...string) {
	a.t.Helper()
	if got := glue.Tables(); !slices.Equal(got, want) {
		a.t.Errorf("the catalog has %v, want %v", got, want)
	}
}

// expectSigner checks the last command's requests, but for those that fetch the config file and credentials.
func (a *accounts) expectSigner(service string, want awstest.Signer) {
	a.t.Helper()
	requests := slices.DeleteFunc(a.Requests(), func(r awstest.Request) bool { return r.Service != service || r.Bucket == "ops" })
	if len(requests) == 0 {
		a.t.Errorf("there was no request to %s", service)
	}
	for _, r := range requests {
		if r.Signer != want {
			a.t.Errorf("%v was signed by %v, want %v", r, r.Signer, want)
		}
	}
}

// mend runs the commands that a check prints.
func (a *accounts) mend(check string, problems int) {
	a.t.Helper()
	var d struct {
		Results []struct{ Problem struct{ Command []string } }
	}
	output := a.run(exitDrift, check+" --json")
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&d); err != nil || len(d.Results) != problems {
		a.t.Fatalf("want %d problems (%v): %s", problems, err, output)
	}
	for _, r := range d.Results {
		a.run(exitDone, strings.Join(r.Problem.Command[1:], " "))
	}
	a.run(exitDone, check)
}

func TestEachTableIsPublishedByItsOwnRole(t *testing.T) {
	a := newAccounts(t, "s3://eu/orders", "s3://eu/more", "s3://us/orders", "s3://home/orders")
	a.run(exitDone, "sync -r --dry-run")
	a.run(exitDone, "sync -r --region "+awstest.Region)
	a.expectTables(a.eu, "db.more", "db.orders")
	a.expectTables(a.us, "db.orders")
	a.expectTables(a.Glue, "db.orders")
	for _, r := range a.Requests() {
		if r.Service == "s3" && r.Signer != bucketSigners[r.Bucket] {
			t.Errorf("%v was signed by %v", r, r.Signer)
		}
	}
	if asked := a.Requests("AssumeRole", "GetCallerIdentity"); len(asked) != 2 {
		t.Errorf("two roles took %v", asked)
	}
	a.run(exitDone, "status -r --check", "4 healthy")
	a.run(exitFailed, "status glue:db.orders", "several catalogs")
}

func TestEveryCommandTakesTheRole(t *testing.T) {
	a, eu := newAccounts(t, "s3://eu/orders"), bucketSigners["eu"]
	a.configure(`{database: db, role-arn: "` + euRole + `", external-id: ` + secretID + `, region: eu-west-1}`)
	for _, command := range []string{
		"sync s3://eu/orders --catalog athena", "status s3://eu -r", "status s3://eu -r --check", "verify glue:db.orders --files",
		"vacuum s3://eu/orders --retain 0 --force --dry-run", "rename s3://eu/orders --table other", "prune s3://eu --database db",
		"unpublish s3://eu -r",
	} {
		a.run(exitDone, command)
		a.expectSigner("s3", eu)
		a.expectSigner("glue", eu)
	}
	a.expectTables(a.eu)
	for _, command := range []string{"inspect s3://eu/orders", "history s3://eu/orders", "ddl s3://eu/orders", "checkpoint s3://eu/orders"} {
		a.run(exitDone, command)
		a.expectSigner("s3", eu)
	}

	a.run(exitDone, "sync s3://eu/orders")
	a.Athena.Script(func(string) awstest.Outcome { return awstest.Outcome{Rows: [][]string{{"0"}}} })
	a.run(exitDrift, "verify s3://eu/orders --query", "0 in Athena")
	a.expectSigner("athena", eu)

	a.DynamoDB.CreateTable("delta_log")
	// The file that version 4 needs was removed when the fixture was written, which is past any retention.
	a.run(exitDone, "restore s3://eu/orders --version 4 --force "+
		"--dynamodb-table delta_log --writers-stopped --catalog-region eu-west-1")
	a.expectSigner("dynamodb", eu)
}

func TestTheCatalogCanHaveItsOwnRoleAndRegion(t *testing.T) {
	for flags, want := range map[string]awstest.Signer{
		"--catalog-role-arn none":      {Region: "eu-west-1"},
		"--catalog-region eu-north-1":  {Role: euRole, Region: "eu-north-1"},
		"--catalog-role-arn " + usRole: {Role: usRole, Region: "eu-west-1"},
	} {
		a := newAccounts(t, "s3://eu/orders")
		a.run(exitDone, "sync s3://eu/orders "+flags)
		a.expectSigner("s3", bucketSigners["eu"])
		a.expectSigner("glue", want)
		a.expectTables(a.GlueIn(want.Account(), want.Region), "db.orders")
	}
}

func TestARoleThatIsDeniedFailsOnlyItsTables(t *testing.T) {
	a := newAccounts(t, "s3://eu/orders", "s3://us/orders")
	a.STS.AddRole(euRole, "another")
	a.run(exitFailed, "sync s3://eu/orders s3://us/orders",
		"s3://eu/orders: ", "cannot assume the role "+euRole, "allow sts:AssumeRole", "must also trust", "external id")
	a.expectTables(a.us, "db.orders")
	a.run(exitFailed, "status s3://eu/orders s3://us/orders --check", "1 healthy", "1 unreadable")
}

func TestOneCatalogReachedTwoWaysHasOneOfEachName(t *testing.T) {
	a := newAccounts(t, "s3://home/a/orders", "s3://home/b/orders")
	a.configure(`rules: [{match: s3://home/a}, {match: s3://home/b, role-arn: "` + homeRole + `", region: us-east-1}]`)
	a.run(exitRefused, "sync -r --dry-run", "would get the name default.orders first")
	a.run(exitRefused, "sync -r")
	a.run(exitDone, "status glue:default.orders")
	a.run(exitDrift, "status s3://home -r --check", "2 tables: 1 healthy")

	a.S3.Delete(a.S3.URLs("s3://home/a/")...)
	a.run(exitDone, "prune s3://home --database default", "Dropped 1 of 1 ")
}

func TestATableKeepsToItsCatalogWhenItsRuleChanges(t *testing.T) {
	a := newAccounts(t, "s3://open/orders")
	for i, step := range []struct{ settings, refusal string }{
		{"", ""},
		{"role-arn: " + usRole, "published in account " + awstest.Account + ", not 222222222222"},
		{"role-arn: " + homeRole, ""},
		{"", ""},
		{"region: eu-west-1", "published in us-east-1, not eu-west-1"},
		{"region: eu-west-1\ncatalog-region: us-east-1", ""},
		{"role-arn: " + usRole + "\ncatalog-role-arn: none", ""},
	} {
		a.configure(step.settings)
		if step.refusal == "" {
			a.run(exitDone, "sync s3://open/orders")
			continue
		}
		for _, command := range []string{"sync", "vacuum --retain 0 --force", "unpublish", "rename --table other"} {
			a.run(exitRefused, command+" s3://open/orders", step.refusal)
			if writes := a.Writes(); len(writes) > 0 {
				t.Errorf("step %d: %s made %v", i, command, writes)
			}
		}
		a.run(exitFailed, "status s3://open/orders --check", step.refusal)
	}
	a.expectTables(a.Glue, "default.orders")

	a.run(exitDone, "unpublish s3://open/orders")
	a.configure("role-arn: " + usRole)
	a.run(exitDone, "sync s3://open/orders")
	a.configure("")
	a.run(exitRefused, "sync s3://open/orders", "published in account 222222222222, not "+awstest.Account)
	a.expectTables(a.Glue)
	a.expectTables(a.us, "default.orders")
}

func TestTheRemediesOfACheckWorkInEachAccount(t *testing.T) {
	a := newAccounts(t, "s3://eu/orders", "s3://us/orders")
	a.run(exitDone, "sync s3://eu s3://us -r")
	a.eu.DropTable("db", "orders")
	a.S3.Delete(a.S3.URLs("s3://us/")...)
	a.S3.Put("s3://us/kept/_delta_log/00000000000000000000.json", []byte(emptyTable))
	a.load("s3://eu/new") // It has the id of the one that has gone, but no catalog table can follow it there.
	a.mend("status s3://eu s3://us -r --check", 4)
	a.expectTables(a.eu, "db.new", "db.orders")
	a.expectTables(a.us, "db.kept")

	t.Setenv("DELTASYNC_CONFIG", "")
	a.eu.DropTable("db", "new")
	a.run(exitDrift, "status s3://eu/new --check --region eu-west-1 --role-arn "+euRole+" --external-id "+secretID,
		"--role-arn "+euRole, "add your --external-id")
}

func TestAdoptionSearchesTheTablesOwnCatalog(t *testing.T) {
	a := newAccounts(t, "s3://eu/orders", "s3://us/orders")
	a.run(exitDone, "sync s3://eu/orders --table by_hand")
	a.run(exitDone, "unpublish s3://eu/orders --table by_hand --keep-table")
	a.run(exitDone, "sync s3://us s3://eu -r --adopt", "1 adopted", "1 new")
	a.expectTables(a.eu, "db.by_hand")
	a.expectTables(a.us, "db.orders")
}

func TestAMoveReachesEachFolderByItsOwnRole(t *testing.T) {
	a := newAccounts(t, "s3://eu/orders")
	a.run(exitDone, "sync s3://eu/orders")
	a.load("s3://us/orders")
	a.run(exitFailed, "move s3://eu/orders s3://us/orders", "published in another catalog")

	a.configure(strings.Replace(threeBuckets, "s3://us,", `s3://us, catalog-role-arn: "`+euRole2+`", catalog-region: eu-west-1,`, 1))
	a.run(exitDone, "move s3://eu/orders s3://us/orders")
	if table, _ := a.eu.Table("db", "orders"); !strings.HasPrefix(table.StorageDescriptor.Location, "s3://us/") {
		t.Errorf("the table is at %s", table.StorageDescriptor.Location)
	}
	a.run(exitDone, "verify s3://us/orders")
}

func TestASearchListsEachFolderByItsOwnRole(t *testing.T) {
	a := newAccounts(t, "s3://open/a/orders", "s3://open/b/orders")
	a.configure(`rules: [{match: "**/never"}, {match: s3://open/a, role-arn: "` + euRole2 + `"}, {match: s3://open, role-arn: "` + usRole + `"}]`)
	a.run(exitDone, "sync s3://open -r")
	for _, r := range a.Requests() {
		if want := map[bool]string{true: euRole2, false: usRole}[strings.HasPrefix(r.Key, "a/")]; r.Bucket == "open" && r.Signer.Role != want {
			t.Errorf("%v was signed by %q", r, r.Signer.Role)
		}
	}
}

func TestACloneInAnotherAccount(t *testing.T) {
	a := newAccounts(t, "s3://eu/orders")
	const first = "/_delta_log/00000000000000000000.json"
	commit, _ := a.S3.Get("s3://eu/orders" + first)
	a.S3.Put("s3://us/clone"+first, []byte(strings.ReplaceAll(string(commit), `"path":"`, `"path":"s3://eu/orders/`)))
	// No log can have its source's role read for it.
	a.run(exitFailed, "sync s3://us/clone", "allow s3:GetObject on arn:aws:s3:::eu/orders/")

	a.Intercept(nil)
	a.run(exitDone, "sync s3://us/clone")
	a.run(exitDone, "sync s3://eu/orders")
	a.run(exitDone, "vacuum s3://eu/orders --retain 0 --force", "for the clone s3://us/clone")
	a.run(exitDone, "verify s3://us/clone --files")

	a.STS.AddRole(usRole, "another")
	a.run(exitRefused, "vacuum s3://eu/orders --retain 0 --force", "a shallow clone may need its files", usRole)
	a.Intercept(awstest.Always(awstest.Fault{Code: "RegionDisabledException", Status: 403}, "AssumeRole"))
	a.run(exitFailed, "vacuum s3://eu/orders --retain 0 --force", "cannot assume the role")
}

func TestAVacuumSearchesTheOnlyCatalogThatRulesName(t *testing.T) {
	for _, source := range []string{"", ", {match: s3://open, catalog: file}"} {
		a := newAccounts(t, "s3://open/orders")
		a.configure(`rules: [{match: s3://us, role-arn: "` + usRole + `"}` + source + `]`)
		const first = "/_delta_log/00000000000000000000.json"
		commit, _ := a.S3.Get("s3://open/orders" + first)
		a.S3.Put("s3://us/clone"+first, []byte(strings.ReplaceAll(string(commit), `"path":"`, `"path":"s3://open/orders/`)))
		a.run(exitDone, "sync s3://us/clone")
		a.run(exitDone, "vacuum s3://open/orders --retain 0 --force", "for the clone s3://us/clone")
		a.run(exitDone, "verify s3://us/clone --files")
	}
}

func TestAFirstSyncThatMadeItsTableKeepsToItsCatalog(t *testing.T) {
	const asUS = "role-arn: " + usRole
	for _, change := range []struct{ before, after, refusal string }{
		{"", asUS, "partly published in account " + awstest.Account + ", not 222222222222"},
		{asUS, "", "partly published in account 222222222222, not " + awstest.Account},
		{"", "region: eu-west-1", "partly published in us-east-1, not eu-west-1"},
		{"", "region: eu-west-1\ntable: other", "partly published in us-east-1, not eu-west-1"},
	} {
		a := newAccounts(t, "s3://open/orders")
		a.configure(change.before)
		a.Intercept(awstest.Always(awstest.Fault{Code: "AccessDeniedException"}, "BatchCreatePartition", "DeleteTable"))
		a.run(exitFailed, "sync s3://open/orders")
		a.Intercept(nil)
		a.configure(change.after)
		a.run(exitRefused, "sync s3://open/orders", change.refusal, "unpublish it there first")

		a.configure(change.before)
		a.run(exitDone, "unpublish s3://open/orders")
		a.expectTables(a.Glue)
		a.expectTables(a.us)
		a.configure(change.after)
		a.run(exitDone, "sync s3://open/orders")
	}
}

func TestAFirstSyncThatMadeNoTableBindsNoCatalog(t *testing.T) {
	a := newAccounts(t, "s3://open/orders")
	a.configure("region: eu-west-1")
	a.Intercept(awstest.Always(awstest.Fault{Code: "AccessDeniedException"}, "CreateTable"))
	a.run(exitFailed, "sync s3://open/orders")
	a.Intercept(nil)
	a.configure("role-arn: " + usRole)
	a.run(exitDone, "sync s3://open/orders")
	a.expectTables(a.us, "default.orders")
}

func TestHistoryTakesARoleFromVariablesWhateverTheConfigFile(t *testing.T) {
	a := newAccounts(t, "s3://eu/orders")
	a.configure("broken")
	t.Setenv("DELTASYNC_ROLE_ARN", "eu")
	a.run(exitUsage, "history s3://eu/orders", "DELTASYNC_ROLE_ARN", "is not a role's ARN")
	t.Setenv("DELTASYNC_ROLE_ARN", euRole)
	t.Setenv("DELTASYNC_EXTERNAL_ID", secretID)
	a.run(exitDone, "history s3://eu/orders")
}

func TestRegionsAloneNeedNoSTS(t *testing.T) {
	a := newAccounts(t, "s3://open/a/orders", "s3://open/b/orders")
	a.configure("rules: [{match: s3://open/a}, {match: s3://open/b, catalog-region: eu-west-1}]")
	for _, command := range []string{"sync -r --dry-run", "sync -r", "status -r --check"} {
		a.run(exitDone, command)
		if asked := a.Requests("GetCallerIdentity"); len(asked) > 0 {
			t.Errorf("%s made %v", command, asked)
		}
	}
	a.expectTables(a.GlueIn(awstest.Account, "eu-west-1"), "default.orders")
}
