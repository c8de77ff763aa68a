package lake

import (
	"context"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/internal/lake/rota"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// Unpublisher removes what is published, in one run over tables. It is safe for concurrent use.
type Unpublisher struct {
	Lake *Lake
	// Searched says that a search found the tables. Nobody has then named a catalog table
	// to be dropped, so only one that a sync is known to have made is.
	Searched bool

	listings glue.Listings
}

// Unpublish removes the entry of one job.
func (u *Unpublisher) Unpublish(ctx context.Context, url string, job config.Job) (planned *plan.Plan, err error) {
	syncer := u.Lake.Syncer(url, job.Access)
	if u.Searched {
		u.listings.Share(syncer, job.Access.Catalog) // Each table looks for other readers.
		planned, err = unpublishFound(ctx, syncer, url, job.Options)
	} else {
		planned, err = syncer.Unpublish(ctx, url, job.Options)
	}
	if err == nil && FoundNothing(planned) && planned.Target.Catalog != plan.File {
		in := config.Catalog{Via: job.Access.Catalog, ID: planned.Target.CatalogID}
		warnings := forgotten(ctx, glue.Through(syncer), url, in)
		planned.Warnings = append(planned.Warnings, warnings...)
	}
	if err == nil && !job.Options.DryRun {
		if err := forgetChores(ctx, syncer.Store, url); err != nil {
			planned.Warnings = append(planned.Warnings, "the records of deltasync serve may be left: "+err.Error())
		}
	}
	return planned, err
}

// forgetChores removes what serve has recorded with a table, once its last entry has gone.
func forgetChores(ctx context.Context, store storage.Store, url string) error {
	entries, err := resolve.Table{Store: store, Root: url}.All(ctx)
	if err != nil || slices.ContainsFunc(entries, func(e *state.Stored) bool { return e.ETag != "" }) {
		return err
	}
	return rota.Forget(ctx, store, url)
}

// FoundNothing reports whether an unpublish had nothing to remove.
func FoundNothing(planned *plan.Plan) bool {
	return planned.Empty() && planned.PreviousVersion == plan.NoVersion
}

func unpublishFound(ctx context.Context, syncer *sync.Syncer, url string, o sync.Options) (*plan.Plan, error) {
	entries, err := syncer.Entries(ctx, url, o)
	if err != nil {
		return nil, err
	}
	found := entries[slices.IndexFunc(entries, func(e sync.Entry) bool { return e.Wanted })]
	if names := namesThatFit(entries, o.Target); len(names) > 1 && !found.Main {
		return nil, fmt.Errorf("%w: it has the %s entries %v; choose one with --database and --table",
			sync.ErrInvalid, o.Format, names)
	}
	wanted := found.Target
	if found.StandsIn { // Only a sync may take another entry for the live table.
		wanted = entry.Merge(o.Target, entry.Default(url))
	}
	i := slices.IndexFunc(entries, func(e sync.Entry) bool {
		return (e.Published || e.Made) && entry.SameTable(e.Target, wanted) && e.Target.Format == wanted.Format
	})
	if i < 0 {
		return &plan.Plan{Target: wanted, Version: plan.NoVersion, PreviousVersion: plan.NoVersion}, nil
	}
	if !entries[i].Made && !o.KeepTable {
		return nil, &sync.Refusal{
			Cause:   plan.NotOurs,
			Reason:  fmt.Sprintf("%s was adopted, or is not known to be made by a sync", entry.Name(wanted)),
			Remedy:  "hand it back with --keep-table, or drop it with an unpublish that is not --recursive",
			Version: plan.NoVersion,
		}
	}
	o.Database, o.Table, o.Format = wanted.Database, wanted.Table, wanted.Format
	return syncer.Unpublish(ctx, url, o)
}

// namesThatFit returns the names of the published entries, pins aside, that have the target's format
// and as much of a name as it gives.
func namesThatFit(entries []sync.Entry, target sync.Target) (names []ddl.Name) {
	for _, e := range entries {
		follows := (e.Published || e.Made) && e.Options.Resolved != nil
		if follows && e.Target.Format == target.Format && entry.SameTable(entry.Merge(target, e.Target), e.Target) {
			names = append(names, entry.Name(e.Target))
		}
	}
	return names
}

// forgotten names the tables whose names went with the state, as when the folder was deleted.
func forgotten(ctx context.Context, inventory *glue.Inventory, url string, in config.Catalog) (warnings []string) {
	tables, err := inventory.SearchAll(ctx, in)
	if err != nil {
		warnings = append(warnings, "the catalog could not be searched for its tables under other names: "+err.Error())
	}
	for _, t := range tables {
		if t.Ours && t.Location == url {
			warnings = append(warnings, fmt.Sprintf("it is published as %s; remove that with "+
				"deltasync unpublish glue:%[1]s, and add --keep-table if someone else made it", t.Name()))
		}
	}
	return warnings
}
