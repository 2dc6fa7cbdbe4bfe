package verify

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/scan"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/walk"
)

// State is what is wrong with one segment.
type State struct {
	// Log has the problems of the batches, and Indexes the others.
	Log, Indexes []findings.Problem
	// EndMissing says that batches are gone from the segment's end, and have left no damaged bytes.
	EndMissing bool
	// Doubted are the positions of batches that disagree with an index and lie
	// beside a gap in the offsets. The damage may as well be in their own offsets.
	Doubted []int64
}

// Recheck checks one of the plan's files as if it had this content. It reports to nobody.
func (v *Verification) Recheck(ctx context.Context, file *walk.File, content io.ReaderAt, size int64) (s State, _ error) {
	report := findings.NewReport(findings.Show, findings.Listener{OnProblem: func(p findings.Problem) {
		if p.File == file.Path() {
			s.Log = append(s.Log, p)
		} else {
			s.Indexes = append(s.Indexes, p)
		}
	}})
	fresh := file.Partition.File(file.Name) // a unit keeps account of its faults
	fresh.BaseOffset = file.BaseOffset
	w := &worker{shared: &Verification{report: report, locked: v.locked, size: size, gaps: newGaps(), layouts: map[*walk.File]Layout{fresh: v.layouts[file]}}}
	defer func() { w.indexes.close() }()
	err := segment.NewReader(new(segment.Gate)).Walk(ctx, content, size, segment.Visitor{
		Resync: true,
		Want:   func(batch.Header) bool { return true },
		Chunk:  func(chunk *segment.Chunk) error { return w.Visit(ctx, fresh, chunk, nil) },
		Fault:  func(f segment.Fault) { report.Fault(fresh.Unit, scan.FaultProblem(fresh.Unit, f)) },
	})
	if err == nil {
		err = w.EndFile(ctx, fresh)
	}
	s.EndMissing = w.endMissing
	// Without an index that names them, a gap before the next segment may be of compaction.
	if next := w.layout.Next; w.indexes != nil && next != nil && w.endOffset() < next.FirstOffset &&
		slices.ContainsFunc(w.indexes.checker.Damage(), func(d index.Damage) bool { return errors.Is(d.Err, index.ErrBeyond) }) {
		s.EndMissing = true
		s.Log = append(s.Log, w.missingEnd(next.FirstOffset))
	}
	if end, sound := w.shared.gaps.ends[fresh]; sound && !s.EndMissing && !w.thinned && v.missingAfter(file, end.offset) {
		s.EndMissing = true
		s.Log = append(s.Log, w.missingEnd(w.layout.Next.FirstOffset))
	}
	if w.doubt.besideGap {
		s.Doubted = w.doubt.positions
	}
	return s, err
}

// doubt follows the three batches around the first that disagrees with an index.
type doubt struct {
	positions []int64
	besideGap bool
	// gapBefore is of the latest batch. since counts the batches from the disagreement on.
	gapBefore bool
	since     int
}

// add takes a batch, or with position -1 the segment's end.
func (d *doubt) add(position int64, gapBefore, indexDamaged bool) {
	if d.since == 2 {
		return
	}
	if indexDamaged {
		d.since++
		d.besideGap = d.besideGap || d.gapBefore || gapBefore
	} else {
		d.positions = d.positions[:0]
	}
	if position >= 0 {
		d.positions = append(d.positions, position)
	}
	d.gapBefore = gapBefore
}
