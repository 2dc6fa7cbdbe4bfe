package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/connect"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/topics"
)

// Takeover makes a sink read a stream's outputs, through its worker. Several copies of
// a stream may do so at once: each writes the same, and none streams before it is done.
type Takeover struct {
	switcher
	settings      settings.Settings
	layout        topics.Layout
	fromBeginning bool
	keys          map[string]string
	// state is the one to leave the sink in, or "" if there is nothing to do.
	state connect.State
	// fed says that the stream's group has fed the sink, and no handback has followed.
	fed bool
	// Starts, if not nil, are the sink's offsets, which replace the stream's.
	Starts kafka.Offsets
}

// PlanTakeover makes every check and has the plan reviewed. It changes nothing.
func PlanTakeover(ctx context.Context, c *kafka.Cluster, link *connect.Link, s settings.Settings, layout topics.Layout, routed bool) (*Takeover, error) {
	t := &Takeover{
		switcher: switcher{link, c, s.Group.ID, cmp.Or(s.StartGroup, s.Sink.Group)},
		settings: s, layout: layout, fromBeginning: s.StartGroup == "",
	}
	var plan connect.Plan
	t.keys, plan.Advice = SinkSettings(s, layout, routed)
	switch {
	case s.Output == "":
		return nil, explain.Usagef("--connect needs the output (--to TOPIC, which may hold ${topic})")
	case t.sinkGroup == "" || t.sinkGroup == t.ownID:
		return nil, explain.Usagef("--connect needs the sink's group, and another for kmend; give --start-from-group or --name")
	case s.SecondCluster:
		return nil, explain.Refusedf("the output is in another cluster, and --connect cannot move a sink there; give the sink's file as --for-sink, without --connect")
	case len(t.keys) == 0:
		return nil, explain.Refusedf("%s; give the sink's file as --for-sink, without --connect", plan.Advice[0])
	}

	// Another copy may be at any step. It notes the state before it stops the sink, and changes the settings
	// before it removes the note or joins. Read in this order, its stop is never taken for the owner's.
	status, err := t.Sink.Status(ctx)
	if err != nil {
		return nil, err
	}
	notes, err := t.group(t.ownID).Notes(ctx, layout.Partitions())
	if err != nil {
		return nil, err
	}
	active, err := t.group(t.ownID).Active(ctx)
	if err != nil {
		return nil, err
	}
	config, switched, err := t.read(ctx)
	if err != nil {
		return nil, err
	}
	progress := progressOf(notes)
	t.state, t.fed, plan.State = connect.State(progress.Restore), progress.Feeds, status
	switch {
	case progress.Leaving:
		return nil, explain.Refusedf("a handback of this sink is under way or was interrupted; let kmend handback finish it first, with --group %s", explain.Text(t.ownID))
	case switched && t.state == "":
		return t, nil
	case switched:
		plan.Steps = []string{"Finish the cut-over, which has changed its settings already.", releaseStep(t.state)}
		return t, t.Review(plan)
	case active:
		return nil, t.errActive()
	}

	if err := t.checkSinkGroup(ctx); err != nil {
		return nil, err
	}
	if err := t.checkOutputs(config); err != nil {
		return nil, err
	}
	if err := t.Sink.CheckWorker(ctx, config); err != nil {
		return nil, err
	}
	if t.state == "" && !status.Settled() {
		if _, err := t.Sink.AwaitSettled(ctx); err != nil {
			return nil, err
		}
		return PlanTakeover(ctx, c, link, s, layout, routed) // another copy may have stopped it meanwhile
	}
	t.state = cmp.Or(t.state, status.Wanted())
	if _, t.Starts, err = t.findStarts(ctx); err != nil {
		return nil, err
	}
	start := fmt.Sprintf("Start group %s where group %s stands, and have the sink pass over what the output holds from before.", t.ownID, t.sinkGroup)
	if t.Starts == nil {
		start = fmt.Sprintf("Go on where group %s stands, as the sink's settings were put back without a handback.", t.ownID)
	}
	plan.Change = t.change(config)
	plan.Steps = []string{"Stop it.", start, "Change the settings below, and keep their old values in its setting " + connect.RecordKey + ".", releaseStep(t.state)}
	return t, t.Review(plan)
}

