package main

import (
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
)

var glueChecks = []check{
	{name: "glue/stale-update", claim: "An update with a stale VersionId fails, also with SkipArchive", try: tryStale},
	{name: "glue/index-null", claim: "A NULL that an index rejects keeps no other partition out", try: tryIndexNull},
	{name: "glue/skip-archive", claim: "SkipArchive keeps no old version", open: true, try: trySkipArchive},
	{name: "glue/field-case", claim: "The names of struct fields keep their case", open: true, try: tryFieldCase},
	{name: "glue/null-filter", claim: "A filter on an int key works beside a NULL", open: true, try: tryNullFilter},
	{name: "glue/old-keys", claim: "Partitions of earlier keys can still be deleted", open: true, try: tryOldKeys},
}

// definition is a table with no data, and the partition key n.
func (t *trial) definition() ddl.Table {
	return ddl.Table{
		Name: t.name(), Format: ddl.Symlink, Location: t.root() + "/",
		Columns:       []ddl.Column{{Name: "s", Type: "struct<MixedCase:int>"}},
		PartitionKeys: []ddl.Column{{Name: "n", Type: "int"}},
	}
}

func (t *trial) partitions(values ...string) (partitions []ddl.Partition) {
	for _, value := range values {
		partitions = append(partitions, ddl.Partition{Values: []string{value}, Location: t.root() + "/" + value + "/"})
	}
	return partitions
}

func (t *trial) createEntry(partitionValues ...string) ddl.Table {
	table := t.definition()
	t.must(t.catalog.CreateTable(t.step(), table))
	t.must(t.catalog.AddPartitions(t.step(), table, t.partitions(partitionValues...)))
	return table
}

func (t *trial) countPartitions(table ddl.Table) int {
	partitions, err := t.catalog.Partitions(t.step(), table)
	t.must(err)
	return len(partitions)
}

func tryStale(t *trial) {
	table := t.createEntry()
	for round := range 2 { // The second round starts from a version that skipped the archive.
		current := t.entry()
		table.Description = fmt.Sprint("first writer ", round)
		t.must(t.catalog.UpdateTable(t.step(), current, table))
		table.Description = fmt.Sprint("second writer ", round)
		err := t.catalog.UpdateTable(t.step(), current, table)
		if !errors.Is(err, catalog.ErrConflict) {
			t.must(err)
			t.refute("two updates of version %s both succeeded", current.Version)
		}
	}
}

func tryIndexNull(t *trial) {
	table := t.definition()
	_, err := t.glue.CreateTable(t.step(), &glue.CreateTableInput{
		DatabaseName: &t.database,
		TableInput: &types.TableInput{
			Name:              &table.Name.Table,
			PartitionKeys:     []types.Column{{Name: new("n"), Type: new("int")}},
			StorageDescriptor: &types.StorageDescriptor{Location: &table.Location},
		},
		PartitionIndexes: []types.PartitionIndex{{IndexName: new("by_n"), Keys: []string{"n"}}},
	})
	t.must(t.explain("CreateTable", err))
	want := 3
	err = t.catalog.AddPartitions(t.step(), table, t.partitions("1", ddl.NullValue, "2"))
	if rejection, ok := errors.AsType[*catalog.RejectedPartitionsError](err); ok {
		t.note("the NULL was rejected: %v", rejection.Partitions[0].Cause)
		want = 2
	} else {
		t.accepted(err)
		t.note("the NULL was accepted")
	}
	if got := t.countPartitions(table); got != want {
		t.refute("the table has %d partitions, not %d", got, want)
	}
}

func trySkipArchive(t *trial) {
	table := t.createEntry()
	for _, table.Description = range []string{"second", "third"} {
		t.must(t.catalog.UpdateTable(t.step(), t.entry(), table))
	}
	input := &glue.GetTableVersionsInput{DatabaseName: &t.database, TableName: &table.Name.Table}
	output, err := t.glue.GetTableVersions(t.step(), input)
	t.must(t.explain("GetTableVersions", err))
	if len(output.TableVersions) > 1 {
		t.refute("two updates left %d versions", len(output.TableVersions))
	}
}

func tryFieldCase(t *trial) {
	table := t.createEntry()
	if got := t.entry().Columns[0].Type; got != table.Columns[0].Type {
		t.refute("Glue holds %s", got)
	}
}

func tryNullFilter(t *trial) {
	table := t.createEntry("1", "7", ddl.NullValue)
	pages := glue.NewGetPartitionsPaginator(t.glue, &glue.GetPartitionsInput{
		DatabaseName: &t.database, TableName: &table.Name.Table, Expression: new("n > 5"),
	})
	found := 0
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.step())
		t.accepted(err)
		found += len(page.Partitions)
	}
	if found != 1 {
		t.refute("n > 5 finds %d of the partitions 1, 7 and NULL", found)
	}
}

func tryOldKeys(t *trial) {
	old := t.createEntry("1")
	table := t.definition()
	table.PartitionKeys = append(table.PartitionKeys, ddl.Column{Name: "m", Type: "int"})
	t.accepted(t.catalog.UpdateTable(t.step(), t.entry(), table))
	t.accepted(t.catalog.DropPartitions(t.step(), old, t.partitions("1")))
	if t.countPartitions(table) > 0 {
		t.refute("the partition is still there")
	}
}
