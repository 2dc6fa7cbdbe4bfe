package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

func emptyJSON(r *kafka.Record) {
	if len(r.Value) >= 2 {
		r.Value = []byte("{" + strings.Repeat(" ", len(r.Value)-2) + "}")
	}
}

// The steps share one broker and build on each other.
func TestRewriteEveryCodecAndRestart(t *testing.T) {
	suite.Need(t, "java", "javac", "kcat")
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)

	const perPartition, perBatch = 300, 25
	var topics []string
	var batches []kafka.Batch
	var produced []kafka.Record
	for _, codec := range kafka.Codecs {
		topic := "orders-" + codec
		topics = append(topics, topic)
		// Records are a minute apart, so a segment holds about a hundred.
		broker.CreateTopic(t, topic, 3, map[string]string{"segment.ms": "6000000", "index.interval.bytes": "256"})
		for partition := range int32(3) {
			records := orders(topic, partition, 0, perPartition)
			produced = append(produced, records...)
			for batch := range slices.Chunk(records, perBatch) {
				batches = append(batches, kafka.Batch{Codec: codec, Records: batch})
			}
		}
	}
	topics = append(topics, "orders")
	broker.CreateTopic(t, "orders", 2, nil)
	for partition := range int32(2) {
		records := orders("orders", partition, 0, perBatch)
		produced, batches = append(produced, records...), append(batches, kafka.Batch{Codec: "lz4", Records: records})
	}
	codecTopics := topics[:len(kafka.Codecs)]
	broker.JavaProduce(t, batches)

	serves := func(when string, want []kafka.Record) {
		t.Helper()
		got, err := broker.JavaConsume(t, topics...)
		suite.Must(t, err)
		kafka.Same(t, "the Java consumer, "+when, got, want)
		got, err = broker.KcatConsume(t, topics...)
		suite.Must(t, err)
		kafka.Same(t, "kcat, "+when, got, want)
	}

	t.Log("a running broker is refused")
	refused := kmend.Run(t, 5, "rewrite", "--data-dir", broker.LogDir, "--topic", topics[0], "--updater", "destroy")
	refused.Says("broker", broker.LogDir)
	serves("after the refusal", produced)

	t.Log("rewrite, with the broker stopped")
	broker.Stop(t)
	giveAway(t, broker.LogDir)
	stored, err := kafka.Dump(t, broker.LogDir)
	suite.Must(t, err)
	for _, s := range stored {
		if s.Topic != "orders" && s.Topic != "orders-"+s.Codec {
			t.Fatalf("the producer wrote %s with %s", s.File, s.Codec)
		}
	}
	files := kafka.Snapshot(t, broker.LogDir)

	// The command line of kafka-record-updater, which has no verb, works as it is.
	kmend.Run(t, 0, "--data-dir", broker.LogDir, "--topic", "orders", "--partition", "0",
		"--offset-min", "10", "--offset-max", "20", "--updater-class", "destroy")
	want := edited(produced, within("orders", 0, 10, 20, destroy))

	rewrite := func(e edit, args ...string) {
		t.Helper()
		next := edited(want, e)
		sum := kmend.Run(t, 0, append([]string{"rewrite", "--json", "--data-dir", broker.LogDir}, args...)...).Summary()
		if n := differing(want, next); sum.Changed != n || sum.Left != 0 {
			t.Errorf("%v: changed %d and left %d, want %d and 0", args, sum.Changed, sum.Left, n)
		}
		want = next
	}
	for _, topic := range codecTopics {
		// Part of one batch; several segments, the active one among them; a whole partition.
		rewrite(within(topic, 0, 10, 20, destroy),
			"--topic", topic, "--partition", "0", "--offset-min", "10", "--offset-max", "20", "--updater", "destroy")
		rewrite(within(topic, 1, 90, perPartition, emptyJSON),
			"--topic", topic, "--partition", "1", "--offset-min", "90", "--updater", "empty-json")
		rewrite(within(topic, 2, 0, perPartition, destroyValue),
			"--topic", topic, "--partition", "2", "--updater", "destroy-value")
	}
	if changed := changedFiles(t, broker.LogDir, files); len(changed) <= 3*len(topics) {
		t.Errorf("the edits should span several segments of a partition, but touched only %v", changed)
	}
	kafka.Same(t, "the segments", readBack(t, broker.LogDir, stored), want)

	t.Log("a clean restart")
	broker.Start(t)
	serves("after a clean restart", want)

	t.Log("a restart that checks every batch")
	broker.Stop(t)
	broker.StartWithRecovery(t)
	for _, topic := range codecTopics {
		recovered := func(line string) bool {
			return strings.Contains(line, "partition="+topic+"-0") && strings.Contains(line, "Recovering unflushed segment 0.")
		}
		if !slices.ContainsFunc(strings.Split(broker.Log(), "\n"), recovered) {
			t.Errorf("the broker did not check the first segment of %s-0", topic)
		}
		more := orders(topic, 1, perPartition, perPartition+5)
		broker.Produce(t, more)
		want = append(want, more...)
	}
	serves("after recovery and an append", want)

	t.Log("the three readers do notice an edit that leaves the CRC alone")
	spoil(t, filepath.Join(broker.LogDir, "orders-none-0", "00000000000000000000.log"), "São Paulo")
	_, dumpErr := kafka.Dump(t, broker.LogDir)
	_, javaErr := broker.JavaConsume(t, "orders-none")
	_, kcatErr := broker.KcatConsume(t, "orders-none")
	for _, err := range []error{dumpErr, javaErr, kcatErr} {
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "crc") {
			t.Errorf("want a CRC error, got %v", err)
		}
	}
}

// giveAway gives the files a mode, and as root an owner, that a replaced file
// would not get by chance.
func giveAway(t *testing.T, dir string) {
	t.Helper()
	suite.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && os.Geteuid() == 0 {
			err = os.Chown(path, 4242, 4343)
		}
		if err == nil && !entry.IsDir() {
			err = os.Chmod(path, 0o660)
		}
		return err
	}))
}

// spoil overwrites the first byte of the first occurrence of text in a file.
func spoil(t *testing.T, path, text string) {
	t.Helper()
	content, err := os.ReadFile(path)
	suite.Must(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	suite.Must(t, err)
	defer f.Close()
	_, err = f.WriteAt([]byte("~"), int64(bytes.Index(content, []byte(text))))
	suite.Must(t, err)
}

// Transactions, compaction gaps and five clients' batches survive a rewrite.
func TestBrokerRecoversRewrittenFixture(t *testing.T) {
	suite.Need(t, "java", "javac")
	topics := []string{"payments-txn", "users-compacted", "mixed-clients", "append-time", "trimmed"}
	// Without its cleaner, the broker changes nothing between the two readings.
	broker := kafka.New(t, kafka.Options{Fixture: fixture, Settings: map[string]string{"log.cleaner.enable": "false"}})
	broker.Start(t)
	before, err := broker.JavaConsume(t, topics...)
	suite.Must(t, err)
	broker.Stop(t)

	kmend.Run(t, 0, append(topicFlags(topics), "--data-dir", broker.LogDir, "--updater", "destroy-value")...)

	broker.StartWithRecovery(t)
	after, err := broker.JavaConsume(t, topics...)
	suite.Must(t, err)
	kafka.Same(t, "the committed records", after, edited(before, destroyValue))
}

func topicFlags(topics []string) (flags []string) {
	for _, topic := range topics {
		flags = append(flags, "--topic", topic)
	}
	return flags
}
