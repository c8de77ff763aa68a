package copies

import (
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/sync/plan"
)

// Missing returns the work of making those of the new copies that do not exist yet.
func (c *Changes) Missing() (load share.Load) {
	for _, step := range c.Steps {
		if step.Action == plan.Create && !c.copies.stored[step.Path] {
			load.Bytes += judge.Weight(step.Bytes)
			load.Parts++
		}
	}
	return load
}

// Made returns the steps that make a copy which exists by now.
func (c *Changes) Made() (steps []plan.CopyChange) {
	for _, step := range c.Steps {
		if step.Action == plan.Create && c.copies.stored[step.Path] {
			steps = append(steps, step)
		}
	}
	return steps
}
