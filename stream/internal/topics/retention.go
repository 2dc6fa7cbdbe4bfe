package topics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/IBM/sarama"
)

const forever = math.MaxInt64

// retention is when Kafka deletes a topic's records.
type retention struct {
	compacted     bool
	millis, bytes int64
}

func retentionOf(entries []*sarama.ConfigEntry) retention {
	policy := setting(entries, "cleanup.policy")
	r := retention{strings.Contains(policy, "compact"), forever, forever}
	if strings.Contains(policy, "delete") {
		r.millis, r.bytes = limit(entries, "retention.ms"), limit(entries, "retention.bytes")
	}
	return r
}

func setting(entries []*sarama.ConfigEntry, name string) string {
	for _, entry := range entries {
		if entry.Name == name {
			return entry.Value
		}
	}
	return ""
}

func limit(entries []*sarama.ConfigEntry, name string) int64 {
	n, err := strconv.ParseInt(setting(entries, name), 10, 64)
	if err != nil || n < 0 {
		return forever
	}
	return n
}

// shareable changes the settings of a new output so that it keeps whatever any
// of its inputs would. Compaction and a size limit would both let the records
// of one input push out those of another.
func (o *Outputs) shareable(ctx context.Context, inputs []string, settings map[string]*string) error {
	var millis, batchBytes int64
	for _, input := range inputs {
		entries, err := describe(ctx, o.source, input)
		if err != nil {
			return fmt.Errorf("read the settings of topic %s: %w", input, err)
		}
		millis = max(millis, retentionOf(entries).millis)
		if n := limit(entries, "max.message.bytes"); n != forever {
			batchBytes = max(batchBytes, n)
		}
	}
	if millis == forever {
		millis = -1
	}
	settings["cleanup.policy"], settings["retention.bytes"] = new("delete"), new("-1")
	settings["retention.ms"] = new(strconv.FormatInt(millis, 10))
	if batchBytes > 0 {
		settings["max.message.bytes"] = new(strconv.FormatInt(batchBytes, 10))
	}
	return nil
}

// compareRetention warns, once, if a ready output deletes what an input keeps.
// It does not refuse: the settings of a topic that exists are its owner's choice.
func (o *Outputs) compareRetention(ctx context.Context, input, name string) error {
	if o.compared[[2]string{input, name}] {
		return nil
	}
	entries, err := describe(ctx, o.source, input)
	if err != nil && !errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return fmt.Errorf("read the settings of topic %s: %w", input, err)
	}
	o.compared[[2]string{input, name}] = true
	in, out, shared := retentionOf(entries), o.ready[name].retention, o.feeder[name] != input
	var cause string
	switch {
	case err != nil:
	case out.compacted && (shared || !in.compacted):
		cause = "cleanup.policy"
	case out.millis < in.millis:
		cause = "retention.ms"
	case out.bytes < in.bytes, shared && out.bytes != forever:
		cause = "retention.bytes"
	}
	if cause != "" {
		o.target.Log.Warn("Kafka may delete records from the output that their input keeps; check this setting of the output",
			"topic", name, "input", input, "setting", cause)
	}
	return nil
}
