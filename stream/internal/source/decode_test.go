package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/kafka"
)

// decodeAll returns the chunk of an answer, and the offset to fetch next.
func decodeAll(ctx context.Context, memory *Memory, offset int64, batches ...[]byte) (*Chunk, int64, error) {
	b, err := memory.newBuffers(ctx)
	if err != nil {
		return nil, 0, err
	}
	d := &decoder{buffers: b, coder: new(codec.Coder)}
	next, err := d.add(ctx, &cursor{Range: Range{End: NoEnd}, offset: offset}, &kafka.Fetched{Batches: slices.Concat(batches...)})
	memory.settle(b)
	return d.chunk(), next, err
}

// message returns one of magic 0 or 1, which wraps the inner ones if there are any.
func message(offset int64, magic int8, inner ...[]byte) []byte {
	m := kmsg.MessageV1{Offset: offset, Magic: magic, Timestamp: 100 + offset, Key: []byte("key")}
	if inner != nil {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(slices.Concat(inner...))
		_ = w.Close()
		m.Attributes, m.Value = 1, packed.Bytes()
	}
	raw := m.AppendTo(nil)
	if magic == 0 {
		raw = slices.Delete(raw, 18, 26) // the timestamp
	}
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[12:], crc32.ChecksumIEEE(raw[16:]))
	return raw
}

func TestOldMessageFormats(t *testing.T) {
	c, next, err := decodeAll(t.Context(), NewMemory(1), 11,
		message(11, 0, message(10, 0), message(11, 0)), message(12, 1), message(15, 1, message(0, 1), message(2, 1)))
	var got [][2]int64
	for _, r := range c.Records {
		got = append(got, [2]int64{r.Offset, r.Timestamp})
	}
	if err != nil || next != 16 || !slices.Equal(got, [][2]int64{{11, -1}, {12, 112}, {13, 100}, {15, 102}}) {
		t.Errorf("got %v up to %d, %v", got, next, err)
	}
}

// packed returns a zstd batch of records that each have a value of size zeros.
func packed(t *testing.T, first int64, count, size int) []byte {
	var out bytes.Buffer
	w, err := zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20))
	if err != nil {
		t.Fatal(err)
	}
	value := make([]byte, size)
	var record []byte
	for i := range count {
		r := kmsg.Record{OffsetDelta: int32(i), Value: value, Headers: []kmsg.Header{{Key: "h"}}}
		r.Length = int32(len(r.AppendTo(record[:0])) - 1)
		record = r.AppendTo(record[:0])
		_, _ = w.Write(record)
	}
	_ = w.Close()
	b := kmsg.RecordBatch{
		FirstOffset: first, Length: int32(49 + out.Len()), Magic: 2, Attributes: 4, LastOffsetDelta: int32(count - 1), NumRecords: int32(count), Records: out.Bytes(),
	}
	return stored{raw: b.AppendTo(nil)}.sealed().raw
}

func TestAChunkEndsAtItsDecompressedSize(t *testing.T) {
	var batches [][]byte
	for i := range int64(20) {
		batches = append(batches, packed(t, 100*i, 100, 10_000))
	}
	c, next, err := decodeAll(t.Context(), NewMemory(1), 0, batches...)
	if size := len(c.Records) * 10_000; err != nil || next != int64(len(c.Records)) || size < maxTarget || size > maxTarget*5/4+1_000_000 {
		t.Errorf("got %d records up to %d, %v", len(c.Records), next, err)
	}
}

func TestChunksWaitForMemory(t *testing.T) {
	for name, c := range map[string]struct{ records, atOnce int }{
		"ordinary": {2, 3},
		"large":    {5, 1},
	} {
		memory, raw := NewMemory(1), packed(t, 0, c.records, 1<<20)
		var held []*Chunk
		for range c.atOnce {
			chunk, _, err := decodeAll(t.Context(), memory, 0, raw)
			if err != nil || len(chunk.Records) != c.records {
				t.Fatalf("%s: %v", name, err)
			}
			held = append(held, chunk)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		chunk, _, err := decodeAll(ctx, memory, 0, raw)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("%s: one chunk too many gave %v", name, err)
		}
		if chunk != nil {
			chunk.Release()
		}
		held[0].Release()
		if _, _, err := decodeAll(t.Context(), memory, 0, raw); err != nil {
			t.Errorf("%s: after a release: %v", name, err)
		}
		memory.Close()
	}
}

