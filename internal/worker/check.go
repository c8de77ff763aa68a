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
	// checkSize is the number of tables beyond which an invocation leaves further folders to the next.
	// Fewer are checked together, which lets a table be traced from one folder to another.
	checkSize = 1000
)

var errCheckTooLong = errors.New("the check needs more than one invocation; " +
	"give it more CPU (in Lambda, more memory), or serve the lake as several folders")

// checkup is the part of a check that one invocation does.
type checkup struct {
	// folders are all that the check is for. It has done those before from, and now does those before to.
	folders  []string
	from, to int
	// before counts the tables that it has done.
	before health.Totals
}

func newCheckup(l *lake.Lake, task event.Task) *checkup {
	if !task.All {
		return &checkup{folders: []string{task.URL}}
	}
	c := &checkup{folders: l.Folders}
	// If the folder is no longer served, the check starts again.
	if i := slices.Index(c.folders, task.Root); i >= 0 && task.Checked != nil {
		c.from, c.to, c.before = i, i, *task.Checked
	}
	return c
}

// check reports what `status --recursive --check` would. An unhealthy table is no failure of the task.
func (in *invocation) check(ctx context.Context, queueARN string, task event.Task) error {
	l, err := in.lake()
	if err != nil {
		return err
	}
	c := newCheckup(l, task)
	if len(c.folders) == 0 {
		in.report.failure("check", errNoFolders)
		return errNoFolders
	}
	turn := in.tables.pool.Turn()
	defer turn.End()
	if err := turn.Take(in.syncCtx); err != nil {
		return err
	}

	started := time.Now()
	report, err := in.examine(l, c, task.Mend)
	if err != nil {
		part := strings.Join(c.folders[c.from:c.to], ", ")
		switch {
		case in.report.stopped(), in.syncCtx.Err() != nil && started.After(in.halfTime):
			return fmt.Errorf("%s: %w", part, sync.ErrUnfinished)
		case in.syncCtx.Err() != nil:
			err = fmt.Errorf("%s: %w", part, errCheckTooLong)
		}
		in.report.failure("check", err, slog.String("location", part))
		switch {
		case !in.queued:
			return err
		case len(c.folders) == 1:
			return nil // The next sweep checks again.
		}
		// The other folders must still reach the alarm.
		report = &health.Report{Totals: health.Totals{Causes: map[health.Cause]int{}}}
		report.AddUnexamined(nil, []lake.Table{{Location: part, Err: err}})
	}
	addConfigFlag(l, report)
	report.Totals.Include(c.before)
	goesOn := c.to < len(c.folders)
	partial := goesOn || !task.All && in.isPart(l, task.URL)
	in.report.health(strings.Join(c.folders[:c.to], ", "), report, time.Since(started), partial)
	if !goesOn {
		return nil
	}
	task.Root, task.Checked = c.folders[c.to], &report.Totals
	return in.requeue(ctx, queueARN, []event.Task{task}, 0)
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

// examine checks the next folders, at least one. One of several that cannot be searched counts as a problem.
func (in *invocation) examine(l *lake.Lake, c *checkup, mend bool) (*health.Report, error) {
	var tables []string
	var unsearched []lake.Table
	for c.to < len(c.folders) && (len(tables) <= in.checkSize || !in.queued) {
		folder := c.folders[c.to]
		c.to++
		listed, err := l.Listed(in.syncCtx, folder)
		if err != nil && (len(c.folders) == 1 || in.syncCtx.Err() != nil) {
			return nil, err
		}
		if err != nil {
			unsearched = append(unsearched, lake.Table{Location: folder, Err: err})
		}
		tables = append(tables, listed...)
	}
	checker := health.Checker{Lake: l, MaxLag: health.DefaultMaxLag, FullAtOnce: 1, Mend: mend}
	report, err := checker.Check(in.syncCtx, c.folders[c.from:c.to], tables)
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
