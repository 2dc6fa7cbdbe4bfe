package offline

import (
	"log/slog"
	"slices"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// run is what the commands that read records share: open it, plan, then walk.
type run struct {
	log      *slog.Logger
	dirs     []*logdir.Dir
	selector *selector
	schemas  *host.Schemas
	report   *report
	meter    *meter
	workers  int

	// A command sets these before it plans.

	// readOnly says that the broker's lock is not held, so a broker may be changing the files.
	readOnly bool
	// control has control batches visited too.
	control bool
	// chainless says that no chunk has to travel to a plugin.
	chainless bool
	// admit, if set, can keep a selected topic out of the plan.
	admit func(topic string) bool
	// thorough makes a problem of a file that may hold records but is none of Kafka's.
	thorough bool
	// ceilings, if set, has the last offset to read of some partitions.
	ceilings map[logdir.TopicPartition]int64
}

// openRun checks the source and finds its log dirs.
func openRun(s Source) (*run, error) {
	if s.Workers < 0 || s.Workers > maxWorkers {
		return nil, explain.Usagef("--workers must be from 1 to %d", maxWorkers)
	}
	if s.MaxReadRate < 0 {
		return nil, explain.Usagef("--max-read-rate cannot be negative")
	}
	r := &run{log: orDiscard(s.Logger), report: newReport(s.OnProblem), meter: newMeter(s.MaxReadRate, s.OnProgress), workers: s.Workers, schemas: s.Schemas}
	var err error
	if r.selector, err = newSelector(s.Selection); err != nil {
		return nil, err
	}
	r.thorough = r.selector.byContent()
	r.dirs, r.report.summary.LogDirs, err = discover(s.DataDirs, s.BrokerConfigs, r.log)
	if err == nil && r.schemas != nil {
		err = r.offerSchemas()
	}
	return r, err
}

// silent returns a run like r that logs and reports to nobody.
func (r *run) silent() *run {
	twin := *r
	twin.log, twin.report = orDiscard(nil), newReport(nil)
	return &twin
}

// brokerRunning may only be asked without the locks, which would answer for themselves.
func (r *run) brokerRunning() bool {
	return r.readOnly && slices.ContainsFunc(r.dirs, (*logdir.Dir).InUse)
}

func discover(roots, brokerConfigs []string, log *slog.Logger) (dirs []*logdir.Dir, paths []string, err error) {
	if dirs, err = logdir.Discover(roots, brokerConfigs); err != nil {
		return nil, nil, err
	}
	for _, dir := range dirs {
		log.Info("found a log dir", "path", dir.Path, "node", dir.NodeID)
		paths = append(paths, dir.Path)
	}
	return dirs, paths, nil
}

func orDiscard(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return log
}
