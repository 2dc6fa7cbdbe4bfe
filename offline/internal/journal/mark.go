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
	// KeyLeft says that the record's key should have changed too, and did not.
	KeyLeft bool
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

const markSize = 8 + 8 + 1

// appendMarks appends a run: topic, partition, first and last offset, marks.
func appendMarks(dst []byte, topic string, partition int32, marks []Mark) []byte {
	if len(marks) == 0 {
		return dst
	}
	first, last := marks[0].Offset, marks[0].Offset
	for _, m := range marks {
		first, last = min(first, m.Offset), max(last, m.Offset)
	}
	dst = appendBytes(dst, []byte(topic))
	for _, n := range []int64{int64(partition), first, last, int64(len(marks) * markSize)} {
		dst = binary.AppendVarint(dst, n)
	}
	for _, m := range marks {
		var flags byte
		if m.KeyLeft {
			flags = 1
		}
		dst = append(append(binary.BigEndian.AppendUint64(dst, uint64(m.Offset)), m.Digest[:]...), flags)
	}
	return dst
}

func (m Marks) add(data []byte) {
	for ; len(data) >= markSize; data = data[markSize:] {
		mark := Mark{int64(binary.BigEndian.Uint64(data)), [8]byte(data[8:]), data[16] == 1}
		m[mark.Offset] = append(m[mark.Offset], mark)
	}
}
