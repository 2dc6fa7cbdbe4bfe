package verify

import (
	"slices"
	"strings"

	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// Layout is a segment's place in its log. It is zero for a file that is no part
// of one: a snapshot, or a segment that is being replaced or deleted.
type Layout struct {
	// InLog says that a broker would serve the segment.
	InLog bool
	Next  *logdir.Segment
	// Reached is an offset up to which the log is known to have been flushed or
	// committed, if Checkpointed says that a stopped broker has noted one.
	Reached      int64
	Checkpointed bool
	// Final says that the broker stopped cleanly, so that the log ended at Reached.
	Final bool

	// closed says that the broker stopped cleanly, so that the log ended no earlier than Reached.
	closed bool
	// swapping says that the broker has yet to put some segments of the log in their place.
	swapping bool
	// logStart is the offset below which no record is served, if the broker has noted one.
	logStart int64
	// epochs are those of the checkpoint, unless a broker may be adding to them.
	epochs logdir.Epochs
	// indexed says that a broker would trust the segment's indexes as they are.
	// unsettled says that one is writing them, or would rebuild them first.
	indexed, unsettled bool
}

// EpochAt returns the leader epoch that the checkpoint has for an offset. After a
// crash, the checkpoint counts only as far as the log was flushed or committed.
func (l Layout) EpochAt(offset int64) (epoch int32, known bool) {
	if !l.indexed && offset >= l.Reached {
		return 0, false
	}
	return l.epochs.At(offset)
}

// dirState says how far a log dir's files are final.
type dirState struct {
	inUse, stoppedCleanly                     bool
	recoveryPoints, highWatermarks, logStarts map[logdir.TopicPartition]int64
}

// stateOf leaves out a checkpoint that is damaged or unreadable, which is a problem of its own.
func stateOf(dir *logdir.Dir, locked bool) dirState {
	return dirState{
		inUse: !locked && dir.InUse(), stoppedCleanly: dir.StoppedCleanly(),
		recoveryPoints: dir.SoundCheckpoint(logdir.RecoveryPointFile), highWatermarks: dir.SoundCheckpoint(logdir.HighWatermarkFile),
		logStarts: dir.SoundCheckpoint(logdir.LogStartFile),
	}
}

func layoutsOf(p *walk.Plan, locked bool) map[*walk.File]Layout {
	states := map[*logdir.Dir]dirState{}
	byName := map[*walk.Partition]map[string]Layout{}
	for _, partition := range p.Partitions {
		dir := partition.Folder.Dir
		if _, ok := states[dir]; !ok {
			states[dir] = stateOf(dir, locked)
		}
		byName[partition] = layoutsIn(partition.Folder, states[dir])
	}
	layouts := map[*walk.File]Layout{}
	for _, file := range p.Files {
		layouts[file] = byName[file.Partition][file.Name]
	}
	return layouts
}

func layoutsIn(p logdir.Partition, dir dirState) map[string]Layout {
	segments, _, _ := p.Segments() // the plan has reported a folder that cannot be listed
	swapping := slices.ContainsFunc(segments, func(s logdir.Segment) bool { return strings.HasSuffix(s.Suffix, ".swap") })
	segments = slices.DeleteFunc(segments, func(s logdir.Segment) bool { return s.Suffix != "" })
	name := logdir.TopicPartition{Topic: p.Topic, Number: p.Number}
	point, flushNoted := dir.recoveryPoints[name]
	watermark, commitNoted := dir.highWatermarks[name]
	epochs := p.Epochs()
	layouts := map[string]Layout{}
	for i, s := range segments {
		l := Layout{swapping: swapping, logStart: dir.logStarts[name]}
		if i+1 < len(segments) && p.Number != logdir.UnknownPartition {
			l.Next = &segments[i+1]
		}
		if p.State == "" || p.State == logdir.Future {
			// A loose folder has no checkpoint, and no broker will rebuild the indexes of its closed segments.
			flushed := dir.stoppedCleanly || l.Next != nil && (l.Next.FirstOffset <= point || p.Dir.Loose)
			l.InLog = true
			l.indexed = flushed && !dir.inUse && !swapping
			l.unsettled = !l.indexed
		}
		if l.InLog && !dir.inUse && !p.Dir.Loose {
			l.epochs = epochs
		}
		if p.State == "" && !dir.inUse {
			l.Reached = max(point, watermark)
			l.Final = flushNoted && dir.stoppedCleanly
			l.Checkpointed = commitNoted || l.Final
			l.closed = dir.stoppedCleanly
		}
		layouts[s.Name] = l
	}
	return layouts
}
