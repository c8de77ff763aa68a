package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/sync/plan"
)

// upkeepResults is the part of a result that the upkeep commands fill in.
type upkeepResults struct {
	Vacuum     *maintain.VacuumResult     `json:"vacuum,omitzero"`
	Optimize   *maintain.OptimizeResult   `json:"optimize,omitzero"`
	Checkpoint *maintain.CheckpointResult `json:"checkpoint,omitzero"`
	Restore    *maintain.RestoreResult    `json:"restore,omitzero"`
	// Skipped says why the rules leave the table out.
	Skipped string `json:"skipped,omitempty"`
}

// upkeepCommands are those that change the Delta table itself.
func (a *app) upkeepCommands() []*cobra.Command {
	return []*cobra.Command{a.vacuumCommand(), a.optimizeCommand(), a.checkpointCommand(), a.restoreCommand()}
}

// addUpkeepFlags adds what every upkeep command takes. Most of it is for updating what is published.
func addUpkeepFlags(cmd *cobra.Command, dryRunUsage string) {
	cmd.Flags().Bool("dry-run", false, dryRunUsage)
	cmd.Flags().String("config", "", "read settings and rules from this YAML `FILE`, local or on S3")
	addWriteFlags(cmd)
	addAthenaFlags(cmd)
}

func addWritersFlag(cmd *cobra.Command, stopped *bool) {
	addDynamoDBFlag(cmd)
	cmd.Flags().BoolVar(stopped, "writers-stopped", false,
		"declare that no writer which could overwrite a commit is running")
}

// upkeepRun is one table's turn in an upkeep command.
type upkeepRun struct {
	*result
	maintainer *maintain.Maintainer
	keeper     lake.Keeper
}

// maintainEach is eachTable for an upkeep command. A table has one result, however often it is published.
func (a *app) maintainEach(
	cmd *cobra.Command, args []string, do func(context.Context, upkeepRun) error, text printer,
) error {
	found, err := a.findTables(cmd, args)
	if err != nil {
		return err
	}
	dryRun, _ := cmd.Flags().GetBool("dry-run")
	step, searched, neighbours := config.Step(cmd.Name()), isRecursive(cmd), found.Neighbours(found.tables)
	a.workThrough(cmd.Context(), found.tables, func(ctx context.Context, t lake.Table) []*result {
		r := newResult(t)
		if searched && !found.Rules.Allows(step, t.Table) {
			r.Skipped = fmt.Sprintf("its rule does not ask for %s", step)
			return []*result{r}
		}
		r.DryRun = dryRun || t.Upkeep.DryRun() && slices.Contains(config.Steps, step)
		if r.DryRun && !dryRun {
			r.warn("its rule has dry-run: true, so this is a dry run")
		}
		maintainer := a.connector.Maintainer(t.Location, t.UpkeepAccess())
		keeper := lake.Keeper{Table: t, Maintainer: maintainer, Neighbours: neighbours}
		return []*result{r.end(ctx, do(ctx, upkeepRun{r, maintainer, keeper}))}
	}, func(r *result) { a.report(r, unlessSkipped(text)) })
	planned := slices.ContainsFunc(a.document.Results, func(r *result) bool { return r.Error == nil })
	if dryRun && planned {
		a.print(func(w *terminal.Writer) { w.Linef("This was a dry run: nothing was changed.") })
	}
	return nil
}

func unlessSkipped(text printer) printer {
	return func(w *terminal.Writer, r *result) {
		if r.Skipped == "" {
			text(w, r)
		} else {
			w.Line(terminal.Faint.Of(r.Name + ": skipped, since " + r.Skipped))
		}
	}
}

// showStage shows how far the work on a table has come, unless that line counts tables.
func (a *app) showStage(p plan.Progress) {
	if !a.several {
		a.console.Progress(describeProgress(p))
	}
}

// outline is what an upkeep command says about one table.
type outline struct {
	heading string
	// A dry run lists the first of these paths.
	removed, added []string
	lines          fields
}

func printOutline(w *terminal.Writer, r *result, o outline) {
	w.Line(terminal.Bold.Of(r.Name + ": " + o.heading))
	if r.DryRun {
		printPaths(w, plan.Delete, o.removed)
		printPaths(w, plan.Create, o.added)
	}
	w.Columns("  ", o.lines)
}

func printPaths(w *terminal.Writer, action plan.Action, paths []string) {
	listed := paths
	if len(paths) > maxListed+1 {
		listed = paths[:maxListed]
	}
	for _, path := range listed {
		w.Line(terminal.Text("  "), actions[action].sign, terminal.Text(" "+path))
	}
	if rest := len(paths) - len(listed); rest > 0 {
		more := fmt.Sprintf(" ... and %s more; --json lists them all", units.Number(rest))
		w.Line(terminal.Text("  "), actions[action].sign, terminal.Faint.Of(more))
	}
}

// addPublished says how each catalog table followed a commit.
func (f *fields) addPublished(plans []*plan.Plan) {
	for _, planned := range plans {
		name := targetName(planned.Target)
		if planned.Refusal != nil {
			f.add("Refused", name+": "+planned.Refusal.Reason)
		} else {
			f.add("Published", fmt.Sprintf("%s serves version %d", name, planned.Version))
		}
		if planned.Footers != nil && planned.Footers.Sampled {
			f.add("Footers", describeFooters(planned.Footers))
		}
		if copied := planned.CopiedBytes(); copied > 0 {
			f.add("Copied", units.Bytes(copied)+" of data files")
		}
	}
}

// inTense picks the words for a dry run, or those for a real one.
func (r *result) inTense(planned, done string) string {
	if r.DryRun {
		return planned
	}
	return done
}

func describeFiles(files maintain.Files) string {
	return fmt.Sprintf("%s (%s)", units.Count(files.Count, "file"), units.Bytes(files.Bytes))
}
