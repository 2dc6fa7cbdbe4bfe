package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// promptWatermarks is the setting that, made small, spares live rewrites a wait of five seconds.
const promptWatermarks = "replica.high.watermark.checkpoint.interval.ms"

// keepProducing appends numbered records to a topic's partitions, with acks=all.
// Every tenth ends with the tails. stop returns them all, with their offsets.
func keepProducing(t *testing.T, broker *kafka.Broker, topic string, partitions int32, tails ...string) (stop func() []kafka.Record) {
	client := broker.Client(t, kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1), kgo.RecordDeliveryTimeout(suite.Patience))
	var records []kafka.Record
	var running sync.WaitGroup
	stopping := make(chan struct{})
	running.Go(func() {
		for n := int32(0); ; n++ {
			r := &kgo.Record{Topic: topic, Partition: n % partitions, Key: fmt.Append(nil, "appended-", n), Value: fmt.Appendf(nil, "record %d", n)}
			for i := 0; n%10 == 0 && i < len(tails); i++ {
				r.Value = append(r.Value, " "+tails[i]...)
			}
			if err := client.ProduceSync(t.Context(), r).FirstErr(); err != nil {
				if t.Context().Err() == nil {
					t.Error(err)
				}
				return
			}
			records = append(records, kafka.Record{
				Topic: topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value,
			})
			select {
			case <-stopping:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	t.Cleanup(func() {
		client.Close()
		running.Wait()
	})
	return func() []kafka.Record {
		close(stopping)
		running.Wait()
		return records
	}
}
