// Package optimize merges a table's small files, purges its deletion vectors and sorts its rows,
// in a commit that changes no row.
//
// A Plan chooses the files from the log, by its goal. For each partition, a queue opens them in
// the order of their age, and a merger or a sorter makes one bin after another of them: new
// files, and those that they replace. All bins go into one commit, or else each becomes a merged
// copy, which only what is published knows of (copies.go).
package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/commit"
	"github.com/deltasync/deltasync/sync/plan"
)

// Options is described in package maintain.
type Options struct {
	TargetSize             int64
	Where, ZOrderBy        string
	WritersStopped, DryRun bool
	// Share, if set, has the run take only the files of that share.
	Share share.Share
	// Before, if set, sees the work before any of it is done. Its error ends the run.
	Before func(share.Load) error

	// goal, if set, takes the place of the one that the table and the options call for.
	goal func(targetSize int64) (goal, error)
	// maxFiles, unless it is zero, replaces the limit of a commit.
	maxFiles int
	// room, where it is not zero, replaces what a sort may take.
	room parquet.Room
}

// Result is described in package maintain.
type Result struct {
	TargetSize     int64
	Partitions     int
	Removed, Added upkeep.Files
	Before, After  Size
	VectorsPurged  int
	RowsPurged     int64
	Remaining      int
	// OutOfTime says that the context's deadline is why some remain.
	OutOfTime bool
	// Done is the bytes of load that the run got through, and Left is that of the files which remain.
	Done      int64
	Left      share.Load
	Skipped   []SkippedFile
	Committed *int64
	Warnings  []string
}

// SkippedFile is a data file that was left as it is, because it could not be rewritten.
type SkippedFile struct {
	Path, Reason string
	isDamaged    bool
}

// Run optimizes the version that t was opened at. With any error but commit.ErrUnsure,
// the table is as it was, or the error says how to restore it.
func Run(ctx context.Context, t *upkeep.Table, o Options) (*Result, error) {
	plan, err := NewPlan(ctx, t, o)
	if err != nil {
		return nil, err
	}
	result := plan.newResult(t)
	if len(plan.partitions) == 0 {
		return result, nil
	}
	// Only now, since DynamoDB forgets the writers of an idle table, which would then be refused each night.
	if err := CheckWriters(ctx, t, o.WritersStopped); err != nil {
		return nil, err
	}
	to, err := newOwnFiles(t, plan.goal)
	if err != nil {
		return nil, err
	}
	m := &merger{Table: t, to: to, target: plan.TargetSize, codec: to.codec, isShare: o.Share.Count > 0}
	if o.Before != nil {
		work, _ := plan.load()
		if err := o.Before(work); err != nil {
			return nil, err
		}
	}
	r := &run{Table: t, plan: plan, to: to, writer: plan.goal.writer(m, o), stage: "rewriting files"}
	if o.DryRun {
		r.stage = "reading footers"
	}
	err = r.rewrite(ctx)
	c := &committer{Table: t, Options: o, goal: plan.goal, bins: r.bins}
	if err == nil && !o.DryRun && len(c.bins) > 0 {
		result.Committed = new(int64)
		*result.Committed, err = commit.Write(ctx, t, c.change(),
			commit.Options{WritersStopped: o.WritersStopped, Resolve: c.resolve, Prepare: c.voidLost})
	}
	if err != nil {
		if !errors.Is(err, commit.ErrUnsure) {
			_ = m.discard(ctx, nil) // The first error says more.
		}
		return nil, err
	}
	if result.Committed != nil {
		var warnings []string
		*result.Committed, warnings, err = c.takeBackLost(ctx, *result.Committed)
		if err != nil {
			return nil, err
		}
		result.Warnings = append(result.Warnings, warnings...)
	}
	err = m.discard(ctx, c.bins)
	if err != nil {
		warning := fmt.Sprintf("files that were not committed are left for a vacuum: %v", err)
		result.Warnings = append(result.Warnings, warning)
	}
	result.count(c.bins)
	result.Remaining, result.OutOfTime = plan.postponed+r.unfinished+c.voided, r.unfinished > 0
	result.Done, result.Left = plan.divideLoad(plan.postponed + r.unfinished)
	result.skip(r.skipped...)
	return result, nil
}

// CheckWriters refuses a table whose writers could overwrite a commit, and names the way that needs none.
func CheckWriters(ctx context.Context, t *upkeep.Table, writersStopped bool) error {
	err := commit.CheckWriters(ctx, t, writersStopped)
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok && refusal.Cause == plan.UnsafeWriter {
		refusal.Remedy = "merge only what is published, with --copies; or " + refusal.Remedy
	}
	return err
}

// checkLayout refuses a table whose schema rules out any new file.
func checkLayout(t *upkeep.Table, layout datafile.Layout) error {
	if _, err := layout.FormOf(nil); err != nil {
		return t.Refuse(plan.Schema, err.Error(), "leave optimize to the engine that writes the table")
	}
	return nil
}

// newResult returns that of a run which has done nothing yet.
func (p *Plan) newResult(t *upkeep.Table) *Result {
	r := &Result{TargetSize: p.TargetSize, Warnings: slices.Clone(t.State.Warnings)}
	if p.unmatched {
		r.Warnings = append(r.Warnings, "the filter matches no partition")
	}
	r.Skipped, r.Before, r.After = slices.Clone(p.liveTwice), p.size, p.size
	return r
}

func (r *Result) skip(files ...SkippedFile) {
	r.Skipped = append(r.Skipped, files...)
	slices.SortFunc(r.Skipped, func(a, b SkippedFile) int { return strings.Compare(a.Path, b.Path) })
}

func (r *Result) count(bins []*bin) {
	partitions := map[string]bool{}
	for _, b := range bins {
		partitions[strings.Join(b.inputs[0].Partition, "\xff")] = true
		r.RowsPurged += b.deletedRows
		for _, a := range b.inputs {
			r.Removed.Add(a.Path, a.Size)
			if hasVector(a) {
				r.VectorsPurged++
			}
		}
		for _, a := range b.outputs {
			r.Added.Add(a.Path, a.Size)
		}
	}
	r.Partitions = len(partitions)
	r.sumUp()
}

// sumUp follows the counting of what was removed and added.
func (r *Result) sumUp() {
	r.After = Size{r.Before.Files - r.Removed.Count + r.Added.Count, r.Before.Bytes - r.Removed.Bytes + r.Added.Bytes}
	// The outputs of a dry run have no names.
	r.Added.Paths = slices.DeleteFunc(r.Added.Paths, func(path string) bool { return path == "" })
	slices.Sort(r.Removed.Paths)
	slices.Sort(r.Added.Paths)
}
