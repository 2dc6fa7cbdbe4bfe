package offline

import (
	"context"
	"errors"

	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
)

// growth is what a worker holds of the batches that outgrow their place in the
// current file. They are written together, once the file has been read.
type growth struct {
	batches *journal.Growth
	// cannot is set once the file has turned out not to be able to grow.
	cannot  error
	changed int64
	offsets offsetRanges
}

// grow sets an edited batch aside, or returns a [*journal.CannotGrowError].
func (m *mender) grow(ctx context.Context, b *segment.Batch, marks []journal.Mark) (err error) {
	g := &m.growth
	if g.cannot != nil {
		return g.cannot
	}
	if g.batches == nil {
		g.batches, err = m.writer.Grow(ctx, m.file.Dir, m.target())
		if _, ok := errors.AsType[*journal.CannotGrowError](err); ok {
			g.cannot = err
		}
		if err != nil {
			return err
		}
	}
	if m.scratch, err = b.EncodeGrown(m.coder, m.scratch[:0]); err != nil {
		return err
	}
	grown := journal.Batch{Position: b.Position, Raw: m.scratch}
	if err := g.batches.Reserve(grown, len(b.Raw)); err != nil {
		return err
	}
	g.changed += int64(len(marks))
	for i := 0; m.report.detailed && i < len(marks); i++ {
		g.offsets.add(marks[i].Offset)
	}
	if m.DryRun {
		return nil
	}
	return g.batches.Add(grown, m.file.Topic, m.file.Number, marks)
}

func (m *mender) endFile(ctx context.Context, file *segmentFile) error {
	g := m.growth
	if m.growth = (growth{}); g.batches == nil {
		return nil
	}
	committed := func() {
		m.report.count(file, Counts{Changed: g.changed})
		m.report.locked(func(s *Summary) {
			s.SegmentsGrown++
			file.tally.changed = append(file.tally.changed, g.offsets...)
		})
	}
	if m.DryRun && g.changed > 0 {
		committed()
	}
	return g.batches.Commit(ctx, committed)
}
