package catalog

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltasync/deltasync/ddl"
)

// Partitions implements Catalog.
func (a *Athena) Partitions(ctx context.Context, table ddl.Table) ([]Partition, error) {
	return a.glue.Partitions(ctx, table)
}

// FindPartitions implements Catalog.
func (a *Athena) FindPartitions(ctx context.Context, table ddl.Table, values [][]string) ([]Partition, error) {
	return a.glue.FindPartitions(ctx, table, values)
}

// AddPartitions implements Catalog.
func (a *Athena) AddPartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	if err := checkValues(table, partitions); err != nil {
		return err
	}
	byDDL, byAPI := splitByRoute(table, partitions)
	if err := a.alter(ctx, "add partitions to", table.Name, ddl.AddPartitions(table, byDDL)); err != nil {
		return err
	}
	return a.glue.AddPartitions(ctx, table, byAPI)
}

// UpdatePartitions implements Catalog. DDL would have to drop them and add them again.
func (a *Athena) UpdatePartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	return a.glue.UpdatePartitions(ctx, table, partitions)
}

// DropPartitions implements Catalog. DDL matches the wrong values of a boolean key, and not every literal.
func (a *Athena) DropPartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	return a.glue.DropPartitions(ctx, table, partitions)
}

func splitByRoute(table ddl.Table, partitions []ddl.Partition) (byDDL, byAPI []ddl.Partition) {
	for _, partition := range partitions {
		if slices.EqualFunc(table.PartitionKeys, partition.Values, keepsSpelling) {
			byDDL = append(byDDL, partition)
		} else {
			byAPI = append(byAPI, partition)
		}
	}
	return byDDL, byAPI
}

// keepsSpelling reports whether a value in DDL reaches the catalog as written. Hive
// refuses the null value and converts the others to the key's type and back, which
// can make one partition of two.
func keepsSpelling(key ddl.Column, value string) bool {
	switch strings.ToLower(key.Type) {
	case "string":
		// A partition index rejects these three characters, which would fail the whole statement.
		return !strings.Contains(value, ddl.NullValue) && !strings.ContainsAny(value, "\x00\x01\x02")
	case "tinyint", "smallint", "int", "bigint":
		number, err := strconv.ParseInt(value, 10, 64)
		return err == nil && strconv.FormatInt(number, 10) == value
	case "date":
		date, err := time.Parse(time.DateOnly, value)
		return err == nil && date.Year() > 1582 // Before that, Hive's calendar is the Julian one.
	}
	return false
}
