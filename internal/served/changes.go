package served

// This file deals with a log that has changed since its bounds were listed.

import (
	"context"
	"errors"
	"time"

	"github.com/kmend/kmend/internal/kafka"
)

// follow moves the cursor to a new leader. One that was elected without being in
// sync lacks the end of the old log, and may have put other records at those offsets.
func (r *reader) follow(ctx context.Context, c *cursor, leader kafka.Leader) error {
	if c.leader.Epoch >= 0 && leader.Epoch > c.leader.Epoch {
		begun := time.Now()
		end, err := r.raw.EpochEnd(ctx, leader.Addr, kafka.LedPartition{Partition: c.partition.id, LeaderEpoch: leader.Epoch}, c.leader.Epoch)
		r.run.leaders.noteRequest(leader.Addr, begun, err)
		if err != nil {
			return err
		}
		if end >= 0 && end < c.end {
			end = max(end, c.position)
			c.consumer.unread(unread{first: end, last: c.end - 1, cause: errTruncated})
			c.end = end
		}
	}
	c.leader = leader
	return nil
}

// listOne asks the cursor's leader for a place in the log.
func (r *reader) listOne(ctx context.Context, c *cursor, place int64) (int64, error) {
	listed, err := r.raw.ListOffsets(ctx, c.leader.Addr, []kafka.LedPartition{{Partition: c.partition.id, LeaderEpoch: c.leader.Epoch}}, place)
	if err != nil {
		return 0, err
	}
	return listed[0].Offset, listed[0].Err
}

// passRemoved deals with a position that the log does not have.
func (r *reader) passRemoved(ctx context.Context, c *cursor) error {
	start, err := r.listOne(ctx, c, kafka.LogStart)
	if err != nil {
		return err
	}
	if start <= c.position {
		return errShortLog
	}
	c.closeDamage(c.position)
	start = min(start, c.end)
	c.consumer.unread(unread{first: c.position, last: start - 1, cause: errRemoved})
	c.position = start
	return nil
}

// passEmptyTail deals with an answer that has no batch, though the log should go on.
func (r *reader) passEmptyTail(ctx context.Context, c *cursor, fetched kafka.Fetched) error {
	if fetched.HighWatermark < c.end {
		return errShortLog
	}
	c.emptyFetches++
	if c.emptyFetches < emptyFetches {
		return nil
	}
	// A broker also answers so while tiered storage is slow. Local records it sends at once.
	localStart, err := r.listOne(ctx, c, kafka.LocalLogStart)
	if err != nil && !errors.Is(err, kafka.ErrUnsupported) {
		return err
	}
	if err == nil && localStart > c.position {
		return errRemoteSilent
	}
	// Not every broker with tiered storage tells where its local log starts. If the
	// log has no batch from the position on, it has none for the last offset either.
	atLast := *c
	atLast.position = c.end - 1
	last, _, err := r.fetch(ctx, &atLast)
	switch {
	case errors.Is(err, kafka.ErrThrottled):
		return r.outlastQuota(c)
	case err != nil:
		return err
	case errors.Is(last.Err, kafka.ErrOffsetOutOfRange):
		return r.passRemoved(ctx, c)
	case last.Err != nil:
		return last.Err
	case len(last.Batches) > 0:
		return errRemoteSilent
	}
	c.position = c.end
	return nil
}

// checkTopicID makes sure that what was read was the planned topic, and no later
// one of its name. Brokers before Kafka 3.1 have topic ids, but take none in a fetch.
func (r *reader) checkTopicID(ctx context.Context, c *cursor) {
	p := c.partition
	if c.position < p.end {
		return // the rest was reported as unread, with its cause
	}
	metadata, err := r.run.leaders.ask(ctx, []string{p.id.Topic})
	if err == nil {
		err = sameTopic(metadata, p)
	}
	if err != nil && !errors.Is(err, errDeleted) && ctx.Err() == nil {
		c.consumer.unread(unread{first: p.first, last: p.end - 1, cause: err})
	}
}
