package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"

	"golang.org/x/term"

	"github.com/kmend/kmend/host"
)

// printJSON writes v as one line of results.
func (a *app) printJSON(v any) {
	a.print(func() error {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(v)
	})
}

// printf writes results for people.
func (a *app) printf(format string, args ...any) {
	a.print(func() error {
		_, err := fmt.Fprintf(a.stdout, format, args...)
		return err
	})
}

// print remembers a failure, so that a run whose results were lost never exits 0.
func (a *app) print(write func() error) {
	a.printing.Lock()
	defer a.printing.Unlock()
	if a.printErr == nil {
		a.printErr = write()
	}
}

// interactive reports whether a person can be asked a question.
func (a *app) interactive() bool { return isTerminal(a.stdin) && isTerminal(a.stderr) }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func newLogger(out io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.LevelKey && a.Value.Any() == host.LevelTrace {
				return slog.String(a.Key, "TRACE")
			}
			return a
		},
	}))
}
