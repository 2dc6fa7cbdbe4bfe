// Package policy tells what a topic's settings allow, from what a broker's log
// dirs hold: whether it is compacted, and whether it has segments elsewhere.
package policy

import (
	"strings"

	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/kraft"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// Policy is what a topic's settings mean for a run.
type Policy struct {
	// Compacted says why the topic counts as compacted; it is "" if it does not.
	Compacted string
	// Assumed is set if that rests on Kafka's built-in default, which the
	// broker's own file could override without a trace in the log dir.
	Assumed bool
	// NeverCompacted says that the metadata knows the topic, and that no setting or checkpoint
	// shows that it is or was compacted. A snapshot of the metadata forgets earlier settings.
	NeverCompacted bool
	// Tiered is set if the topic has, or seems to have, segments in remote storage.
	Tiered bool
	// Held is set if the metadata shows that cleaning is held off, and Hold if it shows how to do that.
	Held bool
	Hold *Hold
}

// Policy returns that of a partition's topic.
func (s *Settings) Policy(p logdir.Partition) Policy {
	n := s.nodeOf(p.Dir)
	policy := policyByMetadata(n.metadata, p)
	policy.Tiered = s.tiered(p)
	if file := p.Dir.Config; policy.Assumed && file != nil {
		policy.Assumed = false
		if file.Compacts {
			policy.Compacted = "the broker's file makes topics compacted by default"
		}
	}
	switch {
	case policy.Compacted == "" && n.cleaned[p.Topic]:
		policy.Compacted = "the cleaner's checkpoint lists the topic as compacted"
		policy.Assumed = false
	case policy.Assumed && n.compactsByDefault:
		policy.Compacted = "the broker seems to compact by default: it has cleaned topics that have no cleanup.policy"
		policy.Assumed = false
	}
	policy.NeverCompacted = p.Topic == topicname.Metadata || policy.Compacted == "" && knows(n.metadata, p) && !n.metadata.WasCompacted(p.Topic)
	return policy
}

func policyByMetadata(metadata *kraft.Metadata, p logdir.Partition) Policy {
	if metadata == nil {
		return Policy{Compacted: "the topic may be compacted, and these log dirs have no KRaft metadata to ask"}
	}
	known := knows(metadata, p)
	if !known && p.State == "delete" {
		return Policy{} // a deleted topic is never cleaned again
	}
	if !known {
		return Policy{Compacted: "the topic may be compacted, and the KRaft metadata does not know it"}
	}
	cleanup, set := metadata.TopicConfig(p.Topic, "cleanup.policy")
	if !set {
		cleanup, set = metadata.BrokerConfig(p.Dir.NodeID, "log.cleanup.policy")
	}
	hold := holdFor(metadata, p.Topic)
	policy := Policy{Assumed: !set, Hold: hold, Held: hold == nil}
	if strings.Contains(strings.ToLower(cleanup), "compact") {
		policy.Compacted = "the topic is compacted"
	}
	return policy
}

// knows reports whether a folder is of the topic that now has its name.
func knows(metadata *kraft.Metadata, p logdir.Partition) bool {
	if id, ok := p.TopicID(); ok {
		name, _ := metadata.TopicName(id)
		return name == p.Topic
	}
	return metadata.HasTopic(p.Topic)
}

// tiered errs towards yes, since a wrong no would let a scan say "clean".
func (s *Settings) tiered(p logdir.Partition) bool {
	if p.HasTierState() {
		return true
	}
	if topicname.Internal(p.Topic) {
		return false
	}
	n := s.nodeOf(p.Dir)
	if n.usesConfluentTiering {
		return true
	}
	known := n.metadata != nil && knows(n.metadata, p)
	if n.metadata != nil {
		id, ok := p.TopicID()
		if !ok {
			id, _ = n.metadata.TopicID(p.Topic)
		}
		if n.metadata.MayHaveRemoteData(id) {
			return true
		}
	}
	switch {
	case !known && n.usesRemoteStorage:
		return true // Kafka 3.6 and 3.7 leave no sign of which topics it is
	case known && !n.usesRemoteStorage:
		return false
	}
	start, noted := s.logStarts[p.Dir][logdir.TopicPartition{Topic: p.Topic, Number: p.Number}]
	if !noted || p.State != "" {
		return false
	}
	base, ok := firstBaseOffset(p)
	if known {
		// A snapshot has forgotten earlier settings, but the log still starts
		// before its first local segment.
		return ok && start < base
	}
	// Kafka notes the start of a partition that is not tiered only if it lies after that segment's.
	return !ok || start <= base
}

// firstBaseOffset counts segments that await deletion, as a noted start offset may be as old as they are.
func firstBaseOffset(p logdir.Partition) (int64, bool) {
	segments, _, err := p.Segments()
	if err != nil || len(segments) == 0 {
		return 0, false
	}
	return segments[0].FirstOffset, true
}
