package findings

// The table of what the built-in rules found. It never holds a value, only hashes under a key of this process.

import (
	"cmp"
	"math"
	"slices"

	"github.com/kmend/kmend/sdk/wire"
)

const (
	// maxDetectionRows bounds the table. Further fields share the row otherFields of their topic and rule.
	maxDetectionRows = 2000
	// maxHashes is the number of distinct values up to which a row counts exactly.
	maxHashes = 1024
)

// otherFields stands for the fields that have no row of their own.
const otherFields = "(other fields)"

// Detected is what one rule found in one field of one record.
type Detected struct {
	Topic, Field, Rule string
	Timestamp          int64
	Hashes             []uint64
	// Compared says that the same field of another record was looked at, and Lookalike that it
	// held a number just as long that the rule did not take.
	Compared, Lookalike bool
}

// Detection is a row of the table.
type Detection struct {
	Topic string `json:"topic"`
	// Field is a part of the record and a path, which has * for indexes and for names that look like data.
	Field    string `json:"field"`
	Rule     string `json:"rule"`
	Records  int64  `json:"records"`
	Distinct int64  `json:"distinct_values"`
	// Estimated says that Distinct is good only to a few percent.
	Estimated bool `json:"distinct_estimated,omitempty"`
	// First and Last are in milliseconds, or -1.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Chance says that most values of the field have the form of the hits, and fail the rule's check.
	Chance bool `json:"looks_like_chance,omitempty"`
}

type detectionKey struct{ topic, field, rule string }

type detectionRow struct {
	records, first, last int64
	compared, lookalikes int64
	// least has the smallest hashes, in order. How small they are tells how many there were.
	least    []uint64
	overflow bool
}

// AddDetected enters what rules found in selected records.
func (r *Report) AddDetected(all []Detected) {
	if len(all) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.detections == nil {
		r.detections = map[detectionKey]*detectionRow{}
	}
	for _, d := range all {
		key := detectionKey{d.Topic, d.Field, d.Rule}
		if r.detections[key] == nil && len(r.detections) >= maxDetectionRows {
			key.field = otherFields
		}
		if r.detections[key] == nil {
			r.detections[key] = &detectionRow{first: wire.NoTimestamp, last: wire.NoTimestamp}
		}
		r.detections[key].add(d)
	}
}

func (row *detectionRow) add(d Detected) {
	row.records++
	if d.Timestamp >= 0 && (row.first < 0 || d.Timestamp < row.first) {
		row.first = d.Timestamp
	}
	row.last = max(row.last, d.Timestamp)
	if d.Compared {
		row.compared++
	}
	if d.Lookalike {
		row.lookalikes++
	}
	for _, hash := range d.Hashes {
		if at, known := slices.BinarySearch(row.least, hash); !known {
			row.least = slices.Insert(row.least, at, hash)
		}
		if len(row.least) > maxHashes {
			row.least = row.least[:maxHashes]
			row.overflow = true
		}
	}
}

func (row *detectionRow) distinct() int64 {
	if !row.overflow {
		return int64(len(row.least))
	}
	share := float64(row.least[maxHashes-1]) / math.MaxUint64
	return max(maxHashes+1, int64((maxHashes-1)/share))
}

// sortedDetections has the rows that look like chance last.
func (r *Report) sortedDetections() []Detection {
	var all []Detection
	for key, row := range r.detections {
		all = append(all, Detection{
			Topic: key.topic, Field: key.field, Rule: key.rule, Records: row.records, First: row.first, Last: row.last,
			Distinct: row.distinct(), Estimated: row.overflow,
			Chance: key.field != otherFields && row.lookalikes >= 2 && 2*row.lookalikes > row.compared,
		})
	}
	slices.SortFunc(all, func(a, b Detection) int {
		switch {
		case a.Chance && !b.Chance:
			return 1
		case b.Chance && !a.Chance:
			return -1
		}
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Rule, b.Rule))
	})
	return all
}
