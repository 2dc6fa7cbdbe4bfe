package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// This file writes the batches whose fit is measured.

// A fitSource is a producer at one setting. It has a topic of its own.
type fitSource struct {
	client, codec string
	level         int // 0 is the client's default
}

func (s fitSource) topic() string { return fmt.Sprintf("fit-%s-%s-%d", s.client, s.codec, s.level) }

func fitSources() (sources []fitSource) {
	for _, client := range []string{"java", "librdkafka", "sarama", "franz-go"} {
		for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
			sources = append(sources, fitSource{client, codec, 0})
		}
	}
	return append(sources,
		fitSource{"librdkafka", "gzip", 9}, fitSource{"librdkafka", "lz4", 12}, fitSource{"librdkafka", "zstd", 12},
		fitSource{"sarama", "gzip", 9}, fitSource{"sarama", "zstd", 12},
		// The broker compresses with the Java client's classes, at the topic's level.
		fitSource{"broker", "gzip", 9}, fitSource{"broker", "lz4", 17}, fitSource{"broker", "zstd", 9}, fitSource{"broker", "zstd", 19})
}

var eventWords = strings.Fields(`the a of to and in for with on was is not my your order parcel payment card refund
	customer address delivery late early arrived missing broken please thanks call back again today tomorrow
	morning invoice account password changed blocked wrong size colour return label warehouse driver door
	neighbour left signed waiting since Monday Friday twice charged discount code expired cannot find help`)

// repetitive returns text of 300 to 900 KB that compresses to a hundredth or less.
func repetitive(random *rand.Rand, words []string) []string {
	period := []string{strings.Repeat("0", 1+random.IntN(2000))}[:random.IntN(2)]
	line := strings.Join(words[:min(len(words), 8)], " ")
	for i := range 1 << random.IntN(10) {
		period = append(period, fmt.Sprint("step ", i, " ", line))
	}
	return slices.Repeat(period, (330_000+random.IntN(570_000))/len(strings.Join(period, " ")+" "))
}

// event invents a JSON record of some 250 to 1,000 bytes, unless it is large.
// The record that is to be edited has a NUL in its text.
func event(random *rand.Rand, target, large bool) (key, value []byte) {
	word := func() string { return eventWords[random.IntN(len(eventWords))] }
	text := make([]string, 5+random.IntN(130))
	for i := range text {
		text[i] = word()
	}
	if large {
		text = repetitive(random, text)
	}
	if target {
		text[random.IntN(len(text))] += `\u0000`
	}
	id := fmt.Sprintf("%08x-%04x-%012x", random.Uint32(), random.IntN(1<<16), random.Int64N(1<<48))
	at := time.UnixMilli(epoch + random.Int64N(1e9)).UTC().Format(time.RFC3339Nano)
	return []byte(id), fmt.Appendf(nil,
		`{"id":%q,"user":%d,"mail":"%s.%s%d@example.test","at":%q,"text":"%s","token":"%016x%016x","pin":"%08d","total":%.2f}`,
		id, random.IntN(1e6), word(), word(), random.IntN(100), at, strings.Join(text, " "),
		random.Uint64(), random.Uint64(), random.IntN(1e8), 500*random.Float64())
}

// eventBatch invents the records of one batch, one of them to be edited.
func eventBatch(random *rand.Rand, topic string, partition int32, size int) []kafka.Record {
	large := size == oneLarge
	if large {
		size = 1
	}
	records, target := make([]kafka.Record, size), random.IntN(size)
	for i := range records {
		key, value := event(random, i == target, large)
		records[i] = kafka.Record{Topic: topic, Partition: partition, Timestamp: epoch + int64(i), Key: key, Value: value, Headers: []kafka.Header{}}
	}
	return records
}

