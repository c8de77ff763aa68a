package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

var iceberg = sync.Target{Format: ddl.Iceberg}

var icebergChecks = []check{
	{name: "iceberg/version", claim: "FOR VERSION AS OF takes a Delta version as a bigint", try: tryVersion},
	{name: "iceberg/timestamp", claim: "FOR TIMESTAMP AS OF finds an earlier version", try: tryTimestamp},
	harmless("iceberg/drop", iceberg, "DROP TABLE", "DROP TABLE $d"),
	harmless("iceberg/insert", iceberg, "INSERT", "INSERT INTO $t VALUES (9)"),
	harmless("iceberg/update", iceberg, "UPDATE", "UPDATE $t SET id = 9 WHERE id = 2"),
	harmless("iceberg/delete", iceberg, "DELETE", "DELETE FROM $t"),
	harmless("iceberg/optimize", iceberg, "OPTIMIZE", "OPTIMIZE $m REWRITE DATA USING BIN_PACK"),
	harmless("iceberg/alter", iceberg, "ADD COLUMNS", "ALTER TABLE $d ADD COLUMNS (extra int)"),
	{name: "iceberg/vacuum", claim: "VACUUM leaves the Delta table whole", try: tryVacuum},
	{name: "iceberg/bare-version", claim: "FOR VERSION AS OF takes a bare number", open: true, try: tryBareVersion},
	{name: "iceberg/tag", claim: "FOR VERSION AS OF takes a version in quotes, as a tag", open: true, try: tryTag},
	{name: "iceberg/bare-entry", claim: "A Glue entry needs no columns", open: true, try: tryBareEntry},
	{name: "iceberg/vacuumed", claim: "A version whose file is gone fails loudly", try: tryVacuumed},
}

func (t *trial) readMetadata() (url string, metadata spec.Metadata) {
	url = t.entry().Parameters[ddl.MetadataLocation]
	content, _, err := storage.ReadAll(t.step(), t.store, url)
	t.must(err)
	t.must(json.Unmarshal(content, &metadata))
	return url, metadata
}

// editMetadata changes the current metadata file in place, before any engine has read it.
func (t *trial) editMetadata(edit func(*spec.Metadata)) {
	url, metadata := t.readMetadata()
	edit(&metadata)
	content, err := json.Marshal(metadata)
	t.must(err)
	t.put(url, content)
}

func tryVersion(t *trial) {
	t.publishHistory(iceberg)
	t.expect(query{"id", "FOR VERSION AS OF BIGINT '1'", "1, 2"}, query{"id", "FOR VERSION AS OF BIGINT '2'", "2, 3"})
}

func tryBareVersion(t *trial) {
	t.publishHistory(iceberg)
	t.expect(query{"id", "FOR VERSION AS OF 1", "1, 2"})
}

func tryTag(t *trial) {
	t.publishHistory(iceberg)
	t.expect(query{"id", "FOR VERSION AS OF '1'", "1, 2"})
}

func tryTimestamp(t *trial) {
	t.publishHistory(iceberg)
	_, metadata := t.readMetadata()
	at := time.UnixMilli(metadata.SnapshotLog[0].Time).UTC().Format(time.DateTime + ".000")
	t.expect(query{"id", fmt.Sprintf("FOR TIMESTAMP AS OF TIMESTAMP '%s UTC'", at), "1, 2"})
}

func tryVacuumed(t *trial) {
	t.publishHistory(iceberg)
	t.must(t.store.Delete(t.step(), []storage.Info{{URL: t.root() + "/data/1.parquet"}}))
	t.expectIDs("2, 3")
	if t.rejection(t.execute("SELECT sum(id) FROM $t FOR VERSION AS OF BIGINT '1'")) == "" {
		t.refute("the query succeeded")
	}
}

// tryVacuum makes the older snapshot due for expiry, which by default it would be only after five days.
func tryVacuum(t *trial) {
	t.publishHistory(iceberg)
	t.editMetadata(func(m *spec.Metadata) {
		m.Properties["history.expire.max-snapshot-age-ms"] = "1000"
		m.Properties["vacuum_max_snapshot_age_seconds"] = "1"
		m.Refs = map[string]spec.Ref{"main": m.Refs["main"]} // A tag would keep its snapshot.
	})
	time.Sleep(2 * time.Second)
	t.expectNoHarm(iceberg, "VACUUM $m")
}

func tryBareEntry(t *trial) {
	t.publishHistory(iceberg)
	current := t.entry()
	want := current.Table
	want.Columns = nil
	t.accepted(t.catalog.UpdateTable(t.step(), current, want))
	t.expectIDs("2, 3")
}
