package admin

import (
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

const (
	// rootName is the host's own logger. Setting it sets all.
	rootName = "root"

	maxLoggers    = 1000
	maxLoggerName = 1000
	maxBody       = 64 << 10
)

var levels = map[string]slog.Level{
	"ALL": host.LevelTrace - 4, "TRACE": host.LevelTrace, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError + 4, "OFF": slog.LevelError + 8,
}

// Loggers holds log levels by name. It is safe for concurrent use.
type Loggers struct {
	mu  sync.Mutex
	all map[string]*logger
}

type logger struct {
	Level    string `json:"level"`
	Modified *int64 `json:"last_modified"`

	otherNames []string
	setters    []func(slog.Level)
}

// NewLoggers returns just the root logger.
func NewLoggers(root *slog.LevelVar) *Loggers {
	l := &Loggers{all: map[string]*logger{}}
	l.Add(rootName, nil, root.Level(), root.Set)
	return l
}

// Add has set called when the level of name changes, which a request can also
// ask for by one of the other names. Several callers may share a name.
func (l *Loggers) Add(name string, otherNames []string, level slog.Level, set func(slog.Level)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all[name] == nil {
		l.all[name] = &logger{Level: level.String(), otherNames: otherNames}
		if level <= host.LevelTrace {
			l.all[name].Level = "TRACE"
		}
	}
	l.all[name].setters = append(l.all[name].setters, set)
}

// set gives a level to every logger whose name starts with prefix, as Connect
// does, and returns those that changed. It is false if there would be too many.
func (l *Loggers) set(prefix, level string) (changed []string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if strings.EqualFold(prefix, rootName) {
		prefix = ""
	} else if l.all[prefix] == nil {
		if len(l.all) >= maxLoggers || len(prefix) > maxLoggerName {
			return nil, false
		}
		l.all[prefix] = &logger{}
	}
	changed = []string{}
	for _, name := range slices.Sorted(maps.Keys(l.all)) {
		each := l.all[name]
		if named := name != rootName && strings.HasPrefix(name, prefix) || prefix == "" || slices.Contains(each.otherNames, prefix); !named || each.Level == level {
			continue
		}
		each.Level, each.Modified, changed = level, new(time.Now().UnixMilli()), append(changed, name)
		for _, set := range each.setters {
			set(levels[level])
		}
	}
	return changed, true
}

func (l *Loggers) snapshot() map[string]logger {
	l.mu.Lock()
	defer l.mu.Unlock()
	copied := map[string]logger{}
	for name, each := range l.all {
		copied[name] = *each
	}
	return copied
}

func (a *api) listLoggers(*http.Request) reply { return reply{http.StatusOK, a.Loggers.snapshot()} }

func (a *api) getLogger(r *http.Request) reply {
	name := r.PathValue("name")
	if strings.EqualFold(name, rootName) {
		name = rootName
	}
	if found, ok := a.Loggers.snapshot()[name]; ok {
		return reply{http.StatusOK, found}
	}
	return failure(http.StatusNotFound, "Logger %s not found.", name)
}

func (a *api) putLogger(r *http.Request) reply {
	var body struct{ Level *string }
	if err := json.NewDecoder(io.LimitReader(r.Body, maxBody)).Decode(&body); err != nil {
		return failure(http.StatusBadRequest, `The body must be JSON, such as {"level": "TRACE"}.`)
	}
	if body.Level == nil {
		return failure(http.StatusBadRequest, "Desired 'level' parameter was not specified in request.")
	}
	name, level := r.PathValue("name"), strings.ToUpper(strings.TrimSpace(*body.Level))
	if _, ok := levels[level]; !ok {
		return failure(http.StatusNotFound, "invalid log level '%s'.", *body.Level)
	}
	changed, ok := a.Loggers.set(name, level)
	if !ok {
		return failure(http.StatusBadRequest, "There may be %d loggers, with names of up to %d bytes. Use one that GET /admin/loggers lists.", maxLoggers, maxLoggerName)
	}
	a.Log.Info("set a log level", "logger", explain.Text(name), "to", level)
	if strings.EqualFold(r.URL.Query().Get("scope"), "cluster") {
		return reply{code: http.StatusNoContent}
	}
	return reply{http.StatusOK, changed}
}
