// Package published lists a Delta table's entries: those that its states record, and those that settings call for.
package published

import (
	"cmp"
	"context"
	"slices"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

// Entry is one catalog table of a Delta table.
type Entry struct {
	// Job syncs it: the settings, completed by what its state remembers.
	config.Job
	// Target is the job's, with the defaults filled in.
	Target sync.Target
	// Published says that a sync under this name has finished, and Made that a sync created the catalog table.
	Published, Made bool
	// Wanted says that one of the jobs calls for it.
	Wanted bool

	keepsName bool
}

// Live reports whether this is the Delta table's live table.
func (e Entry) Live() bool { return e.Options.Version == nil && e.Target.Format == ddl.Symlink }

// Entries returns the live table, the other entries that have a state, and then the jobs that are none of those.
func Entries(ctx context.Context, store storage.Store, root string, jobs []config.Job) ([]Entry, error) {
	states, err := loadStates(ctx, store, root)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	waiting := slices.Clone(jobs)
	for _, s := range states {
		job, wanted := Closest(jobs, s.Entry.Target.Format), false
		if i := slices.IndexFunc(waiting, func(job config.Job) bool { return callsFor(job, s, states) }); i >= 0 {
			job, wanted = waiting[i], true
			waiting = slices.Delete(waiting, i, i+1)
		}
		// A first sync that failed or was refused binds the table to no name.
		if wanted || s.Published != nil || s.Role() != entry.Live {
			entries = append(entries, recorded(job, s, wanted))
		}
	}
	for _, job := range waiting {
		entries = append(entries, planned(job, root, states))
	}
	return entries, nil
}

// Of returns the entry that a job syncs.
func Of(ctx context.Context, store storage.Store, root string, job config.Job) (Entry, error) {
	entries, err := Entries(ctx, store, root, []config.Job{job})
	if err != nil {
		return Entry{}, err
	}
	return entries[slices.IndexFunc(entries, func(e Entry) bool { return e.Wanted })], nil
}

// KeepName gives a job the name that its entry got by an adoption or a rename, as a sync would.
func KeepName(ctx context.Context, store storage.Store, root string, job config.Job) (config.Job, error) {
	if !job.Options.KeepName {
		return job, nil
	}
	e, err := Of(ctx, store, root, job)
	if e.keepsName {
		job.Options.Database, job.Options.Table = e.Target.Database, e.Target.Table
	}
	return job, err
}

// Closest returns the job whose settings suit an entry that no job names.
func Closest(jobs []config.Job, format ddl.Format) config.Job {
	sameFormat := func(job config.Job) bool { return job.Format() == format }
	return jobs[max(0, slices.IndexFunc(jobs, sameFormat))]
}

// loadStates returns the states that name an entry, each with that name as its target.
func loadStates(ctx context.Context, store storage.Store, root string) ([]*state.Stored, error) {
	all, err := state.All(ctx, store, root)
	var states []*state.Stored
	for _, s := range all {
		if s.Target == nil && s.Refused != nil {
			s.Entry.Target = s.Refused.Target
		}
		if s.Target != nil || s.Refused != nil {
			states = append(states, s)
		}
	}
	return states, err
}

// callsFor reports whether a job would sync the entry with this state. A kept name counts
// only for a job whose own name has no state.
func callsFor(job config.Job, s *state.Stored, all []*state.Stored) bool {
	want := job.Options
	alike := func(other *state.Stored) bool { return other.Pin == nil && job.Format() == other.Entry.Target.Format }
	named := func(other *state.Stored) bool { return alike(other) && names(want.Target, other.Entry.Target) }
	return named(s) || alike(s) && want.KeepName && s.KeepsName && !slices.ContainsFunc(all, named)
}

// names lets the empty fields of want match anything.
func names(want, have sync.Target) bool {
	return cmp.Or(want.Database, have.Database) == have.Database && cmp.Or(want.Table, have.Table) == have.Table
}

func recorded(job config.Job, s *state.Stored, wanted bool) Entry {
	o := &job.Options
	route := sync.Target{Catalog: o.Catalog, CatalogID: o.CatalogID}
	o.Target, o.Version = s.Entry.Target, s.Pin
	if wanted {
		o.Target = entry.Merge(route, o.Target)
	}
	o.Strict = o.Strict || s.Policy.Strict
	o.OnRefusal = cmp.Or(o.OnRefusal, s.Policy.OnRefusal)
	return Entry{
		Job:       job,
		Target:    o.Target,
		Published: s.Published != nil,
		Made:      s.Made,
		Wanted:    wanted,
		keepsName: s.KeepsName,
	}
}

// planned is an entry that has no state. With no database named, it stands beside the live table.
func planned(job config.Job, root string, states []*state.Stored) Entry {
	var beside sync.Target
	if len(states) > 0 && states[0].Role() == entry.Live && states[0].Published != nil {
		beside = states[0].Entry.Target
		beside.Table, beside.Format = "", ""
	}
	return Entry{Job: job, Target: entry.Merge(job.Options.Target, beside, entry.Default(root)), Wanted: true}
}
