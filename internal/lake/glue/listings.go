package glue

import (
	"context"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
)

// Listings lets the syncers of one run list each database once between them. It is safe for concurrent use.
type Listings struct {
	databases cache[config.Catalog, []string]
	tables    cache[Database, []*catalog.Table]
}

// Share has a syncer, which reaches catalogs by the given role and region, use these listings.
func (l *Listings) Share(syncer *sync.Syncer, via awsconfig.Identity) {
	open := syncer.OpenCatalog
	syncer.OpenCatalog = func(ctx context.Context, target sync.Target) (catalog.Catalog, error) {
		opened, err := open(ctx, target)
		if err != nil {
			return nil, err
		}
		return sharing{opened, config.Catalog{Via: via, ID: target.CatalogID}, l}, nil
	}
}

type sharing struct {
	catalog.Catalog
	id       config.Catalog
	listings *Listings
}

func (s sharing) Databases(ctx context.Context) ([]string, error) {
	names, err := s.listings.databases.get(s.id, func() ([]string, error) { return s.Catalog.Databases(ctx) })
	return slices.Clone(names), err
}

func (s sharing) Tables(ctx context.Context, database string) ([]*catalog.Table, error) {
	list := func() ([]*catalog.Table, error) { return s.Catalog.Tables(ctx, database) }
	tables, err := s.listings.tables.get(Database{s.id, database}, list)
	return slices.Clone(tables), err
}
