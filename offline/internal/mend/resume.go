package mend

// Going on from an earlier run of the same job, whose marks tell the records that
// it has mended. The chain must never see such a record again.

import (
	"bytes"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline/internal/journal"
)

// earlierMarks returns those for the chunk's offsets, or nil if there are none.
func (w *worker) earlierMarks() (journal.Marks, error) {
	first, last := w.chunk.Offsets()
	return w.job.Progress.Marks(w.file.Unit.Topic, w.file.Unit.Partition, first, last)
}

// resumedBy returns the function that tells the picker of mended records, or nil if there are no marks.
func (w *worker) resumedBy(earlier journal.Marks) func(index int) bool {
	if earlier == nil {
		return nil
	}
	return func(index int) bool {
		_, mended := earlier.Find(&w.chunk.Records[index])
		return mended
	}
}

// reviewResumed reports what the resumed records still have that they should not.
// Where the earlier run had to leave a key that may now change, it returns the
// outcome that changes it, made from the record's mark.
func (w *worker) reviewResumed(earlier journal.Marks) []host.Outcome {
	if earlier == nil {
		return nil
	}
	var outcomes []host.Outcome
	for index, fate := range w.fates {
		if fate != findings.Resumed {
			continue
		}
		r := w.chunk.Records[index]
		mark, _ := earlier.Find(&r)
		if mark.KeyLeft && w.job.LeaveAll {
			w.fates[index] = findings.ResumedInPart
		} else if mark.KeyLeft && w.job.mayChangeKeys(w.file.Partition) {
			r.Key = bytes.Clone(r.Key)
			mark.KeyEdit.Apply(r.Key)
			outcomes = append(outcomes, host.Outcome{Index: index, Action: host.Changed, Record: r})
		} else if w.reportRemainder(index, mark.KeyLeft) {
			w.fates[index] = findings.ResumedInPart
		}
	}
	return outcomes
}
