package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/units"
)

func (a *app) historyCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "history TABLE",
		Short: "List a table's commits, newest first",
		Long: `List the commits that the log still holds, with the times that sync --timestamp
goes by: in-commit timestamps where the table has them, and otherwise when each
commit's file was written.`,
		Example: `  deltasync history s3://lake/orders
  deltasync history s3://lake/orders --limit 0 --json`,
		Args: oneArgument,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			if limit < 0 {
				return usagef("--limit cannot be negative; give 0 for all commits")
			}
			return a.oneTable(cmd, args[0], func(ctx context.Context, r *result) (err error) {
				store := a.connector.StoreFor(r.Location, r.Access)
				r.Commits, err = deltalog.New(store, r.Location).History(ctx, limit)
				return err
			}, func(w *terminal.Writer, r *result) { printHistory(w, r, limit) })
		}),
	}
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "list at most `N` commits; 0 is all")
	addAccessConfigFlag(cmd)
	return cmd
}

func printHistory(w *terminal.Writer, r *result, limit int) {
	if r.Error != nil {
		return
	}
	if len(r.Commits) == 0 {
		w.Linef("%s: the log holds a checkpoint, but no commit any more.", r.Name)
		return
	}
	bold, text := terminal.Bold.Of, terminal.Text
	rows := [][]terminal.Span{{
		bold("VERSION").Right(), bold("TIME (UTC)"), bold("OPERATION"),
		bold("FILES ADDED").Right(), bold("REMOVED").Right(), bold("BYTES ADDED").Right(),
	}}
	for _, c := range r.Commits {
		rows = append(rows, []terminal.Span{
			text(strconv.FormatInt(c.Version, 10)).Right(),
			text(units.Time(c.Time)),
			text(cmp.Or(c.Operation, "-")),
			text(units.Number(c.Added)).Right(),
			text(units.Number(c.Removed)).Right(),
			text(units.Bytes(c.BytesAdded)).Right(),
		})
	}
	w.Columns("", rows)
	if len(r.Commits) == limit && r.Commits[limit-1].Version > 0 {
		w.Line(terminal.Faint.Of("For older commits, raise --limit; 0 is all."))
	}
}
