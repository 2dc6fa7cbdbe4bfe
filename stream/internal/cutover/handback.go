package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/source"
)

// Move is one partition's offset in the sink's group. From is -1 if it had none.
type Move struct {
	kafka.Partition
	From, To int64
}

// Handback moves a sink's group to where a stream's group stands.
type Handback struct {
	Cluster *kafka.Cluster
	// From is the stream's group, and To the sink's.
	From, To string
	// Named says that the user chose From.
	Named         bool
	Force, DryRun bool
	// KeepOffsets has [Handback.RunThrough] put only the sink's settings back.
	KeepOffsets bool

	note string // stored with the sink's offsets
}

// Run returns the moves. It never moves an offset back: the sink has those records.
func (h Handback) Run(ctx context.Context) ([]Move, error) {
	reached, err := h.streamOffsets(ctx)
	if err != nil {
		return nil, err
	}
	had, err := h.idle(ctx, h.To, "stop the sink (PUT /connectors/NAME/stop; a paused one keeps its group)")
	if err != nil {
		return nil, err
	}
	if len(had.Offsets) == 0 && !h.Force {
		return nil, explain.Usagef("group %s has no offsets at all; on kmend's inputs, %s. Check --to-group, or add --force to create it",
			h.To, others(ctx, h.Cluster, h.To, slices.Collect(maps.Keys(reached.Offsets))))
	}
	if err := h.checkDrained(ctx, reached, had.Offsets); err != nil {
		return nil, err
	}
	moves := movesTo(reached.Offsets, had.Offsets)
	if h.DryRun {
		return moves, nil
	}
	offsets := kafka.Offsets{}
	for _, m := range moves {
		offsets[m.Partition] = m.To
	}
	err = group.New(h.Cluster, group.Config{ID: h.To, Note: func(string) string { return h.note }}).Commit(ctx, group.Outsider, offsets)
	if errors.Is(err, group.ErrEvicted) {
		return nil, explain.Refusedf("group %s has just become active; stop the sink, and run this again", h.To)
	} else if err != nil {
		return nil, err
	}
	return moves, nil
}

func movesTo(reached, had kafka.Offsets) (moves []Move) {
	for _, p := range slices.SortedFunc(maps.Keys(reached), func(a, b kafka.Partition) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
	}) {
		from, ok := had[p]
		if !ok {
			from = -1
		}
		moves = append(moves, Move{p, from, max(from, reached[p])})
	}
	return moves
}

// streamOffsets returns where the stream has stopped.
func (h Handback) streamOffsets(ctx context.Context) (group.Stored, error) {
	reached, err := h.idle(ctx, h.From, "stop every copy of kmend stream (one that was killed counts until its session times out)")
	if err == nil && len(reached.Offsets) == 0 {
		err = explain.Usagef("group %s has no offsets; check --name against the group in the stream's log", h.From)
	}
	return reached, err
}

func (h Handback) idle(ctx context.Context, id, remedy string) (group.Stored, error) {
	g := group.New(h.Cluster, group.Config{ID: id})
	active, err := g.Active(ctx)
	if err != nil {
		return group.Stored{}, err
	}
	if active {
		return group.Stored{}, explain.Refusedf("group %s is active; %s, and run this again", id, remedy)
	}
	return h.stored(ctx, id)
}

// stored returns a group's offsets, unless a later kmend has committed them.
func (h Handback) stored(ctx context.Context, id string) (group.Stored, error) {
	stored, err := group.New(h.Cluster, group.Config{ID: id}).Stored(ctx)
	if err != nil {
		return stored, err
	}
	return stored, settings.CheckNotes(id, stored.Notes)
}

// checkDrained refuses while the outputs hold records that the sink has not
// read: back on its own topics, it would start behind them.
func (h Handback) checkDrained(ctx context.Context, reached group.Stored, had kafka.Offsets) error {
	ranges, err := h.unread(ctx, reached, had)
	if err != nil {
		return err
	}
	first, err := h.firstRecord(ctx, ranges)
	onOutput := slices.ContainsFunc(ranges, func(r source.Range) bool { _, ok := had[r.Partition]; return ok })
	switch {
	case h.Force && (first != "" || err != nil):
		h.Cluster.Log.Warn("the sink has not read all of kmend's output, and will pass over the rest", "from", first)
		return nil
	case first != "" && onOutput:
		return explain.Refusedf("the sink has not yet read %s, and would never get it; let it run until it has caught up and stop it again, "+
			"or add --force to pass over those records", first)
	case err != nil:
		return err
	case !h.Force && (first != "" || len(ranges) == 0 && wouldSkip(reached, had)):
		return explain.Refusedf("group %s has never committed on kmend's output, and back on its own topics the sink would skip all that kmend has handled; "+
			"let it read the output first, or add --force if it has got those records in another way", h.To)
	case len(ranges) == 0:
		h.Cluster.Log.Warn("the sink's group has no offsets on an output that kmend knows of, so kmend cannot tell whether the sink has read it; "+
			"back on its own topics, it skips all that kmend has handled", "group", h.To)
	}
	return nil
}

