package main

import (
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/offline"
)

func (p *printer) printScanSummary(s offline.Summary, r request) {
	a := p.out
	p.printTopics(false)
	a.printf("Visited %s in %s%s; found %d.\n", plural.Count(s.Visited, "record", "records"), plural.Count(s.Partitions, "partition", "partitions"), p.ofLogDirs(s), s.Matched)
	p.printShortfalls()
	switch {
	case !r.searched() || !p.clean():
		p.printOutOfSight()
	case p.readWholeLogDirs():
		p.printClean("Clean: everything selected in these log dirs was read, and nothing matches.")
	default:
		p.printClean("Clean: everything selected in these files was read, and nothing matches.")
	}
	if r.searched() && s.BrokerRunning {
		a.printf("A broker is running; records that it took in after the scan began are not covered.\n")
	}
	p.printSteps(p.stepsAfterScan(s, r))
}

func (p *printer) stepsAfterScan(s offline.Summary, r request) []step {
	var steps []step
	switch {
	case p.hasProblem(findings.UnknownPath):
		steps = append(steps, correctPathStep())
	case s.Matched > 0 && !r.searched():
		steps = append(steps, p.settleStep(r), dumpStep(r))
	case s.Matched > 0 && p.readWholeLogDirs():
		const text = "With the broker stopped, or else with --live, run"
		steps = p.mendSteps(r, text, func(c commandLine) commandLine { return c })
	case s.Matched > 0:
		const text = "A rewrite needs the broker's whole log dir"
		steps = p.mendSteps(r, text, func(c commandLine) commandLine { return c.without("data-dir").with("--data-dir", "LOG_DIR") })
	}
	steps = append(steps, p.settleStep(r))
	if r.searched() || len(s.OtherBrokers) > 0 {
		steps = append(steps, p.otherBrokersSteps(s, r, "", "Each replica has its own copy")...)
	}
	return steps
}
