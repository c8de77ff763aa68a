// Package publish says what a format has to do. Each format is a package below this one.
package publish

import (
	"context"
	"encoding/json"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// Format is one way for engines to read a Delta table.
type Format struct {
	Name ddl.Format
	// NoPins and NoAthena say why the format cannot be pinned, or kept through Athena's DDL, if so.
	NoPins, NoAthena string
	// NoReformat says why a published table cannot be changed to this format, or from it, if so.
	NoReformat string
	// Partitions says that the catalog table has partitions.
	Partitions bool
	// Parameters are those of the catalog table that only this format has a use for.
	Parameters []string
	// Places, if set, returns what a person may want to look at, with URLs for paths.
	Places func(entry.Entry) []plan.Place
	// ListingsAgree, if set, looks in a few listings for a sign of drift.
	ListingsAgree func(context.Context, storage.Store, entry.Entry, catalog.Catalog, ddl.Table) (bool, error)
	// Location returns what an entry's catalog table points at.
	Location func(entry.Entry) string
	// CheckTable, if set, refuses a catalog table that someone has set up so that engines would misread it.
	CheckTable func(*catalog.Table) error
	// Owns, if set, knows a table for the entry's even though an engine has erased its marker.
	Owns func(entry.Entry, *catalog.Table) bool
	// Reader is how the format's engines read data files. It is nil if the format lists none.
	Reader plain.Reader
	// Detail is what a snapshot has to hold.
	Detail deltalog.Detail
	// History says that the format lists the files of the versions that a run passes over too.
	History bool
	// CopiesByPartition gives each partition's copies a folder of their own.
	CopiesByPartition bool
	// MergedCopies says that it can list one copy for many files. WrittenByOthers is then set, and
	// reports whether a version has another tool write the same lists, which would undo that.
	MergedCopies    bool
	WrittenByOthers func(entry.Entry, deltalog.Head) bool
	// Stats asks for the statistics of the files that commits add.
	Stats bool
	// New returns the publisher for one run.
	New func(Run) Publisher
	// NewLister returns the rest of that publisher. It is set together with Reader.
	NewLister func(Run) Lister
}

// Run is what a publisher works with in one run. Store and Table refuse writes unless it holds the lease.
type Run struct {
	Entry entry.Entry
	// State is what earlier runs recorded.
	State  *state.State
	Source source.Source
	Store  storage.Store
	Table  *catalogtable.Editor
	Copies *copies.Folder
	Pace   *pace.Pacer

	Started time.Time
	// OnRefusal is the policy of the run.
	OnRefusal plan.RefusalPolicy
	// Grace is how long a file outlives the last thing that lists it.
	Grace time.Duration
	// ExpireBefore, if set, has a format that keeps history give up the versions that were replaced before then.
	ExpireBefore time.Time
	// DriftOnly leaves out the steps that change no row, such as deleting old copies.
	DriftOnly bool
}

// Publisher plans the changes that keep one entry right. Its methods only read.
// They return a *refusal.Verdict for a version that the format cannot serve.
//
// The files that it is given have been judged. It lists each under the Path that the set of copies gives it.
type Publisher interface {
	// Define returns what a first sync would put into the catalog, and asks no catalog.
	Define(ctx context.Context, snapshot *deltalog.Snapshot) (*plan.Definition, error)
	// Full compares a snapshot with everything that is published.
	Full(ctx context.Context, c Comparison) (*Update, error)
	// Incremental follows the commits since the published version, of which there may be
	// none. It returns a *plan.NeedsFull wherever only a snapshot could tell.
	Incremental(
		ctx context.Context, current *catalog.Table, changes *deltalog.Changes, set *copies.Set,
	) (*Update, error)
	// Remove removes the format's files after the change, which drops the table if it is ours.
	Remove(ctx context.Context, table *catalogtable.Change) (*Update, error)
	// Files returns the paths of the data files and copies that what is published refers to.
	Files(ctx context.Context) ([]string, error)
	// Probe says what someone else has done to what is published, if anything, in at most one request.
	Probe(ctx context.Context, current *catalog.Table) (problem string, err error)
}

// Lister is what a format can do because it lists the files that engines read.
type Lister interface {
	// Admit refuses a schema, and so spares the judging of its files.
	Admit(head deltalog.Head, schema deltalog.Schema, current *catalog.Table) error
	// Fail has every query fail, in every engine, until the next Full. It changes nothing where they fail already.
	Fail(ctx context.Context, o Outage) (*Update, error)
	// Withdraw publishes a table with no files, together with a change that notes why.
	Withdraw(ctx context.Context, table *catalogtable.Change) (*Update, error)
}

// Comparison is what a full run starts from.
type Comparison struct {
	// Current is nil if the catalog has no such table.
	Current  *catalog.Table
	Snapshot *deltalog.Snapshot
	// Copies has all that exist, and those that the snapshot needs.
	Copies *copies.Set
	// Cursor says how far an unfinished run came with its version.
	Cursor *state.Cursor
	// OtherWriter asks to look for files that are right but another tool's, and to write them again.
	OtherWriter bool
}

// Update is a plan together with the means to carry it out.
type Update struct {
	// Plan holds the steps, totals and warnings. The planner adds the rest.
	Plan *plan.Plan
	// Head is the version that the plan publishes.
	Head  deltalog.Head
	Table *catalogtable.Change
	// Copies is nil if the format lists none. The run makes them before Apply and deletes them after.
	Copies *copies.Set
	// Partial says that there was no time to compare everything.
	Partial bool
	// Apply carries out the plan. It may report the path up to which all is right, for a run that continues it.
	Apply func(ctx context.Context, reached func(path string)) (Outcome, error)
	// Unapplied is the outcome where the plan is empty, and Apply is not called.
	Unapplied Outcome
}

// Outcome is what an update leaves for the state to record. It also comes with an error.
type Outcome struct {
	// Folders says what the plan does to the objects that later runs should probe for.
	Folders []probe.Folder
	// Notes, unless nil, replaces the state's.
	Notes json.RawMessage
	// Rejected says which partitions the catalog would not take, if any.
	Rejected string
	// Failing says that Apply stopped between two versions, and so had the queries fail.
	Failing bool
	// Warnings are those that the plan could not foresee.
	Warnings []string
}

// TableOnly returns the update that changes the catalog table and nothing else.
func (j Run) TableOnly(head deltalog.Head, table *catalogtable.Change) *Update {
	return &Update{
		Plan:  NewPlan(j.Entry),
		Head:  head,
		Table: table,
		Apply: func(ctx context.Context, _ func(string)) (Outcome, error) {
			return Outcome{}, j.ApplyTable(ctx, table)
		},
	}
}

// ApplyTable changes the catalog table, if it needs that.
func (j Run) ApplyTable(ctx context.Context, table *catalogtable.Change) error {
	if table.Step != nil {
		j.Pace.Report("updating the table", 0, 0)
	}
	return j.Table.Apply(ctx, table)
}

// Unpublishing is the reason for each step that removes an entry.
const Unpublishing = "it is being unpublished"
