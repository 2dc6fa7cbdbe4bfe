package report

// What the runs of one search found and changed on each replica.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
)

// A place is a partition's folder on a disk. A partition that was read over the protocol has only a topic and a number.
type place struct {
	topic     string
	partition int32
	node      string
	logDir    string
	// spareFolder names a folder that is being deleted or filled, and so is no replica.
	spareFolder string
}

// amounts are numbers of records.
type amounts struct {
	// Visited and Remaining are those of the latest run, Found is the most of any one run, and Changed is of all runs.
	Visited, Found, Changed, Remaining int64
}

func (a *amounts) add(other amounts) {
	a.Visited += other.Visited
	a.Found += other.Found
	a.Changed += other.Changed
	a.Remaining += other.Remaining
}

// state is what replicas must have in common to share a row.
type state struct {
	Words string
	// Open says that the replica is not shown to be clean.
	Open bool
	// LastRun is 0 if no run read the replica.
	LastRun int
}

type replica struct {
	amounts
	state
}

type replicaRow struct {
	replica
	Topic, Server, SpareFolder string
	partitions                 []int32
}

// Partitions returns the numbers of the row's partitions.
func (r *replicaRow) Partitions() string { return ranges(r.partitions) }

type serverRow struct {
	amounts
	Server, Host string
	Copies, Open int64
	// Read says that a run read at least one of the copies.
	Read bool
}

type replicaTable struct {
	Total   serverRow
	Servers []*serverRow
	Rows    []*replicaRow
}

// newReplicaTable takes runs in the order in which they ended. judged is empty unless the verdict is about them.
func newReplicaTable(runs, undos []*run, judged []receipt.JudgedReplica) *replicaTable {
	replicas := map[place]*replica{}
	hosts := map[string]string{}
	for _, r := range runs {
		enterRun(replicas, r)
		if r.Cluster != nil {
			for _, b := range r.Cluster.Brokers {
				hosts[strconv.Itoa(int(b.ID))] = b.Host
			}
		}
	}
	for _, undo := range undos {
		enterUndo(replicas, undo)
	}
	for _, j := range judged {
		at := place{topic: j.Topic, partition: j.Partition, node: strconv.Itoa(int(j.Broker.ID)), logDir: j.LogDir}
		hosts[at.node] = cmp.Or(j.Broker.Host, hosts[at.node])
		if replicas[at] == nil {
			replicas[at] = new(replica)
		}
		replicas[at].judge(j.Gap)
	}
	return tabulate(replicas, hosts)
}

func enterRun(replicas map[place]*replica, r *run) {
	clean := r.Verdict() == findings.Clean
	enter := func(at place, counts findings.Counts, complete bool) {
		if replicas[at] == nil {
			replicas[at] = new(replica)
		}
		replicas[at].enter(r, counts, complete, clean)
	}
	for _, dir := range r.LogDirs {
		for _, p := range dir.Partitions {
			at := place{topic: p.Topic, partition: p.Number, node: dir.NodeID, logDir: dir.Identity()}
			if !p.InUse() {
				at.spareFolder = p.Folder
			}
			var sum findings.Counts
			complete := true
			for _, file := range p.Files {
				sum.Visited += file.Visited
				sum.Matched += file.Counts.Matched
				sum.Changed += file.Counts.Changed
				sum.Resumed += file.Resumed
				sum.Left += file.Left
				complete = complete && file.Complete
			}
			enter(at, sum, complete)
		}
	}
	if r.Served != nil {
		for _, p := range r.Served.Partitions {
			enter(place{topic: p.Topic, partition: p.Number}, p.Counts, p.Complete)
		}
	}
}

// enterUndo reopens the replicas that no run has read since.
func enterUndo(replicas map[place]*replica, undo *run) {
	for at, c := range replicas {
		there := func(d receipt.LogDir) bool { return d.NodeID == at.node && d.Identity() == at.logDir }
		if undo.PutBack() && c.LastRun < undo.Number && slices.ContainsFunc(undo.LogDirs, there) {
			c.Words = meaning(findings.PutBack)
			c.Open = true
		}
	}
}

// enter adds what a run saw. It is later than all runs that were entered before.
func (c *replica) enter(r *run, counts findings.Counts, complete, runClean bool) {
	if r.mendedUnsearched() {
		counts.Matched = 0
	}
	c.Visited = counts.Visited
	c.Found = max(c.Found, counts.Matched)
	c.Remaining = counts.Matched
	if r.Rewrote() {
		// Resumed records were changed by an earlier run, whose receipt may or may not be among these.
		c.Changed = max(c.Changed, counts.Resumed) + counts.Changed
		c.Remaining = counts.Left
		if !runClean { // a run that failed has records that are neither changed nor counted as left
			c.Remaining = max(counts.Left, counts.Matched-counts.Changed-counts.Resumed)
		}
	}
	c.state = state{Open: true, LastRun: r.Number}
	switch {
	case c.Remaining > 0:
		c.Words = "Records remain"
	case !complete:
		c.Words = "Not wholly read"
	case r.mendedUnsearched():
		c.Words = "Not searched after the purge"
	case !runClean:
		c.Words = "None seen; run not clean"
	case r.served():
		c.Words = "None served; disks not seen"
	default:
		c.Words = "None left"
		c.Open = false
	}
}

// judge gives a replica the state that it has in the verdict.
func (c *replica) judge(gap findings.Reason) {
	c.Open = gap != ""
	switch gap {
	case "":
		c.Words = "Clean"
	case findings.NotClean:
		// The words for its latest run say more than the gap does.
		if c.Words == "None left" {
			c.Words = meaning(gap)
		}
	default:
		c.Words = meaning(gap)
	}
}

// tabulate gives each replica with a hit its own row. The others share rows, so that thousands of partitions stay readable.
func tabulate(replicas map[place]*replica, hosts map[string]string) *replicaTable {
	type rowKey struct {
		place
		state
		hit bool
	}
	table := new(replicaTable)
	rows := map[rowKey]*replicaRow{}
	servers := map[string]*serverRow{}
	for _, at := range slices.SortedFunc(maps.Keys(replicas), comparePlaces) {
		c := replicas[at]
		if servers[at.node] == nil {
			servers[at.node] = &serverRow{Server: serverName(at), Host: hosts[at.node]}
		}
		for _, sum := range []*serverRow{servers[at.node], &table.Total} {
			sum.add(c.amounts)
			sum.Copies++
			sum.Read = sum.Read || c.LastRun > 0
			if c.Open {
				sum.Open++
			}
		}
		key := rowKey{place{topic: at.topic, node: at.node, spareFolder: at.spareFolder}, c.state, c.Found > 0}
		if key.hit {
			key.place = at
		}
		row := rows[key]
		if row == nil {
			row = &replicaRow{replica: replica{state: c.state}, Topic: at.topic, Server: serverName(at), SpareFolder: at.spareFolder}
			rows[key] = row
			table.Rows = append(table.Rows, row)
		}
		row.add(c.amounts)
		row.partitions = append(row.partitions, at.partition)
	}
	for _, node := range slices.SortedFunc(maps.Keys(servers), compareNodes) {
		table.Servers = append(table.Servers, servers[node])
	}
	return table
}

func serverName(at place) string {
	if at.node == "" && at.logDir == "" {
		return "any"
	}
	return cmp.Or(at.node, "unknown")
}

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition), compareNodes(a.node, b.node),
		cmp.Compare(a.logDir, b.logDir), cmp.Compare(a.spareFolder, b.spareFolder))
}

// compareNodes orders ids as numbers, which receipts hold as text.
func compareNodes(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
