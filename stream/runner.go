package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/connect"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/cutover"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/topics"
)

// timing holds the waits that tests shorten.
type timing struct {
	// stopDrain and rebalanceDrain bound the delivery of records in hand.
	stopDrain, rebalanceDrain time.Duration
	// lastCommit bounds the commit that follows.
	lastCommit time.Duration
	// watch is how often new topics and partitions, and deleted outputs, are looked for.
	watch time.Duration
	// gone is how long a topic must be missing to count as deleted. It exceeds
	// watch, so that a pattern lets go of a deleted input first.
	gone time.Duration
	// standstill is how long other copies may commit nothing before this one
	// suspects that they wait for it.
	standstill time.Duration
	// status is how often lag is measured.
	status time.Duration
}

// A stop takes at most stopDrain, lastCommit, lastLook and the time to leave the group:
// well within the 30 s that orchestrators allow.
var defaultTiming = timing{
	stopDrain:      8 * time.Second,
	rebalanceDrain: group.RebalanceTimeout / 2,
	lastCommit:     4 * time.Second,
	watch:          10 * time.Second,
	gone:           30 * time.Second,
	standstill:     10 * time.Second,
	status:         time.Second,
}

// runner is the state of a stream that outlives the group's generations.
type runner struct {
	settings       settings.Settings
	timing         timing
	chain          Chain
	log            *slog.Logger
	source, target *kafka.Cluster
	group          *group.Group
	outputs        *topics.Outputs
	layout         topics.Layout
	ends           kafka.Offsets     // nil unless the stream stops at the end
	starts         kafka.Offsets     // another group's, for where ours had none
	restarts       bool              // in a dry run, starts win over our offsets, as a cut-over would replace those
	link           *connect.Link     // nil unless kmend changes the sink itself
	takeover       *cutover.Takeover // nil without a link, and in a dry run
	force          bool
	deadLetters    topics.Output
	reachedEnd     bool
	report         *findings.Report
	rekeyed        sync.Map // the outputs that warnOfNewKey has named
	monitor        *monitor
}

func (r *runner) newOutputs(o Options) *topics.Outputs {
	s := r.settings
	return topics.NewOutputs(topics.Rules{
		Inputs: s.Inputs, Template: s.Output, Merge: o.Merge, Routed: routes(r.chain), Copies: s.Selection.Copies(),
		ByKey: s.Delivery.ByKey, DryRun: o.DryRun,
		DeadLetters: s.Errors.DeadLetters, DeadLetterReplicas: s.Errors.DeadLetterReplicas,
		// Other addresses may lead to the same cluster, where an output could be an input.
		Elsewhere: s.SecondCluster && r.source.ID != r.target.ID,
	}, r.source, r.target)
}

// prepare makes every check before it creates a topic.
func (r *runner) prepare(ctx context.Context, o Options) (err error) {
	s := r.settings
	if r.layout, err = s.Inputs.Find(ctx, r.source); err != nil {
		return err
	}
	if s.Delivery.ExactlyOnce {
		if err := sink.CheckTransactions(ctx, r.target); err != nil {
			return err
		}
	}
	if err := r.checkSelected(); err != nil {
		return err
	}
	if err := r.source.Authorize(ctx, sarama.AclOperationRead, r.layout.Topics()); err != nil {
		return fmt.Errorf("cannot read the input: %w", err)
	}
	notes, err := r.group.Notes(ctx, r.layout.Partitions())
	// No record is read without the group's offsets, and the error of that names the ACL.
	if err != nil && !errors.Is(err, sarama.ErrGroupAuthorizationFailed) {
		return err
	}
	if err := settings.CheckNotes(s.Group.ID, notes); err != nil {
		return err
	}
	// A sink's file is the one from before the cut-over, so for a stream that has run it tells nothing of the sink's key today.
	if s.Sink != nil && !r.force && (r.link != nil || len(notes) == 0 && !o.DryRun) {
		if err := cutover.CheckSink(s.Sink); err != nil {
			return err
		}
	}
	takeover, err := r.findStarts(ctx)
	if err != nil {
		return err
	}
	if takeover != nil && takeover.Starts != nil {
		notes = nil // they are those of an earlier incident
	}
	if err := r.checkEarlierSelection(notes); err != nil {
		return err
	}
	if o.UntilEnd || o.DryRun {
		if r.ends, err = source.FindEnds(ctx, r.source, r.layout.Partitions()); err != nil {
			return err
		}
	}
	if err := r.outputs.CheckDeadLetters(); err != nil || s.Output == "" {
		return err
	}
	if err := r.recallOutputs(ctx, notes); err != nil {
		return err
	}
	if err := r.outputs.Prepare(ctx, r.layout); err != nil {
		return err
	}
	if r.deadLetters, err = r.outputs.DeadLetters(ctx); err != nil {
		return err
	}
	switch {
	case takeover != nil && o.DryRun && takeover.Starts != nil:
		r.starts, r.restarts = takeover.Starts, true
	case takeover != nil && !o.DryRun:
		r.settings.Note.Cutover = &settings.Cutover{Feeds: true}
		r.takeover = takeover
		return takeover.Run(ctx)
	case takeover == nil && s.Sink != nil && o.OnSinkSettings != nil:
		config, advice := cutover.SinkSettings(s, r.layout, routes(r.chain))
		o.OnSinkSettings(SinkSettings{s.Sink.Name, config, advice})
	}
	return nil
}

