package offline

import (
	"context"
	"log/slog"
	"strings"

	"github.com/kmend/kmend/offline/internal/kraft"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// policy is what a topic's settings mean for a rewrite.
type policy struct {
	// compacted says why the topic counts as compacted; it is "" if it does not.
	compacted string
	// assumed is set if that rests on Kafka's built-in default, which the
	// broker's own file could override without a trace in the log dir.
	assumed bool
	tiered  bool
}

// A node is one broker, whose log dirs share a copy of the metadata.
type node struct{ cluster, id string }

func nodeOf(dir *logdir.Dir) node { return node{dir.ClusterID, dir.NodeID} }

// settings answers questions about topics from what the log dirs hold.
type settings struct {
	metadata map[node]*kraft.Metadata
	cleaned  map[node]map[string]bool
	// compactsByDefault is the one trace that server.properties can leave.
	compactsByDefault map[node]bool
}

func loadSettings(ctx context.Context, dirs []*logdir.Dir, all []logdir.Partition, log *slog.Logger) (*settings, error) {
	s := &settings{map[node]*kraft.Metadata{}, map[node]map[string]bool{}, map[node]bool{}}
	for _, dir := range dirs {
		topics, err := dir.CleanedTopics()
		if err != nil {
			return nil, err
		}
		for topic := range s.cleaned[nodeOf(dir)] {
			topics[topic] = true
		}
		s.cleaned[nodeOf(dir)] = topics
	}
	for _, p := range all {
		if p.Topic != logdir.MetadataTopic || p.State != "" {
			continue
		}
		metadata, err := kraft.Load(ctx, p)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			log.Warn("the KRaft metadata cannot be read, so every topic counts as compacted and tiered storage goes unnoticed", "error", err)
			continue
		}
		s.metadata[nodeOf(p.Dir)] = metadata
		for topic := range s.cleaned[nodeOf(p.Dir)] {
			if _, set := metadata.TopicConfig(topic, "cleanup.policy"); !set && metadata.HasTopic(topic) && !logdir.Internal(topic) {
				s.compactsByDefault[nodeOf(p.Dir)] = true
			}
		}
	}
	return s, nil
}

// restoreName gives a folder whose name Kafka has cut the whole name of its topic.
func (s *settings) restoreName(p *logdir.Partition) {
	metadata := s.metadata[nodeOf(p.Dir)]
	if !p.Cut || metadata == nil {
		return
	}
	if id, ok := p.TopicID(); ok {
		if name, ok := metadata.TopicName(id); ok {
			p.Topic, p.Cut = name, false
		}
	}
}

func (s *settings) policy(p logdir.Partition) policy {
	result := s.policyByMetadata(p)
	if result.compacted == "" && s.cleaned[nodeOf(p.Dir)][p.Topic] {
		result.compacted, result.assumed = "the cleaner's checkpoint lists the topic as compacted", false
	}
	if result.assumed && s.compactsByDefault[nodeOf(p.Dir)] {
		result.compacted, result.assumed = "the broker seems to compact by default: it has cleaned topics that have no cleanup.policy", false
	}
	return result
}

func (s *settings) policyByMetadata(p logdir.Partition) policy {
	metadata := s.metadata[nodeOf(p.Dir)]
	if metadata == nil {
		return policy{compacted: "the topic may be compacted, and these log dirs have no KRaft metadata to ask"}
	}
	known := metadata.HasTopic(p.Topic)
	if id, ok := p.TopicID(); ok {
		name, _ := metadata.TopicName(id)
		known = name == p.Topic
	}
	if !known && p.State == "delete" {
		return policy{} // a deleted topic is never cleaned again
	}
	if !known {
		return policy{compacted: "the topic may be compacted, and the KRaft metadata does not know it"}
	}
	cleanup, set := metadata.TopicConfig(p.Topic, "cleanup.policy")
	if !set {
		cleanup, set = metadata.BrokerConfig(p.Dir.NodeID, "log.cleanup.policy")
	}
	remote, _ := metadata.TopicConfig(p.Topic, "remote.storage.enable")
	result := policy{assumed: !set, tiered: strings.EqualFold(strings.TrimSpace(remote), "true")}
	if strings.Contains(strings.ToLower(cleanup), "compact") {
		result.compacted = "the topic is compacted"
	}
	return result
}
