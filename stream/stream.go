// Package stream mends records in flight: it reads topics as a consumer group,
// runs a chain of plugins over the records and writes them to other topics, in
// order, at least once or exactly once.
package stream

import (
	"context"
	"errors"
	"log/slog"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/task"
)

// Options describe a stream.
type Options struct {
	// Config holds the stream's keys, such as bootstrap.servers, topics and
	// output.topic. The chain's keys may be among them.
	Config host.Config
	// Client holds a Java client's properties, such as security.protocol. Config wins over it.
	Client host.Config
	// Sink, if not nil, is the file of a sink connector to stand in front of. It
	// gives the name, topics, credentials and StartGroup that nothing else does.
	Sink host.Config
	// OnSinkSettings, if set, hears how to change that sink, once the outputs are ready.
	OnSinkSettings func(SinkSettings)
	// StartGroup, if set, has the offsets to start at where the stream's group has none.
	StartGroup string
	// FromBeginning starts at the earliest offsets there, whatever Sink says.
	FromBeginning bool
	// Group, if set, is the consumer group in place of kmend-<name>.
	Group string
	// Merge lets several inputs share an output.
	Merge bool
	// UntilEnd stops the stream once its group has reached the end offsets seen at the start.
	UntilEnd bool
	// DryRun reads what a real run would, up to the end offsets seen at the start.
	// It joins no group, and creates, writes and commits nothing.
	DryRun bool
	// OnMatch, if set, hears what a dry run would change. Calls do not overlap.
	OnMatch func(Match)
	// Chain stays the caller's to close.
	Chain Chain
	// OnProblem, if set, hears of each failed record. Calls do not overlap.
	OnProblem func(Problem)
	// Monitoring is for those who watch the stream.
	Monitoring Monitoring
	// Logger may be nil.
	Logger *slog.Logger
}

// Check reports every missing or wrong setting, without Kafka or the chain.
func (o Options) Check() error {
	_, err := o.settings()
	return err
}

func (o Options) settings() (settings.Settings, error) {
	return settings.Parse(settings.Input{
		Config: o.Config, Client: o.Client, Sink: o.Sink,
		Group: o.Group, StartGroup: o.StartGroup, FromBeginning: o.FromBeginning, DryRun: o.DryRun,
	})
}

// Summary says what one run did. At least once, a record that was read again
// after a rebalance counts again.
type Summary struct {
	// Group is the consumer group, or empty if the stream never started.
	Group string
	// Read is the sum of Written, Dropped and Failed. Changed is a part of Written.
	// After a dry run, Written is 0 and the others are what a real run would count.
	Read, Written, Changed, Dropped, Failed int64
	// ReachedEnd says that the end that [Options.UntilEnd] asks for is committed.
	ReachedEnd bool
}

func summarize(t task.Tally) Summary {
	s := Summary{Changed: t.Of(task.Changed), Dropped: t.Of(task.Dropped), Failed: t.Of(task.Failed)}
	s.Written = t.Of(task.Unchanged) + s.Changed
	s.Read = s.Written + s.Dropped + s.Failed
	return s
}

// Run streams until ctx ends, the end is reached, or something fails. Each way,
// it first delivers what it was mending and commits what was acknowledged. The
// end of ctx is no error if that succeeds. The summary is valid even with an error.
func Run(ctx context.Context, o Options) (Summary, error) {
	defer slackenHeap()()
	return runWith(ctx, o, defaultTiming)
}

func runWith(ctx context.Context, o Options, timing timing) (Summary, error) {
	s, err := o.settings()
	if err != nil {
		return Summary{}, err
	}
	if o.Chain == nil {
		return Summary{}, errors.New("stream: Options.Chain is nil")
	}
	if s.RegisterSchemas && !o.Chain.Schemas().HasRegistry() {
		return Summary{}, explain.Usagef("--register-schemas needs a registry; give --schema-registry or value.converter.schema.registry.url")
	}
	s.RegisterSchemas = s.RegisterSchemas && !o.DryRun
	r := &runner{settings: s, timing: timing, chain: o.Chain, log: orDiscard(o.Logger)}
	r.problems = &problems{errors: s.Errors, log: r.log, onProblem: o.OnProblem}
	for _, notice := range s.Notices {
		r.log.Warn(notice)
	}
	if r.monitor, err = startMonitor(r, o.Monitoring); err != nil {
		return Summary{}, err
	}
	defer r.monitor.stop()
	if r.source, r.target, err = connect(ctx, s, r.log); err != nil {
		return Summary{}, unlessStopped(ctx, err)
	}
	defer r.source.Close()
	defer r.target.Close()
	r.source.GoneAfter, r.target.GoneAfter = timing.gone, timing.gone
	r.group = group.New(r.source, s.Group)
	r.outputs = r.newOutputs(o)
	if err := r.prepare(ctx, o); err != nil {
		return Summary{}, unlessStopped(ctx, err)
	}
	r.monitor.started(r.source.ID)
	if o.DryRun {
		r.problems.log = orDiscard(nil) // its failures are results, and not events
		err = r.dryRun(ctx, o.OnMatch)
	} else {
		r.problems.announce()
		err = r.run(ctx)
	}
	summary := summarize(r.counts.Tally())
	if summary.Group, summary.ReachedEnd = s.Group.ID, r.reachedEnd; o.DryRun {
		summary.Written = 0
	}
	return summary, err
}

func orDiscard(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return log
}

// unlessStopped hides an error that only says that ctx has ended.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
