package served

import (
	"context"
	"errors"
	"slices"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/sdk/wire"
)

// damage is what a cursor knows of bytes that are not as they were written.
type damage struct {
	// reported has the batches that were reported, as a later fetch may bring them again.
	reported map[batch.Header]bool
	// claimedEnd follows the last offset of a damaged batch that the last answer began with, or is 0.
	claimedEnd int64
	// While stride is not 0, no sound batch was found since the offset from.
	from, stride int64
}

// walker is the state of the walk over one answer.
type walker struct {
	cursor        *cursor
	highWatermark int64
	// Records below from were not asked for. next follows the last sound batch.
	from, next int64
	// first is where the first sound batch begins, which may be below from.
	first int64
	// sound is the header of the last batch whose checksum was right.
	sound batch.Header
}

// walk hands the batches of an answer to the consumer, and moves the cursor
// behind the last sound one. It reports whether there was any.
func (r *reader) walk(ctx context.Context, c *cursor, fetched kafka.Fetched) (moved bool, err error) {
	p := c.partition
	c.uncheckedID = !fetched.CheckedTopicID && p.topicID != kafka.TopicID{}
	c.damage.claimedEnd = 0
	w := walker{cursor: c, highWatermark: fetched.HighWatermark, from: c.position, next: c.position}
	err = r.segments.WalkBytes(ctx, fetched.Batches, segment.Visitor{
		Topic: p.id.Topic, Partition: p.id.ID, Want: w.want, Chunk: w.chunk, Fault: w.fault, StopAt: w.stopAt,
	})
	if err != nil {
		return false, &consumerError{err}
	}
	if w.next == w.from {
		return false, nil
	}
	c.bytesPerOffset = float64(len(fetched.Batches)) / float64(w.next-w.first)
	c.position = w.next
	return true, nil
}

func (w *walker) want(h batch.Header) bool {
	c := w.cursor
	w.sound = h
	switch {
	case w.next >= c.end && h.LastOffset >= w.next:
		return false // a batch with earlier offsets would show that the one which reached the end is misplaced
	case h.LastOffset < w.from && w.next == w.from:
		return false // a broker may begin before the batch that was asked for
	case h.LastOffset < w.next || w.reachesTooFar(h):
		// No checksum covers a batch's offset. Going by a wrong one would skip records.
		c.openDamage(max(w.from, min(h.FirstOffset, w.next)))
		return false
	}
	c.closeDamage(min(max(w.next, h.FirstOffset), c.end))
	if w.next == w.from {
		w.first = w.from
		if h.Magic >= 2 { // older compressed messages do not tell their first offset
			w.first = min(h.FirstOffset, h.LastOffset)
		}
	}
	w.next = h.LastOffset + 1
	if h.FirstOffset >= c.end {
		return false
	}
	// A batch that compaction has emptied has no timestamp either. It only costs reading more.
	c.sawUntimed = c.sawUntimed || h.MaxTimestamp < 0
	return c.consumer.want(h)
}

// reachesTooFar reports whether a batch cannot have the offsets that it claims. A broker serves nothing
// beyond its high watermark, and a high watermark always lies between two batches. That also holds for
// the one at which the run began, so a batch that claims offsets on both sides of it is misplaced.
func (w *walker) reachesTooFar(h batch.Header) bool {
	if h.LastOffset >= w.highWatermark {
		return true
	}
	if h.Magic < 2 { // older compressed messages do not tell their first offset
		return false
	}
	logEnd := w.cursor.partition.logEnd
	return h.FirstOffset < logEnd && h.LastOffset >= logEnd
}

// stopAt ends the walk at bytes that are of no concern: the batch that the
// fetch's size has cut, and whatever lies behind the end. It also does where no
// batch can be made out, since the next fetch begins there and deals with it.
func (w *walker) stopAt(f segment.Fault) bool {
	if f.Header == nil || errors.Is(f.Err, segment.ErrTruncated) {
		return true
	}
	return w.next >= w.cursor.end && !w.failedToDecode(f)
}

// failedToDecode tells a fault in the batch that was just wanted from one in a batch behind it.
func (w *walker) failedToDecode(f segment.Fault) bool {
	return *f.Header == w.sound && !errors.Is(f.Err, batch.ErrChecksum)
}

func (w *walker) fault(f segment.Fault) {
	d := &w.cursor.damage
	if h := f.Header; w.next == w.from && h.LastOffset < w.highWatermark {
		d.claimedEnd = h.LastOffset + 1
	}
	// The first offset of a compressed message of magic 0 or 1 is a guess, which depends on where the fetch began.
	key := *f.Header
	key.FirstOffset = 0
	if d.reported[key] {
		return
	}
	if d.reported == nil {
		d.reported = map[batch.Header]bool{}
	}
	d.reported[key] = true
	f.Position = 0 // a place in an answer means nothing to the user
	w.cursor.consumer.fault(f)
}

// chunk passes on the records from the offset that was asked for up to the end.
// The first batch may begin earlier, even below the log start, where no consumer sees it.
func (w *walker) chunk(chunk *segment.Chunk) error {
	records := chunk.Records
	from := slices.IndexFunc(records, func(r wire.Record) bool { return r.Offset >= w.from })
	if from < 0 {
		return nil
	}
	to := len(records)
	for to > from && records[to-1].Offset >= w.cursor.end {
		to--
	}
	if to == from {
		return nil
	}
	chunk.Records = records[from:to]
	for i := range chunk.Batches {
		b := &chunk.Batches[i]
		b.Position = 0
		b.From = min(max(b.From, from), to) - from
		b.To = min(max(b.To, from), to) - from
	}
	return w.cursor.consumer.chunk(chunk)
}

// stepOverDamage moves on from a position at which the broker has no sound batch to give.
func (c *cursor) stepOverDamage() {
	d := &c.damage
	claimedEnd := d.claimedEnd
	d.claimedEnd = 0
	if claimedEnd > c.position && d.stride == 0 {
		c.position = claimedEnd // the batch was reported with these offsets
		return
	}
	// Nothing tells where the damage ends. The broker's index leads behind it
	// from some offset on, which ever longer strides find in few requests.
	c.openDamage(c.position)
	c.position += min(d.stride, c.end-c.position)
	d.stride *= 2
}

// openDamage notes that offsets are unread from here on, until a sound batch follows.
func (c *cursor) openDamage(from int64) {
	if d := &c.damage; d.stride == 0 {
		d.from = from
		d.stride = 1
	}
}

// closeDamage reports the offsets that were stepped over, if any, up to an offset.
func (c *cursor) closeDamage(upTo int64) {
	d := &c.damage
	if d.stride != 0 && upTo > d.from {
		c.consumer.unread(unread{first: d.from, last: upTo - 1, cause: kafka.ErrCorrupt})
	}
	d.stride = 0
}
