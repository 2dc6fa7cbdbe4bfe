package offline

// The log cleaner copies closed segments. A pass that overlaps a write brings
// old records back, or gives a half-written one a valid CRC.

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kmend/kmend/offline/internal/kraft"
	"github.com/kmend/kmend/offline/internal/logdir"
)

const minLag, maxLag = "min.compaction.lag.ms", "max.compaction.lag.ms"

// cleanerHold returns how to keep new passes off a topic, or nil if that is done.
func cleanerHold(metadata *kraft.Metadata, topic string) *CleanerHold {
	// With a lag that reaches back beyond 1970, no segment is old enough.
	text, _ := metadata.TopicConfig(topic, minLag)
	if lag, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && lag > time.Now().AddDate(1, 0, 0).UnixMilli() {
		return nil
	}
	hold := &CleanerHold{Topic: topic, Set: map[string]string{}, Restore: map[string]string{}, Delete: []string{}}
	for _, key := range []string{minLag, maxLag} { // Kafka refuses a minimum above the maximum
		hold.Set[key] = strconv.FormatInt(math.MaxInt64, 10)
		if value, set := metadata.TopicConfig(topic, key); set {
			hold.Restore[key] = value
		} else {
			hold.Delete = append(hold.Delete, key)
		}
	}
	return hold
}

func cleaning(segments []logdir.Segment) bool {
	return slices.ContainsFunc(segments, func(s logdir.Segment) bool { return logdir.BeingCleaned(s.Name) })
}

// cleanerObstacle says why the cleaner keeps a file from being written now, and
// whether waiting can help. segments is a fresh listing of its folder.
func cleanerObstacle(s *segmentFile, segments []logdir.Segment) (why string, passing bool) {
	if s.retired() {
		return "", false
	}
	closed := slices.ContainsFunc(segments, func(other logdir.Segment) bool { return other.Suffix == "" && other.FirstOffset > s.base })
	switch {
	case !closed && !logdir.BeingCleaned(s.name):
		return "", false
	case s.policy.compacted != "" && s.policy.hold != nil:
		return "the segment is closed, and " + s.policy.compacted + "; hold cleaning off with " + minLag + ", then run the same command again", false
	case s.policy.compacted != "" && !s.policy.held:
		return "the segment is closed, and " + s.policy.compacted + ", or whether cleaning is held off; rewrite it with the broker stopped", false
	case cleaning(segments):
		return "a pass of the cleaner is under way; when it has ended, run the same command again", true
	}
	return "", false
}
