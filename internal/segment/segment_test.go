package segment

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

func record(offset int64, size int) wire.Record {
	return wire.Record{Offset: offset, Value: bytes.Repeat([]byte{byte(offset) | 1}, size)}
}

func zstdBatch(t *testing.T, r wire.Record) []byte {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	testlog.Must(t, err)
	return testlog.Wrap([]wire.Record{r}, 4, encoder.EncodeAll(testlog.Payload([]wire.Record{r}), nil))
}

type result struct {
	offsets []int64
	faults  []Fault
	covered int64
	mixedUp bool
}

func walk(t testing.TB, r *Reader, data []byte) (got result) {
	t.Helper()
	testlog.Must(t, r.Walk(t.Context(), bytes.NewReader(data), int64(len(data)), Visitor{
		Want: func(batch.Header) bool { return true },
		Chunk: func(c *Chunk) error {
			for _, b := range c.Batches {
				got.covered += int64(len(b.Raw))
				got.mixedUp = got.mixedUp || !bytes.HasPrefix(data[b.Position:], b.Raw)
				for _, r := range c.Records[b.From:b.To] {
					got.offsets = append(got.offsets, r.Offset)
					got.mixedUp = got.mixedUp || bytes.Count(r.Value, []byte{byte(r.Offset) | 1}) != len(r.Value)
				}
			}
			return nil
		},
		Fault: func(f Fault) { got.faults, got.covered = append(got.faults, f), got.covered+f.Size },
	}))
	return got
}

func TestBatchesOfAnySizeArriveWholeAndInOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var data []byte
	var want []int64
	for offset := range int64(60) {
		r := record(offset, rng.IntN(400_000))
		if offset%20 >= 18 {
			r = record(offset, []int{3 << 20, 5 << 20, largeBatch + 1}[offset/20])
		}
		if want = append(want, offset); offset%2 == 0 {
			data = append(data, testlog.Batch(r)...)
		} else {
			data = append(data, zstdBatch(t, r)...)
		}
	}
	gate := new(Gate)
	got := walk(t, NewReader(gate), data)
	if !slices.Equal(got.offsets, want) || len(got.faults) > 0 || got.mixedUp || !gate.mu.TryLock() {
		t.Fatalf("%+v", got)
	}
}

func TestFaults(t *testing.T) {
	a, b, c := testlog.Batch(record(0, 50)), testlog.Batch(record(1, 50)), testlog.Batch(record(2, 50))
	with := func(at int, v byte) []byte { raw := bytes.Clone(b); raw[at] = v; return raw }
	// A zstd frame that states a content size of 1 GiB.
	bomb := testlog.Wrap([]wire.Record{record(1, 0)}, 4, []byte("\x28\xb5\x2f\xfd\x80\x50\x00\x00\x00\x40\x01\x00\x00"))
	zeros := make([]byte, chunkSize+100)
	for name, test := range map[string]struct {
		rest    []byte
		offsets []int64
		err     error
	}{
		"zero tail":       {zeros, []int64{0}, nil},
		"short zero tail": {zeros[:5], []int64{0}, nil},
		"data after zero": {slices.Concat(zeros, c), []int64{0}, errLostTrack},
		"bad CRC":         {slices.Concat(with(80, 0), c), []int64{0, 2}, batch.ErrChecksum},
		"bad magic":       {slices.Concat(with(16, 9), c), []int64{0}, errLostTrack},
		"negative length": {slices.Concat(with(8, 0xff), c), []int64{0}, errLostTrack},
		"huge length":     {slices.Concat(with(8, 0x7f), c), []int64{0}, ErrTruncated},
		"cut in a batch":  {b[:70], []int64{0}, ErrTruncated},
		"cut in a header": {b[:12], []int64{0}, ErrTruncated},
		"bomb":            {slices.Concat(bomb, c), []int64{0, 2}, batch.ErrTooLarge},
	} {
		got := walk(t, NewReader(new(Gate)), slices.Concat(a, test.rest))
		ok := len(got.faults) == 0
		if test.err != nil {
			ok = len(got.faults) == 1 && errors.Is(got.faults[0].Err, test.err) && got.faults[0].Position == int64(len(a))
		}
		if !ok || !slices.Equal(got.offsets, test.offsets) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestWalkDoesNotAllocatePerRecord(t *testing.T) {
	var data []byte
	for offset := range int64(5000) {
		r := record(offset, 100)
		r.Headers = []wire.Header{{Name: []byte("h")}}
		data = append(data, testlog.Batch(r)...)
	}
	reader, file := NewReader(new(Gate)), bytes.NewReader(data)
	v := Visitor{Want: func(batch.Header) bool { return true }, Chunk: func(*Chunk) error { return nil }}
	if n := testing.AllocsPerRun(3, func() { _ = reader.Walk(context.Background(), file, file.Size(), v) }); n > 50 {
		t.Errorf("%v allocations for 5000 records", n)
	}
}

func FuzzWalkAccountsForEveryByte(f *testing.F) {
	f.Add(slices.Concat(testlog.Batch(record(0, 5)), testlog.Batch(record(1, 5)), make([]byte, 30)))
	reader := NewReader(new(Gate))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := walk(t, reader, data); got.covered > int64(len(data)) || !allZero(data[got.covered:]) {
			t.Fatalf("%d of %d bytes", got.covered, len(data))
		}
	})
}
