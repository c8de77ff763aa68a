package lake

import (
	"context"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/sync"
)

// GluePrefix starts the name of a table that is given by its name in Glue.
const GluePrefix = "glue:"

// Table is a Delta table that was chosen, or a folder to search.
type Table struct {
	// Name is the table as the user knows it, and Location its URL.
	Name     string `json:"table"`
	Location string `json:"location"`
	// InGlue is the catalog table by which it was chosen, if it was.
	InGlue *glue.Table `json:"-"`
	// Access and the settings come from Resolve.
	Access       config.Access `json:"-"`
	config.Table `json:"-"`
	// Err says what went wrong before any work on it began.
	Err error `json:"-"`

	// after holds the places, in a run, of the tables that have to finish first.
	after []int
}

// At returns the table at a URL.
func At(url string) Table { return Table{Name: url, Location: url} }

// Holds reports whether a URL is t's, or lies under it.
func (t Table) Holds(url string) bool {
	return url == t.Location || strings.HasPrefix(url, t.Location+"/")
}

// Distinct leaves out the repeats among tables.
func Distinct(tables []Table) []Table {
	seen := map[string]bool{}
	return slices.DeleteFunc(tables, func(t Table) bool {
		key := t.Location
		if t.InGlue != nil {
			key += "\x00" + t.InGlue.Name().String()
		}
		again := seen[key]
		seen[key] = true
		return again
	})
}

// Resolve gives a table what the rules say of it. One that was chosen in Glue gets that catalog table's job alone.
func (l *Lake) Resolve(t Table) Table {
	if t.Err != nil {
		return t
	}
	t.Access = l.Rules.Access(t.Location)
	t.Table, t.Err = l.Rules.Resolve(t.Location)
	if t.Err == nil && t.InGlue != nil {
		t.Jobs, t.Access.Catalog = []config.Job{JobFor(*t.InGlue, t.Jobs)}, t.InGlue.Via
	}
	return t
}

// JobFor returns the job of a table in Glue, with the settings of the job that is most like it.
func JobFor(found glue.Table, jobs []config.Job) config.Job {
	job := config.Closest(jobs, found.Target.Format)
	job.Options, job.Access.Catalog = found.Options(job.Options), found.Via
	return job
}

// EveryJob returns a job for all that is published of a table, and for what the settings call for that is not.
func (t Table) EveryJob(ctx context.Context, syncer *sync.Syncer) (jobs []config.Job, _ error) {
	if t.InGlue != nil {
		return t.Jobs, nil
	}
	entries, err := config.Entries(ctx, syncer, t.Location, t.Jobs...)
	named := map[ddl.Name]bool{}
	for _, e := range entries {
		// The settings may call for a symlink table under a name that another entry has.
		name := entry.Name(e.Target)
		if e.Published || !named[name] {
			jobs = append(jobs, e.Job)
		}
		named[name] = true
	}
	return jobs, err
}

// Followers returns the jobs of a plain sync: one for each entry that follows the log, or that the settings call for.
// With an error come the settings' own jobs, which a fault in another entry must not hold up.
func (t Table) Followers(ctx context.Context, syncer *sync.Syncer) (jobs []config.Job, _ error) {
	if t.InGlue != nil {
		return t.Jobs, nil
	}
	entries, err := syncer.Followers(ctx, t.Location, config.OptionsOf(t.Jobs)...)
	if err != nil {
		return t.Jobs, err
	}
	// Those that the settings call for go first, and in their order.
	rank := func(e sync.Entry) int {
		if e.Wanted {
			return e.Asked
		}
		return len(t.Jobs)
	}
	slices.SortStableFunc(entries, func(a, b sync.Entry) int { return rank(a) - rank(b) })
	for _, e := range entries {
		job := t.Jobs[e.Asked]
		job.Options = e.Options
		jobs = append(jobs, job)
	}
	return jobs, nil
}
