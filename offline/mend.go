package offline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/offline/internal/codec"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/segment"
	"github.com/kmend/kmend/sdk/wire"
)

// mender is one worker of a rewrite: it takes a chunk through the chain and
// hands the edited batches to the journal.
type mender struct {
	*rewrite
	visit
	counts Counts

	// Reused from chunk to chunk.
	picked  []host.Record // for the chain, if those are not all of the chunk's records
	origin  []int         // the index in the chunk of each picked record
	batches []journal.Batch
	marks   []journal.Mark
	encoded []byte
	scratch []byte
}

// keptScratch is the size above which a worker does not keep a buffer.
const keptScratch = 8 << 20

func (m *mender) mend(ctx context.Context, v visit) error {
	m.visit, m.counts = v, Counts{}
	defer m.reset()
	records, err := m.pick()
	if err != nil {
		return err
	}
	var outcomes []host.Outcome
	if len(records) > 0 {
		if outcomes, err = m.Chain.Mend(ctx, records); err != nil {
			return err
		}
	}
	if len(records) < len(m.Records) {
		for i := range outcomes {
			outcomes[i].Index = m.origin[outcomes[i].Index]
		}
	}
	for i := 0; i < len(m.Batches) && len(outcomes) > 0; i++ {
		n := 0
		for n < len(outcomes) && outcomes[n].Index < m.Batches[i].To {
			n++
		}
		if err := m.editBatch(&m.Batches[i], outcomes[:n]); err != nil {
			return err
		}
		outcomes = outcomes[n:]
	}
	m.report.count(m.file.Topic, m.counts)
	return m.commit()
}

func (m *mender) reset() {
	clear(m.picked)
	clear(m.batches)
	m.visit = visit{}
	m.picked, m.origin, m.batches, m.marks, m.encoded = m.picked[:0], m.origin[:0], m.batches[:0], m.marks[:0], m.encoded[:0]
	if cap(m.encoded)+cap(m.scratch) > keptScratch {
		m.encoded, m.scratch = nil, nil
	}
}

// pick returns the selected records that no earlier attempt has mended.
func (m *mender) pick() ([]host.Record, error) {
	first, last := m.Batches[0].FirstOffset, m.Batches[0].LastOffset
	for i := range m.Batches {
		first, last = min(first, m.Batches[i].FirstOffset), max(last, m.Batches[i].LastOffset)
	}
	earlier, err := m.progress.Marks(m.file.Topic, m.file.Number, first, last)
	if err != nil {
		return nil, err
	}
	if earlier == nil && first >= m.selector.min && last <= m.selector.max {
		m.counts.Visited = int64(len(m.Records))
		return m.Records, nil
	}
	for i := range m.Batches {
		b := &m.Batches[i]
		for index := b.From; index < b.To; index++ {
			r := &m.Records[index]
			if !m.selector.overlaps(r.Offset, r.Offset) {
				continue
			}
			m.counts.Visited++
			mark, done := earlier.Find(r)
			if !done {
				m.picked, m.origin = append(m.picked, *r), append(m.origin, index)
				continue
			}
			m.counts.Matched++
			m.counts.Resumed++
			if mark.KeyLeft {
				m.leaveKey(b, r.Offset)
			}
		}
	}
	return m.picked, nil
}

// editBatch writes a batch's outcomes into its records, and encodes it.
func (m *mender) editBatch(b *segment.Batch, outcomes []host.Outcome) error {
	start := len(m.marks)
	for i := range outcomes {
		m.editRecord(b, &outcomes[i])
	}
	marks := m.marks[start:]
	if len(marks) == 0 {
		return nil
	}
	encoded, _, err := b.Encode(m.coder, m.encoded, true)
	if noFit, ok := errors.AsType[*codec.NoFitError](err); ok {
		for _, mark := range marks {
			m.leave(b, mark.Offset, ReasonNoFit, fmt.Sprintf("the edited %v batch of %d bytes %v, so it stays as it was; "+
				"an edit that compresses better would fit, such as destroy-value", b.Codec, len(b.Raw), noFit))
		}
		m.marks = m.marks[:start]
		return nil
	}
	if err != nil {
		return fmt.Errorf("%q, position %d: %w", m.file.path(), b.Position, err)
	}
	m.batches = append(m.batches, journal.Batch{Position: b.Position, Raw: encoded[len(m.encoded):]})
	m.encoded = encoded
	for _, mark := range marks {
		if mark.KeyLeft {
			m.leaveKey(b, mark.Offset)
		}
	}
	return nil
}

// editRecord applies one outcome, and adds a mark if that changed the record.
func (m *mender) editRecord(b *segment.Batch, o *host.Outcome) {
	r := &m.Records[o.Index]
	if reason, message := judge(r, o); reason != "" {
		m.counts.Matched++
		m.leave(b, r.Offset, reason, message)
		return
	}
	keyLeft := !wire.Equal(r.Key, o.Record.Key) && !m.mayChangeKeys(m.file.partition)
	switch {
	case overwrite(r, &o.Record, keyLeft, &m.scratch):
		m.counts.Matched++
		m.marks = append(m.marks, journal.Mark{Offset: r.Offset, Digest: journal.Digest(r), KeyLeft: keyLeft})
	case keyLeft:
		m.counts.Matched++
		m.leaveKey(b, r.Offset)
	} // Otherwise padding gave back the very bytes that were there.
}

func (m *mender) leave(b *segment.Batch, offset int64, reason Reason, message string) {
	m.counts.Left++
	p := m.file.problem(reason, b.Position, message)
	p.Offset = &offset
	m.report.problem(p)
}

func (m *mender) leaveKey(b *segment.Batch, offset int64) {
	why := m.file.policy.compacted
	if why == "" {
		why = "the topic was compacted when an interrupted run mended the rest of the record"
	}
	m.leave(b, offset, ReasonKeyGuarded, "the key stays, as "+why+"; changing it needs --allow-key-change")
}

func (m *mender) commit() error {
	if len(m.batches) == 0 {
		return nil
	}
	report, topic, changed := m.report, m.file.Topic, Counts{Changed: int64(len(m.marks))}
	committed := func() { report.count(topic, changed) }
	if m.DryRun {
		committed()
		return nil
	}
	return m.writer.Add(journal.Edit{
		Dir:    m.file.Dir,
		Target: journal.Target{Path: filepath.Join(m.file.Folder, m.file.name), Size: m.info.Size(), ModTime: m.info.ModTime()},
		Topic:  topic, Partition: m.file.Number,
		Batches: m.batches, Marks: m.marks, Committed: committed,
	})
}
