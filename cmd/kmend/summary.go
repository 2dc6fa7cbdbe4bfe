package main

// The parts of a summary that do not depend on where the records came from.

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
)

// summaryHead is what the JSON summary of every run that reads records starts with.
type summaryHead struct {
	Type       string           `json:"type"`
	Scope      findings.Scope   `json:"scope"`
	Verdict    findings.Verdict `json:"verdict"`
	OutOfSight []string         `json:"out_of_sight,omitempty"`
	Paths      []findings.Path  `json:"plugin_paths,omitempty"`
}

func (p *printer) summaryHead(scope findings.Scope) summaryHead {
	return summaryHead{Type: "summary", Scope: scope, Verdict: p.result.Facts.Verdict(), OutOfSight: p.result.OutOfSight, Paths: p.result.Paths}
}

// clean reports whether the run may be called so. One that visited no record proves nothing, and says that instead.
func (p *printer) clean() bool {
	return p.result.Facts.Verdict() == findings.Clean && p.result.Counts().Visited > 0
}

// printTopics prints the topics that had matches, each with a histogram over time.
func (p *printer) printTopics(rewritten bool) {
	if p.result.Counts().Matched == 0 {
		return
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(topic, visited, matched, changed, left, timeline any) {
		if rewritten {
			_, _ = fmt.Fprintf(table, "%v\t%v\t%v\t%v\t%v\t%v\n", topic, visited, matched, changed, left, timeline) // a strings.Builder takes everything
		} else {
			_, _ = fmt.Fprintf(table, "%v\t%v\t%v\t%v\n", topic, visited, matched, timeline)
		}
	}
	row("TOPIC", "VISITED", "MATCHED", "CHANGED", "LEFT", "MATCHES OVER TIME (UTC)")
	for _, topic := range slices.Sorted(maps.Keys(p.result.Topics)) {
		if c := p.result.Topics[topic]; c.Matched > 0 {
			row(explain.Text(topic), c.Visited, c.Matched, c.Changed, c.Left, sparkline(p.result.Timelines[topic]))
		}
	}
	_ = table.Flush()
	p.out.printf("\n%s\n", text.String())
}

func sparkline(t findings.Timeline) string {
	if len(t.Bins) == 0 {
		return "no timestamps"
	}
	bars := []rune("·▁▂▃▄▅▆▇█")
	most := slices.Max(t.Bins)
	var line []rune
	for _, n := range t.Bins {
		line = append(line, bars[(n*int64(len(bars)-1)+most-1)/most]) // rounded up, so that one hit shows
	}
	return fmt.Sprintf("%s %s %s", utc(t.First), string(line), utc(t.Last))
}

func utc(milliseconds int64) string { return time.UnixMilli(milliseconds).UTC().Format(time.DateTime) }

// printConditions says how many of the values of --where no record had.
func (p *printer) printConditions() {
	for _, c := range p.result.Conditions {
		p.out.printf("Of %s for %s, never seen: %d.\n", counted(c.Listed, "value listed", "values listed"), explain.Text(c.Path), c.NeverSeen)
	}
}

// printShortfalls says what the run did not get to.
func (p *printer) printShortfalls() {
	p.printConditions()
	switch problems := p.result.Facts.Problems; {
	case len(problems) > 0 && p.hiddenProblems > 0:
		p.out.printf("Incomplete: %s; the first of each kind are listed above.\n", problemCounts(problems))
	case len(problems) > 0:
		p.out.printf("Incomplete: %s; each is listed above.\n", problemCounts(problems))
	case p.result.Facts.Verdict() == findings.Incomplete:
		p.out.printf("Incomplete: not every selected record was dealt with; run the same command again.\n")
	case p.result.Counts().Visited == 0:
		p.out.printf("There is no record in the selected partitions, offsets and times.\n")
	}
}

// printOutOfSight follows a verdict with the copies that it says nothing of.
func (p *printer) printOutOfSight() {
	if len(p.result.OutOfSight) > 0 {
		p.out.printf("Not covered: %s.\n", strings.Join(p.result.OutOfSight, "; "))
	}
}

func problemCounts(problems map[findings.Reason]int64) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(problems)) {
		parts = append(parts, fmt.Sprintf("%d %s", problems[reason], reason))
	}
	return strings.Join(parts, ", ")
}

// counted writes a number with its noun.
func counted[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
