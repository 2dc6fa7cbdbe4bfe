package offline

import (
	"fmt"
	"slices"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// ReceiptOptions ask for a JSON record of what a run read and did. It holds no
// secret, key, pattern or plugin's message, no setting but paths, and no hash to test a guess against.
type ReceiptOptions struct {
	// Path is the file to write; "" asks for none. Only an earlier receipt is replaced.
	Path string
	// Version is that of the program.
	Version string
	// Plugins are the chain's steps.
	Plugins []host.Step
}

// pendingReceipt is a receipt that is written when its run ends. It is zero if none was asked for.
type pendingReceipt struct {
	writer *receipt.Writer
	tagger *receipt.Tagger
	// backup is the path of the file in which a rewrite has kept batches, if there is one.
	backup string
}

func beginReceipt(command string, o ReceiptOptions, source walk.Source, chain Chain) (r pendingReceipt, err error) {
	if o.Path == "" {
		return r, nil
	}
	selector := source.Run.Selector
	sought := selector.ContentIdentity()
	// With secrets or ids, clean means that none is left, whichever plugins ran.
	if chain != nil && selector.Secrets() == nil && selector.IDs() == nil {
		sought += fmt.Sprintf(" %x", chain.Fingerprint())
		if loaded := loadedBy(chain); loaded != nil {
			sought += fmt.Sprintf(" loaded %x", loaded)
		}
	}
	if r.tagger, err = receipt.NewTagger(source.Dirs[0].ClusterID, sought); err != nil {
		return r, err
	}
	source.Run.Report.KeepOffsets()
	r.writer, err = receipt.Begin(receipt.Options(o), command, findings.Disk, selector, realLogDirs(source.Dirs))
	return r, err
}

// realLogDirs returns the folders in which no receipt may lie. No broker starts on a loose one, so it does no harm there.
func realLogDirs(dirs []*logdir.Dir) []string {
	var paths []string
	for _, dir := range dirs {
		if !dir.Loose {
			paths = append(paths, dir.RealPath())
		}
	}
	return paths
}

// endWithReceipt is [end] for the commands that name the other brokers and may write a receipt.
func endWithReceipt(walker *walk.Walker, p *walk.Plan, pending pendingReceipt, err error) (Summary, error) {
	result, summary := end(walker.Source, p, err)
	cluster := describeCluster(walker, p, pending.tagger)
	summary.OtherBrokers = otherBrokers(walker.Source, p, cluster)
	if pending.writer == nil {
		return summary, err
	}
	return summary, pending.writer.Finish(result, err, func(r *receipt.Receipt) {
		r.BrokerRunning = summary.BrokerRunning
		r.LogDirs = describeLogDirs(walker.Source, p)
		r.Backup = pending.backup
		r.Cluster = cluster
		if cluster == nil {
			r.Disks = describeDisks(walker.Source.Dirs, p, pending.tagger)
		}
		if r.Disks != nil && len(r.Disks.SelectionTags) == 0 && len(p.Partitions) > 0 {
			walker.Source.Log.Warn("these folders have no topic ids; to join this receipt with others, set " + receipt.KeyVariable + " to one random text on all brokers")
		}
	})
}

// describeDisks returns nil unless a run read whole log dirs of one cluster. The plan may be nil.
func describeDisks(dirs []*logdir.Dir, p *walk.Plan, tagger *receipt.Tagger) *receipt.Disks {
	clusterID := dirs[0].ClusterID
	if p == nil || !allWhole(dirs) || clusterID == "" || slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return d.ClusterID != clusterID }) {
		return nil
	}
	var topicIDs [][16]byte
	for _, partition := range p.Partitions {
		// A zero id is no secret, so a tag under it would let a reader test guesses.
		if id, ok := partition.Folder.TopicID(); ok && id != [16]byte{} {
			topicIDs = append(topicIDs, id)
		}
	}
	return &receipt.Disks{ClusterID: clusterID, SelectionTags: tagger.Tags(topicIDs)}
}

// describeLogDirs says what happened to each file of a plan, which is nil if planning failed.
func describeLogDirs(source walk.Source, p *walk.Plan) []receipt.LogDir {
	byPath := map[string]*receipt.Partition{}
	byDir := map[string][]*receipt.Partition{}
	// A walk that follows a broker lists a folder again, so folders are told apart by their paths.
	entryOf := func(partition *walk.Partition) *receipt.Partition {
		folder := partition.Folder
		if entry := byPath[folder.Path()]; entry != nil {
			return entry
		}
		entry := &receipt.Partition{Topic: folder.Topic, Number: folder.Number, Folder: folder.Folder, Tiered: partition.Policy.Tiered, Files: []receipt.File{}}
		if id, ok := folder.TopicID(); ok {
			entry.TopicRef = receipt.TopicRef(id)
		}
		byPath[folder.Path()] = entry
		byDir[folder.Dir.Path] = append(byDir[folder.Dir.Path], entry)
		return entry
	}
	if p == nil {
		p = new(walk.Plan)
	}
	for _, partition := range p.Partitions {
		entryOf(partition)
	}
	for _, file := range p.Files {
		size := file.Listed.Size()
		if file.Opened != nil {
			size = file.Opened.Size()
		}
		entry := entryOf(file.Partition)
		entry.Files = append(entry.Files, receipt.NewFile(file.Name, size, source.Run.Report.Account(file.Unit)))
		entry.EndOffset = max(entry.EndOffset, file.EndOffset)
	}
	var dirs []receipt.LogDir
	for _, dir := range source.Dirs {
		dirs = append(dirs, describeLogDir(dir, byDir[dir.Path]))
	}
	return dirs
}

func describeLogDir(dir *logdir.Dir, partitions []*receipt.Partition) receipt.LogDir {
	return receipt.LogDir{
		Path: dir.RealPath(), ClusterID: dir.ClusterID, NodeID: dir.NodeID, DirectoryID: dir.DirectoryID,
		Partitions: append([]*receipt.Partition{}, partitions...),
	}
}
