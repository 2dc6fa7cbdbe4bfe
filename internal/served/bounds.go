package served

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kmend/kmend/internal/kafka"
)

// listBounds asks the leaders where each log starts and ends. It waits for all
// partitions that are out of reach at once, and leaves them unlisted if they stay so.
func (r *run) listBounds(ctx context.Context, raw *kafka.Raw, partitions []*partition) error {
	var retry retrier
	for {
		var led []*partition
		for _, p := range partitions {
			p.leader, p.unlisted = r.leaders.find(p)
			if p.unlisted == nil {
				led = append(led, p)
			}
		}
		for addr, ofLeader := range byLeader(led) {
			listBoundsAt(ctx, raw, addr, ofLeader)
		}
		partitions = slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return !mayPass(p.unlisted) })
		if len(partitions) == 0 {
			return ctx.Err()
		}
		retry.failed(time.Now())
		if !r.leaders.pause(ctx, &retry, partitions[0].unlisted) {
			return ctx.Err()
		}
		r.leaders.refresh(ctx)
	}
}

func listBoundsAt(ctx context.Context, raw *kafka.Raw, addr string, partitions []*partition) {
	ends := list(ctx, raw, addr, partitions, kafka.HighWatermark)
	var answered []*partition
	for i, p := range partitions {
		p.unlisted = ends[i].Err
		if p.unlisted == nil {
			p.logEnd = ends[i].Offset
			answered = append(answered, p)
		}
	}
	for i, start := range list(ctx, raw, addr, answered, kafka.LogStart) {
		p := answered[i]
		p.unlisted = start.Err
		p.logStart = min(start.Offset, p.logEnd)
		if p.unlisted == nil && p.logStart < 0 {
			p.unlisted = errNoBounds
		}
	}
}

func byLeader(partitions []*partition) map[string][]*partition {
	led := map[string][]*partition{}
	for _, p := range partitions {
		led[p.leader.Addr] = append(led[p.leader.Addr], p)
	}
	return led
}

// list returns one answer for each partition. If the request fails, each has its error.
func list(ctx context.Context, raw *kafka.Raw, addr string, partitions []*partition, timestamp int64) []kafka.Listed {
	if len(partitions) == 0 {
		return nil
	}
	asked := make([]kafka.LedPartition, len(partitions))
	for i, p := range partitions {
		asked[i] = kafka.LedPartition{Partition: p.id, LeaderEpoch: p.leader.Epoch}
	}
	listed, err := raw.ListOffsets(ctx, addr, asked, timestamp)
	if err != nil {
		return slices.Repeat([]kafka.Listed{{Err: err}}, len(partitions))
	}
	return listed
}

// narrow sets the offsets to read: those of the log that the selection may mean.
//
// Nothing is left out for --until. Producers set timestamps as they like, and
// Kafka has no index that tells where the last record before a time lies.
func (r *run) narrow(ctx context.Context, raw *kafka.Raw, partitions []*partition) {
	lowest, highest := r.scan.Selector.Offsets()
	var filled []*partition
	for _, p := range partitions {
		if p.unlisted != nil {
			continue
		}
		p.first = max(p.logStart, lowest)
		p.end = min(p.logEnd-1, highest) + 1
		if p.span() > 0 {
			filled = append(filled, p)
		}
	}
	since, _ := r.scan.Selector.Times()
	if since <= 0 {
		return
	}
	led := byLeader(filled)
	for _, addr := range slices.Sorted(maps.Keys(led)) {
		skipOlder(ctx, raw, addr, led[addr], since)
	}
}

// skipOlder finds the offsets whose records are provably older than since.
// Wherever an answer is lacking or in doubt, they are read instead.
func skipOlder(ctx context.Context, raw *kafka.Raw, addr string, partitions []*partition, since int64) {
	timed := list(ctx, raw, addr, partitions, 0)
	newEnough := list(ctx, raw, addr, partitions, since)
	var latest []kafka.Listed
	if slices.ContainsFunc(newEnough, func(l kafka.Listed) bool { return l.Err == nil && l.Offset < 0 }) {
		latest = list(ctx, raw, addr, partitions, kafka.MaxTimestamp)
	}
	for i, p := range partitions {
		if errors.Join(timed[i].Err, newEnough[i].Err) != nil || timed[i].Offset < 0 {
			continue
		}
		skipTo := newEnough[i].Offset
		if skipTo < 0 {
			// A broker searches only the first segment that claims a late enough
			// timestamp. If that record is below the log start, it answers that there is
			// none, whatever later segments hold. So that answer alone proves nothing.
			if latest[i].Err != nil || latest[i].Timestamp < 0 || latest[i].Timestamp >= since {
				continue
			}
			skipTo = p.end
		}
		// Before the first record with a timestamp there may be some without, which must be reported.
		p.skipFrom = timed[i].Offset
		p.skipTo = min(skipTo, p.end)
		if p.skipFrom <= p.first && p.first < p.skipTo {
			p.first = p.skipTo
			p.skipped = true
		}
	}
}
