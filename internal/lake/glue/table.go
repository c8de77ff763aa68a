package glue

import (
	"cmp"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/layout"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// Table is a table in Glue, with the Delta table that it reads.
type Table struct {
	// Target leaves Catalog empty, since Glue and Athena reach the same tables.
	Target sync.Target
	// Via is the role and the region by which it was found.
	Via awsconfig.Identity
	// Location is the Delta table's URL, and empty for a table that reads none.
	Location string
	// Ours says that the table carries deltasync's marker. Only then are TableID and Pin known.
	Ours    bool
	TableID string
	Pin     *int64
	// Main says that it is of the kind that a Delta table has only one of.
	Main bool
	// Definition is the table as the catalog holds it.
	Definition ddl.Table
}

// Describe works out which Delta table a catalog table reads.
func Describe(in config.Catalog, stored *catalog.Table) Table {
	t := Table{Definition: stored.Table, Via: in.Via, Target: sync.Target{
		CatalogID: in.ID, Database: stored.Name.Database, Table: stored.Name.Table, Format: stored.Format,
	}}
	if marker := catalogtable.MarkerOf(stored); marker.Location != "" {
		t.Ours, t.Location, t.TableID, t.Pin = true, marker.Location, marker.TableID, marker.Pin
		t.Target.Format, t.Main = marker.Format, marker.Main
		return t
	}
	folder, overManifests := strings.CutSuffix(strings.TrimRight(stored.Location, "/"), "/"+layout.Manifests)
	t.Main = stored.Format == sync.DefaultFormat
	readsDelta := sync.FormatOf(stored.Format).ReadsLog || t.Main && overManifests
	// Without a scheme, the location would be taken for a path on this machine.
	if readsDelta && strings.Contains(folder, ":") {
		t.Location, _ = deltalog.ParseLocation(folder)
	}
	return t
}

// Catalog returns the catalog in which it was found.
func (t Table) Catalog() config.Catalog { return config.Catalog{Via: t.Via, ID: t.Target.CatalogID} }

// Name is the table's name in its catalog.
func (t Table) Name() ddl.Name { return entry.Name(t.Target) }

// Is reports whether a complete target names this table.
func (t Table) Is(target sync.Target) bool { return entry.SameTable(t.Target, target) }

// Within reports whether the table reads a Delta table at or under a folder.
func (t Table) Within(folder string) bool {
	return t.Location == folder || strings.HasPrefix(t.Location, folder+"/")
}

// Options returns the options of a sync of this table, with the settings that o has besides.
func (t Table) Options(o sync.Options) sync.Options {
	o.Target = entry.Merge(t.Target, o.Target)
	o.Catalog = cmp.Or(o.Catalog, plan.Glue)
	o.Version, o.KeepName = t.Pin, false
	return o
}

// Likeliest narrows the readers of one Delta table down to those that come closest to a target.
func Likeliest(readers []Table, target sync.Target) []Table {
	drawbacks := []func(Table) bool{
		func(t Table) bool { return !t.Ours },
		func(t Table) bool { return t.Target.Database != target.Database },
		func(t Table) bool { return t.Target.Table != target.Table },
	}
	for _, drawback := range drawbacks {
		if better := slices.DeleteFunc(slices.Clone(readers), drawback); len(better) > 0 {
			readers = better
		}
	}
	return readers
}

// Names lists tables for a message.
func Names(tables []Table) string {
	var names []string
	for _, t := range tables {
		names = append(names, t.Name().String())
	}
	return strings.Join(names, ", ")
}
