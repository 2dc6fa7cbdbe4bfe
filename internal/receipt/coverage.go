package receipt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
)

// Coverage is what receipts show together.
type Coverage struct {
	ClusterID string  `json:"cluster_id"`
	Brokers   []int32 `json:"brokers"`
	// Placement says who told where the replicas are.
	Placement string `json:"placement"`
	// Replicas are those of all selected partitions.
	Replicas int `json:"replicas"`
	Covered  int `json:"replicas_covered"`
	// Selection is that of the runs. The coverage says nothing of other records.
	Selection *Selection `json:"selection,omitempty"`
	// Visited counts the records that the latest run on each log dir visited there.
	Visited int64 `json:"records_visited"`
	// OutOfSight is what any of the runs could not see.
	OutOfSight []string `json:"out_of_sight,omitempty"`
	// Gaps are the reasons why the receipts do not show the cluster to be clean.
	// The file of a gap is the receipt that it concerns.
	Gaps []findings.Problem `json:"-"`
	// Joined are the receipts that the verdict goes by. A gap says why any other, but for an undo's, is not among them.
	Joined []Filed `json:"-"`
	// Judged has an entry for each of the Replicas.
	Judged []JudgedReplica `json:"-"`

	// undone has the log dirs that no run has read since an undo.
	undone map[logDirKey]bool
}

// JudgedReplica says whether one replica is covered.
type JudgedReplica struct {
	Topic     string
	Partition int32
	Broker    Broker
	// LogDir is the [LogDir.Identity] of the dir in which a run read the replica. It is empty if none did.
	LogDir string
	// Gap is empty if a clean run covers the replica.
	Gap findings.Reason
}

// The sources of [Coverage.Placement].
const (
	byReceipts = "receipts"
	byCluster  = "cluster"
)

// Facts returns what the verdict on the cluster depends on: each gap is something that was not read.
func (c *Coverage) Facts() findings.Facts { return findings.FactsOf(c.Gaps) }

// Cover joins the receipts of a cluster's brokers. It compares what each run
// covered with the replicas in the newest metadata that any of them saw.
func Cover(all []Filed) Coverage {
	c := Coverage{Brokers: []int32{}, Placement: byReceipts}
	usable := c.keepComparable(c.keepPlaceable(all))
	if !c.begin(all, usable) {
		return c
	}
	newest := slices.MaxFunc(usable, func(a, b Filed) int {
		return cmp.Compare(a.Receipt.Cluster.MetadataOffset, b.Receipt.Cluster.MetadataOffset)
	}).Receipt
	c.ClusterID = newest.Cluster.ID
	c.Selection = &newest.Selection
	refOf := func(p *Partition) string { return p.TopicRef }
	c.coverCluster(newest.Cluster, latestVisits(usable, refOf), lastHits(usable, refOf), nodesSetAside(all, usable, c.ClusterID))
	c.requireSelected(newest.Cluster, nil)
	return c
}

// begin notes what the usable runs could not see, did under different keys or had undone, and reports whether there is any such run.
func (c *Coverage) begin(all, usable []Filed) bool {
	c.Joined = usable
	for _, f := range usable {
		c.OutOfSight = append(c.OutOfSight, f.Receipt.OutOfSight...)
	}
	c.requireOneKey(usable)
	c.requireRunsAfterUndos(all, usable)
	c.OutOfSight = selection.Distinct(c.OutOfSight)
	if len(usable) == 0 && len(c.Gaps) == 0 {
		c.addGap(findings.Problem{Reason: findings.NothingSelected}, "there is no receipt of a scan or a rewrite")
	}
	return len(usable) > 0
}

// requireSelected adds a gap for what is selected and not in the cluster. Denied topics may well be there.
func (c *Coverage) requireSelected(cluster *Cluster, denied []string) {
	for _, name := range c.Selection.Topics {
		if !slices.Contains(denied, name) && !slices.ContainsFunc(cluster.Topics, func(t Topic) bool { return t.Name == name && len(t.Replicas) > 0 }) {
			c.addGap(findings.Problem{Reason: findings.NothingSelected, Topic: name},
				"the cluster has no topic %q, or not the selected partitions of it; check the selection", name)
		}
	}
	if c.Replicas == 0 && len(c.Gaps) == 0 {
		c.addGap(findings.Problem{Reason: findings.NothingSelected}, "the selection covers no partition of the cluster; check it")
	}
}

func (c *Coverage) addGap(gap findings.Problem, format string, args ...any) {
	gap.Message = fmt.Sprintf(format, args...)
	c.Gaps = append(c.Gaps, gap)
}

// keepPlaceable returns the receipts that tell which disks of which cluster were read.
func (c *Coverage) keepPlaceable(all []Filed) []Filed {
	var kept []Filed
	for _, f := range all {
		switch {
		case f.Receipt.IsUndo(): // it read nothing, and counts only against other runs
		case f.Receipt.Scope != findings.Disk && f.Receipt.Scope != "":
			c.addGap(findings.Problem{Reason: findings.ServedOnly, File: f.Path}, "its run read what the cluster serves, which shows nothing of any disk; "+
				"leave it out, and give the receipts of kmend scan --data-dir on each broker")
		case f.Receipt.Cluster == nil && f.Receipt.Disks == nil:
			c.addGap(findings.Problem{Reason: findings.NoMetadata, File: f.Path}, "it does not show that its run read whole log dirs of one cluster, so it cannot be placed; "+
				"run this kmend again with the broker's --broker-config")
		case f.Receipt.Cluster == nil && c.Placement == byReceipts:
			c.addGap(findings.Problem{Reason: findings.NoMetadata, File: f.Path}, "its run saw no KRaft metadata, as with ZooKeeper, so it does not tell where the replicas are; "+
				"add --bootstrap-server, to ask the cluster")
		default:
			kept = append(kept, f)
		}
	}
	return kept
}

// keepComparable returns the receipts that agree with the one that most agree with.
func (c *Coverage) keepComparable(all []Filed) []Filed {
	var model Filed
	most := 0
	for _, f := range all {
		agreeing := 0
		for _, other := range all {
			if f.Receipt.SameSearch(other.Receipt) {
				agreeing++
			}
		}
		if agreeing > most {
			model = f
			most = agreeing
		}
	}
	var kept []Filed
	for _, f := range all {
		switch difference := f.Receipt.difference(model.Receipt); {
		case f.Receipt.clusterID() != model.Receipt.clusterID():
			c.addGap(findings.Problem{Reason: findings.OtherCluster, File: f.Path},
				"it is of cluster %s, and %q of %s; leave it out", f.Receipt.clusterID(), model.Path, model.Receipt.clusterID())
		case difference != "":
			c.addGap(findings.Problem{Reason: findings.OtherSelection, File: f.Path},
				"it differs from %q in its %s; run the same command on every broker", model.Path, difference)
		default:
			kept = append(kept, f)
		}
	}
	return kept
}

// nodesSetAside returns the ids of a cluster's nodes that have a receipt which is not usable.
func nodesSetAside(all, usable []Filed, clusterID string) map[string]bool {
	nodes := map[string]bool{}
	for _, f := range all {
		otherCluster := f.Receipt.Cluster != nil && f.Receipt.Cluster.ID != clusterID
		if otherCluster || f.Receipt.Scope == findings.Served || f.Receipt.IsUndo() || slices.Contains(usable, f) {
			continue
		}
		for _, dir := range f.Receipt.LogDirs {
			if dir.ClusterID == clusterID {
				nodes[dir.NodeID] = true
			}
		}
	}
	return nodes
}
