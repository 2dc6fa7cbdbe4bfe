package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/stream"
)

// streamPrinter prints the findings of a stream.
type streamPrinter struct {
	printer                       *printer
	dryRun, selects, onlySelected bool
}

func (p streamPrinter) listener() findings.Listener {
	l := p.printer.listener()
	switch {
	case p.printer.out.json:
	case p.dryRun:
		l.OnProblem = func(problem findings.Problem) {
			// A stream's message starts with its record's place, so the line need not.
			p.printer.problem(findings.Problem{Reason: problem.Reason, Message: problem.Message})
		}
	default: // the log and the final error tell of a real run's problems
		l.OnProblem = nil
	}
	return l
}

// finish ends the output of a run that ended with err. group is empty if it never started.
func (p streamPrinter) finish(group string, err error) error {
	a := p.printer.out
	switch {
	case group == "" && err != nil:
	case a.json:
		p.printSummaryJSON(group)
	default:
		p.printSummary()
	}
	return p.printer.exitAfterStream(err)
}

// exitAfterStream returns the error of a stream or a redrive, or else the status that follows from its result.
func (p *printer) exitAfterStream(err error) error {
	if err != nil {
		return err
	}
	if p.result.Facts.Ending == findings.Stopped {
		p.out.log.Warn("stopped before the end; run the same command again")
	}
	return p.exit()
}

func (p streamPrinter) printSummaryJSON(group string) {
	result := &p.printer.result
	c := result.Facts.StreamCounts()
	p.printer.out.printJSON(struct {
		Type        string               `json:"type"`
		Verdict     findings.Verdict     `json:"verdict"`
		Group       string               `json:"group"`
		Read        int64                `json:"records_read"`
		Written     int64                `json:"records_written"`
		Changed     int64                `json:"records_changed"`
		Dropped     int64                `json:"records_dropped"`
		Failed      int64                `json:"records_failed"`
		NotSelected int64                `json:"records_not_selected"`
		LeftOut     int64                `json:"records_left_out"`
		DryRun      bool                 `json:"dry_run"`
		Where       []findings.Condition `json:"where,omitempty"`
		Keys        *findings.Condition  `json:"keys,omitempty"`
		IDs         *findings.Condition  `json:"ids,omitempty"`
		Paths       []findings.Path      `json:"plugin_paths,omitempty"`
		OutOfSight  []string             `json:"out_of_sight,omitempty"`
		Detections  []findings.Detection `json:"detections,omitempty"`
	}{
		Type: "summary", Verdict: result.Facts.Verdict(), Group: group,
		Read: c.Read, Written: c.Written, Changed: c.Changed, Dropped: c.Dropped, Failed: c.Failed, NotSelected: c.NotSelected, LeftOut: c.LeftOut,
		DryRun: p.dryRun, Where: result.Conditions, Keys: result.Keys, IDs: result.IDs, Paths: result.Paths, OutOfSight: result.OutOfSight,
		Detections: result.Detections,
	})
}

func (p streamPrinter) printSummary() {
	a := p.printer.out
	facts := &p.printer.result.Facts
	c := facts.StreamCounts()
	line := fmt.Sprintf("records: %d read, %d written, %d changed, %d dropped, %d failed", c.Read, c.Written, c.Changed, c.Dropped, c.Failed)
	be := ""
	if p.dryRun {
		line = fmt.Sprintf("dry run, nothing written: %d read, %d would change, %d would be dropped, %d would fail", c.Read, c.Changed, c.Dropped, c.Failed)
		be = "would be "
	}
	if p.onlySelected {
		line += fmt.Sprintf(", %d %sleft out", c.LeftOut, be)
	} else if p.selects {
		line += fmt.Sprintf(", %d %scopied as not selected", c.NotSelected, be)
	}
	p.printer.endLists()
	p.printer.printDetections()
	a.printf("%s\n", line)
	if c.Read > 0 {
		p.printer.printConditions()
	}
	if facts.Verdict() == findings.Incomplete && len(facts.Problems) > 0 {
		a.printf("Incomplete: %s.\n", problemCounts(facts.Problems))
	}
	p.printer.printOutOfSight()
}

// printSinkSettings prints the body of Connect's PATCH request, where null removes a key.
func (a *app) printSinkSettings(s stream.SinkSettings) {
	patch := map[string]*string{}
	for key, value := range s.Config {
		if patch[key] = nil; value != "" {
			patch[key] = &value
		}
	}
	for _, advice := range s.Advice {
		a.log.Warn("for the sink: " + advice)
	}
	if a.json {
		a.printJSON(struct {
			Type   string             `json:"type"`
			Name   string             `json:"name"`
			Config map[string]*string `json:"config"`
		}{"sink_settings", s.Name, patch})
	} else if len(patch) > 0 {
		text, _ := json.MarshalIndent(patch, "", "  ") // strings cannot fail
		a.printf("Change these settings of the sink %s, and keep its name and all others (PATCH /connectors/NAME/config takes them as they are):\n%s\n",
			explain.Text(s.Name), escapeForTerminals(text))
	}
}

// showsStatus reports whether a person sees standard error, and no program reads it.
func (a *app) showsStatus() bool { return a.progress.terminal != nil && !a.jsonLog }

// statusLine returns the function that shows a stream's progress, or nil if nobody would see it.
func (a *app) statusLine() func(stream.Status) {
	if !a.showsStatus() {
		return nil
	}
	last, then := int64(0), time.Now()
	return func(s stream.Status) {
		state := fmt.Sprintf("%.0f/s", float64(s.Read-last)/time.Since(then).Seconds())
		if last, then = s.Read, time.Now(); s.Paused {
			state = "paused"
		}
		a.progress.show(fmt.Sprintf("%d read, %d changed, %d dropped, %d failed | %s | lag %d in %s",
			s.Read, s.Changed, s.Dropped, s.Failed, state, s.Lag, plural.Count(s.Partitions, "partition", "partitions")))
	}
}
