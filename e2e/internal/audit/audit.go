// Package audit invents numbered records and checks what a stream made of them.
// It imports nothing of kmend's.
package audit

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// Dirty returns the value of a partition's record number n. One in seven has a NUL.
func Dirty(partition int32, n int) []byte {
	if n%7 == 0 {
		return value(partition, n, `\u0000`)
	}
	return Clean(partition, n)
}

// Clean returns that value as it must arrive.
func Clean(partition int32, n int) []byte { return value(partition, n, "") }

func value(partition int32, n int, flaw string) []byte {
	return fmt.Appendf(nil, `{"n":%d,"partition":%d,"note":"left%s at the door, ticket %x"}`, n, partition, flaw, n*7919)
}

// Audit follows one output.
type Audit struct {
	arrivals [][]uint8 // by partition and number
	highest  []int
	report   Report
}

// Report counts what is wrong.
type Report struct {
	Arrived, Lost, Doubled int
	// Overtaken counts first arrivals behind a higher number.
	Overtaken int
	// Wrong counts records that are unmended, damaged, invented or in another partition.
	Wrong int
	// FirstLost is "partition/number" for a few of the lost.
	FirstLost []string
}

// New expects the numbers below each, in every one of the partitions.
func New(partitions, each int) *Audit {
	a := &Audit{highest: make([]int, partitions)}
	for range partitions {
		a.arrivals = append(a.arrivals, make([]uint8, each))
	}
	return a
}

// See takes the next record of a partition.
func (a *Audit) See(partition int32, got []byte) {
	a.report.Arrived++
	digits, _, _ := strings.Cut(strings.TrimPrefix(string(got), `{"n":`), ",")
	n, err := strconv.Atoi(digits)
	switch {
	case err != nil || int(partition) >= len(a.arrivals) || n < 0 || n >= len(a.arrivals[partition]) || !bytes.Equal(got, Clean(partition, n)):
		a.report.Wrong++
		return
	case a.arrivals[partition][n] > 0:
		a.report.Doubled++
	case n < a.highest[partition]:
		a.report.Overtaken++
	}
	a.arrivals[partition][n], a.highest[partition] = 1, max(a.highest[partition], n)
}

// Report takes whatever has not been seen for lost.
func (a *Audit) Report() Report {
	r := a.report
	for partition, arrivals := range a.arrivals {
		for n, count := range arrivals {
			if count > 0 {
				continue
			}
			if r.Lost++; len(r.FirstLost) < 5 {
				r.FirstLost = append(r.FirstLost, fmt.Sprint(partition, "/", n))
			}
		}
	}
	return r
}

// Sound reports whether the output is what the guarantee allows.
func (r Report) Sound(exactlyOnce bool) bool {
	return r.Arrived > 0 && r.Lost+r.Wrong+r.Overtaken == 0 && (r.Doubled == 0 || !exactlyOnce)
}
