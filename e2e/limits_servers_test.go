package e2e

// The limits of what servers send. The brokers are fakes, since a real one would not take such batches.

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/suite"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// fakeBroker has the empty topics "in" and "out".
func fakeBroker(t *testing.T) (fake *kfake.Cluster, addr string) {
	fake = kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out"))
	t.Cleanup(fake.Close)
	return fake, fake.ListenAddrs()[0]
}

func beyondAnswers(t *testing.T) map[string]beyond {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, endless(' ')) // until kmend hangs up
	}))
	t.Cleanup(server.Close)
	_, broker := fakeBroker(t)
	registry := func(input string, properties ...string) beyond {
		args := []string{"plugin", "try", "--updater", "erase"}
		for _, property := range properties {
			args = append(args, "--property", "value.converter"+property)
		}
		return beyond{args, strings.NewReader(input), 1, "limit of 64 MiB"}
	}
	ofGlue := fmt.Sprintf(`{"value":{"base64":"%s"}}`, base64.StdEncoding.EncodeToString([]byte("\x03\x00sixteen bytes id\x00")))
	return map[string]beyond{
		"Confluent's answer": registry(framedLine(1, "a"), "=io.confluent.connect.avro.AvroConverter", ".schema.registry.url="+server.URL),
		"Apicurio's answer": registry(framedLine(1, "a"), "=io.apicurio.registry.utils.converter.AvroConverter",
			".apicurio.registry.url="+server.URL+"/apis/registry/v3"),
		"Glue's answer": registry(ofGlue, "=com.amazonaws.services.schemaregistry.kafkaconnect.AWSKafkaAvroConverter", ".region=eu-west-1", ".endpoint="+server.URL),
		"Connect's answer": {
			[]string{"stream", "--bootstrap-server", broker, "--connect", server.URL, "--for-sink", "s", "--to", "out", "--updater", "strip-null"}, nil, 1, "limit of 16 MiB",
		},
	}
}

func TestLimitsOfKerberos(t *testing.T) {
	t.Parallel()
	_, broker := fakeBroker(t)
	sound := "[libdefaults]\ndefault_realm = A\n[realms]\nA = {\nkdc = " + broker + "\n}\n"
	client := writeFile(t, "client.properties", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka\n"+
		`sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true keyTab="/dev/zero" principal="p@A";`)
	for name, c := range map[string]struct{ profile, says string }{
		"krb5.conf": {sound + "include " + sparse(t, writeFile(t, "large", ""), 16<<20+1), "/large cannot be read (it is larger than the limit of 16 MiB"},
		"includes":  {strings.Repeat("include "+writeFile(t, "part", sound)+"\n", 201), "more than 200 files"},
		"keytab":    {sound, "limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"scan", "--bootstrap-server", broker, "--command-config", client, "--topic", "in", "--regex", "secret"}
			beyond{args, nil, 2, c.says}.run(t, "KRB5_CONFIG="+writeFile(t, "krb5.conf", c.profile))
		})
	}
}

// serving starts a broker whose topic "in" has a sound record, and then this batch at offset 1.
func serving(t *testing.T, second []byte) (addr string, admin *kadm.Client) {
	fake, addr := fakeBroker(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	suite.Must(t, err)
	t.Cleanup(client.Close)
	// A log ends behind the last offset of its last batch.
	const lastOffsetDeltaAt, latest = 23, -1
	end := 2 + int64(binary.BigEndian.Uint32(second[lastOffsetDeltaAt:]))
	fake.ControlKey(kmsg.ListOffsets.Int16(), func(received kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		topic := received.(*kmsg.ListOffsetsRequest).Topics[0]
		answer := kmsg.NewListOffsetsResponseTopicPartition()
		answer.Offset = end
		response := received.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: topic.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{answer}}}
		return response, nil, topic.Topic == "in" && topic.Partitions[0].Timestamp == latest
	})
	log := [][]byte{batchWith(0, []byte(`{"a":1}`)), second}
	fake.ControlKey(kmsg.Fetch.Int16(), func(received kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		topic := received.(*kmsg.FetchRequest).Topics[0]
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.HighWatermark, answer.LastStableOffset = end, end
		if offset := topic.Partitions[0].FetchOffset; offset < end {
			answer.RecordBatches = log[min(offset, 1)]
		}
		response := received.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, true
	})
	return addr, kadm.NewClient(client)
}

// A stream delivers and commits the record before the one that is beyond a limit, and no more.
func TestLimitsOfAStream(t *testing.T) {
	t.Parallel()
	oversized, bomb := make([]byte, 129<<20+1), zstdBatch(t, 1, 1, io.LimitReader(endless(0), 128<<20+1))
	inflate := []string{"--updater", "edit", "--set", `do=headers.h = repeat("a", offset * 96 * 1024 * 1024)`}
	for name, c := range map[string]struct {
		batch []byte
		says  string
		flags []string
		// scanSays is set if a scan of the broker meets the limit too.
		scanSays string
	}{
		"broker's answer":   {oversized, "limit of 128 MiB", nil, "limit of 129 MiB"},
		"fetched bomb":      {bomb, "limit of 128 MiB", nil, "limit of 128 MiB"},
		"fetched records":   {batchOfTooManyRecords(t, 1), "more than 1048576 records", nil, "more than 1048576 records"},
		"fetched headers":   {batchOfTooManyHeaders(t, 1), "or headers", nil, "or headers"},
		"streamed bomb":     {batchWith(1, packedBeyond()["bomb"].value), "beyond 64 MiB", []string{"--regex", "secret"}, "beyond 64 MiB"},
		"written record":    {batchWith(1, nil), "at most 96 MiB", inflate, ""},
		"written timestamp": {testlog.Batch(wire.Record{Offset: 1, Timestamp: 9_300_000_000_000}), "2262", nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			addr, admin := serving(t, c.batch)
			args := []string{"stream", "--bootstrap-server", addr, "--group", "g", "--from", "in", "--to", "out", "--until-end"}
			beyond{append(args, c.flags...), nil, 1, c.says}.run(t)

			ends, err := admin.ListEndOffsets(t.Context(), "out")
			suite.Must(t, err)
			committed, err := admin.FetchOffsets(t.Context(), "g")
			suite.Must(t, err)
			if written, next := ends["out"][0].Offset, committed["in"][0].At; written != 1 || next != 1 {
				t.Errorf("%d records are written, and the group is at offset %d", written, next)
			}
			if c.scanSays != "" {
				beyond{[]string{"scan", "--bootstrap-server", addr, "--topic", "in", "--regex", "secret"}, nil, 4, c.scanSays}.run(t)
			}
		})
	}
}
