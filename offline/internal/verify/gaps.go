package verify

// Segments that are gone with all their files.
//
// A broker names each new segment for the offset at which its log ends, and deletes
// segments only at the log's start or end. So only the cleaner leaves a gap between two.

import (
	"fmt"
	"slices"
	"sync"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/walk"
)

// segmentEnd is the position and the offset behind a segment's last batch.
type segmentEnd struct{ position, offset int64 }

// gaps gathers what the sound segments show. A gap can be judged only when the whole partition has been read.
type gaps struct {
	mu   sync.Mutex
	ends map[*walk.File]segmentEnd
	// thinned has the partitions with a gap inside a segment. Those were compacted, whatever their settings are now.
	thinned map[*walk.Partition]bool
}

func newGaps() *gaps {
	return &gaps{ends: map[*walk.File]segmentEnd{}, thinned: map[*walk.Partition]bool{}}
}

func (g *gaps) add(file *walk.File, thinned bool, end segmentEnd) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ends[file] = end
	if thinned {
		g.thinned[file.Partition] = true
	}
}

// setReported notes that another problem names the offsets behind a segment.
func (g *gaps) setReported(file *walk.File) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.ends, file)
}

// missingAfter reports whether a segment that ends before an offset should reach further. Call it after the walk.
func (v *Verification) missingAfter(file *walk.File, endOffset int64) bool {
	l, p := v.layouts[file], file.Partition
	if !l.InLog || l.Next == nil || max(endOffset, l.logStart) >= l.Next.FirstOffset {
		return false
	}
	// Somebody has put the files of a loose folder together, and may have left some out.
	return p.Policy.NeverCompacted && !v.gaps.thinned[p] && !l.swapping && !p.Folder.Dir.Loose &&
		stillThere(p, file.Name) && stillThere(p, l.Next.Name)
}

func (v *Verification) reportGaps(p *walk.Plan) {
	planned := map[*walk.Partition]bool{}
	for _, file := range p.Files {
		planned[file.Partition] = true
		if end, sound := v.gaps.ends[file]; sound && v.missingAfter(file, end.offset) {
			message := fmt.Sprintf("offsets %d to %d are missing between this segment and the next, and nothing shows that the topic was ever compacted",
				end.offset, v.layouts[file].Next.FirstOffset-1)
			v.report.Problem(file.Unit.Problem(findings.Truncated, message).Advise(findings.RunRepair).At(end.position, end.offset))
		}
	}
	states := map[*logdir.Dir]dirState{}
	for _, partition := range p.Partitions {
		if folder := partition.Folder; !planned[partition] && folder.State == "" && !hasSegment(folder) {
			if _, ok := states[folder.Dir]; !ok {
				states[folder.Dir] = stateOf(folder.Dir, v.locked)
			}
			v.reportNoSegment(partition, states[folder.Dir])
		}
	}
}

// hasSegment is true also of a folder that cannot be listed, which the plan has reported.
func hasSegment(folder logdir.Partition) bool {
	segments, _, err := folder.Segments()
	return err != nil || slices.ContainsFunc(segments, func(s logdir.Segment) bool { return folder.Serves(s.Name) })
}

// reportNoSegment relies on a broker keeping at least one segment. Without any, it starts the log anew.
func (v *Verification) reportNoSegment(p *walk.Partition, dir dirState) {
	name := logdir.TopicPartition{Topic: p.Folder.Topic, Number: p.Folder.Number}
	if end := dir.recoveryPoints[name]; dir.stoppedCleanly && !dir.inUse && end > dir.logStarts[name] {
		v.report.Problem(p.Problem(findings.Truncated, fmt.Sprintf(
			"the folder has no segment, but the broker noted that the log ends at offset %d; restore this replica from another", end-1)))
	}
}
