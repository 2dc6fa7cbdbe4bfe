// Package stream mends records in flight: it reads topics as a consumer group,
// runs a chain of plugins over the records and writes them to other topics, at
// least once and in order.
package stream

import (
	"context"
	"errors"
	"log/slog"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
)

// Options describe a stream.
type Options struct {
	// Config holds the stream's keys, such as bootstrap.servers, topics and
	// output.topic. The chain's keys may be among them.
	Config host.Config
	// Client holds a Java client's properties, such as security.protocol. Config wins over it.
	Client host.Config
	// Group, if set, is the consumer group in place of kmend-<name>.
	Group string
	// Merge lets several inputs share an output.
	Merge bool
	// UntilEnd stops the stream once its group has reached the end offsets seen at the start.
	UntilEnd bool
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
	return settings.Parse(settings.Input{Config: o.Config, Client: o.Client, Group: o.Group})
}

// Summary says what one run did. A record that was read again after a
// rebalance counts again.
type Summary struct {
	// Group is the consumer group, or empty if the stream never started.
	Group string
	// Read is the sum of Written, Dropped and Failed. Changed is a part of Written.
	Read, Written, Changed, Dropped, Failed int64
	// ReachedEnd says that the end that [Options.UntilEnd] asks for is committed.
	ReachedEnd bool
}

// Problem is a record that the stream could not get past.
type Problem struct {
	// Reason is a stable code: plugin_failed, bad_route, output_rejected or offset_out_of_range.
	Reason, Message string
	Topic           string
	Partition       int32
	Offset          int64
}

// Run streams until ctx ends, the end is reached, or something fails. Each way,
// it first delivers what it was mending and commits what was acknowledged. The
// end of ctx is no error if that succeeds. The summary is valid even with an error.
func Run(ctx context.Context, o Options) (Summary, error) {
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
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	r := &runner{settings: s, timing: timing, chain: o.Chain, log: o.Logger, onProblem: o.OnProblem}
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
	r.outputs = r.newOutputs(o.Merge)
	if err := r.prepare(ctx, o.UntilEnd); err != nil {
		return Summary{}, unlessStopped(ctx, err)
	}
	err = r.run(ctx)
	return r.summary(), err
}

// unlessStopped hides an error that only says that ctx has ended.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