// produceEvents gives every source's topic a partition for each edit, and each
// partition as many batches of each size as counts says.
func produceEvents(t testing.TB, broker *kafka.Broker, counts map[int]int, seed uint64) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	var forJava []kafka.Batch
	for _, s := range fitSources() {
		var settings map[string]string
		codec := s.codec
		if s.client == "broker" {
			codec = "none"
			settings = map[string]string{"compression.type": s.codec, "compression." + s.codec + ".level": strconv.Itoa(s.level)}
		}
		broker.CreateTopic(t, s.topic(), int32(len(fitEdits)), settings)
		for _, size := range fitSizes {
			var batches [][]kafka.Record
			for partition := range int32(len(fitEdits)) {
				for range counts[size] {
					batches = append(batches, eventBatch(random, s.topic(), partition, size))
				}
			}
			switch {
			case len(batches) == 0:
			case s.client == "librdkafka":
				for partition := range slices.Chunk(batches, counts[size]) {
					produceWithKcat(t, broker, s, partition)
				}
			case s.client == "sarama":
				produceWithSarama(t, broker, s, batches)
			case s.client == "franz-go":
				produceWithFranz(t, broker, s, batches)
			default:
				for _, records := range batches {
					forJava = append(forJava, kafka.Batch{Codec: codec, Records: records})
				}
			}
		}
	}
	broker.JavaProduce(t, forJava)
}

// produceWithKcat takes batches of one size and partition.
func produceWithKcat(t testing.TB, broker *kafka.Broker, s fitSource, batches [][]kafka.Record) {
	t.Helper()
	var lines []byte
	for _, r := range slices.Concat(batches...) {
		lines = fmt.Appendf(lines, "%s\t%s\n", r.Key, r.Value)
	}
	args := []string{"-F", "/dev/null", "-P", "-b", broker.Addr, "-t", s.topic(), "-p", fmt.Sprint(batches[0][0].Partition),
		"-K", "\t", "-z", s.codec, "-X", "linger.ms=60000", "-X", fmt.Sprint("batch.num.messages=", len(batches[0]))}
	if s.level != 0 {
		args = append(args, "-X", fmt.Sprint("compression.level=", s.level))
	}
	cmd := exec.Command("kcat", args...)
	cmd.Stdin = bytes.NewReader(lines)
	_, err := proc.Output(cmd)
	suite.Must(t, err)
}

// produceWithSarama takes batches of one size.
func produceWithSarama(t testing.TB, broker *kafka.Broker, s fitSource, batches [][]kafka.Record) {
	t.Helper()
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Flush.Messages, config.Producer.Flush.Frequency = len(batches[0]), time.Minute
	suite.Must(t, config.Producer.Compression.UnmarshalText([]byte(s.codec)))
	if s.level != 0 {
		config.Producer.CompressionLevel = s.level
	}
	producer, err := sarama.NewSyncProducer([]string{broker.Addr}, config)
	suite.Must(t, err)
	defer producer.Close()
	for _, records := range batches {
		var messages []*sarama.ProducerMessage
		for _, r := range records {
			messages = append(messages, &sarama.ProducerMessage{Topic: r.Topic, Partition: r.Partition,
				Timestamp: time.UnixMilli(r.Timestamp), Key: sarama.ByteEncoder(r.Key), Value: sarama.ByteEncoder(r.Value)})
		}
		suite.Must(t, producer.SendMessages(messages))
	}
}

func produceWithFranz(t testing.TB, broker *kafka.Broker, s fitSource, batches [][]kafka.Record) {
	t.Helper()
	codec := map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[s.codec]
	client := broker.Client(t, kgo.ManualFlushing(), kgo.ProducerBatchCompression(codec))
	defer client.Close()
	for _, records := range batches {
		var first kgo.FirstErrPromise
		for _, r := range records {
			client.Produce(t.Context(), &kgo.Record{Topic: r.Topic, Partition: r.Partition,
				Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}, first.Promise())
		}
		suite.Must(t, client.Flush(t.Context()))
		suite.Must(t, first.Err())
	}
}
