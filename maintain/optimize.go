package maintain

import (
	"context"
	"errors"
	"fmt"

	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
	"github.com/deltasync/deltasync/internal/upkeep/optimize/where"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// DefaultTargetSize is the bytes of a merged file, unless the table or the caller names a size.
const DefaultTargetSize = optimize.DefaultTargetSize

// maxPlans is how often Optimize starts on a table whose other writers leave it nothing to commit.
const maxPlans = 3

// OptimizeOptions says which files to rewrite. The zero value takes the whole table.
type OptimizeOptions struct {
	// TargetSize is the bytes to aim at. Files under half of it are merged.
	// Zero means the table's delta.targetFileSize, or else DefaultTargetSize.
	TargetSize int64
	// Where is a SQL condition on partition columns, such as "day >= '2024-06-01' AND region IN ('eu', 'us')".
	Where string
	// ZOrderBy is columns to sort the rows by, such as "customer, address.zip". It must be empty for a table with
	// liquid clustering, which is always sorted by its own keys.
	ZOrderBy string
	// Copies merges into copies that only the table's symlink entry lists, and makes no commit. So it is safe beside
	// any writer. It takes only small files unless ZOrderBy is set, which it may be for any table.
	Copies bool
	// WritersStopped is the caller's word that no writer is running that could overwrite a commit on S3.
	WritersStopped bool
	// DryRun reads the log and the files' footers, and writes nothing.
	DryRun   bool
	Progress func(plan.Progress)

	// Spread lets Optimize leave its work to calls of OptimizeShare, and return a *plan.Underway.
	Spread plan.Spread
}

// SkippedFile is a data file that was left as it is.
type SkippedFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// TableSize is what a table has in live files.
type TableSize struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// OptimizeResult is what Optimize did, or what a dry run would do.
type OptimizeResult struct {
	Table string `json:"table"`
	// Version is the version that was read.
	Version    int64 `json:"version"`
	DryRun     bool  `json:"dryRun"`
	TargetSize int64 `json:"targetSize"`
	// Copies says that the table is unchanged, and that the files and sizes are those which its manifests list.
	Copies bool `json:"copies,omitempty"`

	Partitions int   `json:"partitions"`
	Removed    Files `json:"removed"`
	// Added is an estimate in a dry run, and has no paths then.
	Added Files `json:"added"`
	// Before is the whole table at Version. After is that with Removed replaced by Added.
	Before TableSize `json:"before"`
	After  TableSize `json:"after"`
	// VectorsPurged is the deletion vectors of the removed files, and RowsPurged the rows that those deleted.
	VectorsPurged int   `json:"vectorsPurged"`
	RowsPurged    int64 `json:"rowsPurged"`
	// Remaining counts the files left for the next call: by the deadline, by another
	// writer's commit, or by the limit of 100,000 files in one commit.
	Remaining int `json:"remaining"`
	// Skipped is the files that cannot be rewritten, such as damaged, encrypted or archived ones,
	// and those that hold something which a new file would lose.
	Skipped []SkippedFile `json:"skipped,omitempty"`

	// Committed is the new version, if there is one.
	Committed *int64       `json:"committed,omitempty"`
	Published []*plan.Plan `json:"published,omitempty"`
	Warnings  []string     `json:"warnings,omitempty"`
}

// Advanced reports whether the call has done anything that the next need not do again.
func (r *OptimizeResult) Advanced() bool {
	return r.Committed != nil || r.Copies && !r.DryRun && (r.Removed.Count > 0 || len(r.Published) > 0)
}

// CheckWhere checks the syntax of OptimizeOptions.Where without a table.
func CheckWhere(filter string) error {
	if _, err := where.Parse(filter); err != nil {
		return invalid("%v: %v", optimize.ErrFilter, err)
	}
	return nil
}

// CheckZOrderBy checks the syntax of OptimizeOptions.ZOrderBy without a table.
func CheckZOrderBy(columns string) error {
	if _, err := optimize.ParseKeys(columns); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// Optimize merges each partition's small files and rewrites those that have a deletion
// vector, in one commit that changes no row. With keys to sort by, it takes every file that is not
// sorted by them yet. What is published then follows.
//
// It starts with the partitions where a rewritten byte saves the most files. Ahead of the
// context's deadline it commits what it has merged, and returns both the result and
// sync.ErrUnfinished. Calls that run at once share one budget of memory.
func (m *Maintainer) Optimize(ctx context.Context, table string, o OptimizeOptions) (*OptimizeResult, error) {
	return forTable(table, func(root string) (*OptimizeResult, error) {
		if o.Spread.Workers > 1 && !o.DryRun {
			return m.optimizeOrSpread(ctx, root, o)
		}
		return m.optimizeUntilCommitted(ctx, root, o, division{})
	})
}

func (m *Maintainer) optimizeUntilCommitted(
	ctx context.Context, root string, o OptimizeOptions, d division,
) (result *OptimizeResult, err error) {
	if o.TargetSize < 0 {
		return nil, invalid("a target size cannot be negative")
	}
	if err := CheckWhere(o.Where); err != nil {
		return nil, err
	}
	if o.Copies {
		return m.mergeCopies(ctx, root, o, d)
	}
	for range maxPlans {
		result, err = m.optimize(ctx, root, o, d)
		if !errors.Is(err, ErrConflict) {
			break
		}
	}
	return result, err
}

func (m *Maintainer) optimize(
	ctx context.Context, root string, o OptimizeOptions, d division,
) (*OptimizeResult, error) {
	t, err := m.open(ctx, root, features.Optimize, o.DryRun, o.Progress)
	if err != nil {
		return nil, err
	}
	done, err := optimize.Run(ctx, t, optimize.Options{
		TargetSize: o.TargetSize, Where: o.Where, WritersStopped: o.WritersStopped, DryRun: o.DryRun,
		ZOrderBy: o.ZOrderBy, Share: d.share,
		Before: func(work share.Load) error { return d.spreadAhead(ctx, t.State.Version, work) },
	})
	if err != nil {
		return nil, invalidOptions(err)
	}
	r := newOptimizeResult(t, o, done)
	var underway error
	if r.Committed != nil {
		underway = d.spreadBehind(ctx, *r.Committed, done)
	}
	if d.isToFollow(r) {
		published, warnings := m.follow(ctx, root, o.Progress)
		r.Published, r.Warnings = published, append(r.Warnings, warnings...)
	}
	return r.conclude(done, underway)
}

func invalidOptions(err error) error {
	if errors.Is(err, optimize.ErrFilter) || errors.Is(err, optimize.ErrKeys) {
		return invalid("%v", err)
	}
	return err
}

func newOptimizeResult(t *upkeep.Table, o OptimizeOptions, done *optimize.Result) *OptimizeResult {
	r := &OptimizeResult{
		Table: t.Root, Version: t.State.Version, DryRun: o.DryRun, TargetSize: done.TargetSize, Copies: o.Copies,
		Partitions: done.Partitions, Removed: Files(done.Removed), Added: Files(done.Added),
		VectorsPurged: done.VectorsPurged, RowsPurged: done.RowsPurged, Remaining: done.Remaining,
		Before: TableSize(done.Before), After: TableSize(done.After),
		Committed: done.Committed, Warnings: done.Warnings,
	}
	for _, skipped := range done.Skipped {
		r.Skipped = append(r.Skipped, SkippedFile{skipped.Path, skipped.Reason})
	}
	return r
}

// conclude takes the outcome of spreading what the run has left.
func (r *OptimizeResult) conclude(done *optimize.Result, underway error) (*OptimizeResult, error) {
	if isUnderway(underway) {
		return r, underway
	}
	if underway != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the rest could not be spread: %v", underway))
	}
	if done.OutOfTime {
		return r, fmt.Errorf("%d files remain: %w", r.Remaining, sync.ErrUnfinished)
	}
	return r, nil
}
