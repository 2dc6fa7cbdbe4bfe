package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/stream/internal/settings"
	"github.com/kmend/kmend/stream/internal/task"
	"github.com/kmend/kmend/stream/internal/topics"
)

const (
	// maxTargets bounds the cache of topics, whose names headers and plugins may invent.
	maxTargets = 10_000
	// timeToRead is how long consumers must have for a record before its topic's retention may delete it.
	timeToRead = time.Hour
)

// target is a topic that letters name.
type target struct {
	output topics.Output
	// refusal, if set, is why no letter can go there.
	refusal *refusal
	warned  bool // that it is compacted
}

// router finds the partition for each letter.
type router struct {
	settings settings.Redrive
	cluster  *kafka.Cluster
	outputs  *topics.Outputs
	targets  map[string]*target
	hasher   task.KeyHasher
}

func failure(reason findings.Reason, format string, args ...any) *task.Failure {
	return &task.Failure{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// topicFor returns the topic for a letter that has left the chain with the given one, or "" if it has none.
func (r *router) topicFor(l *letter, afterChain string) string {
	to := r.settings.Flags.To
	switch {
	case r.hasFixedTopic():
		return to
	case l.origin.topic == "" && afterChain == r.settings.Flags.From:
		return ""
	case to != "":
		return topics.Template(to).Expand(afterChain)
	}
	return afterChain
}

// A refusal says why no letter can go to a topic.
type refusal struct {
	reason findings.Reason
	why    string
}

func (r *refusal) failure(topic string) *task.Failure {
	return failure(r.reason, "is bound for topic %s, %s", topic, r.why)
}

func (r *router) hasFixedTopic() bool {
	to := r.settings.Flags.To
	return to != "" && topics.Template(to).Expand("") == to
}

func (r *router) target(ctx context.Context, name string) (*target, error) {
	if t := r.targets[name]; t != nil {
		return t, nil
	}
	t, err := r.lookUp(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(r.targets) >= maxTargets {
		clear(r.targets)
	}
	r.targets[name] = t
	return t, nil
}

func (r *router) lookUp(ctx context.Context, name string) (*target, error) {
	var output topics.Output
	refused := func(reason findings.Reason, why string) (*target, error) {
		return &target{output: output, refusal: &refusal{reason, why}}, nil
	}
	const internal = "which is Kafka's, a registry's or kmend's own"
	switch {
	case name == r.settings.Flags.From:
		return refused(findings.BadRoute, "which is the dead-letter topic itself; name another with --to")
	case topicname.Protected(name):
		return refused(findings.InternalTopic, internal)
	}
	output, err := r.outputs.Existing(ctx, name)
	if err == nil {
		err = r.cluster.Authorize(ctx, sarama.AclOperationWrite, []string{name})
	}
	switch {
	case errors.Is(err, kafka.ErrUnknownTopic):
		return refused(findings.BadRoute, "which does not exist; create it, or name another with --to")
	case errors.Is(err, topics.ErrInternal):
		return refused(findings.InternalTopic, internal)
	case errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		return refused(findings.Denied, "on which this user needs the ACL Write")
	case err != nil:
		return nil, fmt.Errorf("topic %s: %w", name, err)
	}
	return &target{output: output}, nil
}

// route gives a letter its partition, or else its failure.
func (r *router) route(ctx context.Context, l *letter, now time.Time) (err error) {
	switch {
	case l.to.Topic == "":
		l.failure = failure(findings.NoTopic, "has no header that names its topic; give one with --to")
		return nil
	case !topicname.Legal(l.to.Topic):
		l.to.Topic = "" // not shown: a plugin may have made it from the record
		l.failure = failure(findings.BadRoute, "has a topic after the plugins that makes no legal name")
		return nil
	}
	t, err := r.target(ctx, l.to.Topic)
	if err != nil {
		return err
	}
	if t.refusal != nil {
		name := l.to.Topic
		if name != r.topicFor(l, cmp.Or(l.origin.topic, r.settings.Flags.From)) && name != r.settings.Flags.From && t.output.Name == "" {
			name = topics.Unnamed
		}
		l.failure = t.refusal.failure(name)
		return nil
	}
	l.maxBatchBytes = t.output.MaxBatchBytes
	if l.failure = checkFit(l, t.output, now); l.failure != nil {
		return nil
	}
	if err := r.place(ctx, l, t.output); err != nil {
		return err
	}
	if l.failure == nil && t.output.Compacted() && !t.warned {
		t.warned = true
		r.cluster.Log.Warn("the topic is compacted, so Kafka will delete any newer record that it has for a dead letter's key", "topic", l.to.Topic)
	}
	return nil
}

// checkFit returns why a topic would refuse a letter's record, or would take it and lose it.
func checkFit(l *letter, to topics.Output, now time.Time) *task.Failure {
	if to.Compacted() && l.record.Key == nil {
		return failure(findings.OutputRejected, "has no key, which the compacted topic %s needs", to.Name)
	}
	maxAge, limited := to.MaxAge()
	age := now.UnixMilli() - l.record.Timestamp
	if limited && l.record.Timestamp >= 0 && age > maxAge-min(timeToRead.Milliseconds(), maxAge/2) {
		return failure(findings.TooOld, "is so old that the retention.ms of topic %s may delete it before it is read; add --new-timestamps", to.Name)
	}
	return nil
}

// place keeps a letter's partition number where that puts it beside the other records of its
// key: in its own topic, and in another that has as many partitions. Elsewhere it goes by its key.
func (r *router) place(ctx context.Context, l *letter, to topics.Output) error {
	o := &l.origin
	home := to.Name == o.topic
	keeps := o.partition != unknown && !r.settings.Flags.ByKey
	if keeps && !home {
		keeps = false
		if o.topic != "" {
			from, err := r.target(ctx, o.topic)
			if err != nil {
				return err
			}
			keeps = from.output.Partitions == to.Partitions && int(o.partition) < to.Partitions
		}
	}
	switch {
	case home && o.badPartition && !r.settings.Flags.ByKey:
		l.failure = failure(findings.BadHeader, "has a header for its partition that holds no partition's number; add --by-key")
	case !keeps:
		l.to.ID = r.hasher.Partition(l.record.Key, l.record.Partition, to.Partitions)
	case int(o.partition) >= to.Partitions:
		l.failure = failure(findings.BadRoute, "is bound for partition %d of topic %s, which has only %d; add partitions, or --by-key", o.partition, to.Name, to.Partitions)
	default:
		l.to.ID = o.partition
	}
	return nil
}
