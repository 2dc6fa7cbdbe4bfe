package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
)

// redrivePrinter prints the findings of a redrive.
type redrivePrinter struct {
	printer *printer
	dryRun  bool
}

// finish ends the output of a run that ended with err. progressTopic is empty if it never started.
func (p redrivePrinter) finish(progressTopic string, err error) error {
	a := p.printer.out
	switch {
	case progressTopic == "" && err != nil:
	case a.json:
		p.printJSON(progressTopic)
	default:
		p.printSummary(progressTopic)
	}
	return p.printer.exitAfterStream(err)
}

// letterCountsJSON are, after a dry run, what a real run would count.
type letterCountsJSON struct {
	Sent    int64 `json:"records_sent"`
	Changed int64 `json:"records_changed"`
	Dropped int64 `json:"records_dropped"`
	Left    int64 `json:"records_left"`
}

func letterCounts(c findings.RedriveCounts) letterCountsJSON {
	return letterCountsJSON{Sent: c.Sent, Changed: c.Changed, Dropped: c.Dropped, Left: c.Left}
}

func (p redrivePrinter) printJSON(progressTopic string) {
	a, result := p.printer.out, &p.printer.result
	for _, l := range result.Letters {
		a.printJSON(struct {
			Type      string `json:"type"`
			Topic     string `json:"topic"`
			Stage     string `json:"stage"`
			Exception string `json:"exception"`
			letterCountsJSON
		}{"dead_letters", l.Kind.Topic, l.Kind.Stage, l.Kind.Exception, letterCounts(l.Fates.RedriveCounts())})
	}
	c := result.Facts.Fates.RedriveCounts()
	a.printJSON(struct {
		Type          string           `json:"type"`
		Verdict       findings.Verdict `json:"verdict"`
		ProgressTopic string           `json:"progress_topic"`
		Read          int64            `json:"records_read"`
		letterCountsJSON
		NotSelected int64                `json:"records_not_selected"`
		DoneEarlier int64                `json:"records_done_earlier"`
		DryRun      bool                 `json:"dry_run"`
		Where       []findings.Condition `json:"where,omitempty"`
		Keys        *findings.Condition  `json:"keys,omitempty"`
		Paths       []findings.Path      `json:"plugin_paths,omitempty"`
		OutOfSight  []string             `json:"out_of_sight,omitempty"`
	}{
		Type: "summary", Verdict: result.Facts.Verdict(), ProgressTopic: progressTopic, Read: c.Read, letterCountsJSON: letterCounts(c),
		NotSelected: c.NotSelected, DoneEarlier: c.DoneEarlier, DryRun: p.dryRun,
		Where: result.Conditions, Keys: result.Keys, Paths: result.Paths, OutOfSight: result.OutOfSight,
	})
}

func (p redrivePrinter) printSummary(progressTopic string) {
	a, result := p.printer.out, &p.printer.result
	c := result.Facts.Fates.RedriveCounts()
	p.printer.endLists()
	a.printf("%s", lettersTable(result.Letters, p.dryRun, p.printer.onTerminal))
	line := fmt.Sprintf("dead letters: %d read, %d sent back (%d changed), %d dropped, %d left", c.Read, c.Sent, c.Changed, c.Dropped, c.Left)
	if p.dryRun {
		line = fmt.Sprintf("dry run, nothing written: %d read, %d would be sent back (%d changed), %d would be dropped, %d would be left", c.Read, c.Sent, c.Changed, c.Dropped, c.Left)
	}
	if c.NotSelected > 0 {
		line += fmt.Sprintf(", %d not selected", c.NotSelected)
	}
	if c.DoneEarlier > 0 {
		line += fmt.Sprintf(", %d done earlier", c.DoneEarlier)
	}
	a.printf("%s\n", line)
	if c.DoneEarlier > 0 && c.DoneEarlier == c.Read {
		a.printf("Earlier runs have sent or dropped them all, as topic %s remembers. Another --name would send them again.\n", progressTopic)
	}
	if c.Read > c.DoneEarlier {
		p.printer.printConditions()
	}
	if problems := result.Facts.Problems; len(problems) > 0 {
		a.printf("Incomplete: %s.\n", problemCounts(problems))
	}
	if c.Left > 0 && !p.dryRun {
		a.printf("Those that were left stay in the dead-letter topic until its retention ends. The next run tries them again, and sends no other twice.\n")
	}
	p.printer.printOutOfSight()
}

// lettersTable counts dead letters by topic and cause. It is empty if there are none.
func lettersTable(letters []findings.Letters, dryRun, onTerminal bool) string {
	if len(letters) == 0 {
		return ""
	}
	t := table{{"TOPIC", "CAUSE", "SENT", "DROPPED", "LEFT"}}
	if dryRun {
		t = table{{"TOPIC", "CAUSE", "TO SEND", "TO DROP", "TO LEAVE"}}
	}
	shown := letters
	if onTerminal {
		shown = letters[:min(len(letters), rowsOnTerminal)]
	}
	for _, l := range shown {
		exception := l.Kind.Exception
		if onTerminal {
			exception = exception[strings.LastIndexByte(exception, '.')+1:]
		}
		cause := cmp.Or(exception, "(unknown)")
		if l.Kind.Stage != "" {
			cause += " in " + l.Kind.Stage
		}
		c := l.Fates.RedriveCounts()
		t.add(cmp.Or(l.Kind.Topic, "(none)"), cause, c.Sent, c.Dropped, c.Left)
	}
	if onTerminal {
		t.fitWidth(2)
	}
	if hidden := len(letters) - len(shown); hidden > 0 {
		return t.String() + notShown(plural.Count(hidden, "more row", "more rows"))
	}
	return t.String()
}

// askToRedrive shows the counts of a dry run, and waits for the answer.
func (a *app) askToRedrive(ctx context.Context, trial findings.Result) (bool, error) {
	question := "\n" + lettersTable(trial.Letters, true, true) + "\n"
	if len(trial.Facts.Problems) > 0 {
		question += fmt.Sprintf("The run would be incomplete: %s. --dry-run lists them.\n", problemCounts(trial.Facts.Problems))
	}
	c := trial.Facts.Fates.RedriveCounts()
	question += fmt.Sprintf("This would send %s back (%d changed) and drop %d. There is no undo. Type yes to go on: ",
		plural.Count(c.Sent, "dead letter", "dead letters"), c.Changed, c.Dropped)
	return a.ask(ctx, question)
}

// redriveStatusLine returns the function that shows a redrive's progress, or nil if nobody would see it.
func (a *app) redriveStatusLine() func(findings.RedriveCounts) {
	if !a.showsStatus() {
		return nil
	}
	shown := time.Now()
	return func(c findings.RedriveCounts) {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			a.progress.show(fmt.Sprintf("%d dead letters read, %d left", c.Read, c.Left))
		}
	}
}
