// Package redrive sends the records of a dead-letter topic back to where they
// failed, each at most once under one name, and lists those that it cannot send.
package redrive

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/topics"
)

// lastLook bounds each question that a run asks after its work, so that none holds up a stop.
const lastLook = 2 * time.Second

// Chain is as [host.Chain].
type Chain interface {
	Mend(context.Context, []host.Record) ([]host.Outcome, error)
	Schemas() *host.Schemas
}

// Options describe a redrive.
type Options struct {
	Settings settings.Redrive
	// DryRun creates and writes nothing.
	DryRun   bool
	Chain    Chain
	Selector *selection.Selector
	Listener findings.Listener
	// Review, if set, gets the result of a dry run before anything is written, and says whether to go on.
	Review func(trial findings.Result) (bool, error)
	// OnCounts, if set, hears the numbers so far.
	OnCounts func(findings.RedriveCounts)
	// StopDrain is how long the letters in hand may take once the run is told to stop.
	StopDrain time.Duration
	Log       *slog.Logger
}

// redrive is what the passes of a run share.
type redrive struct {
	Options
	cluster  *kafka.Cluster
	outputs  *topics.Outputs
	router   *router
	progress *progress
	// partitions are the dead-letter topic's, and ends theirs at the run's start.
	partitions []kafka.Partition
	ends       kafka.Offsets
	// written goes beyond ends where a transaction was open then.
	written kafka.Offsets
	started bool
}

// Run gives its result to the listener, and reports whether it got past its checks. The end of ctx is no error.
func Run(ctx context.Context, o Options) (started bool, err error) {
	purpose := findings.Mend
	if o.DryRun {
		purpose = findings.Show
	}
	report := findings.NewReport(purpose, o.Listener)
	r := &redrive{Options: o}
	if err = ctx.Err(); err == nil { // a caller that was stopped while its plugins started has no chain
		err = r.run(ctx, report)
	}
	switch {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		report.EndAs(findings.Stopped)
		return r.started, nil
	case errors.Is(err, sink.ErrLost):
		// Not wrapped: its text is about a group. Going on under a new epoch would fence the other run in turn.
		r.Log.Debug("the transaction was lost", "cause", explain.Text(err.Error()))
		err = errors.New("the transaction was ended by Kafka, as when another redrive of this name starts, a broker fails or " +
			"producer.override.transaction.timeout.ms passes; run the same command again, which sends no dead letter twice")
	}
	report.End(err)
	return r.started, err
}

func (r *redrive) run(ctx context.Context, report *findings.Report) (err error) {
	if err := r.checkChain(); err != nil {
		return err
	}
	for _, notice := range r.Settings.Notices {
		r.Log.Warn(notice)
	}
	if r.cluster, err = kafka.Open(ctx, r.Settings.Cluster, r.Log); err != nil {
		return err
	}
	defer r.cluster.Close()
	r.outputs = topics.NewOutputs(topics.Rules{}, r.cluster, r.cluster)
	r.router = &router{settings: r.Settings, cluster: r.cluster, outputs: r.outputs, targets: map[string]*target{}}
	r.Selector.WatchPaths(r.Chain)
	if err := r.prepare(ctx); err != nil {
		return err
	}
	r.Log.Warn("every group that reads a topic will read the records that are sent back to it, also those that had no trouble with them; " +
		"and a record that is sent back may overwrite a newer one of its key")
	p := &pass{redrive: r, report: report}
	if !r.DryRun {
		if err := r.review(ctx); err != nil {
			return err
		}
		if p.producer, err = r.takeOver(ctx); err != nil {
			return err
		}
		defer p.producer.Close()
		defer p.producer.Abort(ctx)
	}
	r.started = true
	if err := p.run(ctx); err != nil {
		return err
	}
	r.reportSelection(ctx, report)
	r.reportLater(ctx, report)
	r.reportOpenTransactions(report)
	p.reportUnseenCauses()
	return nil
}

func (r *redrive) checkChain() error {
	if r.Settings.Flags.RegisterSchemas && !r.Chain.Schemas().HasRegistry() {
		return explain.Usagef("--register-schemas needs a registry; give --schema-registry or value.converter.schema.registry.url")
	}
	return r.Selector.CheckFormats(r.Chain.Schemas())
}

