package main

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
)

func TestLongListsAreCutOnlyWhereThatIsSaid(t *testing.T) {
	for name, c := range map[string]struct {
		json, summaryOnly, onTerminal bool
		lines                         int
		says                          string
	}{
		"a pipe":           {lines: 100 + 31 + 1, says: "1 bad_crc, 30 no_fit; each is listed above"},
		"a terminal":       {onTerminal: true, lines: 20 + 6 + 2, says: "80 more matches and 25 more problems"},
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
