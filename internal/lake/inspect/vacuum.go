package inspect

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/clones"
	"github.com/deltasync/deltasync/internal/upkeep/vacuum"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// Vacuum is the files in the table's folder that its newest version does not use.
type Vacuum struct {
	RetentionSeconds int64 `json:"retentionSeconds"`
	// Now is what a vacuum would delete today, and Later what the retention still keeps.
	Now   Amount `json:"now"`
	Later Amount `json:"later"`
	// Spared is what a published table, a pin or a shallow clone needs.
	Spared Amount `json:"spared"`
}

func (r *Report) planVacuum(ctx context.Context, syncer *sync.Syncer, t *upkeep.Table, now time.Time) error {
	inUse := func(ctx context.Context, _ storage.Store, root string, since time.Time) (*plan.Usage, error) {
		return syncer.InUse(ctx, root, since)
	}
	search := clones.Search{
		Cache: &clones.Cache{}, Store: t.Store, Root: t.Root, OpenCatalog: syncer.OpenCatalog, Caller: syncer.Caller,
	}
	plan, err := vacuum.Find(ctx, t, vacuum.Options{Now: now, InUse: inUse, Clones: search.Find})
	if err != nil {
		return err
	}
	r.Upkeep.Vacuum = &Vacuum{
		RetentionSeconds: int64(plan.Retention / time.Second),
		Now:              amountOf(plan.Expired()),
		Later:            amountOf(plan.Recent),
		Spared:           amountOf(plan.Spared),
	}
	r.Warnings = append(r.Warnings, plan.Warnings...)
	return nil
}

func amountOf(files upkeep.Files) Amount { return Amount{Files: files.Count, Bytes: files.Bytes} }