// prepare makes the checks that need no write, and reads what earlier runs have committed.
func (r *redrive) prepare(ctx context.Context) error {
	from := r.Settings.Flags.From
	layout, err := topics.Inputs{Names: []string{from}}.Find(ctx, r.cluster)
	if err != nil {
		return err
	}
	r.partitions = layout.Partitions()
	if err := r.cluster.Authorize(ctx, sarama.AclOperationRead, layout.Topics()); err != nil {
		return fmt.Errorf("cannot read the dead letters: %w", err)
	}
	var all kafka.Metadata
	if err := r.cluster.Retry(ctx, "list the topics", func() (err error) {
		if all, err = r.cluster.Metadata(ctx, nil); err == nil && len(all.Topics[from].Leaders) == 0 {
			return kafka.ErrUnknownTopic // this broker is behind, and the topic's id must be known
		}
		return err
	}); err != nil {
		return err
	}
	if err := r.checkSelected(all); err != nil {
		return err
	}
	if err := r.checkTo(ctx, all); err != nil {
		return err
	}
	if err := sink.CheckTransactions(ctx, r.cluster); errors.Is(err, explain.ErrUsage) {
		return explain.Usagef("a redrive needs Kafka 2.5 or later, as older brokers cannot keep two runs from sending the same dead letter")
	} else if err != nil {
		return err
	}
	r.progress = newProgress(from, all.Topics[from].ID.String())
	if err := r.readProgress(ctx); err != nil {
		return err
	}
	// After the progress, which a run that is still going on could otherwise take beyond them.
	if r.written, err = r.cluster.ListOffsets(ctx, r.partitions, kafka.End); err != nil {
		return err
	}
	if r.ends, err = source.FindEnds(ctx, r.cluster, r.partitions); err != nil {
		return err
	}
	return r.progress.checkWithin(r.ends)
}

// checkSelected refuses a selection that no dead letter is likely to meet.
func (r *redrive) checkSelected(all kafka.Metadata) error {
	const meaning = "--topic selects dead letters by the topic that they came from, and --partition by their partition in the topic of --from"
	if r.Selector.Spec().MissingOK {
		return nil
	}
	if r.Selector.Names(r.Settings.Flags.From) {
		return explain.Usagef("--topic names the dead-letter topic; leave it out\n%s", meaning)
	}
	var numbers []int32
	for _, p := range r.partitions {
		numbers = append(numbers, p.ID)
	}
	present := map[string][]int32{}
	for topic := range all.Topics {
		present[topic] = numbers
	}
	r.Selector.NoteTopics(present)
	if missing := r.Selector.Missing(present); missing != "" {
		return explain.Usagef("there is no %s\n%s; add --missing-ok if they may be absent", missing, meaning)
	}
	return nil
}

// checkTo refuses a topic that would fail every letter.
func (r *redrive) checkTo(ctx context.Context, all kafka.Metadata) error {
	if !r.router.hasFixedTopic() {
		return nil
	}
	to := r.Settings.Flags.To
	t, err := r.router.target(ctx, to)
	if err != nil || t.refusal == nil {
		return err
	}
	if _, exists := all.Topics[to]; !exists && t.refusal.reason == findings.BadRoute {
		return explain.Usagef("--to: there is no topic %q%s; a redrive does not create it", to, explain.DidYouMean(to, slices.Collect(maps.Keys(all.Topics))))
	}
	return explain.Refusedf("with this --to, every dead letter %s", t.refusal.failure(to).Message)
}

func (r *redrive) readProgress(ctx context.Context) error {
	name := r.Settings.Progress
	store, err := r.outputs.Existing(ctx, name)
	if errors.Is(err, kafka.ErrUnknownTopic) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read topic %s, which says what earlier runs have sent: %w", name, err)
	}
	if err := store.CheckKeepsAll(); err != nil {
		return err
	}
	r.progress.store = store
	// Only one run writes at a time, so nothing behind an open transaction is committed.
	_, err = r.progress.read(ctx, r.cluster, kafka.StableEnd)
	return err
}

