package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

func (a *app) unpublishCommand() *cobra.Command {
	var asked sync.Options
	cmd := &cobra.Command{
		Use:   "unpublish TABLE",
		Short: "Remove what deltasync published for a table",
		Long: `Remove the catalog table, manifests, copies and state that deltasync made, and
nothing else. The Delta table is not touched.

This removes the live table. Name a pin with --table, and another entry with
--format. With --keep-table, the catalog table and what it reads stay, and are
yours again. A Lambda that watches the table will publish it again, unless its
config file excludes the table.

With --recursive it does the same to each table under a folder, but drops only
the catalog tables that a sync made. An adopted one is refused.`,
		Example: `  deltasync unpublish s3://lake/orders --dry-run
  deltasync unpublish glue:sales.orders_june
  deltasync unpublish s3://lake/orders --keep-table
  deltasync unpublish s3://lake/staging --recursive --dry-run`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && isRecursive(cmd) {
				return errors.New("unpublish --recursive needs a folder, and does not take the config file's")
			}
			return oneArgument(cmd, args)
		},
		RunE: a.run(func(cmd *cobra.Command, args []string) error { return a.unpublish(cmd, args, asked) }),
	}
	addNamingFlags(cmd)
	cmd.Flags().BoolP("recursive", "r", false, "take every table under TABLE")
	cmd.Flags().BoolVar(&asked.DryRun, "dry-run", false, "print what would be removed, and remove nothing")
	cmd.Flags().BoolVar(&asked.KeepTable, "keep-table", false,
		"hand the catalog table back, with the files that it reads")
	addWriteFlags(cmd)
	addAthenaFlags(cmd)
	return cmd
}

func (a *app) unpublish(cmd *cobra.Command, args []string, asked sync.Options) error {
	found, err := a.findTables(cmd, args)
	if err != nil {
		return err
	}
	unpublisher := &lake.Unpublisher{Lake: found.Lake, Searched: isRecursive(cmd)}
	unpublish := func(ctx context.Context, job config.Job, r *result) error {
		o := asked
		o.Target = job.Options.Target
		return a.runWithLease(ctx, r, o, func(ctx context.Context, url string, o sync.Options) (*plan.Plan, error) {
			return unpublisher.Unpublish(ctx, url, config.Job{Options: o, Access: job.Access})
		})
	}
	if !namesTarget(cmd) {
		unpublish = a.withKeptName(unpublish, false)
	}
	a.workThrough(cmd.Context(), found.tables, perJob(unpublish), func(r *result) { a.report(r, a.printUnpublish) })
	return nil
}

func (a *app) printUnpublish(w *terminal.Writer, r *result) {
	switch planned := r.Plan; {
	case r.Error != nil:
	case lake.FoundNothing(planned):
		w.Linef("%s: nothing is published as %s.", r.Name, targetName(planned.Target))
	case r.DryRun:
		a.printPlan(w, r, "would unpublish "+describeTarget(planned))
	case planned.Table != nil && planned.Table.Action == plan.Update:
		w.Linef("%s: handed back %s.", r.Name, describeTarget(planned))
	default:
		w.Linef("%s: unpublished %s: %s.", r.Name, describeTarget(planned), summarize(planned, done))
	}
}
