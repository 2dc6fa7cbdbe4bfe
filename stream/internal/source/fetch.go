package source

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kmend/kmend/internal/kafka"
)

const (
	// longPoll delays no record: the broker answers on the first byte.
	longPoll = 500 * time.Millisecond
	// A budget is the bytes to ask for. The first is small, for a quick first record.
	minBudget, firstBudget = 16 << 10, 128 << 10
	// sharers is how many partitions a full response is spread over.
	sharers   = 4
	maxStalls = 3
	// During a backlog a fetch names at most crowd partitions, but for one of all each surveyEvery.
	crowd, surveyEvery = 32, 200 * time.Millisecond
)

var errTruncated = errors.New("the broker sends only a piece of its batch; the log is damaged there")

// broker is a reader's state for one leader. While busy it belongs to a fetch.
type broker struct {
	addr     string
	raw      *kafka.Raw
	response []byte // the memory for its next answer
	budget   int
	busy     bool
	surveyed time.Time // when it was last asked about all of its partitions
}

// pick returns the cursors to fetch for, and how long the broker may wait for
// records. A broker reads the log of each partition that a request names, even
// once the response is full, so naming a thousand costs more than the records do.
func (b *broker) pick(cursors []*cursor, now time.Time) (picked []*cursor, wait time.Duration) {
	if i := slices.IndexFunc(cursors, func(c *cursor) bool { return c.suspect }); i >= 0 {
		return []*cursor{cursors[i]}, 0
	}
	if len(cursors) > crowd && now.Sub(b.surveyed) < surveyEvery {
		picked = slices.DeleteFunc(slices.Clone(cursors), func(c *cursor) bool { return !c.behind })
	}
	if len(picked) == 0 {
		b.surveyed = now
		return shuffled(slices.Clone(cursors), len(cursors)), longPoll
	}
	return shuffled(picked, crowd), 0 // a wait would hold up the others
}

// shuffled returns at most n of the cursors, with those of a topic together. A
// broker fills its response in the order of the request, and sends a batch above
// the size that was asked for only if it comes first. So each must be first at times.
func shuffled(cursors []*cursor, n int) []*cursor {
	rand.Shuffle(len(cursors), func(i, j int) { cursors[i], cursors[j] = cursors[j], cursors[i] })
	cursors = cursors[:min(n, len(cursors))]
	ranks := map[string]int{}
	for _, c := range cursors {
		if _, ranked := ranks[c.Partition.Topic]; !ranked {
			ranks[c.Partition.Topic] = len(ranks)
		}
	}
	if len(ranks) > 1 {
		slices.SortStableFunc(cursors, func(a, b *cursor) int { return cmp.Compare(ranks[a.Partition.Topic], ranks[b.Partition.Topic]) })
	}
	return cursors
}

// fetch is one round with one broker.
type fetch struct {
	broker  *broker
	cursors []*cursor
	// asked are those of the cursors that the request named. Each has an answer, unless there is an err.
	asked   []*cursor
	answers []kafka.Fetched
	err     error
	faults  []fault
}

type fault struct {
	cursor *cursor
	err    error
}

func (f *fetch) run(ctx context.Context) {
	b := f.broker
	request := kafka.FetchRequest{MaxBytes: int32(b.budget), CommittedOnly: true}
	f.asked, request.MaxWait = b.pick(f.cursors, time.Now())
	share := int32(b.budget / min(len(f.asked), sharers))
	request.Partitions = make([]kafka.FetchPartition, len(f.asked))
	for i, c := range f.asked {
		request.Partitions[i] = kafka.FetchPartition{Partition: c.Partition, TopicID: c.topicID, LeaderEpoch: c.leader.Epoch, Offset: c.offset, MaxBytes: share}
		if c.offset >= c.End { // asked only to learn that the offset is in range
			request.MaxWait = 0
		}
	}
	f.answers, f.err = b.raw.Fetch(ctx, b.addr, request, &b.response)
}

// hasBatches reports whether the response must be decoded.
func (f *fetch) hasBatches() bool {
	return slices.ContainsFunc(f.answers, func(a kafka.Fetched) bool { return len(a.Batches) > 0 })
}

// read gives the response to d, which may be nil if there are no batches, and moves the cursors on.
func (f *fetch) read(ctx context.Context, d *decoder) {
	for _, c := range f.asked {
		c.behind = false
		c.suspect = false
	}
	switch {
	case f.err == nil:
		f.readAnswers(ctx, d)
	case errors.Is(f.err, kafka.ErrThrottled):
		// The broker sends nothing unless the whole response fits in what is left of the quota.
		f.broker.budget = max(minBudget, f.broker.budget/2)
	case errors.Is(f.err, kafka.ErrResponseTooLarge) && len(f.asked) == 1:
		f.faults = append(f.faults, fault{f.asked[0], errTooLarge})
	case errors.Is(f.err, kafka.ErrResponseTooLarge):
		for _, c := range f.asked {
			c.suspect = true
		}
	default:
		for _, c := range f.cursors {
			f.faults = append(f.faults, fault{c, f.err})
		}
	}
}

func (f *fetch) readAnswers(ctx context.Context, d *decoder) {
	var behind, moved bool
	var partial []*cursor
	for i, c := range f.asked {
		answer := &f.answers[i]
		if err := c.lasting.Check(answer.Err); err != nil {
			f.faults = append(f.faults, fault{c, err})
			continue
		}
		c.beyondSince = time.Time{}
		next := c.offset
		var err error
		if len(answer.Batches) > 0 {
			next, err = d.add(ctx, c, answer)
		}
		switch {
		case next > c.offset:
			c.Start, c.offset, c.stalls = next, next, 0
			moved = true
		case c.offset >= c.End:
			moved = true // it may have used up the response
		case len(answer.Batches) > 0:
			partial = append(partial, c)
		}
		if err != nil {
			f.faults = append(f.faults, fault{c, err})
		}
		c.done = c.offset >= c.End
		c.behind = c.offset < answer.LastStable
		behind = behind || c.behind
	}
	// A broker sends at least one whole batch. If none was, it only looks cut
	// short, and waiting for the rest would be waiting for ever.
	if !moved {
		for _, c := range partial {
			if c.stalls++; c.stalls >= maxStalls {
				f.faults = append(f.faults, fault{c, errTruncated})
			}
		}
	}
	if d != nil {
		f.broker.adapt(d.consumed, d.weight, d.memory.target, behind)
	}
}

// adapt steers the budget, which counts stored bytes, towards chunks of the target weight.
func (b *broker) adapt(consumed, weight, target int, behind bool) {
	if weight == 0 || weight < target && !behind {
		return
	}
	b.budget = min(max(minBudget, consumed*target/weight), 2*b.budget, target)
}
