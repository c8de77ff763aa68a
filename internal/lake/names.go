package lake

import (
	"context"
	"fmt"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// QueueNamesakes has tables that may ask for one name take turns in Each, so that the first always gets it.
// It takes all catalogs for one, which costs at most a wait.
func QueueNamesakes(tables []Table) {
	last := map[ddl.Name]int{}
	for i, t := range tables {
		for _, job := range t.Jobs {
			target := entry.Merge(job.Options.Target, entry.Default(t.Location))
			if target.Catalog == plan.File {
				continue
			}
			if earlier, asked := last[entry.Name(target)]; asked && earlier != i {
				tables[i].after = append(tables[i].after, earlier)
			}
			last[entry.Name(target)] = i
		}
	}
}

// Claims says which table has each name in Glue, or would get it. No single table's dry run can foresee that.
type Claims struct {
	lake   *Lake
	tables map[glueName]Table
}

// Claims returns claims on no name yet.
func (l *Lake) Claims() Claims { return Claims{l, map[glueName]Table{}} }

// Claim gives a table the name of a target, or refuses as its sync would if another table came first.
func (c Claims) Claim(ctx context.Context, t Table, target sync.Target) *sync.Refusal {
	if target.Catalog == plan.File {
		return nil
	}
	in := config.Catalog{Via: c.lake.Rules.CatalogOf(t.Location).Via, ID: target.CatalogID}
	if t.InGlue != nil {
		in.Via = t.InGlue.Via
	}
	name := glueName{c.lake.placeOf(ctx, in), entry.Name(target)}
	first, claimed := c.tables[name]
	if !claimed || first.Location == t.Location {
		c.tables[name] = t
		return nil
	}
	return &sync.Refusal{
		Cause:  plan.NotOurs,
		Reason: fmt.Sprintf("%s would get the name %s first", first.Name, name.name),
		Remedy: "give one of them another name with --database or --table, or with a rule",
	}
}

// Foresee claims the name of a table that a dry run would create. A clash becomes the plan's refusal, and the error.
func (c Claims) Foresee(ctx context.Context, t Table, planned *plan.Plan) error {
	if planned.Table == nil || planned.Table.Action != plan.Create {
		return nil
	}
	clash := c.Claim(ctx, t, planned.Target)
	if clash == nil {
		return nil
	}
	clash.Version, planned.Refusal = planned.Version, clash
	return clash
}
