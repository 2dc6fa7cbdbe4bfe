package policy

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/offline/internal/kraft"
)

// The topic settings that decide how old a segment must be before it is cleaned.
const (
	MinCompactionLag = "min.compaction.lag.ms"
	maxCompactionLag = "max.compaction.lag.ms"
)

// Hold has the topic settings that keep the cleaner off, and those that undo that.
type Hold struct {
	Topic        string
	Set, Restore map[string]string
	Delete       []string
}

// holdFor returns how to keep new passes of the cleaner off a topic, or nil if that is done.
func holdFor(metadata *kraft.Metadata, topic string) *Hold {
	// With a lag that reaches back beyond 1970, no segment is old enough.
	text, _ := metadata.TopicConfig(topic, MinCompactionLag)
	if lag, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && lag > time.Now().AddDate(1, 0, 0).UnixMilli() {
		return nil
	}
	hold := &Hold{Topic: topic, Set: map[string]string{}, Restore: map[string]string{}, Delete: []string{}}
	for _, key := range []string{MinCompactionLag, maxCompactionLag} { // Kafka refuses a minimum above the maximum
		hold.Set[key] = strconv.FormatInt(math.MaxInt64, 10)
		if value, set := metadata.TopicConfig(topic, key); set {
			hold.Restore[key] = value
		} else {
			hold.Delete = append(hold.Delete, key)
		}
	}
	return hold
}
