package bench

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// The latency that kmend adds is how much later a consumer gets a record from the output than another gets it from the input.
func BenchmarkStreamLatency(b *testing.B) {
	broker := startBroker(b)
	for _, mode := range []struct {
		name, flag string
		goal       goal
	}{{"at least once", "--exactly-once=false", under(10)}, {"exactly once", "--exactly-once", under(0)}} {
		added := addedLatencies(b, broker, mode.flag)
		report(b, figure{work: "Latency added at 1,000 records a second, " + mode.name, unit: "median ms", ours: added[len(added)/2]})
		report(b, figure{work: "Latency added at 1,000 records a second, " + mode.name, unit: "p99 ms", ours: added[len(added)*99/100], goal: mode.goal})
	}
}

// addedLatencies returns them sorted, in milliseconds.
func addedLatencies(b *testing.B, broker *kafka.Broker, flag string) (added []float64) {
	const partitions, warm, total = 4, 40_000, 52_000
	// The first records come faster, as they only make the broker compile its paths.
	// A second at the measured rate then lets any backlog drain.
	const rushed = warm - 1000
	due := func(n int) time.Duration {
		return time.Duration(min(n, rushed))*time.Millisecond/5 + time.Duration(max(0, n-rushed))*time.Millisecond
	}
	from, to := kafka.Name("in"), kafka.Name("out")
	broker.CreateTopic(b, from, partitions, nil)
	broker.CreateTopic(b, to, partitions, nil)
	p := kmend.Start(b, "stream", "--bootstrap-server", broker.Addr, "--from", from, "--to", to, "--updater", "strip-null", flag)

	ctx, cancel := context.WithTimeout(b.Context(), suite.Patience)
	defer cancel()
	arrivals := func(topic string, mend func(row) row) <-chan []time.Time {
		client := broker.Client(b, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		done := make(chan []time.Time, 1)
		go func() {
			defer client.Close()
			times, seen := make([]time.Time, total), [partitions]int{}
			for left := total; left > 0 && ctx.Err() == nil; {
				fetched, now := client.PollFetches(ctx).Records(), time.Now()
				for _, r := range fetched {
					n := seen[r.Partition]*partitions + int(r.Partition)
					if n >= total || !slices.Equal(r.Value, mend(newRow(n, 100)).json()) {
						b.Errorf("%s-%d has a wrong record at offset %d", topic, r.Partition, r.Offset)
						cancel()
						break
					}
					times[n], seen[r.Partition], left = now, seen[r.Partition]+1, left-1
				}
			}
			done <- times
		}()
		return done
	}
	direct, mended := arrivals(from, row.asItIs), arrivals(to, row.cleaned)

	producer := broker.Client(b, kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer producer.Close()
	for n, began := 0, time.Now(); n < total && ctx.Err() == nil; n++ {
		time.Sleep(time.Until(began.Add(due(n))))
		producer.Produce(ctx, &kgo.Record{Topic: from, Partition: int32(n % partitions), Value: newRow(n, 100).json()}, nil)
	}
	before, after := <-direct, <-mended
	suite.Must(b, ctx.Err())
	p.Signal(syscall.SIGTERM)
	p.Finish(0)
	discard(b, broker, from)
	discard(b, broker, to)

	for n := warm; n < total; n++ {
		added = append(added, after[n].Sub(before[n]).Seconds()*1000)
	}
	slices.Sort(added)
	return added
}
