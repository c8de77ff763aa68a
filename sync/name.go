package sync

import (
	"context"
	"fmt"

	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// checkName refuses a second name for an entry. Only one of the two tables
// would be kept up to date, and the other would go wrong without a sign.
func (c *call) checkName(ctx context.Context, r *run, remedy string) error {
	e, s := r.job.Entry, &r.state
	if s.Target == nil {
		return c.checkFileCatalogName(ctx, e)
	}
	former := (&state.Stored{State: *s, Entry: e}).Recorded()
	var refused *Refusal
	switch {
	case former.Pinned != e.Pinned, !e.Main && !e.Pinned && former.Target.Format != e.Target.Format:
		refused = catalogtable.NameTaken(former)
	case !entry.SameTable(former.Target, e.Target):
		reason := fmt.Sprintf("it is published as %s, not as %s",
			entry.Describe(former.Target), entry.Describe(e.Target))
		refused = refusal.New(plan.OtherTarget, reason, remedy)
	case former.Target.Format != e.Target.Format:
		reason := fmt.Sprintf("%s is published in the %s format", former.Name(), former.Target.Format)
		remedy = "leave the format unset, or change it with deltasync rename --to-format"
		if e.Pinned {
			remedy = "choose another name" + ifOurs(s, ", or unpublish it first")
		}
		refused = refusal.New(plan.OtherTarget, reason, remedy)
	default:
		return c.syncer.Caller.CheckCatalog(ctx, s, r.job.Table.Catalog)
	}
	if s.IsPublished() {
		return refused
	}
	// A first sync that failed binds nothing, unless it got as far as the table.
	begunIn, err := c.syncer.openCatalog(ctx, former)
	if err == nil {
		err = c.syncer.Caller.CheckCatalog(ctx, s, begunIn)
	}
	if err != nil {
		return err
	}
	made, err := c.syncer.hasTable(ctx, former)
	if made {
		return refused
	}
	s.Target, s.Pin, s.Cursor, s.KeepsName = nil, nil, nil, false
	s.Region, s.Account = "", ""
	return err
}

// ifOurs returns a remedy that drops the catalog table, unless someone else may have made that table.
func ifOurs(s *state.State, remedy string) string {
	if !s.Made {
		return ""
	}
	return remedy
}

// checkFileCatalogName keeps the live table and another entry from sharing a name.
// Each has a file catalog of its own, so no marker would show the clash.
func (c *call) checkFileCatalogName(ctx context.Context, e entry.Entry) error {
	if e.Target.Catalog != plan.File {
		return nil
	}
	seen, err := state.Load(ctx, c.store, entry.Entry{Root: c.root, Target: e.Target, Main: !e.Main})
	if err != nil || !seen.HasName() {
		return err
	}
	return catalogtable.NameTaken(seen.Recorded())
}

// hasTable reports whether the entry's catalog has a table with its marker.
func (s *Syncer) hasTable(ctx context.Context, e entry.Entry) (bool, error) {
	table, err := s.readWith(ctx, &catalogtable.Editor{Entry: e})
	return table != nil && catalogtable.Owns(e, table), err
}
