package clones

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/table/borrow"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// markers has what each published Delta table borrows, by its URL.
type markers map[string]borrow.Folders

func (m markers) add(table string, borrowed borrow.Folders) {
	m[table] = slices.Concat(m[table], borrowed)
}

func (m markers) addAll(other markers) {
	for table, borrowed := range other {
		m.add(table, borrowed)
	}
}

// readMarkers searches the catalogs that the table is published in, or else would be, and the lake's others.
func (s Search) readMarkers(ctx context.Context, entries []*state.Stored) (markers, error) {
	entries = slices.DeleteFunc(entries, func(e *state.Stored) bool { return e.Target == nil })
	if len(entries) == 0 || s.Catalog.Catalog != "" || s.Catalog.CatalogID != "" {
		target := entry.Merge(s.Catalog, entry.Default(s.Root))
		entries = append(entries, &state.Stored{State: state.State{Target: &target}})
	}
	all, err := s.readNoted(ctx)
	if err != nil {
		return nil, err
	}
	var named []catalog.Catalog
	for i, open := range s.Catalogs {
		glue, err := open(ctx)
		if err != nil {
			return nil, err
		}
		found, err := s.readGlue(ctx, strconv.Itoa(i), glue)
		if err != nil {
			return nil, err
		}
		all.addAll(found)
		named = append(named, glue)
	}
	onFile := storage.IsLocal(s.Root)
	for _, e := range entries {
		if e.Target.Catalog == plan.File || s.OpenCatalog == nil {
			onFile = true
			continue
		}
		found, err := s.readOwn(ctx, &e.State, named)
		if err != nil {
			return nil, err
		}
		all.addAll(found)
	}
	if !onFile {
		return all, nil
	}
	found, err := s.readNeighbours(ctx)
	all.addAll(found)
	return all, err
}

// readOwn makes sure of the catalog of one of the table's entries, and searches it unless that is done.
func (s Search) readOwn(ctx context.Context, e *state.State, searched []catalog.Catalog) (markers, error) {
	glue, err := s.OpenCatalog(ctx, plan.Target{Catalog: plan.Glue, CatalogID: e.Target.CatalogID})
	if err == nil {
		err = s.Caller.CheckCatalog(ctx, e, glue)
	}
	if err != nil {
		return nil, err
	}
	if client, ok := glue.(*catalog.Glue); ok && slices.Contains(searched, catalog.Catalog(client)) {
		return markers{}, nil
	}
	key := strings.Join([]string{e.Target.CatalogID, s.Caller.Account, glue.Region()}, "/")
	return s.readGlue(ctx, key, glue)
}

// readGlue takes a request for each database, and one for each 100 tables, once for each key.
func (s Search) readGlue(ctx context.Context, key string, glue catalog.Catalog) (markers, error) {
	return s.Cache.catalogs.get(key, func() (markers, error) {
		databases, err := glue.Databases(ctx)
		if err != nil {
			return nil, err
		}
		var mu sync.Mutex
		found := markers{}
		return found, pace.Parallel(ctx, len(databases), databasesAtOnce, func(i int) error {
			tables, err := glue.Tables(ctx, databases[i])
			mu.Lock()
			defer mu.Unlock()
			for _, table := range tables {
				if marker := catalogtable.MarkerOf(table); marker.Location != "" {
					found.add(marker.Location, marker.Borrows)
				}
			}
			return err
		})
	})
}
