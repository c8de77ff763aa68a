package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

func (l *Lake) syncerFor(c config.Catalog) *sync.Syncer {
	return l.Syncer("", config.Access{Catalog: c.Via})
}

func (l *Lake) openCatalog(ctx context.Context, c config.Catalog) (catalog.Catalog, error) {
	return l.syncerFor(c).OpenCatalog(ctx, sync.Target{Catalog: plan.Glue, CatalogID: c.ID})
}

// place identifies a catalog, however it is reached.
type place struct{ account, region string }

// glueName identifies a table in Glue.
type glueName struct {
	place
	name ddl.Name
}

// placeOf asks STS only where roles are in use. It leaves empty what it cannot
// find out, since the work on that catalog's tables then fails with the cause.
func (l *Lake) placeOf(ctx context.Context, c config.Catalog) place {
	p := place{account: c.ID}
	if !l.Rules.NamesIdentity() {
		return p
	}
	if p.account == "" && l.Rules.NamesRole() {
		p.account, _ = l.syncerFor(c).Caller.Identify(ctx)
	}
	if opened, err := l.openCatalog(ctx, c); err == nil {
		p.region = opened.Region()
	}
	return p
}

// ShareCatalog reports whether the rules publish two tables in one catalog.
func (l *Lake) ShareCatalog(ctx context.Context, table, other string) bool {
	a, b := l.Rules.CatalogOf(table), l.Rules.CatalogOf(other)
	return a == b || l.placeOf(ctx, a) == l.placeOf(ctx, b)
}

// searchCatalogs returns the tables of one database in each catalog, or of all if it is empty.
// With an error come those that could be listed.
func (l *Lake) searchCatalogs(ctx context.Context, in []config.Catalog, database string) (all []glue.Table, err error) {
	inventory := l.Glue()
	for _, c := range in {
		var tables []glue.Table
		var failure error
		if database == "" {
			tables, failure = inventory.SearchAll(ctx, c)
		} else {
			tables, failure = inventory.Tables(ctx, glue.Database{Catalog: c, Name: database})
		}
		all, err = append(all, tables...), cmp.Or(err, failure)
	}
	if len(in) > 1 {
		all = l.once(ctx, all)
	}
	return all, err
}

// once keeps one of the tables that several roles have found, by the role of its own rule if that is among them.
func (l *Lake) once(ctx context.Context, found []glue.Table) (tables []glue.Table) {
	at := map[glueName]int{}
	for _, t := range found {
		name := glueName{l.placeOf(ctx, t.Catalog()), t.Name()}
		switch i, again := at[name]; {
		case !again:
			at[name], tables = len(tables), append(tables, t)
		case t.Catalog() == l.Rules.CatalogOf(t.Location):
			tables[i] = t
		}
	}
	return tables
}

// notInGlueError is a name that no table has.
type notInGlueError struct {
	name    ddl.Name
	regions []string
}

func (e *notInGlueError) Error() string {
	regions := strings.Join(slices.Compact(slices.Sorted(slices.Values(e.regions))), " or ")
	return fmt.Sprintf("there is no table %s in Glue in %s; check the name and --region", e.name, regions)
}

// LookUp finds the Delta table that a table in Glue reads. Any failure is that table's alone.
func (l *Lake) LookUp(ctx context.Context, name ddl.Name) Table {
	t := At(GluePrefix + name.String())
	switch found, err := l.findByName(ctx, name); {
	case err != nil:
		t.Err = err
	case len(found) > 1:
		t.Err = errors.New("several catalogs have a table of that name; " +
			"give the Delta table's location, or choose one with --catalog-role-arn and --catalog-region")
	case found[0].Location == "":
		t.Err = errors.New("it is neither a native Delta table nor a table over a Delta table's manifests; " +
			"give the Delta table's location")
	default:
		t.Location, t.InGlue = found[0].Location, &found[0]
	}
	return t
}

// findByName returns the tables of a name in all of the rules' catalogs. There is at least one.
func (l *Lake) findByName(ctx context.Context, name ddl.Name) (found []glue.Table, _ error) {
	var denial error
	missing := &notInGlueError{name: name}
	for _, c := range l.Rules.Catalogs("") {
		opened, err := l.openCatalog(ctx, c)
		if err != nil {
			return nil, err
		}
		switch stored, err := opened.Table(ctx, name); {
		case err == nil:
			found = append(found, glue.Describe(c, stored))
		case errors.Is(err, catalog.ErrNotFound):
			missing.regions = append(missing.regions, opened.Region())
		case awserr.Code(err) == "AccessDeniedException": // A role is usually kept to its own databases.
			denial = err
		default:
			return nil, err
		}
	}
	switch len(found) {
	case 0:
		return nil, cmp.Or[error](denial, missing)
	case 1:
		return found, nil
	}
	return l.once(ctx, found), nil
}
