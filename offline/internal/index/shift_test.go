package index

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// shifted moves four batches of 100 bytes and 10 offsets each, of which the second grows by 7.
func shifted(content []byte) []byte {
	s := NewShifter(content, 1000)
	for i, position := range []int64{0, 100, 207, 307} {
		s.Batch(int64(i)*100, position, 1009+int64(i)*10)
	}
	return s.Bytes()
}

func TestShifter(t *testing.T) {
	pack := func(numbers []int32) []byte {
		out, _ := binary.Append(nil, binary.BigEndian, numbers)
		return out
	}
	for name, test := range map[string]struct{ old, want []int32 }{
		"a leader's":          {[]int32{19, 100, 39, 300}, []int32{19, 100, 39, 307}},
		"a follower's":        {[]int32{19, 0, 39, 200}, []int32{19, 0, 39, 207}},
		"first offsets":       {[]int32{20, 200}, []int32{20, 207}},
		"all zeros":           {[]int32{0, 0, 0, 0}, nil},
		"zeros at the end":    {[]int32{29, 200, 0, 0, 0}, []int32{29, 207}},
		"inside a batch":      {[]int32{19, 101, 29, 200}, []int32{29, 207}},
		"skips its offset":    {[]int32{19, 200}, nil},
		"out of order":        {[]int32{39, 100, 29, 200}, []int32{39, 100}},
		"past the last batch": {[]int32{19, 100, 40, 300, 49, 400}, []int32{19, 100}},
	} {
		if got := shifted(pack(test.old)); !bytes.Equal(got, pack(test.want)) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func FuzzShifter(f *testing.F) {
	f.Add([]byte{0, 0, 0, 29, 0, 0, 0, 200})
	f.Fuzz(func(t *testing.T, content []byte) {
		for out := shifted(bytes.Clone(content)); len(out) > 0; out = out[8:] {
			offset, position := binary.BigEndian.Uint32(out), binary.BigEndian.Uint32(out[4:])
			if first, ok := map[uint32]uint32{0: 0, 100: 10, 207: 20, 307: 30}[position]; !ok || offset < first || offset > 39 {
				t.Fatalf("offset %d at position %d", offset, position)
			}
		}
	})
}
