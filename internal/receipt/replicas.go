package receipt

// Matching each replica of a cluster with the latest run that read it.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
)

// A visit is a log dir as the latest run on it saw it.
type visit struct {
	dir         LogDir
	receiptPath string
	verdict     findings.Verdict
	folders     map[partitionKey]*Partition
	// unregistered says that its broker had registered other log dirs and not this one, as for metadata.log.dir.
	unregistered bool
}

type partitionKey struct {
	topicRef string
	number   int32
}

func latestFirst(all []Filed) []Filed {
	return slices.SortedStableFunc(slices.Values(all), func(a, b Filed) int { return b.Receipt.Finished.Compare(a.Receipt.Finished) })
}

// latestVisits returns the log dirs by node id. refOf gives the [Topic.Ref] of a folder.
func latestVisits(all []Filed, refOf func(*Partition) string) map[string][]visit {
	nodes := map[string][]visit{}
	for _, f := range latestFirst(all) {
		for _, dir := range f.Receipt.LogDirs {
			sameDir := func(v visit) bool { return v.dir.Identity() == dir.Identity() }
			if slices.ContainsFunc(nodes[dir.NodeID], sameDir) {
				continue
			}
			v := visit{dir: dir, receiptPath: f.Path, verdict: f.Receipt.Verdict(), folders: map[partitionKey]*Partition{}}
			if cluster := f.Receipt.Cluster; cluster != nil {
				v.unregistered = slices.ContainsFunc(cluster.Brokers, func(b Broker) bool {
					return strconv.Itoa(int(b.ID)) == dir.NodeID && len(b.DirectoryIDs) > 0 && !slices.Contains(b.DirectoryIDs, dir.DirectoryID)
				})
			}
			for _, p := range dir.Partitions {
				if p.InUse() {
					v.folders[partitionKey{refOf(p), p.Number}] = p
				}
			}
			nodes[dir.NodeID] = append(nodes[dir.NodeID], v)
		}
	}
	return nodes
}

// lastHits returns the highest offset of each partition at which any run had a match.
func lastHits(all []Filed, refOf func(*Partition) string) map[partitionKey]int64 {
	last := map[partitionKey]int64{}
	for _, f := range all {
		for _, dir := range f.Receipt.LogDirs {
			for _, p := range dir.Partitions {
				key := partitionKey{refOf(p), p.Number}
				for _, file := range p.Files {
					for _, hit := range slices.Concat(file.Matched, file.Changed) {
						last[key] = max(last[key], hit[1])
					}
				}
			}
		}
	}
	return last
}

type topicReplica struct {
	topic   *Topic
	replica Replica
}

func (r topicReplica) String() string { return fmt.Sprintf("%s-%d", r.topic.Name, r.replica.Partition) }

func (c *Coverage) coverCluster(cluster *Cluster, nodes map[string][]visit, hits map[partitionKey]int64, setAside map[string]bool) {
	byBroker := map[int32][]topicReplica{}
	for i, topic := range cluster.Topics {
		if topic.Tiered {
			c.addGap(findings.Problem{Reason: findings.TieredStorage, Topic: topic.Name}, "topic %s has segments in remote storage, which no run can reach", topic.Name)
		}
		for _, replica := range topic.Replicas {
			byBroker[replica.Broker] = append(byBroker[replica.Broker], topicReplica{&cluster.Topics[i], replica})
			c.Replicas++
		}
	}
	if c.Placement == byCluster {
		// A running broker does not list its stray and deleted folders, so one without a replica needs a receipt too.
		for _, b := range cluster.Brokers {
			if byBroker[b.ID] == nil {
				byBroker[b.ID] = []topicReplica{}
			}
		}
	}
	// This includes the nodes that should hold nothing, as they may have stray copies.
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		for _, v := range nodes[node] {
			c.Visited += v.dir.visited()
			if v.verdict == findings.Clean {
				continue
			}
			c.addGap(findings.Problem{Reason: findings.NotClean, File: v.receiptPath, Broker: brokerID(node)},
				"the latest run on log dir %q of broker %s ended as %q; settle what it reported, and run it again", v.dir.Path, node, v.verdict)
		}
	}
	c.Brokers = append(c.Brokers, slices.Sorted(maps.Keys(byBroker))...)
	for _, id := range c.Brokers {
		node := strconv.Itoa(int(id))
		if len(nodes[node]) == 0 && setAside[node] {
			c.judgeUnread(cluster.Broker(id), byBroker[id])
			continue // the broker has a receipt, and a gap says why that does not count
		}
		c.coverBroker(cluster.Broker(id), byBroker[id], nodes[node], hits)
	}
}