// review makes a silent dry run if there is a path to check or a person to ask. A record
// that is sent cannot be called back, so a misspelt path must show before the first.
func (r *redrive) review(ctx context.Context) error {
	if r.Review == nil && !r.Selector.HasPaths() && !scan.HasUnlistedPaths(r.Chain) {
		return nil
	}
	defer r.Selector.ForgetPaths()
	var wrongPaths []string
	trial := &pass{redrive: r, report: findings.NewReport(findings.Show, findings.Listener{OnProblem: func(p findings.Problem) {
		if p.Reason == findings.UnknownPath {
			wrongPaths = append(wrongPaths, p.Message)
		}
	}})}
	if err := trial.run(ctx); err != nil {
		return err
	}
	r.reportSelection(ctx, trial.report)
	result := trial.report.End(nil)
	switch counts := result.Facts.Fates.RedriveCounts(); {
	case counts.Sent+counts.Dropped == 0:
		return nil
	case len(wrongPaths) > 0:
		return explain.Refusedf("nothing was sent, as a path seems to be wrong:\n%s", strings.Join(wrongPaths, "\n"))
	case r.Review == nil:
		return nil
	}
	if yes, err := r.Review(result); yes || err != nil {
		return err
	}
	return explain.Refusedf("the redrive was not confirmed, and nothing was sent; answer yes, or add --yes")
}

// takeOver ends whatever an earlier run of this name has left open or is still doing, and only then trusts the progress.
func (r *redrive) takeOver(ctx context.Context) (producer *sink.Producer, err error) {
	name := r.Settings.Progress
	if producer, err = sink.NewTransactional(ctx, r.cluster, sink.Transactions{ID: name, Timeout: r.Settings.TransactionTimeout}); err != nil {
		return nil, err
	}
	producer.SkipRejected = true
	if r.progress.store.Name == "" {
		err = r.createProgress(ctx)
	}
	if err == nil {
		err = r.progress.takeOver(ctx, r.cluster, producer)
	}
	if err != nil {
		producer.Abort(ctx)
		producer.Close()
		return nil, err
	}
	return producer, nil
}

func (r *redrive) createProgress(ctx context.Context) (err error) {
	name := r.Settings.Progress
	if r.progress.store, err = r.outputs.CreateForProgress(ctx, name); err != nil {
		return fmt.Errorf("cannot create topic %s, in which a redrive notes what it has sent: %w", name, err)
	}
	return r.progress.store.CheckKeepsAll()
}

// reportSelection adds how the selection and the plugins' paths fared.
func (r *redrive) reportSelection(ctx context.Context, report *findings.Report) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	var chain scan.Chain = r.Chain
	facts := report.Facts(findings.Finished)
	if counts := facts.Fates.RedriveCounts(); counts.Sent+counts.Dropped == 0 {
		// No letter has passed unmended, or been dropped, for want of a path.
		r.Selector.ForgetPluginPaths()
		chain = nil
	}
	scan.Run{Selector: r.Selector, Report: report}.ReportSelection(ctx, chain, "", r.Log)
}

// reportOpenTransactions makes the run incomplete, since dead letters that were committed before it began may lie behind one.
func (r *redrive) reportOpenTransactions(report *findings.Report) {
	for _, p := range r.partitions {
		if end := r.ends[p]; end < r.written[p] {
			report.Problem(findings.Problem{
				Reason: findings.Uncommitted, Topic: p.Topic, Partition: &p.ID, Offset: &end,
				Message: "a transaction was open here, so the dead letters from this offset on were not read; run the same command again once it has ended",
			})
		}
	}
}

// reportLater notes that the dead-letter topic goes on behind the run's ends.
func (r *redrive) reportLater(ctx context.Context, report *findings.Report) {
	ctx, cancel := context.WithTimeout(ctx, lastLook)
	defer cancel()
	ends, err := r.cluster.ListOffsets(ctx, r.partitions, kafka.End)
	if err != nil || !maps.Equal(ends, r.ends) {
		report.AddOutOfSight("dead letters that were committed after this run began, which may be records that it sent and that failed again")
	}
}
