package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// printJSON writes v as one line of results.
func (a *app) printJSON(v any) {
	a.print(func() error {
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(v); err != nil {
			return err
		}
		_, err := a.stdout.Write(escapeForTerminals(line.Bytes()))
		return err
	})
}

// escapeForTerminals escapes the characters that JSON lets stand but a terminal
// would obey. The text means the same afterwards.
func escapeForTerminals(jsonText []byte) []byte {
	obeyed := func(r rune) bool { return r >= 0x7f && (r <= 0x9f || unicode.Is(unicode.Bidi_Control, r)) }
	var out []byte
	for {
		i := bytes.IndexFunc(jsonText, obeyed)
		if i < 0 && out == nil {
			return jsonText
		} else if i < 0 {
			return append(out, jsonText...)
		}
		r, size := utf8.DecodeRune(jsonText[i:])
		out, jsonText = fmt.Appendf(append(out, jsonText[:i]...), `\u%04x`, r), jsonText[i+size:]
	}
}

// escapingWriter applies [escapeForTerminals] to whole lines of JSON.
type escapingWriter struct{ out io.Writer }

func (w escapingWriter) Write(line []byte) (int, error) {
	if _, err := w.out.Write(escapeForTerminals(line)); err != nil {
		return 0, err
	}
	return len(line), nil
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

// forTerminal reports whether the results are read by a person, and so are to be short.
func (a *app) forTerminal() bool { return isTerminal(a.stdout) && !a.json }

func isTerminal(stream any) bool {
	if shared, ok := stream.(*aboveBar); ok {
		stream = shared.terminal
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printError says why the program ends, whatever the log's level.
func (a *app) printError(err error) {
	if a.jsonLog && a.log != nil {
		a.level.Set(slog.LevelError)
		a.log.Error(err.Error())
		return
	}
	prefix := "kmend: "
	for line := range strings.SplitSeq(err.Error(), "\n") {
		_, _ = fmt.Fprintln(a.stderr, prefix+explain.Text(line)) // there is nowhere else to say it
		prefix = "  "
	}
}

// newLogger returns a log that writes each entry as it happens.
func (a *app) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{
		Level: &a.level,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.LevelKey && a.Value.Any() == host.LevelTrace {
				return slog.String(a.Key, "TRACE")
			}
			if a.Value.Kind() == slog.KindDuration { // JSON would have bare nanoseconds
				return slog.String(a.Key, a.Value.String())
			}
			return a
		},
	}
	if a.jsonLog {
		return slog.New(slog.NewJSONHandler(escapingWriter{a.stderr}, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}
