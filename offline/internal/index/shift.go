package index

import "encoding/binary"

const shiftedEntrySize = 8

// Shifter gives an offset index the positions of a segment in which batches have moved.
//
// An index may omit any batch, but a wrong entry hides records without an error.
// So an entry is kept only if it is right for the old segment, which also drops
// the zeros that end the index of an active segment.
type Shifter struct {
	unread, kept []byte
	base         int64
	// last is the last offset of the batches so far, lastKept that of the entries.
	last, lastKept int64
}

// NewShifter takes over the content of the index of a segment with that base offset.
func NewShifter(content []byte, base int64) *Shifter {
	return &Shifter{unread: content, kept: content[:0], base: base, last: base - 1, lastKept: base - 1}
}

// Batch takes the segment's next batch.
func (s *Shifter) Batch(oldPosition, newPosition, lastOffset int64) {
	for ; len(s.unread) >= shiftedEntrySize; s.unread = s.unread[shiftedEntrySize:] {
		offset, position := s.offset(s.unread), int64(int32(binary.BigEndian.Uint32(s.unread[4:])))
		if position > oldPosition {
			break
		}
		// A follower's entry may name the offset of a later batch, but none an earlier one's.
		if position == oldPosition && offset > max(s.last, s.lastKept) && (position > 0 || offset > s.base) {
			s.kept = binary.BigEndian.AppendUint32(append(s.kept, s.unread[:4]...), uint32(newPosition))
			s.lastKept = offset
		}
	}
	s.last = max(s.last, lastOffset)
}

// Bytes returns the new index, after the last batch.
func (s *Shifter) Bytes() []byte {
	for len(s.kept) > 0 && s.offset(s.kept[len(s.kept)-shiftedEntrySize:]) > s.last {
		s.kept = s.kept[:len(s.kept)-shiftedEntrySize]
	}
	return s.kept
}

func (s *Shifter) offset(entry []byte) int64 {
	return s.base + int64(int32(binary.BigEndian.Uint32(entry)))
}
