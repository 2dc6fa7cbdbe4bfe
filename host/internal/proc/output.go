package proc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/kmend/kmend/sdk/wire"
)

const (
	maxLine = 16 << 10 // the rest of a longer line is dropped

	// What a plugin prints, outside its logger, is limited to this many lines.
	printBurst, printsPerSecond = 100, 10

	tailLines = 30
)

// output turns what a process writes into entries of the host's log, and keeps
// its last lines to explain a crash.
type output struct {
	binary string
	Reporter
	limiter *rate.Limiter

	mu      sync.Mutex
	tail    []string
	crashed bool // a Go crash report has begun, which is shown as the tail alone
	flooded bool
}

func newOutput(binary string, reporter Reporter) *output {
	return &output{binary: binary, Reporter: reporter, limiter: rate.NewLimiter(printsPerSecond, printBurst)}
}

// relay reads lines until r ends.
func (o *output) relay(r io.Reader) {
	lines := bufio.NewReaderSize(r, maxLine)
	for {
		line, err := lines.ReadSlice('\n')
		if text := strings.TrimRight(string(line), "\r\n"); text != "" && !o.logEntry(text) {
			o.print(text)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil {
			return
		}
	}
}

// logEntry forwards a line if the plugin's logger wrote it. The plugin has
// applied its step's level, which may be lower than the host's own.
func (o *output) logEntry(line string) bool {
	if line[0] != '{' || !gjson.Valid(line) {
		return false
	}
	entry := slog.NewRecord(time.Now(), slog.LevelInfo, "", 0)
	var (
		step  gjson.Result
		attrs []slog.Attr
	)
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch {
		case step.Exists():
			attrs = append(attrs, o.attr(key.Str, value))
		case key.Str == wire.LogStepKey:
			step = value
		case key.Str == slog.LevelKey:
			entry.Level = slog.Level(value.Int())
		case key.Str == slog.MessageKey:
			entry.Message = o.Clean(value.String())
		}
		return true
	})
	if !step.Exists() {
		return false
	}
	entry.AddAttrs(o.StepAttrs(int(step.Int()))...)
	entry.AddAttrs(attrs...)
	_ = o.Logger().Handler().Handle(context.Background(), entry) // there is nowhere to report a failed log
	return true
}

func (o *output) attr(key string, value gjson.Result) slog.Attr {
	text := o.Clean(value.String())
	if value.Type == gjson.Number && text == value.Raw && !strings.ContainsAny(text, ".eE") {
		return slog.Int64(o.Clean(key), value.Int())
	}
	return slog.String(o.Clean(key), text)
}

func (o *output) print(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
		o.crashed = true
		o.tail = o.tail[max(0, len(o.tail)-1):] // the line before a crash often says what led to it
	}
	if o.crashed {
		// The cause of a Go crash comes first, and every goroutine follows.
		if len(o.tail) < tailLines {
			o.tail = append(o.tail, line)
		}
		return
	}
	o.tail = append(o.tail[max(0, len(o.tail)+1-tailLines):], line)
	if o.limiter.Allow() {
		o.Logger().Info("a plugin printed", "binary", o.binary, "text", o.Clean(line), "hint", "log through sdk.Logger instead")
	} else if !o.flooded {
		o.flooded = true
		o.Logger().Warn("a plugin prints too much, so lines are left out; it should log through sdk.Logger", "binary", o.binary)
	}
}

// lastWords returns the tail, made to end an error's text.
func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.tail) == 0 {
		return ""
	}
	return "; its last output:" + indent(o.Reporter, o.tail)
}

func indent(r Reporter, lines []string) string {
	var out strings.Builder
	for _, line := range lines {
		out.WriteString("\n    " + r.Clean(strings.ReplaceAll(line, "\t", "    ")))
	}
	return out.String()
}
