package sink

import (
	"fmt"
	"math"
	"time"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	// maxBatchBytes caps batches before compression, whatever the topic allows.
	maxBatchBytes = 1 << 20
	// maxRecordBytes leaves room under the 100 MiB that brokers allow a request.
	maxRecordBytes = 96 << 20
	// maxTimestamp is in the year 2262. Beyond it, readers that count nanoseconds overflow.
	maxTimestamp = math.MaxInt64/int64(time.Millisecond) - 1
	// maxKeptBytes is the size above which the memory for batches is not kept for reuse.
	maxKeptBytes = 8 << 20
)

// pending is a batch that is not yet acknowledged. Every repeat has the same records.
type pending struct {
	raw              []byte
	count, plainSize int
	// reused says that it is a batch of the input.
	reused bool
	// unsure says that it may have been written. Another batch with its
	// sequence would then be acknowledged as its duplicate, and lost.
	unsure bool
}

// builder makes batches, reusing its memory after each reset.
type builder struct {
	batch batch.Builder
	reuse reusePolicy
	built []byte // the batches since the last reset
}

// reset may be called when no batch is pending.
func (b *builder) reset() {
	if cap(b.built) > maxKeptBytes {
		b.built = nil
		b.batch.Begin(nil, codec.None)
	}
	b.built = b.built[:0]
}

// build makes a batch of the first messages that fit together, at least one. It
// has no producer id or sequence yet. An error is about the first message.
func (b *builder) build(messages []Message, indexes []int, mayReuse bool) (pending, error) {
	if mayReuse && b.reuses(messages, indexes) {
		stored := messages[indexes[0]].Stored
		return pending{raw: stored.Raw, count: stored.Count, plainSize: stored.PlainSize, reused: true}, nil
	}
	first := &messages[indexes[0]]
	if !hasWritableTimestamp(first.Record) {
		return pending{}, fmt.Errorf("its timestamp %d is not between 1970 and 2262, and cannot be written unchanged", first.Record.Timestamp)
	}
	b.batch.Begin(b.built, first.Codec)
	// A lone record may exceed the room: compressed it may fit, and the broker is the judge.
	if !b.batch.Add(first.Record, maxRecordBytes) {
		return pending{}, fmt.Errorf("it is too large: kmend writes at most %d MiB in one record", maxRecordBytes>>20)
	}
	room := roomFor(first)
	for n := 1; n < len(indexes); n++ {
		m := &messages[indexes[n]]
		if m.Stored != nil && mayReuse && b.reuses(messages, indexes[n:]) {
			break
		}
		if m.Codec != first.Codec || !hasWritableTimestamp(m.Record) || !b.batch.Add(m.Record, room) {
			break
		}
	}
	return b.finish(first)
}

func (b *builder) finish(first *Message) (pending, error) {
	start := len(b.built)
	built, err := b.batch.Finish()
	// The record's producer may have compressed better than our quick encoders do.
	// Far beyond the limit, the slow search would only hold up the verdict.
	if size := len(built) - start; first.Codec != codec.None && size > first.MaxBatchBytes && size <= 2*first.MaxBatchBytes {
		built, err = b.batch.FinishTightly()
	}
	if err != nil {
		return pending{}, fmt.Errorf("it cannot be compressed: %w", err)
	}
	b.built = built
	return pending{raw: built[start:], count: b.batch.Count(), plainSize: b.batch.Size()}, nil
}

// reuses reports whether the first of the messages are to be sent in their stored batch.
func (b *builder) reuses(messages []Message, indexes []int) bool {
	first := &messages[indexes[0]]
	stored := first.Stored
	if stored == nil || stored.Count > len(indexes) || len(stored.Raw) > min(first.MaxBatchBytes, maxRecordBytes) {
		return false
	}
	// Above the room, only the stored batch is known to be small enough.
	if stored.PlainSize+batch.MaxHeaderSize <= roomFor(first) && !b.reuse.wins(stored.PlainSize) {
		return false
	}
	for _, i := range indexes[:stored.Count] {
		if !hasWritableTimestamp(messages[i].Record) {
			return false
		}
	}
	return true
}

// roomFor returns the length before compression that a batch which begins with m may have.
func roomFor(m *Message) int {
	room := min(m.MaxBatchBytes, maxBatchBytes)
	if m.Codec != codec.None {
		room -= room/128 + 64 // incompressible data grows
	}
	return room
}

func hasWritableTimestamp(r *wire.Record) bool {
	return wire.NoTimestamp <= r.Timestamp && r.Timestamp <= maxTimestamp
}
