package sink

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/sdk/wire"
)

const (
	batchOverhead = 61
	// maxBatchBytes caps batches before compression, whatever the topic allows.
	maxBatchBytes = 1 << 20
	// maxRecordBytes leaves room under the 100 MiB that sarama and brokers allow a request.
	maxRecordBytes = 96 << 20
	// maxTimestamp is in the year 2262; sarama's encoding silently overflows beyond it.
	maxTimestamp = math.MaxInt64/int64(time.Millisecond) - 1
)

// builder makes batches, reusing its memory after each reset.
type builder struct {
	records    []sarama.Record
	recordPtrs []*sarama.Record
	headers    []sarama.RecordHeader
	headerPtrs []*sarama.RecordHeader
}

func (b *builder) reset() {
	clear(b.records)
	clear(b.headers)
	clear(b.recordPtrs)
	clear(b.headerPtrs)
	*b = builder{b.records[:0], b.recordPtrs[:0], b.headers[:0], b.headerPtrs[:0]}
}

// build makes a batch of the first messages that fit together, at least one. It
// has no producer id or sequence yet. An error is about the first message.
func (b *builder) build(messages []Message, indexes []int) (*sarama.RecordBatch, error) {
	first := &messages[indexes[0]]
	room := min(first.MaxBatchBytes, maxBatchBytes)
	if first.Codec != sarama.CompressionNone {
		room -= room/128 + 64 // incompressible data grows
	}
	room -= batchOverhead
	base, latest := first.Record.Timestamp, first.Record.Timestamp
	start := len(b.recordPtrs)
	b.records = slices.Grow(b.records, len(indexes))
	for n, i := range indexes {
		m := &messages[i]
		r := m.Record
		size := recordSize(r, r.Timestamp-base, n)
		err := check(r, size)
		if n == 0 && err != nil {
			return nil, err
		}
		// A lone record may exceed the room: compressed it may fit, and the broker is the judge.
		if room -= size; n > 0 && (err != nil || room < 0 || m.Codec != first.Codec) {
			break
		}
		latest = max(latest, r.Timestamp)
		b.records = append(b.records, sarama.Record{
			OffsetDelta: int64(n), TimestampDelta: time.Duration(r.Timestamp-base) * time.Millisecond,
			Key: r.Key, Value: r.Value, Headers: b.convert(r.Headers),
		})
		b.recordPtrs = append(b.recordPtrs, &b.records[len(b.records)-1])
	}
	records := b.recordPtrs[start:]
	return &sarama.RecordBatch{
		Version: 2, PartitionLeaderEpoch: -1, Codec: first.Codec, CompressionLevel: level(first.Codec),
		FirstTimestamp: instant(base), MaxTimestamp: instant(latest),
		Records: records, LastOffsetDelta: int32(len(records) - 1),
	}, nil
}

func (b *builder) convert(headers []wire.Header) []*sarama.RecordHeader {
	start := len(b.headerPtrs)
	for _, h := range headers {
		if h.Name == nil { // Kafka has no null names
			h.Name = []byte{}
		}
		b.headers = append(b.headers, sarama.RecordHeader{Key: h.Name, Value: h.Value})
		b.headerPtrs = append(b.headerPtrs, &b.headers[len(b.headers)-1])
	}
	return b.headerPtrs[start:]
}

func check(r *wire.Record, size int) error {
	if r.Timestamp < wire.NoTimestamp || r.Timestamp > maxTimestamp {
		return fmt.Errorf("its timestamp %d is not between 1970 and 2262, and cannot be written unchanged", r.Timestamp)
	}
	if size > maxRecordBytes {
		return fmt.Errorf("it has %d bytes, and kmend writes at most %d", size, maxRecordBytes)
	}
	return nil
}

// level picks zstd's fastest, since its default would be most of a stream's work.
func level(codec sarama.CompressionCodec) int {
	if codec == sarama.CompressionZSTD {
		return 1
	}
	return sarama.CompressionLevelDefault
}

func instant(millis int64) time.Time {
	if millis == wire.NoTimestamp {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// recordSize is the exact length of r in an uncompressed batch.
func recordSize(r *wire.Record, timestampDelta int64, offsetDelta int) int {
	size := 1 + varintSize(timestampDelta) + varintSize(int64(offsetDelta)) +
		bytesSize(r.Key) + bytesSize(r.Value) + varintSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += bytesSize(h.Name) + bytesSize(h.Value)
	}
	return varintSize(int64(size)) + size
}

func bytesSize(b []byte) int { return varintSize(int64(len(b))) + len(b) }

func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }
