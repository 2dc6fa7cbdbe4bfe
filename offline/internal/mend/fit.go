package mend

import (
	"context"
	"errors"
	"fmt"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
)

// fit encodes a batch whose edited records have these marks. Unless it is then
// among the chunk's edits in place, it has grown or its records have been left.
func (w *worker) fit(ctx context.Context, b *segment.Batch, marks []journal.Mark) (inPlace bool, err error) {
	b.Unedited = w.unedited
	defer func() { b.Unedited = nil }() // the memory goes to the next batch
	err = w.encodeInPlace(b, marks, nil)
	noFit, ok := errors.AsType[*codec.NoFitError](err)
	if !ok {
		return true, err
	}
	var remedy string
	switch {
	case w.job.Rules.GrowToFit:
		err = w.grow(ctx, b, marks)
		cannot, ok := errors.AsType[*journal.CannotGrowError](err)
		if !ok {
			return false, err
		}
		remedy = "it cannot grow, as " + cannot.Why + "; --if-no-fit blank would overwrite the whole value instead"
	case w.job.Rules.BlankToFit:
		err = w.encodeInPlace(b, marks, w.blankValues(marks))
		if _, ok := errors.AsType[*codec.NoFitError](err); !ok {
			return true, err
		}
		remedy = "blanking the values is not enough; run the same command again with --if-no-fit grow, which mends no record twice"
	default:
		remedy = "run the same command again with --if-no-fit grow, which rebuilds the segment, " +
			"or --if-no-fit blank, which overwrites the whole value; neither mends a record twice"
	}
	message := fmt.Sprintf("the edited %v batch of %d bytes %v, so it stays as it was; %s", b.Codec, len(b.Raw), noFit, remedy)
	for _, index := range w.edited {
		w.leave(index, findings.NoFit, message)
	}
	return false, nil
}

// encodeInPlace adds a batch to the chunk's edits, if it keeps its length. blanked
// has the offsets of the records whose values were blanked to that end.
func (w *worker) encodeInPlace(b *segment.Batch, marks []journal.Mark, blanked []int64) error {
	start := len(w.encoded)
	encoded, switched, err := b.Encode(w.coder, w.encoded, w.job.Rules.KeepCodec)
	if err != nil {
		return err
	}
	w.encoded = encoded
	w.work.edited += int64(len(b.Raw))
	w.warnOfBlanking(blanked)
	effect := w.effectOf(marks)
	effect.Fitting.RecordsBlanked = int64(len(blanked))
	if switched {
		effect.Fitting.BatchesSwitched = 1
	}
	w.edits.Batches = append(w.edits.Batches, journal.Batch{Position: b.Position, Raw: encoded[start:]})
	w.edits.Details = append(w.edits.Details, Detail{Read: b, Effect: effect})
	return nil
}

// effectOf judges the edited records of a batch that is going to be written, and
// reports those that are mended only in part.
func (w *worker) effectOf(marks []journal.Mark) Effect {
	var effect Effect
	for i, index := range w.edited {
		if w.reportRemainder(index, marks[i].KeyLeft) {
			effect.Partial++
		} else {
			effect.Whole++
		}
	}
	return effect
}

// blankValues overwrites the whole value of each edited record, and returns their offsets.
func (w *worker) blankValues(marks []journal.Mark) []int64 {
	var blanked []int64
	for i, index := range w.edited {
		r := &w.chunk.Records[index]
		if len(r.Value) == 0 {
			continue
		}
		for at := range r.Value {
			r.Value[at] = '*'
		}
		marks[i].Digest = journal.Digest(r)
		blanked = append(blanked, r.Offset)
	}
	return blanked
}

// warnOfBlanking comes ahead of the write, so that no crash can hide it.
func (w *worker) warnOfBlanking(offsets []int64) {
	message := "blanking a record's whole value, as its batch does not fit otherwise"
	if w.job.DryRun {
		message = "a record's whole value would be blanked, as its batch does not fit otherwise"
	}
	for _, offset := range offsets {
		w.job.Log.Warn(message, "topic", w.file.Unit.Topic, "partition", w.file.Unit.Partition, "offset", offset, "path", w.file.Path())
	}
}
