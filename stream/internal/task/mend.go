package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/topics"
)

// parcel is a mended chunk on its way to the sink.
type parcel struct {
	chunk    *source.Chunk
	outcomes []host.Outcome
	results  host.Results // their memory
	messages []sink.Message
	origins  []int // for each message, its record's index in the chunk
	failures []*Failure
	// stops holds, for some partitions, the index of the first record that is not dealt with.
	stops map[kafka.Partition]int

	// fates is empty without a selection. With one, it has an element for each record:
	// [findings.NotSelected], [findings.LeftOut], [findings.Pending] if the record is
	// selected, or [findings.Left] if it has failed.
	fates []findings.Fate
	// withheld has, by index, the records that the selection fails. Each joins
	// failures when its turn comes, unless its partition stops before it.
	withheld map[int]*Failure
}

var parcels = sync.Pool{New: func() any { return new(parcel) }}

func (p *parcel) release() {
	p.chunk.Release()
	clear(p.messages)
	*p = parcel{results: p.results, messages: p.messages[:0], origins: p.origins[:0], fates: p.fates[:0]}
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
	f.Partition, f.Offset, f.index, f.Skipped = partitionOf(r), r.Offset, index, t.goesOnBehind(f)
	p.failures = append(p.failures, f)
	if t.Selection != nil {
		p.fates[index] = findings.Left
	}
	if !f.Skipped {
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
	if err := t.findOutcomes(reading, ctx, p); err != nil {
		return nil, err
	}
	p.messages, p.origins = slices.Grow(p.messages, len(chunk.Records)), slices.Grow(p.origins, len(chunk.Records))
	for _, span := range chunk.Spans {
		if err := t.address(ctx, p, span); err != nil {
			return nil, err
		}
	}
	t.offerStored(p)
	return p, nil
}

func (t *Task) findOutcomes(reading, ctx context.Context, p *parcel) (err error) {
	if _, isHosts := t.Chain.(*host.Chain); !isHosts {
		takeBack := lendCopies(p.chunk)
		defer takeBack()
	}
	if t.Selection != nil {
		return t.mendSelected(reading, ctx, p)
	}
	p.outcomes, err = t.runChain(reading, ctx, p.chunk.Records, &p.results)
	return err
}

// offerStored gives the sink each stored batch whose records all go unchanged to one partition.
func (t *Task) offerStored(p *parcel) {
	for i := range p.chunk.Batches {
		b := &p.chunk.Batches[i]
		first, found := slices.BinarySearch(p.origins, b.From)
		if !found || first+b.Count > len(p.messages) || t.Codec != nil && *t.Codec != b.Codec {
			continue
		}
		messages := p.messages[first:][:b.Count]
		unchanged := true
		for n := 0; n < len(messages) && unchanged; n++ {
			// A changed record lies in its outcome, and not in the chunk.
			unchanged = messages[n].Record == &p.chunk.Records[b.From+n] && messages[n].To == messages[0].To
		}
		if unchanged {
			messages[0].Stored = &b.Reusable
		}
	}
}

func (t *Task) runChain(reading, ctx context.Context, records []host.Record, results *host.Results) (outcomes []host.Outcome, err error) {
	// Not an interface: a type that embeds the host's chain may have a Mend of its own.
	if chain, isHosts := t.Chain.(*host.Chain); isHosts {
		outcomes, err = chain.MendInto(ctx, records, results)
	} else {
		outcomes, err = t.Chain.Mend(ctx, records)
	}
	if err != nil {
		return nil, err
	}
	began := time.Now()
	outcomes, err = t.retry(reading, ctx, records, outcomes)
	t.retrying = time.Since(began)
	for i := 0; t.OnPluginKey != nil && i < len(outcomes); i++ {
		if o := &outcomes[i]; o.Action == host.Changed && !wire.Equal(o.Record.Key, records[o.Index].Key) {
			t.OnPluginKey(&records[o.Index])
		}
	}
	return outcomes, err
}

// failureOf returns why the chain or the selection fails the record at index, or nil
// if neither does. outcome is nil if the chain has left the record as it was.
func (p *parcel) failureOf(index int, outcome *host.Outcome) *Failure {
	if outcome != nil && outcome.Action == host.Failed {
		return PluginFailure(outcome)
	}
	return p.withheld[index]
}

func (t *Task) codec(span source.Span) codec.Type {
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
		var outcome *host.Outcome
		if len(outcomes) > 0 && outcomes[0].Index == i {
			outcome = &outcomes[0]
			outcomes = outcomes[1:]
		}
		if outcome != nil || p.withheld != nil {
			if f := p.failureOf(i, outcome); f != nil {
				if t.fail(p, i, f) {
					continue
				}
				return nil
			}
		}
		if outcome != nil {
			if t.OnOutcome != nil {
				if err := t.OnOutcome(ctx, record, outcome); err != nil {
					return err
				}
			}
			if outcome.Action == host.Dropped {
				if t.OnChange != nil {
					t.OnChange(ctx, record, nil, "")
				}
				continue
			}
			record = &outcome.Record
		} else if t.Selection != nil && p.fates[i] == findings.LeftOut {
			continue
		}
		if output.Name == "" || record.Topic != topic {
			var err error
			topic = record.Topic
			if output, err = t.output(ctx, span.Partition, topic); errors.Is(err, topics.ErrBadRoute) {
				if output.Name = ""; t.fail(p, i, &Failure{Reason: findings.BadRoute, Message: "has a " + err.Error()}) {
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
			announced := record
			if from := p.chunk.Records[i].Topic; record.Topic != from { // its schema is found by the input's subject
				announced = new(*record)
				announced.Topic = from
			}
			if err := t.Announce(ctx, announced, output.Name); err != nil {
				return err
			}
		}
		if outcome != nil { // before a partition is chosen by the key, which may get another id
			if err := t.Schemas.Register(ctx, &p.chunk.Records[i], record, output.Name, t.DryRun); err != nil {
				return explainRegister(&p.chunk.Records[i], err)
			}
			if t.OnChange != nil {
				t.OnChange(ctx, &p.chunk.Records[i], record, output.Name)
			}
		}
		to := kafka.Partition{Topic: output.Name, ID: span.Partition.ID}
		if t.ByKey {
			to.ID = t.hasher.Partition(record.Key, to.ID, output.Partitions)
		}
		p.messages = append(p.messages, sink.Message{Record: record, To: to, Codec: codec, MaxBatchBytes: output.MaxBatchBytes})
		p.origins = append(p.origins, i)
	}
	return nil
}

func explainRegister(r *host.Record, err error) error {
	if errors.Is(err, host.ErrInputsSubject) {
		err = fmt.Errorf("%w; give the output another name with --to", err)
	}
	return fmt.Errorf("at %v offset %d: %w", partitionOf(r), r.Offset, err)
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
