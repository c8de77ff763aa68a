// Package iceberg publishes a Delta table as an Iceberg v2 table over the same data files.
//
// A run writes a new generation of metadata beside the old one (generation.go), and switches to it
// in one update of the catalog table (update.go). It plans that generation from the new commits
// (incremental.go), or from a snapshot and everything that is published (full.go, observed.go).
// A full run that is cut short leaves a journal (progress.go), from which the next goes on (resume.go).
// No object is ever changed, and one is deleted only a grace period after its last use (retire.go).
//
// Below this package, history keeps the snapshots, manifests says which manifest lists which
// file, convert turns Delta's terms into Iceberg's, and spec reads and writes Iceberg's files.
package iceberg

import (
	"context"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/sync/plan"
)

// Format is the Iceberg format.
var Format = publish.Format{
	Name:     ddl.Iceberg,
	NoAthena: "Athena's DDL cannot point a table at existing Iceberg metadata; use --catalog glue",
	Location: func(e entry.Entry) string { return folderOf(e).location() },
	// An engine's commit erases the marker, and leaves its metadata in our folder.
	Owns:       func(e entry.Entry, t *catalog.Table) bool { return folderOf(e).holds(pointer(t)) },
	Reader:     plain.Iceberg,
	Detail:     deltalog.Sizes | deltalog.RowCounts | deltalog.Ages,
	History:    true,
	Stats:      true,
	Parameters: []string{typeParameter, ddl.MetadataLocation, previousParameter},
	Places:     places,
	New:        func(run publish.Run) publish.Publisher { return newPublisher(run) },
	NewLister:  func(run publish.Run) publish.Lister { return newPublisher(run) },
}

func places(e entry.Entry) []plan.Place {
	if e.Target.Catalog != plan.File {
		return nil
	}
	const note = "the folder that pyiceberg and DuckDB open"
	return []plan.Place{{Label: "Iceberg", Path: folderOf(e).location(), Note: note}}
}

type publisher struct {
	run    publish.Run
	folder folder
	log    *deltalog.Log
}

func newPublisher(run publish.Run) publisher {
	return publisher{run, folderOf(run.Entry), deltalog.New(run.Store, run.Entry.Root)}
}

func (p publisher) Admit(head deltalog.Head, schema deltalog.Schema, _ *catalog.Table) error {
	v, err := p.newVersion(nil, head, schema)
	if err == nil {
		_, err = p.defineTable(v, nil, "")
	}
	return err
}

func (p publisher) Define(_ context.Context, snapshot *deltalog.Snapshot) (*plan.Definition, error) {
	v, err := p.newVersion(nil, snapshot.Head, snapshot.Schema)
	if err != nil {
		return nil, err
	}
	want, err := p.desire(v, snapshot, p.run.Copies.Known(nil))
	if err != nil {
		return nil, err
	}
	metadata := p.notes().Metadata
	definition, err := p.defineTable(v, nil, metadata)
	if err != nil {
		return nil, err
	}
	warnings := slices.Concat(want.warnings, definition.Warnings)
	return &plan.Definition{Table: definition.Table, Warnings: warnings, Unwritten: metadata == ""}, nil
}

func (p publisher) Remove(ctx context.Context, table *catalogtable.Change) (*publish.Update, error) {
	stored, err := p.folder.list(ctx, p.run.Store)
	if err != nil {
		return nil, err
	}
	c := &change{}
	c.copies, err = p.run.Copies.List(ctx)
	if err != nil {
		return nil, err
	}
	foreign := 0
	for path := range stored {
		if isOurs(path) {
			c.delete(path, publish.Unpublishing)
		} else {
			foreign++
		}
	}
	if foreign > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("%s keeps %s that deltasync did not write",
			p.folder.location(), units.Count(foreign, "file")))
	}
	return p.update(c, deltalog.Head{}, table), nil
}
