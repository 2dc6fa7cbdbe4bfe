// Command kmend mends bad records in Apache Kafka, in flight and on disk.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
)

// The exit codes, beside those that follow from a verdict. Scripts rely on them, so they never change.
const (
	exitFailed     = findings.ExitFailed
	exitUsage      = 2
	exitIncomplete = findings.ExitIncomplete
	exitRefused    = 5
	// exitClosedPipe is what a shell reports for a program that SIGPIPE has ended.
	exitClosedPipe = 128 + int(syscall.SIGPIPE)
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// app is what the commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger
	level          slog.LevelVar
	json, jsonLog  bool

	progress progressBar
	warnings heldWarnings

	printing sync.Mutex
	printErr error // the first failure to write a result
	// printsRecords is set by a command whose output is records and no verdict. Its reader may stop early, as head does.
	printsRecords bool
}

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.run(stopOnSignal(&a.warnings), os.Args[1:]))
}

// stopOnSignal returns a context that ends at the first SIGINT, SIGTERM or
// SIGHUP. Ctrl-C after that ends the program at once, which is as safe as a crash.
func stopOnSignal(warnings *heldWarnings) context.Context {
	// Caught, SIGPIPE fails a write to a closed pipe instead of killing us mid-run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		<-signals
		stop()
		awaitInterrupt(signals)
		warnings.flush(os.Stderr)
		os.Exit(exitFailed)
	}()
	return ctx
}

// awaitInterrupt passes over all signals but SIGINT, since one request to stop
// may bring several: timeout(1) signals its child, and then their process group.
func awaitInterrupt(signals <-chan os.Signal) {
	for sig := range signals {
		if sig == syscall.SIGINT {
			return
		}
	}
}

func (a *app) run(ctx context.Context, args []string) int {
	defer a.warnings.flush(a.stderr) // a panic passes the flush below
	a.progress.share(&a.stdout, &a.stderr)
	err := a.execute(ctx, args)
	a.progress.end()
	a.warnings.flush(a.stderr)
	if a.printsRecords && errors.Is(a.printErr, syscall.EPIPE) {
		return exitClosedPipe
	}
	var status exitStatus
	if a.printErr != nil && (err == nil || errors.As(err, &status)) {
		err = fmt.Errorf("the results could not be written: %w", a.printErr)
	}
	if err == nil {
		return 0
	}
	if errors.As(err, &status) {
		return int(status)
	}
	a.printError(err)
	switch {
	case errors.Is(err, explain.ErrRefused):
		return exitRefused
	case errors.Is(err, explain.ErrUsage):
		return exitUsage
	}
	return exitFailed
}
