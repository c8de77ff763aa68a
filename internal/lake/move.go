package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

// Filter narrows a search of the catalog. An empty field lets all through.
type Filter struct {
	Database, Table string
	Format          ddl.Format
}

// ours returns the table by which t was chosen in Glue, or else all of ours in some catalogs that the filter allows.
func (l *Lake) ours(ctx context.Context, t Table, in []config.Catalog, only Filter) (tables []glue.Table, err error) {
	switch {
	case t.Err != nil:
		return nil, t.Err
	case t.InGlue != nil && !t.InGlue.Ours:
		return nil, errors.New("deltasync does not keep this table, and so leaves it alone")
	case t.InGlue != nil:
		tables = []glue.Table{*t.InGlue}
	default:
		tables, err = l.searchCatalogs(ctx, in, cmp.Or(only.Database, l.Rules.OnlyDatabase()))
	}
	return slices.DeleteFunc(tables, func(t glue.Table) bool {
		otherName := only.Table != "" && only.Table != t.Target.Table
		otherFormat := only.Format != "" && only.Format != t.Target.Format
		return !t.Ours || otherName || otherFormat
	}), err
}

// Prunable returns our catalog tables of the Delta tables at or under a folder. Syncer.Prune tells which are gone.
func (l *Lake) Prunable(ctx context.Context, folder Table, only Filter) (tables []Table, _ error) {
	if folder.Err == nil && folder.InGlue == nil && cmp.Or(only.Database, l.Rules.OnlyDatabase()) == "" {
		return nil, invalid("prune drops tables, so name the database to prune with --database")
	}
	ours, err := l.ours(ctx, folder, l.Rules.Catalogs(folder.Location), only)
	if err != nil {
		return nil, err
	}
	for _, found := range ours {
		if folder.Holds(found.Location) {
			tables = append(tables, l.Resolve(Table{Name: found.Location, Location: found.Location, InGlue: &found}))
		}
	}
	return tables, nil
}

// Move is the catalog tables that follow a Delta table to another folder.
type Move struct {
	// Jobs has one job for each, for Syncer.Move.
	Jobs []config.Job

	lake     *Lake
	old, now string
	tables   []glue.Table
}

// Move also takes the tables that point at the new folder already, since a move that was cut short leaves
// those. A live table there is not one of them if the old folder's is yet to take its place.
func (l *Lake) Move(ctx context.Context, old, now Table, only Filter) (*Move, error) {
	ours, err := l.ours(ctx, old, []config.Catalog{l.Rules.CatalogOf(now.Location)}, only)
	if err != nil {
		return nil, err
	}
	m := &Move{lake: l, old: old.Location, now: now.Location}
	liveMoves := slices.ContainsFunc(ours, func(t glue.Table) bool { return t.Location == m.old && t.Main })
	for _, t := range ours {
		isReplaced := t.Main && liveMoves
		if t.Location == m.old || t.Location == m.now && !isReplaced {
			t.Via = now.Access.Catalog // Later syncs have to find it there.
			m.tables = append(m.tables, t)
			m.Jobs = append(m.Jobs, JobFor(t, now.Jobs))
		}
	}
	if len(m.tables) == 0 && !l.ShareCatalog(ctx, m.old, m.now) {
		return nil, errors.New("the new folder is published in another catalog, and a catalog table cannot go there; " +
			"sync the new folder, and unpublish the old one")
	}
	if len(m.tables) == 0 {
		return nil, errors.New("deltasync keeps no table in Glue for it; check the path, --database and --region")
	}
	return m, nil
}

// Mover returns the syncer of a table that has come from another folder, which it reaches by that folder's own role.
func (l *Lake) Mover(from, to string, access config.Access) *sync.Syncer {
	syncer, before := l.Syncer(to, access), l.accessToStore(from)
	if before.Bucket == access.Bucket {
		return syncer
	}
	old, now := l.Store(to, before), syncer.Store
	syncer.Store = connect.Routed(func(url string) storage.Store {
		if At(from).Holds(url) && (!At(to).Holds(url) || len(from) > len(to)) {
			return old
		}
		return now
	})
	return syncer
}

// LeftBehind warns of the tables that would lose their rows with the old folder, whoever made them.
func (m *Move) LeftBehind(ctx context.Context) (warnings []string) {
	if m.old == m.now {
		return nil
	}
	tables, err := m.lake.Glue().SearchAll(ctx, m.tables[0].Catalog())
	if err != nil {
		warnings = append(warnings, "a table in another database may still read the old folder: "+err.Error())
	}
	left := slices.DeleteFunc(tables, func(t glue.Table) bool {
		moves := slices.ContainsFunc(m.tables, func(other glue.Table) bool { return other.Is(t.Target) })
		return t.Location != m.old || moves
	})
	if len(left) > 0 {
		warnings = append(warnings, fmt.Sprintf("keep %s for as long as it is read by %s", m.old, glue.Names(left)))
	}
	return warnings
}
