// Package glue sees a lake from the side of its Glue catalog: which tables there are,
// which Delta table each of them reads, and which of them a Delta table should adopt.
package glue

import (
	"cmp"
	"context"
	"errors"
	"slices"
	gosync "sync"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const databasesAtOnce = 8

// Opener opens a catalog.
type Opener func(ctx context.Context, c config.Catalog) (catalog.Catalog, error)

// Database names a database of a catalog.
type Database struct {
	Catalog config.Catalog
	Name    string
}

// DatabaseOf returns the database of a complete target.
func DatabaseOf(via awsconfig.Identity, t sync.Target) Database {
	return Database{config.Catalog{Via: via, ID: t.CatalogID}, t.Database}
}

// Distinct sorts databases, and leaves out repeats and those with no name.
func Distinct(databases []Database) []Database {
	seen := map[Database]bool{}
	databases = slices.DeleteFunc(databases, func(d Database) bool {
		again := seen[d]
		seen[d] = true
		return again || d.Name == ""
	})
	slices.SortStableFunc(databases, func(a, b Database) int {
		return cmp.Or(cmp.Compare(a.Catalog.ID, b.Catalog.ID), cmp.Compare(a.Name, b.Name))
	})
	return databases
}

// Inventory lists each database once, when it is first asked for. It is safe for concurrent use.
// Each role has listings of its own, since two may see different parts of one catalog.
type Inventory struct {
	open      Opener
	databases cache[config.Catalog, []Database]
	tables    cache[Database, []Table]
}

// New does no I/O.
func New(open Opener) *Inventory { return &Inventory{open: open} }

// Through returns an inventory of the catalogs that one syncer reaches.
func Through(syncer *sync.Syncer) *Inventory {
	return New(func(ctx context.Context, c config.Catalog) (catalog.Catalog, error) {
		return syncer.OpenCatalog(ctx, sync.Target{Catalog: plan.Glue, CatalogID: c.ID})
	})
}

// Databases returns the databases of a catalog that the caller may see.
func (i *Inventory) Databases(ctx context.Context, c config.Catalog) ([]Database, error) {
	return i.databases.get(c, func() (databases []Database, _ error) {
		glue, err := i.open(ctx, c)
		if err != nil {
			return nil, err
		}
		names, err := glue.Databases(ctx)
		for _, name := range slices.Sorted(slices.Values(names)) {
			databases = append(databases, Database{c, name})
		}
		return databases, err
	})
}

// Tables returns those tables of a database that read a Delta table, in order of name.
func (i *Inventory) Tables(ctx context.Context, database Database) ([]Table, error) {
	return i.tables.get(database, func() (tables []Table, _ error) {
		glue, err := i.open(ctx, database.Catalog)
		if err != nil {
			return nil, err
		}
		all, err := glue.Tables(ctx, database.Name)
		for _, stored := range all {
			if t := Describe(database.Catalog, stored); t.Location != "" {
				tables = append(tables, t)
			}
		}
		slices.SortFunc(tables, func(a, b Table) int { return cmp.Compare(a.Target.Table, b.Target.Table) })
		return tables, err
	})
}

// Search returns the tables of several databases, in their order. With an error
// come the tables of the databases that could be listed.
func (i *Inventory) Search(ctx context.Context, databases []Database) ([]Table, error) {
	tables, errs := make([][]Table, len(databases)), make([]error, len(databases))
	var workers errgroup.Group
	workers.SetLimit(databasesAtOnce)
	for n, database := range databases {
		workers.Go(func() error {
			tables[n], errs[n] = i.Tables(ctx, database)
			return nil
		})
	}
	err := errors.Join(workers.Wait(), cmp.Or(errs...))
	return slices.Concat(tables...), err
}

// SearchAll is Search for every database of a catalog.
func (i *Inventory) SearchAll(ctx context.Context, c config.Catalog) ([]Table, error) {
	databases, err := i.Databases(ctx, c)
	if err != nil {
		return nil, err
	}
	return i.Search(ctx, databases)
}

// cache loads the value of each key once.
type cache[K comparable, V any] struct {
	mutex gosync.Mutex
	loads map[K]func() (V, error)
}

func (c *cache[K, V]) get(key K, load func() (V, error)) (V, error) {
	c.mutex.Lock()
	if c.loads == nil {
		c.loads = map[K]func() (V, error){}
	}
	if c.loads[key] == nil {
		c.loads[key] = gosync.OnceValues(load)
	}
	once := c.loads[key]
	c.mutex.Unlock()
	return once()
}
