package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// replaceLog gives a partition of a stopped broker the segments of another.
func replaceLog(t *testing.T, partition, source string) {
	old, err := filepath.Glob(filepath.Join(partition, "0*"))
	suite.Must(t, err)
	for _, path := range old {
		suite.Must(t, os.Remove(path))
	}
	suite.Must(t, os.CopyFS(partition, os.DirFS(source)))
}

// copiesOf returns what a stream to 'clean.${topic}' makes of records that are in order within each partition.
func copiesOf(records []kafka.Record) []kafka.Record {
	type place struct {
		topic     string
		partition int32
	}
	next := map[place]int64{}
	return edited(records, toClean, func(r *kafka.Record) {
		at := place{r.Topic, r.Partition}
		r.Offset = next[at]
		next[at]++
	})
}

// The logs hold the batches of five clients in five codecs, transactions of each outcome,
// what compaction leaves, append times, a trimmed start, and lz4 in magic 0.
func TestStreamCopiesEveryKindOfBatch(t *testing.T) {
	t.Parallel()
	broker := kafka.New(t, kafka.Options{Fixture: "kafka-4.4", Settings: map[string]string{"log.cleaner.enable": "false"}})
	replaceLog(t, filepath.Join(broker.LogDir, "my.topic-2-0"), filepath.Join(kafka.Fixture(t, "kafka-0.10", "magic0-lz4-0"), "magic0-lz4-0"))
	broker.Start(t)
	inputs := strings.Fields("orders-none orders-gzip orders-snappy orders-lz4 orders-zstd mixed-clients payments-txn users-compacted edge append-time trimmed my.topic-2")

	kmend.Run(t, 0, "stream", "--bootstrap-server", broker.Addr, "--from", strings.Join(inputs, ","), "--to", "clean.${topic}", "--until-end")

	topics := slices.Clone(inputs)
	for _, input := range inputs {
		topics = append(topics, "clean."+input)
	}
	all, err := broker.JavaConsume(t, topics...)
	suite.Must(t, err)
	var read, copied []kafka.Record
	untimed := 0
	for _, r := range all {
		if strings.HasPrefix(r.Topic, "clean.") {
			copied = append(copied, r)
			continue
		}
		read = append(read, r)
		if r.Topic == "my.topic-2" && r.Timestamp == -1 {
			untimed++
		}
	}
	if untimed != 200 {
		t.Errorf("the broker serves %d of the 200 messages of magic 0", untimed)
	}
	kafka.Same(t, "the Java consumer", copied, copiesOf(read))
}

func TestStreamDeliversAsASlowPluginMends(t *testing.T) {
	for name, flags := range map[string][]string{"at least once": nil, "exactly once": {"--exactly-once"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pipe := newPipe(t, 1)
			records := orders(pipe.from, 0, 0, 5000)
			pipe.broker.Produce(t, records)
			committed := func() int { return int(pipe.broker.Committed(t, pipe.group, pipe.from)[0]) }

			p := kmend.Start(t, append(pipe.stream("--updater", "saboteur", "--set", "takes=20", "--json"), flags...)...)
			p.Await("a commit", func() bool { return committed() > 0 })
			before := committed()
			p.Signal(syscall.SIGTERM)
			summary := p.Finish(0).Summary()

			// The plugin takes 100 s for all, and 10 s for 500.
			after := committed()
			if before > 500 || after <= before || summary.Written != after {
				t.Fatalf("%d records were committed before the signal and %d after it, and %d are reported", before, after, summary.Written)
			}
			var got []kafka.Record
			pipe.broker.EachCommitted(t, pipe.to, func(r kafka.Record) { got = append(got, r) })
			kafka.Same(t, "the output", copiesOf(got), copiesOf(edited(records[:after], mask, toClean)))
		})
	}
}
