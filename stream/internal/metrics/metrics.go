// Package metrics shows a stream to Prometheus.
package metrics

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/task"
)

// Reading is a stream's numbers at one moment.
type Reading struct {
	// Lag has the partitions that this copy holds.
	Lag         kafka.Offsets
	Generations int
	Paused      bool
}

var (
	lag = prometheus.NewDesc("kmend_partition_lag",
		"Offsets between what is delivered and the input's last stable offset.", []string{"topic", "partition"}, nil)
	generations = prometheus.NewDesc("kmend_group_joins_total", "Times that this copy has joined its group.", nil, nil)
	paused      = prometheus.NewDesc("kmend_paused", "1 while the stream is paused.", nil, nil)
)

type collector func() Reading

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{lag, generations, paused} {
		out <- d
	}
}

func (read collector) Collect(out chan<- prometheus.Metric) {
	r := read()
	for p, n := range r.Lag {
		out <- prometheus.MustNewConstMetric(lag, prometheus.GaugeValue, float64(n), p.Topic, strconv.Itoa(int(p.ID)))
	}
	out <- prometheus.MustNewConstMetric(generations, prometheus.CounterValue, float64(r.Generations))
	var isPaused float64
	if r.Paused {
		isPaused = 1
	}
	out <- prometheus.MustNewConstMetric(paused, prometheus.GaugeValue, isPaused)
}

// outcomes has the label of each fate that a stream's record can have.
var outcomes = map[findings.Fate]string{
	findings.Unchanged:   "unchanged",
	findings.NotSelected: "unchanged",
	findings.Changed:     "changed",
	findings.Dropped:     "dropped",
	findings.Skipped:     "failed",
	findings.Left:        "failed",
	findings.LeftOut:     "left_out",
}

// Metrics are those of one stream. They are safe for concurrent use.
type Metrics struct {
	// Handler serves /metrics.
	Handler http.Handler

	records, restarts *prometheus.CounterVec
	latency           *prometheus.HistogramVec
}

// New returns a stream's metrics. leavesOut says that it runs with --only-selected.
func New(name string, steps []host.Step, leavesOut bool, read func() Reading) *Metrics {
	records := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "kmend_records_total", Help: "Records whose fate is settled, by outcome and by the last step that had a part in it.",
	}, []string{"outcome", "step"})
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "kmend_plugin_call_seconds", Help: "Time of one call to a plugin, with up to 4 MiB of records.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"step"})
	restarts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "kmend_plugin_restarts_total", Help: "Plugin processes that crashed or hung.",
	}, []string{"step"})
	// A series that starts at 1 hides its first event from rate().
	records.WithLabelValues(outcomes[findings.Unchanged], "")
	records.WithLabelValues(outcomes[findings.Left], "")
	if leavesOut {
		records.WithLabelValues(outcomes[findings.LeftOut], "")
	}
	for _, step := range steps {
		label := task.StepName(step)
		latency.WithLabelValues(label)
		restarts.WithLabelValues(label)
		for _, fate := range []findings.Fate{findings.Changed, findings.Dropped, findings.Left} {
			records.WithLabelValues(outcomes[fate], label)
		}
	}
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"stream": name}, registry).MustRegister(
		records, latency, restarts, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "kmend"}), collector(read))
	return &Metrics{Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), records: records, restarts: restarts, latency: latency}
}

// CountRecords adds settled records.
func (m *Metrics) CountRecords(tally task.Tally) {
	for class, n := range tally {
		m.records.WithLabelValues(outcomes[class.Fate], class.Step).Add(float64(n))
	}
}

// ObserveCall notes a call to a plugin.
func (m *Metrics) ObserveCall(call host.Call) {
	label := task.StepName(call.Step)
	m.latency.WithLabelValues(label).Observe(call.Took.Seconds())
	if call.Restart {
		m.restarts.WithLabelValues(label).Inc()
	}
}
