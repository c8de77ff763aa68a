package lake

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/discover"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/storage"
)

// Maintainer is the part of maintain.Maintainer that rules govern.
type Maintainer interface {
	Optimize(ctx context.Context, table string, o maintain.OptimizeOptions) (*maintain.OptimizeResult, error)
	Checkpoint(ctx context.Context, table string, o maintain.CheckpointOptions) (*maintain.CheckpointResult, error)
	Vacuum(ctx context.Context, table string, o maintain.VacuumOptions) (*maintain.VacuumResult, error)
}

// Keeper does one table's upkeep. Its rule fills in the options that were not given, and can make any step a dry run.
type Keeper struct {
	Table      Table
	Maintainer Maintainer
	// Neighbours comes from the method of that name, and may be shared by the keepers of one run.
	Neighbours *maintain.Lake
}

// UpkeepAccess is that of the table's first job, since upkeep also updates what is published.
func (t Table) UpkeepAccess() config.Access { return t.Jobs[0].Access }

// Optimize compacts the table.
func (k Keeper) Optimize(ctx context.Context, o maintain.OptimizeOptions) (*maintain.OptimizeResult, error) {
	rule := k.Table.Upkeep.Optimize
	o.TargetSize = cmp.Or(o.TargetSize, rule.TargetSize)
	o.Where = cmp.Or(o.Where, rule.Where)
	o.ZOrderBy = cmp.Or(o.ZOrderBy, rule.ZOrderBy)
	o.Copies = o.Copies || rule.Copies && !o.WritersStopped // Whoever has stopped the writers means to commit.
	o.DryRun = o.DryRun || rule.DryRun
	return k.Maintainer.Optimize(ctx, k.Table.Location, o)
}

// Checkpoint cleans the log only if the options ask for that, so that no rule has a run by hand end time travel.
func (k Keeper) Checkpoint(ctx context.Context, o maintain.CheckpointOptions) (*maintain.CheckpointResult, error) {
	o.DryRun = o.DryRun || k.Table.Upkeep.Checkpoint.DryRun
	return k.Maintainer.Checkpoint(ctx, k.Table.Location, o)
}

// Vacuum spares what shallow clones read, among the neighbours and in the table's catalog.
func (k Keeper) Vacuum(ctx context.Context, o maintain.VacuumOptions) (*maintain.VacuumResult, error) {
	rule := k.Table.Upkeep.Vacuum
	o.Retain = cmp.Or(o.Retain, rule.Retain)
	o.DryRun = o.DryRun || rule.DryRun
	o.Lake, o.Catalog = k.Neighbours, k.Table.Jobs[0].Options.Target
	return k.Maintainer.Vacuum(ctx, k.Table.Location, o)
}

// Neighbours returns the tables that may be shallow clones of one that is vacuumed: those that
// a run has found, those that sweeps have met, published or not, and those in any catalog
// that the settings name.
func (l *Lake) Neighbours(found []Table) *maintain.Lake {
	neighbours := &maintain.Lake{StoreOf: l.StoreOf, Listed: l.swept}
	onS3 := func(t Table) bool { return !storage.IsLocal(t.Location) }
	onlyLocal := len(found) > 0 && !slices.ContainsFunc(found, onS3) // No table on S3 reads a disk.
	for _, c := range l.Rules.NamedCatalogs(onlyLocal) {
		open := func(ctx context.Context) (catalog.Catalog, error) { return l.openCatalog(ctx, c) }
		neighbours.Catalogs = append(neighbours.Catalogs, open)
	}
	for _, t := range found {
		// Any other error is of a folder that could not be searched, or of a name that leads to no table.
		if _, badRule := errors.AsType[*config.Error](t.Err); t.Err == nil || badRule {
			neighbours.Tables = append(neighbours.Tables, t.Location)
		}
	}
	return neighbours
}

func (l *Lake) swept(ctx context.Context) (urls []string, _ error) {
	for _, folder := range l.Folders {
		list, err := discover.LoadKnown(ctx, l.storeOfFolder(folder), folder)
		if err != nil {
			return nil, err
		}
		urls = append(urls, list.Tables()...)
		if list.Searched.IsZero() { // It is itself a table, or its list could not be kept.
			found, err := l.Listed(ctx, folder)
			if err != nil {
				return nil, err
			}
			urls = append(urls, found...)
		}
	}
	slices.Sort(urls)
	return slices.DeleteFunc(slices.Compact(urls), func(url string) bool { return !l.Rules.Serves(url) }), nil
}
