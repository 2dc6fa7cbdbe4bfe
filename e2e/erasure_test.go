package e2e

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/readers"
	"github.com/kmend/kmend/e2e/internal/suite"
	"github.com/kmend/kmend/sdk/pseudonym"
)

const (
	pseudonymKey = "5d1c0f6e7a8b49c2d3e4f5061728394a"
	loginSchema  = `{"type":"record","name":"Login","fields":[{"name":"mail","type":"string"},` +
		`{"name":"session","type":{"type":"string","logicalType":"uuid"}},{"name":"user","type":"long"}]}`
)

func pseudonymsOf(t *testing.T, keyFile string) *pseudonym.Maker {
	key, err := pseudonym.ReadKey(keyFile)
	suite.Must(t, err)
	return key.NewMaker()
}

// A person's address is a part of the next one's, as anna0@ is of johanna0@. The even ones ask to be erased.
type erasedPerson struct{ mail, session string }

func personNumber(i int) erasedPerson {
	return erasedPerson{
		mail:    fmt.Sprintf("%sanna%d@example.test", strings.Repeat("joh", i%2), i/2),
		session: fmt.Sprintf("%08x-9d4a-4f6b-8a2c-5e7d9b1c3a4f", i),
	}
}

func TestErasureFromASpreadsheet(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	const people, listed = 4000, 2000
	registry := sharedRegistry(t)
	schema := registry.add(kafka.Name("logins")+"-value", sr.Schema{Schema: loginSchema})
	keyFile := writeFile(t, "pseudonym.key", pseudonymKey+"\n")
	maker := pseudonymsOf(t, keyFile)

	// Each person has two versions of a profile, the second of which may be a tombstone, an order and a login.
	history := func(shown func(i int, text string) string) (profiles, orders, logins []kafka.Record) {
		for n := range 2 * people {
			i := n % people
			mail := shown(i, personNumber(i).mail)
			profile := kafka.Record{Topic: "profiles", Offset: int64(n), Timestamp: epoch, Key: []byte(mail), Value: fmt.Appendf(nil, `{"mail":%q,"version":%d}`, mail, n/people)}
			if n >= people && i%10 < 2 {
				profile.Value = nil
			}
			profiles = append(profiles, profile)
		}
		for i := range people {
			p := personNumber(i)
			mail, typed := shown(i, p.mail), shown(i, strings.ToUpper(p.mail[:1])+p.mail[1:])
			orders = append(orders, kafka.Record{Topic: "orders", Offset: int64(i), Timestamp: epoch, Key: fmt.Append(nil, "order-", i),
				Value:   fmt.Appendf(nil, `{"buyer":{"mail":%q},"cents":%d,"event":"{\"by\":\"%s\"}","seen":{%[3]q:true}}`, typed, i, mail),
				Headers: []kafka.Header{{Name: "user", Value: []byte(mail)}}})
			logins = append(logins, kafka.Record{Topic: "logins", Offset: int64(i), Timestamp: epoch, Value: framed(schema, mail, shown(i, p.session), i)})
		}
		return profiles, orders, logins
	}
	profiles, orders, logins := history(func(_ int, text string) string { return text })
	wantProfiles, wantOrders, wantLogins := history(func(i int, text string) string {
		if i%2 == 0 {
			return maker.Text(text)
		}
		return text
	})

	sheet := "\ufeffErasure requests;;\r\n;;\r\nName;E-Mail;Received\r\n"
	sessions := "e-mail\n"
	for i := 0; i < people; i += 2 {
		mail := personNumber(i).mail
		if i%80 == 0 {
			mail = strings.ToUpper(mail)
		}
		sheet += fmt.Sprintf("\"Doe; %d\";%s;01.03.2026\r\n", i, mail)
		sessions += personNumber(i).session + "\n"
	}
	sheet += "Nobody;=1+2@example.test;02.03.2026\r\n"
	dir := t.TempDir()
	report, receipt := filepath.Join(dir, "report.csv"), filepath.Join(dir, "receipt.json")
	selecting := []string{"--id-file", writeFile(t, "requests.csv", sheet), "--id-file", writeFile(t, "sessions.csv", sessions), "--column", "e-mail", "--schema-registry", registry.url}
	erasing := slices.Concat(selecting, []string{"--pseudonym-key-file", keyFile})
	run := func(code int, flags []string, args ...string) kmend.Result {
		t.Helper()
		result := kmend.Run(t, code, slices.Concat(args, flags)...)
		result.Hides("nna1")
		result.Hides(pseudonymKey)
		return result
	}

	broker := kafka.New(t, kafka.Options{Settings: map[string]string{"log.cleaner.backoff.ms": "100"}})
	broker.Start(t)
	broker.CreateTopic(t, "profiles", 1, map[string]string{"cleanup.policy": "compact"})
	broker.CreateTopic(t, "orders", 1, nil)
	broker.CreateTopic(t, "logins", 1, nil)
	broker.Produce(t, slices.Concat(profiles, logins), kgo.ProducerBatchCompression(kgo.NoCompression()))
	broker.Produce(t, orders, kgo.ProducerBatchCompression(kgo.ZstdCompression()))

	t.Log("a scan over the protocol counts each person's records")
	run(3, selecting, "scan", "--bootstrap-server", broker.Addr, "--id-report", report)
	expectIDReport(t, report, listed, 0)
	if dumped := kmend.Run(t, 0, slices.Concat([]string{"dump", "--bootstrap-server", broker.Addr, "--topic", "orders"}, selecting)...); strings.Count(dumped.Stdout, "\n") != listed {
		t.Errorf("dump printed %d records", strings.Count(dumped.Stdout, "\n"))
	}

	t.Log("a stream writes the same pseudonyms as a rewrite")
	run(0, erasing, "stream", "--bootstrap-server", broker.Addr, "--from", "profiles,orders,logins", "--to", "clean.${topic}", "--until-end", "--id-report", report)
	expectIDReport(t, report, listed, 1)
	want := slices.Concat(wantProfiles, wantOrders, wantLogins)
	kafka.Same(t, "the copies", broker.Consume(t, "clean.profiles", "clean.orders", "clean.logins"), edited(want, toClean))
	broker.Stop(t)

	t.Log("pseudonyms compress worse than the addresses did, so the rewrite is resumed with room to grow")
	onDisk := []string{"--data-dir", broker.LogDir, "--topic", "profiles,orders,logins"}
	before := kafka.Snapshot(t, broker.LogDir)
	run(5, erasing, "rewrite", "--data-dir", broker.LogDir).Says("--reuse-pseudonyms") // the copies have those of the shortest addresses
	run(2, slices.Concat(onDisk, selecting), "rewrite").Says("--pseudonym-key-file")
	run(0, slices.Concat(onDisk, erasing), "rewrite", "--dry-run", "--if-no-fit", "grow", "--id-report", report)
	expectIDReport(t, report, listed, 1)
	untouched(t, broker.LogDir, before)
	if first := run(4, slices.Concat(onDisk, erasing), "rewrite", "--id-report", report); !strings.Contains(first.Stdout, "changed 6000, left 2000") {
		t.Errorf("%v", first)
	}
	if rows := readIDReport(t, report); !slices.Equal(rows[2][2:], []string{"orders", "1", "0"}) || !slices.Equal(rows[3][2:], []string{"profiles", "2", "2"}) {
		t.Errorf("the report of what was left starts with %q", rows[:4])
	}
	run(0, slices.Concat(onDisk, erasing), "rewrite", "--if-no-fit", "grow", "--receipt", receipt)
	kmend.Run(t, 0, "receipts", receipt)
	if text, err := os.ReadFile(receipt); err != nil || bytes.Contains(text, []byte("anna")) || bytes.Contains(text, []byte(pseudonymKey)) {
		t.Errorf("the receipt shows an id or the key: %v", err)
	}
	before = kafka.Snapshot(t, broker.LogDir)
	run(0, slices.Concat(onDisk, erasing), "rewrite")
	run(0, slices.Concat(onDisk, selecting), "scan")
	untouched(t, broker.LogDir, before)

	broker.StartWithRecovery(t)
	got := broker.Consume(t, "profiles", "orders", "logins")
	kafka.Same(t, "the topics", got, want)
	var samples []readers.Sample
	for _, r := range got {
		text := strings.ToLower(fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers))
		if strings.Contains(strings.ReplaceAll(text, "johanna", ""), "anna"+strconv.Itoa(int(r.Offset)%people/2)+"@") {
			t.Fatalf("a listed address is left in %v", r)
		}
		if r.Topic == "logins" {
			samples = append(samples, readers.Sample{Format: "avro", Value: r.Value})
		} else if r.Value != nil && !json.Valid(r.Value) {
			t.Fatalf("no JSON: %v", r)
		}
	}
	for i, reading := range readers.Read(t, registry.url, samples) {
		var login struct{ Mail string }
		if json.Unmarshal([]byte(reading.Text), &login) != nil || login.Mail != string(wantProfiles[i].Key) {
			t.Fatalf("login %d does not join its profile: %+v", i, reading)
		}
	}
	compacts(t, broker, []string{"profiles"}, wantProfiles)
}