// brokerID returns nil if a node's id is no number.
func brokerID(node string) *int32 {
	id, err := strconv.ParseInt(node, 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(id))
}

// judgeUnread enters the replicas of a broker that has no usable receipt.
func (c *Coverage) judgeUnread(b Broker, replicas []topicReplica) {
	for _, r := range replicas {
		c.Judged = append(c.Judged, JudgedReplica{Topic: r.topic.Name, Partition: r.replica.Partition, Broker: b, Gap: findings.MissingBroker})
	}
}

func (c *Coverage) coverBroker(b Broker, replicas []topicReplica, visits []visit, hits map[partitionKey]int64) {
	name := strings.TrimSuffix(fmt.Sprintf("broker %d (%s)", b.ID, b.Host), " ()")
	if len(visits) == 0 {
		holds := "holds " + explain.Some(replicas)
		if len(replicas) == 0 {
			holds = "may hold copies of partitions that have moved away"
		}
		c.addGap(findings.Problem{Reason: findings.MissingBroker, Broker: &b.ID},
			"%s has no receipt, and %s; run the same command there", name, holds)
		c.judgeUnread(b, replicas)
		return
	}
	unvisited := unvisitedDirs(b, replicas, visits)
	for _, id := range unvisited {
		dir := "with directory.id=" + id + " in meta.properties"
		if c.Placement == byCluster { // a broker names its log dirs by their paths
			dir = strconv.Quote(id)
		}
		c.addGap(findings.Problem{Reason: findings.MissingLogDir, Broker: &b.ID},
			"no receipt of %s covers its log dir %s; run the same command on all its log dirs", name, dir)
	}
	var missing, behind []topicReplica
	for _, r := range replicas {
		key := partitionKey{r.topic.Ref, r.replica.Partition}
		i := slices.IndexFunc(visits, func(v visit) bool {
			return v.folders[key] != nil && (r.replica.DirectoryID == "" || r.replica.DirectoryID == v.dir.Identity())
		})
		lastHit, anyHit := hits[key]
		judged := JudgedReplica{Topic: r.topic.Name, Partition: r.replica.Partition, Broker: b}
		if i >= 0 {
			judged.LogDir = visits[i].dir.Identity()
		}
		switch {
		case slices.Contains(unvisited, r.replica.DirectoryID): // the log dir has its gap
			judged.Gap = findings.MissingLogDir
		case i < 0:
			judged.Gap = findings.MissingReplica
			missing = append(missing, r)
		case c.undone[visits[i].dir.key()]: // the undo has its gap
			judged.Gap = findings.PutBack
		case anyHit && visits[i].folders[key].EndOffset <= lastHit:
			judged.Gap = findings.Behind
			behind = append(behind, r)
		case visits[i].verdict != findings.Clean:
			judged.Gap = findings.NotClean
		case r.topic.Tiered:
			judged.Gap = findings.TieredStorage
		default:
			c.Covered++
		}
		c.Judged = append(c.Judged, judged)
	}
	if len(missing) > 0 {
		c.addGap(findings.Problem{Reason: findings.MissingReplica, Broker: &b.ID},
			"%s holds %s, which its runs did not see; run the same command there again", name, explain.Some(missing))
	}
	if len(behind) > 0 {
		c.addGap(findings.Problem{Reason: findings.Behind, Broker: &b.ID}, "when it was read, %s had yet to copy records of %s that matched elsewhere; "+
			"when it is in sync, run the same command there again", name, explain.Some(behind))
	}
}

// unvisitedDirs returns the ids of a broker's log dirs that no run has read.
func unvisitedDirs(b Broker, replicas []topicReplica, visits []visit) []string {
	ids := slices.Clone(b.DirectoryIDs)
	for _, r := range replicas {
		ids = append(ids, r.replica.DirectoryID)
	}
	return slices.DeleteFunc(selection.Distinct(ids), func(id string) bool {
		return id == "" || slices.ContainsFunc(visits, func(v visit) bool { return v.dir.Identity() == id })
	})
}
