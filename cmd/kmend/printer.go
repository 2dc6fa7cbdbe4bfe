package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/internal/findings"
)

// A terminal shows this many matches, and this many problems of each reason.
const (
	matchesOnTerminal  = 20
	problemsOnTerminal = 5
)

// printer prints the matches and problems of one run, of any command, and keeps its result.
type printer struct {
	out *app
	// summaryOnly leaves out the matches, and all but the first problem of each reason.
	summaryOnly bool
	// onTerminal cuts long lists, which a person would have to scroll back through.
	onTerminal bool

	matches        int
	problems       map[findings.Reason]int
	hiddenProblems int
	result         findings.Result
}

func registerSummary(cmd *cobra.Command, summaryOnly *bool) {
	cmd.Flags().BoolVar(summaryOnly, "summary", false, "print no line for each record: only the first problem of each kind, and the totals")
}

func (a *app) newPrinter(summaryOnly bool) *printer {
	return &printer{out: a, summaryOnly: summaryOnly, onTerminal: isTerminal(a.stdout) && !a.json, problems: map[findings.Reason]int{}}
}

// listener connects the printer to a run.
func (p *printer) listener() findings.Listener {
	l := findings.Listener{OnProblem: p.problem, OnResult: func(r findings.Result) { p.result = r }}
	if !p.summaryOnly {
		l.OnMatch = p.match
	}
	return l
}

func (p *printer) match(m findings.Match) {
	p.matches++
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
	case !p.onTerminal || p.matches <= matchesOnTerminal:
		p.out.printf("%s\n", matchLine(m))
	}
}

func matchLine(m findings.Match) string {
	line := fmt.Sprintf("topic %s partition %d offset %d", m.Topic, m.Partition, m.Offset)
	if m.Timestamp >= 0 {
		line += ", " + utc(m.Timestamp)
	}
	var places []string
	for _, place := range m.Where {
		places = append(places, place.String())
	}
	if m.Dropped {
		places = append(places, "dropped")
	}
	if len(places) > 0 {
		line += ": " + strings.Join(places, ", ")
	}
	if m.File != "" {
		line += " (" + m.File + ")"
	}
	return explain.Text(line)
}

func (p *printer) problem(problem findings.Problem) {
	p.problems[problem.Reason]++
	switch n := p.problems[problem.Reason]; {
	case p.summaryOnly && n > 1, p.onTerminal && n > problemsOnTerminal:
		p.hiddenProblems++
	case p.out.json:
		p.out.printJSON(problemJSON(problem))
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
	line := "[" + string(p.Reason) + "]"
	if p.Partition != nil {
		line += fmt.Sprintf(" topic %s partition %d", p.Topic, *p.Partition)
	}
	if p.Offset != nil {
		line += fmt.Sprintf(" offset %d", *p.Offset)
	}
	line += ": " + p.Message
	switch {
	case p.File != "" && (p.Offset != nil || p.Position > 0):
		line += fmt.Sprintf(" (%s, position %d)", p.File, p.Position)
	case p.File != "":
		line += " (" + p.File + ")"
	}
	return explain.Text(line)
}

// endLists says what was cut from the lists on a terminal. Call it before the summary.
func (p *printer) endLists() {
	if !p.onTerminal || p.summaryOnly {
		return
	}
	var cut []string
	if hidden := p.matches - matchesOnTerminal; hidden > 0 {
		cut = append(cut, counted(hidden, "more match", "more matches"))
	}
	if p.hiddenProblems > 0 {
		cut = append(cut, counted(p.hiddenProblems, "more problem", "more problems"))
	}
	if len(cut) > 0 {
		p.out.printf("Not shown on a terminal: %s. For every line, send the output to a file or a pipe, or add --json.\n", strings.Join(cut, " and "))
	}
}

// exit returns the status that follows from the run's result, or nil for 0.
func (p *printer) exit() error { return exitBy(p.result.Facts) }

func exitBy(facts findings.Facts) error {
	if code := facts.ExitCode(); code != 0 {
		return exitStatus(code)
	}
	return nil
}