// findStarts sets r.starts from another group. If kmend changes the sink itself, it returns the reviewed plan for that.
func (r *runner) findStarts(ctx context.Context) (takeover *cutover.Takeover, err error) {
	s := r.settings
	if r.link != nil {
		takeover, err = cutover.PlanTakeover(ctx, r.source, r.link, s, r.layout, routes(r.chain))
		if err != nil || r.link.Record == nil { // a cut-over commits where each partition starts
			return takeover, err
		}
	}
	if s.StartGroup != "" {
		r.starts, err = cutover.Start(ctx, r.source, r.group, s.StartGroup, r.layout.Partitions())
	}
	return takeover, err
}

func (r *runner) run(ctx context.Context) error {
	member := r.group.NewMember()
	defer member.Leave()
	r.log.Info("joining", "group", r.settings.Group.ID, "topics", len(r.layout))
	announced := make(chan struct{})
	cancelNotice := context.AfterFunc(ctx, func() {
		defer close(announced)
		r.log.Info("stopping: delivering and committing the records in hand")
	})
	defer func() {
		if !cancelNotice() {
			<-announced
		}
	}()
	for ctx.Err() == nil && !r.reachedEnd {
		if err := r.runGeneration(ctx, member); err != nil {
			return err
		}
	}
	return r.verifyOutputs(ctx)
}

// runGeneration holds partitions until the group rebalances or the inputs change.
func (r *runner) runGeneration(ctx context.Context, member *group.Member) error {
	holding, release := context.WithCancel(ctx)
	defer release()
	var layout topics.Layout
	var sessionErr, watchErr error
	joinErr := member.Hold(holding, r.layout.Topics(), func(held context.Context, s group.Session) {
		var watcher sync.WaitGroup
		if r.ends == nil {
			watcher.Go(func() {
				layout, watchErr = r.awaitChange(holding)
				release()
			})
		}
		sessionErr = r.runSession(ctx, held, s)
		release()
		watcher.Wait()
	})
	if err := errors.Join(unlessStopped(ctx, joinErr), sessionErr, unlessStopped(holding, watchErr)); err != nil || layout == nil {
		return err
	}
	r.log.Info("the inputs have changed", "topics", len(layout), "partitions", len(layout.Partitions()))
	r.layout = layout
	// A topic that comes back is another, to which the old offsets mean nothing.
	maps.DeleteFunc(r.starts, func(p kafka.Partition, _ int64) bool { return layout[p.Topic] == 0 })
	// Preparing would create a deleted output again.
	r.outputs.Follow(layout)
	if err := r.verifyOutputs(ctx); err != nil {
		return err
	}
	r.source.ForgetTopics()
	r.target.ForgetTopics()
	if err := unlessStopped(ctx, r.outputs.Prepare(ctx, layout)); err != nil {
		// Not wrapped: a refusal would claim that nothing has been written.
		return errors.New("the inputs have changed, and now " + err.Error())
	}
	return nil
}

// awaitChange returns the inputs once they differ from r.layout. A broker that
// is catching up can deny topics and partitions, so it takes two looks that agree.
func (r *runner) awaitChange(ctx context.Context) (topics.Layout, error) {
	last, pause := r.layout, r.timing.watch
	for {
		if err := kafka.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		layout, err := r.settings.Inputs.Find(ctx, r.source)
		switch {
		case maps.Equal(layout, r.layout):
			pause = r.timing.watch
		case maps.Equal(layout, last):
			if err != nil { // not wrapped: the command line was right when the stream started
				return nil, errors.New("the inputs have changed, and now " + err.Error())
			}
			return layout, nil
		case err == nil:
			pause = r.timing.watch / 10
		}
		last = layout
	}
}

func (r *runner) warnOfNewKey(output string) {
	if len(r.chain.Steps()) == 0 && r.settings.Selection.Selector.IDs() != nil {
		return // no two ids share a pseudonym
	}
	if _, warned := r.rekeyed.LoadOrStore(output, true); !warned {
		r.log.Warn("a plugin changes keys and the output is compacted, so Kafka keeps only the last of the records whose keys become equal; to keep all, set its cleanup.policy=delete",
			"topic", output)
	}
}
