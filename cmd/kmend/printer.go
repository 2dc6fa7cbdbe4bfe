package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/internal/diff"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
)

// A terminal shows this many lines of problems of each reason.
const problemsOnTerminal = 5

// printer prints the matches and problems of one run, of any command, and keeps its result.
type printer struct {
	out *app
	// summaryOnly leaves out the matches, and all but the first problem of each reason.
	summaryOnly bool
	// onTerminal groups and cuts long lists, which a person would have to scroll back through.
	onTerminal bool

	// On a terminal, groups and batches wait for the end of the run.
	groups  matchGroups
	batches []*batchProblem
	// problems counts the lines of each reason, shown or not.
	problems       map[findings.Reason]int
	hiddenProblems int
	result         findings.Result
	// estimate is how long a real rewrite would take, after a dry run.
	estimate time.Duration
	// diff, if set, takes the place of the matches.
	diff *diff.Collector
}

func registerSummary(cmd *cobra.Command, summaryOnly *bool) {
	cmd.Flags().BoolVar(summaryOnly, "summary", false, "print only the totals and the first problem of each kind, and no line for each record")
}

func (a *app) newPrinter(summaryOnly bool) *printer {
	return &printer{out: a, summaryOnly: summaryOnly, onTerminal: a.forTerminal(), groups: matchGroups{}, problems: map[findings.Reason]int{}}
}

// listener connects the printer to a run.
func (p *printer) listener() findings.Listener {
	l := findings.Listener{OnProblem: p.problem, OnResult: func(r findings.Result) { p.result = r }}
	if p.diff != nil {
		l.Changes = p.diff
	} else if !p.summaryOnly {
		l.OnMatch = p.match
	}
	return l
}

func (p *printer) match(m findings.Match) {
	switch {
	case p.out.json:
		p.out.printJSON(struct {
			Type      string         `json:"type"`
			Topic     string         `json:"topic"`
			Partition int32          `json:"partition"`
			Offset    int64          `json:"offset"`
			Timestamp int64          `json:"timestamp"`
			File      string         `json:"file,omitempty"`
			Where     []locate.Place `json:"where"`
			Dropped   bool           `json:"dropped"`
		}{"match", m.Topic, m.Partition, m.Offset, m.Timestamp, m.File, m.Where, m.Dropped})
	case p.onTerminal:
		p.groups.add(m)
	default:
		p.out.printf("%s\n", matchLine(m))
	}
}

func matchLine(m findings.Match) string {
	line := fmt.Sprintf("topic %s partition %d offset %d", m.Topic, m.Partition, m.Offset)
	if m.Timestamp >= 0 {
		line += ", " + utc(m.Timestamp)
	}
	if places := placeNames(m); len(places) > 0 {
		line += ": " + strings.Join(places, ", ")
	}
	if m.File != "" {
		line += " (" + m.File + ")"
	}
	return explain.Text(line)
}

// placeNames are safe to print.
func placeNames(m findings.Match) []string {
	var names []string
	for _, place := range m.Where {
		names = append(names, place.String())
	}
	if m.Dropped {
		names = append(names, "dropped")
	}
	return names
}

func (p *printer) problem(problem findings.Problem) {
	byBatch := p.onTerminal && inBatch(problem)
	if byBatch {
		for _, batch := range p.batches {
			if batch.absorb(problem) {
				return
			}
		}
	}
	p.problems[problem.Reason]++
	switch n := p.problems[problem.Reason]; {
	case p.summaryOnly && n > 1, p.onTerminal && n > problemsOnTerminal:
		p.hiddenProblems++
	case p.out.json:
		p.out.printJSON(problemJSON(problem))
	case byBatch:
		p.batches = append(p.batches, &batchProblem{first: problem, count: 1, firstOffset: *problem.Offset, lastOffset: *problem.Offset})
	default:
		p.out.printf("%s\n", problemLine(problem))
	}
}

func problemJSON(p findings.Problem) any {
	line := struct {
		Type      string          `json:"type"`
		Reason    findings.Reason `json:"reason"`
		Message   string          `json:"message"`
		File      string          `json:"file,omitempty"`
		Position  *int64          `json:"position,omitempty"`
		Broker    *int32          `json:"broker,omitempty"`
		Topic     string          `json:"topic,omitempty"`
		Partition *int32          `json:"partition,omitempty"`
		Offset    *int64          `json:"offset,omitempty"`
		Skipped   bool            `json:"skipped"`
	}{Type: "problem", Reason: p.Reason, Message: p.Message, File: p.File, Broker: p.Broker, Topic: p.Topic, Partition: p.Partition, Offset: p.Offset, Skipped: p.Skipped}
	if p.File != "" {
		line.Position = &p.Position
	}
	return line
}

func problemLine(p findings.Problem) string {
	if p.Offset == nil {
		return problemLineAt(p, "")
	}
	return problemLineAt(p, fmt.Sprintf(" offset %d", *p.Offset))
}

// problemLineAt takes the words that place the problem within its partition.
func problemLineAt(p findings.Problem, offsets string) string {
	// An unknown path is one of a whole topic or run, so the file that comes with it says nothing.
	ofSelection := p.Reason == findings.UnknownPath && p.Partition == nil
	line := "[" + string(p.Reason) + "]"
	switch {
	case p.Partition != nil:
		line += fmt.Sprintf(" topic %s partition %d", p.Topic, *p.Partition)
	case ofSelection && p.Topic != "":
		line += " topic " + p.Topic
	}
	line += offsets + ": " + p.Message
	switch {
	case ofSelection:
	case p.File != "" && (p.Offset != nil || p.Position > 0):
		line += fmt.Sprintf(" (%s, position %d)", p.File, p.Position)
	case p.File != "":
		line += " (" + p.File + ")"
	}
	return explain.Text(line)
}

// endLists prints what a terminal has waited for, and says what was cut. Call it before the summary.
func (p *printer) endLists() {
	if !p.onTerminal {
		return
	}
	for _, batch := range p.batches {
		p.out.printf("%s\n", batch)
	}
	if p.hiddenProblems > 0 && !p.summaryOnly {
		p.out.printf("%s", notShown(plural.Count(p.hiddenProblems, "more problem", "more problems")))
	}
	if len(p.groups) == 0 {
		return
	}
	p.out.printf("%s", p.groups.table())
	if hidden := len(p.groups) - rowsOnTerminal; hidden > 0 {
		p.out.printf("%s", notShown(plural.Count(hidden, "more row", "more rows")))
	}
	p.out.printf("\n")
}

func notShown(what string) string {
	return "Not shown: " + what + ". For every line, send the output to a file or a pipe, or add --json.\n"
}

// exit returns the status that follows from the run's result, or nil for 0.
func (p *printer) exit() error { return exitBy(p.result.Facts) }

func exitBy(facts findings.Facts) error {
	if code := facts.ExitCode(); code != 0 {
		return exitStatus(code)
	}
	return nil
}
