package sync

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/engines"
	"github.com/deltasync/deltasync/storage"
)

// The table parameters that we own.
const (
	parameterPrefix   = "deltasync."
	formatParameter   = parameterPrefix + "format"
	locationParameter = parameterPrefix + "location"
	tableIDParameter  = parameterPrefix + "table-id"
	roleParameter     = parameterPrefix + "role"
	versionParameter  = parameterPrefix + "pinned-version"
	omittedParameter  = parameterPrefix + "omitted-columns"
	commentsParameter = parameterPrefix + "comments"
	refusedParameter  = parameterPrefix + "refused"

	// Athena knows a native entry by these.
	providerParameter  = "spark.sql.sources.provider"
	tableTypeParameter = "table_type"

	projectionParameter = "projection.enabled"
)

// Definition is the catalog table that a first sync would create.
type Definition struct {
	Table      ddl.Table       `json:"table"`
	Partitions []ddl.Partition `json:"partitions,omitempty"`
	Warnings   []string        `json:"warnings,omitempty"`
}

// Define returns the catalog table for a Delta table and, if asked, its
// partitions. It refuses what Sync would, but asks no catalog and writes nothing.
func (s *Syncer) Define(ctx context.Context, table string, o Options, withPartitions bool) (*Definition, error) {
	return forTable(table, o, func(root string, o Options) (*Definition, error) {
		o.DryRun = true
		j := s.newJob(ctx, root, o)
		e, seen, err := j.openAsked(ctx)
		if err != nil {
			return nil, err
		}
		found := &reading{}
		err = j.begin(e, seen).readDesired(ctx, found, func(context.Context, *actual) error { return nil })
		if no, ok := asRefused(err); ok {
			return nil, &no.Refusal
		} else if err != nil {
			return nil, err
		}
		definition := &Definition{Table: *found.want.table, Warnings: found.warnings}
		for _, l := range found.want.listings {
			if withPartitions && l.name != "" {
				definition.Partitions = append(definition.Partitions, ddl.Partition{Values: l.values, Location: e.location(l.name)})
			}
		}
		definition.Warnings = append(definition.Warnings, definition.ddlWarnings(found.head)...)
		return definition, nil
	})
}

// ddlWarnings names the statements of a definition that Athena will not take.
func (d *Definition) ddlWarnings(head deltalog.Head) (warnings []string) {
	if d.Table.Format == ddl.Native && head.Protocol.MinReaderVersion > 1 {
		warnings = append(warnings, "Athena's CREATE TABLE takes only tables of reader version 1; register this one with sync --format native")
	}
	if slices.ContainsFunc(d.Partitions, func(p ddl.Partition) bool { return slices.Contains(p.Values, ddl.NullValue) }) {
		warnings = append(warnings, "Hive's DDL refuses the NULL partitions of the last statement; sync adds them through Glue")
	}
	return warnings
}

// define works out the catalog table for a version, keeping what other people
// have added to the one that exists.
func (r *run) define(found *reading, head deltalog.Head, schema deltalog.Schema) error {
	found.head = head
	if key := storage.Key(r.root); !storage.IsLocal(r.root) && key != "" && path.Clean("/"+key) != "/"+key {
		refusal := Refusal{Cause: Unlistable, Reason: `engines drop "//", "." and ".." from a path, so they would not find this table`, Remedy: "move it"}
		return refusal.at(head)
	}
	table, omitted, err := ddl.Define(schema, head.Metadata.Description)
	if err != nil {
		return unexpressible(err.Error(), "change the Delta table's schema").at(head)
	}
	if r.o.Strict && len(omitted) > 0 {
		return unexpressible(fmt.Sprintf("column %q would be left out: %s", omitted[0].Column, omitted[0].Reason),
			"change the column, or sync without --strict to serve the others").at(head)
	}
	table.Name, table.Format, table.Location = r.entry.name(), r.entry.target.Format, r.entry.location("")
	table.Parameters = r.markers(head, omitted)
	table = merge(found.have.table, table)
	if current := found.have.table; r.rebuilds(current, &table) && sameStructure(current.Table, table) {
		table = withCommentsOf(current.Table, table) // No comment is worth a gap and the table's grants.
	}
	if r.entry.target.Catalog == Athena && len(ddl.CreateTable(table)) > ddl.MaxStatementBytes {
		return unexpressible(fmt.Sprintf("its CREATE TABLE statement is longer than the %d bytes that Athena takes", ddl.MaxStatementBytes),
			"use --catalog glue").at(head)
	}

	found.want.table = &table
	for _, field := range schema.Partition {
		found.want.columns = append(found.want.columns, field.Name)
	}
	found.warnings = append(found.warnings, r.warnings(head, omitted)...)
	if strings.EqualFold(table.Parameters[projectionParameter], "true") {
		found.warnings = append(found.warnings, "Athena ignores the partitions of a table that has "+projectionParameter+"; remove that parameter")
	}
	return nil
}

func (r *run) markers(head deltalog.Head, omitted []ddl.Omission) map[string]string {
	parameters := map[string]string{
		formatParameter:   strconv.Itoa(storedFormat),
		locationParameter: r.root,
		tableIDParameter:  head.Metadata.ID,
		roleParameter:     string(r.entry.role),
	}
	switch r.entry.role {
	case pin:
		parameters[versionParameter] = strconv.FormatInt(head.Version, 10)
	case native:
		parameters[providerParameter] = "delta"
		// AWS documents table_type only for reader version 1, and says to leave it out above.
		if head.Protocol.MinReaderVersion <= 1 {
			parameters[tableTypeParameter] = "DELTA"
		}
	}
	if len(omitted) > 0 {
		const most = 100
		var names []string
		for _, omission := range omitted[:min(len(omitted), most)] {
			names = append(names, fmt.Sprintf("%.255q", omission.Column))
		}
		if len(omitted) > most {
			names = append(names, fmt.Sprintf("and %d more", len(omitted)-most))
		}
		parameters[omittedParameter] = strings.Join(names, ", ")
	}
	return parameters
}

func (r *run) warnings(head deltalog.Head, omitted []ddl.Omission) (warnings []string) {
	for _, omission := range omitted {
		warnings = append(warnings, fmt.Sprintf("column %q is left out: %s", omission.Column, omission.Reason))
	}
	if r.seen.ignored == stateDamaged {
		warnings = append(warnings, "the state was damaged, and the table's name with it; if it was published under another name, drop that table")
	}
	variant := func(feature string) bool { return strings.HasPrefix(feature, "variantType") }
	if len(omitted) > 0 && r.entry.role != native && !r.o.Materialize && slices.ContainsFunc(head.Protocol.Features(), variant) {
		warnings = append(warnings, "older engines cannot open a file in which Spark 4.1 or later wrote a variant; if queries fail, sync with --materialize")
	}
	if r.hooked(head) {
		warnings = append(warnings, "Spark's hook writes these manifests too, and can leave them stale; set the table property "+sparkHook+" to false")
	}
	if gaps := engines.NativeGaps(head.Protocol); r.entry.role == native && len(gaps) > 0 {
		warnings = append(warnings, fmt.Sprintf("Athena's native reader lacks %s, so its queries will fail; use --format symlink", strings.Join(gaps, ", ")))
	}
	return warnings
}
