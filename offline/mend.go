package offline

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/sdk/wire"
)

// mender is one worker of a rewrite: it takes a chunk through the chain and
// hands the edited batches to the journal.
type mender struct {
	*rewrite
	visit
	counts Counts
	fitted fitCounts // of this chunk
	growth growth    // of this file

	// Reused from chunk to chunk.
	picker   picker
	left     []int // the indexes of the records that were reported as left
	lateKeys []int // the indexes of resumed records whose keys may now change
	batches  []journal.Batch
	marks    []journal.Mark
	marked   []int // the indexes of the current batch's edited records; offsets would not tell a wrapper's key apart
	encoded  []byte
	scratch  []byte
}

// keptScratch is the size above which a worker does not keep a buffer.
const keptScratch = 8 << 20

func (m *mender) chunk(ctx context.Context, v visit) error {
	m.visit, m.counts, m.fitted = v, Counts{}, fitCounts{}
	defer m.reset()
	records, err := m.pick(ctx)
	if err != nil {
		return err
	}
	var outcomes []host.Outcome
	if len(records) > 0 {
		if outcomes, err = m.Chain.Mend(ctx, records); err != nil {
			return err
		}
	}
	for i := range outcomes {
		outcomes[i].Index = m.picker.indexOf(outcomes[i].Index)
	}
	m.noteHits(outcomes)
	if outcomes, err = m.addLateKeys(outcomes); err != nil {
		return err
	}
	for i := 0; i < len(m.Batches) && len(outcomes) > 0; i++ {
		n := 0
		for n < len(outcomes) && outcomes[n].Index < m.Batches[i].To {
			n++
		}
		if err := m.editBatch(ctx, &m.Batches[i], outcomes[:n]); err != nil {
			return err
		}
		outcomes = outcomes[n:]
	}
	m.matchAgain()
	m.report.count(m.file, m.counts)
	return m.commit(ctx)
}

func (m *mender) reset() {
	m.picker.reset()
	clear(m.batches)
	m.visit, m.lateKeys = visit{}, m.lateKeys[:0]
	m.left, m.batches, m.marks, m.encoded = m.left[:0], m.batches[:0], m.marks[:0], m.encoded[:0]
	if cap(m.encoded)+cap(m.scratch) > keptScratch {
		m.encoded, m.scratch = nil, nil
	}
}

// editBatch writes a batch's outcomes into its records, and encodes it.
func (m *mender) editBatch(ctx context.Context, b *segment.Batch, outcomes []host.Outcome) error {
	start := len(m.marks)
	m.marked = m.marked[:0]
	for i := range outcomes {
		m.editRecord(&outcomes[i])
	}
	marks := m.marks[start:]
	if len(marks) == 0 {
		return nil
	}
	inPlace, err := m.fit(ctx, b, marks)
	if err != nil {
		return fmt.Errorf("%q, position %d: %w", m.file.path(), b.Position, err)
	}
	if !inPlace {
		m.marks = m.marks[:start]
	} else if m.live != nil {
		m.live.add(m.file, b, m.batches[len(m.batches)-1].Raw, marks, m.fitted)
		m.fitted = fitCounts{}
	}
	return nil
}

// editRecord applies one outcome, and adds a mark if that changed the record.
func (m *mender) editRecord(o *host.Outcome) {
	r := &m.Records[o.Index]
	if reason, message := judge(r, o); reason != "" {
		m.counts.Matched++
		m.leave(o.Index, reason, message)
		return
	}
	keyLeft := !wire.Equal(r.Key, o.Record.Key) && !m.mayChangeKeys(m.file.partition)
	var keyEdit journal.KeyEdit
	if keyLeft {
		keyEdit = journal.NewKeyEdit(r.Key, o.Record.Key)
	}
	switch {
	case overwrite(r, &o.Record, keyLeft, &m.scratch):
		m.counts.Matched++
		m.marks = append(m.marks, journal.Mark{Offset: r.Offset, Digest: journal.Digest(r), KeyLeft: keyLeft, KeyEdit: keyEdit})
		m.marked = append(m.marked, o.Index)
	case keyLeft:
		m.counts.Matched++
		m.leaveKey(o.Index)
	} // Otherwise padding gave back the very bytes that were there.
}

