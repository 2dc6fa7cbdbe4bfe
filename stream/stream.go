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
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/wiring"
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

	slot //nolint:unused // package wiring reaches it through a promoted method
}

// Check reports every missing or wrong setting, without Kafka or the chain.
func (o Options) Check() error {
	parts, err := o.parts()
	if err != nil {
		return err
	}
	if parts.Redrive != nil {
		_, err = o.redriveSettings(parts)
		return err
	}
	_, err = o.settings(parts)
	return err
}

func (o Options) settings(parts wiring.Parts) (settings.Settings, error) {
	return settings.Parse(settings.Input{
		Config: o.Config, Client: o.Client, Sink: o.Sink,
		Group: o.Group, StartGroup: o.StartGroup, FromBeginning: o.FromBeginning, DryRun: o.DryRun,
		Selection: settings.Selection{Selector: parts.Selector, Only: parts.OnlySelected},
	})
}

// Run streams until ctx ends, the end is reached, or something fails. Each way,
// it first delivers what it was mending and commits what was acknowledged. The
// end of ctx is no error if that succeeds. The summary is valid even with an error.
func Run(ctx context.Context, o Options) (Summary, error) {
	return runWith(ctx, o, defaultTiming)
}

func runWith(ctx context.Context, o Options, timing timing) (Summary, error) {
	parts, err := o.parts()
	if err != nil {
		return Summary{}, err
	}
	if parts.Purge != nil {
		return Summary{}, o.purge(ctx, parts)
	}
	if parts.Redrive != nil {
		return o.redrive(ctx, parts, timing)
	}
	s, err := o.settings(parts)
	if err != nil {
		return Summary{}, err
	}
	r := &runner{link: parts.Connect, force: parts.Force, settings: s, timing: timing, chain: o.Chain, log: orDiscard(o.Logger)}
	if o.DryRun { // its failures are results, and not events for the log
		r.report = findings.NewReport(findings.Show, parts.Listener)
	} else {
		log := &problemLog{each: s.Errors.Log, log: r.log}
		parts.Listener.OnProblem = log.before(parts.Listener.OnProblem)
		r.report = findings.NewReport(findings.Mend, parts.Listener)
	}

	s.Selection.Selector.WatchPaths(o.Chain)
	s.Selection.Selector.SpareParsing()
	started := false
	if ctx.Err() == nil { // a caller that was stopped while its plugins started has no chain
		started, err = r.connectAndRun(ctx, o)
	}
	ending := findings.Finished
	switch {
	case err != nil:
		ending = findings.Aborted
	case (o.UntilEnd || o.DryRun) && !r.reachedEnd:
		ending = findings.Stopped
	}
	r.reportSelection(ctx, started && err == nil)
	facts := r.report.EndAs(ending).Facts
	r.warnOfUnmended(facts, o.DryRun)
	summary := summarize(facts)
	summary.ReachedEnd = r.reachedEnd
	if started {
		summary.Group = s.Group.ID
	}
	return summary, err
}

// checkChain refuses settings that the chain cannot serve.
func (r *runner) checkChain() error {
	switch {
	case r.chain == nil:
		return errors.New("stream: Options.Chain is nil")
	case r.settings.RegisterSchemas && !r.chain.Schemas().HasRegistry():
		return explain.Usagef("--register-schemas needs a registry; give --schema-registry or value.converter.schema.registry.url")
	case r.settings.Selection.Copies() && len(r.chain.Steps()) == 0 && r.settings.Selection.Selector.IDs() == nil:
		return explain.Usagef("the selection would do nothing, as no plugin is chosen and the other records are copied too; " +
			"name a plugin with --updater, or copy just the selected records with --only-selected")
	}
	return r.settings.Selection.Selector.CheckFormats(r.chain.Schemas())
}

// connectAndRun reports whether the stream got past its checks.
func (r *runner) connectAndRun(ctx context.Context, o Options) (started bool, err error) {
	if err := r.checkChain(); err != nil {
		return false, err
	}
	s := r.settings
	for _, notice := range s.Notices {
		r.log.Warn(notice)
	}
	if r.monitor, err = startMonitor(r, o.Monitoring); err != nil {
		return false, err
	}
	defer r.monitor.stop()
	if r.source, r.target, err = openClusters(ctx, s, r.log); err != nil {
		return false, unlessStopped(ctx, err)
	}
	defer r.source.Close()
	defer r.target.Close()
	r.source.GoneAfter = r.timing.gone
	r.target.GoneAfter = r.timing.gone
	r.settings.Group.Note = r.noteOf
	r.group = group.New(r.source, r.settings.Group)
	r.outputs = r.newOutputs(o)
	if err := r.prepare(ctx, o); err != nil {
		return false, unlessStopped(ctx, err)
	}
	r.monitor.started(r.source.ID)
	if o.DryRun {
		return true, r.dryRun(ctx)
	}
	if r.takeover != nil {
		defer r.takeover.Watch(ctx, r.timing.status, r.timing.watch)()
	}
	announceErrors(r.log, s.Errors)
	if s.Selection.Only {
		r.log.Info("records that are not selected are left out, and this group will not read them again", "group", s.Group.ID)
	}
	stopWatching := r.watchSelection(ctx)
	defer stopWatching()
	return true, r.run(ctx)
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
