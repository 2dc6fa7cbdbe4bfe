package receipt

// Joining receipts by where a running cluster says that its replicas are.

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/placement"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/topicname"
)

const recreatedTopics = "the new records of a topic that was deleted and created anew after its run, as some folders have no topic id"

// TopicsNamed returns the topics that the runs were asked for or came across.
func TopicsNamed(all []Filed) []string {
	var names []string
	for _, f := range all {
		names = append(names, f.Receipt.Selection.Topics...)
		for _, dir := range f.Receipt.LogDirs {
			for _, p := range dir.Partitions {
				names = append(names, p.Topic)
			}
		}
	}
	// The metadata log has a folder, but is no topic that a cluster describes.
	return slices.DeleteFunc(selection.Distinct(names), func(name string) bool { return name == topicname.Metadata || !topicname.Legal(name) })
}

// CoverRunning is like [Cover], but goes by the replicas that the cluster has now.
// So it also takes the receipts of brokers that have no KRaft metadata. The error
// matches [explain.ErrUsage].
func CoverRunning(all []Filed, running *placement.Placement) (Coverage, error) {
	c := Coverage{ClusterID: running.ClusterID, Brokers: []int32{}, Placement: byCluster}
	usable := c.keepLinked(c.keepComparable(c.keepOfCluster(c.keepPlaceable(all))))
	if !c.begin(all, usable) {
		return c, nil
	}
	// A run that read no partition is not shown to have sought the same, so it does not speak for the others.
	model := usable[max(0, slices.IndexFunc(usable, func(f Filed) bool { return f.Receipt.readAnyPartition() }))]
	c.Selection = &model.Receipt.Selection
	scope, err := scopeOf(c.Selection, usable)
	if err != nil {
		return c, explain.Usagef("%q is not a receipt as kmend wrote it: %w", model.Path, err)
	}
	c.Gaps = append(c.Gaps, running.Doubts(scope)...)

	// A folder is told by its topic's id where both it and the cluster have one, and else by its name.
	// Kafka 2.8 has ids, but leaves them out of a new folder until its leader changes or its broker restarts.
	hasID := func(p *Partition) bool { return p.TopicRef != "" && runningRef(running, p.Topic) != nameRef(p.Topic) }
	refOf := func(p *Partition) string {
		if hasID(p) {
			return p.TopicRef
		}
		return runningRef(running, p.Topic)
	}
	nodes := latestVisits(usable, refOf)
	for _, v := range slices.Concat(slices.Collect(maps.Values(nodes))...) {
		if slices.ContainsFunc(v.dir.Partitions, func(p *Partition) bool { return p.InUse() && running.Topics[p.Topic] != nil && !hasID(p) }) {
			c.OutOfSight = append(c.OutOfSight, recreatedTopics)
			break
		}
	}
	cluster := describeRunning(running, scope, nodes)
	for i, topic := range cluster.Topics {
		cluster.Topics[i].Tiered = anySawTiered(usable, topic.Ref)
	}
	c.coverCluster(cluster, nodes, lastHits(usable, refOf), nodesSetAside(all, usable, c.ClusterID))
	c.requireSelected(cluster, running.Denied)
	return c, nil
}

// runningRef returns the [Topic.Ref] of the topic that has this name now.
func runningRef(running *placement.Placement, name string) string {
	if topic := running.Topics[name]; topic != nil && topic.ID != (kafka.TopicID{}) {
		return TopicRef(topic.ID)
	}
	return nameRef(name)
}

// nameRef stands for a topic that has no id. No [TopicRef] has a space.
func nameRef(topic string) string { return "name " + topic }

func (c *Coverage) keepOfCluster(all []Filed) []Filed {
	var kept []Filed
	for _, f := range all {
		if id := f.Receipt.clusterID(); id != c.ClusterID {
			c.addGap(findings.Problem{Reason: findings.OtherCluster, File: f.Path},
				"it is of cluster %s, and --bootstrap-server leads to %s; leave it out, or name that cluster's brokers", id, c.ClusterID)
			continue
		}
		kept = append(kept, f)
	}
	return kept
}

// scopeOf returns the partitions that the runs' selection asks for.
func scopeOf(s *Selection, runs []Filed) (placement.Scope, error) {
	selector, err := selection.New(selection.Spec{Topics: s.Topics, TopicRegex: s.TopicRegex, Partitions: s.Partitions}, time.Now())
	if err != nil {
		return placement.Scope{}, err
	}
	// --where and --id-file pass over Kafka's own topics unless they are named, and so does a rewrite that seeks no secret.
	anyScan := slices.ContainsFunc(runs, func(f Filed) bool { return f.Receipt.Command != "rewrite" })
	readsInternal := len(s.Where) == 0 && s.IDs == nil && (anyScan || s.Secrets+s.Regexes+len(s.Rules) > 0)
	wantsTopic := func(topic string) bool {
		return selector.Names(topic) || selector.WantsTopic(topic) && (readsInternal || !topicname.Internal(topic))
	}
	return placement.Scope{
		WantsTopic: wantsTopic,
		WantsPartition: func(topic string, number int32) bool {
			return wantsTopic(topic) && selector.WantsPartition(topic, number)
		},
		AllNamed: len(s.Topics) > 0 && s.TopicRegex == "",
	}, nil
}

