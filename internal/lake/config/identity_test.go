package config_test

import (
	"fmt"
	"strings"
	"testing"
)

const roleA, roleB = "arn:aws:iam::111111111111:role/a", "arn:aws-cn:iam::222222222222:role/path/b"

func TestWhoSigns(t *testing.T) {
	short := strings.NewReplacer("A", roleA, "B", roleB)
	for _, test := range []struct {
		file  string
		given given
		want  string
	}{
		{"", nil, ",, ,,"},
		{"{role-arn: A, external-id: id, region: eu-west-1}", nil, "A,id,eu-west-1 A,id,eu-west-1"},
		{"{role-arn: A, external-id: id, catalog-role-arn: B}", nil, "A,id, B,,"},
		{"{role-arn: A, external-id: id, catalog-role-arn: none, catalog-region: eu-west-1}", nil, "A,id, ,,eu-west-1"},
		{"{role-arn: A, external-id: id, rules: {match: s3://b, role-arn: none}}", nil, ",, ,,"},
		{"{role-arn: A, external-id: id, rules: {match: s3://b, role-arn: B}}", nil, "B,, B,,"},
		{"{role-arn: A, external-id: id, rules: {match: s3://b, role-arn: A}}", nil, "A,id, A,id,"},
		{"{external-id: id, rules: {match: s3://b, role-arn: B}}", nil, "B,id, B,id,"},
		{"{catalog-role-arn: A, catalog-external-id: id}", given{"catalog-role-arn": roleB}, ",, B,,"},
		{"{catalog-role-arn: B, rules: {match: s3://b, role-arn: A}}", given{"DELTASYNC_EXTERNAL_ID": "id"}, "A,id, B,,"},
		{"rules: {match: s3://b, role-arn: A, region: eu-west-1}", given{"role-arn": roleB, "region": "us-east-1"}, "B,,eu-west-1 B,,eu-west-1"},
		{`rules: [{match: "s3://b/**/gold", role-arn: B}, {match: s3://b, role-arn: A}]`, nil, "A,, A,,"},
		{"rules: [{exclude: s3://b/t}, {match: s3://b, role-arn: A}]", nil, ",, ,,"},
	} {
		c := mustLoad(t, short.Replace(test.file), test.given)
		table, err := c.Resolve("s3://b/t")
		if err != nil || table.Jobs[0].Access != c.Access("s3://b/t") {
			t.Errorf("%s: the job has %v, and the table %v (%v)", test.file, table.Jobs, c.Access("s3://b/t"), err)
			continue
		}
		b, g := table.Jobs[0].Access.Bucket, table.Jobs[0].Access.Catalog
		got := fmt.Sprintf("%s,%s,%s %s,%s,%s", b.Role, b.Role.ExternalID, b.Region, g.Role, g.Role.ExternalID, g.Region)
		if got != short.Replace(test.want) {
			t.Errorf("%s gives %s, want %s", test.file, got, test.want)
		}
	}
}

func TestWhoKeepsAFoldersList(t *testing.T) {
	for rules, want := range map[string]string{
		"[{match: s3://b/finance, role-arn: A}, {match: s3://b/sales}]": "",
		"[{match: s3://b/finance, role-arn: A}, {match: s3://other}]":   roleA,
		"[{match: s3://b/sales}, {match: s3://b, role-arn: A}]":         roleA,
	} {
		c := mustLoad(t, "rules: "+strings.ReplaceAll(rules, "A", roleA), nil)
		if got := c.FolderAccess("s3://b").Bucket.Role.ARN; got != want {
			t.Errorf("%s gives %q, want %q", rules, got, want)
		}
	}
}

func TestMistakesInRolesAndRegions(t *testing.T) {
	for file, want := range map[string]string{
		"role-arn: lake": `:1: role-arn "lake" is not a role's ARN; write arn:aws:iam::ACCOUNT:role/NAME`,
		"catalog-role-arn: arn:aws:iam::111111111111:user/a": "is not a role's ARN",
		"region: eu-west-1a":                                 `region "eu-west-1a" is not an AWS region`,
		"catalog-region: Ireland":                            "is not an AWS region",
		"external-id: secret":                                ":1: external-id is for a role, and none is given; add role-arn",
		"catalog-external-id: secret":                        "add catalog-role-arn",
		"role-arn: " + roleA + "\nexternal-id: secret words": ":2: the value of external-id is not an external id",
		"rules:\n- {match: s3://a, role-arn: '" + roleA + "'}\n- {match: s3://b, external-id: secret}": ":3: external-id is for a role",
		"rules: {match: s3://a, targets: {region: eu-west-1}}":                                         "share one region; move it up to the rule",
	} {
		if _, err := load(file, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v, want %s", file, err, want)
		}
	}
}
