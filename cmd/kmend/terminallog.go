package main

// What a terminal shows in place of the log, so that the results come first.

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/plural"
)

// A terminal gets this many warnings with one message, and this many messages each of kmend's and of
// the plugins'. So a warning that is repeated, or worded anew, for each record crowds out no others of kmend's.
const (
	warningsOfAKind = 5
	kindsOfWarnings = 100
)

// terminalLog holds warnings back until the results are out. Every entry also
// becomes the progress bar's note, so a run that waits still says for what.
type terminalLog struct {
	// Handler writes the attributes of an entry, and nothing else, to attrs.
	slog.Handler
	attrs    *lockedBuffer
	warnings *heldWarnings
	note     func(string)
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func newTerminalLog(warnings *heldWarnings, note func(string)) terminalLog {
	attrs := new(lockedBuffer)
	onlyAttrs := func(groups []string, a slog.Attr) slog.Attr {
		if len(groups) == 0 && (a.Key == slog.TimeKey || a.Key == slog.LevelKey || a.Key == slog.MessageKey) {
			return slog.Attr{}
		}
		return a
	}
	return terminalLog{slog.NewTextHandler(attrs, &slog.HandlerOptions{ReplaceAttr: onlyAttrs}), attrs, warnings, note}
}

func (l terminalLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	l.Handler = l.Handler.WithAttrs(attrs)
	return l
}

func (l terminalLog) WithGroup(name string) slog.Handler {
	l.Handler = l.Handler.WithGroup(name)
	return l
}

func (l terminalLog) Handle(ctx context.Context, entry slog.Record) error {
	l.attrs.Lock()
	defer l.attrs.Unlock()
	l.attrs.Reset()
	if err := l.Handler.Handle(ctx, entry); err != nil {
		return err
	}
	line := explain.Text(entry.Message)
	if attrs := strings.TrimSpace(l.attrs.String()); attrs != "" {
		line += " (" + attrs + ")"
	}
	if entry.Level >= slog.LevelWarn {
		l.warnings.add(entry.Message, line, namesPlugin(entry))
	}
	l.note(line)
	return nil
}

// namesPlugin is true of the entries that the host relays from a step's logger.
func namesPlugin(entry slog.Record) (found bool) {
	entry.Attrs(func(a slog.Attr) bool {
		found = a.Key == "plugin"
		return !found
	})
	return found
}

// heldWarnings are those that the user has yet to see.
type heldWarnings struct {
	mu        sync.Mutex
	lines     []string
	byMessage map[string]int
	// ownKinds and pluginKinds count the messages in byMessage.
	ownKinds, pluginKinds int
	notShown              int
}

func (w *heldWarnings) add(message, line string, ofPlugin bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byMessage == nil {
		w.byMessage = map[string]int{}
	}
	kinds := &w.ownKinds
	if ofPlugin {
		kinds = &w.pluginKinds
	}
	n := w.byMessage[message]
	if n >= warningsOfAKind || n == 0 && *kinds >= kindsOfWarnings {
		w.notShown++
		return
	}
	if n == 0 {
		*kinds++
	}
	w.byMessage[message]++
	w.lines = append(w.lines, "Warning: "+line+"\n")
}

// take returns the text of the warnings so far, and forgets them.
func (w *heldWarnings) take() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := strings.Join(w.lines, "")
	if w.notShown > 0 {
		text += "Not shown: " + plural.Count(w.notShown, "more warning", "more warnings") + ". With --log-level warn, each is logged as it happens.\n"
	}
	w.lines, w.byMessage = nil, nil
	w.ownKinds, w.pluginKinds, w.notShown = 0, 0, 0
	return text
}

// flush prints the warnings so far, and forgets them.
func (w *heldWarnings) flush(stderr io.Writer) {
	if text := w.take(); text != "" {
		_, _ = io.WriteString(stderr, "\n"+text) // there is nowhere else to say them
	}
}
