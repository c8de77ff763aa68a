package sync

import (
	"context"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/materialize"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
)

// checkTheName is the remedy for a command that only looks, or removes, under a name that the table does not have.
const checkTheName = "check the name; status lists what is published"

// openState reads the state of the entry that the options name, and turns a pin's timestamp into its version.
func (c *call) openState(ctx context.Context) (*state.Stored, error) {
	if c.options.role() == entry.Pin && c.options.Version == nil {
		version, err := c.log.VersionAt(ctx, c.options.Timestamp)
		if err != nil {
			return nil, refusal.Or(err)
		}
		c.options.Version = &version
	}
	return state.Open(ctx, c.syncer.Store, c.root, c.options.role(), c.options.Target)
}

// open puts together a run with its catalog. It refuses, with the given remedy, a name that is not the entry's.
func (c *call) open(ctx context.Context, seen *state.Stored, otherName string) (*run, error) {
	r, err := c.newRun(seen)
	if err != nil {
		return nil, err
	}
	r.job.Table.Catalog, err = c.syncer.openCatalog(ctx, seen.Entry)
	if err != nil {
		return nil, err
	}
	return r, c.checkName(ctx, r, otherName)
}

// newRun puts together the parts that work on an entry, with no catalog yet.
func (c *call) newRun(seen *state.Stored) (*run, error) {
	e := seen.Entry
	format, err := formatOf(e.Target)
	if err != nil {
		return nil, err
	}
	r := &run{seen: seen, state: seen.State, lease: lease.New(c.syncer.Store, seen)}
	if r.state.Lease != nil || c.lostLease {
		r.state.Lease = nil
		r.state.ExpectLateRequests()
	}
	store := r.lease.Store()
	copies := &materialize.Folder{Store: store, Entry: e, Pace: c.pace, Allowed: c.options.Materialize}
	r.job = publish.Job{
		Entry:  e,
		State:  &r.state,
		Source: c.source(copies),
		Store:  store,
		Table: &catalogtable.Editor{
			Entry:    e,
			Location: format.Location(e),
			Strict:   c.options.Strict,
			Fence:    r.lease.Check,
		},
		Copies: copies,
		Pace:   c.pace,
	}
	r.planner = &planner.Planner{
		Job: r.job, Format: format, Publisher: format.New(r.job), Log: c.log, Seen: seen, Started: time.Now().UTC(),
	}
	return r, nil
}

func (c *call) source(copies *materialize.Folder) source.Source {
	if c.options.Version == nil {
		return source.Newest{Log: c.log}
	}
	lacks := func(ctx context.Context, snapshot *deltalog.Snapshot) ([]string, int, error) {
		needed, err := copies.Originals(ctx, snapshot)
		if err != nil {
			return nil, 0, err
		}
		missing, err := source.Missing(ctx, c.syncer.Store, c.root, needed, c.pace)
		return missing, len(needed), err
	}
	return source.Pin{Log: c.log, Version: *c.options.Version, Lacks: lacks}
}

func (s *Syncer) openCatalog(ctx context.Context, e entry.Entry) (catalog.Catalog, error) {
	switch {
	case e.Target.Catalog == File:
		return catalog.NewFile(s.Store, e.Folder()), nil
	case s.OpenCatalog == nil:
		return nil, invalid("the %s catalog needs Syncer.OpenCatalog", e.Target.Catalog)
	}
	return s.OpenCatalog(ctx, e.Target)
}

// checkName refuses a second name for an entry. Only one of the two tables
// would be kept up to date, and the other would go wrong without a sign.
func (c *call) checkName(ctx context.Context, r *run, remedy string) error {
	e, s := r.job.Entry, &r.state
	if s.Target == nil {
		return c.checkFileCatalogName(ctx, e)
	}
	former := entry.Entry{Root: c.root, Role: s.Role(), Target: *s.Target}
	var refused *Refusal
	switch region := r.job.Table.Catalog.Region(); {
	case former.Role != e.Role:
		refused = catalogtable.NameTaken(former.Name(), former.Role)
	case !entry.SameTable(former.Target, e.Target):
		reason := fmt.Sprintf("it is published as %s, not as %s",
			entry.Describe(former.Target), entry.Describe(e.Target))
		refused = refusal.New(OtherTarget, reason, remedy)
	case s.Region != "" && s.Region != region:
		reason := fmt.Sprintf("%s is published in %s, not %s", former.Name(), s.Region, region)
		return refusal.New(OtherTarget, reason, "use --region "+s.Region+", or unpublish it there first")
	default:
		return nil
	}
	if s.Published != nil {
		return refused
	}
	// A first sync that failed binds nothing, unless it got as far as the table.
	made, err := c.syncer.hasTable(ctx, former)
	if made {
		return refused
	}
	s.Target, s.Pin, s.Cursor = nil, nil, nil
	return err
}

// checkFileCatalogName keeps the live table and another entry from sharing a name.
// Each has a file catalog of its own, so no marker would show the clash.
func (c *call) checkFileCatalogName(ctx context.Context, e entry.Entry) error {
	if e.Target.Catalog != File {
		return nil
	}
	other := entry.Entry{Root: c.root, Role: entry.Live, Target: e.Target}
	if e.Role == entry.Live {
		other.Role = entry.Pin
	}
	seen, err := state.Load(ctx, c.syncer.Store, other)
	if err != nil || !seen.HasName() {
		return err
	}
	return catalogtable.NameTaken(e.Name(), seen.Role())
}

// hasTable reports whether the entry's catalog has a table with its marker.
func (s *Syncer) hasTable(ctx context.Context, e entry.Entry) (bool, error) {
	c, err := s.openCatalog(ctx, e)
	if err != nil {
		return false, err
	}
	editor := catalogtable.Editor{Entry: e, Catalog: c}
	table, err := editor.Read(ctx)
	return table != nil && catalogtable.Owns(e, table), err
}
