package e2e

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// This file works out what a broker must serve from given segments, and checks that it does.

// editedOnDisk is edited for stored records. Control records stay.
func editedOnDisk(stored []kafka.Stored, e edit) []kafka.Stored {
	stored = slices.Clone(stored)
	for i := range stored {
		if !stored[i].Control {
			e(&stored[i].Record)
		}
	}
	return stored
}

// exposed drops Kafka's own topics, and what lies below the fixture's one log start offset.
func exposed(stored []kafka.Stored) []kafka.Stored {
	return slices.DeleteFunc(slices.Clone(stored), func(s kafka.Stored) bool {
		return strings.HasPrefix(s.Topic, "__") || s.Topic == "trimmed" && s.Offset < 30
	})
}

func ofTopics(stored []kafka.Stored, topics ...string) []kafka.Stored {
	return slices.DeleteFunc(slices.Clone(stored), func(s kafka.Stored) bool { return !slices.Contains(topics, s.Topic) })
}

func topicsOf(stored []kafka.Stored) []string {
	return slices.Sorted(maps.Keys(kafka.EndsOf(plain(stored))))
}

// uncommittedToo returns what read_uncommitted sees.
func uncommittedToo(stored []kafka.Stored) []kafka.Record {
	return plain(slices.DeleteFunc(slices.Clone(stored), func(s kafka.Stored) bool { return s.Control }))
}

func samePartition(a, b kafka.Record) bool { return a.Topic == b.Topic && a.Partition == b.Partition }

// committedOnly returns what read_committed sees: no aborted record, and nothing
// from the start of an open transaction on.
func committedOnly(stored []kafka.Stored) (records []kafka.Record) {
	commitKey := []byte{0, 0, 0, 1}
	var open kafka.Record
	for i, s := range stored {
		if s.Control || samePartition(s.Record, open) {
			continue
		}
		if s.Transactional {
			marker := slices.IndexFunc(stored[i:], func(m kafka.Stored) bool {
				return m.Control && m.ProducerID == s.ProducerID && samePartition(m.Record, s.Record)
			})
			if marker < 0 {
				open = s.Record
			}
			if marker < 0 || !bytes.Equal(stored[i+marker].Key, commitKey) {
				continue
			}
		}
		records = append(records, s.Record)
	}
	return records
}

func servesJava(t *testing.T, broker *kafka.Broker, stored []kafka.Stored) {
	t.Helper()
	got, err := broker.JavaConsume(t, topicsOf(stored)...)
	suite.Must(t, err)
	kafka.Same(t, "Java", got, committedOnly(stored))
}

// servesEveryClient reads with four clients as read_committed, and with one as read_uncommitted.
func servesEveryClient(t *testing.T, broker *kafka.Broker, stored []kafka.Stored) {
	t.Helper()
	servesJava(t, broker, stored)
	// Go's lz4 refuses the wrong header checksum that Kafka itself wrote in magic 0.
	oldLZ4 := topicsOf(slices.DeleteFunc(slices.Clone(stored), func(s kafka.Stored) bool { return s.Magic > 0 || s.Codec != "lz4" }))
	forGo := slices.DeleteFunc(slices.Clone(stored), func(s kafka.Stored) bool { return slices.Contains(oldLZ4, s.Topic) })
	want := committedOnly(forGo)
	kafka.Same(t, "sarama", broker.SaramaConsume(t, kafka.EndsOf(want)), want)
	kafka.Same(t, "franz-go", broker.FranzConsume(t, kafka.EndsOf(want)), want)
	kafka.Same(t, "franz-go, uncommitted records too", broker.Consume(t, topicsOf(forGo)...), uncommittedToo(forGo))

	text := slices.DeleteFunc(topicsOf(stored), func(topic string) bool { return topic == "edge" || topic == "cdc-avro" })
	got, err := broker.KcatConsume(t, text...)
	suite.Must(t, err)
	kafka.Same(t, "librdkafka", got, edited(committedOnly(ofTopics(stored, text...)), func(r *kafka.Record) {
		r.Timestamp = max(r.Timestamp, 0) // how kcat prints that magic 0 has none
	}))
}

// findsTimes looks up the timestamps of records all over the log.
func findsTimes(t *testing.T, broker *kafka.Broker, stored []kafka.Stored) {
	t.Helper()
	var sought []kafka.Record
	for i, s := range stored {
		if i%13 == 0 && s.Magic > 0 {
			sought = append(sought, s.Record)
		}
	}
	if len(sought) == 0 {
		t.Fatal("no record has a timestamp")
	}
	for i, got := range broker.SeekTimes(t, sought) {
		r := sought[i]
		first := slices.IndexFunc(stored, func(s kafka.Stored) bool { return samePartition(s.Record, r) && s.Timestamp >= r.Timestamp })
		if want := stored[first].Offset; got != want {
			t.Fatalf("%s-%d gives offset %d for the time %d, want %d", r.Topic, r.Partition, got, r.Timestamp, want)
		}
	}
}
