// Package metrics makes a JSON log line carry CloudWatch metrics, in the
// embedded metric format. That costs no request.
package metrics

import (
	"log/slog"
	"strings"
	"time"
)

const (
	// Namespace holds all of our metrics.
	Namespace = "deltasync"
	// Dimension is the only one, since each of its values is a billed series.
	Dimension = "FunctionName"
)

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

type metadata struct {
	Timestamp         int64       `json:"Timestamp"`
	CloudWatchMetrics []directive `json:"CloudWatchMetrics"`
}

type directive struct {
	Namespace  string     `json:"Namespace"`
	Dimensions [][]string `json:"Dimensions"`
	Metrics    []Metric   `json:"Metrics"`
}

// Fields returns the values alone, which CloudWatch takes for no metrics.
func Fields(metrics ...Metric) []slog.Attr {
	var attrs []slog.Attr
	for _, m := range metrics {
		attrs = append(attrs, slog.Float64(m.Name, m.Value))
	}
	return attrs
}

// Attr returns the top-level fields that publish metrics for a function.
func Attr(function string, metrics ...Metric) slog.Attr {
	attrs := append(Fields(metrics...), slog.String(Dimension, function), slog.Any("_aws", metadata{
		Timestamp:         time.Now().UnixMilli(),
		CloudWatchMetrics: []directive{{Namespace: Namespace, Dimensions: [][]string{{Dimension}}, Metrics: metrics}},
	}))
	return slog.GroupAttrs("", attrs...)
}
