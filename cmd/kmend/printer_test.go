package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/offline"
)

func TestLongListsAreCutOnlyWhereThatIsSaid(t *testing.T) {
	for name, c := range map[string]struct {
		json, summaryOnly, onTerminal bool
		lines                         int
		says                          string
	}{
		"a pipe":           {lines: 100 + 31 + 1, says: "1 bad_crc, 30 no_fit; each is listed above"},
		"a terminal":       {onTerminal: true, lines: 6 + 1 + 3 + 1, says: "Not shown: 25 more problems"},
		"--summary":        {summaryOnly: true, onTerminal: true, lines: 2 + 1, says: "1 bad_crc, 30 no_fit; the first of each kind"},
		"--summary --json": {summaryOnly: true, json: true, lines: 2, says: `"reason":"bad_crc"`},
	} {
		var out bytes.Buffer
		p := (&app{stdout: &out, json: c.json}).newPrinter(c.summaryOnly)
		p.onTerminal = c.onTerminal
		report := findings.NewReport(findings.Search, p.listener())
		unit := &findings.Unit{Topic: "t"}
		for i := 0; i < 100 && report.ListsMatches(); i++ {
			report.Match(unit, findings.Match{Topic: "t"})
		}
		for range 30 {
			report.Problem(unit.Problem(findings.NoFit, "why"))
		}
		report.Problem(unit.Problem(findings.BadCRC, "why"))
		report.End(nil)
		if !c.json {
			p.endLists()
			p.printShortfalls()
		}
		if got := out.String(); strings.Count(got, "\n") != c.lines || !strings.Contains(got, c.says) || !errors.Is(p.exit(), exitStatus(findings.ExitIncomplete)) {
			t.Errorf("%s: %v after\n%s", name, p.exit(), got)
		}
	}
}

func terminalPrinter(out *bytes.Buffer) *printer {
	p := (&app{stdout: out}).newPrinter(false)
	p.onTerminal = true
	return p
}

func TestATerminalGetsOneLineForABatch(t *testing.T) {
	var out bytes.Buffer
	p := terminalPrinter(&out)
	problem := findings.Problem{Reason: findings.NoFit, Message: "why", File: "f", Topic: "t", Partition: new(int32(2))}
	for offset := range int64(600) {
		p.problem(problem.At(0, offset))
		p.problem(problem.At(900, 1000+offset))
	}
	p.problem(problem.At(1800, 2000))
	p.endLists()
	const want = `[no_fit] topic t partition 2 offsets 0 to 599, 600 records of one batch: why (f, position 0)
[no_fit] topic t partition 2 offsets 1000 to 1599, 600 records of one batch: why (f, position 900)
[no_fit] topic t partition 2 offset 2000: why (f, position 1800)
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestTablesFitAScreen(t *testing.T) {
	result := findings.Result{Topics: map[string]findings.Counts{}, Timelines: map[string]findings.Timeline{}}
	result.Facts.Fates[findings.Found] = 1
	var matches []findings.Match
	for i := range 3 * maxGroups {
		topic := fmt.Sprint(strings.Repeat("long.", 45), i%40)
		result.Topics[topic] = findings.Counts{Visited: 1 << 40, Matched: 1 << 40, Changed: 1 << 40, Left: 1 << 40}
		result.Timelines[topic] = findings.Timeline{Bins: slices.Repeat([]int64{1}, 16)}
		place := locate.Place{Part: "value", Path: fmt.Sprint(strings.Repeat("é", 80), i)}
		matches = append(matches, findings.Match{Topic: topic, Partition: int32(i), Offset: int64(i) << 30, Where: []locate.Place{place}})
	}
	for name, show := range map[string]func(*printer){
		"scan": func(p *printer) {
			for _, m := range matches {
				p.match(m)
			}
			p.endLists()
			p.printTopics(false)
		},
		"scan --summary": func(p *printer) { p.printTopics(false) },
		"rewrite":        func(p *printer) { p.printTopics(true) },
	} {
		var out bytes.Buffer
		p := terminalPrinter(&out)
		p.result = result
		show(p)
		lines := strings.Split(out.String(), "\n")
		tooWide := slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > 100 })
		if tooWide || len(lines) > 18 || !strings.Contains(out.String(), "Not shown: ") || len(p.groups) > maxGroups+40 {
			t.Errorf("%s, with %d groups:\n%s", name, len(p.groups), &out)
		}
	}
}

func TestACleanVerdictNamesWhatIsOutOfSight(t *testing.T) {
	for want, onTerminal := range map[string]bool{
		"Clean, except for what was out of sight: this; that.\n": true,
		"Clean.\nNot covered: this; that.\n":                     false,
	} {
		var out bytes.Buffer
		p := terminalPrinter(&out)
		p.onTerminal = onTerminal
		p.result.OutOfSight = []string{"this", "that"}
		p.printClean("Clean.")
		if out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
}

func TestAnUnknownPathIsPlacedByItsTopic(t *testing.T) {
	for topic, want := range map[string]string{"users": "[unknown_path] topic users: why", "": "[unknown_path]: why"} {
		if got := problemLine(findings.Problem{Reason: findings.UnknownPath, Topic: topic, Message: "why", File: "/logs"}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheCommandForOtherBrokersSelectsTheSameRecords(t *testing.T) {
	selector, err := selection.New(selection.Spec{Topics: []string{"t"}, Since: "7d", Until: "90m"}, time.Date(2026, 3, 8, 12, 0, 0, 5e6, time.UTC))
	if err != nil {
		t.Fatal(err)
	}
	r := request{selector: selector, typed: parsed(t, "scan", "--topic", "t", "--since", "7d", "--until", "90m")}
	summary := offline.Summary{OtherBrokers: []offline.Broker{{ID: 2}, {ID: 3}}}
	const want = " scan --topic t --since 2026-03-01T12:00:00.005Z --until 2026-03-08T10:30:00.005Z --missing-ok --receipt receipt.json"
	got := new(printer).otherBrokersSteps(summary, r, "", "why")[0]
	if !strings.HasSuffix(got.inPipe, want) || !strings.HasSuffix(got.onTerminal, want) || !strings.Contains(got.onTerminal, "brokers 2, 3") {
		t.Errorf("got %+v", got)
	}
}

func TestARunThatNeverEndedIsNoSuccess(t *testing.T) {
	if p := new(app).newPrinter(false); p.exit() == nil || p.clean() {
		t.Errorf("the exit is %v", p.exit())
	}
}

func TestJSONHoldsNothingThatATerminalObeys(t *testing.T) {
	if got, want := string(escapeForTerminals([]byte("\"é\u009b2J\u202e\x7f\""))), `"é\u009b2J\u202e\u007f"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACleanClusterNamesWhatWasLookedAt(t *testing.T) {
	var out bytes.Buffer
	selection := &receipt.Selection{Topics: []string{"orders"}, OffsetMax: new(int64(9)), Since: new(int64(0))}
	(&app{stdout: &out}).printCoverage(receipt.Coverage{Replicas: 1, Covered: 1, Selection: selection})
	if want := "visited 0 records in the topics orders, only up to offset 9, only since 1970-01-01 00:00:00 UTC."; !strings.Contains(out.String(), want) {
		t.Errorf("got %s", &out)
	}
}
