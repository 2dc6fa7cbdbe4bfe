package offline

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/index"
	"github.com/kmend/kmend/sdk/wire"
)

// Damage that only [Verify] looks for.
const (
	ReasonBadOffset Reason = "bad_offset"
	ReasonBadIndex  Reason = "bad_index"
)

// VerifyOptions configure [Verify].
type VerifyOptions struct{ Source }

// VerifySummary is the result of [Verify]. Its visited records include
// transaction markers and the metadata log's.
type VerifySummary struct {
	Summary
	// SegmentsIndexed had their indexes checked.
	SegmentsIndexed int64 `json:"segments_with_indexes_checked"`
	// SegmentsUnsettled did not, as a broker is writing those or will rebuild them.
	SegmentsUnsettled int64 `json:"segments_with_indexes_unsettled"`
}

// Verify checks every CRC, record and index entry of the selected segments, and
// that offsets rise. It checks a segment whole or not at all, and changes nothing.
func Verify(ctx context.Context, o VerifyOptions) (VerifySummary, error) {
	r, err := openRun(o.Source)
	if err != nil {
		return VerifySummary{}, err
	}
	if s := o.Selection; s.Since+s.Until != "" || len(s.Keys)+len(s.Secrets)+len(s.Regexes)+len(s.Where) > 0 {
		r.log.Warn("verify checks whole segments, so only topics, partitions and offsets narrow it")
	}
	r.readOnly, r.control, r.thorough, r.selector.metadata = true, true, false, true
	v := &verification{run: r}
	err = v.all(ctx)
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("interrupted (%w); not everything was checked", err)
	}
	v.summary.Summary = r.report.result()
	return v.summary, err
}

type verification struct {
	*run
	// layouts lacks the files that appeared during the run.
	layouts map[*segmentFile]layout
	// The report's lock guards the summary.
	summary VerifySummary
}

func (v *verification) all(ctx context.Context) error {
	p, err := v.plan(ctx)
	if err != nil {
		return err
	}
	if v.layouts, err = layoutsOf(p); err != nil {
		return err
	}
	// The files are chosen; within them no batch is passed over, whatever offset it claims.
	v.selector.min, v.selector.max, v.selector.since = math.MinInt64, math.MaxInt64, math.MinInt64
	var workers []*verifier
	defer func() {
		for _, w := range workers {
			w.indexes.close()
		}
	}()
	return v.walk(ctx, p, func() visitor {
		workers = append(workers, &verifier{verification: v})
		return workers[len(workers)-1]
	})
}

// verifier is one worker. The walk has checked CRCs and the form of records.
type verifier struct {
	*verification
	file    *segmentFile
	layout  layout
	indexes *openIndexes
	// The next batch should be at position, and have offsets above last.
	position, last int64
	// astray is set once the batches are no longer fit to judge indexes by.
	astray bool
}

func (w *verifier) begin(file *segmentFile) {
	if w.file != file {
		*w = verifier{verification: w.verification, file: file, layout: w.layouts[file], last: -1}
		w.indexes = w.openIndexes()
	}
}

func (w *verifier) chunk(_ context.Context, v visit) error {
	w.begin(v.file)
	var visited int64
	for i := range v.Batches {
		b := &v.Batches[i]
		records := v.Records[b.From:b.To]
		if b.WrapperKey {
			records = records[:len(records)-1]
		}
		visited += int64(len(records))
		w.astray = w.astray || b.Position != w.position
		if fault := w.offsetFault(b, records); fault != "" {
			w.damaged(ReasonBadOffset, b, fault)
		}
		abort, ok := readControl(b, records)
		if !ok {
			w.damaged(ReasonCorrupt, b, "a control record is malformed")
		}
		if w.indexes != nil && !w.astray {
			w.indexes.Add(index.Batch{Header: b.Header, Position: b.Position, Empty: len(records) == 0, Abort: abort})
		}
		w.position, w.last = b.Position+int64(len(b.Raw)), b.LastOffset
	}
	w.report.count(v.file, Counts{Visited: visited})
	return nil
}

func (w *verifier) damaged(reason Reason, b *segment.Batch, message string) {
	w.astray = true
	w.report.problem(w.file.recordProblem(reason, b, b.FirstOffset, message+"; restore this replica from another"))
}

// offsetFault matters because no CRC covers a batch's own offset.
func (w *verifier) offsetFault(b *segment.Batch, records []wire.Record) string {
	// A follower knew only a wrapper's last offset when it named the segment.
	named := b.FirstOffset
	if b.Magic < 2 {
		named = b.LastOffset
	}
	switch next := w.layout.next; {
	case b.LastOffset < b.FirstOffset:
		return "the batch's last offset is below its first"
	case named < w.file.base:
		return fmt.Sprintf("the batch starts below offset %d, for which its segment is named", w.file.base)
	case b.FirstOffset <= w.last:
		return fmt.Sprintf("offsets do not rise: the batch before this one ends at %d", w.last)
	case next != nil && b.LastOffset >= next.FirstOffset && w.last < next.FirstOffset && w.stillThere(next.Name):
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
func (w *verifier) stillThere(name string) bool {
	_, err := os.Lstat((&segmentFile{partition: w.file.partition, name: name}).path())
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

func (w *verifier) endFile(_ context.Context, file *segmentFile) error {
	w.begin(file)
	defer w.indexes.close()
	whole := !w.astray
	w.report.locked(func(*Summary) { whole = whole && file.tally.faults == 0 })
	if w.indexes == nil {
		if w.layout.unsettled {
			w.report.locked(func(*Summary) { w.summary.SegmentsUnsettled++ })
		}
		return nil
	}
	if whole {
		w.indexes.End()
	}
	found := w.indexes.Damage()
	if len(found) > 0 && file.Dir.InUse() { // a broker has started meanwhile
		w.report.locked(func(*Summary) { w.summary.SegmentsUnsettled++ })
		return nil
	}
	for _, damage := range found {
		w.report.problem(indexProblem(file, damage))
	}
	if whole {
		w.report.locked(func(*Summary) { w.summary.SegmentsIndexed++ })
	}
	return nil
}
