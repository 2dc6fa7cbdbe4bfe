package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/receipt"
)

// Gap is a reason why receipts do not show a cluster to be clean.
type Gap struct {
	// Reason is no_metadata, other_cluster, other_selection, not_clean, missing_broker,
	// missing_log_dir, missing_replica, behind, tiered_storage or nothing_selected.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Broker  *int32 `json:"broker,omitempty"`
	Topic   string `json:"topic,omitempty"`
	// File is the receipt that it concerns.
	File string `json:"file,omitempty"`
}

// Coverage is what receipts show together. The cluster is clean only if there is no gap.
type Coverage struct {
	ClusterID string  `json:"cluster_id"`
	Brokers   []int32 `json:"brokers"`
	// Replicas are those of all selected partitions.
	Replicas int   `json:"replicas"`
	Covered  int   `json:"replicas_covered"`
	Gaps     []Gap `json:"-"`
}

type filedReceipt struct {
	*receipt.Receipt
	path string
}

// A visitedDir is a log dir as the latest run on it saw it.
type visitedDir struct {
	receipt.LogDir
	by      filedReceipt
	folders map[replicaKey]*receipt.Partition
}

type replicaKey struct {
	topicRef  string
	partition int32
}

// Receipts joins the receipts of a cluster's brokers. It compares what each run
// covered with the replicas in the newest metadata that any of them saw.
func Receipts(paths []string) (Coverage, error) {
	var c Coverage
	var all []filedReceipt
	for _, path := range paths {
		r, err := receipt.Read(path)
		if err != nil {
			return c, explain.Usagef("%q: %w", path, err)
		}
		if r.Cluster == nil {
			c.add(Gap{Reason: "no_metadata", File: path}, "its run saw no KRaft metadata of one cluster, so it cannot be placed; "+
				"run again with the broker's --broker-config. A cluster on ZooKeeper must be checked by hand")
			continue
		}
		all = append(all, filedReceipt{r, path})
	}
	if all = c.keepComparable(all); len(all) == 0 {
		c.Brokers = []int32{}
		return c, nil
	}
	newest := slices.MaxFunc(all, func(a, b filedReceipt) int { return cmp.Compare(a.Cluster.MetadataOffset, b.Cluster.MetadataOffset) })
	c.ClusterID = newest.Cluster.ID
	c.cover(newest.Cluster, latestVisits(all), lastHits(all))
	for _, name := range newest.Selection.Topics {
		if !slices.ContainsFunc(newest.Cluster.Topics, func(t receipt.Topic) bool { return t.Name == name && len(t.Replicas) > 0 }) {
			c.add(Gap{Reason: "nothing_selected", Topic: name}, "the cluster has no topic %q, or not the selected partitions of it; check the selection", name)
		}
	}
	if c.Replicas == 0 && len(c.Gaps) == 0 {
		c.add(Gap{Reason: "nothing_selected"}, "the selection covers no partition of the cluster; check it")
	}
	return c, nil
}

func (c *Coverage) add(g Gap, format string, args ...any) {
	g.Message = fmt.Sprintf(format, args...)
	c.Gaps = append(c.Gaps, g)
}

// keepComparable returns the receipts that agree with the one that most agree with.
func (c *Coverage) keepComparable(all []filedReceipt) []filedReceipt {
	var model filedReceipt
	most := 0
	for _, r := range all {
		n := 0
		for _, other := range all {
			if other.Cluster.ID == r.Cluster.ID && r.Difference(other.Receipt) == "" {
				n++
			}
		}
		if n > most {
			model, most = r, n
		}
	}
	return slices.DeleteFunc(all, func(r filedReceipt) bool {
		if r.Cluster.ID != model.Cluster.ID {
			c.add(Gap{Reason: "other_cluster", File: r.path}, "it is of cluster %s, and %q of %s; leave it out", r.Cluster.ID, model.path, model.Cluster.ID)
		} else if what := r.Difference(model.Receipt); what != "" {
			c.add(Gap{Reason: "other_selection", File: r.path}, "it differs from %q in its %s; run the same command on every broker", model.path, what)
		} else {
			return false
		}
		return true
	})
}

// latestVisits returns the log dirs by node id.
func latestVisits(all []filedReceipt) map[string][]visitedDir {
	slices.SortStableFunc(all, func(a, b filedReceipt) int { return b.Finished.Compare(a.Finished) })
	nodes := map[string][]visitedDir{}
	for _, r := range all {
		for _, dir := range r.LogDirs {
			if slices.ContainsFunc(nodes[dir.NodeID], func(d visitedDir) bool { return cmp.Or(d.DirectoryID, d.Path) == cmp.Or(dir.DirectoryID, dir.Path) }) {
				continue
			}
			visited := visitedDir{dir, r, map[replicaKey]*receipt.Partition{}}
			for _, p := range dir.Partitions {
				if p.InUse() {
					visited.folders[replicaKey{p.TopicRef, p.Number}] = p
				}
			}
			nodes[dir.NodeID] = append(nodes[dir.NodeID], visited)
		}
	}
	return nodes
}

