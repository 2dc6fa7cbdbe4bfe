package served

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
)

// Neighbouring partitions are fetched together while they are at most this many, with this many offsets in all.
const (
	groupPartitions = 100
	groupOffsets    = 10_000
)

// partition is one that is to be read.
type partition struct {
	id      kafka.Partition
	topicID kafka.TopicID
	unit    findings.Unit

	// unlisted says why the broker did not tell the bounds. If it is set, those below are not.
	unlisted error
	// leader told that the log had the offsets from logStart up to logEnd.
	leader           kafka.Leader
	logStart, logEnd int64
	// The offsets from first up to end are to be read.
	first, end int64
	// The offsets from skipFrom up to skipTo hold no record that is new enough for --since.
	skipFrom, skipTo int64

	// These belong to the worker that reads the partition.
	// skipped says that some offsets were not fetched because of --since.
	skipped bool
	// excused says that this is one of Kafka's own partitions, which the user may not read.
	excused bool
}

func newPartition(topic string, number int32, id kafka.TopicID) *partition {
	return &partition{id: kafka.Partition{Topic: topic, ID: number}, topicID: id, unit: findings.Unit{Topic: topic, Partition: number}}
}

// span is the number of offsets to pass.
func (p *partition) span() int64 { return max(0, p.end-p.first) }

// plan is what a selection comes down to.
type plan struct {
	clusterID    string
	byVisibility bool
	// hasUserTopic says that not all partitions are Kafka's own.
	hasUserTopic bool
	// partitions are in the order of their topics and numbers.
	partitions []*partition
}

// extent may be called once the workers have ended.
func (p *plan) extent() Extent {
	e := Extent{ClusterID: p.clusterID, ByVisibility: p.byVisibility}
	topics := map[string]bool{}
	for _, each := range p.partitions {
		if each.excused {
			e.DeniedInternal = append(e.DeniedInternal, each.id.Topic)
			continue
		}
		topics[each.id.Topic] = true
		e.Partitions++
		e.SkippedByTime = e.SkippedByTime || each.skipped
	}
	e.Topics = len(topics)
	e.DeniedInternal = slices.Compact(e.DeniedInternal)
	return e
}

// makePlan finds the selected partitions and their bounds.
func (r *run) makePlan(ctx context.Context) error {
	selector := r.scan.Selector
	spec := selector.Spec()
	r.plan.clusterID = r.cluster.ID
	r.plan.byVisibility = len(spec.Topics) == 0 || spec.TopicRegex != ""
	metadata, err := r.describe(ctx, spec.Topics)
	if err != nil {
		return err
	}

	present := map[string][]int32{}
	var problems []findings.Problem
	var watched []string
	names := slices.Sorted(maps.Keys(metadata.Topics))
	for _, name := range names {
		topic := metadata.Topics[name]
		present[name] = nil
		if len(topic.Leaders) == 0 && selector.WantsTopic(name) {
			problems = append(problems, undescribed(name, topic.Err, visibleTopics(metadata)))
			// Its partitions are unknown, so none that was asked for is known to be missing.
			present[name] = spec.Partitions
		}
		for i := range topic.Leaders {
			number := int32(i)
			present[name] = append(present[name], number)
			if selector.WantsPartition(name, number) && (r.source.PassOver == nil || !r.source.PassOver(name)) {
				r.plan.partitions = append(r.plan.partitions, newPartition(name, number, topic.ID))
			}
		}
		if len(topic.Leaders) > 0 && (selector.WantsTopic(name) || name == topicname.Schemas) {
			watched = append(watched, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(topicname.Unfinished(metadata.Topics, spec.Topics, selector.WantsTopic))) {
		problems = append(problems, findings.Problem{Reason: findings.UnfinishedReplace, Topic: name, Message: fmt.Sprintf(
			"a replace of topic %s is unfinished, so it may lack records that are in topic %s; let that end, or run its kmend purge again",
			explain.Text(name), explain.Text(topicname.Copy(name)))})
		if _, exists := present[name]; !exists {
			present[name] = spec.Partitions
		}
	}
	r.plan.hasUserTopic = slices.ContainsFunc(r.plan.partitions, func(p *partition) bool { return !topicname.Internal(p.id.Topic) })
	selector.NoteTopics(present)
	if missing := selector.Missing(present); missing != "" {
		if !spec.MissingOK {
			return explain.Usagef("the cluster shows this user no %s; where it may lack that, add --missing-ok", missing)
		}
		r.log.Info("the cluster shows this user no " + missing)
	}
	if len(r.plan.partitions) == 0 && len(problems) == 0 && !spec.MissingOK {
		// Without any right a user sees an empty cluster, which must not pass for a clean one.
		return explain.Usagef("the cluster shows this user no topic to read; check that it has the ACLs Describe and Read on the topics, or add --missing-ok")
	}
	for _, problem := range problems {
		r.scan.Report.Problem(problem)
	}

	r.leaders = newLeaders(r.cluster, metadata, watched, r.source.LeaderWait, r.log)
	if schemas := metadata.Topics[topicname.Schemas]; len(schemas.Leaders) > 0 && r.scan.Schemas != nil {
		r.offerSchemas(schemas.ID)
	}
	raw := r.newRaw()
	defer raw.Close()
	if err := r.listBounds(ctx, raw, r.plan.partitions); err != nil {
		return err
	}
	r.narrow(ctx, raw, r.plan.partitions)
	return ctx.Err()
}

// describe returns the topics that the cluster shows, and those of the named
// ones that it refuses to describe. A broker refuses whether or not they exist.
func (r *run) describe(ctx context.Context, named []string) (kafka.Metadata, error) {
	all, err := r.cluster.Metadata(ctx, nil)
	if err != nil {
		return all, fmt.Errorf("cannot list the topics: %w", err)
	}
	unseen := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(named))), func(name string) bool {
		_, seen := all.Topics[name]
		return seen
	})
	if len(unseen) == 0 {
		return all, nil
	}
	asked, err := r.cluster.Metadata(ctx, unseen)
	if err != nil {
		return all, fmt.Errorf("cannot describe the topics: %w", err)
	}
	for name, topic := range asked.Topics {
		if !errors.Is(topic.Err, kafka.ErrUnknownTopic) && !errors.Is(topic.Err, kafka.ErrInvalidTopic) {
			all.Topics[name] = topic
		}
	}
	return all, nil
}

func visibleTopics(m kafka.Metadata) []string {
	names := slices.Sorted(maps.Keys(m.Topics))
	return slices.DeleteFunc(names, func(name string) bool { return len(m.Topics[name].Leaders) == 0 })
}

// groupSmall cuts the partitions into runs for one worker each. A request costs
// a round trip, so small neighbours stay together and share one.
func groupSmall(partitions []*partition) [][]*partition {
	var groups [][]*partition
	var from int
	var offsets int64
	for i, p := range partitions {
		if i > from && (i-from == groupPartitions || offsets+p.span() > groupOffsets) {
			groups = append(groups, partitions[from:i])
			from = i
			offsets = 0
		}
		offsets += p.span()
	}
	if from < len(partitions) {
		groups = append(groups, partitions[from:])
	}
	return groups
}
