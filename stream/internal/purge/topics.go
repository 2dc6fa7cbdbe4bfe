package purge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/stream/internal/replace"
	"github.com/kmend/kmend/stream/internal/topics"
)

// topic is one that has work.
type topic struct {
	name string
	plan findings.TopicPlan
	// partitions are those with selected records, in order.
	partitions []*partition
	// whole says that every record is selected.
	whole bool
	// dropped is how many of the selected records the plugins drop.
	dropped int64
	readers kafka.Readers
	// settings is empty if undescribed says why.
	settings    map[string]string
	undescribed []string
}

// partition is one that has selected records.
type partition struct {
	id kafka.Partition
	// start and end are the log's at the scan.
	start, end int64
	// hits is the number of selected records, and last the offset of the last.
	hits, last int64
	// dropped of them are dropped by a plugin.
	dropped int64
	// offsets are those of all, in order, unless the run has too many.
	offsets []int64

	// live has the keys whose newest committed record before readTo is a selected value.
	live   map[string]struct{}
	readTo int64
}

func (t *topic) ids() []kafka.Partition {
	ids := make([]kafka.Partition, len(t.partitions))
	for i, p := range t.partitions {
		ids[i] = p.id
	}
	return ids
}

func (t *topic) describe(ctx context.Context, c *kafka.Cluster) (err error) {
	t.settings, err = topics.SettingsInForce(ctx, c, t.name)
	t.undescribed, err = lacking(err)
	return err
}

func (t *topic) hasPolicy(policy string) bool {
	return strings.Contains(t.settings["cleanup.policy"], policy)
}

// findTopics names the selected topics, and takes those with an unfinished replace as the run's work.
// Such a topic may be missing or half filled, so that a scan of it would mislead.
func (r *run) findTopics(ctx context.Context) error {
	var all kafka.Metadata
	if err := r.cluster.Retry(ctx, "list the topics", func() (err error) {
		all, err = r.cluster.Metadata(ctx, nil)
		return err
	}); err != nil {
		return fmt.Errorf("cannot list the topics: %w", err)
	}
	hasState := topicname.Unfinished(all.Topics, r.selector.Spec().Topics, r.selector.WantsTopic)
	r.names = slices.AppendSeq(slices.Clone(r.selector.Spec().Topics), maps.Keys(hasState))
	for name := range all.Topics {
		if r.selector.WantsTopic(name) && !topicname.Protected(name) {
			r.names = append(r.names, name)
		}
	}
	r.names = slices.Compact(slices.Sorted(slices.Values(r.names)))
	for _, name := range r.names {
		if topicname.Protected(name) {
			return explain.Refusedf("topic %s is Kafka's, a registry's or kmend's own, which would break without its records; purge does not touch it", name)
		}
		if !hasState[name] {
			continue
		}
		unfinished, err := replace.Unfinished(ctx, r.replaceOptions(name, findings.Listener{}))
		if err != nil {
			return fmt.Errorf("cannot tell whether a replace of topic %s is unfinished: %w", name, err)
		}
		if unfinished != "" {
			r.topics = append(r.topics, &topic{name: name, plan: findings.TopicPlan{Topic: name, Unfinished: unfinished}})
		}
	}
	present := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return len(all.Topics[name].Leaders) == 0 })
	if len(present) == 0 {
		return nil
	}
	_, err := r.cluster.Metadata(ctx, present) // only a request by name makes the cluster remember the ids
	return err
}

// noteHiddenReplaces says so if a replace could be unfinished without this user's knowing. A broker
// refuses to describe a state topic whether or not it exists, so this cannot be a reason to stop.
func (r *run) noteHiddenReplaces(ctx context.Context) error {
	states := make([]string, len(r.names))
	for i, name := range r.names {
		states[i] = topicname.State(name)
	}
	var m kafka.Metadata
	if err := r.cluster.Retry(ctx, "look for unfinished replaces", func() (err error) {
		m, err = r.cluster.Metadata(ctx, states)
		return err
	}); err != nil {
		return fmt.Errorf("cannot look for unfinished replaces: %w", err)
	}
	hidden := slices.DeleteFunc(states, func(name string) bool { return !errors.Is(m.Topics[name].Err, kafka.ErrTopicDenied) })
	if len(hidden) > 0 {
		r.result.OutOfSight = append(r.result.OutOfSight, "records that an unfinished replace would bring back, as this user lacks Describe on "+explain.Some(hidden))
	}
	return nil
}

func (r *run) findReaders(ctx context.Context) error {
	var names []string
	for _, t := range r.topics {
		names = append(names, t.name)
	}
	readers, err := r.cluster.ReadersOf(ctx, names)
	for _, t := range r.topics {
		t.readers = readers[t.name]
	}
	return err
}

func (t *topic) groups() (names []string) {
	for _, reader := range t.readers.Groups {
		names = append(names, reader.Group)
	}
	return names
}

var errOpenTransaction = errors.New("a transaction is open")

// awaitTransactions waits until none is open below the given offsets.
func (r *run) awaitTransactions(ctx context.Context, below kafka.Offsets) error {
	partitions := slices.Collect(maps.Keys(below))
	for deadline := time.Now().Add(r.limits.transaction); ; {
		stable, err := r.cluster.ListOffsets(ctx, partitions, kafka.StableEnd)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(partitions, func(p kafka.Partition) bool { return stable[p] < below[p] })
		if i < 0 {
			return nil
		}
		if p := partitions[i]; time.Now().After(deadline) {
			return fmt.Errorf("%w in partition %d from offset %d on; run again when its producer has ended it, or transaction.timeout.ms has", errOpenTransaction, p.ID, stable[p])
		}
		if err := kafka.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
