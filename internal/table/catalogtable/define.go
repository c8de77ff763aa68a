package catalogtable

import (
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// The table parameters that we own.
const (
	parameterPrefix   = "deltasync."
	formatParameter   = parameterPrefix + "format"
	locationParameter = parameterPrefix + "location"
	tableIDParameter  = parameterPrefix + "table-id"
	roleParameter     = parameterPrefix + "role"
	servesParameter   = parameterPrefix + "served-as"
	versionParameter  = parameterPrefix + "pinned-version"
	omittedParameter  = parameterPrefix + "omitted-columns"
	commentsParameter = parameterPrefix + "comments"
	refusedParameter  = parameterPrefix + "refused"
)

const projectionParameter = "projection.enabled"

// Definition is the catalog table for one version of a Delta table.
type Definition struct {
	Table    ddl.Table
	Omitted  []ddl.Omission
	Warnings []string
}

// Define works out the table for a version, keeping what other people have added to the
// current one, which may be nil. Parameters are the format's own; an empty value removes one.
func (e *Editor) Define(
	head deltalog.Head, schema deltalog.Schema, current *catalog.Table, parameters map[string]string,
) (*Definition, error) {
	table, omitted, err := ddl.Define(schema, head.Metadata.Description)
	if err != nil {
		return nil, refusal.At(head, plan.Schema, err.Error(), "change the Delta table's schema")
	}
	return e.Complete(head, table, omitted, current, parameters)
}

// Complete is Define for a format that works out its own columns.
func (e *Editor) Complete(
	head deltalog.Head, table ddl.Table, omitted []ddl.Omission, current *catalog.Table, parameters map[string]string,
) (*Definition, error) {
	key := storage.Key(e.Entry.Root)
	if !storage.IsLocal(e.Entry.Root) && key != "" && path.Clean("/"+key) != "/"+key {
		const reason = `engines drop "//", "." and ".." from a path, so they would not find this table`
		return nil, refusal.At(head, plan.Unlistable, reason, "move it")
	}
	if e.Strict && len(omitted) > 0 {
		reason := fmt.Sprintf("column %q would be left out: %s", omitted[0].Column, omitted[0].Reason)
		const remedy = "change the column, or sync without --strict to serve the others"
		return nil, refusal.At(head, plan.Schema, reason, remedy)
	}

	table.Name, table.Format, table.Location = e.Entry.Name(), e.Entry.Target.Format, e.Location
	if e.Location != e.Entry.Root && e.Entry.Target.Catalog != plan.File {
		// Lake Formation gives engines credentials only for the locations that a table names.
		table.AdditionalLocations = []string{e.Entry.Root}
	}
	table.Parameters = e.marker(head, omitted)
	e.markBorrowed(table, current)
	maps.Copy(table.Parameters, parameters)
	table = merge(current, table)
	for _, key := range e.FormerParameters {
		delete(table.Parameters, key)
	}
	for key, value := range parameters {
		if value == "" {
			delete(table.Parameters, key)
		}
	}
	if e.rebuilds(current, &table) && SameStructure(current.Table, table) {
		table = withCommentsOf(current.Table, table) // No comment is worth a gap and the table's grants.
	}
	if e.Entry.Target.Catalog == plan.Athena && len(ddl.CreateTable(table)) > ddl.MaxStatementBytes {
		reason := fmt.Sprintf("its CREATE TABLE statement is longer than the %d bytes that Athena takes",
			ddl.MaxStatementBytes)
		return nil, refusal.At(head, plan.Schema, reason, "use --catalog glue")
	}
	return &Definition{Table: table, Omitted: omitted, Warnings: warnings(table, omitted)}, nil
}

// marker returns the parameters that say whose table this is.
func (e *Editor) marker(head deltalog.Head, omitted []ddl.Omission) map[string]string {
	parameters := map[string]string{
		formatParameter:   strconv.Itoa(state.FirstFormat),
		locationParameter: e.Entry.Root,
		tableIDParameter:  head.Metadata.ID,
		roleParameter:     roleOf(e.Entry),
	}
	if e.Entry.Reformatted() {
		parameters[formatParameter] = strconv.Itoa(state.ReformattedFormat)
		parameters[servesParameter] = string(e.Entry.Target.Format)
	}
	if e.Entry.Pinned {
		parameters[versionParameter] = strconv.FormatInt(head.Version, 10)
	}
	if len(omitted) > 0 {
		parameters[omittedParameter] = listOmitted(omitted)
	}
	return parameters
}

func listOmitted(omitted []ddl.Omission) string {
	const most = 100
	var names []string
	for _, omission := range omitted[:min(len(omitted), most)] {
		names = append(names, fmt.Sprintf("%.255q", omission.Column))
	}
	if len(omitted) > most {
		names = append(names, fmt.Sprintf("and %d more", len(omitted)-most))
	}
	return strings.Join(names, ", ")
}

func warnings(table ddl.Table, omitted []ddl.Omission) (warnings []string) {
	for _, omission := range omitted {
		warnings = append(warnings, fmt.Sprintf("column %q is left out: %s", omission.Column, omission.Reason))
	}
	if strings.EqualFold(table.Parameters[projectionParameter], "true") {
		warnings = append(warnings,
			"Athena ignores the partitions of a table that has "+projectionParameter+"; remove that parameter")
	}
	return warnings
}
