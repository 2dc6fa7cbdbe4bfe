package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/offline"
)

const outOfReach = "kmend cannot reach copies in backups, disk snapshots, tiered storage, mirrored clusters or consumers' own stores."

func (p *printer) printDiskSummaryJSON(s offline.Summary) {
	p.out.printJSON(struct {
		summaryHead
		offline.Summary
	}{p.summaryHead(findings.Disk), s})
}

func (p *printer) readWholeLogDirs() bool {
	return !slices.Contains(p.result.OutOfSight, findings.RestOfLogDirs)
}

// ofLogDirs continues a count of partitions or files. It is empty if the run read less than whole log dirs.
func (p *printer) ofLogDirs(s offline.Summary) string {
	if !p.readWholeLogDirs() {
		return ""
	}
	return " of " + counted(len(s.LogDirs), "log dir", "log dirs")
}

// printOtherBrokers ends the next steps.
func (a *app) printOtherBrokers(s offline.Summary, why string) {
	switch {
	case s.OtherBrokers == nil:
		a.printf("  - Do the same on every other broker that holds these partitions. %s.\n", why)
	case len(s.OtherBrokers) == 0:
		a.printf("  - No other broker holds these partitions.\n")
	default:
		a.printf("  - Do the same on these brokers, with --receipt, and join the files with kmend receipts. %s.\n", why)
	}
	for _, b := range s.OtherBrokers {
		holds := counted(b.Selected, "selected partition", "selected partitions")
		if len(b.Affected) > 0 {
			holds += "; affected: " + explain.Some(b.Affected)
		}
		a.printf("      %s: %s\n", explain.Text(strings.TrimSuffix(fmt.Sprintf("broker %d (%s)", b.ID, b.Host), " ()")), explain.Text(holds))
	}
	a.printf("  - %s\n", outOfReach)
}
