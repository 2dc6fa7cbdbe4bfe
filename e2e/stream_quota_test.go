package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
)

// A broker lets ten seconds' worth of a quota through at once. Each stream has a backlog of
// minutes, and must go on committing after that. They run side by side, as they mostly wait.
func TestStreamUnderAQuota(t *testing.T) {
	t.Parallel()
	const rate, recordBytes, each = 50_000, 1000, 4000
	const burst = 10 * rate
	p := newPipe(t, 2)
	var records [2][]kafka.Record
	for partition := range int32(len(records)) {
		records[partition] = edited(orders(p.from, partition, 0, each), func(r *kafka.Record) { r.Value = bytes.Repeat([]byte{'x'}, recordBytes) })
		p.broker.Produce(t, records[partition], kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10))
	}
	cases := []struct {
		quota       string
		exactlyOnce bool
		name        string
		running     *kmend.Process
	}{{quota: "producer_byte_rate", exactlyOnce: true}, {quota: "producer_byte_rate"}, {quota: "consumer_byte_rate", exactlyOnce: true}}
	for i := range cases {
		c := &cases[i]
		c.name = kafka.Name("limited")
		p.broker.SetQuota(t, c.name, c.quota, rate)
		c.running = kmend.Start(t, p.stream("--name", c.name, "--to", c.name, "--property", "consumer.override.client.id="+c.name,
			fmt.Sprint("--exactly-once=", c.exactlyOnce))...)
	}
	for _, c := range cases {
		committed := func() map[int32]int64 { return p.broker.Committed(t, "kmend-"+c.name, p.from) }
		c.running.Await("commits under "+c.quota, func() bool {
			at := committed()
			return (at[0]+at[1])*recordBytes > burst*5/4 && strings.Contains(c.running.Stderr(), "a quota holds kmend back")
		})
		c.running.Signal(syscall.SIGTERM)
		run := c.running.Finish(0)
		run.Says(c.quota, "client_id="+c.name)
		run.Hides("reads some records again")

		var got, want []kafka.Record
		p.broker.EachCommitted(t, c.name, func(r kafka.Record) { got = append(got, r) })
		for partition, offset := range committed() {
			want = append(want, records[partition][:offset]...)
		}
		if len(want) == 2*each {
			t.Errorf("%s held nothing back", c.quota)
		}
		kafka.Same(t, "the output under "+c.quota, renumbered(got), edited(want, func(r *kafka.Record) { r.Topic = c.name }))
	}
}
