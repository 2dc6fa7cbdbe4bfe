package offline

// What a run can say of the rest of the cluster, from its own copy of the KRaft metadata.

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/offline/internal/kraft"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

func uuidText(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// describeCluster returns every selected partition of the cluster with its
// replicas, or nil if the metadata does not tell. The plan and the tagger may be nil.
func describeCluster(walker *walk.Walker, p *walk.Plan, tagger *receipt.Tagger) *receipt.Cluster {
	// A run on less than whole log dirs must never count as covering a replica.
	if p == nil || !allWhole(walker.Source.Dirs) {
		return nil
	}
	metadata := p.Settings.NewestMetadata()
	if metadata == nil {
		return nil
	}
	placement, err := metadata.Placement()
	if err != nil {
		walker.Source.Log.Warn("the KRaft metadata does not tell where the replicas are", "error", err)
		return nil
	}
	c := &receipt.Cluster{ID: walker.Source.Dirs[0].ClusterID, MetadataOffset: metadata.Offset}
	for _, id := range slices.Sorted(maps.Keys(placement.Brokers)) {
		b := receipt.Broker{ID: id, Host: placement.Brokers[id].Host}
		for _, dir := range placement.Brokers[id].LogDirs {
			b.DirectoryIDs = append(b.DirectoryIDs, uuidText(dir))
		}
		c.Brokers = append(c.Brokers, b)
	}
	for _, name := range metadata.Topics() {
		if !walker.WantsTopic(name) {
			continue
		}
		id, _ := metadata.TopicID(name)
		topic := receipt.Topic{Name: name, Ref: receipt.TopicRef(id), Tiered: metadata.MayHaveRemoteData(id)}
		if tagger != nil {
			topic.SelectionTag = tagger.Tag(id)
		}
		for _, number := range slices.Sorted(maps.Keys(placement.Partitions[id])) {
			if walker.Source.Run.Selector.WantsPartition(name, number) {
				topic.Replicas = append(topic.Replicas, replicasOf(number, placement.Partitions[id][number])...)
			}
		}
		c.Topics = append(c.Topics, topic)
	}
	return c
}

func replicasOf(number int32, p kraft.Partition) (replicas []receipt.Replica) {
	for i, broker := range p.Replicas {
		replica := receipt.Replica{Partition: number, Broker: broker}
		if len(p.Directories) == len(p.Replicas) && kraft.IsDirectory(p.Directories[i]) {
			replica.DirectoryID = uuidText(p.Directories[i])
		}
		replicas = append(replicas, replica)
	}
	return replicas
}

// otherBrokers returns those that hold selected partitions and were not read.
func otherBrokers(source walk.Source, p *walk.Plan, c *receipt.Cluster) []Broker {
	if c == nil {
		return nil
	}
	affected := map[logdir.TopicPartition]bool{}
	for _, file := range p.Files {
		if account := source.Run.Report.Account(file.Unit); account.Fates.Counts().Matched > 0 {
			affected[file.TopicPartition()] = true
		}
	}
	byID := map[int32]*Broker{}
	for _, topic := range c.Topics {
		for _, replica := range topic.Replicas {
			b := byID[replica.Broker]
			if b == nil {
				b = &Broker{ID: replica.Broker, Host: c.Broker(replica.Broker).Host, Affected: []string{}}
				byID[b.ID] = b
			}
			b.Selected++
			if affected[logdir.TopicPartition{Topic: topic.Name, Number: replica.Partition}] {
				b.Affected = append(b.Affected, fmt.Sprintf("%s-%d", topic.Name, replica.Partition))
			}
		}
	}
	others := []Broker{}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if !slices.ContainsFunc(source.Dirs, func(d *logdir.Dir) bool { return d.NodeID == strconv.Itoa(int(id)) }) {
			others = append(others, *byID[id])
		}
	}
	return others
}
