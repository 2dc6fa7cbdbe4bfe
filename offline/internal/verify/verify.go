// Package verify checks what the walk of a segment does not: that offsets rise,
// that control records are well formed, and that the indexes agree with the log.
package verify

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/offline/internal/walk"
	"github.com/kmend/kmend/sdk/wire"
)

// Indexes counts segments by what became of their indexes.
type Indexes struct {
	Checked int64
	// Unsettled ones were not checked, as a broker is writing them or will rebuild them.
	Unsettled int64
}

// verification is what the workers share.
type verification struct {
	report *findings.Report
	// layouts lacks the files that appeared during the run.
	layouts            map[*walk.File]layout
	checked, unsettled atomic.Int64
}

// Run checks the files of a plan. The walker must read whole files.
func Run(ctx context.Context, walker *walk.Walker, p *walk.Plan) (Indexes, error) {
	layouts, err := layoutsOf(p)
	if err != nil {
		return Indexes{}, err
	}
	v := &verification{report: walker.Source.Run.Report, layouts: layouts}
	var workers []*worker
	err = walker.Walk(ctx, p, func() walk.Visitor {
		w := &worker{shared: v}
		workers = append(workers, w)
		return w
	})
	for _, w := range workers {
		w.indexes.close() // a walk that fails ends no file
	}
	return Indexes{Checked: v.checked.Load(), Unsettled: v.unsettled.Load()}, err
}

// worker checks one file at a time. The walk has checked CRCs and the form of records.
type worker struct {
	shared *verification
	fates  []findings.Fate

	file    *walk.File
	layout  layout
	indexes *openIndexes
	// The next batch should be at nextPosition, and have offsets above lastOffset.
	nextPosition, lastOffset int64
	// damaged is set once the batches are no longer fit to judge indexes by.
	damaged bool
}

func (w *worker) begin(file *walk.File) {
	if w.file == file {
		return
	}
	*w = worker{shared: w.shared, fates: w.fates, file: file, layout: w.shared.layouts[file], lastOffset: -1}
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
	}
	abort, ok := readControl(b, records)
	if !ok {
		w.reportDamage(findings.Corrupt, b, "a control record is malformed")
	}
	if w.indexes != nil && !w.damaged {
		w.indexes.checker.Add(index.Batch{Header: b.Header, Position: b.Position, Empty: len(records) == 0, Abort: abort})
	}
	w.nextPosition = b.Position + int64(len(b.Raw))
	w.lastOffset = b.LastOffset
}

func (w *worker) reportDamage(reason findings.Reason, b *segment.Batch, message string) {
	w.damaged = true
	w.shared.report.Problem(w.file.Unit.Problem(reason, message+"; restore this replica from another").At(b.Position, b.FirstOffset))
}

// offsetFault matters because no CRC covers a batch's own offset.
func (w *worker) offsetFault(b *segment.Batch, records []wire.Record) string {
	// A follower knew only a wrapper's last offset when it named the segment.
	named := b.FirstOffset
	if b.Magic < 2 {
		named = b.LastOffset
	}
	switch next := w.layout.next; {
	case b.LastOffset < b.FirstOffset:
		return "the batch's last offset is below its first"
	case named < w.file.BaseOffset:
		return fmt.Sprintf("the batch starts below offset %d, for which its segment is named", w.file.BaseOffset)
	case b.FirstOffset <= w.lastOffset:
		return fmt.Sprintf("offsets do not rise: the batch before this one ends at %d", w.lastOffset)
	case next != nil && b.LastOffset >= next.FirstOffset && w.lastOffset < next.FirstOffset && w.stillThere(next.Name):
		return fmt.Sprintf("the batch ends at offset %d, but the next segment starts at %d", b.LastOffset, next.FirstOffset)
	}
	for i := 1; i < len(records); i++ {
		if records[i].Offset <= records[i-1].Offset {
			return fmt.Sprintf("offsets do not rise within the batch: %d follows %d", records[i].Offset, records[i-1].Offset)
		}
	}
	return ""
}

// stillThere tells an overlap from a merge that the cleaner made meanwhile.
func (w *worker) stillThere(name string) bool {
	_, err := os.Lstat(w.file.Partition.File(name).Path())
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

func (w *worker) EndFile(_ context.Context, file *walk.File) error {
	w.begin(file)
	defer w.indexes.close()
	if w.indexes == nil {
		if w.layout.unsettled {
			w.shared.unsettled.Add(1)
		}
		return nil
	}
	sound := !w.damaged && w.shared.report.Account(file.Unit).Faults == 0
	if sound {
		w.indexes.checker.End()
	}
	found := w.indexes.checker.Damage()
	if len(found) > 0 && file.Dir().InUse() { // a broker has started meanwhile
		w.shared.unsettled.Add(1)
		return nil
	}
	for _, damage := range found {
		w.shared.report.Problem(indexProblem(file, damage))
	}
	if sound {
		w.shared.checked.Add(1)
	}
	return nil
}
