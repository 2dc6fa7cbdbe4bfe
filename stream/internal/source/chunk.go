package source

import (
	"sync"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/sdk/wire"
)

// recordOverhead is roughly what a record costs in memory beside its bytes.
const recordOverhead = 256

// Chunk is what one fetch brought: the committed records of some partitions.
type Chunk struct {
	Records []wire.Record
	// Spans divide Records, with at most one span for a partition.
	Spans []Span

	headers []wire.Header // backs the records' headers
	weight  int           // the memory that the fetch took, roughly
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
	Codec sarama.CompressionCodec
}

var chunks = sync.Pool{New: func() any { return new(Chunk) }}

// Release gives the chunk back for reuse; nothing of it may be used afterwards.
func (c *Chunk) Release() {
	clear(c.Records)
	clear(c.headers)
	*c = Chunk{Records: c.Records[:0], Spans: c.Spans[:0], headers: c.headers[:0]}
	chunks.Put(c)
}
