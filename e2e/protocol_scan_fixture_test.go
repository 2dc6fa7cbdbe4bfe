package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// listed is a match or a dumped record.
type listed struct {
	Type, Topic string
	Partition   int32
	Offset      int64
	// text is its whole line, but for the name of a file.
	text string
}

func (l listed) place() string { return fmt.Sprintf("%s/%d/%d", l.Topic, l.Partition, l.Offset) }

// listedBy returns the matches of a scan with --json, or the records of a dump.
func listedBy(t *testing.T, run kmend.Result) (all []listed) {
	t.Helper()
	for line := range strings.Lines(run.Stdout) {
		var fields map[string]json.RawMessage
		var l listed
		suite.Must(t, json.Unmarshal([]byte(line), &fields))
		suite.Must(t, json.Unmarshal([]byte(line), &l))
		delete(fields, "file")
		text, err := json.Marshal(fields)
		suite.Must(t, err)
		l.text = string(text)
		if l.Type == "" || l.Type == "match" {
			all = append(all, l)
		}
	}
	return all
}

func listedOffsets(all []listed) (offsets []int64) {
	for _, l := range all {
		offsets = append(offsets, l.Offset)
	}
	return offsets
}

func offsetsFrom(first, last int64) (offsets []int64) {
	for offset := first; offset <= last; offset++ {
		offsets = append(offsets, offset)
	}
	return offsets
}

func minute(n int64) string { return time.UnixMilli(epoch + n*60_000).UTC().Format(time.RFC3339) }