func readIDReport(t *testing.T, path string) [][]string {
	t.Helper()
	info, err := os.Stat(path)
	suite.Must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the report has the mode %v", info.Mode())
	}
	text, err := os.ReadFile(path)
	suite.Must(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	suite.Must(t, err)
	return rows
}

// expectIDReport takes the share of the records that were changed, which is 0 or 1.
func expectIDReport(t *testing.T, path string, listed, changed int) {
	t.Helper()
	got := map[string]int{}
	for _, row := range readIDReport(t, path)[1:] {
		if row[2] == "" {
			got[row[1]]++
		} else {
			got[strings.Join(row[2:], " ")]++
		}
	}
	want := map[string]int{
		fmt.Sprint("profiles 2 ", 2*changed): listed, fmt.Sprint("orders 1 ", changed): listed, fmt.Sprint("logins 1 ", changed): 2 * listed,
		"'=1+2@example.test": 1,
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the report has %v, want %v", got, want)
	}
}

func TestErasureOfNumbers(t *testing.T) {
	t.Parallel()
	const leaving, other = "7654321", "7000001"
	keyFile := writeFile(t, "pseudonym.key", pseudonymKey)
	made := pseudonymsOf(t, keyFile).Text(leaving)
	user := func(offset int64, id, rest string) kafka.Record {
		n, _ := strconv.ParseUint(id, 10, 64)
		return kafka.Record{Offset: offset, Timestamp: epoch, Key: binary.BigEndian.AppendUint64(nil, n), Value: fmt.Appendf(nil, `{"user":%s,"cents":%s%s}`, id, leaving, rest)}
	}
	broker := kafka.New(t, kafka.Options{})
	broker.Start(t)
	topics := map[string][]kafka.Record{
		"plain":   {user(0, leaving, `,"name":"Anna"`), user(1, other, `,"name":"Bert"`)},
		"taken":   {user(0, leaving, ""), user(1, made, "")},
		"unclear": {user(0, leaving, `,"note":"ask anna@example.test"`), {Offset: 1, Timestamp: epoch, Value: []byte(`{"user":`)}},
	}
	for topic, records := range topics {
		broker.CreateTopic(t, topic, 1, map[string]string{"cleanup.policy": map[bool]string{true: "compact", false: "delete"}[topic == "plain"]})
		broker.Produce(t, edited(records, inTopic(topic)), kgo.ProducerBatchCompression(kgo.NoCompression()))
	}
	erasing := []string{"--id-file", writeFile(t, "ids.txt", leaving+"\nanna@example.test\n"), "--pseudonym-key-file", keyFile}
	run := func(code int, prints string, args ...string) {
		t.Helper()
		result := kmend.Run(t, code, slices.Concat(args, erasing)...)
		result.Hides(leaving)
		result.Hides("anna@")
		if !strings.Contains(result.Stdout+result.Stderr, prints) {
			t.Errorf("want %q: %v", prints, result)
		}
	}
	stream := func(topic string, more ...string) []string {
		return append([]string{"stream", "--bootstrap-server", broker.Addr, "--from", topic, "--to", "clean." + topic, "--name", topic, "--until-end"}, more...)
	}
	run(5, "--fields", stream("plain")...)
	run(1, "its pseudonym", stream("taken", "--fields", "user,@key")...)
	run(1, "inside longer data", stream("unclear", "--fields", "user,note,@key")...)
	if n := broker.Written(t, "clean.taken", "clean.unclear"); n > 1 {
		t.Errorf("%d records were passed on, though only the first of one topic was clear", n)
	}
	broker.Stop(t)

	rewrite := func(topic string, more ...string) []string {
		return append([]string{"rewrite", "--data-dir", broker.LogDir, "--topic", topic}, more...)
	}
	before := kafka.Snapshot(t, broker.LogDir)
	run(5, "--fields", rewrite("plain")...)
	run(4, `no visited record has "usr"`, rewrite("plain", "--fields", "usr,@key")...)
	run(5, "--reuse-pseudonyms", rewrite("taken", "--fields", "user,@key")...)
	run(4, "--allow-key-change", rewrite("plain", "--fields", "user,@key", "--offset-max", "0", "--dry-run")...)
	run(4, "--allow-key-change", rewrite("plain", "--fields", "user,@key", "--updater", "destroy-key", "--dry-run")...)
	run(4, `add "@key" to --fields`, rewrite("plain", "--fields", "user", "--dry-run")...)
	run(5, `add "@key" to --fields`, rewrite("plain", "--fields", "user")...)
	run(2, "two runs", rewrite("plain", "--fields", "user,@key", "--regex", "Anna")...)
	run(4, "--updater erase --set fields=note", "scan", "--data-dir", broker.LogDir, "--topic", "unclear")
	untouched(t, broker.LogDir, before)

	run(0, "changed 1,", rewrite("plain", "--fields", "user,@key", "--updater", "erase", "--set", "fields=name")...)
	run(0, "the plugins have not seen those", rewrite("plain", "--fields", "user,@key", "--updater", "erase", "--set", "fields=user")...)
	run(0, "changed 1,", rewrite("taken", "--fields", "user,@key", "--reuse-pseudonyms")...)
	run(4, "1 id_in_text, 1 undecodable", rewrite("unclear", "--fields", "user,note,@key")...)
	stored, err := kafka.Dump(t, broker.LogDir)
	suite.Must(t, err)
	kafka.Same(t, "the log dir", plain(ofTopics(stored, "plain", "taken", "unclear")), slices.Concat(
		edited([]kafka.Record{user(0, made, `,"name":"****"`), topics["plain"][1]}, inTopic("plain")),
		edited([]kafka.Record{user(0, made, ""), topics["taken"][1]}, inTopic("taken")),
		edited([]kafka.Record{user(0, made, `,"note":"ask anna@example.test"`), topics["unclear"][1]}, inTopic("unclear"))))
}

