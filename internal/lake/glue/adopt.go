package glue

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// Adopter finds the table that a Delta table already has in Glue, whatever its name, and takes it over.
// It is safe for concurrent use, and lists the catalog once for all tables.
type Adopter struct {
	Syncer func(url string, access config.Access) *sync.Syncer
	// Mover is Syncer for a table that has come from another folder.
	Mover func(from, to string, access config.Access) *sync.Syncer
	Glue  *Inventory
	// Database, if set, is the only one to search.
	Database string
}

// Match is what the catalog has for one job.
type Match struct {
	// Table is the one to take over, if any. If its Location is another, the Delta table has moved from there.
	Table *Table
	// Warnings name the tables that read the Delta table and are left as they are.
	Warnings []string

	// mover reaches both folders.
	mover *sync.Syncer
}

// Find looks for the table of a job that has none yet. It refuses to choose among several.
// The jobs are all those of the Delta table.
func (a *Adopter) Find(ctx context.Context, url string, job config.Job, jobs []config.Job) (Match, error) {
	o := job.Options
	if !o.KeepName || o.Version != nil || !o.Timestamp.IsZero() {
		return Match{}, nil // The name was spelled out.
	}
	e, err := job.Entry(ctx, a.Syncer(url, job.Access), url)
	// Only a report has a use for the other readers of a table that is published.
	if err != nil || e.Target.Catalog == plan.File || e.Published && !o.DryRun {
		return Match{}, err
	}
	var m Match
	all, err := a.search(ctx, DatabaseOf(job.Access.Catalog, e.Target))
	if mayPass(err) && !e.Published {
		// A new table would bind the Delta table to its name, and no later run could adopt the old one.
		return m, fmt.Errorf("cannot tell whether it has a table to adopt: %w", err)
	}
	if err != nil {
		m.Warnings = append(m.Warnings, fmt.Sprintf("it may have a table that could not be searched for: %v", err))
	}
	readers := filter(all, func(t Table) bool { return t.Location == url && t.Pin == nil })
	if !e.Published {
		m.Table, err = a.choose(ctx, url, e, readers, all)
		if err != nil {
			return m, err
		}
	}
	if m.Table != nil {
		m.mover = a.Mover(m.Table.Location, url, job.Access)
	}
	for _, t := range readers {
		takes := func(other config.Job) bool { return other.Format() == t.Target.Format }
		forAnotherJob := t.Target.Format != e.Target.Format && slices.ContainsFunc(jobs, takes)
		if !t.Ours && !forAnotherJob && (m.Table == nil || !t.Is(m.Table.Target)) {
			m.Warnings = append(m.Warnings,
				fmt.Sprintf("%s (%s) reads it too, and is not kept current", t.Name(), t.Target.Format))
		}
	}
	return m, nil
}

// mayPass tells an outage from a lasting answer, such as that the role may not list a database.
func mayPass(err error) bool {
	status := awserr.Status(err)
	serverFailed := status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	return err != nil && (status == 0 || serverFailed || awserr.Throttled(err))
}

// search returns what it could list, together with any error. One that may pass outranks the others.
func (a *Adopter) search(ctx context.Context, wanted Database) ([]Table, error) {
	databases := []Database{wanted}
	var listing error
	if a.Database == "" {
		var all []Database
		all, listing = a.Glue.Databases(ctx, wanted.Catalog)
		databases = Distinct(append(databases, all...))
	}
	tables, err := a.Glue.Search(ctx, databases)
	for _, database := range databases {
		if _, err := a.Glue.Tables(ctx, database); mayPass(err) {
			return tables, err
		}
	}
	return tables, cmp.Or(listing, err)
}

func (a *Adopter) choose(
	ctx context.Context, url string, e config.Entry, readers, all []Table,
) (*Table, error) {
	candidates := filter(readers, func(t Table) bool { return t.Target.Format == e.Target.Format })
	if len(candidates) == 0 {
		return a.findMoved(ctx, url, e, all)
	}
	candidates = Likeliest(candidates, e.Target)
	if len(candidates) == 1 {
		return &candidates[0], nil
	}
	reason := Names(candidates) + " all read it, and only one can be kept current"
	return nil, refusal.New(plan.NotOurs, reason, "choose it with sync glue:DATABASE.TABLE --adopt")
}

// findMoved returns our table of a Delta table with the same id, if that one has gone.
func (a *Adopter) findMoved(
	ctx context.Context, url string, e config.Entry, all []Table,
) (*Table, error) {
	ours := filter(all, func(t Table) bool {
		return t.Ours && t.Pin == nil && t.Target.Format == e.Target.Format
	})
	if len(ours) == 0 {
		return nil, nil
	}
	snapshot, err := deltalog.New(a.Syncer(url, e.Job.Access).Store, url).Snapshot(ctx, deltalog.Latest, 0)
	if err != nil {
		return nil, refusal.Or(err)
	}
	for _, t := range filter(ours, func(t Table) bool { return t.TableID == snapshot.Metadata.ID }) {
		// A folder that cannot be listed is not known to be gone.
		if gone, _ := source.Gone(ctx, a.Mover(t.Location, url, e.Job.Access).Store, t.Location); gone {
			return &t, nil
		}
	}
	return nil, nil
}

// Sync takes over the table that was found, if any, and syncs the Delta table at url.
func (m Match) Sync(ctx context.Context, syncer *sync.Syncer, url string, o sync.Options) (*plan.Plan, error) {
	if m.Table != nil {
		o = m.Table.Options(o)
	}
	if m.Table == nil || m.Table.Location == url {
		return syncer.Adopt(ctx, url, o)
	}
	moved, err := m.mover.Move(ctx, m.Table.Location, url, o)
	return moved.Plan, err
}

func filter(tables []Table, keep func(Table) bool) []Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return !keep(t) })
}