// lastHits returns the highest offset of each partition at which any run had a match.
func lastHits(all []filedReceipt) map[replicaKey]int64 {
	last := map[replicaKey]int64{}
	for _, r := range all {
		for _, dir := range r.LogDirs {
			for _, p := range dir.Partitions {
				for _, file := range p.Files {
					for _, hit := range slices.Concat(file.Matched, file.Changed) {
						key := replicaKey{p.TopicRef, p.Number}
						last[key] = max(last[key], hit[1])
					}
				}
			}
		}
	}
	return last
}

type placedReplica struct {
	receipt.Replica
	topic *receipt.Topic
}

func (r placedReplica) String() string { return fmt.Sprintf("%s-%d", r.topic.Name, r.Partition) }

func (c *Coverage) cover(cluster *receipt.Cluster, nodes map[string][]visitedDir, hits map[replicaKey]int64) {
	byBroker := map[int32][]placedReplica{}
	for i, topic := range cluster.Topics {
		if topic.Tiered {
			c.add(Gap{Reason: string(ReasonTieredStorage), Topic: topic.Name}, "topic %s has segments in remote storage, which no run can reach", topic.Name)
		}
		for _, replica := range topic.Replicas {
			byBroker[replica.Broker] = append(byBroker[replica.Broker], placedReplica{replica, &cluster.Topics[i]})
			c.Replicas++
		}
	}
	// Also of nodes that should hold nothing: they may have stray copies.
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		for _, dir := range nodes[node] {
			if dir.by.Outcome != receipt.Clean {
				gap := Gap{Reason: "not_clean", File: dir.by.path}
				if id, err := strconv.ParseInt(node, 10, 32); err == nil {
					gap.Broker = new(int32(id))
				}
				c.add(gap, "the latest run on log dir %q of broker %s ended as %q; settle what it reported, and run it again", dir.Path, node, dir.by.Outcome)
			}
		}
	}
	c.Brokers = append([]int32{}, slices.Sorted(maps.Keys(byBroker))...)
	for _, id := range c.Brokers {
		c.coverBroker(cluster.Broker(id), byBroker[id], nodes[strconv.Itoa(int(id))], hits)
	}
}

func (c *Coverage) coverBroker(b receipt.Broker, replicas []placedReplica, dirs []visitedDir, hits map[replicaKey]int64) {
	name := strings.TrimSuffix(fmt.Sprintf("broker %d (%s)", b.ID, b.Host), " ()")
	if len(dirs) == 0 {
		c.add(Gap{Reason: "missing_broker", Broker: &b.ID}, "%s has no receipt, and holds %s; run the same command there", name, explain.Some(replicas))
		return
	}
	wanted := slices.Clone(b.DirectoryIDs)
	for _, r := range replicas {
		wanted = append(wanted, r.DirectoryID)
	}
	unseen := slices.DeleteFunc(set(wanted), func(id string) bool {
		return id == "" || slices.ContainsFunc(dirs, func(d visitedDir) bool { return d.DirectoryID == id })
	})
	for _, id := range unseen {
		c.add(Gap{Reason: "missing_log_dir", Broker: &b.ID},
			"no receipt of %s covers its log dir with directory.id=%s in meta.properties; run the same command on all its log dirs", name, id)
	}
	var missing, behind []placedReplica
	for _, r := range replicas {
		key := replicaKey{r.topic.Ref, r.Partition}
		i := slices.IndexFunc(dirs, func(d visitedDir) bool {
			return d.folders[key] != nil && (r.DirectoryID == "" || r.DirectoryID == d.DirectoryID)
		})
		hit, anyHit := hits[key]
		switch {
		case slices.Contains(unseen, r.DirectoryID):
		case i < 0:
			missing = append(missing, r)
		case anyHit && dirs[i].folders[key].EndOffset <= hit:
			behind = append(behind, r)
		case dirs[i].by.Outcome == receipt.Clean && !r.topic.Tiered:
			c.Covered++
		}
	}
	if len(missing) > 0 {
		c.add(Gap{Reason: "missing_replica", Broker: &b.ID}, "%s holds %s, which its runs did not see; run the same command there again", name, explain.Some(missing))
	}
	if len(behind) > 0 {
		c.add(Gap{Reason: "behind", Broker: &b.ID}, "when it was read, %s had yet to copy records of %s that matched elsewhere; "+
			"when it is in sync, run the same command there again", name, explain.Some(behind))
	}
}
