package offline

import (
	"sync"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/offline/internal/journal"
)

// report gathers the findings of all workers.
type report struct {
	mu        sync.Mutex
	summary   Summary
	timelines map[string]*histogram
	onProblem func(Problem)
	onMatch   func(Match)
	line      line

	// For a receipt. Offsets are kept only if detailed is set.
	detailed   bool
	partitions []*partition
	files      []*segmentFile
	settings   *settings
}

// tally is what happened to one file. The report's lock guards it.
type tally struct {
	Counts
	whole            bool // it was read to its end
	faults           int
	decoded          offsetRange // valid if any is set
	any              bool
	matched, changed offsetRanges
}

type (
	offsetRange  = [2]int64 // first and last
	offsetRanges []offsetRange
)

func (r *offsetRanges) add(offset int64) {
	if n := len(*r); n > 0 && (*r)[n-1][1] == offset-1 {
		(*r)[n-1][1] = offset
	} else {
		*r = append(*r, offsetRange{offset, offset})
	}
}

func newReport(onProblem func(Problem)) *report {
	return &report{
		summary:   Summary{Topics: map[string]Counts{}, Problems: map[Reason]int64{}},
		timelines: map[string]*histogram{}, onProblem: onProblem,
	}
}

// locked runs f alone, which may then change the summary or call the user.
func (r *report) locked(f func(*Summary)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.summary)
}

func (r *report) problem(p Problem) {
	r.locked(func(s *Summary) {
		s.Problems[p.Reason]++
		if r.onProblem != nil {
			r.onProblem(p)
		}
	})
}

// fault is a problem with reading a file.
func (r *report) fault(file *segmentFile, p Problem) {
	r.locked(func(*Summary) { file.tally.faults++ })
	r.problem(p)
}

func (r *report) planned(p *plan) {
	r.partitions, r.files, r.settings = p.partitions, p.segments, p.settings
}

// extend adds files that appeared during the run.
func (r *report) extend(files []*segmentFile) {
	r.files = append(r.files[:len(r.files):len(r.files)], files...)
	for _, file := range files {
		r.summary.Segments++
		r.summary.Bytes += file.size
	}
}

func (r *report) read(v visit) {
	first, last := v.offsets()
	r.locked(func(*Summary) {
		t := &v.file.tally
		if t.any {
			first, last = min(first, t.decoded[0]), max(last, t.decoded[1])
		}
		t.decoded, t.any = offsetRange{first, last}, true
	})
}

func (r *report) readWhole(file *segmentFile) { r.locked(func(*Summary) { file.tally.whole = true }) }

func (r *report) count(file *segmentFile, c Counts) {
	if c == (Counts{}) {
		return
	}
	r.locked(func(s *Summary) {
		s.add(c)
		file.tally.add(c)
		c.add(s.Topics[file.Topic])
		s.Topics[file.Topic] = c
	})
}

// hits notes the time and offset of n matched records.
func (r *report) hits(file *segmentFile, n int, record func(i int) *host.Record) {
	if n == 0 {
		return
	}
	r.locked(func(*Summary) {
		h := r.timelines[file.Topic]
		if h == nil {
			h = new(histogram)
			r.timelines[file.Topic] = h
		}
		for i := range n {
			h.add(record(i).Timestamp)
			if r.detailed {
				file.tally.matched.add(record(i).Offset)
			}
		}
	})
}

// changeOf returns the function that counts the marked records as changed, to
// be called once they are durable. It does not keep marks.
func (r *report) changeOf(file *segmentFile, marks []journal.Mark) func() {
	var ranges offsetRanges
	for i := 0; r.detailed && i < len(marks); i++ {
		ranges.add(marks[i].Offset)
	}
	changed := Counts{Changed: int64(len(marks))}
	return func() {
		r.count(file, changed)
		r.locked(func(*Summary) { file.tally.changed = append(file.tally.changed, ranges...) })
	}
}

// result may be called once the workers have ended.
func (r *report) result() Summary {
	r.summary.Timelines = map[string]Timeline{}
	for topic, h := range r.timelines {
		if len(h.counts) > 0 {
			r.summary.Timelines[topic] = h.timeline()
		}
	}
	return r.summary
}
