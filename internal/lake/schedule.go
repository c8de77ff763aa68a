package lake

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/rota"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/maintain"
)

// MaxStepAge ends a step that always finds more to do, so that the steps after it get their turn.
const MaxStepAge = 8 * time.Hour

// UpkeepRota says when a table's upkeep is due.
func (l *Lake) UpkeepRota(table string, every time.Duration) rota.Rota {
	return rota.Rota{Chore: rota.Upkeep, Store: l.StoreOf(table), Root: table, IsTable: true, Every: every}
}

// FullSweepRota says when a full sweep is due of a folder with some tables.
func (l *Lake) FullSweepRota(folder string, tables []string, every time.Duration) rota.Rota {
	isTable := slices.Contains(tables, folder)
	return rota.Rota{Chore: rota.FullSweep, Store: l.storeOfFolder(folder), Root: folder, IsTable: isTable, Every: every}
}

// Stage is how far a table's scheduled upkeep has come. The zero value is its start.
type Stage struct {
	Step config.Step
	// Began is when the step's first piece did, and zero before that.
	Began time.Time
}

// Resume returns the stage at which a table's upkeep goes on under its present rule, if any step is left.
func (t Table) Resume(from Stage) (_ Stage, left bool) {
	i := slices.IndexFunc(t.Upkeep.Steps, func(step config.Step) bool {
		return slices.Index(config.Steps, step) >= slices.Index(config.Steps, from.Step)
	})
	switch {
	case i < 0:
		return Stage{}, false
	case t.Upkeep.Steps[i] == from.Step && !from.Began.IsZero():
		return from, true
	}
	return Stage{t.Upkeep.Steps[i], time.Now().UTC()}, true
}

// AfterBreak returns the stage at which an upkeep goes on that was cut short. However often that happens,
// a step does not keep those after it waiting for more than MaxStepAge.
func (t Table) AfterBreak(from Stage) Stage {
	at, left := t.Resume(from)
	if !left || from.Step == "" {
		return Stage{}
	}
	if next, left := t.After(at, Unfinished); left {
		return next
	}
	return at
}

// After returns the stage that follows a piece of upkeep, if any. A piece that failed or found the table
// busy has none, and is to be tried again.
func (t Table) After(at Stage, outcome Outcome) (_ Stage, left bool) {
	later := t.Upkeep.Steps[slices.Index(t.Upkeep.Steps, at.Step)+1:]
	switch {
	case outcome == Unfinished && time.Since(at.Began) < MaxStepAge:
		return at, true
	case outcome == Failed, outcome == Busy, outcome == Absent, len(later) == 0:
		return Stage{}, false
	}
	return Stage{Step: later[0]}, true
}

// Piece is what one run did of a step or, in a dry run, would do. It has at most one result.
type Piece struct {
	DryRun     bool
	Optimize   *maintain.OptimizeResult
	Checkpoint *maintain.CheckpointResult
	Vacuum     *maintain.VacuumResult
}

// Run does as much of a step as the context has time for, with the options of the table's rule.
func (k Keeper) Run(ctx context.Context, step config.Step) (p Piece, err error) {
	defer panics.AsError(&err)
	rule := k.Table.Upkeep
	p.DryRun = rule.DryRun()
	switch step {
	case config.Optimize:
		p.Optimize, err = k.Optimize(ctx, rule.Optimize)
	case config.Checkpoint:
		p.Checkpoint, err = k.Checkpoint(ctx, rule.Checkpoint)
	case config.Vacuum:
		p.Vacuum, err = k.Vacuum(ctx, rule.Vacuum)
	}
	return p, err
}

// Outcome takes the piece's error. An optimize may leave work for another piece, though it had the time.
func (p Piece) Outcome(err error) Outcome {
	switch o := p.Optimize; {
	case err != nil:
		return outcomeOfError(err)
	case o != nil && o.Remaining > 0 && o.Advanced():
		return Unfinished
	case p.changed():
		return Done
	}
	return Unchanged
}

// MayHaveAdvanced is false if another piece would only start over, as after a dry run.
func (p Piece) MayHaveAdvanced(err error) bool {
	return p.changed() && !p.DryRun || errors.Is(err, maintain.ErrUnsure)
}

func (p Piece) changed() bool {
	switch o, c, v := p.Optimize, p.Checkpoint, p.Vacuum; {
	case o != nil:
		return o.Removed.Count > 0 || o.Advanced()
	case c != nil:
		return c.Written || c.Cleanup != nil && c.Cleanup.Deleted.Count > 0
	case v != nil:
		return v.CopiesDeleted > 0 || v.Deleted.Count > 0
	}
	return false
}
