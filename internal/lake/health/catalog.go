package health

import (
	"context"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// joinCatalog gives each table the tables in Glue that read it. It returns the
// tables under the folders that only the catalog knows of.
func (c *check) joinCatalog(ctx context.Context, folders []string, tables []*table) (unlisted []*table) {
	byURL := map[string]*table{}
	for _, t := range tables {
		byURL[t.url] = t
	}
	for _, found := range c.searchCatalog(ctx, folders, tables) {
		t := byURL[found.Location]
		if t == nil && found.Ours && slices.ContainsFunc(folders, found.Within) && c.Rules.Serves(found.Location) {
			t = c.newTable(found.Location)
		}
		// What another role finds is the same table again, or one that this table's syncs cannot reach.
		if t == nil || t.via != found.Via {
			continue
		}
		if byURL[t.url] == nil {
			byURL[t.url] = t
			unlisted = append(unlisted, t)
		}
		t.inGlue = append(t.inGlue, found)
	}
	return unlisted
}

// searchCatalog must be able to list the databases in which something is published. The others are a bonus.
func (c *check) searchCatalog(ctx context.Context, folders []string, tables []*table) []glue.Table {
	inv := c.Glue()
	databases, inUse := databasesOf(tables)
	for _, catalog := range c.otherCatalogs(folders, tables) {
		databases = append(databases, c.otherDatabases(ctx, inv, catalog)...)
	}
	databases = glue.Distinct(databases)
	found, _ := inv.Search(ctx, databases)
	var skipped error
	for _, database := range databases {
		_, err := inv.Tables(ctx, database)
		switch {
		case err != nil && inUse[database]:
			c.report.Add(Problem{Location: lake.GluePrefix + database.Name, Cause: Unreadable, Reason: err.Error()})
		case skipped == nil:
			skipped = err
		}
	}
	c.warnOfUnsearched(skipped)
	return found
}

func (t *table) isPublished() bool {
	return slices.ContainsFunc(t.entries, func(e entry) bool { return e.Published })
}

// otherCatalogs returns those that may hold tables which no state knows of.
func (c *check) otherCatalogs(folders []string, tables []*table) (catalogs []config.Catalog) {
	kind := c.Rules.Defaults().Catalog
	usesGlue := func(url string) bool { return kind != plan.File && (kind != "" || !storage.IsLocal(url)) }
	add := func(more ...config.Catalog) {
		for _, catalog := range more {
			if !slices.Contains(catalogs, catalog) {
				catalogs = append(catalogs, catalog)
			}
		}
	}
	for _, folder := range folders {
		if usesGlue(folder) {
			add(c.Rules.Catalogs(folder)...)
		}
	}
	for _, t := range tables {
		if usesGlue(t.url) && (t.gone || !t.isPublished()) {
			add(c.Rules.CatalogOf(t.url))
		}
	}
	return catalogs
}

// otherDatabases returns those of such a catalog that the check searches.
func (c *check) otherDatabases(ctx context.Context, inv *glue.Inventory, catalog config.Catalog) []glue.Database {
	databases := []glue.Database{{Catalog: catalog, Name: c.Rules.Defaults().Database}}
	if !c.AllDatabases {
		return databases
	}
	all, err := inv.Databases(ctx, catalog)
	c.warnOfUnsearched(err)
	return append(databases, all...)
}

func databasesOf(tables []*table) (databases []glue.Database, inUse map[glue.Database]bool) {
	inUse = map[glue.Database]bool{}
	for _, t := range tables {
		for _, e := range t.entries {
			if database := glue.DatabaseOf(t.via, e.Target); e.Target.Catalog != plan.File {
				databases = append(databases, database)
				inUse[database] = inUse[database] || e.Published
			}
		}
	}
	return databases, inUse
}

func (c *check) warnOfUnsearched(err error) {
	if err != nil {
		c.report.Warnings = append(c.report.Warnings,
			fmt.Sprintf("not all of the catalog was searched for tables whose Delta table has gone: %v", err))
	}
}

// findInGlue returns the first table in Glue that reads t and meets a condition, or nil.
func (t *table) findInGlue(meets func(glue.Table) bool) *glue.Table {
	if i := slices.IndexFunc(t.inGlue, meets); i >= 0 {
		return &t.inGlue[i]
	}
	return nil
}
