package main

import (
	"math"
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/offline"
)

func (p *printer) printDiskSummaryJSON(s offline.Summary) {
	p.out.printJSON(struct {
		summaryHead
		offline.Summary
		EstimatedSeconds float64 `json:"estimated_seconds,omitempty"`
	}{p.summaryHead(findings.Disk), s, math.Ceil(p.estimate.Seconds())})
}

func (p *printer) readWholeLogDirs() bool {
	return !slices.Contains(p.result.OutOfSight, findings.RestOfLogDirs)
}

// ofLogDirs continues a count of partitions or files. It is empty if the run read less than whole log dirs.
func (p *printer) ofLogDirs(s offline.Summary) string {
	if !p.readWholeLogDirs() {
		return ""
	}
	return " of " + plural.Count(len(s.LogDirs), "log dir", "log dirs")
}
