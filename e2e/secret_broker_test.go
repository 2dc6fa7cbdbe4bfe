package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// The steps share two brokers and build on each other.
func TestBrokersServeScrubbedFixtures(t *testing.T) {
	suite.Need(t, "java", "javac", "kcat")
	cluster := kafka.NewCluster(t, 2, kafka.Options{Fixture: fixture, Settings: map[string]string{"log.cleaner.backoff.ms": "100"}})
	first, second := cluster[0], cluster[1]
	leak := secretFile(t, leaked)
	scrub := func(dir, name string) []kafka.Stored {
		kmend.Run(t, 0, "rewrite", "--data-dir", dir, "--secret-file", leak, "--allow-key-change")
		return exposed(editedOnDisk(kafka.FixtureRecords(t, name), maskLeak))
	}
	want := scrub(first.LogDir, fixture)
	if payments := ofTopics(want, "payments-txn"); len(committedOnly(payments)) >= len(uncommittedToo(payments)) {
		t.Fatal("the fixture has no aborted or open transaction")
	}
	first.Start(t)

	t.Log("the broker takes over segments of magic 0 and 1")
	var legacy []kafka.Stored
	for _, name := range []string{"kafka-0.10", "kafka-2.8"} {
		dir := kafka.Fixture(t, name)
		records := scrub(dir, name)
		for _, topic := range topicsOf(records) {
			// A new topic's log is loaded from its folder, if that is already there.
			suite.Must(t, os.CopyFS(filepath.Join(first.LogDir, topic+"-0"), os.DirFS(filepath.Join(dir, topic+"-0"))))
			first.CreateTopic(t, topic, 1, nil)
		}
		legacy = append(legacy, records...)
	}
	want = append(want, legacy...)

	t.Log("it serves them all")
	servesEveryClient(t, first, want)
	findsTimes(t, first, want)

	t.Log("a second broker copies them")
	second.Start(t)
	first.Reassign(t, []int32{1, 2}, topicsOf(want)...)
	copied, err := kafka.Dump(t, second.LogDir)
	suite.Must(t, err)
	kafka.Same(t, "the replica's segments", plain(exposed(copied)), plain(want))
	kmend.Run(t, 0, "scan", "--data-dir", second.LogDir, "--secret-file", leak)

	t.Log("the cleaner compacts them")
	compacted := []string{"users-compacted", "orders-none", "orders-gzip", "orders-snappy", "orders-lz4", "orders-zstd", "format-0.10", "magic0-lz4"}
	compacts(t, first, compacted, uncommittedToo(ofTopics(want, compacted...)))

	t.Log("the second broker leads")
	rest := slices.DeleteFunc(topicsOf(want), func(topic string) bool { return slices.Contains(compacted, topic) })
	first.Reassign(t, []int32{2}, rest...)
	servesJava(t, second, ofTopics(want, rest...))
	findsTimes(t, second, ofTopics(want, rest...))
}

// compacts supersedes every third record, so that the cleaner must decode and
// thin out the batches, and waits until just the newest record of each key is left.
func compacts(t *testing.T, broker *kafka.Broker, topics []string, records []kafka.Record) {
	t.Helper()
	broker.AlterTopics(t, map[string]string{"segment.ms": "1000"}, topics...)
	ends, now := kafka.EndsOf(records), time.Now().UnixMilli()
	next := func(like kafka.Record, key []byte, timestamp int64) kafka.Record {
		ends[like.Topic][like.Partition]++
		return kafka.Record{Topic: like.Topic, Partition: like.Partition, Offset: ends[like.Topic][like.Partition],
			Timestamp: timestamp, Key: key, Value: []byte("newer")}
	}
	var newer, rolling []kafka.Record
	for i, r := range records {
		if i%3 == 0 && r.Key != nil {
			newer = append(newer, next(r, r.Key, now))
		}
	}
	for _, r := range newer {
		if !slices.ContainsFunc(rolling, func(o kafka.Record) bool { return samePartition(o, r) }) {
			rolling = append(rolling, next(r, []byte("starts the next segment"), now+60_000))
		}
	}
	broker.Produce(t, newer)
	broker.Produce(t, rolling)
	broker.AlterTopics(t, map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"}, topics...)

	newest := map[string]kafka.Record{}
	for _, r := range slices.Concat(records, newer, rolling) {
		if r.Key != nil {
			newest[fmt.Sprintf("%s %d %s", r.Topic, r.Partition, r.Key)] = r
		}
	}
	var want, got []kafka.Record
	for _, r := range newest {
		want = append(want, r)
	}
	var err error
	suite.Eventually(t, "the cleaner", func() bool {
		got, err = broker.JavaConsume(t, topics...)
		return err == nil && len(got) <= len(want)
	})
	kafka.Same(t, "after compaction", got, want)
}
