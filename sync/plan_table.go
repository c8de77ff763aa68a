package sync

import (
	"maps"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// planTable returns the change that the catalog table needs, or nil.
func (r *run) planTable(found *reading) *TableChange {
	current, want := found.have.table, found.want.table
	switch {
	case want == nil:
		return nil
	case current == nil:
		return &TableChange{Action: Create, Reason: "it is not in the catalog", Columns: diffColumns(ddl.Table{}, *want)}
	}
	change := &TableChange{Action: Update, Columns: diffColumns(current.Table, *want)}
	if change.Reason = tableDifference(current, want); change.Reason == "" {
		return nil
	}
	if !isMarked(current) {
		change.Action, change.Reason = Adopt, "it was made by someone else for this Delta table"
	}
	if r.rebuilds(current, want) {
		change.Action = Rebuild
	}
	return change
}

// rebuilds reports whether the table has to change, and cannot do so in place.
func (r *run) rebuilds(current *catalog.Table, want *ddl.Table) bool {
	return current != nil && want != nil && tableDifference(current, want) != "" && !r.catalog.CanUpdate(current, *want)
}

// tableDifference names the weightiest way in which the tables differ, if any.
func tableDifference(current *catalog.Table, want *ddl.Table) string {
	if reason := replaced(current, want); reason != "" {
		return reason
	}
	note := want.Parameters[refusedParameter]
	switch {
	case current.Format != want.Format || !sameLocation(current.Location, want.Location):
		return "its format or location is not this Delta table's"
	case !sameStructure(current.Table, *want):
		return "its columns differ from the log's"
	case note != current.Parameters[refusedParameter] && note != "":
		return "to note the refusal on it"
	case note != current.Parameters[refusedParameter]:
		return "it is no longer refused"
	case current.Description != want.Description || len(diffColumns(current.Table, *want)) > 0:
		return "its comments differ from the log's"
	case !maps.Equal(current.Parameters, want.Parameters):
		return "its parameters are out of date"
	case current.Stale:
		return "what the catalog derives from its definition is out of date"
	}
	return ""
}

// startsOver says why none of the table's partitions and manifests can be kept,
// if so. Under the new definition they would be misread, so they go first.
func (r *run) startsOver(found *reading, schema deltalog.Schema) string {
	current, want := found.have.table, found.want.table
	if current == nil {
		return ""
	}
	if reason := replaced(current, want); reason != "" || r.state.Published == nil || sameStructure(current.Table, *want) {
		return reason
	}
	if published, err := deltalog.ParseSchema(*r.state.Published); err == nil && plain.Outgrows(published, schema) {
		return "the listed files would be misread under the new columns"
	}
	return ""
}

// replaced says in what way want is not a later form of the current table, if so.
func replaced(current *catalog.Table, want *ddl.Table) string {
	sameName := func(a, b ddl.Column) bool { return strings.EqualFold(a.Name, b.Name) }
	switch {
	case isMarked(current) && current.Parameters[tableIDParameter] != want.Parameters[tableIDParameter]:
		return "the Delta table was recreated"
	case !slices.EqualFunc(current.PartitionKeys, want.PartitionKeys, sameName):
		return "the partition columns have changed"
	}
	return ""
}

// sameStructure reports whether the tables differ at most in comments and parameters.
func sameStructure(a, b ddl.Table) bool {
	same := func(a, b ddl.Column) bool {
		return strings.EqualFold(a.Name, b.Name) && strings.EqualFold(a.Type, b.Type)
	}
	return a.Format == b.Format && sameLocation(a.Location, b.Location) &&
		slices.EqualFunc(a.Columns, b.Columns, same) && slices.EqualFunc(a.PartitionKeys, b.PartitionKeys, same)
}

func diffColumns(current, want ddl.Table) []ColumnChange {
	return append(diffColumnList(current.Columns, want.Columns, false), diffColumnList(current.PartitionKeys, want.PartitionKeys, true)...)
}

func diffColumnList(current, want []ddl.Column, keys bool) []ColumnChange {
	var changes []ColumnChange
	add := func(action Action, column ddl.Column, reason string) {
		changes = append(changes, ColumnChange{Action: action, Column: column, PartitionKey: keys, Reason: reason})
	}
	wanted := map[string]bool{}
	for _, column := range want {
		wanted[strings.ToLower(column.Name)] = true
	}
	// Positions count only the columns that stay, so that one added or dropped
	// column does not move all that follow it.
	var staying []ddl.Column
	position := map[string]int{}
	for _, column := range current {
		if name := strings.ToLower(column.Name); wanted[name] {
			position[name], staying = len(staying), append(staying, column)
		} else {
			add(Delete, column, "not in the log")
		}
	}
	next := 0
	for _, column := range want {
		at, stays := position[strings.ToLower(column.Name)]
		switch {
		case !stays:
			add(Create, column, "new in the log")
			continue
		case !strings.EqualFold(staying[at].Type, column.Type):
			add(Update, column, "the catalog has "+staying[at].Type)
		case at != next:
			add(Update, column, "it is out of place")
		case staying[at].Comment != column.Comment:
			add(Update, column, "its comment differs")
		}
		next++
	}
	return changes
}
