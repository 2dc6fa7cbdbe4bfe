package main

import (
	"strings"
	"testing"
)

func TestAnotherCommandKeepsTheSelectionAndHidesPatterns(t *testing.T) {
	typed := strings.Fields("kmend rewrite --data-dir /d --missing-ok --updater redact --regex=hunter2 --key u1 --dry-run --secret-file=leak.txt --receipt r.json")
	want := "kmend scan --data-dir /d --missing-ok '--regex=<as before>' --key '<as before>' --secret-file=leak.txt"
	if got := commandAs(typed, "scan", sourceFlagSet()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestJSONHoldsNothingThatATerminalObeys(t *testing.T) {
	if got, want := string(escapeForTerminals([]byte("\"é\u009b2J\u202e\x7f\""))), `"é\u009b2J\u202e\u007f"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
