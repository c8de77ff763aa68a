package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

func (a *app) moveCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "move OLD NEW",
		Short: "Point a table's catalog tables at the folder that it moved to",
		Long: `After a Delta table was moved or copied from OLD to NEW, point its tables in Glue
at NEW. Each is updated in place, so it keeps its name and its grants. No data is
moved. If it is cut short, run it again.`,
		Example: `  aws s3 sync s3://lake/orders s3://lake/sales/orders
  deltasync move s3://lake/orders s3://lake/sales/orders`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("move takes the table's old location and its new one")
			}
			return nil
		},
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			found, err := a.findUnnamed(cmd, args)
			if err != nil {
				return err
			}
			old, now := found.named[0], found.named[len(found.named)-1]
			if old.Location == now.Location && old.InGlue == nil {
				return usagef("OLD and NEW are the same folder")
			}
			do := func(ctx context.Context, now lake.Table) []*result {
				m, err := found.Move(ctx, old, now, searchFilter(cmd))
				if err != nil {
					return failedResults(ctx, old, err)
				}
				return a.move(ctx, found.Lake, m, old, now, dryRun)
			}
			a.workThrough(cmd.Context(), []lake.Table{now}, do, func(r *result) { a.report(r, a.printRename) })
			return nil
		}),
	}
	addSearchFlags(cmd, "move")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the plan and write nothing")
	addServingFlags(cmd)
	addWriteFlags(cmd)
	addAthenaFlags(cmd)
	return cmd
}

func (a *app) move(ctx context.Context, l *lake.Lake, m *lake.Move, old, now lake.Table, dryRun bool) []*result {
	now.Jobs = m.Jobs
	results := perJob(func(ctx context.Context, job config.Job, r *result) error {
		syncer := l.Mover(old.Location, r.Location, job.Access)
		job.Options.DryRun = dryRun
		move := func(ctx context.Context, url string, o sync.Options) (*plan.Plan, error) {
			done, err := syncer.Move(ctx, old.Location, url, o)
			r.Replaced = done.Replaced
			return done.Plan, err
		}
		return a.runWithLease(ctx, r, job.Options, move)
	})(ctx, now)
	results[len(results)-1].warn(m.LeftBehind(ctx)...)
	return results
}
