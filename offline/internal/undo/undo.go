// Package undo puts the batches of a backup back into segments.
//
// A broker that has run since may have moved a batch to another position, file or log
// dir. So a batch is sought by its offset in every copy of its partition, and is
// replaced only if it is, byte for byte, what the rewrite wrote.
package undo

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
)

// Pass is one pass over a backup.
type Pass struct {
	Kept *journal.Kept
	Dirs []*logdir.Dir
	// Writer only checks that a segment can be rebuilt if Counts.DryRun is set.
	Writer *journal.Writer
	// AllowKeyChange puts back keys also where the cleaner has been.
	AllowKeyChange bool
	OnLeft         func(findings.NotUndone)
	// Counts has a batch as restored only once it is durable.
	Counts findings.Undone

	keys   keyGuard
	reader *segment.Reader
}

// A fate is what has become of a change. Of those in several files, the highest counts.
type fate uint8

const (
	gone fate = iota
	otherBroker
	noPartition
	otherTopic
	damaged
	differs
	keyGuarded
	cannotResize
	undone
)

var whyLeft = [undone]struct{ reason, message string }{
	gone:        {"gone", "no longer in the log: deleted, compacted away or truncated"},
	otherBroker: {"other_broker", "from another broker than those of these log dirs; run this there too"},
	noPartition: {"no_partition", "the partition is not in these log dirs; give all of the broker's, unless it was deleted or moved away"},
	otherTopic:  {"other_topic", "the topic has another id now, so it was deleted and created anew"},
	damaged:     {"damaged", "not found in a segment that is damaged; see kmend verify"},
	differs:     {"changed", "no longer what the rewrite wrote: compacted, replicated anew, or rewritten again, in which case undo the later rewrite first"},
	keyGuarded: {"key_guarded", "the rewrite changed keys, and the cleaner has been here: an old key may bring back a record that a tombstone has since deleted; " +
		"to put them back all the same, add --allow-key-change"},
	cannotResize: {"cannot_resize", "the old length needs the segment rebuilt, which cannot be done: "},
}

// Belongs reports whether a replica is of the broker that has one of the dirs.
func Belongs(r journal.Replica, dirs []*logdir.Dir) bool {
	return slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return d.ClusterID == r.ClusterID && d.NodeID == r.NodeID })
}

// Run puts back all that it can, and lists the rest.
func (p *Pass) Run(ctx context.Context) error {
	p.reader = segment.NewReader(new(segment.Gate))
	for _, damage := range p.Kept.Damage {
		p.Counts.DamagedBytes += damage[1] - damage[0]
		p.OnLeft(findings.NotUndone{Reason: "backup_damaged", Message: fmt.Sprintf(
			"bytes %d to %d of the backup are damaged or missing, so the batches that they held stay as they are; use a whole copy of the file", damage[0], damage[1]-1)})
	}
	if p.Counts.Partial = p.Kept.Partial; p.Kept.Partial {
		p.OnLeft(findings.NotUndone{Reason: "backup_partial", Message: "the rewrite began without this backup, so what it changed until then stays; " +
			"if it had another backup then, undo with that one next"})
	}
	if !p.AllowKeyChange {
		if err := p.keys.load(p.Dirs); err != nil {
			return err
		}
	}
	folders := map[journal.Replica][]logdir.Partition{}
	for _, dir := range p.Dirs {
		partitions, _, err := dir.Partitions()
		if err != nil {
			return err
		}
		for _, folder := range partitions {
			name := journal.Replica{ClusterID: dir.ClusterID, NodeID: dir.NodeID, Topic: folder.Topic, Partition: folder.Number}
			folders[name] = append(folders[name], folder)
		}
	}
	for _, kept := range p.Kept.Replicas {
		name := kept.Replica
		name.TopicID = ""
		r := &replica{pass: p, kept: kept, fates: make([]fate, kept.Changes)}
		if err := r.restore(ctx, folders[name]); err != nil {
			return err
		}
		if err := r.listLeft(); err != nil {
			return err
		}
	}
	return p.Writer.Flush()
}

// replica is the work on the changes of one replica.
type replica struct {
	pass *Pass
	kept *journal.KeptReplica
	// fates go by the changes' numbers. None is below least.
	fates []fate
	least fate
	// damaged has the offsets of the segments that could not be read whole.
	damaged      [][2]int64
	whyNotResize string
	anyRestored  bool
}

func (r *replica) restore(ctx context.Context, folders []logdir.Partition) error {
	ofTopic := slices.DeleteFunc(slices.Clone(folders), func(folder logdir.Partition) bool {
		id := journal.ReplicaOf(folder).TopicID
		return id != "" && r.kept.TopicID != "" && id != r.kept.TopicID
	})
	switch {
	case !Belongs(r.kept.Replica, r.pass.Dirs):
		r.least = otherBroker
	case len(folders) == 0:
		r.least = noPartition
	case len(ofTopic) == 0:
		r.least = otherTopic
	}
	for _, folder := range ofTopic {
		segments, _, err := folder.Segments()
		if err != nil {
			return err
		}
		for _, s := range segments {
			if s.Snapshot || !r.kept.Holds(s.FirstOffset, s.LastOffset) {
				continue
			}
			if err := r.restoreSegment(ctx, folder, s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replica) countRestored(batches int) {
	r.pass.Counts.Restored += int64(batches)
	if batches > 0 && !r.anyRestored {
		r.anyRestored = true
		r.pass.Counts.Partitions++
	}
}

// listLeft reports the batches that have a change which is not undone.
func (r *replica) listLeft() error {
	if !slices.ContainsFunc(r.fates, func(f fate) bool { return f != undone }) {
		return nil
	}
	var run findings.KeptBatches
	runFate := undone
	endRun := func() {
		if runFate == undone {
			return
		}
		left := findings.NotUndone{Reason: whyLeft[runFate].reason, Message: whyLeft[runFate].message, KeptBatches: new(run)}
		if runFate == cannotResize {
			left.Message += r.whyNotResize
		}
		r.pass.Counts.Left += run.Batches
		r.pass.OnLeft(left)
	}
	cursor := r.kept.Cursor()
	for offset := int64(0); ; offset = run.LastOffset + 1 {
		changes, err := cursor.From(offset)
		if err != nil {
			return err
		}
		if len(changes) == 0 {
			endRun()
			return nil
		}
		if f := r.fateOf(changes); f != runFate {
			endRun()
			run = findings.KeptBatches{Topic: r.kept.Topic, Partition: r.kept.Partition, FirstOffset: changes[0].FirstOffset}
			runFate = f
		}
		run.LastOffset = changes[0].LastOffset
		run.Batches++
	}
}

// fateOf returns the worst fate of one batch's changes.
func (r *replica) fateOf(changes []journal.Change) fate {
	worst := undone
	for _, c := range changes {
		worst = min(worst, r.fates[c.Number])
	}
	offset := changes[0].LastOffset
	if slices.ContainsFunc(r.damaged, func(d [2]int64) bool { return d[0] <= offset && offset <= d[1] }) {
		worst = max(worst, damaged)
	}
	return max(worst, r.least)
}
