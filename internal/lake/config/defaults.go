package config

import "github.com/deltasync/deltasync/sync"

// Defaults returns the catalog and the database that hold wherever no rule gives
// others. The database is empty if it differs from table to table.
func (c *Config) Defaults() sync.Target {
	o := c.overrides.over(c.defaults).job().Options
	if len(placeholders(o.Database)) > 0 {
		o.Database = ""
	}
	return sync.Target{Catalog: o.Catalog, CatalogID: o.CatalogID, Database: o.Database}
}

// OnlyDatabase returns the database that a flag or a variable gives to every table, if any.
func (c *Config) OnlyDatabase() string {
	if _, given := c.overrides[databaseKey]; !given {
		return ""
	}
	return c.Defaults().Database
}
