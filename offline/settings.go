package offline

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/kmend/kmend/host/explain"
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
	// tiered is set if the topic has, or seems to have, segments in remote storage.
	tiered bool
	// held is set if the metadata shows that cleaning is held off, and hold if it shows how to do that.
	held bool
	hold *CleanerHold
}

// A node is one broker, whose log dirs share a copy of the metadata.
type node struct{ cluster, id string }

func nodeOf(dir *logdir.Dir) node { return node{dir.ClusterID, dir.NodeID} }

// settings answers questions about topics from what the log dirs hold.
type settings struct {
	metadata map[node]*kraft.Metadata
	// unreadable says why a node's metadata log, which is there, could not be loaded.
	unreadable map[node]error
	cleaned    map[node]map[string]bool
	// compactsByDefault is the one trace that server.properties can leave.
	compactsByDefault map[node]bool
	// tiers holds the nodes that run, or have run, with tiered storage on.
	tiers     map[node]bool
	logStarts map[*logdir.Dir]map[logdir.TopicPartition]int64
}

func loadSettings(ctx context.Context, dirs []*logdir.Dir, all []logdir.Partition, log *slog.Logger) (*settings, error) {
	s := &settings{
		metadata: map[node]*kraft.Metadata{}, cleaned: map[node]map[string]bool{}, compactsByDefault: map[node]bool{},
		unreadable: map[node]error{}, tiers: map[node]bool{}, logStarts: map[*logdir.Dir]map[logdir.TopicPartition]int64{},
	}
	for _, dir := range dirs {
		topics, err := dir.CleanedTopics()
		if err != nil {
			return nil, err
		}
		for topic := range s.cleaned[nodeOf(dir)] {
			topics[topic] = true
		}
		s.cleaned[nodeOf(dir)] = topics
		if s.logStarts[dir], err = dir.LogStartOffsets(); err != nil {
			return nil, err
		}
		if dir.HasRemoteIndexCache() || dir.Config != nil && dir.Config.RemoteStorage {
			s.tiers[nodeOf(dir)] = true
		}
	}
	for _, p := range all {
		if p.Topic == logdir.RemoteMetadataTopic {
			s.tiers[nodeOf(p.Dir)] = true
		}
		if p.Topic != logdir.MetadataTopic || p.State != "" {
			continue
		}
		metadata, err := kraft.Load(ctx, p)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			log.Warn("the KRaft metadata cannot be read, so every topic counts as compacted and tiered storage is told by its traces", "error", err)
			s.unreadable[nodeOf(p.Dir)] = err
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
	result.tiered = s.tiered(p)
	if file := p.Dir.Config; result.assumed && file != nil {
		if result.assumed = false; file.Compacts {
			result.compacted = "the broker's file makes topics compacted by default"
		}
	}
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
	known := knows(metadata, p)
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
	result := policy{assumed: !set, hold: cleanerHold(metadata, p.Topic)}
	result.held = result.hold == nil
	if strings.Contains(strings.ToLower(cleanup), "compact") {
		result.compacted = "the topic is compacted"
	}
	return result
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
func (s *settings) tiered(p logdir.Partition) bool {
	if logdir.Internal(p.Topic) {
		return false
	}
	metadata, tiers := s.metadata[nodeOf(p.Dir)], s.tiers[nodeOf(p.Dir)]
	known := metadata != nil && knows(metadata, p)
	if metadata != nil {
		id, ok := p.TopicID()
		if !ok {
			id, _ = metadata.TopicID(p.Topic)
		}
		if metadata.MayHaveRemoteData(id) {
			return true
		}
	}
	switch {
	case !known && tiers:
		return true // Kafka 3.6 and 3.7 leave no sign of which topics it is
	case known && !tiers:
		return false
	}
	start, noted := s.logStarts[p.Dir][logdir.TopicPartition{Topic: p.Topic, Number: p.Number}]
	if !noted || p.State != "" {
		return false
	}
	base, ok := firstBase(p)
	if known {
		// A snapshot has forgotten earlier settings, but the log still starts
		// before its first local segment.
		return ok && start < base
	}
	// Kafka notes no other partition unless it starts after that segment does.
	return !ok || start <= base
}

// blindSpots returns a problem for each KRaft node of these partitions whose
// metadata is lacking. The other traces of tiered storage can all be absent, and
// only the broker's file can then rule it out.
func (s *settings) blindSpots(partitions []*partition) (problems []Problem) {
	told := map[node]bool{}
	for _, p := range partitions {
		n, file := nodeOf(p.Dir), p.Dir.Config
		if told[n] || !p.Dir.KRaft || s.metadata[n] != nil || logdir.Internal(p.Topic) || file != nil && !file.RemoteStorage {
			continue
		}
		told[n] = true
		cause, remedy := "is in none of these log dirs", "give all of the broker's log dirs, or its --broker-config"
		if err := s.unreadable[n]; err != nil {
			cause, remedy = fmt.Sprintf("cannot be read (%s)", explain.Text(err.Error())), "put that right, or give the broker's --broker-config"
		}
		problems = append(problems, Problem{Reason: ReasonNoMetadata, File: p.Dir.Path, Message: fmt.Sprintf(
			"the node's %s %s, so copies in tiered storage cannot be ruled out; %s", logdir.MetadataTopic, cause, remedy)})
	}
	return problems
}

// firstBase counts segments that await deletion: a noted start offset may be as old as they are.
func firstBase(p logdir.Partition) (int64, bool) {
	segments, _, err := p.Segments()
	if err != nil || len(segments) == 0 {
		return 0, false
	}
	return segments[0].FirstOffset, true
}