// checkSinkGroup refuses another application's group, from whose offsets the sink would skip or repeat records.
// Only a worker's own file can give the sink a group that its settings do not show.
func (t *Takeover) checkSinkGroup(ctx context.Context) error {
	own := t.settings.Sink.Group
	if own == "" || own == t.sinkGroup {
		return nil
	}
	offsets, err := t.group(own).Committed(ctx, t.layout.Partitions())
	if err == nil && (len(offsets) > 0 || t.settings.Sink.Config["consumer.override.group.id"] != "") {
		return explain.Usagef("the sink's group is %s, and --connect can start from no other; leave out --start-from-group", explain.Text(own))
	}
	return err
}

// checkOutputs refuses an output that the sink reads already. A cut-over moves the sink to the output's end.
func (t *Takeover) checkOutputs(config connect.Config) error {
	listed := host.Config{"topics": config.Get("topics")}.List("topics")
	pattern, err := regexp.Compile("^(?:" + strings.TrimSpace(config.Get("topics.regex")) + ")$")
	if err != nil {
		return explain.Refusedf("kmend cannot read the sink's topics.regex, and so cannot tell whether it covers the output; give the sink's file as --for-sink, without --connect")
	}
	for _, output := range t.outputs() {
		if slices.Contains(listed, output) || pattern.MatchString(output) {
			return explain.Refusedf("the sink reads %s already, and would pass over what that holds; choose another output with --to", explain.Text(output))
		}
	}
	return nil
}

func (t *Takeover) errActive() error {
	return explain.Refusedf("group %s is active, but the sink does not read its output; stop every copy of kmend stream "+
		"(one that was killed counts until its session times out), and run this again", t.ownID)
}

// read returns the sink's settings, and whether they are those for this stream already.
func (t *Takeover) read(ctx context.Context) (config connect.Config, switched bool, err error) {
	if config, err = t.Sink.Config(ctx); err != nil {
		return nil, false, err
	}
	record, err := config.Record()
	if err != nil {
		return nil, false, err
	}
	if record == nil {
		now, _ := config.Readable()
		for _, key := range []string{"topics", "topics.regex", "transforms"} {
			if now[key] != t.settings.Sink.Config[key] {
				return nil, false, explain.Refusedf("somebody has just changed the sink's %s; run this again", key)
			}
		}
		return config, false, nil
	}
	const isolation = "consumer.override.isolation.level"
	switch want := t.record(); {
	case record.Group != want.Group || record.Inputs != want.Inputs || record.Output != want.Output:
		return nil, false, explain.Refusedf("the sink reads the output of another stream, from %s to %s in group %s; run that stream, or hand the sink back first",
			explain.Text(record.Inputs), explain.Text(record.Output), explain.Text(record.Group))
	case t.keys[isolation] != "" && !strings.EqualFold(config.Get(isolation), t.keys[isolation]):
		return nil, false, explain.Refusedf("the sink would read what --exactly-once aborts; set its %s to %s first", isolation, t.keys[isolation])
	}
	return config, true, nil
}

func (t *Takeover) record() connect.Record {
	return connect.Record{Group: t.ownID, SinkGroup: t.sinkGroup, Inputs: t.settings.Inputs.String(), Output: string(t.settings.Output)}
}

func (t *Takeover) change(config connect.Config) connect.Config {
	return t.record().Forward(config, t.keys)
}

func (t *Takeover) outputs() []string {
	var names []string
	for _, input := range t.layout.Topics() {
		names = append(names, t.settings.Output.Expand(input))
	}
	return slices.Compact(names)
}

// findStarts returns the stream's offsets, with the sink's where it has none, and the sink's offsets.
// The latter are nil if the stream should go on from its own.
func (t *Takeover) findStarts(ctx context.Context) (own group.Stored, starts kafka.Offsets, err error) {
	partitions := t.layout.Partitions()
	if own, err = t.group(t.ownID).Stored(ctx); err != nil {
		return own, nil, err
	}
	sink, err := t.group(t.sinkGroup).Stored(ctx)
	if err != nil {
		return own, nil, err
	}
	if starts, err = t.cluster.ListOffsets(ctx, partitions, kafka.Start); err != nil {
		return own, nil, err
	}
	var committed, ahead bool
	for _, p := range partitions {
		if offset, ok := sink.Offsets[p]; ok {
			starts[p], committed = offset, true
		}
		if _, ok := own.Offsets[p]; !ok {
			own.Offsets[p] = starts[p]
		}
		ahead = ahead || own.Offsets[p] > starts[p]
	}
	// If an operator or a deployment has put the sink's old settings back, its offsets on the inputs
	// are those from before the cut-over. It has had the records since then, or finds them in the output.
	if t.fed && ahead && hasOffsetsOnAll(sink.Offsets, t.outputs()) {
		for p, offset := range starts { // a task that has not failed may have passed the stream
			own.Offsets[p] = max(own.Offsets[p], offset)
		}
		return own, nil, nil
	}
	if !committed && !t.fromBeginning {
		return own, nil, errNoStart(ctx, t.cluster, t.sinkGroup, partitions)
	}
	return own, starts, nil
}