func (m *mender) leave(index int, reason Reason, message string) {
	m.counts.Left++
	m.left = append(m.left, index)
	m.report.problem(m.file.recordProblem(reason, m.batchOf(index), m.Records[index].Offset, message))
}

// leaveKey reports a key that is guarded. One that only an earlier attempt had
// to leave is noted for addLateKeys instead.
func (m *mender) leaveKey(index int) {
	if m.mayChangeKeys(m.file.partition) {
		m.lateKeys = append(m.lateKeys, index)
		return
	}
	m.leave(index, ReasonKeyGuarded, "the key stays, as "+m.file.policy.compacted+"; changing it needs --allow-key-change")
}

// addLateKeys adds the outcomes that an earlier attempt could apply only in part.
// They come from its marks, as the chain must not see a mended record.
func (m *mender) addLateKeys(outcomes []host.Outcome) ([]host.Outcome, error) {
	if len(m.lateKeys) == 0 {
		return outcomes, nil
	}
	first, last := m.offsets()
	earlier, err := m.progress.Marks(m.file.Topic, m.file.Number, first, last)
	if err != nil {
		return nil, err
	}
	for _, index := range m.lateKeys {
		r := m.Records[index]
		mark, _ := earlier.Find(&r)
		r.Key = bytes.Clone(r.Key)
		mark.KeyEdit.Apply(r.Key)
		outcomes = append(outcomes, host.Outcome{Index: index, Action: host.Changed, Record: r})
		// From here on, it counts as picked and not as resumed.
		m.picker.indexes = append(m.picker.indexes, index)
		m.counts.Resumed--
		m.counts.Matched--
	}
	slices.SortFunc(outcomes, func(a, b host.Outcome) int { return a.Index - b.Index })
	return outcomes, nil
}

func (m *mender) target() journal.Target {
	return journal.Target{Path: filepath.Join(m.file.Folder, m.file.name), Size: m.info.Size(), ModTime: m.info.ModTime()}
}

func (m *mender) commit(ctx context.Context) error {
	if len(m.batches) == 0 {
		return nil
	}
	if m.live != nil {
		return m.live.flushIfFull(ctx)
	}
	report, fitted, changed := m.report, m.fitted, m.report.changeOf(m.file, m.marks)
	committed := func() {
		changed()
		report.locked(fitted.addTo)
	}
	if m.DryRun {
		committed()
		return nil
	}
	return m.writer.Add(journal.Edit{
		Dir: m.file.Dir, Target: m.target(), Topic: m.file.Topic, Partition: m.file.Number,
		Batches: m.batches, Marks: m.marks, Committed: committed,
	})
}

// finishProgress removes the run's progress, unless the user is likely to run it again.
func (r *rewrite) finishProgress() error {
	s := &r.report.summary
	if s.Problems[ReasonUnreadable]+s.Problems[ReasonNoFit]+s.Problems[ReasonKeyGuarded] > 0 || r.live != nil && len(s.Problems) > 0 {
		if path := r.progress.Path(); path != "" {
			r.log.Warn("progress is kept: the same command, also with --if-no-fit or --allow-key-change added, "+
				"changes only what was left; if you will not run it, delete the file", "path", path)
		}
		return nil
	}
	return r.progress.Complete()
}

// job tells this run's progress from that of others.
func (r *rewrite) job() journal.Job {
	ids := make([]string, len(r.dirs))
	for i, dir := range r.dirs {
		ids[i] = dir.Identity()
	}
	// The remedies for what was left are no part of it, so that adding one continues the job.
	return journal.Job{
		Chain: fmt.Appendf(nil, "%x", r.Chain.Fingerprint()),
		Scope: fmt.Appendf(nil, "%s %q", r.selector.scope(), set(ids)),
	}
}
