package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

func TestAthenaWritesByDDLWhereThatIsExact(t *testing.T) {
	f, server := onAthena(t)
	check(t, f.useAll())
	for _, request := range server.Writes() {
		byAPI := request.Operation == "BatchUpdatePartition" || request.Operation == "BatchDeletePartition"
		if request.Service != "athena" && !byAPI {
			t.Errorf("wrote with %v", request)
		}
	}
}

func TestAthenaSetsOnlyWhatChanged(t *testing.T) {
	f, server := onAthena(t)
	f.create()
	current := f.read()
	f.table.Parameters = map[string]string{"deltasync.location": "s3://lake/orders", "new": "1", "EXTERNAL": "TRUE"}
	check(t, f.catalog.UpdateTable(t.Context(), current, f.table))
	queries := server.Athena.Queries()
	want := ddl.SetProperties(f.table.Name, map[string]string{"new": "1", "deltasync.refused": ""})
	if got := queries[len(queries)-1].Statement; got != want {
		t.Errorf("ran %s", got)
	}
}

func TestAthenaAndGlueAgree(t *testing.T) {
	athena, server := onAthena(t)
	glue := fixture{t, catalog.NewGlue(server.Config(), catalog.GlueOptions{}), athena.table}
	for _, pair := range [][2]fixture{{athena, glue}, {glue, athena}} {
		maker, reader := pair[0], pair[1]
		maker.create(partition("a", "1"))
		reader.wantTable(maker.table)
		reader.wantPartitions(partition("a", "1"))
		want := maker.table
		want.Description = "changed"
		check(t, glue.catalog.UpdateTable(t.Context(), glue.read(), want))
		athena.wantTable(want)
		check(t, reader.catalog.DropTable(t.Context(), want.Name))
	}
}

func TestAthenaRebuildsForAllButProperties(t *testing.T) {
	f, _ := onAthena(t)
	f.create()
	for name, change := range map[string]func(*ddl.Table){
		"column comment": func(want *ddl.Table) { want.Columns[0].Comment = "other" },
		"column type":    func(want *ddl.Table) { want.Columns[0].Type = "string" },
		"keys":           func(want *ddl.Table) { want.PartitionKeys = nil },
	} {
		want := orders("sales")
		if change(&want); f.catalog.CanUpdate(f.read(), want) {
			t.Errorf("a change of %s is said to be possible in place", name)
		}
	}
}

func TestAthenaAsksForNoRebuildThatCannotFinish(t *testing.T) {
	f, server := onAthena(t)
	f.create()
	current := f.read()
	server.ResetRequests()
	for i := range 2000 {
		f.table.Columns = append(f.table.Columns,
			ddl.Column{Name: fmt.Sprint("c", i), Type: "int", Comment: strings.Repeat("x", 200)})
	}
	if !f.catalog.CanUpdate(current, f.table) {
		t.Error("the caller would drop the table")
	}
	f.wantFailure(f.catalog.UpdateTable(t.Context(), current, f.table), "262144", "--catalog glue")
	f.wantFailure(f.catalog.CreateTable(t.Context(), f.table), "262144")
	f.table.Format = ddl.Native
	f.wantFailure(f.catalog.CreateTable(t.Context(), f.table), "native")
	f.wantRequests(server, 0)
}

func TestAthenaRunsNoStatementOnAnIcebergEntry(t *testing.T) {
	f, server := onAthena(t)
	f.table = iceberg(f.table)
	f.create()
	f.table.Columns = f.table.Columns[:1]
	if !f.catalog.CanUpdate(f.read(), f.table) {
		t.Error("a change of columns needs a rebuild")
	}
	check(t, f.catalog.UpdateTable(t.Context(), f.read(), f.table))
	check(t, f.catalog.DropTable(t.Context(), f.table.Name))
	if queries, left := server.Athena.Queries(), server.Glue.Tables(); len(queries)+len(left) > 0 {
		t.Errorf("ran %v and left %v", queries, left)
	}
}

func TestAthenaForeseesAMoveThatAnIndexRejects(t *testing.T) {
	f, server := onAthena(t)
	f.create()
	server.Glue.SetIndex("sales", "orders", "shop")
	athena := f.catalog.(*catalog.Athena)
	f.table.PartitionKeys = nil
	check(t, athena.CheckUpdate(t.Context(), f.read(), f.table)) // A rebuild takes the index with it.
	f.table.Location = "s3://lake/moved/"
	f.wantFailure(athena.CheckUpdate(t.Context(), f.read(), f.table), "delete-partition-index")
}

func TestAthenaGivesItsOwnReason(t *testing.T) {
	f, server := onAthena(t)
	server.Athena.Script(func(string) awstest.Outcome {
		return awstest.Outcome{Fail: "Insufficient Lake Formation permission(s)"}
	})
	f.wantFailure(f.catalog.CreateTable(t.Context(), f.table), "sales.orders", "query-1", "Insufficient Lake Formation")
}

func TestAthenaInAnotherAccount(t *testing.T) {
	f, server := onAthena(t)
	f.catalog = catalog.NewAthena(server.Config(), catalog.AthenaOptions{CatalogID: "999999999999"})
	f.wantFailure(f.catalog.CreateTable(t.Context(), f.table), "create-data-catalog")
	server.Athena.AddDataSource("central", "999999999999")
	f.create()
	f.wantTable(f.table)
	if own := server.Glue.Tables(); len(own) > 0 {
		t.Errorf("made %v in the caller's own catalog", own)
	}
}
