// Package metrics shows a stream to Prometheus.
package metrics

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/task"
)

// Reading is a stream's numbers at one moment.
type Reading struct {
	Records task.Tally
	// Lag has the partitions that this copy holds.
	Lag         kafka.Offsets
	Generations int
	Paused      bool
}

var (
	records = prometheus.NewDesc("kmend_records_total",
		"Records whose fate is settled, by outcome and by the last step that had a part in it.", []string{"outcome", "step"}, nil)
	lag = prometheus.NewDesc("kmend_partition_lag",
		"Offsets between what is delivered and the input's last stable offset.", []string{"topic", "partition"}, nil)
	generations = prometheus.NewDesc("kmend_group_joins_total", "Times that this copy has joined its group.", nil, nil)
	paused      = prometheus.NewDesc("kmend_paused", "1 while the stream is paused.", nil, nil)
)

type collector func() Reading

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{records, lag, generations, paused} {
		out <- d
	}
}

func (read collector) Collect(out chan<- prometheus.Metric) {
	r := read()
	for fate, n := range r.Records {
		out <- prometheus.MustNewConstMetric(records, prometheus.CounterValue, float64(n), fate.Outcome, fate.Step)
	}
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

// New returns the handler of /metrics, and the function that hears of plugin calls.
func New(name string, steps []host.Step, read func() Reading) (http.Handler, func(host.Call)) {
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "kmend_plugin_call_seconds", Help: "Time of one call to a plugin, with up to 4 MiB of records.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"step"})
	restarts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "kmend_plugin_restarts_total", Help: "Plugin processes that crashed or hung.",
	}, []string{"step"})
	// A series that starts at 1 hides its first event from rate().
	zeros := []task.Fate{{Outcome: task.Unchanged}, {Outcome: task.Failed}}
	for _, step := range steps {
		label := task.StepName(step)
		latency.WithLabelValues(label)
		restarts.WithLabelValues(label)
		for _, outcome := range []string{task.Changed, task.Dropped, task.Failed} {
			zeros = append(zeros, task.Fate{Outcome: outcome, Step: label})
		}
	}
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"stream": name}, registry).MustRegister(
		latency, restarts, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "kmend"}),
		collector(func() Reading {
			r := read()
			for _, fate := range zeros {
				r.Records[fate] += 0
			}
			return r
		}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), func(call host.Call) {
		label := task.StepName(call.Step)
		if latency.WithLabelValues(label).Observe(call.Took.Seconds()); call.Restart {
			restarts.WithLabelValues(label).Inc()
		}
	}
}
