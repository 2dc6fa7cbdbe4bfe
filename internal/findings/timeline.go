package findings

const (
	timelineBins = 16
	// maxBuckets is far above timelineBins, so that few records land in a wrong bin.
	maxBuckets = 256
)

// Timeline is a histogram of matched records over time.
type Timeline struct {
	// First and Last are timestamps, in milliseconds.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Bins divide that span evenly. A record near a border may count on either side.
	Bins []int64 `json:"bins"`
}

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
		h.first = timestamp
		h.counts = map[int64]int64{}
	}
	h.first = min(h.first, timestamp)
	h.last = max(h.last, timestamp)
	h.counts[timestamp>>h.shift]++
	for len(h.counts) > maxBuckets {
		wider := make(map[int64]int64, maxBuckets)
		for bucket, n := range h.counts {
			wider[bucket>>1] += n
		}
		h.counts = wider
		h.shift++
	}
}

func (h *histogram) timeline() Timeline {
	t := Timeline{First: h.first, Last: h.last, Bins: make([]int64, timelineBins)}
	span := float64(h.last-h.first) + 1
	width := int64(1) << h.shift
	for bucket, n := range h.counts {
		middle := min(max(bucket*width+width/2, h.first), h.last)
		bin := int(float64(middle-h.first) / span * timelineBins)
		t.Bins[min(bin, timelineBins-1)] += n
	}
	return t
}
