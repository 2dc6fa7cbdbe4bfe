package source

import (
	"slices"
	"sync"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/sdk/wire"
)

// Chunk is what one fetch brought: the committed records of some partitions.
type Chunk struct {
	Records []wire.Record
	// Spans divide Records, with at most one span for a partition.
	Spans []Span
	// Batches are the compressed batches that could be written as they are, in order.
	Batches []Batch

	// buffers is nil in a part that was cut off another chunk.
	buffers *buffers
}

// Span says that Records[From:To] are all the records of a partition from offset
// First up to Next. There may be none, as markers, aborted records and
// compaction use up offsets too.
type Span struct {
	Partition   kafka.Partition
	From, To    int
	First, Next int64
	// Codec is that of the last compressed batch, if any. Producers leave single
	// batches uncompressed when that is smaller, so this is the one they chose.
	Codec codec.Type
}

// Batch is a stored batch whose records are Records[From:To].
type Batch struct {
	batch.Reusable
	From, To int
}

// Cut takes at most n records, but at least one, off the front of c. It returns
// them as a chunk of their own, and nil if that would be all of c. A part lies in
// the memory of c, which must be released after it.
func (c *Chunk) Cut(n int) *Chunk {
	// The chain's results take as much memory again, so a large batch goes through it in parts.
	if b := c.buffers; b != nil && b.weight > b.memory.reserved() {
		n = min(n, len(b.records.List)*b.memory.target/b.weight)
	}
	n = max(n, 1)
	if n >= len(c.Records) {
		return nil
	}
	part := &Chunk{Records: c.Records[:n:n]}
	c.Records = c.Records[n:]

	divided := slices.IndexFunc(c.Spans, func(s Span) bool { return s.To > n })
	part.Spans = slices.Clone(c.Spans[:divided])
	c.Spans = c.Spans[divided:]
	if rest := &c.Spans[0]; rest.From < n {
		head := *rest
		head.To, head.Next = n, c.Records[0].Offset
		part.Spans = append(part.Spans, head)
		rest.From, rest.First = n, head.Next
	}
	for i := range c.Spans {
		c.Spans[i].From -= n
		c.Spans[i].To -= n
	}

	for len(c.Batches) > 0 && c.Batches[0].From < n {
		if c.Batches[0].To <= n {
			part.Batches = append(part.Batches, c.Batches[0])
		}
		c.Batches = c.Batches[1:]
	}
	for i := range c.Batches {
		c.Batches[i].From -= n
		c.Batches[i].To -= n
	}
	return part
}

// Release gives the chunk's memory back; nothing of it may be used afterwards.
func (c *Chunk) Release() {
	if c.buffers != nil {
		c.buffers.release()
	}
	*c = Chunk{}
}

// buffers is the memory that a chunk's records lie in.
type buffers struct {
	response []byte // the broker's answer
	arena    []byte // decompressed batches
	plain    int    // the bytes decompressed for the arena, whether they fitted or not
	large    []byte // from [Memory.takeLarge], or nil; its length is the part in use
	records  batch.Records
	spans    []Span
	batches  []Batch

	memory *Memory
	// weight is roughly the memory that the records take, and charged what memory has booked for it.
	weight, charged int
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (b *buffers) release() {
	b.records.Reset()
	clear(b.batches)
	if b.records.Capacity() > maxKeptRecords {
		b.records = batch.Records{}
	}
	if cap(b.response) > ordinaryBatch {
		b.response = nil
	}
	if b.plain+decoderSpare > cap(b.arena) && b.plain > 0 {
		b.arena = make([]byte, 0, b.plain+b.plain/4+decoderSpare)
	}
	if b.large != nil {
		b.memory.releaseLarge()
	}
	b.memory.release(b.charged)
	*b = buffers{response: b.response, arena: b.arena, records: b.records, spans: b.spans[:0], batches: b.batches[:0]}
	spareBuffers.Put(b)
}
