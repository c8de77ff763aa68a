package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/aws/athenaquery"
	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/inspect"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// checks is what verify does besides comparing.
type checks struct{ files, query bool }

func (a *app) verifyCommand() *cobra.Command {
	var also checks
	cmd := &cobra.Command{
		Use:   "verify TABLE...",
		Short: "Check that what is published is exactly the newest version",
		Long: `Compare the log with the real manifests, catalog table and partitions, and name
each difference. It changes nothing, and exits 4 on drift, which sync --full mends.
With --recursive it also checks pins and other entries.`,
		Example: `  deltasync verify s3://lake/orders
  deltasync verify s3://lake/orders --files --query --workgroup audit
  deltasync verify s3://lake --recursive`,
		Args: someArguments,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			verify := func(ctx context.Context, job config.Job, r *result) error { return a.verify(ctx, job, also, r) }
			if isRecursive(cmd) && !cmd.Flags().Changed("table") && !cmd.Flags().Changed("format") {
				return a.eachTable(cmd, args, a.perEntry(verify), printVerify)
			}
			return a.eachTable(cmd, args, perJob(a.keepingName(verify)), printVerify)
		}),
	}
	addNamingFlags(cmd)
	addRecursiveFlag(cmd)
	cmd.Flags().BoolVar(&also.files, "files", false,
		"also check that every listed file exists, and judge every footer afresh")
	cmd.Flags().BoolVar(&also.query, "query", false,
		"also count rows with Athena, and compare with the log's statistics")
	addAthenaFlags(cmd)
	return cmd
}

func (a *app) verify(ctx context.Context, job config.Job, also checks, r *result) error {
	syncer := a.connector.Syncer(r.Location, job.Access)
	plan, err := syncer.Verify(ctx, r.Location, sync.VerifyOptions{Target: job.Options.Target, Footers: also.files})
	r.setPlan(plan)
	if err != nil {
		return err
	}
	if also.files && !sync.FormatOf(plan.Target.Format).ReadsLog {
		missing, err := syncer.MissingFiles(ctx, r.Location, plan.Target)
		if err != nil {
			return err
		}
		r.MissingFiles = append([]string{}, missing...)
	}
	if also.query {
		if err := a.countRows(ctx, syncer, job.Access, r); err != nil {
			return err
		}
	}
	if len(differences(r)) > 0 {
		if onlyLags(r) {
			return errLag
		}
		return errDrift
	}
	return nil
}

func (a *app) countRows(ctx context.Context, syncer *sync.Syncer, access config.Access, r *result) error {
	target := r.Plan.Target
	if target.Catalog == plan.File {
		return usagef("--query needs a table in Glue, and %s is in the file catalog; leave --query out",
			targetName(target))
	}
	tableMissing := r.Plan.Table != nil && r.Plan.Table.Action == plan.Create
	if r.Plan.PreviousVersion == plan.NoVersion || tableMissing {
		r.warn("rows were not counted, since nothing is published")
		return nil
	}
	cfg, err := a.connector.AWSAs(ctx, access.Catalog)
	if err != nil {
		return err
	}
	athena := athenaquery.New(cfg, athenaquery.Options{
		WorkGroup:      access.WorkGroup,
		OutputLocation: access.OutputLocation,
		CatalogID:      target.CatalogID,
	})
	r.Rows, err = inspect.CompareRows(ctx, syncer, athena, r.Location, target)
	return err
}

func printVerify(w *terminal.Writer, r *result) {
	if r.Plan == nil || r.Plan.Refusal != nil {
		return
	}
	plan, found := r.Plan, differences(r)
	if len(found) == 0 {
		if r.Error == nil {
			w.Linef("%s: %s is exactly version %d%s.", r.Name, targetName(plan.Target), plan.Version, passedChecks(r))
		}
		return
	}
	if onlyLags(r) {
		w.Linef("%s: %s is behind, and not damaged: it is exactly version %d, and the log is at %d. "+
			"The next sync catches up.", r.Name, targetName(plan.Target), plan.PreviousVersion, plan.Version)
		return
	}
	heading := fmt.Sprintf("%s: %s differs from version %d", r.Name, targetName(plan.Target), plan.Version)
	w.Line(terminal.Bold.Of(heading + lastSynced(plan)))
	w.Columns("  ", found)
	remedy := "To mend, run your usual sync with --full."
	switch {
	case plan.Empty() && len(r.MissingFiles) > 0:
		remedy = "This version needs files that are gone, so no sync can help; restore them."
	case plan.Empty():
		remedy = "The manifests and the catalog are right; " +
			"look for changed data files, or row filters in Lake Formation."
	}
	w.Linef("%s. %s", units.Count(len(found), "difference"), remedy)
}

func onlyLags(r *result) bool {
	return r.Plan.OnlyLag && len(r.MissingFiles) == 0 && (r.Rows == nil || r.Rows.Athena == r.Rows.Log)
}

func passedChecks(r *result) (text string) {
	if footers := r.Plan.Footers; footers != nil && footers.Sampled {
		text += "; footers: " + describeFooters(footers)
	}
	if r.MissingFiles != nil {
		text += "; every listed file exists"
	}
	if r.Rows != nil {
		text += "; Athena counts " + units.Count(r.Rows.Athena, "row") + ", as the log does"
	}
	return text
}

func lastSynced(planned *plan.Plan) string {
	switch planned.PreviousVersion {
	case planned.Version:
		return ""
	case plan.NoVersion:
		return " (no version is published)"
	}
	return fmt.Sprintf(" (last synced at version %d)", planned.PreviousVersion)
}

// driftKinds says what is wrong now with a thing that a plan would change.
var driftKinds = map[plan.Action]string{
	plan.Create:  "missing",
	plan.Update:  "outdated",
	plan.Rebuild: "outdated",
	plan.Delete:  "extra",
	plan.Adopt:   "not ours",
}

func differences(r *result) [][]terminal.Span {
	var rows [][]terminal.Span
	add := func(drift string, s step) { rows = append(rows, s.row(terminal.Red.Of(drift))) }
	for _, group := range groups(r.Plan) {
		// A missing table lacks all of its columns, which goes without saying.
		if isColumn(group[0]) && r.Plan.Table.Action == plan.Create {
			continue
		}
		for _, s := range group {
			add(driftKinds[s.action], s)
		}
	}
	for _, file := range r.MissingFiles {
		path := strings.TrimPrefix(file, r.Location+"/")
		add("missing", step{noun: "file", name: path, reason: "a manifest lists it, so queries fail"})
	}
	if c := r.Rows; c != nil && c.Athena != c.Log {
		reason := fmt.Sprintf("the log has %s at version %d", units.Number(c.Log), c.Version)
		add("wrong", step{noun: "row count", name: units.Number(c.Athena) + " in Athena", reason: reason})
	}
	return rows
}
