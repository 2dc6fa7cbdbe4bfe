package offline

import (
	"fmt"
	"sort"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/segment"
	"github.com/kmend/kmend/sdk/wire"
)

// picker narrows a chunk down to its selected records, reusing its memory.
type picker struct {
	all     bool // every record was picked, and picked and indexes are unused
	picked  []host.Record
	indexes []int // in the chunk, of each picked record
}

// pick returns the selected records and the number visited. passOver, if set,
// sees each visited record first, and can keep it from being picked.
func (p *picker) pick(r *run, v visit, passOver func(index int) bool) (records []host.Record, visited int64) {
	s := r.selector
	first, last := v.offsets()
	if p.all = passOver == nil && !s.timed && !s.byContent() && first >= s.min && last <= s.max; p.all {
		return v.Records, int64(len(v.Records))
	}
	untimed, firstUntimed := 0, 0
	for i := range v.Records {
		record := &v.Records[i]
		switch {
		case !s.overlaps(record.Offset, record.Offset):
		case s.timed && record.Timestamp == wire.NoTimestamp:
			if s.wantsContent(record) {
				if untimed++; untimed == 1 {
					firstUntimed = i
				}
			}
		case record.Timestamp >= s.since && record.Timestamp <= s.until:
			visited++
			if (passOver == nil || !passOver(i)) && s.wantsContent(record) {
				p.picked, p.indexes = append(p.picked, *record), append(p.indexes, i)
			}
		}
	}
	if untimed > 0 {
		r.report.problem(v.file.recordProblem(ReasonNoTimestamp, v.batchOf(firstUntimed), v.Records[firstUntimed].Offset, fmt.Sprintf(
			"%d records from here on have no timestamp, so --since and --until cannot tell whether they are meant; select them by offset", untimed)))
	}
	if v.file.Topic == logdir.MetadataTopic && !s.named(logdir.MetadataTopic) {
		visited = int64(len(p.picked)) // it is searched, but its entries are not the user's records
	}
	return p.picked, visited
}

// indexOf turns an index among the picked records into one in the chunk.
func (p *picker) indexOf(picked int) int {
	if p.all {
		return picked
	}
	return p.indexes[picked]
}

func (p *picker) reset() {
	clear(p.picked)
	p.picked, p.indexes = p.picked[:0], p.indexes[:0]
}

// offsets returns bounds for the offsets in the chunk.
func (v visit) offsets() (first, last int64) {
	first, last = v.Batches[0].FirstOffset, v.Batches[0].LastOffset
	for i := range v.Batches {
		first, last = min(first, v.Batches[i].FirstOffset), max(last, v.Batches[i].LastOffset)
	}
	return first, last
}

// batchOf returns the batch of the chunk's record at an index.
func (v visit) batchOf(index int) *segment.Batch {
	return &v.Batches[sort.Search(len(v.Batches), func(i int) bool { return v.Batches[i].To > index })]
}
