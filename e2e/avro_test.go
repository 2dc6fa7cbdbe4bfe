package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// judgeAvro has Apache Avro check that after is before with exactly one kind of
// change, and returns how many values differ. All but the values must be equal.
func judgeAvro(t *testing.T, before, after []kafka.Record, args ...string) int {
	t.Helper()
	var pairs strings.Builder
	rest := slices.Clone(after)
	for i := range min(len(before), len(after)) {
		if before[i].Value != nil {
			fmt.Fprintln(&pairs, base64.StdEncoding.EncodeToString(before[i].Value), base64.StdEncoding.EncodeToString(after[i].Value))
			rest[i].Value = before[i].Value
		}
		rest[i].Topic, rest[i].Offset = before[i].Topic, before[i].Offset
	}
	kafka.Same(t, "all but the values", rest, before)
	cmd := kafka.Java(t, "AvroJudge", args...)
	cmd.Stdin = strings.NewReader(pairs.String())
	out, err := proc.Output(cmd)
	suite.Must(t, err)
	n, err := strconv.Atoi(out)
	suite.Must(t, err)
	return n
}

// streamed returns what a stream with these flags makes of the records, which are of one partition.
func streamed(t *testing.T, records []kafka.Record, args ...string) []kafka.Record {
	t.Helper()
	p := newPipe(t, 1)
	p.broker.Produce(t, edited(records, func(r *kafka.Record) { r.Topic, r.Partition = p.from, 0 }))
	kmend.Run(t, 0, p.stream(append(args, "--until-end")...)...)
	out := p.broker.Consume(t, p.to)
	for i := range min(len(out), len(records)) {
		out[i].Partition = records[i].Partition
	}
	return out
}

func TestRandomAvroChangesAsIntended(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	dir := t.TempDir()
	out, err := proc.Output(kafka.Java(t, "AvroJudge", "invent", dir, "6", "200"))
	suite.Must(t, err)
	var records []kafka.Record
	for i, line := range strings.Fields(out) {
		value, err := base64.StdEncoding.DecodeString(line)
		suite.Must(t, err)
		records = append(records, kafka.Record{Offset: int64(i), Timestamp: epoch, Value: value})
	}
	for change, plugin := range map[string]string{"strip": "strip-null", "erase": "erase"} {
		n := judgeAvro(t, records, streamed(t, records, "--schema-dir", dir, "--updater", plugin), change, dir)
		if t.Logf("%s changed %d of %d", plugin, n, len(records)); n < len(records)/2 {
			t.Fail()
		}
	}
}

func TestChangeDataFixtures(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	schemas := suite.Root(t, "e2e", "fixtures", "cdc-avro-schemas")
	const keep, nuls = "op,source,ts_ms", 9
	kept := append([]string{"erase", schemas}, strings.Split(keep, ",")...)

	t.Run("Avro", func(t *testing.T) {
		dir, stored := onlyPartition(t, "cdc-avro-0")
		before := plain(stored)
		disk := func(code int, args ...string) kmend.Result {
			t.Helper()
			return kmend.Run(t, code, append(args, "--data-dir", dir, "--topic", "cdc-avro", "--schema-dir", schemas, "--json")...)
		}
		if n := judgeAvro(t, before, streamed(t, before, "--schema-dir", schemas, "--updater", "strip-null"), "strip", schemas); n != nuls {
			t.Errorf("%d values changed", n)
		}
		judgeAvro(t, before, streamed(t, before, "--schema-dir", schemas, "--updater", "erase", "--set", "keep="+keep), kept...)

		if m := disk(3, "scan", "--updater", "strip-null").Lines("match"); len(m) != nuls || !strings.Contains(m[0].Where[0].Path, ".") {
			t.Errorf("got %+v", m)
		}
		refused := disk(4, "rewrite", "--updater", "strip-null").Lines("problem")
		if len(refused) != nuls || refused[0].Reason != "size_changed" || !strings.Contains(refused[0].Message, "one-byte replacement") {
			t.Errorf("got %+v", refused)
		}
		replace := []string{"--updater", "strip-null", "--set", "replacement=~"}
		changes(t, disk(0, append([]string{"rewrite"}, replace...)...), nuls, 0)
		disk(0, "scan", "--updater", "strip-null")
		replaced := readBack(t, dir, stored)
		// With those characters taken out again, it is the stream's result.
		judgeAvro(t, before, streamed(t, replaced, "--schema-dir", schemas, "--updater", "strip-null", "--set", "target=~"), "strip", schemas)

		changes(t, disk(0, "rewrite", "--regex", `sk_test_\w+`), 6, 0)
		masked := readBack(t, dir, stored)
		kafka.Same(t, "after the regex", masked, edited(replaced, maskLeak))
		disk(0, "rewrite", "--updater", "erase", "--set", "keep="+keep)
		judgeAvro(t, masked, readBack(t, dir, stored), kept...)
	})

	t.Run("JSON", func(t *testing.T) {
		dir, stored := onlyPartition(t, "cdc-json-0")
		before := plain(stored)
		want := edited(before, func(r *kafka.Record) {
			if r.Value != nil {
				r.Value = bytes.ReplaceAll(r.Value, []byte(escapedNUL), nil)
			}
		})
		got := streamed(t, before, "--updater", "strip-null", "--property", "value.converter=JsonConverter")
		kafka.Same(t, "the stream", edited(got, func(r *kafka.Record) { r.Topic = "cdc-json" }), want)
		changes(t, kmend.Run(t, 0, "rewrite", "--json", "--data-dir", dir, "--topic", "cdc-json", "--updater", "strip-null"), nuls, 0)
		kafka.Same(t, "the disk", readBack(t, dir, stored), edited(before, stripNullOnDisk))

		kmend.Run(t, 0, "rewrite", "--data-dir", dir, "--topic", "cdc-json", "--updater", "erase", "--set", "keep="+keep)
		var trials []trial
		for _, r := range readBack(t, dir, stored) {
			trials = append(trials, trial{transformConfig("DropHeaders headers=none", true), r})
		}
		for i, result := range byConnect(t, trials) {
			if result == "failed" || strings.Contains(result, "@example") || before[i].Value != nil && !strings.Contains(result, `"table":"customers"`) {
				t.Fatalf("Connect's converter reads erased offset %d as %s", before[i].Offset, result)
			}
		}
	})
}

func framed(id uint32, parts ...any) []byte {
	out := binary.BigEndian.AppendUint32([]byte{0}, id)
	for _, part := range parts {
		if text, ok := part.(string); ok {
			out = append(binary.AppendVarint(out, int64(len(text))), text...)
		} else {
			out = binary.AppendVarint(out, int64(part.(int)))
		}
	}
	return out
}

const userSchema = `{"type":"record","name":"Envelope","fields":[{"name":"after","type":["null",{"type":"record","name":"User","fields":[` +
	`{"name":"user_id","type":"long"},{"name":"mail","type":"string"}]}]},{"name":"op","type":"string"}]}`

func TestErasureList(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	const users, listed, strangers = 100_000, 50_000, 100
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)
	broker.CreateTopic(t, "users", 1, map[string]string{"cleanup.policy": "compact"})
	broker.CreateTopic(t, "users-avro", 1, nil)
	broker.CreateTopic(t, "_schemas", 1, nil)
	records := []kafka.Record{{Topic: "_schemas", Timestamp: epoch, Value: fmt.Appendf(nil, `{"subject":"users-avro-value","version":1,"id":7,"schema":%q}`, userSchema)}}
	want := slices.Clone(records)
	for i := range users {
		id, mail, key := 1000+i, fmt.Sprintf("user%d@example.test", i), fmt.Append(nil, i)
		const row = `{"after":{"user_id":%-*d,"mail":"%s"},"op":"c"}`
		pair := []kafka.Record{
			{Topic: "users", Offset: int64(i), Timestamp: epoch, Key: key, Value: fmt.Appendf(nil, row, 0, id, mail)},
			{Topic: "users-avro", Offset: int64(i), Timestamp: epoch, Key: key, Value: framed(7, 1, id, mail, "c")},
		}
		records = append(records, pair...)
		if blank := blankMail(mail); i%2 == 0 && i/2 < listed-strangers {
			pair[0].Value = fmt.Appendf(nil, row, len(strconv.Itoa(id)), 0, blank)
			pair[1].Value = slices.Concat(framed(7, 1), bytes.Repeat([]byte{0x80}, len(binary.AppendVarint(nil, int64(id)))-1), []byte{0}, framed(0, blank, "c")[5:])
		}
		want = append(want, pair...)
	}
	var lines []string
	for i := range listed {
		if lines = append(lines, fmt.Sprintf(`"%d"`, 1000+2*i)); i >= listed-strangers {
			lines[i] = fmt.Sprint(-i)
		}
	}
	broker.Produce(t, records)
	broker.Stop(t)

	args := []string{"--data-dir", broker.LogDir, "--topic", "users,users-avro", "--where-in", "after.user_id=" + writeFile(t, "ids.txt", "\ufeff"+strings.Join(lines, "\r\n"))}
	kmend.Run(t, 4, "scan", "--data-dir", broker.LogDir, "--where", "user_id=1000", "--json").Hides("Clean")
	run := kmend.Run(t, 0, append([]string{"rewrite", "--updater", "erase", "--set", "keep=op"}, args...)...)
	if !strings.Contains(run.Stdout, "changed 99800, left 0") || !strings.Contains(run.Stdout, "Of 50000 values listed for after.user_id, never seen: 100.") {
		t.Errorf("%v", run)
	}
	kmend.Run(t, 0, append([]string{"scan"}, args...)...)
	broker.StartWithRecovery(t)
	kafka.Same(t, "the topics", broker.Consume(t, "users", "users-avro", "_schemas"), want)
}
