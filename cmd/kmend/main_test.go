package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// run is main on other streams, and without its signals.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	return a.run(ctx, args)
}

func TestASecondCtrlCPrintsTheHeldWarnings(t *testing.T) {
	const childVariable = "KMEND_TEST_INTERRUPTS_ITSELF"
	if os.Getenv(childVariable) != "" {
		var warnings heldWarnings
		warnings.add("held", "held", false)
		ctx := stopOnSignal(&warnings)
		self, _ := os.FindProcess(os.Getpid()) // it cannot fail on Unix
		_ = self.Signal(os.Interrupt)
		<-ctx.Done()
		_ = self.Signal(os.Interrupt)
		time.Sleep(time.Minute)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	output, err := child.CombinedOutput()
	if child.ProcessState.ExitCode() != exitFailed || !strings.Contains(string(output), "Warning: held\n") {
		t.Errorf("%v, with the output\n%s", err, output)
	}
}

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("a fault") }

func TestAPanicPrintsTheHeldWarnings(t *testing.T) {
	var stderr strings.Builder
	a := &app{stdout: panickingWriter{}, stderr: &stderr}
	a.warnings.add("held", "held", false)
	defer func() {
		if cause := recover(); cause == nil || !strings.Contains(stderr.String(), "Warning: held\n") {
			t.Errorf("the panic %v came with the output\n%s", cause, &stderr)
		}
	}()
	a.run(t.Context(), []string{"detectors"})
}
