package erasure

import (
	"cmp"
	"encoding/csv"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/outfile"
)

// ReportFile is how a report begins. Without the byte order mark, Excel assumes its own code page.
var ReportFile = outfile.Kind{Name: "a report of ids", Mark: "\ufeffnumber,id,topic,found,changed\n"}

// Report counts the records of each id, by topic. It is safe for concurrent use, and a nil one counts nothing.
type Report struct {
	mu     sync.Mutex
	counts map[itemInTopic]recordCounts
	// unwritten has the ids of the records that a rewrite has found and not yet written. It is nil in other runs.
	unwritten map[recordOfUnit][]int32
}

type itemInTopic struct {
	item  int32
	topic string
}

type recordCounts struct{ found, changed int64 }

type recordOfUnit struct {
	unit   *findings.Unit
	offset int64
}

// NewReport returns an empty report.
func NewReport() *Report { return &Report{counts: map[itemInTopic]recordCounts{}} }

// Count enters one record of a stream.
func (r *Report) Count(topic string, items []int32, changed bool) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(topic, items, recordCounts{found: 1})
	if changed {
		r.add(topic, items, recordCounts{changed: 1})
	}
}

// Found enters one record of a unit.
func (r *Report) Found(unit *findings.Unit, offset int64, items []int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(unit.Topic, items, recordCounts{found: 1})
	if r.unwritten != nil {
		r.unwritten[recordOfUnit{unit, offset}] = items
	}
}

// Unfinished keeps a record that is written with an id left from counting as changed.
func (r *Report) Unfinished(unit *findings.Unit, offset int64) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unwritten, recordOfUnit{unit, offset})
}

// FollowWrites counts a found record as changed once the run has written it. Call it before any record is read.
func (r *Report) FollowWrites(run *findings.Report) {
	if r == nil {
		return
	}
	r.unwritten = map[recordOfUnit][]int32{}
	run.OnWritten(func(unit *findings.Unit, offsets findings.OffsetRanges) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, span := range offsets {
			for offset := span[0]; offset <= span[1]; offset++ {
				record := recordOfUnit{unit, offset}
				r.add(unit.Topic, r.unwritten[record], recordCounts{changed: 1})
				delete(r.unwritten, record)
			}
		}
	})
}

func (r *Report) add(topic string, items []int32, more recordCounts) {
	for _, item := range items {
		at := itemInTopic{item, topic}
		counts := r.counts[at]
		r.counts[at] = recordCounts{found: counts.found + more.found, changed: counts.changed + more.changed}
	}
}

// Replaced counts every record that was found in a topic as changed.
func (r *Report) Replaced(topic string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for at, counts := range r.counts {
		if at.topic == topic {
			r.counts[at] = recordCounts{found: counts.found, changed: counts.found}
		}
	}
}

// Empty reports whether no record was entered.
func (r *Report) Empty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.counts) == 0
}

// Write writes CSV with a row for each item and topic. An item that was found nowhere has one row, with no topic.
func (r *Report) Write(w io.Writer, list *List) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := io.WriteString(w, ReportFile.Mark); err != nil {
		return err
	}
	entered := slices.SortedFunc(maps.Keys(r.counts), compareEntries)
	out := csv.NewWriter(w)
	// The writer keeps its first error, which is returned below.
	for i, id := range list.items {
		item, repeated := list.repeats[int32(i)]
		if !repeated {
			item = int32(i)
		}
		number := strconv.Itoa(i + 1)
		at, _ := slices.BinarySearchFunc(entered, itemInTopic{item: item}, compareEntries)
		first := at
		for ; at < len(entered) && entered[at].item == item; at++ {
			counts := r.counts[entered[at]]
			_ = out.Write([]string{number, asText(id), asText(entered[at].topic), strconv.FormatInt(counts.found, 10), strconv.FormatInt(counts.changed, 10)})
		}
		if at == first {
			_ = out.Write([]string{number, asText(id), "", "0", "0"})
		}
	}
	out.Flush()
	return out.Error()
}

func compareEntries(a, b itemInTopic) int {
	return cmp.Or(cmp.Compare(a.item, b.item), cmp.Compare(a.topic, b.topic))
}

var (
	// A spreadsheet that is set to another separator also starts a cell behind a semicolon, a comma or a tab.
	formulaStart = regexp.MustCompile(`(^|[;,\t])([\s"]*[=+\-@])`)
	// A spreadsheet drops leading zeros, and digits beyond the 15th.
	fragileNumber = regexp.MustCompile(`^(0\d+|\d{16,})$`)
)

// asText puts an apostrophe before whatever a spreadsheet would compute or round.
func asText(cell string) string {
	if fragileNumber.MatchString(cell) {
		return "'" + cell
	}
	return formulaStart.ReplaceAllString(cell, "$1'$2")
}
