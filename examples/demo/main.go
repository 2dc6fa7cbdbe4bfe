// Command demo shows one plugin at work in both of kmend's hosts: on a topic of
// an embedded broker, then on a copy of a log dir that Apache Kafka wrote. It also
// finds a leaked key in both, and masks it on disk. Run it with "make demo".
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/term"
)

type demo struct {
	kmend  string // path of the binary
	colour bool
}

func main() {
	d := demo{colour: term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == ""}
	flag.StringVar(&d.kmend, "kmend", "bin/kmend", "path of the kmend binary")
	flag.Parse()
	if err := d.run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func (d demo) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()

	tmp, err := os.MkdirTemp("", "kmend-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	leak := filepath.Join(tmp, "leak.txt")
	if err := os.WriteFile(leak, []byte(leakedKey+"\n"), 0o600); err != nil {
		return err
	}

	if err := d.inFlight(ctx, leak); err != nil {
		return err
	}
	return d.onDisk(ctx, tmp, leak)
}

// command shows a kmend command, runs it, and shows what it printed, short of
// its advice on what to do next. Any exit code but the given one is an error.
func (d demo) command(ctx context.Context, code int, args ...string) error {
	fmt.Printf("\n  %s\n", d.paint(cyan, "$ kmend "+strings.Join(args, " ")))
	cmd := exec.CommandContext(ctx, d.kmend, args...)
	out, err := cmd.CombinedOutput()
	result, _, _ := strings.Cut(string(out), "\nNext:\n")
	for line := range strings.Lines(result) {
		if line != "\n" {
			fmt.Printf("  %s\n", d.paint(dim, strings.TrimSuffix(line, "\n")))
		}
	}
	switch {
	case cmd.ProcessState == nil:
		return fmt.Errorf("%s %s: %w", d.kmend, args[0], err)
	case cmd.ProcessState.ExitCode() != code:
		return fmt.Errorf("%s %s: %v, not exit status %d", d.kmend, args[0], cmd.ProcessState, code)
	}
	return nil
}

// show lists records, and marks those that differ from before, if that is given.
func (d demo) show(caption string, records, before []*kgo.Record) {
	fmt.Printf("\n  %s\n", caption)
	for i, r := range records {
		line := fmt.Sprintf("%d  %s  %s", r.Offset, r.Key, r.Value)
		if i < len(before) && string(r.Value) != string(before[i].Value) {
			fmt.Printf("  %s\n", d.paint(green, "> "+line))
		} else {
			fmt.Printf("    %s\n", line)
		}
	}
}

func (d demo) heading(text string) { fmt.Printf("\n%s\n", d.paint(bold, text)) }

// ANSI styles.
const bold, dim, green, cyan = 1, 2, 32, 36

func (d demo) paint(style int, text string) string {
	if !d.colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", style, text)
}
