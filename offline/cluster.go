package offline

// What a run can say of the rest of the cluster, from its own copy of the KRaft metadata.

import (
	"cmp"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kmend/kmend/offline/internal/kraft"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/receipt"
)

// tagRounds makes a guess at a selection slow even for one who knows a topic's id.
const tagRounds = 200_000

func uuidText(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// keyed derives text from a topic's id, without giving the id away.
func keyed(topicID [16]byte, data []byte) string {
	mac := hmac.New(sha256.New, topicID[:])
	mac.Write(data)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:9])
}

func topicRef(id [16]byte) string { return keyed(id, []byte("ref")) }

// newest returns the most recent metadata of the dirs, if they are all of one cluster.
func (s *settings) newest(dirs []*logdir.Dir) (newest *kraft.Metadata) {
	for _, dir := range dirs {
		if dir.ClusterID != dirs[0].ClusterID {
			return nil
		}
		if m := s.metadata[nodeOf(dir)]; m != nil && (newest == nil || m.Offset > newest.Offset) {
			newest = m
		}
	}
	return newest
}

// cluster returns every selected partition of the cluster with its replicas, or
// nil. tag, if set, gives a topic its selection's tag.
func (r *run) cluster(tag func(topicID [16]byte) string) *receipt.Cluster {
	if r.report.settings == nil {
		return nil
	}
	metadata := r.report.settings.newest(r.dirs)
	if metadata == nil {
		return nil
	}
	placement, err := metadata.Placement()
	if err != nil {
		r.log.Warn("the KRaft metadata does not tell where the replicas are", "error", err)
		return nil
	}
	c := &receipt.Cluster{ID: r.dirs[0].ClusterID, MetadataOffset: metadata.Offset}
	for _, id := range slices.Sorted(maps.Keys(placement.Brokers)) {
		b := receipt.Broker{ID: id, Host: placement.Brokers[id].Host}
		for _, dir := range placement.Brokers[id].LogDirs {
			b.DirectoryIDs = append(b.DirectoryIDs, uuidText(dir))
		}
		c.Brokers = append(c.Brokers, b)
	}
	for _, name := range metadata.Topics() {
		if !r.selector.wantsTopic(name) || r.admit != nil && !r.admit(name) {
			continue
		}
		id, _ := metadata.TopicID(name)
		topic := receipt.Topic{Name: name, Ref: topicRef(id), Tiered: metadata.MayHaveRemoteData(id)}
		if tag != nil {
			topic.SelectionTag = tag(id)
		}
		for _, number := range slices.Sorted(maps.Keys(placement.Partitions[id])) {
			if len(r.selector.Partitions) == 0 || slices.Contains(r.selector.Partitions, number) {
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

// selectionTagger lets receipts show that they sought the same, and not what. A
// tag is keyed by its topic's random id, which no receipt holds.
func (r *run) selectionTagger(chain Chain) (func([16]byte) string, error) {
	sought := r.selector.content()
	if chain != nil && r.selector.secrets == nil { // with secrets, clean means that none is left, whatever ran
		sought += fmt.Sprintf(" %x", chain.Fingerprint())
	}
	slow, err := pbkdf2.Key(sha256.New, sought, []byte("kmend selection "+r.dirs[0].ClusterID), tagRounds, sha256.Size)
	return func(id [16]byte) string { return keyed(id, slow) }, err
}

// otherBrokers returns those that hold selected partitions and were not read.
func (r *run) otherBrokers(c *receipt.Cluster) []Broker {
	if c == nil {
		return nil
	}
	affected := map[logdir.TopicPartition]bool{}
	for _, file := range r.report.files {
		affected[file.key()] = affected[file.key()] || file.tally.Matched > 0
	}
	byID := map[int32]Broker{}
	for _, topic := range c.Topics {
		for _, replica := range topic.Replicas {
			b := byID[replica.Broker]
			if b.Selected++; affected[logdir.TopicPartition{Topic: topic.Name, Number: replica.Partition}] {
				b.Affected = append(b.Affected, fmt.Sprintf("%s-%d", topic.Name, replica.Partition))
			}
			byID[replica.Broker] = b
		}
	}
	others := []Broker{}
	for id, b := range byID {
		if !slices.ContainsFunc(r.dirs, func(d *logdir.Dir) bool { return d.NodeID == strconv.Itoa(int(id)) }) {
			others = append(others, Broker{id, c.Broker(id).Host, b.Selected, append([]string{}, b.Affected...)})
		}
	}
	slices.SortFunc(others, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return others
}
