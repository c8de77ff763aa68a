package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/maintain"
)

func (a *app) optimizeCommand() *cobra.Command {
	var asked maintain.OptimizeOptions
	cmd := &cobra.Command{
		Use:   "optimize TABLE...",
		Short: "Merge small files, purge deletion vectors, and sort rows",
		Long: `Merge each partition's small files, and rewrite files without the rows that their
deletion vectors delete, in one commit that changes no row. What is published
follows. The old files stay until a vacuum deletes them.

A table with liquid clustering is sorted by its own keys, and any other by
--zorder-by. Files that are in that order already stay.

On S3 it refuses a table whose recent writers could overwrite its commit.

With --copies it makes no commit, and so is safe beside any writer. It merges
the small files into copies, which the table's manifests list in their place.`,
		Example: `  deltasync optimize s3://lake/orders --dry-run
  deltasync optimize s3://lake/orders --where "order_date >= '2024-06-01'"
  deltasync optimize s3://lake/orders --zorder-by customer,product
  deltasync optimize s3://lake/events --copies
  deltasync optimize s3://lake --recursive --target-size 128MiB`,
		Args: someArguments,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			if cmd.Flag("where").Changed && strings.TrimSpace(asked.Where) == "" {
				return usagef("--where is empty; leave it out to take every partition")
			}
			err := maintain.CheckWhere(asked.Where)
			if err == nil && cmd.Flag("zorder-by").Changed {
				err = maintain.CheckZOrderBy(asked.ZOrderBy)
			}
			if err != nil {
				return usageError{err}
			}
			return a.maintainEach(cmd, args, func(ctx context.Context, r upkeepRun) (err error) {
				o := asked
				o.DryRun, o.Progress = r.DryRun, a.showStage
				if cmd.Flag("copies").Changed {
					r.keeper.Table.Upkeep.Optimize.Copies = asked.Copies
				}
				r.Optimize, err = r.keeper.Optimize(ctx, o)
				if r.Optimize != nil {
					r.warn(optimizeWarnings(r.Optimize)...)
				}
				return err
			}, printOptimize)
		}),
	}
	flags := cmd.Flags()
	flags.Var(sizeValue{&asked.TargetSize}, "target-size",
		"aim at files of this `SIZE` (default: the table's delta.targetFileSize, or 256MiB)")
	flags.StringVar(&asked.Where, "where", "", "take only the partitions that match this SQL `FILTER`")
	flags.StringVar(&asked.ZOrderBy, "zorder-by", "", "sort rows by these `COLUMNS`, in Z-order if there are several")
	flags.BoolVar(&asked.Copies, "copies", false, "merge into copies that the manifests list, and make no commit")
	addWritersFlag(cmd, &asked.WritersStopped)
	addRecursiveFlag(cmd)
	addUpkeepFlags(cmd, "print what would be rewritten, and write nothing")
	return cmd
}

type sizeValue struct{ bytes *int64 }

func (v sizeValue) Type() string   { return "size" }
func (v sizeValue) String() string { return strconv.FormatInt(*v.bytes, 10) }

func (v sizeValue) Set(text string) (err error) {
	*v.bytes, err = units.ParseSize(text)
	return err
}

func optimizeWarnings(o *maintain.OptimizeResult) []string {
	warnings := slices.Clone(o.Warnings)
	for _, file := range o.Skipped[:min(len(o.Skipped), maxListed)] {
		warnings = append(warnings, fmt.Sprintf("left %q as it is: %s", file.Path, file.Reason))
	}
	if rest := len(o.Skipped) - maxListed; rest > 0 {
		warnings = append(warnings, "left "+units.Count(rest, "more file")+"; --json lists them all")
	}
	return warnings
}

func describeSize(size maintain.TableSize) string {
	return describeFiles(maintain.Files{Count: size.Files, Bytes: size.Bytes})
}

func printOptimize(w *terminal.Writer, r *result) {
	done := r.Optimize
	if done == nil || r.Error != nil && !done.Advanced() {
		return
	}
	if done.Copies {
		printMerge(w, r)
		return
	}
	o := outline{heading: "nothing to rewrite", removed: done.Removed.Paths}
	switch removed := describeFiles(done.Removed); {
	case done.Committed != nil:
		o.heading = fmt.Sprintf("rewrote %s as %s, in version %d", removed, describeFiles(done.Added), *done.Committed)
	case done.Removed.Count > 0:
		o.heading = fmt.Sprintf("would rewrite %s as about %s", removed, units.Count(done.Added.Count, "file"))
	}
	if done.Committed != nil {
		o.lines.add("Table", describeSize(done.Before)+" before, "+describeSize(done.After)+" after")
	}
	printOutline(w, r, withDetails(o, r))
}

func printMerge(w *terminal.Writer, r *result) {
	done := r.Optimize
	o := outline{heading: "nothing to merge", removed: done.Removed.Paths}
	if removed := describeFiles(done.Removed); done.Removed.Count > 0 {
		o.heading = r.inTense(
			fmt.Sprintf("would merge %s into about %s", removed, units.Count(done.Added.Count, "file")),
			fmt.Sprintf("merged %s into %s, with no commit", removed, describeFiles(done.Added)))
		o.lines.add("Manifests", describeSize(done.Before)+" before, "+describeSize(done.After)+" after")
	}
	printOutline(w, r, withDetails(o, r))
}

func withDetails(o outline, r *result) outline {
	done := r.Optimize
	if done.Partitions > 1 {
		o.lines.add("Partitions", units.Number(done.Partitions))
	}
	if done.VectorsPurged > 0 {
		vectors := units.Count(done.VectorsPurged, "deletion vector")
		o.lines.add(r.inTense("To purge", "Purged"), vectors+", with "+units.Count(done.RowsPurged, "deleted row"))
	}
	if done.Remaining > 0 {
		o.lines.add("Remaining", units.Count(done.Remaining, "file")+", for the next run")
	}
	if done.Committed != nil || r.Error == nil {
		o.lines.addPublished(done.Published)
	}
	return o
}
