package main

// What a terminal shows in place of a line for each record.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
)

// maxGroups bounds the memory of the groups. A map's keys are part of a path, so
// there may be as many fields as records.
const maxGroups = 10_000

// otherFields stands for the fields that come when there are maxGroups already.
const otherFields = "other fields"

type topicField struct{ topic, field string }

// matchGroup sums up the matches in one field of one topic.
type matchGroup struct {
	records                 int64
	partitions              map[int32]bool
	firstOffset, lastOffset int64
}

// matchGroups counts a record once for each field in which it matches.
type matchGroups map[topicField]*matchGroup

func (groups matchGroups) add(m findings.Match) {
	fields := placeNames(m)
	if len(fields) == 0 {
		fields = []string{"whole record"}
	}
	for i, field := range fields {
		if groups[topicField{m.Topic, field}] == nil && len(groups) >= maxGroups {
			fields[i] = otherFields
		}
	}
	slices.Sort(fields)
	for _, field := range slices.Compact(fields) {
		key := topicField{m.Topic, field}
		if groups[key] == nil {
			groups[key] = &matchGroup{partitions: map[int32]bool{}, firstOffset: m.Offset, lastOffset: m.Offset}
		}
		g := groups[key]
		g.records++
		g.partitions[m.Partition] = true
		g.firstOffset = min(g.firstOffset, m.Offset)
		g.lastOffset = max(g.lastOffset, m.Offset)
	}
}

// table has the largest groups that fit a screen, by topic.
func (groups matchGroups) table() table {
	largestFirst := func(a, b topicField) int {
		return cmp.Or(cmp.Compare(groups[b].records, groups[a].records), cmp.Compare(a.topic, b.topic), cmp.Compare(a.field, b.field))
	}
	keys := slices.SortedFunc(maps.Keys(groups), largestFirst)
	keys = keys[:min(len(keys), rowsOnTerminal)]
	slices.SortStableFunc(keys, func(a, b topicField) int { return cmp.Compare(a.topic, b.topic) })

	t := table{{"TOPIC", "FIELD", "RECORDS", "PARTITION", "OFFSETS"}}
	for _, key := range keys {
		g := groups[key]
		partition := fmt.Sprint(len(g.partitions), " of them")
		if len(g.partitions) == 1 {
			partition = fmt.Sprint(slices.Collect(maps.Keys(g.partitions))[0])
		}
		t.add(explain.Text(key.topic), key.field, g.records, partition, offsetSpan(g.firstOffset, g.lastOffset))
	}
	t.fitWidth(2)
	return t
}

func offsetSpan(first, last int64) string {
	if first == last {
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%d to %d", first, last)
}

// batchProblem stands for the problems of one reason in one batch of a file.
type batchProblem struct {
	first                   findings.Problem
	count                   int
	firstOffset, lastOffset int64
}

func inBatch(p findings.Problem) bool { return p.File != "" && p.Offset != nil }

// absorb counts a problem if it is of the same batch and reason, and reports whether it is.
func (b *batchProblem) absorb(p findings.Problem) bool {
	if p.Reason != b.first.Reason || p.File != b.first.File || p.Position != b.first.Position {
		return false
	}
	b.count++
	b.firstOffset = min(b.firstOffset, *p.Offset)
	b.lastOffset = max(b.lastOffset, *p.Offset)
	return true
}

func (b *batchProblem) String() string {
	if b.count == 1 {
		return problemLine(b.first)
	}
	return problemLineAt(b.first, fmt.Sprintf(" offsets %s, %d records of one batch", offsetSpan(b.firstOffset, b.lastOffset), b.count))
}
