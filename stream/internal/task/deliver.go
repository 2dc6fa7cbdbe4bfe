package task

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/stream/internal/cluster"
	"github.com/kmend/kmend/stream/internal/sink"
)

// deliver sends a parcel, and reports each partition's progress as far as its
// first record that failed or was not acknowledged.
func (t *Task) deliver(ctx context.Context, p *parcel) error {
	result, err := t.Sink.Send(ctx, p.messages)
	if err != nil && ctx.Err() != nil {
		err = ErrUndelivered
	}
	for _, r := range result.Rejected {
		p.fail(p.origins[r.Index], ReasonRejected, fmt.Sprintf("cannot be written to topic %s: %v", p.messages[r.Index].To.Topic, r.Err))
	}
	stops := p.stops(result)
	for _, span := range p.chunk.Spans {
		next, to := span.Next, span.To
		if stop, ok := stops[span.Partition]; ok {
			before, _ := slices.BinarySearchFunc(p.chunk.Records[span.From:span.To], stop, func(r host.Record, offset int64) int { return int(r.Offset - offset) })
			next, to = stop, span.From+before
		}
		t.count(p, span.From, to)
		if next > span.First {
			t.Progress.Mark(span.Partition, next)
		}
		// A failure behind an unsent record is not reached yet; the next run meets it again.
		if failure := p.failures[span.Partition]; failure != nil && failure.Offset == next {
			t.Counts.Failed.Add(1)
			t.OnFailure(failure)
			if err == nil {
				err = failure
			}
		}
	}
	if err == nil { // crossed routes can leave every failure behind another's
		for _, failure := range p.failures {
			return failure
		}
	}
	return err
}

// stops returns the first offset that is not settled, for partitions that have one.
func (p *parcel) stops(result sink.Result) cluster.Offsets {
	if len(p.failures) == 0 && len(result.Unsent) == 0 {
		return nil
	}
	stops := cluster.Offsets{}
	for partition, failure := range p.failures {
		stops[partition] = failure.Offset
	}
	for _, index := range result.Unsent {
		r := &p.chunk.Records[p.origins[index]]
		if stop, ok := stops[partitionOf(r)]; !ok || r.Offset < stop {
			stops[partitionOf(r)] = r.Offset
		}
	}
	return stops
}

// count adds up the settled records Records[from:to].
func (t *Task) count(p *parcel, from, to int) {
	var changed, dropped int64
	for _, outcome := range p.outcomesFrom(from) {
		if outcome.Index >= to {
			break
		}
		if outcome.Action == host.Dropped {
			dropped++
		} else {
			changed++
		}
	}
	t.Counts.Written.Add(int64(to-from) - dropped)
	t.Counts.Changed.Add(changed)
	t.Counts.Dropped.Add(dropped)
}

// outcomesFrom returns the outcomes of the record at index and all later ones.
func (p *parcel) outcomesFrom(index int) []host.Outcome {
	first, _ := slices.BinarySearchFunc(p.outcomes, index, func(o host.Outcome, index int) int { return o.Index - index })
	return p.outcomes[first:]
}
