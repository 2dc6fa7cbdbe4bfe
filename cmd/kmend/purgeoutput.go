package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/wiring"
)

const bytesMayRemain = "The brokers' disks, and a provider's tiers and backups, may keep the bytes for a time."

// purgePrinter prints a purge's plan, what it has done, and its verdict.
type purgePrinter struct {
	*printer
	asked  *wiring.Purge
	dryRun bool
	plans  []findings.TopicPlan
	done   []findings.Purged
	// spared records are selected, but the plugins want them as they are.
	spared int64
}

func (p *purgePrinter) printPlans(scanned findings.Result, plans []findings.TopicPlan) {
	p.out.progress.end()
	p.plans = plans
	p.result = scanned
	p.spared = scanned.Facts.Fates[findings.Unchanged]
	p.endLists()
	p.groups, p.batches, p.hiddenProblems = matchGroups{}, nil, 0 // the end of the run lists only what comes after
	if p.out.json {
		for _, plan := range plans {
			p.out.printJSON(struct {
				Type string `json:"type"`
				findings.TopicPlan
			}{"plan", plan})
		}
		return
	}
	p.printDetections()
	if !p.resumes() {
		p.out.printf("Visited %s; found %d.\n", plural.Count(scanned.Counts().Visited, "record", "records"), scanned.Counts().Matched)
		p.printShortfalls()
	}
	// Without a condition on content, every record is given to the plugins.
	if p.spared > 0 && p.asked.Source.Selector.ByContent() {
		p.out.printf("The selection has %s that the plugins would not change, and that will stay.\n", plural.Count(p.spared, "record", "records"))
	}
	p.out.printf("%s", plansText(plans))
}

func (p *purgePrinter) resumes() bool { return len(p.plans) > 0 && p.plans[0].Unfinished != "" }

func plansText(plans []findings.TopicPlan) string {
	var text strings.Builder
	item := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&text, "    %-12s %s\n", label, explain.Text(line))
		}
	}
	for _, plan := range plans {
		if plan.Unfinished != "" {
			fmt.Fprintf(&text, "\nTopic %s has an unfinished replace: %s\n", explain.Text(plan.Topic), explain.Text(plan.Unfinished))
			if plan.BeginsAnew {
				text.WriteString("It has no copy to go on from: --abandon undoes it, and --by replace begins anew, with the selection and plugins that it is given.\n")
			}
			continue
		}
		fmt.Fprintf(&text, "\nTopic %s has %s.\n", explain.Text(plan.Topic), plural.Count(plan.Selected, "selected record", "selected records"))
		for _, way := range plan.Ways {
			fmt.Fprintf(&text, "  --by %s %s\n", way.Way, way.Does)
			item("refused:", way.Refusals...)
			item("needs force:", way.Objections...)
			item("effect:", way.Effects...)
			if len(way.Groups) > 0 {
				item("groups:", explain.Some(way.Groups))
			}
			item("stop first:", way.Stop)
			if len(way.Rights) > 0 {
				item("rights:", strings.Join(way.Rights, "; "))
			}
		}
	}
	return text.String()
}

// question has the plans too if they went where the person does not see them.
func (p *purgePrinter) question(plans []findings.TopicPlan) string {
	var text string
	if !p.onTerminal {
		text = plansText(plans)
	}
	var selected, others, tombstones, dropped int64
	for _, plan := range plans {
		selected += plan.Selected
		for _, way := range plan.Ways {
			others += way.OtherOffsets
			tombstones += way.Tombstones
			dropped += way.Dropped
		}
	}
	topics := plural.Count(len(plans), "topic", "topics")
	var act string
	switch {
	case p.asked.Abandon:
		return text + "\nThis undoes the replace, and leaves the selected records as they were. Type yes to go on: "
	case slices.ContainsFunc(plans, func(plan findings.TopicPlan) bool { return plan.BeginsAnew }):
		act = fmt.Sprintf("deletes and rebuilds %s, to mend what this command selects. It has not counted those records; for a plan, run --abandon first", topics)
	case p.resumes():
		act = "finishes the replace of " + topics
	case p.asked.By == findings.Truncate:
		act = fmt.Sprintf("deletes %s and up to %d others from %s", plural.Count(selected, "selected record", "selected records"), others, topics)
	case p.asked.By == findings.Tombstone:
		act = fmt.Sprintf("deletes %s from %s", plural.Count(tombstones, "key", "keys"), topics)
	case dropped > 0:
		act = fmt.Sprintf("deletes and rebuilds %s, to mend %s and leave out %d", topics, plural.Count(selected-dropped, "record", "records"), dropped)
	default:
		act = fmt.Sprintf("deletes and rebuilds %s, to mend %s", topics, plural.Count(selected, "record", "records"))
	}
	return text + "\nThis " + act + ". There is no undo. Type yes to go on: "
}

