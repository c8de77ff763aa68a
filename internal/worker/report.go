package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// eventOverdue is the age at which a commit's event is taken for lost. Most arrive within seconds.
const eventOverdue = 10 * time.Minute

// reporter writes the log lines that carry metrics.
type reporter struct {
	log   *slog.Logger
	meter metrics.Meter
	// stopped reports whether the work was called off. What goes wrong from then on is no failure.
	stopped func() bool
}

func (h *Handler) reporter(ctx context.Context) reporter {
	return reporter{h.log, h.meter, func() bool { return errors.Is(ctx.Err(), context.Canceled) }}
}

// LogRetries returns a function for awsconfig.Options.OnRetry.
func LogRetries(log *slog.Logger) func(message string) {
	return func(message string) { log.Warn("retrying", "error", message) }
}

// Failure reports something that went wrong outside a task, unless the context was cancelled.
func (h *Handler) Failure(ctx context.Context, message string, err error, attrs ...slog.Attr) {
	h.reporter(ctx).failure(message, err, attrs...)
}

// failure reports something that went wrong outside a sync.
func (r reporter) failure(message string, err error, attrs ...slog.Attr) {
	if r.stopped() {
		return
	}
	attrs = append(attrs, slog.String("error", err.Error()), r.meter.Add(metrics.Failures(true)))
	r.log.LogAttrs(context.Background(), slog.LevelError, message, attrs...)
}

// sync writes a sync's line. The target is as it was asked for; a plan knows better.
func (r reporter) sync(
	t *table, target sync.Target, o lake.Outcome, planned *plan.Plan, err error, took time.Duration,
) {
	var attrs []slog.Attr
	var measured []metrics.Metric
	var lag time.Duration
	if planned != nil {
		target = planned.Target
		attrs = append(attrs, planAttrs(planned)...)
		if o == lake.Synced && !planned.PendingSince.IsZero() {
			lag = time.Since(planned.PendingSince)
			measured = append(measured, metrics.Lag(lag))
		}
	}
	switch {
	case t.announced:
		measured = append(measured, metrics.Event)
	case lag > eventOverdue:
		measured = append(measured, metrics.MissedEvent)
	}
	attrs = append(attrs, optional("database", target.Database), optional("table", target.Table),
		optional("format", string(target.Format)))
	r.result("sync", result{t.url, o, err, took}, attrs, measured)
}

// piece writes the line of a piece of upkeep, or of a share of one.
func (r reporter) piece(message string, step config.Step, p lake.Piece, of result) {
	line := describePiece(p)
	attrs := append([]slog.Attr{slog.String("step", string(step)), slog.Bool("dryRun", p.DryRun)}, line.attrs...)
	if refusal, ok := errors.AsType[*sync.Refusal](of.err); ok {
		attrs = append(attrs, slog.String("cause", string(refusal.Cause)))
	}
	if p.DryRun {
		line.metrics = nil
	}
	r.result(message, of, append(attrs, warningsAttr(line.warnings)), line.metrics)
}

// result is what every line about work on a table has.
type result struct {
	url     string
	outcome lake.Outcome
	err     error
	took    time.Duration
}

func (r reporter) result(message string, of result, more []slog.Attr, measured []metrics.Metric) {
	o := of.outcome
	if o == lake.Failed && r.stopped() {
		o = lake.Unfinished
	}
	attrs := append([]slog.Attr{slog.String("location", of.url), slog.String("outcome", string(o))}, more...)
	if of.err != nil {
		attrs = append(attrs, slog.String("error", of.err.Error()))
	}
	level := slog.LevelInfo
	switch o {
	case lake.Failed:
		level = slog.LevelError
	case lake.Refused:
		level = slog.LevelWarn
	}
	always := []metrics.Metric{
		metrics.Duration(of.took), metrics.Refusals(o == lake.Refused), metrics.Failures(o == lake.Failed),
	}
	attrs = append(attrs, r.meter.Add(append(always, measured...)...))
	r.log.LogAttrs(context.Background(), level, message, attrs...)
}

func planAttrs(planned *plan.Plan) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("mode", string(planned.Mode)), optional("reason", planned.Reason),
		slog.Int64("previousVersion", planned.PreviousVersion), slog.Int64("version", planned.Version),
		slog.Int("partitions", len(planned.Partitions)), slog.Int("manifests", len(planned.Manifests)),
		slog.Int("copies", len(planned.Copies)),
		slog.Int64("copiedBytes", planned.CopiedBytes()),
	}
	if planned.Table != nil {
		attrs = append(attrs, slog.String("tableChange", string(planned.Table.Action)))
	}
	if planned.Refusal != nil {
		attrs = append(attrs, slog.String("cause", string(planned.Refusal.Cause)))
	}
	return append(attrs, warningsAttr(planned.Warnings))
}

func warningsAttr(warnings []string) slog.Attr {
	// CloudWatch takes no metrics from a line that it has to split.
	const most = 20
	if len(warnings) == 0 {
		return slog.Attr{}
	}
	if len(warnings) > most {
		warnings = append(warnings[:most:most], fmt.Sprintf("and %d more", len(warnings)-most))
	}
	return slog.Any("warnings", warnings)
}

// optional returns the empty attribute, which slog leaves out, for an empty value.
func optional(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, value)
}
