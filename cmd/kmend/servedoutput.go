package main

import (
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/served"
)

func (p *printer) printServedSummaryJSON(e served.Extent) {
	p.out.printJSON(struct {
		summaryHead
		findings.Counts
		ClusterID  string                       `json:"cluster_id"`
		Partitions int                          `json:"partitions"`
		Bytes      int64                        `json:"bytes"`
		Topics     map[string]findings.Counts   `json:"topics"`
		Problems   map[findings.Reason]int64    `json:"problems"`
		Where      []findings.Condition         `json:"where,omitempty"`
		Timelines  map[string]findings.Timeline `json:"timelines"`
	}{
		summaryHead: p.summaryHead(findings.Served), Counts: p.result.Counts(), ClusterID: e.ClusterID, Partitions: e.Partitions, Bytes: e.Bytes,
		Topics: p.result.Topics, Problems: p.result.Facts.Problems, Where: p.result.Conditions, Timelines: p.result.Timelines,
	})
}

func (p *printer) printServedScanSummary(e served.Extent, what scanned) {
	a := p.out
	counts := p.result.Counts()
	p.printTopics(false)
	a.printf("Visited %s in %s of %s; found %d.\n", counted(counts.Visited, "record", "records"),
		counted(e.Partitions, "partition", "partitions"), counted(e.Topics, "topic", "topics"), counts.Matched)
	p.printShortfalls()
	searched := what.secrets || what.plugins
	if searched && p.clean() {
		a.printf("Clean, as far as the cluster serves: every selected record up to the logs' ends at launch was read, and nothing matches.\n")
	}
	p.printOutOfSight()
	if !searched {
		return
	}

	a.printf("\nNext:\n")
	if counts.Matched > 0 && what.secrets {
		a.printf("  - If it is a credential, rotate it first: anyone may have read it by now.\n")
	}
	onDisk := what.typed.without("bootstrap-server", "leader-wait").with("--data-dir", "LOG_DIR")
	if what.narrowed {
		onDisk = onDisk.with("--missing-ok") // a broker need not have a replica of each selected partition
	}
	if counts.Matched > 0 {
		a.printf("  - A rewrite needs the brokers' disks. On each broker, stopped or else with --live, run: %s\n", onDisk.as("rewrite"))
		a.printf("  - Without the disks, as on a managed service, only deleting records or the topic keeps them from being served.\n")
	} else {
		a.printf("  - To cover the brokers' disks too, run on each broker: %s\n", onDisk.as("scan"))
	}
	a.printf("  - kmend cannot reach copies in backups, disk snapshots, mirrored clusters or consumers' own stores.\n")
}
