// Package resolve answers "which entry is this?". It alone knows how the names and formats that people
// give lead to the entries that a Delta table has, or to a new one.
//
// query.go decides, and does no I/O. The states are its evidence, and markers fill in where those fail (marker.go).
package resolve

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// Table finds the entries of one Delta table.
type Table struct {
	Store storage.Store
	Root  string
	// Catalog opens an entry's catalog. Without it, the states are believed as they are.
	Catalog func(context.Context, entry.Entry) (catalog.Catalog, error)
}

// Resolve returns the state of the entry that a query means. For a new entry that is blank.
// The usual query takes one request.
func (t Table) Resolve(ctx context.Context, q Query) (*state.Stored, error) {
	home, err := t.openHome(ctx, q)
	if err != nil {
		return nil, err
	}
	if q.endsAt(home) {
		return q.view(home), nil
	}
	have, err := t.survey(ctx)
	if err != nil {
		return nil, err
	}
	switch found := q.candidates(home.Entry.Name(), have.entries); {
	case len(found) > 1:
		return nil, ambiguous(found)
	case len(found) == 1:
		return q.view(found[0]), nil
	}
	return t.unnamed(ctx, q, home, have)
}

// unnamed returns the entry for a query that names no recorded one: one that has lost
// its state, or one that stands in for the live table, or else the one at its home.
func (t Table) unnamed(ctx context.Context, q Query, home *state.Stored, have *survey) (*state.Stored, error) {
	other := q.standIn(home, have.entries)
	if q.Intent == Remove || q.Intent == Follow && have.folders || other != nil {
		marked, err := t.findMarked(ctx, q, home)
		if marked != nil || err != nil && q.Intent == Remove { // A sync meets the error again, and explains it.
			return marked, err
		}
	}
	if other != nil {
		return q.view(other), nil
	}
	return home, nil
}

// openHome reads the state that lies where the query would put a new entry.
func (t Table) openHome(ctx context.Context, q Query) (*state.Stored, error) {
	e := entry.New(t.Root, q.Target, q.Intent == Pin)
	if !e.Main && e.Target.Database == "" {
		main, err := state.Load(ctx, t.Store, entry.Entry{Root: t.Root, Main: true})
		if err != nil {
			return nil, err
		}
		e.Target = entry.Merge(e.Target, beside(main))
	}
	return t.Open(ctx, e)
}

// Open reads the state of an entry whose folder is known, and completes the entry's target from it.
func (t Table) Open(ctx context.Context, e entry.Entry) (*state.Stored, error) {
	asked := e.Target
	e.Target = entry.Merge(asked, entry.Default(t.Root))
	s, err := state.Load(ctx, t.Store, e)
	if err == nil {
		s, err = t.settleFormat(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	s.Entry.Target = entry.Merge(asked, remembered(s), entry.Default(t.Root))
	return s, nil
}

// All reads the state of the live table, even if there is none, and then of each entry that has a folder beside it.
func (t Table) All(ctx context.Context) ([]*state.Stored, error) {
	have, err := t.survey(ctx)
	if err != nil {
		return nil, err
	}
	return have.entries, nil
}

// survey is what a table's folder shows of its entries.
type survey struct {
	// entries are as All returns them.
	entries []*state.Stored
	// folders says that runs have left more than a state, so that an entry may have lost its own.
	folders bool
}

func (t Table) survey(ctx context.Context) (*survey, error) {
	var main *state.Stored
	var have *survey
	readMain := func() (err error) {
		main, err = t.Open(ctx, entry.Entry{Root: t.Root, Main: true})
		return err
	}
	readSides := func() (err error) {
		have, err = t.surveySides(ctx)
		return err
	}
	if err := pace.Together(ctx, readMain, readSides); err != nil {
		return nil, err
	}
	have.entries = slices.Insert(have.entries, 0, main)
	return have, nil
}

// Sides is All without the live table.
func (t Table) Sides(ctx context.Context) ([]*state.Stored, error) {
	have, err := t.surveySides(ctx)
	if err != nil {
		return nil, err
	}
	return have.entries, nil
}

func (t Table) surveySides(ctx context.Context) (*survey, error) {
	folders, err := t.listFolders(ctx)
	if err != nil {
		return nil, err
	}
	have := &survey{folders: len(folders) > 0}
	for _, folder := range folders {
		database, table, isName := strings.Cut(folder, ".")
		if !isName {
			continue
		}
		side, err := t.Open(ctx, entry.Entry{Root: t.Root, Target: plan.Target{Database: database, Table: table}})
		if err != nil {
			return nil, err
		}
		recorded := side.Recorded()
		side.Entry.Pinned = recorded.Pinned
		side.Entry.Target = entry.Merge(plan.Target{Database: database, Table: table}, recorded.Target)
		have.entries = append(have.entries, side)
	}
	return have, nil
}

func (t Table) listFolders(ctx context.Context) (folders []string, _ error) {
	prefix := entry.Entry{Root: t.Root, Main: true}.Folder() + "/"
	for object, err := range t.Store.List(ctx, storage.Query{Prefix: prefix, Shallow: true}) {
		if err != nil {
			return nil, err
		}
		if folder, isFolder := strings.CutSuffix(object.URL[len(prefix):], "/"); isFolder {
			folders = append(folders, folder)
		}
	}
	return folders, nil
}

func ambiguous(found []*state.Stored) error {
	var names []ddl.Name
	for _, s := range found {
		names = append(names, s.Entry.Name())
	}
	return fmt.Errorf("%w: it has the %s entries %v; choose one with --database and --table",
		state.ErrInvalid, found[0].Entry.Target.Format, names)
}
