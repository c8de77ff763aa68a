package deltalog_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
)

func rawFile(action, uri, values string) deltatest.Action {
	return deltatest.Raw(fmt.Sprintf(`{%q:{"path":%q,"partitionValues":%s}}`, action, uri, values))
}

func TestSpellingsOfOneValueShareAPartition(t *testing.T) {
	for _, c := range []struct {
		kind, want string
		spellings  []string
	}{
		{"string", " A b ", nil},
		{"string", "null", nil},
		{"integer", "", []string{"__HIVE_DEFAULT_PARTITION__"}},
		{"boolean", "true", []string{"True", "TRUE"}},
		{"byte", "-128", []string{"-0128"}},
		{"integer", "0", []string{"-0", "+0", "0.0"}},
		{"long", "9223372036854775807", []string{" 9223372036854775807"}},
		{"decimal(5,2)", "1.20", []string{"1.2", "01.200", "12E-1", "+1.2"}},
		{"decimal(12,2)", "-700.00", []string{"-700", "-7E+2"}},
		{"decimal(20,18)", "0.000000000000000000", []string{"0E-18", "-0", ".0"}},
		{"decimal(8,8)", "0.00000001", []string{"1E-8"}},
		{"decimal(3,0)", "100", []string{"100.0"}},
		{"double", "1.0", []string{"1", "1e0"}},
		{"double", "9999999.0", []string{"9999999"}},
		{"double", "1.0E10", []string{"10000000000", "1e+10"}},
		{"double", "0.001", []string{"1e-3"}},
		{"double", "-1.25E-4", []string{"-0.000125"}},
		{"double", "4.9E-324", []string{"5e-324"}},
		{"double", "-0.0", []string{"-0"}},
		{"double", "NaN", []string{"nan"}},
		{"double", "Infinity", []string{"inf", "+Inf"}},
		{"float", "-Infinity", []string{"-inf"}},
		{"float", "0.1", []string{"0.10000000149011612"}},
		{"date", "2024-01-02", []string{"2024-1-2", "2024-01-02 00:00:00"}},
		{"date", "0001-01-01", nil},
		{"timestamp", "2024-01-02 03:04:05", []string{
			"2024-01-02 03:04:05.000000", "2024-01-02T03:04:05Z", "2024-01-02T03:04:05.000000Z",
			"2024-01-02T08:34:05+05:30", "2024-01-01 19:04:05-0800", "2024-01-02 03:04:05 UTC",
		}},
		{"timestamp", "2024-01-02 03:04:05.12", []string{"2024-01-02 03:04:05.120000", "2024-01-02T03:04:05.120000999Z"}},
		{"timestamp_ntz", "2024-01-02 00:00:00", []string{"2024-01-02", "2024-01-02T00:00"}},
		{"binary", "hé", []string{`\u0068\u00C3\u00a9`}},
		{"binary", `\u00FF\u0001`, []string{`\u00ff\u0001`}},
	} {
		t.Run(c.kind+" "+c.want, func(t *testing.T) {
			f := create(t, partitioned(c.kind), add("f", c.want))
			for i, spelling := range c.spellings {
				f.Commit(add(fmt.Sprint(i), spelling))
			}
			s := f.snapshot(deltalog.Latest, deltalog.Files)
			if len(s.Partitions) != 1 || s.Partitions[0].Values[0] != c.want || len(s.Partitions[0].Files) != 1+len(c.spellings) {
				t.Errorf("got %q", layout(s))
			}
		})
	}
}