func anySawTiered(runs []Filed, ref string) bool {
	return slices.ContainsFunc(runs, func(f Filed) bool {
		return f.Receipt.Cluster != nil && slices.ContainsFunc(f.Receipt.Cluster.Topics, func(t Topic) bool { return t.Ref == ref && t.Tiered })
	})
}

// describeRunning returns the selected replicas. Those are the ones that the cluster
// assigns, and any other copy that a broker lists in a log dir.
func describeRunning(running *placement.Placement, scope placement.Scope, nodes map[string][]visit) *Cluster {
	cluster := &Cluster{ID: running.ClusterID}
	replicas := map[string][]Replica{} // by topic
	type copyKey struct {
		partition kafka.Partition
		broker    int32
	}
	listed := map[copyKey]bool{}
	for _, id := range slices.Sorted(maps.Keys(running.Brokers)) {
		dirs := selectedPartsOf(running.Brokers[id].LogDirs, scope, running.Denied)
		identities := identifyLogDirs(dirs, nodes[strconv.Itoa(int(id))])
		cluster.Brokers = append(cluster.Brokers, Broker{ID: id, Host: running.Brokers[id].Host, DirectoryIDs: identities})
		for i, dir := range dirs {
			for _, p := range dir.Partitions {
				listed[copyKey{p, id}] = true
				replicas[p.Topic] = append(replicas[p.Topic], Replica{Partition: p.ID, Broker: id, DirectoryID: identities[i]})
			}
		}
	}
	for name, topic := range running.Topics {
		for _, number := range slices.Sorted(maps.Keys(topic.Partitions)) {
			for _, id := range topic.Partitions[number].Replicas {
				if scope.WantsPartition(name, number) && !listed[copyKey{kafka.Partition{Topic: name, ID: number}, id}] {
					replicas[name] = append(replicas[name], Replica{Partition: number, Broker: id})
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(replicas)) {
		cluster.Topics = append(cluster.Topics, Topic{Name: name, Ref: runningRef(running, name), Replicas: replicas[name]})
	}
	return cluster
}

// selectedPartsOf leaves the selected partitions in the dirs. The denied topics have a gap of their own.
func selectedPartsOf(dirs []placement.LogDir, scope placement.Scope, denied []string) []placement.LogDir {
	dirs = slices.Clone(dirs)
	for i, dir := range dirs {
		dirs[i].Partitions = slices.DeleteFunc(slices.Clone(dir.Partitions), func(p kafka.Partition) bool {
			return !scope.WantsPartition(p.Topic, p.ID) || slices.Contains(denied, p.Topic)
		})
	}
	return dirs
}

// identifyLogDirs returns, for each of a broker's log dirs, the identity of the one
// that a run read there, or else its own path. A link or a container can give a dir
// another path for kmend than for the broker. Such a dir is told by its partitions,
// and one without any only by being left over.
func identifyLogDirs(dirs []placement.LogDir, visits []visit) []string {
	identities := make([]string, len(dirs))
	unclaimed := slices.Clone(visits)
	claim := func(same func(placement.LogDir, visit) bool) {
		for i, dir := range dirs {
			if identities[i] != "" {
				continue
			}
			if j := slices.IndexFunc(unclaimed, func(v visit) bool { return same(dir, v) }); j >= 0 {
				identities[i] = unclaimed[j].dir.Identity()
				unclaimed = slices.Delete(unclaimed, j, j+1)
			}
		}
	}
	claim(func(dir placement.LogDir, v visit) bool { return dir.Path == v.dir.Path })
	claim(func(dir placement.LogDir, v visit) bool {
		return slices.ContainsFunc(v.dir.Partitions, func(p *Partition) bool {
			return p.InUse() && slices.Contains(dir.Partitions, kafka.Partition{Topic: p.Topic, ID: p.Number})
		})
	})
	claim(func(dir placement.LogDir, v visit) bool {
		return len(dir.Partitions) == 0 && len(v.folders) == 0 && !v.unregistered
	})
	for i, dir := range dirs {
		if identities[i] == "" {
			identities[i] = dir.Path
		}
	}
	return identities
}
