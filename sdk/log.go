package sdk

import (
	"context"
	"io"
	"log/slog"

	"github.com/kmend/kmend/sdk/wire"
)

type loggerKey struct{}

// Logger returns the plugin's logger, given the context of Mend or Open. Its
// entries appear in the host's log, and the host sets its level, also while
// running. Outside a host it is [slog.Default].
//
// Logs travel further than records do: log where a record is, not what it holds.
func Logger(ctx context.Context) *slog.Logger {
	if logger, ok := ctx.Value(loggerKey{}).(*slog.Logger); ok {
		return logger
	}
	return slog.Default()
}

// newLogger writes entries in the form that [wire.LogStepKey] describes.
func newLogger(out io.Writer, step uint32, level slog.Leveler) *slog.Logger {
	handler := slog.NewJSONHandler(out, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			if level, ok := a.Value.Any().(slog.Level); ok && len(groups) == 0 && a.Key == slog.LevelKey {
				return slog.Int(a.Key, int(level))
			}
			return a
		},
	})
	return slog.New(handler).With(wire.LogStepKey, step)
}
