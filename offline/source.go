package offline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// open checks a source and finds its log dirs. It returns the number of workers too.
func (s Source) open(find finder, purpose findings.Purpose, onMatch func(Match)) (source walk.Source, workers int, err error) {
	if workers, err = scan.Workers(s.Workers); err != nil {
		return source, 0, err
	}
	if source.Meter, err = scan.NewMeter(s.MaxReadRate, s.OnProgress); err != nil {
		return source, 0, err
	}
	parts, err := s.parts(onMatch)
	if err != nil {
		return source, 0, err
	}
	if err := parts.Selector.CheckFormats(s.Schemas); err != nil {
		return source, 0, err
	}
	source.Run = scan.Run{Selector: parts.Selector, Schemas: s.Schemas, Report: findings.NewReport(purpose, parts.Listener)}
	source.Log = orDiscard(s.Logger)
	if source.Dirs, err = discover(find, s.DataDirs, s.BrokerConfigs, source.Log); err != nil {
		return source, 0, err
	}
	if !allWhole(source.Dirs) {
		source.Run.Report.AddOutOfSight(findings.RestOfLogDirs)
	}
	return source, workers, source.OfferSchemas()
}

// finder is [logdir.Discover] or [logdir.DiscoverForReading].
type finder func(roots, brokerConfigs []string) ([]*logdir.Dir, error)

func discover(find finder, roots, brokerConfigs []string, log *slog.Logger) ([]*logdir.Dir, error) {
	dirs, err := find(roots, brokerConfigs)
	for _, dir := range dirs {
		if !dir.Loose {
			log.Info("found a log dir", "path", dir.Path, "node", dir.NodeID)
		}
	}
	return dirs, err
}

func allWhole(dirs []*logdir.Dir) bool {
	return !slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return !d.Whole() })
}

func pathsOf(dirs []*logdir.Dir) []string {
	var paths []string
	for _, dir := range dirs {
		paths = append(paths, dir.AskedPaths()...)
	}
	return paths
}

func orDiscard(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return log
}

// read plans and walks a run that writes nothing. The chain may be nil. The plan is nil if planning failed.
func read(ctx context.Context, walker *walk.Walker, chain scan.Chain, newWorker func() scan.Visitor) (*walk.Plan, error) {
	walker.Source.Run.Selector.WatchPaths(chain)
	p, err := walker.Plan(ctx)
	if err == nil {
		err = walker.Walk(ctx, p, func() walk.Visitor { return walk.Reading(newWorker()) })
	}
	if errors.Is(err, context.Canceled) {
		return p, fmt.Errorf("%w; not everything was read", findings.Interrupted(err))
	}
	if err == nil {
		reportSelection(ctx, walker.Source, chain)
	}
	return p, err
}

// reportSelection ends a walk. A problem of the selection is no one file's, so it names the first log dir.
func reportSelection(ctx context.Context, source walk.Source, chain scan.Chain) {
	source.Run.ReportSelection(ctx, chain, source.Dirs[0].AskedPaths()[0], source.Log)
}

// extentOf sums up a plan, which is nil if planning failed.
func extentOf(source walk.Source, p *walk.Plan) Plan {
	extent := Plan{LogDirs: pathsOf(source.Dirs)}
	if p == nil {
		return extent
	}
	extent.BrokerRunning = p.BrokerRunning
	for _, partition := range p.Partitions {
		// The metadata log is searched unasked, and is none of the user's partitions.
		if topic := partition.Folder.Topic; topic != topicname.Metadata || source.Run.Selector.Names(topic) {
			extent.Partitions++
		}
	}
	extent.Segments = len(p.Files)
	for _, file := range p.Files {
		extent.Bytes += file.Listed.Size()
	}
	return extent
}

// end closes the report of a run that ended with err, which may be nil.
func end(source walk.Source, p *walk.Plan, err error) (findings.Result, Summary) {
	result := source.Run.Report.End(err)
	summary := summarize(result)
	summary.Plan = extentOf(source, p)
	return result, summary
}
