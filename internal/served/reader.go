package served

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/segment"
)

const (
	// A fetch cannot say where to stop. So the first of a partition is small, and
	// each later one is sized by the bytes that an offset has taken so far.
	firstFetch = 128 << 10
	minFetch   = 16 << 10
	maxFetch   = 2 << 20
	// A buffer that one large batch has blown up beyond this is not kept.
	maxKeptBuffer = 8 << 20

	// fetchWait only passes where the broker has nothing to send.
	fetchWait = 500 * time.Millisecond
	// emptyFetches in a row show that compaction has left no batch before a log's end.
	emptyFetches = 3
	// A broker may stay silent this much longer than a partition may be without a leader.
	silenceMargin = 5 * time.Second
)

// consumer gets what a reader finds in a partition, in the order of the offsets.
type consumer struct {
	// want says whether to decode a batch.
	want func(batch.Header) bool
	// chunk gets at least one record. Its error ends the run.
	chunk func(*segment.Chunk) error
	// fault gets a batch that was fetched and could not be decoded.
	fault  func(segment.Fault)
	unread func(unread)
	// passed counts the offsets that were dealt with, in whatever way.
	passed func(offsets int64)
}

// reader reads one partition after another, with connections and buffers of its own.
type reader struct {
	run      *run
	raw      *kafka.Raw
	segments *segment.Reader
	buffer   []byte
	// ahead has the first batches of partitions whose turn has yet to come, and aheadBytes their size.
	ahead      map[*partition]kafka.Fetched
	aheadBytes int
}

// cursor is how far the reading of one partition is.
type cursor struct {
	partition *partition
	consumer  consumer
	// later are the partitions that the same reader reads next. The first fetch takes them along.
	later []*partition

	// The offsets from position up to end are still to be read.
	position, end int64
	// leader is the last one whose log is known to hold the offsets up to end.
	leader         kafka.Leader
	bytesPerOffset float64
	emptyFetches   int
	// A quota has held every fetch back since throttledSince, when the run had fetched throttledAt bytes.
	throttledSince time.Time
	throttledAt    int64
	// sawUntimed says that a batch had no timestamp. Then more may follow anywhere, and nothing is skipped.
	sawUntimed bool
	// uncheckedID says that batches came from a broker which does not check the topic's id.
	uncheckedID bool
	damage      damage
}

func (r *run) newRaw() *kafka.Raw {
	raw := r.cluster.NewRaw()
	raw.Timeout = r.source.LeaderWait + silenceMargin
	return raw
}

func (r *run) newReader(gate *segment.Gate) *reader {
	return &reader{run: r, raw: r.newRaw(), segments: segment.NewReader(gate), ahead: map[*partition]kafka.Fetched{}}
}

func (r *reader) close() { r.raw.Close() }

// consumerError is an error of the consumer's, which ends the run and is no fault of the partition.
type consumerError struct{ cause error }

func (e *consumerError) Error() string { return e.cause.Error() }

// read gives each offset of a partition's range to the consumer: as a record, as
// unread, or not at all if it holds none that is wanted. The error ends the run.
func (r *reader) read(ctx context.Context, p *partition, later []*partition, to consumer) error {
	if p.unlisted != nil {
		to.unread(unread{first: -1, last: -1, cause: p.unlisted})
		return nil
	}
	c := &cursor{partition: p, consumer: to, later: later, position: p.first, end: p.end, leader: p.leader}
	var retry retrier
	for c.position < c.end {
		before := c.position
		err := r.step(ctx, c)
		to.passed(min(c.position, p.end) - before)
		if failed, ok := errors.AsType[*consumerError](err); ok {
			return failed.cause
		}
		if c.position > before {
			retry = retrier{}
		}
		again := err == nil || mayPass(err) && r.awaitRetry(ctx, c, &retry, err)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !again {
			c.closeDamage(c.position)
			to.unread(unread{first: c.position, last: c.end - 1, cause: err})
			c.end = c.position
		}
	}
	c.closeDamage(c.end)
	if c.position < p.end {
		to.passed(p.end - c.position)
	}
	if c.uncheckedID {
		r.checkTopicID(ctx, c)
	}
	return ctx.Err()
}

// awaitRetry waits after an error that may pass, and reports whether to try again.
func (r *reader) awaitRetry(ctx context.Context, c *cursor, retry *retrier, cause error) bool {
	leaders := r.run.leaders
	leaders.refresh(ctx)
	if _, err := leaders.find(c.partition); err != nil && !mayPass(err) {
		return true // the next step reports it, as it says more than the cause
	}
	retry.failed(leaders.outOfReachSince(c.partition))
	return leaders.pause(ctx, retry, cause)
}