// An encoder that streams states its window before it knows how little it will get.
func TestAWideZstdWindowDoesNotMakeABatchLarge(t *testing.T) {
	for count, large := range map[int]bool{3: false, ordinaryBatch/100_000 + 1: true} {
		const windowAt, eightMiB = batch.MaxHeaderSize + 5, 13 << 3
		raw := packed(t, 0, count, 100_000)
		raw[windowAt] = eightMiB
		memory := NewMemory(1)
		c, _, err := decodeAll(t.Context(), memory, 0, stored{raw: raw}.sealed().raw)
		if err != nil || len(c.Records) != count || (memory.large != nil) != large {
			t.Errorf("%d records: got %d and %v; it has the turn for large batches: %v", count, len(c.Records), err, memory.large != nil)
		}
		memory.Close()
	}
}

func TestABatchHasTheLimitThatItHasOnDisk(t *testing.T) {
	const size, most = 1<<20 - 32, batch.MaxSize >> 20
	memory := NewMemory(1)
	defer memory.Close()
	c, next, err := decodeAll(t.Context(), memory, 0, packed(t, 0, most, size))
	if err != nil || next != most {
		t.Fatalf("got up to %d, %v", next, err)
	}
	if part := c.Cut(most); part == nil || len(part.Records)*size > maxTarget {
		t.Error("the chain would get all of a large batch at once")
	}
	c.Release()
	if _, next, err := decodeAll(t.Context(), memory, 0, packed(t, 0, 1, 1), packed(t, 1, most+1, size)); !errors.Is(err, errTooLarge) || next != 1 {
		t.Errorf("got up to %d, %v", next, err)
	}
}

func TestACutDecompressorIsNoOutage(t *testing.T) {
	raw := packed(t, 0, 10, 1000)
	raw = raw[:len(raw)-8]
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	if _, _, err := decodeAll(t.Context(), NewMemory(1), 0, stored{raw: raw}.sealed().raw); err == nil || kafka.Transient(err) {
		t.Errorf("got %v", err)
	}
}

func TestPartsAddUpToTheirChunk(t *testing.T) {
	for n := 1; n <= 13; n++ {
		c, _, err := decodeAll(t.Context(), NewMemory(1), 0, packed(t, 0, 4, 1), packed(t, 10, 4, 1), packed(t, 20, 4, 1), covering(30, 39).raw)
		if err != nil {
			t.Fatal(err)
		}
		var offsets []int64
		var next int64
		for whole := false; !whole; {
			part := c.Cut(n)
			if whole = part == nil; whole {
				part = c
			}
			span := part.Spans[0]
			if len(part.Spans) != 1 || span.First != next || span.From != 0 || span.To != len(part.Records) || span.To > n {
				t.Fatalf("%d at a time: after offset %d come %+v", n, next, part.Spans)
			}
			for _, r := range part.Records {
				if offsets = append(offsets, r.Offset); r.Offset < span.First || r.Offset >= span.Next {
					t.Errorf("%d at a time: offset %d is outside %+v", n, r.Offset, span)
				}
			}
			for _, b := range part.Batches {
				if records := part.Records[b.From:b.To]; len(records) != 4 || records[0].Offset != int64(binary.BigEndian.Uint64(b.Raw)) {
					t.Errorf("%d at a time: a batch is not that of its records", n)
				}
			}
			next = span.Next
		}
		if next != 40 || !slices.Equal(offsets, []int64{0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23}) {
			t.Errorf("%d at a time: got %v up to %d", n, offsets, next)
		}
	}
}

func TestFillingAChunkAllocatesNothingPerRecord(t *testing.T) {
	answer := &kafka.Fetched{Batches: packed(t, 0, 1000, 1)}
	d := &decoder{buffers: &buffers{memory: NewMemory(1), arena: make([]byte, 0, 1<<20)}, coder: new(codec.Coder)}
	fill := func() {
		d.records.Reset()
		d.plain, d.weight, d.spans, d.batches = 0, 0, d.spans[:0], d.batches[:0]
		_, _ = d.add(t.Context(), &cursor{Range: Range{End: NoEnd}}, answer)
	}
	// The least counts, since under the race detector a sync.Pool drops items at random.
	n := testing.AllocsPerRun(1, fill)
	for range 20 {
		n = min(n, testing.AllocsPerRun(1, fill))
	}
	if n > 5 || len(d.records.List) != 1000 {
		t.Errorf("%v allocations for %d records", n, len(d.records.List))
	}
}
