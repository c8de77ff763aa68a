// Package prom publishes metrics to Prometheus. It stands apart so that the Lambda does not link the client.
package prom

import (
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/deltasync/deltasync/internal/worker/metrics"
)

// Registry gives a metric its Prometheus form when it is first measured. No label names a table.
type Registry struct {
	registry *prometheus.Registry

	mutex      sync.Mutex
	counters   map[string]*prometheus.CounterVec
	histograms map[string]*prometheus.HistogramVec
	gauges     map[string]*prometheus.GaugeVec
}

// New returns a registry that also has the Go runtime's and the process's metrics.
func New() *Registry {
	r := &Registry{
		registry:   prometheus.NewRegistry(),
		counters:   map[string]*prometheus.CounterVec{},
		histograms: map[string]*prometheus.HistogramVec{},
		gauges:     map[string]*prometheus.GaugeVec{},
	}
	r.registry.MustRegister(collectors.NewGoCollector())
	r.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Handler answers a scrape.
func (r *Registry) Handler() http.Handler {
	return promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{})
}

// Meter returns the meter of one kind of work. The counters that are given start at zero, since
// Prometheus sees no increase in a counter that first appears at one.
func (r *Registry) Meter(work string, start ...metrics.Metric) metrics.Meter {
	m := meter{r, work}
	for _, metric := range start {
		metric.Value = 0
		m.Add(metric)
	}
	return m
}

// Forget drops the state of a folder that is no longer served.
func (r *Registry) Forget(folder string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, gauge := range r.gauges {
		gauge.DeleteLabelValues(label(folder))
	}
}

type meter struct {
	*Registry
	work string
}

func (m meter) Add(measured ...metrics.Metric) slog.Attr {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, metric := range measured {
		switch metric.Unit {
		case "Seconds":
			m.histogram(metric).Observe(metric.Value)
		case "Milliseconds":
			m.histogram(metric).Observe(metric.Value / 1000)
		default:
			m.counter(metric).Add(metric.Value)
		}
	}
	return metrics.Fields(measured...)
}

func (m meter) Set(folder string, measured ...metrics.Metric) slog.Attr {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	values := map[string]float64{}
	for _, metric := range measured {
		values[metric.Name] = metric.Value
		if m.gauges[metric.Name] == nil {
			options := prometheus.GaugeOpts(describe(metric, ""))
			m.gauges[metric.Name] = promauto.With(m.registry).NewGaugeVec(options, []string{"folder"})
		}
	}
	for name, gauge := range m.gauges {
		gauge.WithLabelValues(label(folder)).Set(values[name])
	}
	return metrics.Fields(measured...)
}

func (m meter) counter(metric metrics.Metric) prometheus.Counter {
	if m.counters[metric.Name] == nil {
		options := prometheus.CounterOpts(describe(metric, "_total"))
		m.counters[metric.Name] = promauto.With(m.registry).NewCounterVec(options, []string{"work"})
	}
	return m.counters[metric.Name].WithLabelValues(m.work)
}

func (m meter) histogram(metric metrics.Metric) prometheus.Observer {
	if m.histograms[metric.Name] == nil {
		about := describe(metric, "_seconds")
		seconds := []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600}
		options := prometheus.HistogramOpts{Name: about.Name, Help: about.Help, Buckets: seconds}
		m.histograms[metric.Name] = promauto.With(m.registry).NewHistogramVec(options, []string{"work"})
	}
	return m.histograms[metric.Name].WithLabelValues(m.work)
}

// describe names FilesCompacted deltasync_files_compacted.
func describe(metric metrics.Metric, suffix string) prometheus.Opts {
	words := regexp.MustCompile(`[A-Z][a-z0-9]*`).FindAllString(metric.Name, -1)
	return prometheus.Opts{
		Name: metrics.Namespace + "_" + strings.ToLower(strings.Join(words, "_")) + suffix,
		Help: "What deltasync's log and manual call " + metric.Name + ".",
	}
}

// label makes text of a path, which need not be.
func label(folder string) string { return strings.ToValidUTF8(folder, "?") }
