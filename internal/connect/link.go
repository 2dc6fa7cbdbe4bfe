package connect

import (
	"context"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// Link is what --connect gives a stream or a handback.
type Link struct {
	Sink *Sink
	// Record is the sink's when it was read, or nil.
	Record *Record
	// Review shows a plan. Unless that is a dry run's, an error says that it may not be carried out.
	Review func(Plan) error
	// OnDone hears what the sink reads, and in which state, once nothing is left to do.
	OnDone func(Outcome)
}

// Plan is what kmend is about to do to a sink.
type Plan struct {
	State Status
	// Steps are sentences, in order.
	Steps []string
	// Change holds the settings that change.
	Change Config
	Advice []string
}

// Outcome is how kmend leaves a sink.
type Outcome struct {
	State State
	// Topics is its topics or its topics.regex.
	Topics string
	// Changed says that this run has done something.
	Changed bool
}

// Topics returns the list or the pattern that says what the sink reads.
func (c Config) Topics() string { return c.Get("topics") + c.Get("topics.regex") }

// needed are the keys without whose values a cut-over would go wrong.
var needed = []string{
	"topics", "topics.regex", "transforms", groupKey, "consumer.override.auto.offset.reset", "consumer.override.isolation.level", "pk.mode", "primary.key.mode",
}

// Read sets l.Record, and returns the sink's own settings as a file would have them.
func (l *Link) Read(ctx context.Context) (host.Config, error) {
	config, err := l.Sink.Config(ctx)
	if err != nil {
		return nil, err
	}
	if l.Record, err = config.Record(); err != nil {
		return nil, err
	}
	if l.Record != nil {
		config = l.Record.Own(config)
	}
	own, unknown := config.Readable()
	own["name"] = l.Sink.Name
	var missed []string
	for _, key := range unknown {
		if slices.Contains(needed, key) {
			return nil, explain.Refusedf("the sink's %s is masked or comes from a config provider, and kmend needs its value; write the value into the sink's settings", key)
		}
		if strings.HasPrefix(key, "consumer.override.") || strings.HasPrefix(key, "key.converter") || strings.HasPrefix(key, "value.converter") {
			missed = append(missed, key)
		}
	}
	if len(missed) > 0 {
		l.Sink.log.Warn("these settings of the sink are masked or come from the worker's config providers; "+
			"if kmend needs them, give them with --command-config or --property", "keys", explain.Text(strings.Join(missed, ", ")))
	}
	return own, nil
}
