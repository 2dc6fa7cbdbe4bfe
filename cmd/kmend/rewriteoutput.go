package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/topicname"
	"github.com/kmend/kmend/offline"
)

func (p *printer) printRewriteSummary(s offline.Summary) {
	a := p.out
	if s.BatchesRecovered > 0 {
		a.printf("Finished the interrupted writing of %s.\n", plural.Count(s.BatchesRecovered, "batch", "batches"))
	}
	p.printTopics(true)
	verb := "changed"
	if s.DryRun {
		verb = "would change"
	}
	a.printf("Visited %s in %s; %s %d, left %d.\n", plural.Count(s.Visited, "record", "records"), plural.Count(s.Partitions, "partition", "partitions"), verb, s.Changed, s.Left)
	if s.Resumed > 0 {
		a.printf("An earlier run had already changed %d more.\n", s.Resumed)
	}
	if s.BatchesSwitched > 0 {
		a.printf("To fit, switched to gzip: %s.\n", plural.Count(s.BatchesSwitched, "batch", "batches"))
	}
	if s.SegmentsGrown > 0 {
		a.printf("To fit, rebuilt at a larger size: %s.\n", plural.Count(s.SegmentsGrown, "segment", "segments"))
	}
	if s.RecordsBlanked > 0 {
		a.printf("To fit, blanked whole: the value of %s.\n", plural.Count(s.RecordsBlanked, "record", "records"))
	}
	p.printShortfalls()
	p.printOutOfSight()
}

// printAfterRewrite says what to do about what was left, or else how to go on.
func (p *printer) printAfterRewrite(s offline.Summary, ifNoFit offline.NoFit, r request) {
	a := p.out
	if p.hasProblem(findings.UnknownPath) && (s.DryRun || s.Changed == 0) {
		p.printBlockedByPath(s)
		return
	}
	var steps []step
	for _, remedy := range p.remedies(s, ifNoFit, r) {
		if !p.onTerminal {
			a.printf("%s\n", remedy)
		}
		steps = append(steps, step{onTerminal: remedy})
	}
	steps = append(steps, p.settleStep(r))
	switch {
	case s.DryRun:
		a.printf("This was a dry run: nothing was written.\n")
		if s.Changed > 0 {
			a.printf("%s\n", estimateLine(p.estimate, s.BrokerRunning))
			write := r.typed.without("dry-run", "diff", "diff-limit")
			steps = append(steps, step{onTerminal: toRun("To write these changes, with the broker stopped or else with --live, run", write)})
		}
	case s.Matched > 0 || len(s.OtherBrokers) > 0:
		steps = append(steps, p.stepsAfterWriting(s, r)...)
	}
	p.printSteps(steps)
}

// estimateLine rounds up, and to no more digits than the estimate deserves.
func estimateLine(d time.Duration, brokerRunning bool) string {
	var about string
	switch {
	case d <= 90*time.Second:
		about = plural.Count(max(1, int(math.Ceil(d.Seconds()))), "second", "seconds")
	case d <= 90*time.Minute:
		about = plural.Count(int(math.Ceil(d.Minutes())), "minute", "minutes")
	default:
		about = fmt.Sprintf("%.1f hours", math.Ceil(10*d.Hours())/10)
	}
	if brokerRunning {
		about += ", or longer with --live"
	}
	return "A real run would take about " + about + "."
}

func (p *printer) printBlockedByPath(s offline.Summary) {
	switch {
	case s.DryRun:
		p.out.printf("This was a dry run: nothing was written.\nA real run would write nothing either, because records lack a path.\n")
	case s.BatchesRecovered > 0:
		p.out.printf("Nothing else was written, because records lack a path.\n")
	default:
		p.out.printf("Nothing was written, because records lack a path.\n")
	}
	p.printSteps([]step{correctPathStep()})
}

// remedies go further with what was left. Those that continue the job keep a time such as 7d
// as it was typed: the progress file knows the job by that text, and so no record is mended twice.
func (p *printer) remedies(s offline.Summary, ifNoFit offline.NoFit, r request) []string {
	var remedies []string
	if p.hasProblem(findings.NoFit) && ifNoFit != offline.NoFitGrow {
		grow := r.typed.without("live", "live-timeout").with("--if-no-fit", "grow")
		remedies = append(remedies, toRun("To rebuild the segments whose batches do not fit, with the broker stopped, run", grow))
	}
	if p.hasProblem(findings.KeyGuarded) {
		text := "Compaction deletes all but the newest of the records whose keys have become equal."
		if p.onTerminal {
			text += "\n"
		} else {
			text += " "
		}
		remedies = append(remedies, toRun(text+"To accept that, run", r.typed.with("--allow-key-change")))
	}
	if p.hasProblem(findings.Busy) {
		remedies = append(remedies, "Consumers read from a partition's leader. Move leadership to another broker, then run the same command again.")
	}
	var holds []string
	for _, hold := range s.CleanerHolds {
		holds = append(holds, cleanerHoldRemedy(hold))
	}
	if len(holds) > 0 {
		remedies = append(remedies, strings.Join(holds, "\n"))
	}
	if p.hasProblem(findings.InternalTopic) {
		internal := slices.DeleteFunc(matchedTopics(p.result), func(topic string) bool { return !topicname.Internal(topic) || r.selector.Names(topic) })
		if command, ok := r.rewriteFor(internal); ok {
			remedies = append(remedies, toRun(internalTopicWarning+"\nTo mask the matches there too, run", command))
		}
	}
	return remedies
}

