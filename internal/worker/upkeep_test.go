package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const allSteps = "rules: {match: s3://lake, upkeep: [vacuum, checkpoint, optimize]}"

func upkeepTask(table string) string {
	return `{"deltasync":"upkeep","url":"s3://lake/` + table + `"}`
}

// fakeMaintainer has tables that behave as their names say, and notes its calls.
type fakeMaintainer struct{ calls []string }

func (m *fakeMaintainer) call(step, table string) (name string, nth int) {
	name = strings.TrimPrefix(table, "s3://lake/")
	m.calls = append(m.calls, step+" "+name)
	return name, strings.Count(strings.Join(m.calls, "\n"), step+" "+name)
}

func (m *fakeMaintainer) Optimize(ctx context.Context, table string, o maintain.OptimizeOptions) (*maintain.OptimizeResult, error) {
	name, nth := m.call("optimize", table)
	switch name {
	case "gone":
		return nil, deltalog.ErrNotATable
	case "refused":
		return nil, &sync.Refusal{Cause: plan.Protocol}
	case "broken":
		return nil, errors.New("access denied")
	case "unsure":
		<-ctx.Done()
		return nil, fmt.Errorf("%w: %w", maintain.ErrUnsure, ctx.Err())
	case "panics":
		panic("oh")
	case "contested":
		return &maintain.OptimizeResult{Remaining: 5}, nil
	}
	r := &maintain.OptimizeResult{Removed: maintain.Files{Count: 5}}
	if !o.DryRun {
		r.Committed = new(int64(nth))
	}
	if name == "large" && nth < 3 {
		r.Remaining = 5
	}
	if name == "endless" {
		<-ctx.Done()
		return r, sync.ErrUnfinished
	}
	return r, nil
}

func (m *fakeMaintainer) Checkpoint(_ context.Context, table string, _ maintain.CheckpointOptions) (*maintain.CheckpointResult, error) {
	m.call("checkpoint", table)
	return &maintain.CheckpointResult{}, nil
}

func (m *fakeMaintainer) Vacuum(ctx context.Context, table string, o maintain.VacuumOptions) (*maintain.VacuumResult, error) {
	r := &maintain.VacuumResult{Deleted: maintain.Files{Count: 2, Bytes: 100}}
	switch name, nth := m.call("vacuum", table); {
	case name == "unlistable":
		<-ctx.Done()
		return nil, ctx.Err()
	case name == "large" && nth < 2 && !o.DryRun:
		return r, sync.ErrUnfinished
	}
	return r, nil
}

func (r *rig) becomeUpkeep(t *testing.T, rules string) *fakeMaintainer {
	m := &fakeMaintainer{}
	r.duty = upkeepDuty{maintainer: func(string, config.Access) lake.Maintainer { return m }}
	r.env["DELTASYNC_CONFIG"] = "s3://ops/c.yaml"
	r.put(t, "s3://ops/c.yaml", rules)
	return m
}

// follow delivers a message and all that come of it, each once and alone. It reports whether any failed.
func (r *rig) follow(t *testing.T, body string) (failed bool) {
	for r.sent = []string{body}; len(r.sent) > 0; {
		body, r.sent = r.sent[0], r.sent[1:]
		failed = len(invoke(t, r.Handler, eventtest.Batch(body))) > 0 || failed
	}
	return failed
}

func TestUpkeepGoesPieceByPiece(t *testing.T) {
	for table, test := range map[string]struct {
		want  string
		fails bool
	}{
		"small":      {"optimize done, checkpoint unchanged, vacuum done", false},
		"large":      {"optimize unfinished, optimize unfinished, optimize done, checkpoint unchanged, vacuum unfinished, vacuum done", false},
		"contested":  {"optimize unchanged, checkpoint unchanged, vacuum done", false},
		"refused":    {"optimize refused, checkpoint unchanged, vacuum done", false},
		"gone":       {"optimize absent", false},
		"broken":     {"optimize failed", true},
		"unsure":     {"optimize failed", true},
		"panics":     {"optimize failed", true},
		"unlistable": {"optimize done, checkpoint unchanged, vacuum refused", false},
	} {
		t.Run(table, func(t *testing.T) {
			bubble(t, func(t *testing.T, r *rig) {
				r.becomeUpkeep(t, allSteps)
				failed := r.follow(t, upkeepTask(table))
				var got []string
				for _, l := range parseLog(t, r.output.String()) {
					got = append(got, l.Step+" "+l.Outcome)
					if (l.Failures == 1) != (l.Outcome == "failed") || (l.Refusals == 1) != (l.Outcome == "refused") {
						t.Errorf("the metrics of %+v are wrong", l)
					}
				}
				if strings.Join(got, ", ") != test.want || failed != test.fails {
					t.Errorf("got %q, and failed is %v", got, failed)
				}
			})
		})
	}
}

