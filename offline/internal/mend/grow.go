package mend

import (
	"context"
	"errors"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/walk"
)

// growth is what a worker holds of the batches that outgrow their place in the
// current file. They are written together, once the file has been read.
type growth struct {
	batches *journal.Growth
	// cannot is set once the file has turned out not to be able to grow.
	cannot error
	// written is what becomes of the batches' records once they are.
	written findings.Settlement
}

// grow sets an edited batch aside, or returns a [*journal.CannotGrowError].
func (w *worker) grow(ctx context.Context, b *segment.Batch, marks []journal.Mark) (err error) {
	g := &w.growth
	if g.cannot != nil {
		return g.cannot
	}
	if g.batches == nil {
		g.batches, err = w.job.Writer.Grow(ctx, w.file.Dir(), Target(w.file, w.file.Opened))
		if _, ok := errors.AsType[*journal.CannotGrowError](err); ok {
			g.cannot = err
		}
		if err != nil {
			return err
		}
	}
	if w.scratch, err = b.EncodeGrown(w.coder, w.scratch[:0]); err != nil {
		return err
	}
	grown := journal.Batch{Position: b.Position, Raw: w.scratch}
	if err := g.batches.Reserve(grown, len(b.Raw)); err != nil {
		return err
	}
	AddWritten(w.job.Run.Report, &g.written, w.effectOf(marks), marks)
	g.written.Fitting.SegmentsGrown = 1
	if w.job.DryRun {
		return nil
	}
	return g.batches.Add(grown, w.file.Unit.Topic, w.file.Unit.Partition, marks)
}

func (w *worker) commitGrowth(ctx context.Context, file *walk.File) error {
	g := w.growth
	w.growth = growth{}
	if g.batches == nil {
		return nil
	}
	settle := func() { w.job.Run.Report.Settle(file.Unit, &g.written) }
	if w.job.DryRun {
		settle() // no batch was added, so the commit only lets go, and does not call back
	}
	return g.batches.Commit(ctx, settle)
}
