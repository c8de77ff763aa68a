package main

import (
	"slices"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/sync"
)

// reading is a table of testdata, with queries whose rows come from its writer's own answer.
type reading struct {
	name, what, fixture string
	formats             []ddl.Format
	queries             []query
}

var (
	// ourFormats are those in which deltasync, and not Athena, reads the log.
	ourFormats = []ddl.Format{ddl.Symlink, ddl.Iceberg}
	allFormats = []ddl.Format{ddl.Symlink, ddl.Native, ddl.Iceberg}
)

// seconds spells a timestamp in the same way with and without a zone, and at any precision.
func seconds(column string) string { return `date_format("` + column + `", '%Y-%m-%dT%H:%i:%s')` }

var readings = []reading{
	{"rows", "a partitioned table that delta-rs wrote", "orders", allFormats, []query{
		{"order_id", "", "10, 11, 12, 13, 14, 15, 16, 17, 18, 5, 7, 8, 9"},
		{
			"amount; ship_to.city; order_date; coupon; " + seconds("placed_at"), "WHERE order_id IN (5, 13)",
			"139.75 Osaka 2025-03-04 SPRING 2025-03-04T09:13:00, 53.75 Quito 2025-03-02 null 2025-03-02T09:05:00",
		},
		{"order_id", "WHERE order_date = DATE '2025-03-03' AND amount > 180", "17, 18"},
	}},
	{"vectors", "deletion vectors and Spark's INT96 timestamps", "deletion_vectors", allFormats, []query{
		{"id", "", "1, 10, 11, 12, 13, 14, 16, 17, 2, 3, 5, 6, 7, 8"},
		{
			"small; large; tags[1]; counts['n']; " + seconds("at"), "WHERE id = 7",
			"-1.50 8641975230864197523.0007 7 7 2023-11-14T22:13:27",
		},
	}},
	{"mapping", "renamed and dropped columns at several depths", "column_mapping_name", ourFormats, []query{{
		"id; label; address.postcode; element_at(items, 1).quantity; region; secret", "",
		"1 one 1100 1 a null, 2 two null null b null, 3 three 530 2 a kept",
	}}},
	{"odd-paths", "files with %, +, # or a space in their paths", "partition_values", ourFormats, []query{{
		"id; label", "",
		`1 a b, 10 it's, 11 a\b, 12 null, 13 null, 2 a/b, 3 a%b, 4 a+b, 5 a=b, 6 a#b, 7 é, 8 a%20b, 9 a:b?`,
	}}},
	{"widening", "files from before and after a widening of types", "widening_readable", ourFormats, []query{
		{"n; d; f = 1.5", "", "5000000000 1234567890.12 false, 7 1.25 true"},
		{"n", "WHERE n < 8 AND d < 2", "7"},
	}},
}

func readingChecks() (checks []check) {
	for _, format := range allFormats {
		for _, r := range readings {
			if slices.Contains(r.formats, format) {
				checks = append(checks, r.check(format))
			}
		}
		if slices.Contains(ourFormats, format) {
			checks = append(checks, keyTypesCheck(format))
		}
		checks = append(checks, renameCheck(format))
	}
	return checks
}

func (r reading) check(format ddl.Format) check {
	return check{name: string(format) + "/" + r.name, claim: "Athena reads " + r.what, try: func(t *trial) {
		t.upload(r.fixture)
		t.publishAnyhow(format)
		t.expect(r.queries...)
	}}
}

// keyTypesCheck names its partitions itself, since Spark's table of these types has a key that Iceberg refuses.
func keyTypesCheck(format ddl.Format) check {
	const claim = "Athena reads partition columns of six types"
	return check{name: string(format) + "/key-types", claim: claim, try: func(t *trial) {
		first, second := dataFile(t, "1.parquet", idRow{1}), dataFile(t, "2.parquet", idRow{2})
		first.Values = map[string]string{
			"b": "true", "n": "-1", "f": "1.0E10", "d": "1.20", "day": "2024-01-02", "at": "2024-01-02 03:04:05",
		}
		second.Values = map[string]string{
			"b": "false", "n": "0", "f": "0.5", "d": "-0.05", "day": "1970-01-01", "at": "2024-01-02T03:04:05.678901Z",
		}
		t.create(deltatest.Definition{
			Columns: deltatest.Columns(
				"id long", "b boolean", "n long", "f double", "d decimal(5,2)", "day date", "at timestamp"),
			PartitionBy: []string{"b", "n", "f", "d", "day", "at"},
		}, first, second)
		t.publishAnyhow(format)
		t.expect(query{
			"id; b; n; d; day; " + seconds("at"), "",
			"1 true -1 1.20 2024-01-02 2024-01-02T03:04:05, 2 false 0 -0.05 1970-01-01 2024-01-02T03:04:05",
		})
		t.expect(query{"id", "WHERE b AND n = -1 AND f = 1e10 AND d = 1.2", "1"})
	}}
}

// renameCheck is about a file from before column mapping, which has no field ids.
func renameCheck(format ddl.Format) check {
	const claim = "Athena finds a renamed column in a file without field ids"
	return check{name: string(format) + "/rename", claim: claim, try: func(t *trial) {
		log := t.create(onlyID, dataFile(t, "1.parquet", idRow{1}))
		log.Commit(deltatest.Redefine(deltatest.Definition{
			Columns:  []deltatest.Column{{Name: "renamed", Type: "long", PhysicalName: "id", ID: 1}},
			Features: []string{"columnMapping"},
			Configuration: map[string]string{
				"delta.columnMapping.mode":        "name",
				"delta.columnMapping.maxColumnId": "1",
			},
		}))
		t.publishAnyhow(format)
		t.expect(query{"renamed", "", "1"}, query{"renamed", "WHERE renamed = 1", "1"})
	}}
}

// publishAnyhow publishes with copies of the files that need them in this format.
func (t *trial) publishAnyhow(format ddl.Format) {
	t.sync(sync.Options{Target: sync.Target{Format: format}, Materialize: format != ddl.Native})
}