func TestEndlessStepLetsTheNextHaveItsTurn(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		m, started := r.becomeUpkeep(t, allSteps), time.Now()
		if r.follow(t, upkeepTask("endless")) || time.Since(started) > lake.MaxStepAge+timeout {
			t.Errorf("it failed, or took %v", time.Since(started))
		}
		expect(t, "last calls", m.calls[len(m.calls)-3:], "optimize endless", "checkpoint endless", "vacuum endless")
	})
}

func TestUpkeepDoesOnlyWhatARuleAsks(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		m := r.becomeUpkeep(t, `
rules:
  - exclude: s3://lake/a/tmp
  - {match: s3://lake/a/plain}
  - {match: s3://lake/a, upkeep: vacuum}`)
		r.addTables(t, "a/plain", "a/t", "a/tmp", "b/t")
		failed := r.follow(t, sweepKnown)
		for _, table := range []string{"a/plain", "a/tmp", "b/t"} {
			failed = r.follow(t, upkeepTask(table)) || failed
		}
		if failed {
			t.Error("a message failed")
		}
		expect(t, "calls", m.calls, "vacuum a/t")
		expect(t, "synced", r.synced)
	})
}

func TestEditStopsUpkeepAtTheNextPiece(t *testing.T) {
	for edit, fails := range map[string]bool{"rules: {match: s3://lake, upkeep: optimize}": false, "rules: {match: s3://lake, upkeep: optimise}": true} {
		bubble(t, func(t *testing.T, r *rig) {
			m := r.becomeUpkeep(t, allSteps)
			invoke(t, r.Handler, eventtest.Batch(upkeepTask("t")))
			r.put(t, "s3://ops/c.yaml", edit)
			if failed := r.follow(t, r.sent[0]); failed != fails {
				t.Errorf("after %q, failed is %v", edit, failed)
			}
			expect(t, "calls", m.calls, "optimize t")
		})
	}
}

func TestDryRunIsOnePieceAndCountsNothing(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		m := r.becomeUpkeep(t, "rules: {match: s3://lake, upkeep: {optimize: true, vacuum: true, dry-run: true}}")
		r.follow(t, upkeepTask("large"))
		expect(t, "calls", m.calls, "optimize large", "vacuum large")
		for _, l := range parseLog(t, r.output.String()) {
			if got := fmt.Sprint(l.AWS.CloudWatchMetrics[0].Metrics); got != "[{Duration Milliseconds} {Refusals Count} {Failures Count}]" {
				t.Errorf("the metrics are %s", got)
			}
		}
	})
}

func TestDryRunThatRunsOutOfTimeIsNotRepeated(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		m := r.becomeUpkeep(t, "rules: {match: s3://lake, upkeep: {optimize: true, vacuum: true, dry-run: true}}")
		r.follow(t, upkeepTask("endless"))
		expect(t, "calls", m.calls, "optimize endless", "vacuum endless")
	})
}

func TestDirectUpkeepRunsItsStepsItself(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		m := r.becomeUpkeep(t, allSteps)
		for _, table := range []string{"small", "large"} {
			if _, err := r.Invoke(t.Context(), []byte(upkeepTask(table))); errors.Is(err, errNoQueue) != (table == "large") {
				t.Errorf("%s gives %v", table, err)
			}
		}
		expect(t, "calls", m.calls, "optimize small", "checkpoint small", "vacuum small", "optimize large")
	})
}

func TestEachFunctionRefusesTheOthersTasks(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		expect(t, "failed in the sync function", invoke(t, r.Handler, eventtest.Batch(upkeepTask("t"))), "0")
		m := r.becomeUpkeep(t, allSteps)
		expect(t, "failed in the upkeep function", invoke(t, r.Handler, eventtest.Batch(commit("t", 7))), "0")
		expect(t, "work", append(m.calls, r.synced...))
	})
}
