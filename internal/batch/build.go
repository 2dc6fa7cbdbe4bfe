package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	leaderEpochAt   = 12
	producerEpochAt = 51
	sequenceAt      = 53
	// keptPlain is the size above which a builder does not keep its scratch buffer.
	keptPlain = 2 << 20
)

// Builder makes new batches of magic 2, for a producer. The zero value is ready;
// it keeps buffers between batches and serves one goroutine.
type Builder struct {
	quick codec.Quick
	codec codec.Type
	// out ends with the batch, from start on. Without a codec, records are appended to it and not to plain.
	out, plain []byte
	start      int

	count, size  int
	base, latest int64 // timestamps
}

// Begin starts a batch at the end of dst.
func (b *Builder) Begin(dst []byte, t codec.Type) {
	b.codec = t
	b.start = len(dst)
	b.out = append(dst, make([]byte, recordsAt)...)
	if cap(b.plain) > keptPlain {
		b.plain = nil
	}
	b.plain = b.plain[:0]
	b.count = 0
	b.size = recordsAt
}

// Count returns the number of records in the batch.
func (b *Builder) Count() int { return b.count }

// Size returns the batch's length without compression.
func (b *Builder) Size() int { return b.size }

// Add adds a record's timestamp, key, value and headers, unless [Builder.Size] would then be above limit.
func (b *Builder) Add(r *wire.Record, limit int) bool {
	if b.count == 0 {
		b.base, b.latest = r.Timestamp, r.Timestamp
	}
	timeDelta := r.Timestamp - b.base
	length := 1 + varintSize(timeDelta) + varintSize(int64(b.count)) + fieldSize(r.Key) + fieldSize(r.Value) + varintSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		length += fieldSize(h.Name) + fieldSize(h.Value)
	}
	size := b.size + varintSize(int64(length)) + length
	if size > limit {
		return false
	}

	into := &b.plain
	if b.codec == codec.None {
		into = &b.out
	}
	data := binary.AppendVarint(*into, int64(length))
	data = append(data, 0) // the attributes
	data = binary.AppendVarint(data, timeDelta)
	data = binary.AppendVarint(data, int64(b.count))
	data = appendField(data, r.Key)
	data = appendField(data, r.Value)
	data = binary.AppendVarint(data, int64(len(r.Headers)))
	for _, h := range r.Headers {
		data = append(binary.AppendVarint(data, int64(len(h.Name))), h.Name...) // Kafka has no null names
		data = appendField(data, h.Value)
	}
	*into = data

	b.count++
	b.size = size
	b.latest = max(b.latest, r.Timestamp)
	return true
}

// Finish returns the dst of [Builder.Begin] with the batch, which has at least one record
// and still needs [Stamp]. It may be called again, and then overwrites its last result.
func (b *Builder) Finish() ([]byte, error) { return b.finish(b.quick.Compress) }

// FinishTightly is [Builder.Finish] with the tightest encoding that can be found, which is slow.
func (b *Builder) FinishTightly() ([]byte, error) { return b.finish(new(codec.Coder).Compress) }

func (b *Builder) finish(compress func(t codec.Type, dst, plain []byte) ([]byte, error)) ([]byte, error) {
	out := b.out
	if b.codec != codec.None {
		var err error
		if out, err = compress(b.codec, out, b.plain); err != nil {
			return nil, err
		}
	}
	raw := out[b.start:]
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-logOverhead))
	raw[magicAt] = 2
	raw[flagsAt] = byte(b.codec)
	binary.BigEndian.PutUint32(raw[lastDeltaAt:], uint32(b.count-1))
	binary.BigEndian.PutUint64(raw[baseTimestampAt:], uint64(b.base))
	binary.BigEndian.PutUint64(raw[maxTimestampAt:], uint64(b.latest))
	binary.BigEndian.PutUint32(raw[countAt:], uint32(b.count))
	return out, nil
}

// Producer is who sends a batch. A broker takes a batch with the same ID, Epoch
// and Sequence as an earlier one for its duplicate.
type Producer struct {
	ID            int64
	Epoch         int16
	Sequence      int32
	Transactional bool
}

// Stamp makes a built or [Reusable] batch ready for a Produce request, in place.
func Stamp(raw []byte, p Producer) {
	const none = 1<<32 - 1
	binary.BigEndian.PutUint64(raw, 0) // the broker gives the offsets
	binary.BigEndian.PutUint32(raw[leaderEpochAt:], none)
	raw[flagsAt] &^= transactional
	if p.Transactional {
		raw[flagsAt] |= transactional
	}
	binary.BigEndian.PutUint64(raw[producerIDAt:], uint64(p.ID))
	binary.BigEndian.PutUint16(raw[producerEpochAt:], uint16(p.Epoch))
	binary.BigEndian.PutUint32(raw[sequenceAt:], uint32(p.Sequence))
	binary.BigEndian.PutUint32(raw[crcAt:], crc32.Checksum(raw[attributesAt:], castagnoli))
}

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// fieldSize is right for null too, as -1 and 0 each take one byte.
func fieldSize(field []byte) int { return varintSize(int64(len(field))) + len(field) }

func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }
