package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

// account is a bucket and a catalog, whose Athena gives every query the rows of publishHistory.
type account struct {
	*testing.T
	*awstest.Server
}

func newAccount(t *testing.T) account {
	a := account{t, awstest.New(t)}
	a.Server.Setenv(t)
	a.S3.CreateBucket("lake", awstest.Bucket{})
	a.onDrop(func(string) awstest.Outcome { return awstest.Outcome{Rows: [][]string{}} })
	return a
}

// onDrop decides what DROP TABLE does, given the Delta table's URL.
func (a account) onDrop(drop func(root string) awstest.Outcome) {
	a.Athena.Script(func(statement string) awstest.Outcome {
		switch {
		case strings.HasPrefix(statement, "SELECT"):
			return awstest.Outcome{Rows: [][]string{{"2, 3"}}}
		case strings.HasPrefix(statement, "DROP TABLE"):
			root, _, _ := strings.Cut(a.S3.URLs("s3://lake/" + namePrefix)[0], "/_delta_log/")
			return drop(root)
		}
		return awstest.Outcome{}
	})
}

func (a account) run(ctx context.Context, wantCode int, args ...string) (output string) {
	a.Helper()
	var out strings.Builder
	args = append([]string{"--bucket", "lake", "--database", "sales", "--testdata", "../testdata"}, args...)
	if code := run(ctx, args, &out, &out); code != wantCode {
		a.Fatalf("exit code %d, want %d:\n%s", code, wantCode, &out)
	}
	return out.String()
}

func (a account) wantOutput(output string, patterns ...string) {
	a.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			a.Errorf("the output lacks %s:\n%s", pattern, output)
		}
	}
}

func (a account) wantLeft(want ...string) {
	a.Helper()
	if got := slices.Concat(a.S3.URLs("s3://"), a.Glue.Databases(), a.Glue.Tables()); !slices.Equal(got, want) {
		a.Errorf("left %q, want %q", got, want)
	}
}

func runID(output string) string {
	return regexp.MustCompile(`--clean (\w+)`).FindStringSubmatch(output)[1]
}

func TestTellsWhatTheServicesDo(t *testing.T) {
	a := newAccount(t)
	output := a.run(t.Context(), exitOK, "--only", "s3/,glue/stale,glue/index,glue/old,ddl/locations,native/drop")
	a.wantOutput(output,
		`ok +s3/conditional-put`, `ok +s3/conditional-delete`, `ok +s3/odd-keys`, `ok +glue/stale-update`,
		`ok +glue/index-null.*\n +the NULL was rejected`, `ok +native/drop.*\n +it ran`,
		`no +s3/delete-missing.*\n +it gives status 404`, `no +ddl/locations`,
		`no +glue/old-keys.*\n.*number of partition keys`, `9 checks: 6 ok, 3 no`,
	)
	a.wantLeft()
}

func TestWritesOnlyUnderItsOwnNames(t *testing.T) {
	a := newAccount(t)
	const theirs = namePrefix + "20260101_aaaaaaaa" // Another run's.
	a.S3.Put("s3://lake/tmp/"+theirs+"/x", nil)
	a.S3.Put("s3://lake/tmp/x", nil)
	a.Glue.PutTable("sales", awstest.Table{Name: theirs + "_x"})
	a.Athena.Script(func(string) awstest.Outcome { return awstest.Outcome{Rows: [][]string{{"wrong"}}} })

	output := a.run(t.Context(), exitFailed, "--bucket", " s3://lake/tmp/", "--database", "Sales")
	a.wantOutput(output, `FAILED +symlink/rows.*\n +order_id gives "wrong", not "10, 11`)
	a.wantLeft("s3://lake/tmp/"+theirs+"/x", "s3://lake/tmp/x", "sales", "sales."+theirs+"_x")
	own := namePrefix + runID(output)
	for _, r := range a.Writes() {
		keys := r.Keys
		if r.Service == "s3" && keys == nil {
			keys = []string{r.Key}
		}
		outside := slices.ContainsFunc(keys, func(key string) bool { return !strings.HasPrefix(key, "tmp/"+own+"/") })
		if outside || r.Service == "glue" && !strings.HasPrefix(r.Table, own+"_") {
			t.Errorf("wrote with %v", r)
		}
	}
	for _, query := range a.Athena.Queries() {
		aboutOwn := query.Statement == "SELECT 1" || strings.Contains(query.Statement, own+"_")
		if !aboutOwn || query.OutputLocation != "s3://lake/tmp/"+own+"/results/" {
			t.Errorf("ran %+v", query)
		}
	}
}

