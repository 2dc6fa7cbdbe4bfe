package main

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestAPluginsWarningsCrowdOutNoneOfKmends(t *testing.T) {
	var warnings heldWarnings
	log := slog.New(newTerminalLog(&warnings, func(string) {}))
	for i := range kindsOfWarnings + 7 {
		log.Warn(fmt.Sprint("odd record at offset ", i), "plugin", "mine")
	}
	log.Warn("progress is kept")
	if text := warnings.take(); !strings.Contains(text, "Warning: progress is kept\nNot shown: 7 more warnings.") {
		t.Errorf("the terminal gets\n%s", text)
	}
}
