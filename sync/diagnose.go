package sync

import (
	"context"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/clip"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/sync/plan"
)

// State is the one word for how an entry stands.
type State string

// The states. Where several hold, the first counts. Later releases may add to them.
const (
	Syncing State = "syncing"
	Refused State = "refused"
	// Failing has a Fault.
	Failing State = "failing"
	// Unsettled follows a run that was cut short.
	Unsettled    State = "unsettled"
	NotPublished State = "not published"
	Pinned       State = "pinned"
	Behind       State = "behind"
	Current      State = "current"
)

// Fault is a way in which an entry can fail its readers.
type Fault string

// The faults. Later releases may add to them.
const (
	// SyncFailed means that the last sync ended with an error.
	SyncFailed Fault = "sync failed"
	// TableMissing and TableChanged are a catalog table that someone has dropped, or replaced or written to.
	TableMissing = Fault(planner.TableMissing)
	TableChanged = Fault(planner.TableChanged)
	// ObjectsMissing is manifests, metadata or copies that someone has deleted.
	ObjectsMissing = Fault(planner.ObjectsMissing)
	// FilesVacuumed is a pin whose data files have been deleted.
	FilesVacuumed Fault = "files vacuumed"
	// PartitionsRejected is partitions that the catalog will not hold.
	PartitionsRejected = Fault(planner.PartitionsRejected)
)

// Failure is the error that ended a sync.
type Failure struct {
	Cause string    `json:"cause"`
	Time  time.Time `json:"time"`
}

func (s Status) summary() State {
	switch {
	case s.Syncing:
		return Syncing
	case s.Refusal != nil:
		return Refused
	case s.Fault != "":
		return Failing
	case s.Dirty:
		return Unsettled
	case s.PublishedVersion == plan.NoVersion:
		return NotPublished
	case s.Pinned:
		return Pinned
	case s.Lag > 0:
		return Behind
	}
	return Current
}

// diagnose fills in the entry's fault, if it has one.
func (c *call) diagnose(ctx context.Context, seen *state.Stored, row *Status) error {
	if row.Failure != nil && !row.Syncing {
		row.Fault, row.Problem, row.Remedy = SyncFailed, row.Failure.Cause, "mend that, and sync again"
		return nil
	}
	if row.Syncing || row.Dirty || row.Refusal != nil || row.PublishedVersion == plan.NoVersion {
		return nil
	}
	r, err := c.newRun(seen)
	if err != nil {
		return err
	}
	fault, err := c.findFault(ctx, r, row)
	if err != nil || fault == nil {
		return err
	}
	// What looks like a fault may be the work of a run that began meanwhile.
	again, err := state.Load(ctx, c.store, seen.Entry)
	if err != nil || again.ETag != seen.ETag {
		row.Syncing = err == nil
		return err
	}
	row.Fault, row.Problem, row.Remedy = Fault(fault.Kind), fault.Reason, "a sync mends that"
	switch {
	case row.Fault == FilesVacuumed:
		row.Remedy = "pin a later version under its name, or unpublish it"
	case row.Fault == PartitionsRejected:
		row.Remedy = "the next sync tries again"
	case row.Pinned:
		row.Remedy = fmt.Sprintf("a sync with --version %d and its name mends that", row.PublishedVersion)
	}
	return nil
}

func (c *call) findFault(ctx context.Context, r *run, row *Status) (fault *planner.Fault, err error) {
	current, unchecked := c.readTable(ctx, r)
	if unchecked == nil {
		fault, err = r.planner.Inspect(ctx, current)
	} else {
		row.Unchecked = clip.Text(unchecked.Error())
		fault, err = r.planner.InspectStorage(ctx)
	}
	if err != nil || fault != nil || !row.Pinned {
		return fault, err
	}
	paths, err := r.planner.Publisher.Files(ctx)
	if err != nil {
		return nil, err
	}
	missing, err := source.Missing(ctx, c.store, c.root, paths, c.pace)
	if err != nil || len(missing) == 0 {
		return nil, err
	}
	reason := fmt.Sprintf("version %d has been vacuumed: it lacks %s of %d, such as %q",
		row.PublishedVersion, units.Count(len(missing), "data file"), len(paths), missing[0])
	return &planner.Fault{Kind: planner.FaultKind(FilesVacuumed), Reason: reason}, nil
}

// readTable reads the entry's table from the catalog that it was published in.
func (c *call) readTable(ctx context.Context, r *run) (_ *catalog.Table, err error) {
	editor := r.job.Table
	editor.Catalog, err = c.syncer.openCatalog(ctx, r.job.Entry)
	if err != nil {
		return nil, err
	}
	if err := c.syncer.Caller.CheckCatalog(ctx, &r.state, editor.Catalog); err != nil {
		return nil, err
	}
	return editor.Read(ctx)
}
