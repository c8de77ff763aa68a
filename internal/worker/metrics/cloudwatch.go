package metrics

import (
	"log/slog"
	"time"
)

// Dimension is CloudWatch's only one, since each of its values is a billed series.
const Dimension = "FunctionName"

// CloudWatch is a Meter that has the line of log carry the metrics, in the embedded
// metric format. That costs no request.
type CloudWatch struct{ Function string }

type metadata struct {
	Timestamp         int64       `json:"Timestamp"`
	CloudWatchMetrics []directive `json:"CloudWatchMetrics"`
}

type directive struct {
	Namespace  string     `json:"Namespace"`
	Dimensions [][]string `json:"Dimensions"`
	Metrics    []Metric   `json:"Metrics"`
}

// Add implements Meter.
func (c CloudWatch) Add(metrics ...Metric) slog.Attr {
	return slog.GroupAttrs("", Fields(metrics...), slog.String(Dimension, c.Function), slog.Any("_aws", metadata{
		Timestamp:         time.Now().UnixMilli(),
		CloudWatchMetrics: []directive{{Namespace: Namespace, Dimensions: [][]string{{Dimension}}, Metrics: metrics}},
	}))
}

// Set implements Meter. CloudWatch leaves it to the reader whether values add up.
func (c CloudWatch) Set(_ string, metrics ...Metric) slog.Attr { return c.Add(metrics...) }