// printPurged speaks at once, so that a run which fails later has said what it did.
func (p *purgePrinter) printPurged(done findings.Purged) {
	if p.done = append(p.done, done); len(p.done) == 1 && !p.out.json {
		p.out.printf("\n")
	}
	switch {
	case p.out.json:
		p.out.printJSON(struct {
			Type string `json:"type"`
			findings.Purged
		}{"purged", done})
	case done.Way == findings.Truncate:
		for _, partition := range slices.Sorted(maps.Keys(done.Starts)) {
			p.out.printf("Topic %s partition %d now starts at offset %d.\n", done.Topic, partition, done.Starts[partition])
		}
	case done.Way == findings.Tombstone:
		p.out.printf("Wrote %s to topic %s.\n", plural.Count(done.Tombstones, "tombstone", "tombstones"), done.Topic)
	default:
		p.out.printf("Replaced topic %s: it has %s and the new id %s, and the offsets of %s are restored.\n",
			done.Topic, plural.Count(done.Records, "record", "records"), done.NewID, plural.Count(done.Groups, "group", "groups"))
		if !p.asked.KeepOffsets {
			p.out.printf("Its records are numbered from 0, so offsets that are stored outside Kafka may be wrong now.\n")
		}
		if done.Foreign > 0 {
			p.out.printf("Of those records, a client wrote %d while the topic was rebuilt. They follow the others.\n", done.Foreign)
		}
	}
}

// printFailure gives a script the summary of a run that has failed after its plan, and so may have changed something.
func (p *purgePrinter) printFailure(err error) {
	if p.out.json && len(p.plans) > 0 && !p.asked.Abandon && !errors.Is(err, explain.ErrRefused) {
		p.printSummary(request{})
	}
}

func (p *purgePrinter) printSummary(r request) {
	switch {
	case p.out.json && p.asked.Abandon: // it has no verdict, as no record was read
		p.out.printJSON(map[string]any{"type": "summary", "abandoned": !p.dryRun})
	case p.out.json:
		p.out.printJSON(struct {
			summaryHead
			findings.Counts
			Spared   int64                     `json:"records_spared_by_plugins,omitempty"`
			Way      findings.Way              `json:"way,omitempty"`
			DryRun   bool                      `json:"dry_run"`
			Problems map[findings.Reason]int64 `json:"problems"`
			Where    []findings.Condition      `json:"where,omitempty"`
		}{p.summaryHead(findings.Served), p.result.Counts(), p.spared, p.asked.By, p.dryRun || p.asked.By == "", p.result.Facts.Problems, p.result.Conditions})
	case p.asked.Abandon && !p.dryRun:
		p.out.printf("\nThe replace is undone. The topic is as it was, and still serves the selected records.\n")
	case p.asked.Abandon:
		p.out.printf("\nThe replace can be abandoned once no run is at work on it. Nothing was touched.\n")
	case len(p.done) > 0:
		p.printVerdict(r)
	case len(p.plans) == 0 && p.result.Facts.Verdict() != findings.Clean:
		p.out.printf("Nothing was touched. As the scan was incomplete, there may be records to remove.\n")
	case len(p.plans) == 0 && p.spared > 0:
		p.out.printf("The plugins would change no record, so nothing was touched. If they should, check their names and settings.\n")
	case len(p.plans) == 0:
		p.out.printf("Nothing was found to remove, and nothing was touched.\n")
		p.printOutOfSight()
	case p.resumes():
		p.out.printf("\nNothing was touched.\n")
	default:
		p.out.printf("\nThis is a plan, and nothing was touched.\n")
		p.printOutOfSight()
		p.printSteps(p.stepsAfterPlan(r))
	}
}

func (p *purgePrinter) stepsAfterPlan(r request) []step {
	if p.hasProblem(findings.UnknownPath) {
		return []step{correctPathStep()}
	}
	text, command := "Choose a way, and run", r.command().without("receipt", "id-report", "yes", "dry-run").with("--by", "WAY")
	if p.asked.By != "" {
		text, command = "To purge, run", r.command().without("dry-run")
	}
	if len(r.selector.Spec().Secrets) > 0 || p.detectedSecret() {
		text = "If it is a credential, rotate it first: anyone may have read it by now. " + text
	}
	return []step{p.settleStep(r), {inPipe: text + ": " + command.String(), onTerminal: toRun(text, command)}}
}

func (p *purgePrinter) printVerdict(r request) {
	if p.result.Facts.Verdict() != findings.Clean {
		p.out.printf("Incomplete: %s.\n", cmp.Or(problemCounts(p.result.Facts.Problems), "not every selected record was mended"))
	} else if p.asked.By == findings.Replace {
		p.out.printf("The selected records are no longer served as they were. %s\n", bytesMayRemain)
	} else {
		p.out.printf("The selected records are no longer served. %s\n", bytesMayRemain)
	}
	p.printOutOfSight()
	if p.hasProblem(findings.AwaitsCompaction) {
		p.out.printf(`
Next: To hasten compaction, note the topic's own values of these settings, and set
  segment.ms=600000 max.compaction.lag.ms=600000 min.compaction.lag.ms=0 min.cleanable.dirty.ratio=0.01
Kafka never compacts a partition's newest segment, and may start another only when a record arrives after segment.ms.
A tombstone keeps its key for delete.retention.ms; lower that only if every consumer reads it sooner.
Put the settings back once this scan finds nothing, or only the tombstones:
  %s
%s
`, r.command().as("scan"), bytesMayRemain)
	}
}