func TestAValueNotOfItsTypeCountsOnlyWhileLive(t *testing.T) {
	for kind, values := range map[string][]string{
		"boolean":      {"yes"},
		"byte":         {"128"},
		"integer":      {"x", "1.5", "0x10", "-", " ", "1e999"},
		"decimal(5,2)": {"1000", "1.234", "-1.-5", "NaN"},
		"float":        {"1e39", "0x1p2", "1,5"},
		"date":         {"2023-02-29", "2024-13-01", "2024-01-02 03:04:05", "20240102"},
		"timestamp":    {"2024-01-02 24:00:00", "1704164645", "9999-12-31T23:00:00-02:00"},
	} {
		for _, value := range values {
			t.Run(kind+" "+value, func(t *testing.T) {
				f := create(t, partitioned(kind))
				from := f.snapshot(0, 0).Head
				f.Commit(add("bad", value))
				_, incremental := f.changes(from)
				for _, err := range []error{f.failure(deltalog.Latest), incremental} {
					e, ok := errors.AsType[*deltalog.ValueError](err)
					if !ok || e.Column != "p" || e.Value != value || e.Path != "bad" || e.Mark.Version != 1 {
						t.Fatalf("got %v", err)
					}
				}
				f.Checkpoint(deltatest.Classic)
				f.Commit(remove("bad", value))
				f.checkModel(deltalog.Latest)
				if _, err := f.changes(from); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestFindingAColumnsValue(t *testing.T) {
	mapped := deltatest.Definition{
		Columns:     []deltatest.Column{{Name: "id", PhysicalName: "p", ID: 1}, {Name: "p", PhysicalName: "col-2", ID: 2}},
		PartitionBy: []string{"p"}, Features: []string{"columnMapping"}, Configuration: map[string]string{"delta.columnMapping.mode": "name"},
	}
	for name, c := range map[string]struct {
		definition deltatest.Definition
		values     []string
		want       string
	}{
		"null, empty and absent": {partitioned("string"), []string{`{"p":null}`, `{"p":""}`, `{}`, `null`}, ": 0 1 2 3"},
		"another case":           {partitioned("string"), []string{`{"P":"x"}`, `{"P":"y","p":"x"}`}, "x: 0 1"},
		"not quoted":             {partitioned("long"), []string{`{"p":5}`, `{"q":"1","p":"5"}`}, "5: 0 1"},
		"physical name":          {mapped, []string{`{"p":"y","col-2":"x"}`}, "x: 0"},
		"unpartitioned":          {deltatest.Definition{Columns: deltatest.Columns("p long")}, []string{`{}`, `{"p":"x"}`}, ": 0 1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, c.definition)
			for i, values := range c.values {
				f.Commit(rawFile("add", fmt.Sprint(i), values))
			}
			equal(t, "partitions", layout(f.snapshot(deltalog.Latest, deltalog.Files)), []string{c.want})
		})
	}
}

func TestFoldersDoNotDecidePartitions(t *testing.T) {
	f := create(t, partitioned("string"),
		rawFile("add", "p=a%20b/1", `{"p":"a b"}`), rawFile("add", "p=a%2520b/2", `{"p":"a b"}`), rawFile("add", "Xy/3", `{"p":"a b"}`))
	equal(t, "partitions", layout(f.snapshot(deltalog.Latest, deltalog.Files)), []string{"a b: Xy/3 p=a b/1 p=a%20b/2"})
}

func TestPaths(t *testing.T) {
	for name, c := range map[string]struct{ root, uri, path, url string }{
		"decoded once":        {root, "a%2520b/%C3%a9", "a%20b/é", root + "/a%20b/é"},
		"plus, hash and more": {root, "a+b#c?d", "a+b#c?d", root + "/a+b#c?d"},
		"stray percent":       {root, "5%x/100%", "5%x/100%", root + "/5%x/100%"},
		"colon":               {root, "t=03:04/f", "t=03:04/f", root + "/t=03:04/f"},
		"like a scheme":       {root, "a%3A/f", root + "/a:/f", root + "/a:/f"},
		"dots":                {root, "./a//.b/../f", "a/f", root + "/a/f"},
		"parent":              {root, "../u/f", "s3://lake/u/f", "s3://lake/u/f"},
		"no scheme":           {root, "/lake/f", "s3://lake/lake/f", "s3://lake/lake/f"},
		"s3a under the table": {root, "s3a://lake/t/a%20b", "a b", root + "/a b"},
		"longer table name":   {root, "s3://lake/t2/f", "s3://lake/t2/f", "s3://lake/t2/f"},
		"another bucket":      {root, "S3N://other/t/f", "s3://other/t/f", "s3://other/t/f"},
		"another cloud":       {root, "abfss://c@a/t/f", "abfss://c@a/t/f", "abfss://c@a/t/f"},
		"dbfs":                {root, "dbfs:/t/f", "dbfs:/t/f", "dbfs:/t/f"},
		"table at the top":    {"s3://lake", "s3a://lake/f", "f", "s3://lake/f"},
		"odd root":            {"s3://lake/a//b c", "s3://lake/a//b%20c/f", "f", "s3://lake/a//b c/f"},
		"Hadoop's file URL":   {"file:///d/t", "file:/d/t/f", "f", "file:///d/t/f"},
		"local, outside":      {"file:///d/t", "/d/u/f", "file:///d/u/f", "file:///d/u/f"},
	} {
		t.Run(name, func(t *testing.T) {
			store := memstore.New()
			table := deltatest.Create(t, store, c.root, partitioned("string"), rawFile("add", c.uri, "{}"))
			f := &fixture{Table: table, Log: deltalog.New(store, c.root), t: t}
			equal(t, "files", layout(f.snapshot(deltalog.Latest, deltalog.Files)), []string{": " + c.path})
			equal(t, "URL", deltalog.URL(c.root, c.path), c.url)

			f.Commit(remove(c.url, ""))
			equal(t, "files after a remove by URL", layout(f.snapshot(deltalog.Latest, deltalog.Files)), nil)
		})
	}
}

func TestRowCounts(t *testing.T) {
	for stats, want := range map[string]int64{
		`"{\"numRecords\":12}"`: 12,
		`"{\"minValues\":{\"numRecords\":1}, \"numRecords\": 12}"`: 12,
		`"{\"minValues\":{\"numRecords\":1}}"`:                     -1,
		`"{\"numRecords\":null}"`:                                  -1,
		`"no JSON"`:                                                -1,
		`null`:                                                     -1,
	} {
		f := create(t, partitioned("string"), deltatest.Raw(`{"add":{"path":"a","stats":`+stats+`}}`))
		equal(t, stats, f.snapshot(0, deltalog.RowCounts).Partitions[0].Files[0].Rows, want)
	}
}

func TestParseLocation(t *testing.T) {
	for _, arg := range []string{
		"s3://lake/t", "s3a://lake/t/", "s3n://lake/t/_delta_log", "s3://lake/t/_delta_log/",
		"s3://lake/t//_delta_log", "s3://lake/t/_delta_log/_delta_log",
	} {
		if got, err := deltalog.ParseLocation(arg); got != root || err != nil {
			t.Errorf("%s: got %q, %v", arg, got, err)
		}
	}
}
