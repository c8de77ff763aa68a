package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/health"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/sync"
)

const (
	// CheckDelay lets a sweep's syncs end first, so that the check counts what they could not mend.
	CheckDelay = 5 * time.Minute
	// maxProblemLines bounds the log of a lake in which everything is wrong.
	maxProblemLines = 100
)

var errCheckTooLong = errors.New("the check needs more than one invocation; " +
	"give it more CPU (in Lambda, more memory), or divide the lake among several stacks or processes")

// check reports what `status --recursive --check` would. An unhealthy table is no failure of the task.
func (in *invocation) check(task event.Task) error {
	l, err := in.lake()
	if err != nil {
		return err
	}
	folders := []string{task.URL}
	if task.All {
		folders, task.URL = l.Folders, strings.Join(l.Folders, ", ")
	}
	if len(folders) == 0 {
		in.report.failure("check", errNoFolders)
		return errNoFolders
	}
	turn := in.tables.pool.Turn()
	defer turn.End()
	if err := turn.Take(in.syncCtx); err != nil {
		return err
	}

	started := time.Now()
	report, err := checkLake(in.syncCtx, l, folders, task.Mend)
	switch {
	case err == nil:
		addConfigFlag(l, report)
		in.report.health(task.URL, report, time.Since(started), !task.All && in.isPart(l, task.URL))
		return nil
	case in.report.stopped(), in.syncCtx.Err() != nil && started.After(in.halfTime):
		return fmt.Errorf("%s: %w", task.URL, sync.ErrUnfinished)
	case in.syncCtx.Err() != nil:
		err = fmt.Errorf("%s: %w", task.URL, errCheckTooLong)
	}
	in.report.failure("check", err, slog.String("location", task.URL))
	if in.queued {
		return nil // The next sweep checks again.
	}
	return err
}

// addConfigFlag has the remedies take the roles and regions that the function did.
func addConfigFlag(l *lake.Lake, report *health.Report) {
	if file := l.Rules.File(); file != "" && l.Rules.NamesIdentity() {
		for i, p := range report.Problems {
			if p.Command != nil {
				report.Problems[i].Command = append(slices.Clone(p.Command), "--config", file)
			}
		}
	}
}

// isPart reports whether a folder has only some of the tables that its check's metrics would stand for.
func (in *invocation) isPart(l *lake.Lake, folder string) bool {
	return len(l.Folders) > 0 && !slices.Contains(l.Folders, folder) || len(l.Folders) > 1 && in.oneAlarm
}

// checkLake counts one of several folders that cannot be searched as a problem, and goes on with the others.
func checkLake(ctx context.Context, l *lake.Lake, folders []string, mend bool) (*health.Report, error) {
	var tables []string
	var unsearched []lake.Table
	for _, folder := range folders {
		listed, err := l.Listed(ctx, folder)
		if err != nil && len(folders) == 1 {
			return nil, err
		}
		if err != nil {
			unsearched = append(unsearched, lake.Table{Location: folder, Err: err})
		}
		tables = append(tables, listed...)
	}
	checker := health.Checker{Lake: l, MaxLag: health.DefaultMaxLag, FullAtOnce: 1, Mend: mend}
	report, err := checker.Check(ctx, folders, tables)
	if err == nil {
		report.AddUnexamined(nil, unsearched)
	}
	return report, err
}

// health writes a line for each problem, and one with the totals. Those of
// a part of the lake are no metrics, since they would clear the alarm of the whole.
func (r reporter) health(folder string, report *health.Report, took time.Duration, partial bool) {
	for _, p := range report.Mended[:min(len(report.Mended), maxProblemLines)] {
		r.log.LogAttrs(context.Background(), slog.LevelWarn, "mended",
			slog.String("location", p.Location),
			optional("database", p.Target.Database), optional("table", p.Target.Table), slog.String("reason", p.Reason))
	}
	for _, p := range report.Problems[:min(len(report.Problems), maxProblemLines)] {
		r.log.LogAttrs(context.Background(), slog.LevelWarn, "unhealthy",
			slog.String("location", p.Location),
			optional("database", p.Target.Database), optional("table", p.Target.Table),
			slog.String("cause", string(p.Cause)), slog.String("error", p.Reason),
			optional("remedy", p.Remedy), slog.Any("command", p.Command))
	}
	totals := report.Totals
	measured := []metrics.Metric{metrics.HealthyTables(totals.Healthy), metrics.UnhealthyTables(totals.Unhealthy)}
	for _, cause := range health.Causes {
		if tables := totals.Causes[cause]; tables > 0 {
			measured = append(measured, metrics.TablesThatAre(string(cause), tables))
		}
	}
	counts := metrics.Fields(measured...)
	if !partial {
		counts = r.meter.Set(folder, measured...)
	}
	r.log.LogAttrs(context.Background(), slog.LevelInfo, "check",
		slog.String("location", folder), slog.Int("tables", totals.Tables),
		slog.Int64("durationMs", took.Milliseconds()),
		warningsAttr(report.Warnings), counts)
}
