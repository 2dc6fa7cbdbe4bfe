package source

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// decodeAnswer returns the offsets that an answer yields from one on, and the offset to fetch next.
func decodeAnswer(t *testing.T, memory *Memory, from int64, answer kafka.Fetched) (offsets []int64, next int64, err error) {
	b, err := memory.newBuffers(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	d := &decoder{buffers: b, coder: new(codec.Coder)}
	next, err = d.add(t.Context(), &cursor{Range: Range{End: NoEnd}, offset: from}, &answer)
	memory.settle(b)
	chunk := d.chunk()
	defer chunk.Release()
	for _, r := range chunk.Records {
		offsets = append(offsets, r.Offset)
	}
	return offsets, next, err
}

// No record is given from before the cursor, and none that the next fetch would bring again.
func FuzzFetchedBatches(f *testing.F) {
	f.Add(uint8(2), slices.Concat(covering(0, 9, 1, 3, 4).raw, covering(10, 19).raw, covering(20, 20, 20).raw))
	f.Add(uint8(11), slices.Concat(message(11, 0, message(10, 0), message(11, 0)), message(12, 1)))
	memory := NewMemory(1)
	f.Cleanup(memory.Close)
	f.Fuzz(func(t *testing.T, from uint8, data []byte) {
		data = slices.Clone(data)
		// With right checksums, the changes reach the records.
		for rest := data; len(rest) > batch.MaxHeaderSize; {
			size, err := batch.Size(rest)
			if err != nil || size < batch.MaxHeaderSize || size > int64(len(rest)) {
				break
			}
			if rest[16] == 2 {
				stored{raw: rest[:size]}.sealed()
			}
			rest = rest[size:]
		}
		offsets, next, _ := decodeAnswer(t, memory, int64(from), kafka.Fetched{Batches: data})
		if next < int64(from) || slices.ContainsFunc(offsets, func(offset int64) bool { return offset < int64(from) || offset >= next }) {
			t.Errorf("from %d up to %d, got %v", from, next, offsets)
		}
	})
}

// Each byte is a batch of one of four producers: a record outside or inside a transaction, a commit or an abort.
func FuzzAbortedTransactions(f *testing.F) {
	const plain, transactional, commit, abort = 0, 1, 2, 3
	f.Add(uint8(1), []byte{transactional, 4 + transactional, transactional, abort, plain, transactional, 4 + commit, commit})
	memory := NewMemory(1)
	f.Cleanup(memory.Close)
	f.Fuzz(func(t *testing.T, from uint8, log []byte) {
		log = append(slices.Clone(log[:min(len(log), 200)]), commit, 4+commit, 8+commit, 12+commit)
		var answer kafka.Fetched
		var want []int64
		open := map[int64][]int64{}
		for i, event := range log {
			offset, kind, producer := int64(i), event%4, int64(event/4%4)
			var key []byte
			var attributes uint16
			switch kind {
			case plain:
				want = append(want, offset)
			case transactional:
				attributes = 0x10
				open[producer] = append(open[producer], offset)
			case commit:
				attributes, key = 0x30, []byte{0, 0, 0, 1}
				want = append(want, open[producer]...)
				delete(open, producer)
			case abort:
				attributes, key = 0x30, []byte{0, 0, 0, 0}
				// A broker lists the transactions that end within the answer or behind it.
				if len(open[producer]) > 0 && offset >= int64(from) {
					answer.Aborted = append(answer.Aborted, kafka.Aborted{ProducerID: producer, FirstOffset: open[producer][0]})
				}
				delete(open, producer)
			}
			raw := testlog.Batch(wire.Record{Offset: offset, Key: key})
			binary.BigEndian.PutUint16(raw[21:], attributes)
			binary.BigEndian.PutUint64(raw[43:], uint64(producer))
			testlog.Seal(raw)
			if offset >= int64(from) {
				answer.Batches = append(answer.Batches, raw...)
			}
		}
		slices.Sort(want)
		want = slices.DeleteFunc(want, func(offset int64) bool { return offset < int64(from) })
		if got, _, err := decodeAnswer(t, memory, int64(from), answer); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}
