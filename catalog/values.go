package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/ddl"
)

// checkValues finds a partition that does not fit the table, before any is written.
func checkValues(table ddl.Table, partitions []ddl.Partition) error {
	for _, partition := range partitions {
		if len(partition.Values) != len(table.PartitionKeys) {
			return fmt.Errorf("partition %q does not have one value for each of the %d keys of table %s",
				partition.Values, len(table.PartitionKeys), table.Name)
		}
	}
	return nil
}

func cloneTable(table ddl.Table) ddl.Table {
	table.AdditionalLocations = slices.Clone(table.AdditionalLocations)
	table.Columns = slices.Clone(table.Columns)
	table.PartitionKeys = append([]ddl.Column{}, table.PartitionKeys...)
	table.Parameters = maps.Clone(table.Parameters)
	return table
}

func sameName(a, b ddl.Name) bool {
	return strings.EqualFold(a.Database, b.Database) && strings.EqualFold(a.Table, b.Table)
}

// tableError says which table one of this package's errors is about.
func tableError(name ddl.Name, err error) error { return fmt.Errorf("table %s: %w", name, err) }

func unlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// distinct returns the lists of values without repeats, in no particular order.
func distinct(values [][]string) [][]string {
	values = slices.Clone(values)
	slices.SortFunc(values, slices.Compare)
	return slices.CompactFunc(values, slices.Equal)
}
