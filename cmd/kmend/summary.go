package main

// The parts of a summary that do not depend on where the records came from.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
)

// summaryHead is what the JSON summary of every run that reads records starts with.
type summaryHead struct {
	Type       string               `json:"type"`
	Scope      findings.Scope       `json:"scope"`
	Verdict    findings.Verdict     `json:"verdict"`
	OutOfSight []string             `json:"out_of_sight,omitempty"`
	Paths      []findings.Path      `json:"plugin_paths,omitempty"`
	Keys       *findings.Condition  `json:"keys,omitempty"`
	IDs        *findings.Condition  `json:"ids,omitempty"`
	Detections []findings.Detection `json:"detections,omitempty"`
}

func (p *printer) summaryHead(scope findings.Scope) summaryHead {
	return summaryHead{
		Type: "summary", Scope: scope, Verdict: p.result.Facts.Verdict(), OutOfSight: p.result.OutOfSight, Paths: p.result.Paths, Keys: p.result.Keys,
		IDs: p.result.IDs, Detections: p.result.Detections,
	}
}

// clean reports whether the run may be called so. One that visited no record proves nothing, and says that instead.
func (p *printer) clean() bool {
	return p.result.Facts.Verdict() == findings.Clean && p.result.Counts().Visited > 0
}

// matchedTopics returns the topics that had matches, in order.
func matchedTopics(r findings.Result) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Topics)), func(topic string) bool { return r.Topics[topic].Matched == 0 })
}

// printTopics prints the topics that had matches, each with a histogram over time.
func (p *printer) printTopics(rewritten bool) {
	p.printDetections()
	topics := matchedTopics(p.result)
	switch {
	case len(topics) == 0:
	case p.onTerminal && rewritten:
		p.out.printf("%s\n", rewriteTableOnTerminal(p.result, "CHANGED", "LEFT"))
	case p.onTerminal && len(p.groups) > 0: // their table has named the topics
		p.printTimeSpan()
	case p.onTerminal:
		p.out.printf("%s\n", cutTopicTable(p.result, p.scanTable))
	case rewritten:
		t := table{{"TOPIC", "VISITED", "MATCHED", "CHANGED", "LEFT", "MATCHES OVER TIME (UTC)"}}
		for _, topic := range topics {
			c := p.result.Topics[topic]
			t.add(explain.Text(topic), c.Visited, c.Matched, c.Changed, c.Left, sparkline(p.result.Timelines[topic]))
		}
		p.out.printf("\n%s\n", t)
	default:
		p.out.printf("\n%s\n", p.scanTable(topics))
	}
}

func (p *printer) scanTable(topics []string) table {
	t := table{{"TOPIC", "VISITED", "MATCHED", "MATCHES OVER TIME (UTC)"}}
	for _, topic := range topics {
		c := p.result.Topics[topic]
		t.add(explain.Text(topic), c.Visited, c.Matched, sparkline(p.result.Timelines[topic]))
	}
	return t
}

// rewriteTableOnTerminal has no histogram, for which there is no room beside the counts.
func rewriteTableOnTerminal(r findings.Result, changedHeading, leftHeading string) string {
	return cutTopicTable(r, func(topics []string) table {
		t := table{{"TOPIC", "VISITED", "MATCHED", changedHeading, leftHeading}}
		for _, topic := range topics {
			c := r.Topics[topic]
			t.add(explain.Text(topic), c.Visited, c.Matched, c.Changed, c.Left)
		}
		return t
	})
}

// cutTopicTable returns the table of as many topics as fit a screen: those where
// most was left, and then those with most matches.
func cutTopicTable(r findings.Result, tableOf func(topics []string) table) string {
	topics := matchedTopics(r)
	slices.SortStableFunc(topics, func(a, b string) int {
		return cmp.Or(cmp.Compare(r.Topics[b].Left, r.Topics[a].Left), cmp.Compare(r.Topics[b].Matched, r.Topics[a].Matched))
	})
	shown := topics[:min(len(topics), rowsOnTerminal)]
	slices.Sort(shown)
	t := tableOf(shown)
	t.fitWidth(1)
	if hidden := len(topics) - len(shown); hidden > 0 {
		return t.String() + notShown(plural.Count(hidden, "more topic", "more topics"))
	}
	return t.String()
}

// printTimeSpan says when the matched records were written, if any has a timestamp.
func (p *printer) printTimeSpan() {
	timelines := slices.Collect(maps.Values(p.result.Timelines))
	if len(timelines) == 0 {
		return
	}
	span := timelines[0]
	for _, t := range timelines {
		span.First = min(span.First, t.First)
		span.Last = max(span.Last, t.Last)
	}
	if len(timelines) == 1 {
		p.out.printf("Matches over time (UTC): %s\n", sparkline(span))
	} else {
		p.out.printf("Matches over time (UTC): %s to %s\n", utc(span.First), utc(span.Last))
	}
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

// printConditions says how many of the listed values and keys no record had.
func (p *printer) printConditions() {
	for _, c := range p.result.Conditions {
		p.printNeverSeen(c, plural.Count(c.Listed, "value listed", "values listed")+" for "+explain.Text(c.Path))
	}
	if keys := p.result.Keys; keys != nil {
		p.printNeverSeen(*keys, plural.Count(keys.Listed, "key listed", "keys listed"))
	}
	if ids := p.result.IDs; ids != nil {
		p.printNeverSeen(*ids, plural.Count(ids.Listed, "id listed", "ids listed"))
		if ids.NeverSeen == ids.Listed {
			p.out.printf("No record has any of them. Unless an earlier run has replaced them, check the file and --column.\n")
		}
	}
}

func (p *printer) printNeverSeen(c findings.Condition, listed string) {
	switch {
	case !p.onTerminal: // scripts read this wording
		p.out.printf("Of %s, never seen: %d.\n", listed, c.NeverSeen)
	case c.NeverSeen == c.Listed && c.Listed == 1:
		p.out.printf("No visited record has the %s.\n", strings.TrimPrefix(listed, "1 "))
	case c.NeverSeen > 0:
		p.out.printf("Of the %s, %s in no visited record.\n", listed, plural.Count(c.NeverSeen, "is", "are"))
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

// printClean gives a clean verdict. A terminal has what stays out of sight in the
// same line, so that nobody reads the one without the other.
func (p *printer) printClean(verdict string) {
	if p.onTerminal && len(p.result.OutOfSight) > 0 {
		p.out.printf("Clean, except for what was out of sight: %s.\n", strings.Join(p.result.OutOfSight, "; "))
		return
	}
	p.out.printf("%s\n", verdict)
	p.printOutOfSight()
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
