package inspect

import (
	"context"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
	"github.com/deltasync/deltasync/sync"
)

// MergeCopies names, among the refusals, the optimize that makes merged copies.
const MergeCopies features.Operation = "optimize --copies"

// Merging is what merged copies do for a query of the whole table through its manifests, and would do.
type Merging struct {
	// Opens is how many files that query opens, and OpensAfter about how many it would after a merge.
	Opens      int `json:"opens"`
	OpensAfter int `json:"opensAfter"`
	// Copies is the merged copies among them now.
	Copies Amount `json:"copies"`
	// MoreBytes is about how much storage the merge would add.
	MoreBytes int64 `json:"moreBytes"`
}

// planMerging takes a table that is not published yet for one that is.
func (r *Report) planMerging(ctx context.Context, syncer *sync.Syncer, root string) error {
	entry, err := syncer.Merging(ctx, root, sync.Options{})
	if err != nil && (entry == nil || entry.Seen.Target != nil) {
		return err
	}
	t := &upkeep.Table{Store: syncer.Store, Root: root, Log: deltalog.New(syncer.Store, root), Pace: pace.New(nil)}
	if t.State, err = t.Log.State(ctx, r.Version); err != nil {
		return err
	}
	to := optimize.Published{Folder: entry.Folder(), Retired: entry.Seen.Retired}
	plan, err := optimize.PlanCopies(ctx, t, optimize.Options{}, to)
	if err != nil {
		return err
	}
	predicted, existing := plan.Predict(), plan.Existing()
	r.Upkeep.Merging = &Merging{
		Opens: predicted.Before.Files, OpensAfter: predicted.After.Files,
		Copies: Amount{existing.Count, existing.Bytes}, MoreBytes: plan.Estimate().Bytes,
	}
	return nil
}