// wouldSkip is for an output that kmend cannot find. It reports whether the sink would be moved
// although it cannot have read that output. On an output in another cluster, it commits there.
func wouldSkip(reached group.Stored, had kafka.Offsets) bool {
	for _, text := range reached.Notes {
		if note, ok := settings.ReadNote(text); ok && note.Elsewhere {
			return false
		}
	}
	moves := slices.ContainsFunc(movesTo(reached.Offsets, had), func(m Move) bool { return m.To > max(m.From, 0) })
	return moves && !readsOtherTopics(reached, had)
}

// readsOtherTopics reports whether the sink has offsets on more than the stream's inputs, as it does on a routed output.
func readsOtherTopics(reached group.Stored, had kafka.Offsets) bool {
	inputs := map[string]bool{}
	for p := range reached.Offsets {
		inputs[p.Topic] = true
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(had)), func(p kafka.Partition) bool { return !inputs[p.Topic] })
}

// firstRecord names a committed record within the ranges, if there is one. Offsets
// alone do not tell, since transactions end in markers that no sink commits.
func (h Handback) firstRecord(ctx context.Context, ranges []source.Range) (first string, err error) {
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r source.Range) bool { return r.Start >= r.End })
	if len(ranges) == 0 {
		return "", nil
	}
	errFound := errors.New("there is a record")
	err = source.EachChunk(ctx, h.Cluster, ranges, func(chunk *source.Chunk) error {
		if len(chunk.Records) == 0 {
			return nil
		}
		r := &chunk.Records[0]
		first = fmt.Sprintf("%v offset %d", kafka.Partition{Topic: r.Topic, ID: r.Partition}, r.Offset)
		return errFound
	})
	if first != "" {
		return first, nil
	}
	return "", err
}

// unread returns what lies beyond the sink's offsets in each partition of the outputs that the notes foretell.
func (h Handback) unread(ctx context.Context, reached group.Stored, had kafka.Offsets) ([]source.Range, error) {
	outputs := map[string]bool{}
	for p, text := range reached.Notes {
		if note, ok := settings.ReadNote(text); ok && note.Output != "" && !note.Elsewhere && note.Output.Expand(p.Topic) != p.Topic {
			outputs[note.Output.Expand(p.Topic)] = true
		}
	}
	partitions, err := partitionsOf(ctx, h.Cluster, slices.Collect(maps.Keys(outputs)))
	if err != nil {
		return nil, err
	}
	starts, err := h.Cluster.ListOffsets(ctx, partitions, kafka.Start)
	if err != nil {
		return nil, err
	}
	ends, err := h.Cluster.ListOffsets(ctx, partitions, kafka.End)
	var ranges []source.Range
	for _, p := range partitions {
		ranges = append(ranges, source.Range{Partition: p, Start: max(starts[p], had[p]), End: ends[p]})
	}
	return ranges, err
}

// partitionsOf returns the partitions of those outputs that exist.
func partitionsOf(ctx context.Context, c *kafka.Cluster, outputs []string) (partitions []kafka.Partition, err error) {
	if len(outputs) == 0 {
		return nil, nil
	}
	var m kafka.Metadata
	if err := c.Retry(ctx, "find the outputs", func() (err error) {
		m, err = c.Metadata(ctx, outputs)
		return err
	}); err != nil {
		return nil, err
	}
	for name, topic := range m.Topics {
		if topic.Err != nil && !errors.Is(topic.Err, sarama.ErrUnknownTopicOrPartition) {
			return nil, fmt.Errorf("output topic %s: %w", name, topic.Err)
		}
		for id := range topic.Leaders {
			partitions = append(partitions, kafka.Partition{Topic: name, ID: int32(id)})
		}
	}
	return partitions, nil
}
