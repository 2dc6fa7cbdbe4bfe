package topics

import (
	"strings"
	"testing"

	"github.com/IBM/sarama"
)

func TestRetentionCountsOnlyWhereKafkaDeletes(t *testing.T) {
	for text, want := range map[string]retention{
		"cleanup.policy=delete retention.ms=5 retention.bytes=-1":         {false, 5, forever},
		"cleanup.policy=compact retention.ms=5 retention.bytes=7":         {true, forever, forever},
		"cleanup.policy=compact,delete retention.ms=-1 retention.bytes=7": {true, forever, 7},
		"cleanup.policy= retention.ms=5":                                  {false, forever, forever},
	} {
		var entries []*sarama.ConfigEntry
		for pair := range strings.FieldsSeq(text) {
			name, value, _ := strings.Cut(pair, "=")
			entries = append(entries, &sarama.ConfigEntry{Name: name, Value: value})
		}
		o := Output{retention: retentionOf(entries)}
		_, limited := o.MaxAge()
		keepsAll := want.millis == forever && want.bytes == forever
		if o.retention != want || limited != (want.millis == 5) || (o.CheckKeepsAll() == nil) != keepsAll {
			t.Errorf("%s: got %+v, limited by age: %t, %v", text, o.retention, limited, o.CheckKeepsAll())
		}
	}
}
