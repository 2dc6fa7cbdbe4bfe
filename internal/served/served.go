// Package served scans and dumps what a cluster serves to a consumer. It joins
// no group and writes nothing.
//
// The batches arrive as the brokers store them, and go through the code that
// reads segment files. So the matches are those of a disk, but for what no
// broker serves.
package served

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/internal/selection"
)

// DefaultLeaderWait outlasts the 9 s, or with ZooKeeper 18 s, that a dead broker keeps its partitions.
const DefaultLeaderWait = 20 * time.Second

// Source says which records a command reads, and how.
type Source struct {
	Cluster  kafka.Config
	Selector *selection.Selector
	// Schemas may be nil. It gains the topic _schemas, if the cluster shows that.
	Schemas *host.Schemas
	// PassOver, if set, names topics that are not read though the selection has them.
	PassOver func(topic string) bool

	// Workers is the number of partitions in progress at once; 0 picks it.
	Workers int
	// MaxReadRate bounds the bytes fetched in a second; 0 is no bound.
	MaxReadRate int64
	// LeaderWait is how long a partition may be out of reach before it is given up.
	LeaderWait time.Duration

	Listener findings.Listener
	// OnProgress hears the offsets passed and to be passed, one call at a time.
	OnProgress func(done, total int64)
	Logger     *slog.Logger
}

// Summary is the result of a run.
type Summary struct {
	Result findings.Result
	Extent Extent
	// Served has the bounds and counts of each partition.
	Served *receipt.Served
}

// Scan finds the selected records. If chain is not nil, only those that it would
// change or drop are matches. A receipt is written if its options have a path.
func Scan(ctx context.Context, source Source, chain scan.Chain, asked receipt.Options) (Summary, error) {
	r, err := newRun(source, findings.Search)
	if err != nil {
		return Summary{}, err
	}
	return r.withReceipt(asked, func() error {
		return r.read(ctx, chain, func() scan.Visitor { return scan.NewScanner(r.scan, chain) })
	})
}

// Dump hands over the selected records by topic, partition and offset.
func Dump(ctx context.Context, source Source, output scan.DumpOutput) (Summary, error) {
	r, err := newRun(source, findings.Show)
	if err != nil {
		return Summary{}, err
	}
	r.workers = 1 // one worker keeps the order
	err = r.read(ctx, nil, func() scan.Visitor { return scan.NewDumper(r.scan, output) })
	return r.end(err), err
}

// run is what the workers of one scan or dump share.
type run struct {
	source  Source
	scan    scan.Run
	log     *slog.Logger
	workers int
	meter   *scan.Meter
	fetched atomic.Int64 // bytes

	// These are set before the workers start.
	cluster *kafka.Cluster
	leaders *leaders
	plan    plan
}

func newRun(source Source, purpose findings.Purpose) (*run, error) {
	if source.LeaderWait < 0 {
		return nil, explain.Usagef("--leader-wait cannot be negative")
	}
	if err := source.Selector.CheckFormats(source.Schemas); err != nil {
		return nil, err
	}
	workers, err := scan.Workers(source.Workers)
	if err != nil {
		return nil, err
	}
	meter, err := scan.NewMeter(source.MaxReadRate, source.OnProgress)
	if err != nil {
		return nil, err
	}
	return &run{
		source: source, workers: workers, meter: meter, log: cmp.Or(source.Logger, slog.New(slog.DiscardHandler)),
		scan: scan.Run{Selector: source.Selector, Schemas: source.Schemas, Report: findings.NewReport(purpose, source.Listener)},
	}, nil
}

// read plans the run and reads its partitions. The chain may be nil.
func (r *run) read(ctx context.Context, chain scan.Chain, newVisitor func() scan.Visitor) error {
	r.scan.Selector.WatchPaths(chain)
	var err error
	r.cluster, err = kafka.Open(ctx, r.source.Cluster, r.log)
	if err == nil {
		defer r.cluster.Close()
		err = r.makePlan(ctx)
	}
	if err == nil {
		err = r.readPartitions(ctx, chain == nil, newVisitor)
	}
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w; not everything was read", findings.Interrupted(err))
	}
	if err == nil {
		r.scan.ReportSelection(ctx, chain, "", r.log)
	}
	return err
}

// readPartitions reads what the plan has. smallChunks is that of a [segment.Reader].
func (r *run) readPartitions(ctx context.Context, smallChunks bool, newVisitor func() scan.Visitor) error {
	var units []*findings.Unit
	var offsets int64
	for _, p := range r.plan.partitions {
		units = append(units, &p.unit)
		offsets += p.span()
	}
	r.meter.Add(0, offsets)
	releaseMatches := r.scan.Report.OrderMatches(units)
	defer releaseMatches()

	groups := groupSmall(r.plan.partitions)
	var gate segment.Gate
	var taken atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for range min(r.workers, len(groups)) {
		visitor := newVisitor()
		workers.Go(func() error {
			reader := r.newReader(&gate)
			defer reader.close()
			reader.segments.SmallChunks = smallChunks
			for i := taken.Add(1); i <= int64(len(groups)); i = taken.Add(1) {
				group := groups[i-1]
				for j, p := range group {
					if err := r.readPartition(ctx, reader, p, group[j+1:], visitor); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

func (r *run) readPartition(ctx context.Context, reader *reader, p *partition, later []*partition, visitor scan.Visitor) error {
	report := r.scan.Report
	err := reader.read(ctx, p, later, consumer{
		want: r.scan.Selector.WantsBatch,
		chunk: func(chunk *segment.Chunk) error {
			report.Decoded(&p.unit, chunk.Records[0].Offset, chunk.Records[len(chunk.Records)-1].Offset)
			return visitor.Visit(ctx, &p.unit, chunk)
		},
		fault:  func(f segment.Fault) { report.Fault(&p.unit, scan.FaultProblem(&p.unit, f)) },
		unread: func(u unread) { r.reportUnread(p, u) },
		passed: func(offsets int64) { r.meter.Add(offsets, 0) },
	})
	if err != nil {
		return err
	}
	if !p.excused {
		report.ReadToEnd(&p.unit)
	}
	report.EndMatches(&p.unit)
	return nil
}

// end closes the report of a run that ended with err.
func (r *run) end(err error) Summary {
	extent := r.plan.extent()
	extent.Bytes = r.fetched.Load()
	for _, what := range extent.outOfSight() {
		r.scan.Report.AddOutOfSight(what)
	}
	return Summary{Result: r.scan.Report.End(err), Extent: extent, Served: r.describeServed(extent)}
}
