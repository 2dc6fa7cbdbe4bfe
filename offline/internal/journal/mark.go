package journal

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/kmend/kmend/sdk/wire"
)

// Mark stands for a record as it was after an edit.
type Mark struct {
	Offset int64
	Digest [8]byte
	// KeyLeft says that the record's key should have changed too, by KeyEdit, and did not.
	KeyLeft bool
	KeyEdit KeyEdit
}

// KeyEdit holds only the new bytes of a key: pairs of a position and a run of bytes.
type KeyEdit []byte

// NewKeyEdit compares two keys of one length.
func NewKeyEdit(old, mended []byte) (e KeyEdit) {
	for at := 0; at < len(old); at++ {
		start := at
		for at < len(old) && old[at] != mended[at] {
			at++
		}
		if at > start {
			e = appendBytes(appendNumbers(e, int64(start)), mended[start:at])
		}
	}
	return e
}

// Apply edits the key that e was made from.
func (e KeyEdit) Apply(key []byte) {
	for f := (fields{data: e}); f.more(); {
		if at, run := f.varint(), f.bytes(); at >= 0 && at < int64(len(key)) {
			copy(key[at:], run)
		}
	}
}

// Digest sums up a record's timestamp and content.
func Digest(r *wire.Record) [8]byte {
	h := sha256.New()
	var word [8]byte
	number := func(n int64) {
		binary.BigEndian.PutUint64(word[:], uint64(n))
		h.Write(word[:])
	}
	field := func(b []byte) {
		if b == nil {
			number(-1)
			return
		}
		number(int64(len(b)))
		h.Write(b)
	}
	number(r.Timestamp)
	field(r.Key)
	field(r.Value)
	for _, header := range r.Headers {
		field(header.Name)
		field(header.Value)
	}
	var sum [sha256.Size]byte
	return [8]byte(h.Sum(sum[:0]))
}

// Marks are the marks of some records of one partition, by offset. An offset has
// several if a partition has several copies of it that differ.
type Marks map[int64][]Mark

// Find returns the mark of a record that an earlier attempt has mended.
func (m Marks) Find(r *wire.Record) (Mark, bool) {
	if candidates := m[r.Offset]; len(candidates) > 0 {
		digest := Digest(r)
		for _, mark := range candidates {
			if mark.Digest == digest {
				return mark, true
			}
		}
	}
	return Mark{}, false
}

// appendMarks appends a run: topic, partition, first and last offset, marks.
// A mark is its offset, digest and key edit.
func appendMarks(dst []byte, topic string, partition int32, marks []Mark) []byte {
	if len(marks) == 0 {
		return dst
	}
	first, last := marks[0].Offset, marks[0].Offset
	for _, m := range marks {
		first, last = min(first, m.Offset), max(last, m.Offset)
	}
	var run []byte
	for _, m := range marks {
		run = appendBytes(appendBytes(appendNumbers(run, m.Offset), m.Digest[:]), m.KeyEdit)
	}
	return appendBytes(appendNumbers(appendBytes(dst, []byte(topic)), int64(partition), first, last), run)
}

func (m Marks) add(run []byte) error {
	f := fields{data: run}
	for f.more() {
		mark := Mark{Offset: f.varint()}
		copy(mark.Digest[:], f.bytes())
		if edit := f.bytes(); len(edit) > 0 {
			mark.KeyLeft, mark.KeyEdit = true, edit
		}
		m[mark.Offset] = append(m[mark.Offset], mark)
	}
	return f.err
}