// followSpreadsheet types the commands that docs/jobs/erasure.md starts with.
func followSpreadsheet(t *testing.T, u *pageUser) {
	logDir, stored := onlyPartition(t, "cdc-json-0")
	var event struct {
		Payload struct{ After struct{ Email string } }
	}
	suite.Must(t, json.Unmarshal(stored[0].Value, &event))
	mail := event.Payload.After.Email
	u.here = strings.NewReplacer("/var/lib/kafka", logDir)
	u.save("requests.csv", "Name;Email\r\nSomebody;"+strings.ToUpper(mail)+"\r\nNobody;nobody@example.org\r\n")
	u.run("test -e pseudonym.key", 0)
	if info, err := os.Stat(filepath.Join(u.dir, "pseudonym.key")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key is not private: %v, %v", info, err)
	}
	made := pseudonymsOf(t, filepath.Join(u.dir, "pseudonym.key")).Text(mail)
	u.run("--dry-run --diff", 0, "Of 2 ids listed, never seen: 1.", "value.after.email\n    - (hidden)\n    + "+strconv.Quote(made))
	u.run("kmend rewrite", 0, "left 0")
	u.run("kmend scan", 0, "Clean")
	after, err := kafka.Dump(t, logDir)
	suite.Must(t, err)
	kafka.Same(t, "the log dir", plain(after), edited(plain(stored), func(r *kafka.Record) {
		if r.Value != nil {
			replacing(strconv.Quote(mail), strconv.Quote(made))(r)
		}
	}))
}
