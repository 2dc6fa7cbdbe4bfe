package offline

const (
	timelineBins = 16
	// maxBuckets is far above timelineBins, so that few records land in a wrong bin.
	maxBuckets = 256
)

// histogram counts timestamps whose span is not known beforehand, in bounded
// memory: whenever there are too many buckets, they double in width.
type histogram struct {
	first, last int64
	shift       uint // a bucket is 2^shift milliseconds wide
	counts      map[int64]int64
}

func (h *histogram) add(timestamp int64) {
	if timestamp < 0 {
		return
	}
	if h.counts == nil {
		h.first, h.counts = timestamp, map[int64]int64{}
	}
	h.first, h.last = min(h.first, timestamp), max(h.last, timestamp)
	h.counts[timestamp>>h.shift]++
	for len(h.counts) > maxBuckets {
		wider := make(map[int64]int64, maxBuckets)
		for bucket, n := range h.counts {
			wider[bucket>>1] += n
		}
		h.shift, h.counts = h.shift+1, wider
	}
}

func (h *histogram) timeline() Timeline {
	t := Timeline{First: h.first, Last: h.last, Bins: make([]int64, timelineBins)}
	span := float64(h.last-h.first) + 1
	for bucket, n := range h.counts {
		middle := min(max(bucket<<h.shift|1<<h.shift>>1, h.first), h.last)
		t.Bins[min(timelineBins-1, int(float64(middle-h.first)/span*timelineBins))] += n
	}
	return t
}
