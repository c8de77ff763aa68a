package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

var errNoQueue = errors.New("the upkeep ran out of time; send it through the queue, which continues it")

// upkeepDuty optimizes, checkpoints and vacuums the tables whose rules ask for it.
//
// A message is one piece of one step, which so has a whole invocation. It ends by queuing the next piece.
type upkeepDuty struct {
	maintainer func(table string, access config.Access) lake.Maintainer
	// sharer is the same, for shares.
	sharer func(table string, access config.Access) *maintain.Maintainer
}

func (upkeepDuty) taskOf(url string, _ event.Task, rules *config.Config) (event.Task, bool) {
	table, err := rules.Resolve(url)
	// A mistake gets its task too, which reports it.
	return event.Task{Kind: event.Upkeep, URL: url}, err != nil || len(table.Upkeep.Steps) > 0
}

func (d upkeepDuty) run(ctx context.Context, in *invocation, queueARN string, task event.Task) error {
	switch {
	case !task.IsUpkeep():
		return in.misdirected(task)
	case task.Kind == event.OptimizeShare:
		return d.optimizeShare(ctx, in, queueARN, task)
	}
	next, err := d.runPiece(in, task)
	if next != nil {
		in.callWorkers(queueARN, event.Task{Kind: event.OptimizeShare, URL: task.URL, Began: next.Began}, err)
	}
	pause, isSpread := pauseFor(err)
	if isSpread && !task.Began.IsZero() {
		return err // The same message comes back, and also from a FIFO queue only after the pause.
	}
	if next != nil && in.queued && (err == nil || isSpread) {
		return in.requeue(ctx, queueARN, []event.Task{*next}, pause)
	}
	for err == nil && next != nil {
		continuesAStep := !next.Began.IsZero()
		if continuesAStep || in.syncCtx.Err() != nil {
			return errNoQueue
		}
		next, err = d.runPiece(in, *next)
	}
	return err
}

// runPiece returns the task that follows, if any. With that, its error says that the work is spread.
func (d upkeepDuty) runPiece(in *invocation, task event.Task) (*event.Task, error) {
	keeper, err := d.keeper(in, task.URL)
	if err != nil {
		in.report.failure("bad configuration", err, slog.String("location", task.URL))
		return nil, err
	}
	stage, left := keeper.Table.Resume(lake.Stage{Step: task.Step, Began: task.Began})
	if !left {
		in.report.log.Info("skipped", "location", task.URL, "reason", "no rule asks for this upkeep")
		return nil, nil
	}
	keeper.Table.Upkeep.Optimize.Spread = in.spreadOfUpkeep()
	task.Step, task.Began = stage.Step, stage.Began

	started := time.Now()
	did, err := keeper.Run(in.syncCtx, stage.Step)
	outOfTime := errors.Is(err, sync.ErrUnfinished) || err != nil && in.syncCtx.Err() != nil
	_, isSpread := errors.AsType[*plan.Underway](err)
	if outOfTime && !isSpread && !did.MayHaveAdvanced(err) && in.queued && !in.report.stopped() {
		err = tooLarge(task)
	}
	outcome := did.Outcome(err)
	in.report.piece("upkeep", stage.Step, did, result{task.URL, outcome, err, time.Since(started)})
	switch next, left := keeper.Table.After(stage, outcome); {
	case outcome == lake.Failed, outcome == lake.Busy:
		return nil, err
	case !left:
		return nil, nil
	case next.Step == stage.Step && isSpread:
		return &task, err
	case next.Step == stage.Step:
		return &task, nil
	default:
		return &event.Task{Kind: event.Upkeep, URL: task.URL, Step: next.Step}, nil
	}
}

// keeper reads the configuration afresh, as config.Cache demands.
func (d upkeepDuty) keeper(in *invocation, url string) (lake.Keeper, error) {
	rules, err := config.Read(in.syncCtx, in.store, nil, in.getenv)
	if err != nil {
		return lake.Keeper{}, err
	}
	l := in.lakeUnder(rules, in.report)
	t := l.Resolve(lake.At(url))
	if t.Err != nil {
		return lake.Keeper{}, t.Err
	}
	neighbours := l.Neighbours([]lake.Table{t})
	return lake.Keeper{Table: t, Maintainer: d.maintainer(url, t.UpkeepAccess()), Neighbours: neighbours}, nil
}

// tooLarge is a refusal and no failure, since each retry would use up another whole invocation.
func tooLarge(task event.Task) error {
	return fmt.Errorf("%s: %w", task.URL, &sync.Refusal{
		Cause:   "too large",
		Reason:  fmt.Sprintf("a whole invocation was too short for any part of its %s", task.Step),
		Remedy:  fmt.Sprintf("give it more CPU (raise UpkeepMemorySize in a stack), or run `deltasync %s`", task.Step),
		Version: plan.NoVersion,
	})
}