func hasOffsetsOnAll(offsets kafka.Offsets, topics []string) bool {
	has := map[string]bool{}
	for p := range offsets {
		has[p.Topic] = true
	}
	return !slices.ContainsFunc(topics, func(topic string) bool { return !has[topic] })
}

// Run carries out the plan. The outputs must exist.
func (t *Takeover) Run(ctx context.Context) error {
	if t.state == "" {
		return t.done(ctx, false)
	}
	switched, err := t.switched(ctx)
	if err != nil {
		return err
	}
	if !switched {
		if err = t.noteState(ctx); err == nil {
			err = t.switchOver(ctx)
		}
	}
	if errors.Is(err, group.ErrEvicted) { // one of the groups has members, as it does once another copy is done
		if switched, err = t.switched(ctx); err == nil && !switched {
			err = fmt.Errorf("group %s or %s has just become active; stop its members, and run this again", t.ownID, t.sinkGroup)
		}
	}
	if err != nil {
		// A change whose answer was lost may have been made, and the next run finds it either way.
		return t.abandon(ctx, err, t.state, t.fed)
	}
	if err := t.release(ctx, t.state, true); err != nil {
		return unfinished(ctx, err)
	}
	return t.done(ctx, true)
}

func (t *Takeover) switched(ctx context.Context) (bool, error) {
	_, switched, err := t.read(ctx)
	return switched, err
}

func (t *Takeover) noteState(ctx context.Context) error {
	own, _, err := t.findStarts(ctx)
	if err != nil {
		return err
	}
	return t.mark(ctx, own, t.settings.Note, settings.Cutover{Feeds: t.fed, Restore: string(t.state)})
}

func (t *Takeover) switchOver(ctx context.Context) error {
	if err := t.stop(ctx, func() (bool, error) { return t.switched(ctx) }); err != nil {
		return err
	}
	own, starts, err := t.findStarts(ctx)
	if err != nil {
		return err
	}
	outputs, err := partitionsOf(ctx, t.cluster, t.outputs())
	if err != nil {
		return err
	}
	ends, err := t.cluster.ListOffsets(ctx, outputs, kafka.End)
	if err != nil {
		return err
	}
	// No copy writes before the settings have changed. If they have not by now, all before those ends is old.
	config, switched, err := t.read(ctx)
	if switched || err != nil {
		return err
	}
	if starts != nil {
		if own, err = t.startAnew(ctx, own, starts); err != nil {
			return err
		}
	}
	// The stream's offsets go first. Left ahead, they would make the next run go on from them.
	if err := t.mark(ctx, own, t.settings.Note, settings.Cutover{Feeds: true, Restore: string(t.state)}); err != nil {
		return err
	}
	if starts != nil {
		if err := t.group(t.sinkGroup).Commit(ctx, group.Outsider, ends); err != nil {
			return err
		}
	}
	return t.Sink.Change(ctx, t.change(config))
}

// startAnew replaces the offsets and notes of an earlier incident. On a topic that only that one read, the
// stream's group gets the sink's offsets and no output, so that a handback neither waits nor moves the sink there.
func (t *Takeover) startAnew(ctx context.Context, earlier group.Stored, starts kafka.Offsets) (group.Stored, error) {
	sink, err := t.group(t.sinkGroup).Stored(ctx)
	own := group.Stored{Offsets: maps.Clone(starts), Notes: map[kafka.Partition]string{}}
	for p := range earlier.Offsets {
		if t.layout[p.Topic] == 0 {
			own.Offsets[p], own.Notes[p] = sink.Offsets[p], settings.Note{}.String()
		}
	}
	return own, err
}
