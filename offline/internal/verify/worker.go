package verify

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/walk"
	"github.com/kmend/kmend/sdk/wire"
)

// worker checks one file at a time. The walk has checked CRCs and the form of records.
type worker struct {
	shared *Verification
	fates  []findings.Fate

	file    *walk.File
	layout  Layout
	indexes *openIndexes
	// The next batch should be at nextPosition, and have offsets above lastOffset.
	nextPosition, lastOffset int64
	// damaged is set once the batches are no longer fit to judge indexes by.
	damaged bool
	// epoch is the last batch's. wrongEpoch says that this was reported, so that a run of them is one problem.
	epoch         int32
	wrongEpoch    bool
	transactional bool
	doubt         doubt
	size          int64
	endMissing    bool
	// thinned says that an offset before the last has no record, as after compaction.
	thinned bool
}

func (w *worker) begin(file *walk.File) {
	if w.file == file {
		return
	}
	*w = worker{shared: w.shared, fates: w.fates, file: file, layout: w.shared.layouts[file], lastOffset: -1, epoch: batch.NoEpoch}
	w.size = w.shared.size
	if file.Opened != nil {
		w.size = file.Opened.Size()
	}
	w.indexes = w.openIndexes()
}

func (w *worker) Visit(_ context.Context, file *walk.File, chunk *segment.Chunk, _ *codec.Coder) error {
	w.begin(file)
	w.fates = w.fates[:0]
	for i := range chunk.Batches {
		b := &chunk.Batches[i]
		records := chunk.Records[b.From:b.To]
		if b.WrapperKey {
			records = records[:len(records)-1]
		}
		w.check(b, records)
		for range records {
			w.fates = append(w.fates, findings.NotSelected)
		}
		if b.WrapperKey {
			w.fates = append(w.fates, findings.OutOfRange)
		}
	}
	w.shared.report.Enter(file.Unit, chunk.Records, w.fates)
	return nil
}

func (w *worker) check(b *segment.Batch, records []wire.Record) {
	if b.Position != w.nextPosition { // the walk has reported what lies between
		w.damaged = true
	}
	if fault := w.offsetFault(b, records); fault != "" {
		w.reportDamage(findings.BadOffset, b, fault)
	} else {
		w.checkEpoch(b, records)
	}
	// The one record of a repair's filler stands for all its offsets.
	w.thinned = w.thinned || b.FirstOffset > w.endOffset() || !b.Control && int64(len(records)) <= b.LastOffset-b.FirstOffset
	if b.Transactional && !w.transactional {
		w.transactional = true
		w.shared.transactional.Store(w.file.Partition, true)
	}
	abort, ok := readControl(b, records)
	if !ok {
		w.reportDamage(findings.Corrupt, b, "a control record is malformed")
	}
	if w.indexes != nil && !w.damaged {
		w.indexes.checker.Add(index.Batch{Header: b.Header, Position: b.Position, Empty: len(records) == 0, Abort: abort})
		w.doubt.add(b.Position, b.FirstOffset > w.endOffset(), len(w.indexes.checker.Damage()) > 0)
	}
	w.nextPosition = b.Position + int64(len(b.Raw))
	w.lastOffset = b.LastOffset
}

func (w *worker) reportDamage(reason findings.Reason, b *segment.Batch, message string) {
	w.damaged = true
	w.shared.report.Problem(w.file.Unit.Problem(reason, message).Advise(findings.RunRepair).At(b.Position, b.FirstOffset))
}

// endOffset is the one after the batches so far.
func (w *worker) endOffset() int64 { return max(w.lastOffset+1, w.file.BaseOffset) }

// checkEpoch matters because no CRC covers a batch's leader epoch, and replicas truncate their logs by it.
func (w *worker) checkEpoch(b *segment.Batch, records []wire.Record) {
	epoch, fault := batch.LeaderEpoch(b.Raw), ""
	switch noted, known := w.layout.EpochAt(b.FirstOffset); {
	case b.Magic < 2 || epoch == batch.NoEpoch && (!known || w.mayBeConverted(b, records)):
	case known && epoch != noted && !w.shared.brokerStarted(w.file):
		fault = fmt.Sprintf("the batch has leader epoch %d, but the partition's checkpoint has %d for its offset", epoch, noted)
	case epoch < batch.NoEpoch:
		fault = "the batch's leader epoch is negative"
	case !known && epoch < w.epoch:
		fault = fmt.Sprintf("leader epochs do not rise: %d follows %d", epoch, w.epoch)
	}
	if fault != "" && !w.wrongEpoch {
		w.shared.report.Problem(w.file.Unit.Problem(findings.BadEpoch, fault).Advise(findings.RunRepair).At(b.Position, b.FirstOffset))
	}
	w.epoch, w.wrongEpoch = epoch, fault != ""
}

// mayBeConverted reports whether the cleaner could have made a batch from messages of magic 0 or 1,
// as it does since Kafka 4.0. The batch then has no epoch, though a checkpoint that was rebuilt, or
// is older than Kafka 2.1.1, may give one to its offset. The cleaner leaves the newest segment alone.
func (w *worker) mayBeConverted(b *segment.Batch, records []wire.Record) bool {
	return w.layout.Next != nil && !w.file.Partition.Policy.NeverCompacted && b.ProducerID < 0 && !b.Control &&
		!slices.ContainsFunc(records, func(r wire.Record) bool { return len(r.Headers) > 0 })
}

