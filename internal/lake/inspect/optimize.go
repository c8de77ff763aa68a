package inspect

import (
	"context"

	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
)

// Optimize is the files that an optimize would rewrite, as far as the log tells.
type Optimize struct {
	TargetSize int64 `json:"targetSize"`
	Amount
	// Outputs is about how many files they would become, and Vectors how many have a deletion vector.
	Outputs int `json:"outputs"`
	Vectors int `json:"vectors"`
}

func (r *Report) planOptimize(ctx context.Context, t *upkeep.Table) error {
	err := features.Check(t.State.Head, features.Optimize)
	if err != nil {
		return err
	}
	plan, err := optimize.NewPlan(ctx, t, optimize.Options{})
	if err != nil {
		return err
	}
	if err := optimize.CheckWriters(ctx, t, false); err != nil {
		return err
	}
	e := plan.Estimate()
	r.Upkeep.Optimize = &Optimize{
		TargetSize: plan.TargetSize, Amount: Amount{e.Files, e.Bytes}, Outputs: e.Outputs, Vectors: e.Vectors,
	}
	return nil
}