func TestAHarmfulStatementFails(t *testing.T) {
	for want, harm := range map[string]func(a account, root string){
		"data/2.parquet was deleted or changed": func(a account, root string) { a.S3.Delete(root + "/data/2.parquet") },
		"data/9.parquet was added":              func(a account, root string) { a.S3.Put(root+"/data/9.parquet", nil) },
	} {
		a := newAccount(t)
		a.onDrop(func(root string) awstest.Outcome {
			harm(a, root)
			return awstest.Outcome{Fail: "it failed halfway"}
		})
		a.wantOutput(a.run(t.Context(), exitFailed, "--only", "native/drop"), `FAILED +native/drop.*\n +`+want)
		a.wantLeft()
	}
}

func TestAMissingPermissionIsNoAnswer(t *testing.T) {
	a := newAccount(t)
	a.onDrop(func(string) awstest.Outcome {
		return awstest.Outcome{Fail: "Insufficient Lake Formation permission(s)"}
	})
	a.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
		if r.Operation == "UpdateTable" {
			return awstest.Denied(r)
		}
		return awstest.Fault{}
	})
	output := a.run(t.Context(), exitFailed, "--only", "native/drop,glue/old-keys")
	a.wantOutput(output, `ERROR +native/drop`, `ERROR +glue/old-keys.*\n.*allow glue:UpdateTable`)
	a.wantLeft()
}

func TestASyntaxErrorIsNoAnswer(t *testing.T) {
	a := newAccount(t)
	a.onDrop(func(string) awstest.Outcome { return awstest.Outcome{Fail: "line 1:6: mismatched input 'x'"} })
	a.wantOutput(a.run(t.Context(), exitFailed, "--only", "native/drop"), `ERROR +native/drop.*\n.*not understood`)
}

func TestCleansUpAfterAnInterruptAtAnyPoint(t *testing.T) {
	for _, operation := range []string{"PutObject", "CreateDatabase", "StartQueryExecution", "CreateTable"} {
		a := newAccount(t)
		ctx, interrupt := context.WithCancel(t.Context())
		a.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
			if r.Operation == operation {
				interrupt()
			}
			return awstest.Fault{}
		})
		a.wantOutput(a.run(ctx, exitInterrupted, "--only", "symlink/"), "Removed all")
		a.wantLeft()
	}
}

func TestCleansUpAfterAFailedStart(t *testing.T) {
	a := newAccount(t)
	a.wantOutput(a.run(t.Context(), exitFailed, "--workgroup", "none"), "cannot start.*--workgroup")
	a.wantLeft()
	a.ResetRequests()
	a.wantOutput(a.run(t.Context(), exitFailed, "--bucket", "missing"), `there is no bucket "missing"`)
	if writes := a.Writes(); len(writes) > 0 {
		t.Errorf("wrote with %v", writes)
	}
}

func TestALaterRunRemovesWhatWasLeft(t *testing.T) {
	a := newAccount(t)
	a.Intercept(awstest.Always(awstest.Fault{Code: "AccessDeniedException"}, "DeleteTable"))
	output := a.run(t.Context(), exitFailed, "--only", "native/drop")
	a.wantOutput(output, "not everything was removed.*glue:DeleteTable")
	a.Intercept(nil)
	a.wantOutput(a.run(t.Context(), exitFailed, "--clean", runID(output), "--bucket", "lake/other"), "is not in s3://")

	a.Glue.PutTable("sales", awstest.Table{Name: "theirs"})
	a.wantOutput(a.run(t.Context(), exitFailed, "--clean", runID(output)), "holds the table sales.theirs")
	a.wantLeft("sales", "sales.theirs")
	a.Glue.DropTable("sales", "theirs")
	a.run(t.Context(), exitOK, "--clean", runID(output))
	a.wantLeft()
}

func TestKeepsAnEmptyDatabaseThatItDidNotCreate(t *testing.T) {
	a := newAccount(t)
	a.Glue.CreateDatabase("sales")
	a.run(t.Context(), exitOK, "--only", "s3/odd-keys")
	a.wantLeft("sales")
}

func TestBadUsageMakesNoRequest(t *testing.T) {
	a := newAccount(t)
	for want, args := range map[string][]string{
		"name a bucket and a database": {"--bucket", ""},
		"is not a bucket":              {"--bucket", "lake/../x"},
		"is not a database":            {"--database", `a"; DROP`},
		`"" is not the ID`:             {"--clean", ""},
		`"2026" is not the ID`:         {"--clean", "2026"},
		"no check's name":              {"--only", "hudi"},
		"is not a flag":                {"iceberg"},
	} {
		a.wantOutput(a.run(t.Context(), exitUsage, args...), want)
	}
	a.wantOutput(a.run(t.Context(), exitOK, "--list", "--bucket", ""), `symlink/drop +DROP TABLE`)
	if requests := a.Requests(); len(requests) > 0 {
		t.Errorf("made %v", requests)
	}
}
