package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/deltasync/deltasync/internal/lake/metrics"
	"github.com/deltasync/deltasync/sync"
)

// reporter writes the log lines that carry metrics.
type reporter struct {
	log      *slog.Logger
	function string
}

// failure reports something that went wrong outside a sync.
func (r reporter) failure(message string, err error, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("error", err.Error()), metrics.Attr(r.function, metrics.Failures(true)))
	r.log.LogAttrs(context.Background(), slog.LevelError, message, attrs...)
}

// sync writes a sync's line. The target is as it was asked for; a plan knows better.
func (r reporter) sync(url string, target sync.Target, v verdict, plan *sync.Plan, err error, took time.Duration) {
	attrs := []slog.Attr{slog.String("location", url), slog.String("outcome", string(v))}
	measured := []metrics.Metric{metrics.Duration(took), metrics.Refusals(v == refused), metrics.Failures(v == failed)}
	if plan != nil {
		target = plan.Target
		attrs = append(attrs, planAttrs(plan)...)
		if v == synced && !plan.PendingSince.IsZero() {
			measured = append(measured, metrics.Lag(time.Since(plan.PendingSince)))
		}
	}
	attrs = append(attrs, optional("database", target.Database), optional("table", target.Table), optional("format", string(target.Format)))
	if err != nil {
		attrs = append(attrs, slog.String("error", err.Error()))
	}
	level := slog.LevelInfo
	switch v {
	case failed:
		level = slog.LevelError
	case refused:
		level = slog.LevelWarn
	}
	r.log.LogAttrs(context.Background(), level, "sync", append(attrs, metrics.Attr(r.function, measured...))...)
}

func planAttrs(plan *sync.Plan) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("mode", string(plan.Mode)), optional("reason", plan.Reason),
		slog.Int64("previousVersion", plan.PreviousVersion), slog.Int64("version", plan.Version),
		slog.Int("partitions", len(plan.Partitions)), slog.Int("manifests", len(plan.Manifests)), slog.Int("copies", len(plan.Copies)),
	}
	if plan.Table != nil {
		attrs = append(attrs, slog.String("tableChange", string(plan.Table.Action)))
	}
	if plan.Refusal != nil {
		attrs = append(attrs, slog.String("cause", string(plan.Refusal.Cause)))
	}
	if len(plan.Warnings) > 0 {
		attrs = append(attrs, slog.Any("warnings", plan.Warnings))
	}
	return attrs
}

// optional returns the empty attribute, which slog leaves out, for an empty value.
func optional(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, value)
}