func TestProtocolGivesWhatTheDiskHolds(t *testing.T) {
	t.Parallel()
	disk := kafka.Fixture(t, "kafka-4.4")
	broker := kafka.New(t, kafka.Options{
		Fixture: "kafka-4.4", Listeners: map[string]string{"COUNTED": "PLAINTEXT"},
		// The cleaner and the expiry of the fixture's group would change the logs.
		Settings: map[string]string{"log.cleaner.enable": "false", "offsets.retention.check.interval.ms": "2147483647", "auto.create.topics.enable": "true"},
	})
	proxy := broker.Proxy(t, "COUNTED")
	broker.Start(t)
	stored := kafka.FixtureRecords(t, "kafka-4.4")
	var namesBefore []string
	suite.Eventually(t, "the fixture's group to load", func() bool {
		namesBefore = broker.TopicsAndGroups(t)
		return slices.Contains(namesBefore, "billing")
	})
	secrets := secretFile(t, leaked)
	const schemas = "fixtures/cdc-avro-schemas"

	// The coordinators append to Kafka's own topics while the broker runs.
	ends := map[string]int64{}
	var times []int64
	for _, s := range stored {
		ends[s.Topic] = max(ends[s.Topic], s.Offset+1)
		if s.Topic == "orders-lz4" {
			times = append(times, s.Timestamp)
		}
	}
	slices.Sort(times)
	at := func(share int) string { return time.UnixMilli(times[len(times)*share/100]).UTC().Format(time.RFC3339) }
	appended := func(l listed) bool { return strings.HasPrefix(l.Topic, "__") && l.Offset >= ends[l.Topic] }
	belowStart := func(first, last int64) (places []string) {
		for _, offset := range offsetsFrom(first, last) {
			places = append(places, fmt.Sprint("trimmed/0/", offset))
		}
		return places
	}
	firstTrimmed := stored[slices.IndexFunc(stored, func(s kafka.Stored) bool { return s.Topic == "trimmed" })].Offset

	// compare returns how many records both sources gave.
	compare := func(t *testing.T, code int, notServed []string, diskOnly []string, args ...string) int {
		t.Helper()
		onDisk := listedBy(t, kmend.Run(t, code, slices.Concat(args, diskOnly, []string{"--data-dir", disk})...))
		served := listedBy(t, kmend.Run(t, code, append(args, "--bootstrap-server", broker.Addr)...))
		served = slices.DeleteFunc(served, appended)
		want := slices.DeleteFunc(slices.Clone(onDisk), func(l listed) bool { return slices.Contains(notServed, l.place()) })
		if len(onDisk)-len(want) != len(notServed) {
			t.Errorf("%v: the disk has %d of the %d records that are not served", args, len(onDisk)-len(want), len(notServed))
		}
		for i := range min(len(want), len(served)) {
			if served[i] != want[i] {
				t.Fatalf("%v: record %d is\n%.300s\nand on disk\n%.300s", args, i, served[i].text, want[i].text)
			}
		}
		if len(served) != len(want) || len(want) == 0 {
			t.Fatalf("%v: %d records are served, and %d are on disk", args, len(served), len(want))
		}
		return len(served)
	}
	for name, c := range map[string]struct {
		selection, notServed []string
	}{
		"everything": {nil, belowStart(firstTrimmed, 29)},
		"a secret":   {[]string{"--secret-file", secrets}, []string{"trimmed/0/10", "trimmed/0/28"}},
		"a regex":    {[]string{"--regex", `sk_test_\w+`, "--topic", "edge,payments-txn,users-compacted"}, nil},
		"offsets":    {[]string{"--topic-regex", "orders-.*|trimmed", "--partition", "0", "--offset-min", "25", "--offset-max", "133"}, belowStart(25, 29)},
		"times":      {[]string{"--topic-regex", "orders-.*", "--since", at(40), "--until", at(70)}, nil},
		"a key":      {[]string{"--topic", "orders-zstd", "--key", string(ofTopics(stored, "orders-zstd")[5].Key)}, nil},
		"Avro":       {[]string{"--topic", "cdc-avro", "--schema-dir", schemas, "--where", "op=u"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			matches := compare(t, 3, c.notServed, nil, append([]string{"scan", "--json"}, c.selection...)...)
			if records := compare(t, 0, c.notServed, nil, append([]string{"dump"}, c.selection...)...); records != matches {
				t.Errorf("%d matches, and %d records", matches, records)
			}
			if name == "a secret" && matches != 196 {
				t.Errorf("%d matches", matches)
			}
		})
	}
	t.Run("a plugin", func(t *testing.T) {
		compare(t, 3, nil, nil, "scan", "--json", "--topic-regex", "orders-.*|cdc-.*|mixed-clients", "--schema-dir", schemas, "--updater", "strip-null")
	})

	t.Run("decoded", func(t *testing.T) {
		compare(t, 0, nil, nil, "dump", "--decode", "--topic", "cdc-avro,cdc-json", "--schema-dir", schemas)
	})

	t.Run("no topic and no group appears", func(t *testing.T) {
		kmend.Run(t, 2, "scan", "--bootstrap-server", broker.Addr, "--topic", "orders-zsdt").Says(`did you mean "orders-zstd"`, "--missing-ok")
		kmend.Run(t, 0, "dump", "--bootstrap-server", broker.Addr, "--topic", "orders-zsdt", "--missing-ok")
		if names := broker.TopicsAndGroups(t); !slices.Equal(names, namesBefore) {
			t.Errorf("the cluster has %v, and had %v", names, namesBefore)
		}
	})

	t.Run("schemas from the cluster", func(t *testing.T) {
		broker.CreateTopic(t, "_schemas", 1, nil)
		for id := 1; id <= 3; id++ {
			schema, err := os.ReadFile(fmt.Sprintf("%s/%d.avsc", schemas, id))
			suite.Must(t, err)
			quoted, err := json.Marshal(string(schema))
			suite.Must(t, err)
			broker.Produce(t, []kafka.Record{{Topic: "_schemas", Timestamp: epoch, Value: fmt.Appendf(nil, `{"subject":"s%d","version":1,"id":%[1]d,"schema":%s}`, id, quoted)}})
		}
		compare(t, 3, nil, []string{"--schema-dir", schemas}, "scan", "--json", "--topic", "cdc-avro", "--where", "op=u")
	})

	t.Run("ranges are not fetched outside", func(t *testing.T) {
		broker.CreateTopic(t, "long", 1, map[string]string{"compression.type": "uncompressed"})
		records := orders("long", 0, 0, 4000)
		for i := range records {
			records[i].Value = make([]byte, 2000)
		}
		records[3900].Timestamp = epoch + 9000*60_000
		records[3950].Timestamp = epoch
		for some := range slices.Chunk(records, 100) {
			broker.Produce(t, some)
		}
		const whole = 8_000_000
		for _, c := range []struct {
			selection   []string
			want        []int64
			least, most int64
		}{
			{[]string{"--offset-min", "1050", "--offset-max", "1249"}, offsetsFrom(1050, 1249), whole / 20, whole / 10},
			{[]string{"--since", minute(3990)}, append([]int64{3900}, offsetsFrom(3990, 3999)...), whole / 400, whole / 30},
			{[]string{"--since", minute(9001)}, nil, 0, whole / 400},
			{[]string{"--until", minute(2)}, []int64{0, 1, 2, 3950}, whole, whole * 5 / 4},
		} {
			before := proxy.Served.Load()
			run := kmend.Run(t, 0, append([]string{"dump", "--bootstrap-server", proxy.Addr, "--topic", "long"}, c.selection...)...)
			bytes := proxy.Served.Load() - before
			if got := listedOffsets(listedBy(t, run)); !slices.Equal(got, c.want) || bytes < c.least || bytes > c.most {
				t.Errorf("%v: the broker sent %d bytes for the offsets %v", c.selection, bytes, got)
			}
		}
	})
}
