package catalog

import (
	"slices"
	"strings"

	"github.com/deltasync/deltasync/ddl"
)

// MissingLocations returns those of want's additional locations for which UpdateTable is
// due. That is never so in a File, since only Lake Formation reads them.
func (t *Table) MissingLocations(want ddl.Table) []string {
	if t.inFile {
		return nil
	}
	return missingLocations(t.AdditionalLocations, want.AdditionalLocations)
}

// LocationsAfter returns the additional locations that UpdateTable leaves: the table's and then
// want's. A table that moves loses those that it moves out of, so that its readers do too.
func (t *Table) LocationsAfter(want ddl.Table) []string {
	return locationsAfter(t.Location, t.AdditionalLocations, want)
}

func locationsAfter(location string, held []string, want ddl.Table) []string {
	kept := slices.DeleteFunc(slices.Clone(held), func(folder string) bool {
		return within(location, folder) && !within(want.Location, folder)
	})
	return slices.Concat(kept, missingLocations(kept, want.AdditionalLocations))
}

func within(location, folder string) bool {
	return strings.HasPrefix(asFolder(location), asFolder(folder))
}

// missingLocations returns the wanted folders that are not held, with or without a trailing slash.
func missingLocations(held, want []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(wanted string) bool {
		return slices.ContainsFunc(held, func(location string) bool { return asFolder(location) == asFolder(wanted) })
	})
}
