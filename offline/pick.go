package offline

import (
	"context"
	"errors"
	"fmt"
	"sort"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/segment"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/sdk/wire"
)

// picker narrows a chunk down to its selected records, reusing its memory.
type picker struct {
	all     bool // every record was picked, and picked and indexes are unused
	picked  []host.Record
	indexes []int // in the chunk, of each picked record
	decoder
}

// pick returns the selected records and the number visited. passOver, if set,
// sees each visited record first, and can keep it from being picked.
func (p *picker) pick(ctx context.Context, r *run, v visit, passOver func(index int) bool) (records []host.Record, visited int64, err error) {
	s := r.selector
	first, last := v.offsets()
	if p.all = passOver == nil && !s.timed && !s.byContent() && first >= s.min && last <= s.max; p.all {
		return v.Records, int64(len(v.Records)), nil
	}
	var untimed, undecodable passedOver
	for i := range v.Records {
		record := &v.Records[i]
		noTime := s.timed && record.Timestamp == wire.NoTimestamp
		if !s.overlaps(record.Offset, record.Offset) || !noTime && (record.Timestamp < s.since || record.Timestamp > s.until) {
			continue
		}
		if !noTime {
			if visited++; passOver != nil && passOver(i) {
				continue
			}
		}
		if !s.wantsContent(record) {
			continue
		}
		switch wanted, err := p.wants(ctx, r, record, false); {
		case isUnreadable(err):
			undecodable.add(i, err)
		case err != nil:
			return nil, 0, err
		case wanted && noTime:
			untimed.add(i, errUntimed)
		case wanted:
			p.picked, p.indexes = append(p.picked, *record), append(p.indexes, i)
		}
	}
	untimed.report(r, v, ReasonNoTimestamp, "%d records from here on have no timestamp, so %v")
	undecodable.report(r, v, ReasonUndecodable, "--where cannot tell whether %d of the records from here on are meant; of the first, %v")
	if v.file.Topic == logdir.MetadataTopic && !s.named(logdir.MetadataTopic) {
		visited = int64(len(p.picked)) // it is searched, but its entries are not the user's records
	}
	return p.picked, visited, nil
}

var errUntimed = errors.New("--since and --until cannot tell whether they are meant; select them by offset")

// passedOver is a chunk's records that a condition could not judge. They make one problem.
type passedOver struct {
	count, first int
	cause        error
}

func (p *passedOver) add(index int, cause error) {
	if p.count++; p.count == 1 {
		p.first, p.cause = index, cause
	}
}

func (p *passedOver) report(r *run, v visit, reason Reason, format string) {
	if p.count > 0 {
		r.report.problem(v.file.recordProblem(reason, v.batchOf(p.first), v.Records[p.first].Offset, fmt.Sprintf(format, p.count, p.cause)))
	}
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
