package offline

import (
	"context"
	"errors"
	"fmt"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/journal"
)

// fitCounts are the liberties that were taken to keep batches in place.
type fitCounts struct{ switched, blanked int64 }

func (c fitCounts) addTo(s *Summary) {
	s.BatchesSwitched += c.switched
	s.RecordsBlanked += c.blanked
}

// fit encodes a batch whose marked records were edited. Unless it is then among
// the chunk's batches in place, it has grown or its records were reported as left.
func (m *mender) fit(ctx context.Context, b *segment.Batch, marks []journal.Mark) (inPlace bool, err error) {
	err = m.encodeInPlace(b)
	noFit, ok := errors.AsType[*codec.NoFitError](err)
	if !ok {
		m.leaveKeys(marks)
		return true, err
	}
	remedy := "run the same command again with --if-no-fit grow, which rebuilds the segment, " +
		"or --if-no-fit blank, which overwrites the whole value; neither mends a record twice"
	switch m.IfNoFit {
	case NoFitGrow:
		err = m.grow(ctx, b, marks)
		cannot, ok := errors.AsType[*journal.CannotGrowError](err)
		if !ok {
			m.leaveKeys(marks)
			return false, err
		}
		remedy = "it cannot grow, as " + cannot.Why + "; --if-no-fit blank would overwrite the whole value instead"
	case NoFitBlank:
		err = m.blank(b, marks)
		if _, ok := errors.AsType[*codec.NoFitError](err); !ok {
			m.leaveKeys(marks)
			return true, err
		}
		remedy = "blanking the values is not enough; run the same command again with --if-no-fit grow, which mends no record twice"
	default:
	}
	message := fmt.Sprintf("the edited %v batch of %d bytes %v, so it stays as it was; %s", b.Codec, len(b.Raw), noFit, remedy)
	for _, index := range m.marked {
		m.leave(index, ReasonNoFit, message)
	}
	return false, nil
}

func (m *mender) encodeInPlace(b *segment.Batch) error {
	encoded, switched, err := b.Encode(m.coder, m.encoded, m.KeepCodec)
	if err != nil {
		return err
	}
	m.batches = append(m.batches, journal.Batch{Position: b.Position, Raw: encoded[len(m.encoded):]})
	m.encoded = encoded
	if switched {
		m.fitted.switched++
	}
	return nil
}

func (m *mender) leaveKeys(marks []journal.Mark) {
	for i, mark := range marks {
		if mark.KeyLeft {
			m.leaveKey(m.marked[i])
		}
	}
}

// blank encodes the batch in place without the values of its marked records.
func (m *mender) blank(b *segment.Batch, marks []journal.Mark) error {
	var blanked []int64
	for i := range marks {
		r := &m.Records[m.marked[i]]
		if len(r.Value) == 0 {
			continue
		}
		for at := range r.Value {
			r.Value[at] = '*'
		}
		marks[i].Digest, blanked = journal.Digest(r), append(blanked, r.Offset)
	}
	if err := m.encodeInPlace(b); err != nil {
		return err
	}
	// Said ahead of the write, so that no crash can hide it.
	message := "blanking a record's whole value, as its batch does not fit otherwise"
	if m.DryRun {
		message = "a record's whole value would be blanked, as its batch does not fit otherwise"
	}
	for _, offset := range blanked {
		m.log.Warn(message, "topic", m.file.Topic, "partition", m.file.Number, "offset", offset, "path", m.file.path())
	}
	m.fitted.blanked += int64(len(blanked))
	return nil
}
