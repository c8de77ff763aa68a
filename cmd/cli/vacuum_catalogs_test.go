package main

import (
	"strings"
	"testing"
)

func TestAVacuumSearchesEveryCatalogThatSettingsName(t *testing.T) {
	const other, third = `catalog-id: "222222222222"`, `catalog-id: "333333333333"`
	for name, test := range map[string]struct{ rules, vacuumsID string }{
		"a rule's":           {rules: `rules: [{match: s3://far, ` + other + `}, {match: s3://open}]`},
		"a target's":         {rules: `rules: [{match: s3://far, targets: [{` + other + `}]}, {match: s3://open}]`},
		"the top's":          {rules: `{` + other + `, rules: [{match: s3://open, ` + third + `}]}`},
		"the default":        {rules: `rules: [{match: s3://far}, {match: s3://open, ` + other + `}]`},
		"beside a file":      {rules: `rules: [{match: s3://far}, {match: s3://open, catalog: file}]`},
		"beside a role":      {rules: `rules: [{match: s3://far, ` + other + `}, {match: s3://open, role-arn: "` + homeRole + `"}]`},
		"an overridden rule": {`rules: [{match: s3://far, ` + other + `}, {match: s3://open}]`, "333333333333"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccounts(t, "s3://open/orders")
			a.configure(test.rules)
			const first = "/_delta_log/00000000000000000000.json"
			commit, _ := a.S3.Get("s3://open/orders" + first)
			a.S3.Put("s3://far/clone"+first, []byte(strings.ReplaceAll(string(commit), `"path":"`, `"path":"s3://open/orders/`)))
			a.run(exitDone, "sync s3://far/clone")
			a.run(exitDone, "sync s3://open/orders")
			t.Setenv("DELTASYNC_CATALOG_ID", test.vacuumsID)
			a.run(exitDone, "vacuum s3://open/orders --retain 0 --force", "for the clone s3://far/clone")
			t.Setenv("DELTASYNC_CATALOG_ID", "")
			a.run(exitDone, "verify s3://far/clone --files")
		})
	}
}

func TestAVacuumSearchesNoCatalogTwiceOrInVain(t *testing.T) {
	a := newAccounts(t, "s3://home/orders")
	a.configure(`rules: [{match: s3://home}, {match: "**/orders"}]`)
	a.run(exitDone, "sync s3://home/orders")
	if a.run(exitDone, "vacuum s3://home/orders --retain 0 --force"); len(a.Requests("GetDatabases")) != 1 {
		t.Errorf("one catalog took %v", a.Requests("GetDatabases"))
	}
	folder := t.TempDir() + "/orders"
	check(t, copyFixture("orders", folder, 5))
	if a.run(exitDone, "vacuum --retain 0 --force "+folder); len(a.Requests("GetDatabases")) != 0 {
		t.Errorf("a local table took %v", a.Requests("GetDatabases"))
	}
}
