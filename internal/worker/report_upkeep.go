package worker

import (
	"log/slog"
	"strings"

	"github.com/deltasync/deltasync/internal/clip"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/maintain"
)

// pieceLine is what the log says of a piece of upkeep.
type pieceLine struct {
	attrs    []slog.Attr
	metrics  []metrics.Metric
	warnings []string
}

func describePiece(p lake.Piece) (line pieceLine) {
	switch {
	case p.Optimize != nil:
		line.addOptimize(p.Optimize)
	case p.Checkpoint != nil:
		line.addCheckpoint(p.Checkpoint)
	case p.Vacuum != nil:
		line.addVacuum(p.Vacuum)
	}
	return line
}

func (l *pieceLine) addOptimize(r *maintain.OptimizeResult) {
	l.attrs = []slog.Attr{
		slog.Int64("version", r.Version), slog.Int("filesRemaining", r.Remaining),
		slog.Int("filesRemoved", r.Removed.Count), slog.Int("filesAdded", r.Added.Count),
		slog.Int64("bytesAdded", r.Added.Bytes), slog.Int("vectorsPurged", r.VectorsPurged),
		slog.Int("filesBefore", r.Before.Files), slog.Int64("bytesBefore", r.Before.Bytes),
		slog.Int("filesAfter", r.After.Files), slog.Int64("bytesAfter", r.After.Bytes),
	}
	if r.Copies {
		l.attrs = append(l.attrs, slog.Bool("copies", true))
	}
	l.metrics = []metrics.Metric{metrics.FilesCompacted(r.Removed.Count)}
	l.warnings = r.Warnings
	for _, skipped := range r.Skipped {
		l.warnings = append(l.warnings, skipped.Path+": "+skipped.Reason)
	}
}

func (l *pieceLine) addCheckpoint(r *maintain.CheckpointResult) {
	l.warnings = r.Warnings
	l.attrs = []slog.Attr{slog.Int64("version", r.Version), slog.Bool("written", r.Written)}
	if r.Cleanup != nil {
		l.addDeleted(r.Cleanup.Deleted)
		l.attrs = append(l.attrs, optional("reason", r.Cleanup.HeldBy))
	}
}

func (l *pieceLine) addVacuum(r *maintain.VacuumResult) {
	l.warnings = r.Warnings
	var readers []string
	for _, reader := range r.SparedFor {
		readers = append(readers, string(reader.Kind)+" "+reader.Name)
	}
	l.attrs = []slog.Attr{
		slog.Int64("version", r.Version), slog.Int("filesLeft", r.Left.Count),
		optional("sparedFor", clip.Text(strings.Join(readers, ", "))),
	}
	l.addDeleted(r.Deleted)
}

func (l *pieceLine) addDeleted(files maintain.Files) {
	l.attrs = append(l.attrs, slog.Int("filesDeleted", files.Count), slog.Int64("bytesDeleted", files.Bytes))
	l.metrics = append(l.metrics, metrics.BytesFreed(files.Bytes))
}
