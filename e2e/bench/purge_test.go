package bench

import (
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
)

// BenchmarkStreamPurge takes both commands from launch to exit, so a replace's checks and scans count.
func BenchmarkStreamPurge(b *testing.B) {
	broker := startBroker(b)
	for _, codec := range []string{"none", "zstd"} {
		in := input{}
		if codec != "none" {
			in.codec = codec
		}
		j := newJob(broker, load(b, broker, in), row.cleaned)
		streaming, replacing := j.kmend(b, stripNull...), j.replace(b, in)
		if codec == "none" {
			replacing() // warms the broker, and has it create its topic of transactions
		}
		r := inTurns(streaming, replacing)
		rate := func(s streamed) float64 { return float64(j.records) / s.cost.wall / 1000 }
		work := "`purge --by replace` with `strip-null`, compression " + codec
		compare(b, work, "kmend stream", perSecond, r[1], r[0], rate, timesAtLeast(0.25, 0.25))
		compare(b, work, "kmend stream", "peak MiB", r[1], r[0], peakMemory, timesAtMost(0, 0))
		report(b, figure{work: work, unit: "peak MiB", ours: median(r[1], peakMemory), goal: under(256)})
		discard(b, broker, j.topic)
	}
}

// replace returns a contender that loads a topic like the job's, and replaces that.
func (j job) replace(b *testing.B, like input) func() streamed {
	return func() streamed {
		topic := load(b, j.broker, like).topic
		launched := time.Now()
		p := kmend.Start(b, append([]string{"purge", "--bootstrap-server", j.broker.Addr, "--topic", topic, "--by", "replace", "--yes"}, stripNull...)...)
		c := watch(p.Process, launched)
		p.Finish(0)
		sums := make([]uint32, j.partitions)
		j.broker.EachCommitted(b, topic, func(r kafka.Record) {
			sums[r.Partition] = crc32.Update(crc32.Update(sums[r.Partition], crc32.IEEETable, r.Key), crc32.IEEETable, r.Value)
		})
		if !slices.Equal(sums, j.want) {
			b.Fatalf("%s has the checksums %x, not %x", topic, sums, j.want)
		}
		discard(b, j.broker, topic)
		return streamed{cost: c}
	}
}
