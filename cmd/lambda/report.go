package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/lake/metrics"
	"github.com/deltasync/deltasync/sync"
)

// outcome is the field of that name in a sync's log line.
type outcome string

const (
	synced     outcome = "synced"
	unchanged  outcome = "unchanged"
	refused    outcome = "refused"
	absent     outcome = "absent"
	busy       outcome = "busy"
	unfinished outcome = "unfinished"
	failed     outcome = "failed"
)

func outcomeOf(plan *sync.Plan, err error) outcome {
	var refusal *sync.Refusal
	switch {
	case err == nil && plan.Empty() && plan.Version == plan.PreviousVersion:
		return unchanged
	case err == nil:
		return synced
	case errors.As(err, &refusal):
		return refused
	case errors.Is(err, deltalog.ErrNotATable), awserr.Code(err) == "NoSuchBucket":
		return absent
	case errors.Is(err, sync.ErrBusy):
		return busy
	case errors.Is(err, sync.ErrUnfinished):
		return unfinished
	}
	return failed
}

// reporter writes the log lines that carry metrics.
type reporter struct {
	log      *slog.Logger
	function string
}

func (h *handler) reporter(ctx context.Context) reporter {
	r := reporter{log: h.log, function: cmp.Or(h.getenv("AWS_LAMBDA_FUNCTION_NAME"), "deltasync")}
	if invoked, ok := lambdacontext.FromContext(ctx); ok {
		r.log = r.log.With("requestId", invoked.AwsRequestID)
	}
	return r
}

// failure reports something that went wrong outside a sync.
func (r reporter) failure(message string, err error, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("error", err.Error()), metrics.Attr(r.function, metrics.Failures(true)))
	r.log.LogAttrs(context.Background(), slog.LevelError, message, attrs...)
}

// sync writes a sync's line. The target is as it was asked for; a plan knows better.
func (r reporter) sync(url string, target sync.Target, o outcome, plan *sync.Plan, err error, took time.Duration) {
	attrs := []slog.Attr{slog.String("location", url), slog.String("outcome", string(o))}
	measured := []metrics.Metric{metrics.Duration(took), metrics.Refusals(o == refused), metrics.Failures(o == failed)}
	if plan != nil {
		target = plan.Target
		attrs = append(attrs, planAttrs(plan)...)
		if o == synced && !plan.PendingSince.IsZero() {
			measured = append(measured, metrics.Lag(time.Since(plan.PendingSince)))
		}
	}
	attrs = append(attrs, optional("database", target.Database), optional("table", target.Table),
		optional("format", string(target.Format)))
	if err != nil {
		attrs = append(attrs, slog.String("error", err.Error()))
	}
	level := slog.LevelInfo
	switch o {
	case failed:
		level = slog.LevelError
	case refused:
		level = slog.LevelWarn
	}
	attrs = append(attrs, metrics.Attr(r.function, measured...))
	r.log.LogAttrs(context.Background(), level, "sync", attrs...)
}

func planAttrs(plan *sync.Plan) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("mode", string(plan.Mode)), optional("reason", plan.Reason),
		slog.Int64("previousVersion", plan.PreviousVersion), slog.Int64("version", plan.Version),
		slog.Int("partitions", len(plan.Partitions)), slog.Int("manifests", len(plan.Manifests)),
		slog.Int("copies", len(plan.Copies)),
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
