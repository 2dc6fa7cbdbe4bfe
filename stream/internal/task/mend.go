package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/stream/internal/cluster"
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
	// failures holds the first failed record of a partition, where its messages end.
	failures map[cluster.Partition]*Failure
}

var parcels = sync.Pool{New: func() any { return new(parcel) }}

func (p *parcel) release() {
	p.chunk.Release()
	clear(p.messages)
	*p = parcel{messages: p.messages[:0], origins: p.origins[:0]}
	parcels.Put(p)
}

// fail notes that the record at index failed, unless an earlier one of its partition did.
func (p *parcel) fail(index int, reason, message string) {
	r := &p.chunk.Records[index]
	partition := partitionOf(r)
	if p.failures == nil {
		p.failures = map[cluster.Partition]*Failure{}
	}
	if earlier := p.failures[partition]; earlier == nil || r.Offset < earlier.Offset {
		p.failures[partition] = &Failure{partition, r.Offset, reason, message}
	}
}

func partitionOf(r *host.Record) cluster.Partition {
	return cluster.Partition{Topic: r.Topic, ID: r.Partition}
}

// maxRoutes bounds the cache of routes, whose topics a plugin may invent.
const maxRoutes = 1 << 14

// route is a record's topic before and after the chain.
type route struct{ input, topic string }

func (t *Task) mend(ctx context.Context, chunk *source.Chunk) (p *parcel, err error) {
	p = parcels.Get().(*parcel)
	p.chunk = chunk
	if len(chunk.Records) == 0 {
		return p, nil
	}
	if p.outcomes, err = t.Chain.Mend(ctx, chunk.Records); err != nil {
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

// address turns a span's records into messages, as far as the first that fails.
func (t *Task) address(ctx context.Context, p *parcel, span source.Span) error {
	codec := span.Codec
	if t.Codec != nil {
		codec = *t.Codec
	}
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
				p.fail(i, ReasonPlugin, fmt.Sprintf("failed in %v: %s", outcome.Step, outcome.Reason))
				return nil
			}
		}
		if output.Name == "" || record.Topic != topic {
			var err error
			topic = record.Topic
			if output, err = t.output(ctx, span.Partition, topic); errors.Is(err, topics.ErrBadRoute) {
				p.fail(i, ReasonRoute, "has a "+err.Error())
				return nil
			} else if err != nil {
				return err
			}
		}
		if output.Compacted() && !bytes.Equal(record.Key, p.chunk.Records[i].Key) {
			t.OnNewKey(output.Name)
		}
		p.messages = append(p.messages, sink.Message{
			Record: record, To: cluster.Partition{Topic: output.Name, ID: span.Partition.ID},
			Codec: codec, MaxBatchBytes: output.MaxBatchBytes,
		})
		p.origins = append(p.origins, i)
	}
	return nil
}

func (t *Task) output(ctx context.Context, from cluster.Partition, topic string) (output topics.Output, err error) {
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
	if int(from.ID) >= output.Partitions {
		return output, fmt.Errorf("%w: its output %s has too few partitions (%d); add some", topics.ErrBadRoute, output.Name, output.Partitions)
	}
	return output, nil
}
