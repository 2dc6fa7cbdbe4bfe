package kafka

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// Codecs names every compression.type.
var Codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// Batch is records that a producer sends together.
type Batch struct {
	Codec   string   `json:"codec"`
	Records []Record `json:"records"`
}

// JavaProduce writes the batches, in order, with Kafka's own producer.
func (b *Broker) JavaProduce(t testing.TB, batches []Batch) {
	t.Helper()
	input, err := json.Marshal(batches)
	suite.Must(t, err)
	cmd := Java(t, "Produce", b.Addr)
	cmd.Stdin = bytes.NewReader(input)
	_, err = proc.Output(cmd)
	suite.Must(t, err)
}

// JavaConsume reads the topics' committed records with Kafka's own consumer,
// checking CRCs.
func (b *Broker) JavaConsume(t testing.TB, topics ...string) ([]Record, error) {
	t.Helper()
	out, err := proc.Output(Java(t, "Consume", append([]string{b.Addr}, topics...)...))
	if err != nil {
		return nil, err
	}
	return decodeLines[Record](strings.NewReader(out))
}

// KcatConsume reads the topics' committed records with librdkafka, checking
// CRCs. It suits text only: kcat's JSON cannot carry bytes that are not UTF-8.
func (b *Broker) KcatConsume(t testing.TB, topics ...string) ([]Record, error) {
	t.Helper()
	suite.Need(t, "kcat")
	type line struct {
		Partition    int32
		Offset, Ts   int64
		Key, Payload *string
		Headers      []*string // name, value, name, value…
	}
	data := func(s *string) []byte {
		if s == nil {
			return nil
		}
		return []byte(*s)
	}

	var records []Record
	for _, topic := range topics {
		// -F keeps the developer's own kcat.conf out of the test.
		out, err := proc.Output(exec.Command("kcat", "-F", "/dev/null", "-C", "-b", b.Addr, "-t", topic,
			"-o", "beginning", "-e", "-q", "-J", "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10"))
		if err != nil {
			return nil, err
		}
		lines, err := decodeLines[line](strings.NewReader(out))
		if err != nil {
			return nil, fmt.Errorf("kcat: %w", err)
		}
		for _, l := range lines {
			r := Record{Topic: topic, Partition: l.Partition, Offset: l.Offset, Timestamp: l.Ts, Key: data(l.Key), Value: data(l.Payload)}
			for i := 0; i+1 < len(l.Headers); i += 2 {
				r.Headers = append(r.Headers, Header{*l.Headers[i], data(l.Headers[i+1])})
			}
			records = append(records, r)
		}
	}
	return records, nil
}
