package stream

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/admin"
	"github.com/kmend/kmend/stream/internal/metrics"
)

// Monitoring is for those who watch a stream.
type Monitoring struct {
	// Version and Commit are the program's, for the admin routes.
	Version, Commit string
	// Level, if set, is that of [Options.Logger]; the admin routes change it.
	Level *slog.LevelVar
	// OnStatus, if set, is called about once a second.
	OnStatus func(Status)
}

// Status is a running stream's progress.
type Status struct {
	Summary
	// Partitions counts those that this copy holds, and Lag the offsets still to go in them.
	Partitions int
	Lag        int64
	Paused     bool
}

// monitor shows a stream's state, and lets an operator pause it.
type monitor struct {
	Monitoring
	runner  *runner
	stop    func()
	metrics *metrics.Metrics // nil unless the stream listens

	mu          sync.Mutex
	state       admin.State
	resumed     chan struct{} // closed when a pause ends
	generations int
	held        []kafka.Partition
	// positions are those delivered, and ends those last seen.
	positions, ends kafka.Offsets
}

// startMonitor runs before r has reached Kafka.
func startMonitor(r *runner, options Monitoring) (m *monitor, err error) {
	m = &monitor{Monitoring: options, runner: r, stop: func() {}}
	s := r.settings
	if s.Listen.Addr == "" {
		return m, nil
	}
	level := options.Level
	if level == nil {
		level = new(slog.LevelVar)
	}
	loggers := admin.NewLoggers(level)
	for i, step := range r.chain.Steps() {
		loggers.Add(step.Plugin, r.chain.OtherNames(i), level.Level(), func(l slog.Level) { r.chain.SetLogLevel(i, l) })
	}
	m.metrics = metrics.New(s.Name, r.chain.Steps(), s.Selection.Only, m.reading)
	r.chain.Observe(m.metrics.ObserveCall)
	config := map[string]string{"name": s.Name, "connector.class": "kmend", "output.topic": string(s.Output), "topics": strings.Join(s.Inputs.Names, ",")}
	if s.Inputs.Pattern != nil {
		delete(config, "topics")
		config["topics.regex"] = s.Inputs.String()
	}
	m.stop, err = admin.Serve(admin.Options{
		Addr: s.Listen.Addr, Password: s.Listen.Password, Name: s.Name, Version: options.Version, Commit: options.Commit,
		Config: config, Stream: m, Loggers: loggers, Metrics: m.metrics.Handler, Log: r.log,
	})
	return m, err
}

func (m *monitor) started(clusterID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Started, m.state.ClusterID = true, clusterID
}

func (m *monitor) State() admin.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

func (m *monitor) SetPaused(paused bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch was := m.state.Paused; {
	case paused && !was:
		m.resumed = make(chan struct{})
		m.runner.log.Info("paused; this copy keeps its partitions")
	case !paused && was:
		close(m.resumed)
		m.runner.log.Info("resumed")
	}
	m.state.Paused = paused
}

// gate waits while the stream is paused, and returns false if ctx ends first.
func (m *monitor) gate(ctx context.Context) bool {
	m.mu.Lock()
	paused, resumed := m.state.Paused, m.resumed
	m.mu.Unlock()
	if !paused {
		return true
	}
	select {
	case <-resumed:
		return true
	case <-ctx.Done():
		return false
	}
}

// watch shows a generation's partitions until ctx ends.
func (m *monitor) watch(ctx context.Context, partitions []kafka.Partition, tasks int) (wait func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.generations++
	m.held, m.state.Tasks, m.positions, m.ends = partitions, tasks, kafka.Offsets{}, nil
	var watchers sync.WaitGroup
	if m.OnStatus != nil || m.runner.settings.Listen.Addr != "" {
		watchers.Go(func() { m.followEnds(ctx, partitions) })
	}
	if m.OnStatus != nil {
		watchers.Go(func() {
			for kafka.Sleep(ctx, m.runner.timing.status) == nil {
				m.OnStatus(m.status())
			}
		})
	}
	return func() {
		watchers.Wait()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.held, m.state.Tasks, m.ends = nil, 0, nil
	}
}

// followEnds asks the brokers itself, so that lag grows also while nothing is fetched.
func (m *monitor) followEnds(ctx context.Context, partitions []kafka.Partition) {
	source := m.runner.source
	for {
		m.mu.Lock()
		unplaced := slices.DeleteFunc(slices.Clone(partitions), func(p kafka.Partition) bool { _, ok := m.positions[p]; return ok })
		m.mu.Unlock()
		starts, startErr := source.ListOffsets(ctx, unplaced, kafka.Start)
		if ends, err := source.ListOffsets(ctx, partitions, kafka.StableEnd); err == nil && startErr == nil {
			m.mu.Lock()
			m.ends = ends
			maps.Copy(starts, m.positions)
			m.positions = starts
			m.mu.Unlock()
		}
		if kafka.Sleep(ctx, m.runner.timing.status) != nil {
			return
		}
	}
}

// Mark is as [task.Progress].
func (m *monitor) Mark(p kafka.Partition, next int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.positions[p] = next
}

func (m *monitor) reading() metrics.Reading {
	r := metrics.Reading{Lag: kafka.Offsets{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	r.Generations, r.Paused = m.generations, m.state.Paused
	for p, end := range m.ends {
		r.Lag[p] = max(0, end-m.positions[p])
	}
	return r
}

func (m *monitor) status() Status {
	r := m.reading()
	s := Status{Summary: summarize(m.runner.report.Facts(findings.Finished)), Paused: r.Paused}
	for _, lag := range r.Lag {
		s.Lag += lag
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.Partitions = len(m.held)
	return s
}
