package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// The methods in this file use franz-go, which needs no JVM and which kmend does not use.

var names atomic.Int64

// Name returns a name for a topic or group that no other test of this run has.
func Name(prefix string) string { return fmt.Sprintf("%s-%d", prefix, names.Add(1)) }

// Client returns a client that produces to the partitions that records name.
// The caller closes it.
func (b *Broker) Client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.Addr),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(90 << 20),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.FetchMaxWait(100 * time.Millisecond),
	}, options...)...)
	suite.Must(t, err)
	return client
}

// CreateTopic creates a topic with the cluster's default.replication.factor,
// and waits until its partitions have leaders.
func (b *Broker) CreateTopic(t testing.TB, topic string, partitions int32, settings map[string]string) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	_, err := kadm.NewClient(client).CreateTopic(patient(t), partitions, -1, configs, topic)
	suite.Must(t, err)
	suite.Eventually(t, "topic "+topic, func() bool { return len(b.EndOffsets(t, topic)) == int(partitions) })
}

// Produce writes the records, one batch to a partition unless that would pass
// the limit of about 1 MB. Their offsets are ignored.
func (b *Broker) Produce(t testing.TB, records []Record, options ...kgo.Opt) {
	t.Helper()
	limit := 1_000_000
	for _, r := range records {
		limit = max(limit, len(r.Key)+len(r.Value)+4096)
	}
	client := b.Client(t, append([]kgo.Opt{
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(len(records) + 1), kgo.ProducerBatchMaxBytes(int32(limit)),
	}, options...)...)
	defer client.Close()

	ctx, results := patient(t), make(chan error, len(records))
	for _, r := range records {
		out := &kgo.Record{Topic: r.Topic, Partition: r.Partition, Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			out.Headers = append(out.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
		}
		client.Produce(ctx, out, func(_ *kgo.Record, err error) { results <- err })
	}
	suite.Must(t, client.Flush(ctx))
	for range records {
		suite.Must(t, <-results)
	}
}

// EndOffsets returns the high watermark of each of a topic's partitions, or
// nothing if there is no such topic.
func (b *Broker) EndOffsets(t testing.TB, topic string) map[int32]int64 {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	ends := map[int32]int64{}
	suite.Eventually(t, "the leaders of "+topic, func() bool {
		listed, err := kadm.NewClient(client).ListEndOffsets(patient(t), topic)
		if err == nil {
			err = listed.Error()
		}
		switch {
		case err == nil:
			listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
		case errors.Is(err, kerr.UnknownTopicOrPartition):
		case kerr.IsRetriable(err):
			return false
		default:
			t.Fatal(err)
		}
		return true
	})
	return ends
}

// Written returns the sum of the topics' end offsets.
func (b *Broker) Written(t testing.TB, topics ...string) (n int) {
	t.Helper()
	for _, topic := range topics {
		for _, end := range b.EndOffsets(t, topic) {
			n += int(end)
		}
	}
	return n
}

// Committed returns a group's offsets, by partition of one topic.
func (b *Broker) Committed(t testing.TB, group, topic string) map[int32]int64 {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	var fetched kadm.OffsetResponses
	var err error
	suite.Eventually(t, "the group's coordinator", func() bool {
		fetched, err = kadm.NewClient(client).FetchOffsets(patient(t), group)
		return !kerr.IsRetriable(err)
	})
	if !errors.Is(err, kerr.GroupIDNotFound) {
		suite.Must(t, errors.Join(err, fetched.Error()))
	}
	offsets := map[int32]int64{}
	for partition, o := range fetched[topic] {
		offsets[partition] = o.At
	}
	return offsets
}

// Consume reads topics up to their high watermarks, aborted records included.
func (b *Broker) Consume(t testing.TB, topics ...string) []Record {
	t.Helper()
	var records []Record
	for _, topic := range topics {
		b.consume(t, topic, kgo.ReadUncommitted(), func(r Record) { records = append(records, r) })
	}
	return records
}

// EachCommitted visits a topic's committed records up to its high watermarks,
// waiting for open transactions to end.
func (b *Broker) EachCommitted(t testing.TB, topic string, visit func(Record)) {
	t.Helper()
	b.consume(t, topic, kgo.ReadCommitted(), visit)
}

func (b *Broker) consume(t testing.TB, topic string, isolation kgo.IsolationLevel, visit func(Record)) {
	t.Helper()
	ends := b.EndOffsets(t, topic)
	maps.DeleteFunc(ends, func(_ int32, end int64) bool { return end == 0 })
	client := b.Client(t, kgo.ConsumeTopics(topic), kgo.KeepControlRecords(), kgo.FetchIsolationLevel(isolation))
	defer client.Close()
	for ctx := patient(t); len(ends) > 0; {
		fetches := client.PollFetches(ctx)
		suite.Must(t, fetches.Err())
		for _, in := range fetches.Records() {
			end, reading := ends[in.Partition]
			if in.Offset+1 >= end {
				delete(ends, in.Partition)
			}
			if reading && !in.Attrs.IsControl() {
				visit(fromFranz(topic, in))
			}
		}
	}
}

func fromFranz(topic string, in *kgo.Record) Record {
	r := Record{Topic: topic, Partition: in.Partition, Offset: in.Offset, Timestamp: millis(in.Timestamp), Key: in.Key, Value: in.Value}
	for _, h := range in.Headers {
		r.Headers = append(r.Headers, Header{h.Key, h.Value})
	}
	return r
}

// millis gives -1 for the zero time, which Go's clients give a record of magic 0.
func millis(at time.Time) int64 { return max(at.UnixMilli(), -1) }

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), suite.Patience)
	t.Cleanup(cancel)
	return ctx
}
