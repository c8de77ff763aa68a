// Package metrics defines what a worker measures, whatever publishes that.
package metrics

import (
	"log/slog"
	"strings"
	"time"
)

// Namespace holds all of our metrics.
const Namespace = "deltasync"

// Meter publishes measurements. It returns the fields for the line of log that they belong to.
type Meter interface {
	// Add takes what some work did, and how long that took.
	Add(metrics ...Metric) slog.Attr
	// Set takes the state of the tables under a folder, in place of all that was known of it.
	Set(folder string, metrics ...Metric) slog.Attr
}

// Metric is one measurement.
type Metric struct {
	Name  string  `json:"Name"`
	Unit  string  `json:"Unit"`
	Value float64 `json:"-"`
}

// Lag is the time from a commit until it was published.
func Lag(d time.Duration) Metric {
	return Metric{"Lag", "Seconds", max(d, 0).Round(time.Millisecond).Seconds()}
}

// Duration is the time that a sync took.
func Duration(d time.Duration) Metric {
	return Metric{"Duration", "Milliseconds", float64(d.Milliseconds())}
}

// Refusals counts a sync that found its table refused.
func Refusals(refused bool) Metric { return count("Refusals", refused) }

// Failures counts something that went wrong.
func Failures(failed bool) Metric { return count("Failures", failed) }

var (
	// Event counts a sync that a commit's event asked for.
	Event = count("Events", true)
	// MissedEvent counts a sync that found a commit whose event never came.
	MissedEvent = count("MissedEvents", true)
)

// HealthyTables counts the Delta tables in which a check found no problem.
func HealthyTables(n int) Metric { return Metric{"HealthyTables", "Count", float64(n)} }

// UnhealthyTables counts the others.
func UnhealthyTables(n int) Metric { return Metric{"UnhealthyTables", "Count", float64(n)} }

// TablesThatAre counts the tables with one kind of problem. For "not published" it is named TablesNotPublished.
func TablesThatAre(cause string, n int) Metric {
	name := "Tables"
	for word := range strings.FieldsSeq(cause) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return Metric{name, "Count", float64(n)}
}

// FilesCompacted counts the files that optimize has replaced.
func FilesCompacted(files int) Metric { return Metric{"FilesCompacted", "Count", float64(files)} }

// BytesFreed is the size of the data and log files that upkeep has deleted.
func BytesFreed(bytes int64) Metric { return Metric{"BytesFreed", "Bytes", float64(bytes)} }

func count(name string, happened bool) Metric {
	if happened {
		return Metric{name, "Count", 1}
	}
	return Metric{name, "Count", 0}
}

// Fields returns the values alone, as fields of a line of log.
func Fields(metrics ...Metric) slog.Attr {
	var attrs []slog.Attr
	for _, m := range metrics {
		attrs = append(attrs, slog.Float64(m.Name, m.Value))
	}
	return slog.GroupAttrs("", attrs...)
}
