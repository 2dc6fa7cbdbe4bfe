package source

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
)

const (
	// longPollMillis delays no record: the broker answers on the first byte.
	longPollMillis = 500
	// targetWeight is the memory that a chunk should take once decompressed.
	targetWeight = 2 << 20
	// A budget is the bytes to ask for. The first is small, for a quick first record.
	minBudget, firstBudget, maxBudget = 16 << 10, 128 << 10, targetWeight
	// sharers is how many partitions a full response is spread over.
	sharers   = 4
	maxStalls = 3
	// During a backlog a fetch names at most crowd partitions, but for one of all each surveyEvery.
	crowd, surveyEvery = 32, 200 * time.Millisecond
)

var errTruncated = errors.New("its batch holds fewer records than it claims; the log is damaged there")

// broker is a reader's state for one leader. While busy it belongs to a fetch.
type broker struct {
	addr     string
	budget   int
	busy     bool
	surveyed time.Time // when it was last asked about all of its partitions
}

// pick returns the cursors to fetch for, and how long the broker may wait for
// records. A broker reads the log of each partition that a request names, even
// once the response is full, so naming a thousand costs more than the records do.
func (b *broker) pick(cursors []*cursor, now time.Time) (picked []*cursor, waitMillis int32) {
	if len(cursors) > crowd && now.Sub(b.surveyed) < surveyEvery {
		picked = slices.DeleteFunc(slices.Clone(cursors), func(c *cursor) bool { return !c.behind })
	}
	if len(picked) == 0 {
		b.surveyed = now
		return cursors, longPollMillis
	}
	rand.Shuffle(len(picked), func(i, j int) { picked[i], picked[j] = picked[j], picked[i] })
	return picked[:min(len(picked), crowd)], 0 // a wait would hold up the others
}

// fetch is one round with one broker.
type fetch struct {
	broker  *broker
	cursors []*cursor
	chunk   *Chunk
	faults  []fault
}

type fault struct {
	cursor *cursor
	err    error
}

func (f *fetch) run(ctx context.Context, conns *kafka.Conns) {
	f.chunk = chunks.Get().(*Chunk)
	if !slices.ContainsFunc(f.cursors, func(c *cursor) bool { return c.suspect }) {
		picked, waitMillis := f.broker.pick(f.cursors, time.Now())
		err := f.request(ctx, conns, picked, f.broker.budget, waitMillis)
		if err == nil {
			return
		}
		if kafka.Transient(err) || ctx.Err() != nil {
			for _, c := range f.cursors {
				f.faults = append(f.faults, fault{c, err})
			}
			return
		}
	}
	f.isolate(ctx, conns)
}

// isolate looks for the batch that makes whole responses undecodable, by asking
// for one partition at a time, and for that one a batch at a time. So the error
// names its offset, and the records before it are delivered.
func (f *fetch) isolate(ctx context.Context, conns *kafka.Conns) {
	for _, c := range f.cursors {
		if !c.suspect && f.chunk.weight > targetWeight {
			continue
		}
		budget := f.broker.budget
		if c.suspect {
			budget = 1
		}
		before := c.offset
		switch err := f.request(ctx, conns, []*cursor{c}, budget, 0); {
		case err == nil:
			c.suspect = c.suspect && c.offset > before
		case kafka.Transient(err):
			f.faults = append(f.faults, fault{c, err})
		case c.suspect:
			f.faults = append(f.faults, fault{c, fmt.Errorf("%w; the log may be damaged there", err)})
		default:
			c.suspect = true
		}
	}
}

// request fetches for cursors, adds their records to the chunk and moves them on.
func (f *fetch) request(ctx context.Context, conns *kafka.Conns, cursors []*cursor, budget int, waitMillis int32) error {
	request := &sarama.FetchRequest{
		Version: 12, Isolation: sarama.ReadCommitted, SessionEpoch: -1,
		MinBytes: 1, MaxWaitTime: waitMillis, MaxBytes: int32(budget),
	}
	// A larger batch still arrives whole when its partition comes first, and
	// sarama's order is random.
	share := int32(budget / min(len(cursors), sharers))
	for _, c := range cursors {
		request.AddBlock(c.Partition.Topic, c.Partition.ID, c.offset, share, c.leader.Epoch)
		if c.offset >= c.End { // asked only to learn that the offset is in range
			request.MaxWaitTime = 0
		}
	}
	var response *sarama.FetchResponse
	if err := conns.Do(ctx, f.broker.addr, func(b *sarama.Broker) (err error) {
		response, err = b.Fetch(request)
		return err
	}); err != nil {
		return err
	}
	if err := kafka.Code(sarama.KError(response.ErrorCode)); err != nil {
		return err
	}
	f.read(response, cursors)
	return nil
}

func (f *fetch) read(response *sarama.FetchResponse, cursors []*cursor) {
	var behind, moved bool
	var partial []*cursor
	for _, c := range cursors {
		c.behind = false
		block := response.GetBlock(c.Partition.Topic, c.Partition.ID)
		if block == nil { // a throttled response is empty
			continue
		}
		if err := kafka.Code(block.Err); err != nil {
			f.faults = append(f.faults, fault{c, err})
			continue
		}
		c.beyondSince = time.Time{}
		if next := f.chunk.add(c.Partition, block, c.offset, c.End); next > c.offset {
			c.Start, c.offset, c.stalls, moved = next, next, 0, true
		} else if c.offset >= c.End {
			moved = true // it may have used up the response
		} else if block.Partial || len(block.RecordsSet) > 0 {
			partial = append(partial, c)
		}
		c.done, c.behind = c.offset >= c.End, c.offset < block.LastStableOffset
		behind = behind || c.behind
	}
	// A broker sends at least one whole batch. If none was, it only looks cut
	// short, and waiting for the rest would be waiting for ever.
	if !moved && len(partial) > 0 {
		for _, c := range partial {
			if c.stalls++; c.stalls >= maxStalls {
				f.faults = append(f.faults, fault{c, errTruncated})
			}
		}
	}
	f.broker.adapt(f.chunk.weight, behind)
}

// adapt steers the budget, which counts compressed bytes, towards chunks of targetWeight.
func (b *broker) adapt(weight int, behind bool) {
	switch {
	case weight > targetWeight*3/2:
		b.budget = max(minBudget, b.budget*targetWeight/weight)
	case weight < targetWeight*2/3 && behind:
		b.budget = min(maxBudget, b.budget*3/2)
	}
}
