package health

import (
	"cmp"
	"errors"
	"slices"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/sync"
)

// Cause is the kind of a problem.
type Cause string

// The causes, which docs/lake.md describes.
const (
	NotPublished Cause = "not published"
	Behind       Cause = "behind"
	Refused      Cause = "refused"
	Failing      Cause = "failing"
	Drifted      Cause = "drifted"
	StateLost    Cause = "state lost"
	SecondName   Cause = "second name"
	Vacuumed     Cause = "vacuumed"
	FilesLost    Cause = "files lost"
	Moved        Cause = "moved"
	Deleted      Cause = "deleted"
	// Unreadable is a table or database that the check itself could not look at.
	Unreadable Cause = "unreadable"
)

// Causes lists every cause.
var Causes = []Cause{
	NotPublished, Behind, Refused, Failing, Drifted, StateLost, SecondName, Vacuumed, FilesLost, Moved, Deleted,
	Unreadable,
}

// Problem is what is wrong with one catalog table of a Delta table.
type Problem struct {
	// Location is the Delta table's URL, or glue:DATABASE for a database that cannot be listed.
	Location string      `json:"-"`
	Target   sync.Target `json:"target,omitzero"`
	Cause    Cause       `json:"cause"`
	Reason   string      `json:"reason"`
	// Remedy is what a person has to do or to weigh first, if anything.
	Remedy string `json:"remedy,omitempty"`
	// Command then mends the problem, if one can. It never takes the rows from a table that someone else made.
	Command []string `json:"command,omitempty"`
}

// Totals counts Delta tables. One with several problems counts under the cause of its first.
type Totals struct {
	Tables    int           `json:"tables"`
	Healthy   int           `json:"healthy"`
	Unhealthy int           `json:"unhealthy"`
	Causes    map[Cause]int `json:"causes"`
}

// Include adds the totals of other tables.
func (t *Totals) Include(other Totals) {
	t.Tables += other.Tables
	t.Healthy += other.Healthy
	t.Unhealthy += other.Unhealthy
	for cause, tables := range other.Causes {
		t.Causes[cause] += tables
	}
}

// Report is the outcome of a check.
type Report struct {
	// Problems is in order of location.
	Problems []Problem
	// Mended is the drift that was found, and is no more.
	Mended []Problem
	Totals Totals
	// Absent is the URLs at which there is no table, and for which the catalog has none either.
	Absent []string
	// Warnings say what the check could not search.
	Warnings []string
}

// Add counts a table with its problems.
func (r *Report) Add(problems ...Problem) {
	r.Totals.Tables++
	if len(problems) == 0 {
		r.Totals.Healthy++
		return
	}
	r.Totals.Unhealthy++
	r.Totals.Causes[problems[0].Cause]++
	byLocation := func(a, b Problem) int { return cmp.Compare(a.Location, b.Location) }
	at, _ := slices.BinarySearchFunc(r.Problems, problems[0], byLocation)
	r.Problems = slices.Insert(r.Problems, at, problems...)
}

// AddUnexamined keeps a mistyped path, or a folder that cannot be listed, from passing for healthy.
// The tables are those that the named ones led to.
func (r *Report) AddUnexamined(named, tables []lake.Table) {
	for _, t := range tables {
		within := func(p Problem) bool { return t.Holds(p.Location) }
		same := func(other lake.Table) bool { return other.Location == t.Location }
		switch {
		case errors.Is(t.Err, lake.ErrNoTables) && slices.ContainsFunc(r.Problems, within): // All its tables have gone.
		case t.Err != nil:
			r.Add(Problem{Location: t.Location, Cause: Unreadable, Reason: lake.Reason(t.Err, t.Location)})
		case slices.Contains(r.Absent, t.Location) && slices.ContainsFunc(named, same):
			const reason = "there is no Delta table here; check the path, or add --recursive"
			r.Add(Problem{Location: t.Location, Cause: Unreadable, Reason: reason})
		}
	}
}
