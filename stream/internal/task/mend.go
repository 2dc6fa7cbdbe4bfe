package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/topics"
)

// parcel is a mended chunk on its way to the sink.
type parcel struct {
	chunk    *source.Chunk
	outcomes []host.Outcome
	messages []sink.Message
	origins  []int // for each message, its record's index in the chunk
	failures []*Failure
	// stops holds, for some partitions, the index of the first record that is not dealt with.
	stops map[kafka.Partition]int
}

var parcels = sync.Pool{New: func() any { return new(parcel) }}

func (p *parcel) release() {
	p.chunk.Release()
	clear(p.messages)
	*p = parcel{messages: p.messages[:0], origins: p.origins[:0]}
	parcels.Put(p)
}

func (p *parcel) stopAt(index int) {
	partition := partitionOf(&p.chunk.Records[index])
	if p.stops == nil {
		p.stops = map[kafka.Partition]int{}
	}
	if earlier, ok := p.stops[partition]; !ok || index < earlier {
		p.stops[partition] = index
	}
}

// fail notes that the record at index failed, and reports whether its partition goes on.
func (t *Task) fail(p *parcel, index int, f *Failure) bool {
	r := &p.chunk.Records[index]
	f.Partition, f.Offset, f.index, f.Skipped = partitionOf(r), r.Offset, index, slices.Contains(t.Errors.Tolerated, f.Reason)
	if p.failures = append(p.failures, f); !f.Skipped {
		p.stopAt(index)
	}
	return f.Skipped
}

func partitionOf(r *host.Record) kafka.Partition {
	return kafka.Partition{Topic: r.Topic, ID: r.Partition}
}

// maxRoutes bounds the cache of routes, whose topics a plugin may invent.
const maxRoutes = 1 << 14

// route is a record's topic before and after the chain.
type route struct{ input, topic string }

func (t *Task) mend(reading, ctx context.Context, chunk *source.Chunk) (p *parcel, err error) {
	p = parcels.Get().(*parcel)
	p.chunk = chunk
	if len(chunk.Records) == 0 {
		return p, nil
	}
	if p.outcomes, err = t.Chain.Mend(ctx, chunk.Records); err != nil {
		return nil, err
	}
	if p.outcomes, err = t.retry(reading, ctx, chunk.Records, p.outcomes); err != nil {
		return nil, err
	}
	p.messages, p.origins = slices.Grow(p.messages, len(chunk.Records)), slices.Grow(p.origins, len(chunk.Records))
	for _, span := range chunk.Spans {
		if err := t.address(ctx, p, span); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (t *Task) codec(span source.Span) sarama.CompressionCodec {
	if t.Codec != nil {
		return *t.Codec
	}
	return span.Codec
}

// address turns a span's records into messages, as far as the first that stops it.
func (t *Task) address(ctx context.Context, p *parcel, span source.Span) error {
	codec := t.codec(span)
	outcomes := p.outcomesFrom(span.From)
	var output topics.Output
	var topic string // that output is for
	for i := span.From; i < span.To; i++ {
		record := &p.chunk.Records[i]
		if len(outcomes) > 0 && outcomes[0].Index == i {
			outcome := &outcomes[0]
			outcomes = outcomes[1:]
			switch outcome.Action {
			case host.Changed:
				record = &outcome.Record
			case host.Dropped:
				continue
			default:
				if t.fail(p, i, &Failure{
					Reason: ReasonPlugin, Message: fmt.Sprintf("failed in %v: %s", outcome.Step, outcome.Reason), Step: outcome.Step, retriable: outcome.Retriable,
				}) {
					continue
				}
				return nil
			}
		}
		if output.Name == "" || record.Topic != topic {
			var err error
			topic = record.Topic
			if output, err = t.output(ctx, span.Partition, topic); errors.Is(err, topics.ErrBadRoute) {
				if output.Name = ""; t.fail(p, i, &Failure{Reason: ReasonRoute, Message: "has a " + err.Error()}) {
					continue
				}
				return nil
			} else if err != nil {
				return err
			}
		}
		if output.Compacted() && !bytes.Equal(record.Key, p.chunk.Records[i].Key) {
			t.OnNewKey(output.Name)
		}
		if t.Announce != nil {
			if err := t.Announce(ctx, record, output.Name); err != nil {
				return err
			}
		}
		to := kafka.Partition{Topic: output.Name, ID: span.Partition.ID}
		if t.ByKey {
			to.ID = t.hasher.partition(record.Key, to.ID, output.Partitions)
		}
		p.messages = append(p.messages, sink.Message{Record: record, To: to, Codec: codec, MaxBatchBytes: output.MaxBatchBytes})
		p.origins = append(p.origins, i)
	}
	return nil
}

func (t *Task) output(ctx context.Context, from kafka.Partition, topic string) (output topics.Output, err error) {
	output, ok := t.routes[route{from.Topic, topic}]
	if !ok {
		if output, err = t.Router.For(ctx, from.Topic, topic); err != nil {
			return output, err
		}
		if len(t.routes) >= maxRoutes {
			clear(t.routes)
		}
		t.routes[route{from.Topic, topic}] = output
	}
	if !t.ByKey && int(from.ID) >= output.Partitions {
		return output, fmt.Errorf("%w: its output %s has too few partitions (%d); add some", topics.ErrBadRoute, output.Name, output.Partitions)
	}
	return output, nil
}
