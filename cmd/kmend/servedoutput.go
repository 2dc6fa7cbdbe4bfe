package main

import (
	"slices"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/served"
	"github.com/kmend/kmend/internal/topicname"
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

func (p *printer) printServedScanSummary(e served.Extent, r request) {
	a := p.out
	counts := p.result.Counts()
	p.printTopics(false)
	a.printf("Visited %s in %s of %s; found %d.\n", plural.Count(counts.Visited, "record", "records"),
		plural.Count(e.Partitions, "partition", "partitions"), plural.Count(e.Topics, "topic", "topics"), counts.Matched)
	p.printShortfalls()
	if r.searched() && p.clean() {
		p.printClean("Clean, as far as the cluster serves: every selected record up to the logs' ends at launch was read, and nothing matches.")
	} else {
		p.printOutOfSight()
	}
	p.printSteps(p.stepsAfterServedScan(r))
}

func (p *printer) stepsAfterServedScan(r request) []step {
	found := p.result.Counts().Matched > 0
	onDisk := func(c commandLine) commandLine {
		return r.onAnyBroker(c.without("bootstrap-server", "leader-wait").with("--data-dir", "LOG_DIR"))
	}
	var steps []step
	switch {
	case p.hasProblem(findings.UnknownPath):
		return []step{correctPathStep()}
	case !r.searched() && found:
		return []step{p.settleStep(r), dumpStep(r)}
	case !r.searched():
		return []step{p.settleStep(r)}
	case found:
		const text = "A rewrite needs the brokers' disks. On each broker, stopped or else with --live, run"
		steps = p.mendSteps(r, text, onDisk)
		if topics := slices.DeleteFunc(matchedTopics(p.result), topicname.Internal); len(topics) > 0 {
			const text = "Without the disks, as on a managed service, see the ways to remove them with"
			purge := r.command().as("purge").withTopics(topics, "")
			for i := range steps {
				if steps[i].onTerminal != "" { // a terminal shows one step, and this is its alternative
					steps[i].onTerminal += "\n" + toRun(text, purge)
				}
			}
			steps = append(steps, step{inPipe: text + ": " + purge.String()})
		}
		steps = append(steps, p.settleStep(r))
	default:
		const text = "To cover the brokers' disks too, run on each broker"
		scan := onDisk(r.command().as("scan"))
		steps = []step{p.settleStep(r), {inPipe: text + ": " + scan.String(), onTerminal: toRun(text, scan)}}
	}
	return append(steps, step{inPipe: "kmend cannot reach copies in backups, disk snapshots, mirrored clusters or consumers' own stores."})
}
