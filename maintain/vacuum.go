package maintain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/internal/upkeep/vacuum"
	"github.com/deltasync/deltasync/sync"
)

// MissingFiles is the cause of a vacuum's refusal of a table whose newest version lacks a file.
const MissingFiles = vacuum.MissingFiles

// VacuumOptions says what a vacuum keeps. The zero value keeps what the table asks for.
type VacuumOptions struct {
	// Retain is how long an unused file stays. Nil means the table's delta.deletedFileRetentionDuration.
	Retain *time.Duration
	// Force allows a retention below the table's, which can delete what a running writer has yet to commit.
	Force    bool
	DryRun   bool
	Progress func(sync.Progress)
}

// VacuumResult is what a vacuum deleted, or what a dry run would delete.
type VacuumResult struct {
	Table string `json:"table"`
	// Version is the version that was read. A vacuum makes no commit.
	Version          int64     `json:"version"`
	DryRun           bool      `json:"dryRun"`
	RetentionSeconds int64     `json:"retentionSeconds"`
	Cutoff           time.Time `json:"cutoff"`

	Deleted Files `json:"deleted"`
	// Recent is unused, but within the retention. Spared is unused, but a published table or a pin
	// needs it. Neither has paths.
	Recent Files `json:"recent"`
	Spared Files `json:"spared"`
	// NestedTables is the folders that were left alone because they hold another table.
	NestedTables []string `json:"nestedTables,omitempty"`
	// OldestVersion is the version from which on all stay readable. Only a dry run works it out.
	OldestVersion *int64   `json:"oldestVersion,omitempty"`
	Warnings      []string `json:"warnings,omitempty"`
}

// Vacuum deletes the data, vector and change files that no retained version needs, and those that failed
// writers left. It spares what a published table or a pin lists, and nested tables.
//
// If it fails while it deletes, it returns the error with what it is known to have deleted. Ahead of
// the context's deadline that error is sync.ErrUnfinished, and the next call goes on.
func (m *Maintainer) Vacuum(ctx context.Context, table string, o VacuumOptions) (*VacuumResult, error) {
	return forTable(table, func(root string) (*VacuumResult, error) {
		if o.Retain != nil && *o.Retain < 0 {
			return nil, invalid("a retention cannot be negative")
		}
		r := &VacuumResult{Table: root, DryRun: o.DryRun}
		plan, err := m.planVacuum(ctx, o, r)
		if err != nil {
			return nil, err
		}
		if !o.DryRun {
			r.Deleted, err = plan.Delete(ctx)
			if r.Deleted.Count > 0 && errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
				err = fmt.Errorf("%w (%v)", sync.ErrUnfinished, err)
			}
			return r, err
		}
		oldest, err := plan.OldestVersion(ctx)
		if err != nil {
			return nil, err
		}
		r.Deleted, r.OldestVersion = plan.Expired(), &oldest
		return r, nil
	})
}

func (m *Maintainer) planVacuum(ctx context.Context, o VacuumOptions, r *VacuumResult) (*vacuum.Plan, error) {
	// Taken before the log is read, so that whatever is written after that is within any retention.
	now := time.Now().UTC()
	t, err := m.open(ctx, r.Table, features.Vacuum, o.DryRun, o.Progress)
	if err != nil {
		return nil, err
	}
	r.Version = t.State.Version
	r.Warnings = append(r.Warnings, t.State.Warnings...)
	published := func(ctx context.Context, cutoff time.Time) (*vacuum.Usage, error) {
		return m.publishedAfterExpiry(ctx, cutoff, r)
	}
	plan, err := vacuum.Find(ctx, t, vacuum.Options{Retain: o.Retain, Force: o.Force, Now: now, Published: published})
	if err != nil {
		return nil, err
	}
	r.RetentionSeconds, r.Cutoff = int64(plan.Retention/time.Second), plan.Cutoff
	r.Recent, r.Spared, r.NestedTables = plan.Recent, plan.Spared, plan.NestedTables
	r.Warnings = append(r.Warnings, plan.Warnings...)
	return plan, nil
}

// publishedAfterExpiry lets go of the Iceberg snapshots from before the cutoff, and returns what is still in use.
// A dry run only supposes them gone. If a real one fails to expire them, their files stay.
func (m *Maintainer) publishedAfterExpiry(
	ctx context.Context, cutoff time.Time, r *VacuumResult,
) (*vacuum.Usage, error) {
	since := cutoff
	if !r.DryRun {
		expiry := sync.Options{Target: sync.Target{Format: ddl.Iceberg}, ExpireBefore: cutoff}
		_, warnings := m.refresh(ctx, r.Table, expiry)
		r.Warnings = append(r.Warnings, warnings...)
		since = time.Time{}
	}
	usage, err := m.syncer().InUse(ctx, r.Table, since)
	return (*vacuum.Usage)(usage), err
}
