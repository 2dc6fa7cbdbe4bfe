package policy

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline/internal/kraft"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// Settings is what some log dirs hold about their topics' settings.
type Settings struct {
	dirs      []*logdir.Dir
	nodes     map[nodeID]*node
	logStarts map[*logdir.Dir]map[logdir.TopicPartition]int64
}

type nodeID struct{ cluster, id string }

// A node is one broker, whose log dirs share a copy of the metadata.
type node struct {
	// metadata is nil if no dir has the metadata log, or if unreadable says why it could not be loaded.
	metadata   *kraft.Metadata
	unreadable error
	// cleaned holds the topics that the log cleaner has worked on.
	cleaned map[string]bool
	// compactsByDefault says that it has cleaned a topic that has no cleanup.policy,
	// which is the one trace that server.properties can leave.
	compactsByDefault bool
	// usesRemoteStorage says that it runs, or has run, with tiered storage on.
	usesRemoteStorage bool
	// usesConfluentTiering says that Confluent's tiered storage may be on for every topic.
	// The default for topics can stand in server.properties, so no topic's own settings rule it out.
	usesConfluentTiering bool
}

func (s *Settings) nodeOf(dir *logdir.Dir) *node { return s.nodes[nodeID{dir.ClusterID, dir.NodeID}] }

// Load reads the checkpoints of the dirs, and the metadata logs among all their partitions.
func Load(ctx context.Context, dirs []*logdir.Dir, all []logdir.Partition, log *slog.Logger) (*Settings, error) {
	s := &Settings{dirs: dirs, nodes: map[nodeID]*node{}, logStarts: map[*logdir.Dir]map[logdir.TopicPartition]int64{}}
	for _, dir := range dirs {
		if err := s.loadCheckpoints(dir); err != nil {
			return nil, err
		}
	}
	for _, p := range all {
		n := s.nodeOf(p.Dir)
		switch {
		case p.Topic == topicname.RemoteMetadata:
			n.usesRemoteStorage = true
		case p.Topic == topicname.ConfluentTierState:
			n.usesConfluentTiering = true
		case p.Topic == topicname.Metadata && p.State == "":
			n.loadMetadata(ctx, p, log)
		}
	}
	return s, ctx.Err()
}

func (s *Settings) loadCheckpoints(dir *logdir.Dir) error {
	if s.nodeOf(dir) == nil {
		s.nodes[nodeID{dir.ClusterID, dir.NodeID}] = &node{cleaned: map[string]bool{}}
	}
	n := s.nodeOf(dir)
	cleaned, err := dir.CleanedTopics()
	if err != nil {
		return err
	}
	maps.Copy(n.cleaned, cleaned)
	if dir.HasRemoteIndexCache() || dir.Config != nil && dir.Config.RemoteStorage {
		n.usesRemoteStorage = true
	}
	if dir.Config != nil && dir.Config.ConfluentTiering {
		n.usesConfluentTiering = true
	}
	s.logStarts[dir], err = dir.LogStartOffsets()
	return err
}

func (n *node) loadMetadata(ctx context.Context, p logdir.Partition, log *slog.Logger) {
	metadata, err := kraft.Load(ctx, p)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		log.Warn("the KRaft metadata cannot be read, so every topic counts as compacted and tiered storage is told by its traces", "error", err)
		n.unreadable = err
		return
	}
	n.metadata = metadata
	tiers, _ := metadata.BrokerConfig(p.Dir.NodeID, kraft.ConfluentTierKey)
	if strings.EqualFold(strings.TrimSpace(tiers), "true") || metadata.HasTopic(topicname.ConfluentTierState) {
		n.usesConfluentTiering = true
	}
	for topic := range n.cleaned {
		if _, set := metadata.TopicConfig(topic, "cleanup.policy"); !set && metadata.HasTopic(topic) && !topicname.Internal(topic) {
			n.compactsByDefault = true
		}
	}
}

// RestoreName gives a folder whose name Kafka has cut the whole name of its topic.
func (s *Settings) RestoreName(p *logdir.Partition) {
	metadata := s.nodeOf(p.Dir).metadata
	if !p.Cut || metadata == nil {
		return
	}
	id, ok := p.TopicID()
	if !ok {
		return
	}
	if name, ok := metadata.TopicName(id); ok {
		p.Topic = name
		p.Cut = false
	}
}

// NewestMetadata returns the most recent metadata of the dirs. It returns nil if
// they have none, or are not all of one cluster.
func (s *Settings) NewestMetadata() *kraft.Metadata {
	var newest *kraft.Metadata
	for _, dir := range s.dirs {
		if dir.ClusterID != s.dirs[0].ClusterID {
			return nil
		}
		if m := s.nodeOf(dir).metadata; m != nil && (newest == nil || m.Offset > newest.Offset) {
			newest = m
		}
	}
	return newest
}

// ClusterTopics returns the topics that [Settings.NewestMetadata] has, on whichever brokers.
func (s *Settings) ClusterTopics() []string {
	if metadata := s.NewestMetadata(); metadata != nil {
		return metadata.TopicNames()
	}
	return nil
}

// MissingMetadata returns a problem for each KRaft node of these partitions whose
// metadata is lacking. The other traces of tiered storage can all be absent, and
// only the broker's file can then rule it out.
func (s *Settings) MissingMetadata(partitions []logdir.Partition) []findings.Problem {
	var problems []findings.Problem
	reported := map[*node]bool{}
	for _, p := range partitions {
		n := s.nodeOf(p.Dir)
		ruledOut := p.Dir.Config != nil && !p.Dir.Config.RemoteStorage
		if reported[n] || !p.Dir.KRaft || n.metadata != nil || topicname.Internal(p.Topic) || ruledOut {
			continue
		}
		reported[n] = true
		cause := "is in none of these log dirs"
		remedy := "give all of the broker's log dirs, or its --broker-config"
		if n.unreadable != nil {
			cause = fmt.Sprintf("cannot be read (%s)", explain.Text(n.unreadable.Error()))
			remedy = "put that right, or give the broker's --broker-config"
		}
		problems = append(problems, findings.Problem{Reason: findings.NoMetadata, File: p.Dir.Path, Message: fmt.Sprintf(
			"the node's %s %s, so copies in tiered storage cannot be ruled out; %s", topicname.Metadata, cause, remedy)})
	}
	return problems
}
