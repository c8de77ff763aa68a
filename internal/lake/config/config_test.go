package config_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const fileURL = "s3://ops/c.yaml"

type given map[string]string

func (g given) getenv(name string) string { return g[name] }

// load reads a file from S3. Names that start with DELTASYNC_ are variables, and the rest flags.
func load(file string, more given) (*config.Config, error) {
	store := memstore.New()
	if _, err := store.Put(context.Background(), fileURL, []byte(file), storage.PutOptions{}); err != nil {
		return nil, err
	}
	getenv := func(name string) string {
		if name == "DELTASYNC_CONFIG" {
			return fileURL
		}
		return more[name]
	}
	return config.Read(context.Background(), func(string, config.Access) storage.Store { return store }, more, getenv)
}

func mustLoad(t *testing.T, file string, more given) *config.Config {
	t.Helper()
	c, err := load(file, more)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// describe says in a line what becomes of a table.
func describe(c *config.Config, url string) string {
	table, err := c.Resolve(url)
	if err != nil {
		return err.Error()
	}
	var jobs []string
	for _, job := range table.Jobs {
		o := job.Options
		text := strings.TrimSpace(fmt.Sprintf("%s.%s %s", o.Database, o.Table, o.Format))
		if o.Materialize {
			text += " materialize"
		}
		if o.StopMaterializing {
			text += " stop-materializing"
		}
		jobs = append(jobs, text)
	}
	if table.Skip != "" {
		jobs = append(jobs, table.Skip)
	}
	return strings.Join(jobs, "; ")
}

const lake = `database: misc
rules:
  - exclude: [s3://lake/tmp, "**/*_backup"]
  - match: s3://lake/gold/{table}
    database: gold
    materialize: yes
    targets:
      - format: symlink
      - format: native
        table: "{table}_native"
        materialize: no
  - match: s3://lake/teams/{team}/**/{table}
    database: team_{team}
  - match: s3://lake/{database}/{table}
  - match: s3a://archive/2024/
`

func TestResolve(t *testing.T) {
	for name, test := range map[string]struct {
		file      string
		given     given
		url, want string
	}{
		"nothing set stays unset":   {"", nil, "s3://b/t", "."},
		"file":                      {"database: f", nil, "s3://b/t", "f."},
		"variable over file":        {"database: f", given{"DELTASYNC_DATABASE": "v"}, "s3://b/t", "v."},
		"flag over variable":        {"database: f", given{"DELTASYNC_DATABASE": "v", "database": "G"}, "s3://b/t", "g."},
		"empty variable is unset":   {"database: f", given{"DELTASYNC_DATABASE": " "}, "s3://b/t", "f."},
		"false flag over true file": {"materialize: true", given{"materialize": "false"}, "s3://b/t", ". stop-materializing"},
		"true flag over false file": {"materialize: false", given{"materialize": "true"}, "s3://b/t", ". materialize"},
		"false variable":            {"", given{"DELTASYNC_MATERIALIZE": "false"}, "s3://b/t", ". stop-materializing"},
		"key against AES256": {"sse-s3: true", given{"kms-key-id": "alias/k"}, "s3://b/t",
			"s3://ops/c.yaml:1: sse-s3 cannot go with the KMS key from --kms-key-id; keep the one that the bucket requires"},
		"template in a flag": {"", given{"table": "{table}_v2"}, "s3://b/My T", ".my_t_v2"},
		"bare placeholder":   {"table: {table}", nil, "s3://b/T", ".t"},

		"placeholders become Hive names": {lake, nil, "s3://lake/Sales-EU/Größe 1", "sales_eu.gr__e_1"},
		"first rule wins":                {lake, nil, "s3://lake/gold/kpi", "gold.kpi symlink materialize; gold.kpi_native native stop-materializing"},
		"any depth":                      {lake, nil, "s3://lake/teams/ads/a/b/clicks", "team_ads.clicks"},
		"no depth":                       {lake, nil, "s3://lake/teams/ads/clicks", "team_ads.clicks"},
		"plain folder":                   {lake, nil, "s3://archive/2024/q1/t", "misc."},
		"plain table":                    {lake, nil, "s3://archive/2024", "misc."},
		"folder is not a prefix":         {lake, nil, "s3://lake/tmp2/t", "tmp2.t"},
		"excluded folder":                {lake, nil, "s3://lake/tmp/t", "misc.; excluded by s3://ops/c.yaml:3"},
		"excluded anywhere":              {lake, nil, "s3://lake/gold/kpi_backup", "misc.; excluded by s3://ops/c.yaml:3"},
		"too deep for any rule":          {lake, nil, "s3://lake/a/b/c", "misc.; no rule in s3://ops/c.yaml matches it"},
		"only excludes":                  {"rules: [exclude: s3://b/tmp]", nil, "s3://b/t", "."},
		"variable over placeholder":      {lake, given{"DELTASYNC_DATABASE": "v"}, "s3://lake/a/b", "v.b"},
		"top level uses a placeholder":   {"database: p_{database}\nrules:\n- match: s3://b/{database}/*", nil, "s3://b/d/t", "p_d."},
		"and is unset outside the rules": {"database: p_{database}\nrules:\n- match: s3://b/{database}/*", nil, "s3://c/t", ".; no rule in s3://ops/c.yaml matches it"},
		"placeholders within a segment":  {"rules:\n- match: s3://b/env={database}/{table}.delta", nil, "s3://b/env=prod/a.b.delta", "prod.a_b"},
		"decomposed accent in the key":   {"rules:\n- {match: s3://b/é, database: d}", nil, "s3://b/e\u0301/t", "d."},
		"merge key":                      {"rules:\n- &r {match: s3://b/a, database: d, materialize: on}\n- {<<: *r, match: s3://b/c, database: e}", nil, "s3://b/c", "e. materialize"},

		"format picks a target":           {lake, given{"format": "native"}, "s3://lake/gold/kpi", "gold.kpi_native native stop-materializing"},
		"format overrides a lone target":  {lake, given{"format": "native"}, "s3://lake/a/b", "a.b native"},
		"database applies to all targets": {lake, given{"database": "x"}, "s3://lake/gold/kpi", "x.kpi symlink materialize; x.kpi_native native stop-materializing"},
		"table and format":                {lake, given{"table": "x", "format": "symlink"}, "s3://lake/gold/kpi", "gold.x symlink materialize"},
		"table picks among one format":    {twins, given{"table": "t_b", "format": "native"}, "s3://b/t", "d.t_b native materialize"},
		"table that no target has":        {twins, given{"table": "x", "format": "native"}, "s3://b/t", "d.x native"},
		"table against two targets": {lake, given{"table": "x"}, "s3://lake/gold/kpi",
			"--table: the rule at s3://ops/c.yaml:4 gives s3://lake/gold/kpi several targets, which cannot share a name; pick one with --format"},
		"unknown placeholder in a variable": {"", given{"DELTASYNC_TABLE": "{tabel}"}, "s3://b/t",
			"DELTASYNC_TABLE: no rule gives {tabel} for s3://b/t; did you mean {table}?"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := describe(mustLoad(t, test.file, test.given), test.url); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestEverySettingHasOneName(t *testing.T) {
	values := given{
		"database": "d", "table": "t", "catalog": "Athena", "format": "symlink", "strict": "true", "adopt": "yes", "materialize": "1",
		"on-refusal": "withdraw", "grace": "2d", "catalog-id": "012345678901", "kms-key-id": "alias/lake", "workgroup": "etl", "output-location": "s3://r/x/",
		"sse-s3": "false", "bucket-owner-full-control": "true", "requester-pays": "on", "trust-log": "true", "dynamodb-table": "delta_log",
		"role-arn": "arn:aws:iam::111111111111:role/a", "external-id": "id-a", "region": "eu-west-1",
		"catalog-role-arn": "arn:aws:iam::222222222222:role/b", "catalog-external-id": "id-b", "catalog-region": "eu-north-1",
	}
	want := []config.Job{{
		Options: sync.Options{
			Target: sync.Target{Catalog: plan.Athena, CatalogID: "012345678901", Database: "d", Table: "t", Format: ddl.Symlink},
			Strict: true, Adopt: true, Materialize: true, TrustLog: true, OnRefusal: plan.Withdraw, Grace: 48 * time.Hour,
		},
		Access: config.Access{
			S3:        storage.S3Options{KMSKeyID: "alias/lake", BucketOwnerFullControl: true, RequesterPays: true},
			WorkGroup: "etl", OutputLocation: "s3://r/x/", DynamoDBTable: "delta_log",
			Bucket:  awsconfig.Identity{Role: awsconfig.Role{ARN: values["role-arn"], ExternalID: "id-a"}, Region: "eu-west-1"},
			Catalog: awsconfig.Identity{Role: awsconfig.Role{ARN: values["catalog-role-arn"], ExternalID: "id-b"}, Region: "eu-north-1"},
		},
	}}
	file, variables := "", given{}
	for _, s := range config.Settings {
		if s.Name != "config" {
			file += s.Name + ": " + values[s.Name] + "\n"
			variables[s.Variable()] = values[s.Name]
		}
	}
	values["DELTASYNC_REGION"] = values["region"] // --region is only a default.
	for source, c := range map[string]*config.Config{"flags": mustLoad(t, "", values), "variables": mustLoad(t, "", variables), "file": mustLoad(t, file, nil)} {
		table, err := c.Resolve("s3://b/x")
		if diff := cmp.Diff(want, table.Jobs); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", source, err, diff)
		}
	}
}

func TestNoGraceIsNotTheDefault(t *testing.T) {
	table, err := mustLoad(t, "grace: 0", nil).Resolve("s3://b/t")
	if grace := table.Jobs[0].Options.Grace; err != nil || grace <= 0 || grace > time.Millisecond {
		t.Errorf("grace is %v, error %v", grace, err)
	}
}

func TestSearching(t *testing.T) {
	c := mustLoad(t, lake+"  - match: s3://lake/_managed/*\n", nil)
	for folder, want := range map[string]bool{
		"s3://lake": true, "s3://lake/sales": true, "s3://lake/teams/a/b/c": true, "s3://archive": true, "s3://archive/2024/x": true,
		"s3://lake/tmp": false, "s3://lake/sales/files": false, "s3://archive/2023": false, "s3://lake2": false,
	} {
		if got := c.ServesBelow(folder); got != want {
			t.Errorf("ServesBelow(%s) = %v", folder, got)
		}
	}
	for name, test := range map[string]struct{ got, want []string }{
		"all":              {c.Roots(), []string{"s3://archive/2024", "s3://lake", "s3://lake/_managed"}},
		"above a rule":     {c.RootsWithin("s3://archive"), []string{"s3://archive/2024"}},
		"inside a rule":    {c.RootsWithin("s3://lake/sales"), []string{"s3://lake/sales"}},
		"outside them all": {c.RootsWithin("s3://other"), nil},
		"without rules":    {mustLoad(t, "", nil).RootsWithin("s3://b"), []string{"s3://b"}},
	} {
		if diff := cmp.Diff(test.want, test.got); diff != "" {
			t.Errorf("roots, %s: %s", name, diff)
		}
	}
}

func TestAccessOfAFolder(t *testing.T) {
	c := mustLoad(t, "sse-s3: true\nrules:\n- match: s3://own/*\n- {match: s3://paid/a/*, requester-pays: true}", nil)
	for folder, paid := range map[string]bool{"s3://own": false, "s3://other": false, "s3://paid": true, "s3://paid/a/t": true} {
		if got := c.Access(folder).S3; got != (storage.S3Options{SSES3: true, RequesterPays: paid}) {
			t.Errorf("%s is reached with %+v", folder, got)
		}
	}
}

func TestLocalPathsStartAtTheFile(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "a {b}")
	file := filepath.Join(folder, "c.yaml")
	if err := errors.Join(os.Mkdir(folder, 0o755), os.WriteFile(file, []byte("rules:\n- match: ./lake/{database}/{table}\n"), 0o644)); err != nil {
		t.Fatal(err)
	}
	local := func(string, config.Access) storage.Store { return storage.Local{} }
	c, err := config.Read(t.Context(), local, given{"config": file}, given{}.getenv)
	if err != nil {
		t.Fatal(err)
	}
	url, _ := storage.ParseURL(filepath.Join(folder, "lake", "d", "t"))
	if got := describe(c, url); got != "d.t" {
		t.Errorf("got %s", got)
	}
	_, err = config.Read(t.Context(), local, given{"config": file + "x"}, given{}.getenv)
	if mistake, ok := errors.AsType[*config.Error](err); !ok || mistake.Place != "--config" {
		t.Errorf("a missing file gives %v", err)
	}
}

const twins = `rules:
- match: s3://b/{table}
  database: d
  targets: [{format: native, table: "{table}_a"}, {format: native, table: "{table}_b", materialize: true}]`
