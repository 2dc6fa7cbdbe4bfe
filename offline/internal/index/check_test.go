package index

import (
	"bytes"
	"testing"

	"github.com/kmend/kmend/internal/batch"
)

// checkAgainstFourBatches uses batches of 100 bytes and 10 offsets, from offset 1000 on.
func checkAgainstFourBatches(offsets, times, transactions []byte) []Damage {
	c := NewChecker(1000, bytes.NewReader(offsets), bytes.NewReader(times), bytes.NewReader(transactions))
	for i := range int64(4) {
		h := batch.Header{Magic: 2, FirstOffset: 1000 + 10*i, LastOffset: 1009 + 10*i, MaxTimestamp: i, Transactional: true, Control: i == 3}
		c.Add(Batch{Header: h, Position: 100 * i, Abort: h.Control})
	}
	c.End()
	return c.Damage()
}

func TestOffsetEntriesOfEveryWriter(t *testing.T) {
	for _, test := range []struct {
		name             string
		offset, position byte
		damaged          bool
	}{
		{"a leader's", 19, 100, false}, {"a follower's", 39, 100, false}, {"Kafka 0.10's", 10, 100, false},
		{"too late", 9, 100, true}, {"inside a batch", 19, 101, true}, {"beyond the log", 40, 100, true},
	} {
		found := checkAgainstFourBatches([]byte{0, 0, 0, test.offset, 0, 0, 0, test.position}, nil, nil)
		if (found[0].Suffix == Offsets) != test.damaged {
			t.Errorf("%s: %v", test.name, found)
		}
	}
}

func FuzzChecker(f *testing.F) {
	f.Add([]byte{0, 0, 0, 19, 0, 0, 0, 100}, []byte{7: 1, 11: 19}, []byte{16: 3, 232, 24: 4, 15, 33: 0})
	f.Fuzz(func(t *testing.T, offsets, times, transactions []byte) {
		sizes := map[string]int{Offsets: len(offsets), Times: len(times), Transactions: len(transactions)}
		for _, d := range checkAgainstFourBatches(offsets, times, transactions) {
			if d.Position < 0 || d.Position > int64(sizes[d.Suffix]) || d.Unreadable {
				t.Fatalf("%+v", d)
			}
		}
	})
}
