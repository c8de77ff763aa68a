package sync

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/confine"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// checkTheName is the remedy for a command that only looks, or removes, under a name that the table does not have.
const checkTheName = "check the name; status lists what is published"

// openState reads the state of the entry that the options name, and turns a pin's timestamp into its version.
func (c *call) openState(ctx context.Context) (*state.Stored, error) {
	if c.options.pins() && c.options.Version == nil {
		version, err := c.log.VersionAt(ctx, c.options.Timestamp)
		if err != nil {
			return nil, refusal.Or(err)
		}
		c.options.Version = &version
	}
	seen, err := c.readState(ctx)
	if err != nil {
		return nil, err
	}
	c.options = c.options.remembering(seen.Policy)
	return seen, nil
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
	r := &run{seen: seen, state: seen.State, lease: lease.New(c.store, seen), unconfined: c.syncer.Store}
	r.account = c.syncer.Caller.Account
	if r.state.Lease != nil || c.lostLease {
		r.state.Lease = nil
		r.state.ExpectLateRequests()
	}
	if news := c.options.merge(); news.id != "" {
		r.state.Merged = r.state.Merged.WithNotice(news.id, news.until)
	}
	store := r.lease.Store()
	if c.fence != nil {
		store = lease.Fence(c.store, c.fence)
	}
	folder := &copies.Folder{Store: store, Entry: e, Pace: c.pace, ByPartition: format.CopiesByPartition}
	folder.Filters = copies.FiltersOf(seen.Merged)
	var fileJudge *judge.Judge
	if format.Reader != nil {
		fileJudge = &judge.Judge{
			Store:  store,
			Log:    c.log,
			Root:   e.Root,
			Reader: format.Reader,
			Pace:   c.pace,
			State:  &r.state,
			Policy: c.options.policy(),
			Afresh: c.judgesAfresh,
		}
	}
	r.job = publish.Run{
		Entry:  e,
		State:  &r.state,
		Source: c.source(folder, fileJudge),
		Store:  store,
		Table: &catalogtable.Editor{
			Entry:      e,
			Location:   format.Location(e),
			Strict:     c.options.Strict,
			Recognizes: format.Owns,
			Fence:      r.lease.Check,
		},
		Copies:       folder,
		Pace:         c.pace,
		Started:      time.Now().UTC(),
		OnRefusal:    c.options.policy().OnRefusal,
		Grace:        c.options.Grace,
		ExpireBefore: c.options.ExpireBefore,
		DriftOnly:    c.driftOnly,
	}
	r.planner = &planner.Planner{Run: r.job, Format: format, Publisher: format.New(r.job), Log: c.log, Seen: seen}
	if format.Reader != nil {
		r.planner.Judge, r.planner.Lister = fileJudge, format.NewLister(r.job)
	}
	return r, nil
}

func (c *call) source(folder *copies.Folder, j *judge.Judge) source.Source {
	if c.options.Version == nil {
		return source.Newest{Log: c.log}
	}
	lacks := func(ctx context.Context, snapshot *deltalog.Snapshot) ([]string, int, error) {
		needed, err := folder.Originals(ctx, j.At(snapshot.Head, snapshot.Schema), snapshot)
		if err != nil {
			return nil, 0, err
		}
		missing, err := source.Missing(ctx, c.store, c.root, needed, c.pace)
		return missing, len(needed), err
	}
	return source.Pin{Log: c.log, Version: *c.options.Version, Lacks: lacks}
}

func (s *Syncer) openCatalog(ctx context.Context, e entry.Entry) (catalog.Catalog, error) {
	switch {
	case e.Target.Catalog == plan.File:
		return catalog.NewFile(confine.Store(s.Store, e.Root), e.Folder()), nil
	case s.OpenCatalog == nil:
		return nil, invalid("the %s catalog needs Syncer.OpenCatalog", e.Target.Catalog)
	}
	return s.OpenCatalog(ctx, e.Target)
}
