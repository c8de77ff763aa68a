package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake/inspect"
	"github.com/deltasync/deltasync/internal/units"
)

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect TABLE",
		Short: "Show a table's schema, size and upkeep, and who can read it",
		Long: `Show a table's schema, features and size; which engines can read it, and why
not; and what optimize, vacuum or a checkpoint would do for it. It lists
the table's whole folder, and changes nothing.`,
		Example: `  deltasync inspect s3://lake/orders
  deltasync inspect s3://lake/orders --json | jq '.results[0].report.upkeep'`,
		Args: oneArgument,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			return a.oneTable(cmd, args[0], func(ctx context.Context, r *result) (err error) {
				r.Report, err = inspect.Table(ctx, a.connector.Maintainer(r.Location, r.Access), r.Location, time.Now())
				if err == nil {
					r.warn(r.Report.Warnings...)
				}
				return err
			}, printReport)
		}),
	}
	addAccessConfigFlag(cmd)
	return cmd
}

func printReport(w *terminal.Writer, r *result) {
	report := r.Report
	if report == nil {
		return
	}
	section := func(title string, rows [][]terminal.Span) {
		if len(rows) > 0 {
			w.Line()
			w.Line(terminal.Bold.Of(title))
			w.Columns("  ", rows)
		}
	}
	w.Line(terminal.Bold.Of(r.Name))
	w.Columns("  ", overview(report))
	section("Columns", columnRows(report))
	section("Properties", propertyRows(report.Properties))
	section("Readers", engineRows(r))
	if report.Upkeep != nil {
		section("Upkeep", upkeepRows(report.Upkeep))
	}
}

func overview(report *inspect.Report) (lines fields) {
	lines.add("Name", report.Name)
	lines.add("Description", report.Description)
	lines.add("Version", fmt.Sprintf("%d, written %s UTC", report.Version, units.Time(report.Modified)))
	protocol := report.Protocol
	if protocol.MinReaderVersion == 0 { // The log could not be read that far.
		return lines
	}
	lines.add("Protocol", fmt.Sprintf("reader %d, writer %d", protocol.MinReaderVersion, protocol.MinWriterVersion))
	lines.add("Features", cmp.Or(strings.Join(report.Features, ", "), "none that a reader needs"))
	partitions := "none"
	if len(report.PartitionColumns) > 0 {
		partitions = "by " + strings.Join(report.PartitionColumns, ", ")
		if report.Size != nil {
			partitions = units.Number(report.Size.Partitions) + ", " + partitions
		}
	}
	lines.add("Partitions", partitions)
	if size := report.Size; size != nil {
		lines.add("Size", describeAmount(inspect.Amount{Files: size.Files, Bytes: size.Bytes}))
		lines.add("Rows", describeRows(size))
	}
	return lines
}

func describeRows(size *inspect.Size) string {
	text := units.Number(size.Rows)
	if size.FilesWithoutStats > 0 {
		lacking := "no statistics for " + units.Count(size.FilesWithoutStats, "file")
		if size.Rows == 0 {
			return "not known (" + lacking + ")"
		}
		text = "at least " + text + " (" + lacking + ")"
	}
	if size.DeletedRows > 0 {
		text += ", not counting " + units.Number(size.DeletedRows) + " in deletion vectors"
	}
	return text
}

func describeAmount(amount inspect.Amount) string {
	return units.Bytes(amount.Bytes) + " in " + units.Count(amount.Files, "file")
}

func columnRows(report *inspect.Report) (rows [][]terminal.Span) {
	for _, column := range report.Columns {
		var traits []string
		if slices.Contains(report.PartitionColumns, column.Name) {
			traits = append(traits, "partition key")
		}
		if !column.Nullable {
			traits = append(traits, "not null")
		}
		rows = append(rows, []terminal.Span{
			terminal.Text(column.Name), terminal.Text(column.Type),
			terminal.Text(strings.Join(traits, ", ")), terminal.Faint.Of(column.Comment),
		})
	}
	return rows
}

func propertyRows(properties map[string]string) (rows [][]terminal.Span) {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		rows = append(rows, []terminal.Span{terminal.Text(key), terminal.Text(properties[key])})
	}
	return rows
}

var engineNames = map[string]string{
	inspect.AthenaManifest:   "Athena by manifest",
	inspect.AthenaNative:     "Athena native",
	inspect.RedshiftSpectrum: "Redshift Spectrum",
	inspect.Iceberg:          "Iceberg readers",
}

func engineRows(r *result) (rows [][]terminal.Span) {
	for _, engine := range r.Report.Engines {
		row := []terminal.Span{terminal.Text(engineNames[engine.Name]), terminal.Red.Of("no")}
		if engine.Readable {
			row[1] = terminal.Green.Of("yes")
		}
		remarks := slices.Concat(engine.Reasons, engine.Notes)
		if engine.Remedy != "" || len(remarks) == 0 {
			remarks = append(remarks, engine.Remedy)
		}
		for _, remark := range remarks {
			rows = append(rows, append(row, terminal.Text(r.asTyped(remark))))
			row = make([]terminal.Span, 2)
		}
	}
	return rows
}