// step makes one attempt to move the cursor on.
func (r *reader) step(ctx context.Context, c *cursor) error {
	p := c.partition
	if !c.sawUntimed && p.skipFrom <= c.position && c.position < p.skipTo {
		c.closeDamage(c.position)
		c.position = p.skipTo
		p.skipped = true
		return nil
	}
	if fetched, ok := r.ahead[p]; ok {
		delete(r.ahead, p)
		r.aheadBytes -= len(fetched.Batches)
		_, err := r.walk(ctx, c, fetched)
		return err
	}
	leader, err := r.run.leaders.find(p)
	if err != nil {
		return err
	}
	if leader != c.leader {
		return r.follow(ctx, c, leader)
	}

	fetched, alone, err := r.fetch(ctx, c)
	switch {
	case errors.Is(err, kafka.ErrThrottled):
		return r.outlastQuota(c)
	case err != nil:
		return err
	case errors.Is(fetched.Err, kafka.ErrOffsetOutOfRange):
		return r.passRemoved(ctx, c)
	case errors.Is(fetched.Err, kafka.ErrCorrupt):
		c.stepOverDamage()
		return nil
	case fetched.Err != nil:
		return fetched.Err
	case len(fetched.Batches) == 0 && alone:
		return r.passEmptyTail(ctx, c, fetched)
	}
	c.emptyFetches = 0
	moved, err := r.walk(ctx, c, fetched)
	// Only for a partition that is asked for alone is a whole batch certain.
	if err == nil && !moved && alone {
		c.stepOverDamage()
	}
	return err
}

// outlastQuota deals with a fetch that a quota held back; the next one waits as the
// broker asked. A batch that is larger than the quota's whole window is never sent,
// so the partition is given up once no worker has got anything for long.
func (r *reader) outlastQuota(c *cursor) error {
	fetched := r.run.fetched.Load()
	if c.throttledSince.IsZero() || fetched != c.throttledAt {
		c.throttledSince = time.Now()
		c.throttledAt = fetched
		return nil
	}
	if time.Since(c.throttledSince) < r.run.source.LeaderWait {
		return nil
	}
	return kafka.ErrThrottled
}

// fetch returns the answer for the cursor's partition, and whether no other was asked for.
func (r *reader) fetch(ctx context.Context, c *cursor) (fetched kafka.Fetched, alone bool, err error) {
	limit := int64(maxFetch)
	if rate := r.run.source.MaxReadRate; rate > 0 {
		limit = min(max(rate/10, minFetch), limit) // so that the broker sees a trickle, and no bursts
	}
	request := kafka.FetchRequest{MaxBytes: int32(limit), MaxWait: fetchWait}
	ask := func(p *partition, offset, size int64) {
		request.Partitions = append(request.Partitions, kafka.FetchPartition{
			Partition: p.id, TopicID: p.topicID, LeaderEpoch: p.leader.Epoch, Offset: offset, MaxBytes: int32(min(size, limit)),
		})
	}
	ask(c.partition, c.position, c.fetchSize())
	request.Partitions[0].LeaderEpoch = c.leader.Epoch
	var others []*partition
	for _, p := range c.later {
		if _, fetched := r.ahead[p]; !fetched && p.span() > 0 && p.leader.Addr == c.leader.Addr && r.aheadBytes < maxFetch {
			ask(p, p.first, firstFetch)
			others = append(others, p)
		}
	}
	c.later = nil

	if cap(r.buffer) > maxKeptBuffer {
		r.buffer = nil
	}
	begun := time.Now()
	answers, err := r.raw.Fetch(ctx, c.leader.Addr, request, &r.buffer)
	r.run.leaders.noteRequest(c.leader.Addr, begun, err)
	if err != nil {
		return kafka.Fetched{}, false, err
	}
	size := len(answers[0].Batches)
	for i, answer := range answers[1:] {
		size += len(answer.Batches)
		// A partition with any other answer is asked again when its turn comes.
		if answer.Err == nil && len(answer.Batches) > 0 {
			answer.Batches = bytes.Clone(answer.Batches)
			r.ahead[others[i]] = answer
			r.aheadBytes += len(answer.Batches)
		}
	}
	return answers[0], len(others) == 0, r.run.pace(ctx, size)
}

func (c *cursor) fetchSize() int64 {
	if c.bytesPerOffset == 0 {
		return firstFetch
	}
	const spare = 1.125
	return int64(min(spare*c.bytesPerOffset*float64(c.end-c.position)+minFetch, maxFetch))
}

// pace counts fetched bytes, and waits as long as they take at the allowed rate.
func (r *run) pace(ctx context.Context, size int) error {
	r.fetched.Add(int64(size))
	for size > 0 {
		allowed, err := r.meter.Allow(ctx, size)
		if err != nil {
			return err
		}
		size -= allowed
	}
	return nil
}
