package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// pipe is a fresh source topic, with the names of its output and of kmend's group.
type pipe struct {
	broker          *kafka.Broker
	from, to, group string
}

func newPipe(t *testing.T, partitions int32) pipe {
	t.Helper()
	from := kafka.Name("orders")
	p := pipe{kafka.Shared(t), from, "clean." + from, "kmend-" + from}
	p.broker.CreateTopic(t, from, partitions, nil)
	return p
}

func (p pipe) stream(args ...string) []string {
	return append([]string{"stream", "--bootstrap-server", p.broker.Addr, "--name", p.from, "--from", p.from, "--to", p.to}, args...)
}

// holds checks the output, and that the group has committed the whole source.
func (p pipe) holds(t *testing.T, want []kafka.Record) {
	t.Helper()
	kafka.Same(t, "the output", p.broker.Consume(t, p.to), edited(want, toClean))
	if got, ends := p.broker.Committed(t, p.group, p.from), p.broker.EndOffsets(t, p.from); !maps.Equal(got, ends) {
		t.Errorf("committed %v, want %v", got, ends)
	}
}

func toClean(r *kafka.Record) { r.Topic = "clean." + r.Topic }

// quickTakeover lets a restarted kmend replace a killed one after 6 seconds.
var quickTakeover = []string{
	"--property", "consumer.override.session.timeout.ms=6000", "--property", "consumer.override.heartbeat.interval.ms=1000",
}

// withNULs invents records for the example's connector file, and what it must
// make of them: only the two fields that it names for the topic lose their NULs.
func withNULs(topic string, partition int32, from, to int64) (dirty, clean []kafka.Record) {
	const (
		nuls     = `"\u0000a\u0000\u0000é\n"`
		stripped = `"aé\n"`
		object   = `{"fieldB": %[1]s, "fieldC":%[1]s,"fieldE":%[2]s,"fieldF":%[2]s,"other":"\u0000","n":%[3]d,"price":1.10}`
	)
	dirty = orders(topic, partition, from, to)
	clean = edited(dirty, toClean)
	for i, r := range dirty {
		if r.Offset%5 != 0 {
			continue
		}
		dirty[i].Value = fmt.Appendf(nil, object, nuls, nuls, r.Offset)
		if topic == "topicA" {
			clean[i].Value = fmt.Appendf(nil, object, stripped, nuls, r.Offset)
		} else {
			clean[i].Value = fmt.Appendf(nil, object, nuls, stripped, r.Offset)
		}
	}
	return dirty, clean
}

// The steps share the topics that the file names, and build on each other.
func TestStreamConnectorFile(t *testing.T) {
	suite.Need(t, "java", "javac", "kcat")
	t.Parallel()
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)
	const partitions = 3
	sources, outputs := []string{"topicA", "topicD"}, []string{"clean.topicA", "clean.topicD"}
	for _, topic := range sources {
		broker.CreateTopic(t, topic, partitions, nil)
	}
	args := []string{"stream", suite.Root(t, "examples", "strip-null.json"),
		"--bootstrap-server", broker.Addr, "--from", "topicA,topicD", "--to", "clean.${topic}"}

	var want []kafka.Record
	var end int64
	produce := func(n int64) {
		var records []kafka.Record
		for _, topic := range sources {
			for partition := range int32(partitions) {
				dirty, clean := withNULs(topic, partition, end, end+n)
				records, want = append(records, dirty...), append(want, clean...)
			}
		}
		broker.Produce(t, records)
		end += n
	}

	t.Log("the file cleans both topics")
	produce(100)
	sum := kmend.Run(t, 0, append(args, "--until-end", "--json")...).Summary()
	if sum.Read != 600 || sum.Written != 600 || sum.Changed != 120 || sum.Dropped != 0 || sum.Failed != 0 {
		t.Errorf("want 600 records read and written, and 120 changed; got %+v", sum)
	}
	got, err := broker.JavaConsume(t, outputs...)
	suite.Must(t, err)
	kafka.Same(t, "the Java consumer", got, want)
	got, err = broker.KcatConsume(t, outputs...)
	suite.Must(t, err)
	kafka.Same(t, "kcat", got, want)

	t.Log("SIGKILL while a plugin holds records that were read but not written")
	args = slices.Clip(append(args, quickTakeover...))
	produce(3000)
	mark := filepath.Join(t.TempDir(), "mark")
	p := kmend.Start(t, append(args, "--updater", "saboteur", "--plugin-timeout", "10m",
		"--set", "mask=false", "--set", "at=3000", "--set", "fault=hang", "--set", "mark="+mark)...)
	p.Await("the plugin to hang", func() bool { return exists(mark) })
	p.Signal(syscall.SIGKILL)
	p.Finish(kmend.Killed)
	written := broker.Written(t, outputs...)
	if written >= len(want) {
		t.Fatalf("the kill came too late: %d of %d records were written", written, len(want))
	}

	t.Log("SIGKILL at full speed")
	produce(20_000)
	p = kmend.Start(t, args...)
	p.Await("more output", func() bool { return broker.Written(t, outputs...) > written })
	p.Signal(syscall.SIGKILL)
	p.Finish(kmend.Killed)
	t.Logf("killed with %d of %d records written", broker.Written(t, outputs...), len(want))

	t.Log("a restart delivers the rest")
	produce(100)
	kmend.Run(t, 0, append(args, "--until-end")...)
	atLeastOnce(t, broker.Consume(t, outputs...), want)
}

