package kafka

import (
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// Go's clients do not tell when a read_committed consumer has reached the end.
// So the readers in this file stop at given offsets.

// Ends holds the last offset to read, by topic and partition.
type Ends map[string]map[int32]int64

// EndsOf returns the records' highest offsets.
func EndsOf(records []Record) Ends {
	ends := Ends{}
	for _, r := range records {
		if ends[r.Topic] == nil {
			ends[r.Topic] = map[int32]int64{}
		}
		ends[r.Topic][r.Partition] = max(ends[r.Topic][r.Partition], r.Offset)
	}
	return ends
}

// FranzConsume reads committed records with franz-go.
func (b *Broker) FranzConsume(t testing.TB, ends Ends) (records []Record) {
	t.Helper()
	starts, reading := map[string]map[int32]kgo.Offset{}, 0
	for topic, partitions := range ends {
		starts[topic] = map[int32]kgo.Offset{}
		for partition := range partitions {
			starts[topic][partition] = kgo.NewOffset().AtStart()
			reading++
		}
	}
	client := b.Client(t, kgo.ConsumePartitions(starts), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	for ctx := patient(t); reading > 0; {
		fetches := client.PollFetches(ctx)
		suite.Must(t, fetches.Err())
		for _, in := range fetches.Records() {
			records = append(records, fromFranz(in.Topic, in))
			if in.Offset == ends[in.Topic][in.Partition] {
				reading--
			}
		}
	}
	return records
}

// SaramaConsume reads committed records with sarama's own consumer.
func (b *Broker) SaramaConsume(t testing.TB, ends Ends) (records []Record) {
	t.Helper()
	config := sarama.NewConfig()
	config.Consumer.IsolationLevel, config.Consumer.Return.Errors = sarama.ReadCommitted, true
	config.Consumer.MaxWaitTime /= 50
	consumer, err := sarama.NewConsumer([]string{b.Addr}, config)
	suite.Must(t, err)
	defer consumer.Close()

	ctx := patient(t)
	read := func(topic string, partition int32, last int64) {
		from, err := consumer.ConsumePartition(topic, partition, sarama.OffsetOldest)
		suite.Must(t, err)
		defer from.Close()
		for offset := int64(-1); offset < last; {
			select {
			case in := <-from.Messages():
				r := Record{Topic: topic, Partition: partition, Offset: in.Offset, Timestamp: millis(in.Timestamp), Key: in.Key, Value: in.Value}
				for _, h := range in.Headers {
					r.Headers = append(r.Headers, Header{string(h.Key), h.Value})
				}
				records, offset = append(records, r), in.Offset
			case err := <-from.Errors():
				t.Fatalf("sarama: %v", err)
			case <-ctx.Done():
				t.Fatalf("sarama did not get past offset %d of %s-%d", offset, topic, partition)
			}
		}
	}
	for topic, partitions := range ends {
		for partition, last := range partitions {
			read(topic, partition, last)
		}
	}
	return records
}