// offsetFault matters because no CRC covers a batch's own offset.
func (w *worker) offsetFault(b *segment.Batch, records []wire.Record) string {
	// A follower knew only a wrapper's last offset when it named the segment.
	named := b.FirstOffset
	if b.Magic < 2 {
		named = b.LastOffset
	}
	switch next := w.layout.Next; {
	case b.LastOffset < b.FirstOffset:
		return "the batch's last offset is below its first"
	case named < w.file.BaseOffset:
		return fmt.Sprintf("the batch starts below offset %d, for which its segment is named", w.file.BaseOffset)
	case b.FirstOffset <= w.lastOffset:
		return fmt.Sprintf("offsets do not rise: the batch before this one ends at %d", w.lastOffset)
	case next != nil && b.LastOffset >= next.FirstOffset && w.lastOffset < next.FirstOffset && stillThere(w.file.Partition, next.Name):
		return fmt.Sprintf("the batch ends at offset %d, but the next segment starts at %d", b.LastOffset, next.FirstOffset)
	case next == nil && !w.damaged && w.layout.Checkpointed && b.FirstOffset > w.endOffset() && w.endOffset()+b.LastOffset-b.FirstOffset+1 == w.layout.Reached:
		return fmt.Sprintf("the batch ends at offset %d, but the broker noted that it ends at %d", b.LastOffset, w.layout.Reached-1)
	case b.Magic == 0 && len(records) > 0 && batch.StatedOffset(b.Raw) != records[len(records)-1].Offset:
		return "the compressed message's offset is not that of the last message in it"
	}
	for i := 1; i < len(records); i++ {
		if records[i].Offset <= records[i-1].Offset {
			return fmt.Sprintf("offsets do not rise within the batch: %d follows %d", records[i].Offset, records[i-1].Offset)
		}
	}
	return ""
}

// stillThere tells damage from what a running broker has merged, deleted or truncated meanwhile.
func stillThere(p *walk.Partition, name string) bool {
	_, err := os.Lstat(p.File(name).Path())
	return err == nil
}

// readControl checks the records of a control batch. The key is a version and a
// type; a transaction marker's value is a version and an epoch.
func readControl(b *segment.Batch, records []wire.Record) (abort, ok bool) {
	const abortType, commitType, keySize, markerSize = 0, 1, 4, 6
	for i := 0; b.Control && i < len(records); i++ {
		r := &records[i]
		if len(r.Key) < keySize || int8(r.Key[0]) < 0 {
			return false, false
		}
		kind := binary.BigEndian.Uint16(r.Key[2:])
		if kind <= commitType && len(r.Value) < markerSize {
			return false, false
		}
		abort = kind == abortType
	}
	return abort, true
}

// provedEnd returns an offset that the segment must have reached, or 0.
func (w *worker) provedEnd() int64 {
	switch l := w.layout; {
	case l.Next == nil && l.closed:
		return l.Reached
	case l.Next != nil && l.InLog && w.nextPosition < w.size:
		// Compaction may leave a gap before the next segment, but never zeros.
		return l.Next.FirstOffset
	}
	return 0
}

func (w *worker) missingEnd(end int64) findings.Problem {
	message := fmt.Sprintf("offsets %d to %d are missing at the segment's end", w.endOffset(), end-1)
	return w.file.Unit.Problem(findings.Truncated, message).Advise(findings.RunRepair).At(w.nextPosition, w.endOffset())
}

func (w *worker) EndFile(_ context.Context, file *walk.File) error {
	w.begin(file)
	defer w.indexes.close()
	sound := !w.damaged && w.shared.report.Account(file.Unit).Faults == 0
	if end := w.provedEnd(); sound && w.endOffset() < end && !w.shared.brokerStarted(file) {
		sound, w.endMissing = false, true
		w.shared.report.Problem(w.missingEnd(end))
	}
	if sound {
		w.shared.gaps.add(file, w.thinned, segmentEnd{w.nextPosition, w.endOffset()})
	}
	if w.indexes == nil {
		if w.layout.unsettled {
			w.shared.unsettled.Add(1)
		}
		return nil
	}
	if sound {
		w.indexes.checker.End()
	}
	found := w.indexes.checker.Damage()
	w.doubt.add(-1, w.layout.Next != nil && w.layout.Next.FirstOffset > w.endOffset(), len(found) > 0)
	if len(found) > 0 && w.shared.brokerStarted(file) {
		w.shared.unsettled.Add(1)
		return nil
	}
	for _, damage := range found {
		// Deleting the index would hide the only sign that the segment was cut at a batch's edge.
		if next := w.layout.Next; sound && next != nil && w.endOffset() < next.FirstOffset && errors.Is(damage.Err, index.ErrBeyond) {
			damage.Err = fmt.Errorf("%w, so offsets %d to %d seem to be missing at its end; do not delete the index", damage.Err, w.endOffset(), next.FirstOffset-1)
			w.shared.gaps.setReported(file)
		}
		w.shared.report.Problem(indexProblem(file, damage))
	}
	if sound {
		w.shared.checked.Add(1)
	}
	return nil
}
