package source

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/sdk/wire"
)

// add appends the committed records that block holds from offset up to end, and
// returns the offset to fetch next.
func (c *Chunk) add(p kafka.Partition, block *sarama.FetchResponseBlock, offset, end int64) int64 {
	span := Span{Partition: p, From: len(c.Records), First: offset, Next: offset}
	aborts := newAborts(block.AbortedTransactions)
	for _, set := range block.RecordsSet {
		switch batch := set.RecordBatch; {
		case set.MsgSet != nil:
			c.addMessages(&span, set.MsgSet, end)
		case batch == nil:
		case batch.PartialTrailingRecord:
			span.Next = max(span.Next, batch.FirstOffset)
		default:
			if aborts.admit(batch) {
				c.addBatch(&span, batch, end)
			} else {
				c.weigh(batch)
			}
			span.Next = max(span.Next, batch.LastOffset()+1)
		}
	}
	if len(block.RecordsSet) == 0 {
		span.Next = max(span.Next, afterEmptyBatches(block))
	}
	span.To, span.Next = len(c.Records), min(span.Next, end)
	if span.Next <= offset {
		return offset
	}
	c.Spans = append(c.Spans, span)
	return span.Next
}

func (c *Chunk) weigh(batch *sarama.RecordBatch) {
	for _, r := range batch.Records {
		c.weight += recordOverhead + len(r.Key) + len(r.Value)
	}
}

func (c *Chunk) addBatch(span *Span, batch *sarama.RecordBatch, end int64) {
	if batch.Codec != sarama.CompressionNone {
		span.Codec = batch.Codec
	}
	base, appended := millis(batch.FirstTimestamp), millis(batch.MaxTimestamp)
	for _, r := range batch.Records {
		c.weight += recordOverhead + len(r.Key) + len(r.Value)
		offset := batch.FirstOffset + r.OffsetDelta
		if offset < span.Next || offset >= end {
			continue
		}
		record := wire.Record{
			Topic: span.Partition.Topic, Partition: span.Partition.ID, Offset: offset,
			Timestamp: base + deltaMillis(r.TimestampDelta), Key: slices.Clip(r.Key), Value: slices.Clip(r.Value),
		}
		if batch.LogAppendTime {
			record.Timestamp = appended
		}
		if len(r.Headers) > 0 {
			first := len(c.headers)
			for _, h := range r.Headers {
				c.weight += recordOverhead/2 + len(h.Key) + len(h.Value)
				c.headers = append(c.headers, wire.Header{Name: slices.Clip(h.Key), Value: slices.Clip(h.Value)})
			}
			record.Headers = slices.Clip(c.headers[first:])
		}
		c.Records = append(c.Records, record)
	}
}

// addMessages reads the formats before Kafka 0.11, which old logs still hold.
func (c *Chunk) addMessages(span *Span, set *sarama.MessageSet, end int64) {
	for _, wrapper := range set.Messages {
		if wrapper.Msg.Codec != sarama.CompressionNone {
			span.Codec = wrapper.Msg.Codec
		}
		inner := wrapper.Messages()
		for _, m := range inner {
			c.weight += recordOverhead + len(m.Msg.Key) + len(m.Msg.Value)
			offset, timestamp := m.Offset, int64(wire.NoTimestamp)
			if wrapper.Msg.Version >= 1 {
				// Inner offsets are relative, and the wrapper has the last one's.
				offset += wrapper.Offset - inner[len(inner)-1].Offset
				timestamp = millis(m.Msg.Timestamp)
				if wrapper.Msg.LogAppendTime {
					timestamp = millis(wrapper.Msg.Timestamp)
				}
			}
			if offset >= span.Next && offset < end {
				c.Records = append(c.Records, wire.Record{
					Topic: span.Partition.Topic, Partition: span.Partition.ID, Offset: offset,
					Timestamp: timestamp, Key: slices.Clip(m.Msg.Key), Value: slices.Clip(m.Msg.Value),
				})
			}
		}
		span.Next = max(span.Next, wrapper.Offset+1)
	}
}

// aborts follows which producers are inside an aborted transaction.
type aborts struct {
	ahead []*sarama.AbortedTransaction
	open  map[int64]bool
}

func newAborts(transactions []*sarama.AbortedTransaction) aborts {
	if len(transactions) == 0 {
		return aborts{}
	}
	slices.SortFunc(transactions, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return aborts{transactions, map[int64]bool{}}
}

// admit reports whether batch holds committed data. Call it for each batch in order.
func (a *aborts) admit(batch *sarama.RecordBatch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= batch.LastOffset() {
		a.open[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	if !batch.Control {
		return !batch.IsTransactional || !a.open[batch.ProducerID]
	}
	// A marker's key is an int16 version and an int16 type, 0 for an abort.
	if len(batch.Records) > 0 {
		if key := batch.Records[0].Key; len(key) >= 4 && key[2] == 0 && key[3] == 0 {
			delete(a.open, batch.ProducerID)
		}
	}
	return false
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return wire.NoTimestamp
	}
	return t.UnixMilli()
}

// deltaMillis undoes sarama's multiplication by 10^6 = 2^6 * 15625, even where
// that overflowed, as it does for a delta of over 292 years: timestamps in
// seconds, milliseconds and microseconds do meet in one batch.
func deltaMillis(d time.Duration) int64 {
	const inverseOf15625 = 0x790fb65668c26139 // modulo 2^64
	return int64(d) * inverseOf15625 >> 6
}

// afterEmptyBatches returns the offset that follows a block of nothing but
// batches that compaction has emptied, or 0. sarama drops those batches and
// keeps this offset private, yet without it a reader either sticks or must guess.
func afterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	next := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if next.IsNil() {
		return 0
	}
	return next.Elem().Int()
}
