package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/clones"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/internal/upkeep/vacuum"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// Lake is shared by the vacuums of one run, each of which spares the shallow clones among its tables.
// It reads each catalog and each log once, so a later run needs a new one. It is safe for concurrent use.
type Lake struct {
	// Tables has the URLs of the tables that the run has met.
	Tables []string
	// Listed, if set, returns more of them. Where one of those is published, its marker is believed.
	Listed func(context.Context) ([]string, error)
	// StoreOf, if set, returns the store of a table.
	StoreOf func(table string) storage.Store
	// Catalogs opens the catalogs to search besides a table's own, as a lake of several accounts has.
	Catalogs []func(context.Context) (catalog.Catalog, error)

	cache clones.Cache
}

// Reader is something that keeps old rows from a vacuum.
type Reader struct {
	Kind ReaderKind `json:"kind"`
	// Name is that of a catalog table, or a clone's URL.
	Name string `json:"name"`
	// Version is the one that a catalog table serves, if that is known.
	Version *int64 `json:"version,omitempty"`
	// Files is the unused files that it needs, without paths. Two readers may count the same.
	Files
}

// ReaderKind says what a Reader is.
type ReaderKind string

// The kinds of Reader.
const (
	// PublishedTable is a catalog table that is behind or frozen.
	PublishedTable = ReaderKind(vacuum.Published)
	// IcebergSnapshots is the snapshots of an Iceberg table.
	IcebergSnapshots = ReaderKind(vacuum.Snapshots)
	// Pin is a catalog table that stays at one version.
	Pin = ReaderKind(vacuum.Pin)
	// ShallowClone is another Delta table. Its name is its URL.
	ShallowClone = ReaderKind(vacuum.Clone)
)

// VacuumOptions says what a vacuum keeps. The zero value keeps what the table asks for.
type VacuumOptions struct {
	// Retain is how long an unused file stays. Nil means the table's delta.deletedFileRetentionDuration.
	Retain *time.Duration
	// Force allows a retention below the table's, and takes orphans that are under a day old.
	// That can delete what a running writer has yet to commit.
	Force bool
	// AllFiles also deletes the files that are not known to be the table's, as Spark does.
	AllFiles bool

	// Lake, if set, has the other tables of the run.
	Lake *Lake
	// Catalog, if set, is searched for clones besides those that the table is published in.
	Catalog sync.Target
	// AssumeNoClones skips the search for shallow clones.
	AssumeNoClones bool

	DryRun   bool
	Progress func(plan.Progress)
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
	// CopiesDeleted counts the plain copies that were past the retention. A dry run does not work it out.
	CopiesDeleted int `json:"copiesDeleted,omitempty"`
	// Recent is unused, but within the retention. Spared is unused, but a reader needs it. Neither has paths.
	Recent Files `json:"recent"`
	Spared Files `json:"spared"`
	// SparedFor names those readers, and any other catalog table that serves a version from before the cutoff.
	SparedFor []Reader `json:"sparedFor,omitempty"`
	// Left is not known to be the table's waste.
	Left Files `json:"left"`
	// NestedTables is the folders that were left alone because they hold another table.
	NestedTables []string `json:"nestedTables,omitempty"`
	// OldestVersion is the version from which on all stay readable. Only a dry run works it out.
	OldestVersion *int64   `json:"oldestVersion,omitempty"`
	Warnings      []string `json:"warnings,omitempty"`
}

// Vacuum deletes the data, vector and change files that no retained version needs, and those that failed
// writers left. It also gives up the Iceberg snapshots and the copies that are past the retention. It spares
// what a published table, a pin or a shallow clone reads, and leaves whatever is not known to be the table's.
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
		var deleted upkeep.Files
		if o.DryRun {
			oldest, err := plan.OldestVersion(ctx)
			if err != nil {
				return nil, err
			}
			deleted, r.OldestVersion = plan.Expired(), &oldest
		} else {
			deleted, err = plan.Delete(ctx)
		}
		if deleted.Count > 0 && errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
			err = fmt.Errorf("%w (%v)", sync.ErrUnfinished, err)
		}
		r.record(plan, deleted)
		return r, err
	})
}

func (r *VacuumResult) record(p *vacuum.Plan, deleted upkeep.Files) {
	r.RetentionSeconds, r.Cutoff = int64(p.Retention/time.Second), p.Cutoff
	r.Deleted, r.Recent, r.Spared = Files(deleted), Files(p.Recent), Files(p.Spared)
	r.Left, r.NestedTables = Files(p.Left), p.NestedTables
	for _, reader := range p.Readers {
		r.SparedFor = append(r.SparedFor, Reader{
			Kind: ReaderKind(reader.Kind), Name: reader.Name, Version: reader.Version, Files: Files(reader.Files),
		})
	}
	r.Warnings = append(r.Warnings, p.Warnings...)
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
	options := vacuum.Options{Retain: o.Retain, Force: o.Force, All: o.AllFiles, Now: now, InUse: inUse}
	if !o.DryRun {
		options.Expire = func(ctx context.Context, cutoff time.Time) { m.expire(ctx, cutoff, r) }
	}
	if !o.AssumeNoClones {
		lake := cmp.Or(o.Lake, &Lake{})
		options.Clones = clones.Search{
			Tables: lake.Tables, Listed: lake.Listed, StoreOf: lake.StoreOf, Catalogs: lake.Catalogs, Cache: &lake.cache,
			Store: m.Store, Root: r.Table, Catalog: o.Catalog,
			OpenCatalog: m.syncer().OpenCatalog, Caller: m.syncer().Caller,
		}.Find
	}
	return vacuum.Find(ctx, t, options)
}

func inUse(ctx context.Context, store storage.Store, root string, since time.Time) (*plan.Usage, error) {
	return (&sync.Syncer{Store: store}).InUse(ctx, root, since)
}

// expire only warns of a failure, since the files of what is still published then stay.
func (m *Maintainer) expire(ctx context.Context, cutoff time.Time, r *VacuumResult) {
	var err error
	r.CopiesDeleted, err = m.syncer().Expire(ctx, r.Table, cutoff, sync.Options{Wait: refreshWait})
	if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("old snapshots or copies stay, with their rows: %v", err))
	}
}