func (p *printer) stepsAfterWriting(s offline.Summary, r request) []step {
	clean := p.result.Facts.Verdict() == findings.Clean
	var steps []step
	if !clean {
		steps = append(steps, step{inPipe: "Settle the problems above: until then, this broker is not clean."})
	}
	check, checkable := r.confirmingScan()
	checkable = checkable && s.Matched > 0
	if checkable {
		steps = append(steps, step{inPipe: "Confirm that nothing is left: " + check.String()})
	}
	const start = "Start this broker, and let its replicas catch up."
	first := ""
	if clean && !s.BrokerRunning {
		steps = append(steps, step{inPipe: start})
		first = start + "\n"
	}
	others := p.otherBrokersSteps(s, r, first, "A replica that keeps the old records serves them when it leads")
	if !clean {
		others[0].onTerminal = "" // this broker comes first
		return append(steps, others...)
	}
	steps = append(steps, others...)

	// A terminal gets these if no other broker holds the partitions.
	switch {
	case checkable && s.BrokerRunning:
		return append(steps, step{onTerminal: toRun("To confirm that nothing is left, run", check)})
	case checkable:
		return append(steps, step{onTerminal: toRun("Start this broker. To confirm that nothing is left, before or after that, run", check)})
	case s.BrokerRunning:
		return append(steps, copiesStep())
	}
	return append(steps, step{onTerminal: "Start this broker."})
}

// confirmingScan returns the scan that exits 0 if the rewrite has left nothing. It reports false if there is none.
func (r request) confirmingScan() (commandLine, bool) {
	spec := r.selector.Spec()
	scan := r.command().as("scan")
	if r.selector.IDs() != nil {
		return scan.without("updater", "set", "pseudonym-key-file", "reuse-pseudonyms", "id-report"), true
	}
	if r.selector.Secrets() == nil {
		// The value that records were selected by may rightly stay. So the scan keeps
		// the plugins, and finds only the records that they would still change.
		return scan, len(spec.Where) > 0 && !slices.ContainsFunc(r.steps, blanksValues)
	}
	scan = scan.without("updater", "set", "plugin-path", "plugin-timeout")
	if len(spec.Where) > 0 {
		return scan, !slices.ContainsFunc(r.steps, blanksValues)
	}
	if r.selector.ByField() { // it needs the formats
		return scan, true
	}
	// The format flags may name plugins, which would narrow the scan, and this search does not decode records.
	scan = scan.without("config", "property", "command-config", "schema-registry", "schema-dir")
	// The topics may have come from those flags too.
	return scan.withTopics(spec.Topics, spec.TopicRegex), true
}

// blanksValues reports whether a step leaves no field, so that --where cannot judge its records afterwards.
func blanksValues(step host.Step) bool {
	return step.Plugin == "destroy" || step.Plugin == "destroy-value"
}

func cleanerHoldRemedy(h offline.CleanerHold) string {
	pairs := func(settings map[string]string) string {
		var list []string
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			list = append(list, key+"="+settings[key])
		}
		return strings.Join(list, ",")
	}
	alter := []string{"kafka-configs.sh", "--bootstrap-server", "HOST:PORT", "--alter", "--entity-type", "topics", "--entity-name", h.Topic}
	undo := slices.Clone(alter)
	if len(h.Restore) > 0 {
		undo = append(undo, "--add-config", pairs(h.Restore))
	}
	if len(h.Delete) > 0 {
		undo = append(undo, "--delete-config", strings.Join(h.Delete, ","))
	}
	return fmt.Sprintf("To hold cleaning off topic %s, run this, and then the rewrite again:\n  %s\nWhen all brokers are done, undo it:\n  %s", explain.Text(h.Topic),
		explain.Text(explain.Command(append(alter, "--add-config", pairs(h.Set))...)), explain.Text(explain.Command(undo...)))
}
