package worker

import (
	"errors"
	"testing"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
)

func TestEventsKeepEveryFormatThatATableHas(t *testing.T) {
	const url = "s3://lake/t"
	d := deploy(t, map[string]string{"DELTASYNC_DATABASE": "db"})
	d.deliver(t, d.write("t", 0, create("x"), action("add", "a", "0")))
	syncer := d.handler.syncer(url, config.Access{})
	_, changeErr := syncer.Reformat(t.Context(), url, ddl.Iceberg, sync.Options{})
	_, addErr := syncer.Sync(t.Context(), url, sync.Options{Target: sync.Target{Table: "n", Format: ddl.Native}})
	if err := errors.Join(changeErr, addErr); err != nil {
		t.Fatal(err)
	}

	d.deliver(t, d.write("t", 1, action("add", "b", "1")))
	rows, err := syncer.Status(t.Context(), url, sync.Target{})
	var got []string
	for _, row := range rows {
		got = append(got, row.Target.Table+" "+string(row.Target.Format)+" "+string(row.State))
	}
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "entries", got, "t iceberg current", "n native current")
	expect(t, "tables", d.Glue.Tables(), "db.n", "db.t")
}
