package sink

import "time"

// These sizes are before compression.
const (
	// Below minReused, compressing a batch together with its neighbours costs less than a request for it.
	minReused = 32 << 10
	// From alwaysReused on, merging would save few requests.
	alwaysReused = maxBatchBytes / 4
	// slowRate, in bytes a second, is well below that of compressing.
	slowRate = 64 << 20
	// After maxSlowRounds in a row, small batches are merged for mergeFactor times as long as those took.
	maxSlowRounds, mergeFactor = 16, 10
)

// reusePolicy says whether to send a stored batch as it is. That saves compressing
// it, but a request holds only one batch for a partition, and a broker answers a
// connection's requests one by one. Where each waits for distant replicas, a
// stream of small batches would be cheap and slow.
type reusePolicy struct {
	slowRounds int
	slowTime   time.Duration
	mergeUntil time.Time
	merging    bool
}

func (p *reusePolicy) wins(plainSize int) bool {
	return plainSize >= alwaysReused || plainSize >= minReused && !p.merging
}

// note takes a round that has just ended. queued says that it had a small stored
// batch, and left messages waiting.
func (p *reusePolicy) note(now time.Time, took time.Duration, plainSize int, queued bool) {
	if p.merging {
		p.merging = now.Before(p.mergeUntil)
		return
	}
	if !queued {
		return
	}
	if float64(plainSize) >= slowRate*took.Seconds() {
		*p = reusePolicy{}
		return
	}
	p.slowRounds++
	p.slowTime += took
	if p.slowRounds >= maxSlowRounds {
		*p = reusePolicy{merging: true, mergeUntil: now.Add(mergeFactor * p.slowTime)}
	}
}
