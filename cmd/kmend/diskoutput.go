package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

func (a *app) printProblem(p offline.Problem) {
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			offline.Problem
		}{"problem", p})
		return
	}
	a.printf("%s\n", problemLine(p))
}

func problemLine(p offline.Problem) string {
	where := ""
	if p.Partition != nil {
		where = fmt.Sprintf(" topic %s partition %d", p.Topic, *p.Partition)
	}
	if p.Offset != nil {
		where += fmt.Sprintf(" offset %d", *p.Offset)
	}
	return explain.Text(fmt.Sprintf("[%s]%s: %s (%s, position %d)", p.Reason, where, p.Message, p.File, p.Position))
}

const outOfReach = "kmend cannot reach copies in backups, disk snapshots, tiered storage, mirrored clusters or consumers' own stores."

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

// printSummaryJSON reports whether it has printed the summary, which it does under --json.
func (a *app) printSummaryJSON(s offline.Summary) bool {
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			offline.Summary
		}{"summary", s})
	}
	return a.json
}

// incomplete returns the exit status of a run that had problems, or nil.
func incomplete(s offline.Summary) error {
	if len(s.Problems) > 0 {
		return exitStatus(exitIncomplete)
	}
	return nil
}

// printTopics prints the topics that had matches, each with a histogram over time.
func (a *app) printTopics(s offline.Summary, rewritten bool) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...any) {
		if !rewritten {
			cells = slices.Delete(cells, 3, 5)
		}
		for _, cell := range cells[:len(cells)-1] {
			_, _ = fmt.Fprintf(table, "%v\t", cell) // a strings.Builder takes everything
		}
		_, _ = fmt.Fprintln(table, cells[len(cells)-1])
	}
	row("TOPIC", "VISITED", "MATCHED", "CHANGED", "LEFT", "MATCHES OVER TIME (UTC)")
	for _, topic := range slices.Sorted(maps.Keys(s.Topics)) {
		if c := s.Topics[topic]; c.Matched > 0 {
			row(topic, c.Visited, c.Matched, c.Changed, c.Left, sparkline(s.Timelines[topic]))
		}
	}
	if _ = table.Flush(); s.Matched > 0 {
		a.printf("\n%s\n", text.String())
	}
}

func sparkline(t offline.Timeline) string {
	if len(t.Bins) == 0 {
		return "no timestamps"
	}
	bars, most := []rune("·▁▂▃▄▅▆▇█"), slices.Max(t.Bins)
	var line []rune
	for _, n := range t.Bins {
		line = append(line, bars[(n*int64(len(bars)-1)+most-1)/most]) // rounded up, so that one hit shows
	}
	return fmt.Sprintf("%s %s %s", utc(t.First), string(line), utc(t.Last))
}

func utc(milliseconds int64) string { return time.UnixMilli(milliseconds).UTC().Format(time.DateTime) }

// printCoverage says what a run did not get to.
func (a *app) printCoverage(s offline.Summary) {
	for _, w := range s.Where {
		a.printf("Of %s for %s, never seen: %d.\n", counted(w.Listed, "value listed", "values listed"), explain.Text(w.Path), w.NeverSeen)
	}
	if len(s.Problems) > 0 {
		a.printf("Incomplete: %s; each is listed above.\n", problemCounts(s.Problems))
	} else if s.Visited == 0 {
		a.printf("These log dirs have no record in the selected partitions, offsets and times.\n")
	}
}

func problemCounts(problems map[offline.Reason]int64) string {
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
