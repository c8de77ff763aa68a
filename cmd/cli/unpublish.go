package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/terminal"
	"github.com/deltasync/deltasync/sync"
)

func (a *app) unpublishCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "unpublish TABLE",
		Short: "Remove what deltasync published for a table",
		Long: `Remove the catalog table, manifests, copies and state that deltasync made, and
nothing else. The Delta table is not touched.

This removes the live table. Name a pin with --table, and a native entry with
--format native. A Lambda that watches the table will publish it again, unless
its config file excludes the table.`,
		Example: `  deltasync unpublish s3://lake/orders --dry-run
  deltasync unpublish s3://lake/orders --table orders_june`,
		Args: oneArgument,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			return a.eachTable(cmd, args, perJob(func(ctx context.Context, job config.Job, r *result) error {
				o := sync.Options{Target: job.Options.Target, DryRun: dryRun}
				return a.runWithLease(ctx, r, o, a.connector.Syncer(r.Location, job.Access).Unpublish)
			}), a.printUnpublish)
		}),
	}
	addNamingFlags(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print what would be removed, and remove nothing")
	addWriteFlags(cmd)
	addAthenaFlags(cmd)
	return cmd
}

func (a *app) printUnpublish(w *terminal.Writer, r *result) {
	switch plan := r.Plan; {
	case r.Error != nil:
	case plan.Empty() && plan.PreviousVersion == sync.NoVersion:
		w.Linef("%s: nothing is published as %s.", r.Name, targetName(plan.Target))
	case r.DryRun:
		a.printPlan(w, r, "would unpublish "+describeTarget(plan))
	default:
		w.Linef("%s: unpublished %s: %s.", r.Name, describeTarget(plan), summarize(plan, done))
	}
}