// atLeastOnce checks that each partition got its records in order and without a
// gap. It may go back and repeat some. A record's timestamp tells its source offset.
func atLeastOnce(t *testing.T, got, want []kafka.Record) {
	t.Helper()
	place := func(r kafka.Record) string { return fmt.Sprint(r.Topic, "-", r.Partition) }
	expected, next, reached := map[string][]kafka.Record{}, map[string]int64{}, map[string]int64{}
	for _, r := range want {
		expected[place(r)] = append(expected[place(r)], r)
	}
	for _, r := range got {
		at := place(r)
		r.Offset = (r.Timestamp - epoch) / 60_000
		if r.Offset > reached[at] {
			t.Fatalf("%s: source offset %d came before %d", at, r.Offset, reached[at])
		}
		if r.Offset < 0 || r.Offset >= int64(len(expected[at])) || !r.Equal(expected[at][r.Offset]) {
			t.Fatalf("unexpected record %v", r)
		}
		next[at] = r.Offset + 1
		reached[at] = max(reached[at], next[at])
	}
	for at, records := range expected {
		if next[at] != int64(len(records)) {
			t.Errorf("%s ends at source offset %d, want %d", at, next[at], len(records))
		}
	}
}

func TestStreamStopsCleanlyOnSIGTERM(t *testing.T) {
	t.Parallel()
	pipe := newPipe(t, 2)
	want := append(orders(pipe.from, 0, 0, 50), orders(pipe.from, 1, 0, 50)...)
	pipe.broker.Produce(t, want)
	p := kmend.Start(t, pipe.stream("--updater", "destroy-value", "--json")...)
	p.Await("the first records", func() bool { return pipe.broker.Written(t, pipe.to) == 100 })

	// The signal comes while kmend works on these.
	more := append(orders(pipe.from, 0, 50, 30_000), orders(pipe.from, 1, 50, 30_000)...)
	p.Signal(syscall.SIGSTOP)
	pipe.broker.Produce(t, more)
	p.Signal(syscall.SIGCONT)
	p.Await("later records", func() bool { return pipe.broker.Written(t, pipe.to) > 100 })
	p.Signal(syscall.SIGTERM)
	sum := p.Finish(0).Summary()

	committed, written := pipe.broker.Committed(t, pipe.group, pipe.from), pipe.broker.EndOffsets(t, pipe.to)
	if !maps.Equal(committed, written) || sum.Written != pipe.broker.Written(t, pipe.to) {
		t.Errorf("committed %v and reported %d records, but wrote %v", committed, sum.Written, written)
	}
	kmend.Run(t, 0, pipe.stream("--updater", "destroy-value", "--until-end")...)
	pipe.holds(t, edited(append(want, more...), destroyValue)) // none doubled
}

func TestStreamEveryCodec(t *testing.T) {
	for name, codec := range map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pipe := newPipe(t, 1)
			records := orders(pipe.from, 0, 0, 100)
			records[3].Value, records[4].Timestamp = []byte{0, 0xff, 0xfe}, epoch-1 // not text; out of order
			pipe.broker.Produce(t, records, kgo.ProducerBatchCompression(codec))

			kmend.Run(t, 0, pipe.stream("--updater", "destroy-headers", "--until-end")...)

			pipe.holds(t, edited(records, destroyHeaders))
		})
	}
}

func TestStreamUntilEnd(t *testing.T) {
	t.Parallel()
	pipe := newPipe(t, 2) // partition 1 stays empty
	run := func(want int) {
		t.Helper()
		r := kmend.Run(t, 0, pipe.stream("--updater", "strip-null", "--until-end", "--json")...)
		if sum := r.Summary(); sum.Read != want || sum.Written != want || sum.Changed != 0 {
			t.Errorf("want %d records read and written\n%v", want, r)
		}
	}
	run(0)

	// The end offset then lies past an aborted transaction and two markers,
	// none of which a consumer is given.
	client := pipe.broker.Client(t, kgo.TransactionalID(pipe.from))
	defer client.Close()
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		suite.Must(t, client.BeginTransaction())
		record := &kgo.Record{Topic: pipe.from, Value: fmt.Appendf(nil, `{"committed":%v}`, outcome)}
		suite.Must(t, client.ProduceSync(t.Context(), record).FirstErr())
		suite.Must(t, client.EndTransaction(t.Context(), outcome))
	}
	suite.Eventually(t, "the markers", func() bool { return pipe.broker.Written(t, pipe.from) == 4 })
	run(1)
	run(0)
	if got := pipe.broker.Consume(t, pipe.to); len(got) != 1 || !strings.Contains(string(got[0].Value), "true") {
		t.Errorf("want only the committed record, got %v", got)
	}
}
