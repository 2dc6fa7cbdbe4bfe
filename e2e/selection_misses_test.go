package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

// topicValues are the values of each topic's one partition. "KEY\tVALUE" gives a record a key.
type topicValues map[string][]string

// logDir writes them to a new log dir.
func (topics topicValues) logDir(t *testing.T) string {
	dir := t.TempDir()
	testlog.Write(t, filepath.Join(dir, "meta.properties"), nil)
	for topic, values := range topics {
		var records []wire.Record
		for i, value := range values {
			r := wire.Record{Offset: int64(i), Value: []byte(value)}
			if key, rest, keyed := strings.Cut(value, "\t"); keyed {
				r.Key = []byte(key)
				r.Value = []byte(rest)
			}
			records = append(records, r)
		}
		testlog.Write(t, filepath.Join(dir, topic+"-0", "00000000000000000000.log"), testlog.Batch(records...))
	}
	return dir
}

func segmentBytes(t *testing.T, dir string) []byte {
	files, err := filepath.Glob(filepath.Join(dir, "*", "*.log"))
	testlog.Must(t, err)
	var all []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		testlog.Must(t, err)
		all = append(all, data...)
	}
	return all
}

func problemReasons(run kmend.Result) string {
	var reasons []string
	for _, line := range run.Lines("problem") {
		reasons = append(reasons, line.Reason)
	}
	return strings.Join(reasons, " ")
}

// Each case is run as a scan and as a rewrite. The address to erase is always a@x.test.
func TestASelectionThatMissesIsAFinding(t *testing.T) {
	t.Parallel()
	const (
		ann     = `{"uid":7,"mail":"a@x.test"}`
		bob     = `{"uid":8,"mail":"b@x.test"}`
		created = `{"before":null,"after":{"user_id":7,"mail":"a@x.test"}}`
		deleted = `{"before":{"user_id":7,"mail":"a@x.test"},"after":null}`
		// Schema 1 has userId and mail, schema 2 user_id and mail, and schema 3 user_id and contact.
		avro1 = "\x00\x00\x00\x00\x01\x04u7\x10a@x.test"
		avro2 = "\x00\x00\x00\x00\x02\x04u7\x10a@x.test"
		avro3 = "\x00\x00\x00\x00\x03\x04u7\x10a@x.test"
	)
	schemas := t.TempDir()
	for id, names := range map[string][2]string{"1": {"userId", "mail"}, "2": {"user_id", "mail"}, "3": {"user_id", "contact"}} {
		testlog.Write(t, filepath.Join(schemas, id+".avsc"),
			[]byte(`{"type":"record","name":"U","fields":[{"name":"`+names[0]+`","type":"string"},{"name":"`+names[1]+`","type":"string"}]}`))
	}
	envelope := func(name string) string {
		return fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"type":"int32","field":"uid"},{"type":"string","field":%q}]},"payload":{"uid":7,%[1]q:"a@x.test"}}`, name)
	}
	upperKey := writeFile(t, "keys.txt", "ANNA@x.test\r\n")

	for _, c := range []struct {
		name   string
		topics topicValues
		flags  []string
		fields string
		// reasons is empty if the run is clean.
		reasons, says string
	}{
		{"all is right", topicValues{"t": {ann, bob}}, []string{"--where", "uid=7"}, "mail", "", ""},
		{"a misspelt field", topicValues{"t": {ann, bob}}, []string{"--where", "uid=7"}, "email", "unknown_path", "mail"},
		{"a misspelt field beside the id", topicValues{"t": {ann}}, []string{"--where", "uid=7"}, "uid,email", "unknown_path", "email"},
		{"a misspelt field, by offsets", topicValues{"t": {ann}}, []string{"--topic", "t"}, "uid,Mail", "unknown_path", "Mail"},
		{"a field that others have", topicValues{"t": {`{"uid":7,"mail":"a@x.test"}`, `{"uid":7}`, bob}}, []string{"--where", "uid=7"}, "mail", "", ""},
		{"a field that may be absent", topicValues{"t": {ann}}, []string{"--where", "uid=7", "--absent-ok", "phone"}, "mail,phone", "", ""},
		{"one misspelt path of two", topicValues{"t": {created, deleted}}, []string{"--where", "before.userid,after.user_id=7"}, "*.mail", "unknown_path", "before.user_id"},
		{"both paths", topicValues{"t": {created, deleted}}, []string{"--where", "before.user_id,after.user_id=7"}, "before.mail,after.mail", "", ""},
		{"a parent that is always null", topicValues{"t": {created}}, []string{"--where", "before.user_id,after.user_id=7"}, "before.mail,after.mail", "", ""},
		{"a named topic lacks the path", topicValues{"t": {ann}, "u": {`{"user":7,"mail":"a@x.test"}`}}, []string{"--topic", "t,u", "--where", "uid=7"}, "mail", "unknown_path", "topic u"},
		{"an unnamed topic holds other things", topicValues{"t": {ann}, "u": {`{"sku":7}`}}, []string{"--where", "uid=7"}, "mail", "", ""},
		{"a topic's selected records lack the field", topicValues{"t": {ann}, "u": {`{"uid":7,"contact":"a@x.test"}`}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "topic u"},
		{"a topic's field is listed too", topicValues{"t": {ann}, "u": {`{"uid":7,"contact":"a@x.test"}`}}, []string{"--where", "uid=7"}, "mail,contact", "", ""},
		{"a topic has a field much like a listed one", topicValues{"t": {`{"uid":7,"email":"a@x.test"}`}, "u": {`{"uid":7,"mail":"a@x.test","phone":"1"}`}}, []string{"--where", "uid=7"}, "email,phone", "unknown_path", "topic u"},
		{"a topic has the field only in keys", topicValues{"t": {ann}, "u": {`{"mail":1}` + "\t" + `{"uid":7,"contact":"a@x.test"}`}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "topic u"},
		{"only keys have the field", topicValues{"t": {`{"email":1}` + "\t" + ann}}, []string{"--where", "uid=7"}, "uid,email", "unknown_path", "email"},
		{"a path in two spellings", topicValues{"t": {`{"user_id":7,"mail":"a@x.test"}`, `{"userId":7,"mail":"a@x.test"}`}}, []string{"--where", "user_id=7"}, "mail", "unknown_path", "userId"},
		{"both spellings listed", topicValues{"t": {`{"user_id":7,"mail":"a@x.test"}`, `{"userId":7,"mail":"a@x.test"}`}}, []string{"--where", "user_id,userId=7"}, "mail", "", ""},
		{"a field in two spellings", topicValues{"t": {ann, `{"uid":7,"Mail":"a@x.test"}`}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "Mail"},
		{"a field in two spellings, by topic", topicValues{"t": {ann, `{"uid":7,"Mail":"a@x.test"}`}}, []string{"--topic", "t"}, "mail", "unknown_path", "Mail"},
		{"a list for its elements", topicValues{"t": {`{"uid":[7],"mail":"a@x.test"}`}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "uid.*"},
		{"a wrapped record", topicValues{"t": {ann, `{"data":` + ann + `}`}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "uid,*.uid"},
		{"another's wrapped record", topicValues{"t": {ann, `{"data":` + bob + `}`}}, []string{"--where", "uid=7"}, "mail", "", ""},
		{"a wrapped record in an unnamed topic", topicValues{"t": {ann}, "u": {created, `[` + ann + `]`}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "uid,*.uid"},
		{"both shapes listed", topicValues{"t": {ann, `{"data":` + ann + `}`}}, []string{"--where", "uid,*.uid=7"}, "mail,*.mail", "", ""},
		{"a wrapped id", topicValues{"t": {ann, `{"uid":{"long":7},"mail":"a@x.test"}`}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "uid,uid.*"},
		{"a deletion is left out", topicValues{"t": {created, deleted}}, []string{"--where", "after.user_id=7"}, "*.mail", "unknown_path", "*.user_id"},
		{"a schema lacks the path", topicValues{"t": {avro1, avro1, avro2}}, []string{"--where", "user_id=u7"}, "mail", "unknown_path", "2 visited records"},
		{"a schema lacks the field", topicValues{"t": {avro2, avro3}}, []string{"--where", "user_id=u7"}, "mail", "unknown_path", "schema 3"},
		{"an envelope's schema lacks the field", topicValues{"t": {envelope("mail"), envelope("contact")}}, []string{"--where", "uid=7"}, "mail", "unknown_path", "envelope"},
		{"each envelope's name listed", topicValues{"t": {envelope("mail"), envelope("contact")}}, []string{"--where", "uid=7"}, "mail,contact", "", ""},
		{"each schema's names listed", topicValues{"t": {avro1, avro2, avro3}}, []string{"--where", "user_id,userId=u7"}, "mail,contact", "", ""},

		{"another letter case", topicValues{"t": {`{"n":"Omar","mail":"a@x.test"}`, `{"n":"OMAR","mail":"a@x.test"}`}}, []string{"--where", "n=Omar"}, "mail", "other_spelling", ""},
		{"another person", topicValues{"t": {`{"n":"Omar","mail":"a@x.test"}`, `{"n":"OMAR","mail":"b@x.test"}`}}, []string{"--where", "n=Omar", "--exact"}, "mail", "", ""},
		{"a key in another case", topicValues{"t": {"anna@x.test\t" + ann}}, []string{"--key-file", upperKey}, "mail", "other_spelling", ""},
		{"a key in quotes", topicValues{"t": {"\"u7\"\t" + ann}}, []string{"--key", "u7"}, "mail", "other_spelling", ""},
		{"a key in JSON", topicValues{"t": {`{"id":42}` + "\t" + ann}}, []string{"--key", "42"}, "mail", "other_spelling", ""},
		{"a key as a long", topicValues{"t": {"\x00\x00\x00\x00\x00\x00\x00\x2a\t" + ann}}, []string{"--key", "42"}, "mail", "other_spelling", ""},
		{"a key in Avro", topicValues{"t": {"\x00\x00\x00\x00\x05\x04u7\t" + ann}}, []string{"--key", "u7"}, "mail", "other_spelling", ""},
		{"a key in Protobuf", topicValues{"t": {"\x00\x00\x00\x00\x05\x00\x0a\x02u7\t" + ann}}, []string{"--key", "u7"}, "mail", "other_spelling", ""},
		{"a part of a compound key", topicValues{"t": {"42\t" + ann, `{"shop":42,"id":1}` + "\t" + bob}}, []string{"--key", "42"}, "mail", "", ""},
		{"another Unicode form", topicValues{"t": {`{"n":"jose\u0301","mail":"a@x.test"}`}}, []string{"--where", "n=jos\u00e9"}, "mail", "other_spelling", ""},
		{"a UUID without hyphens", topicValues{"t": {`{"n":"0e1a5c3baaaa4bbb8ccc0123456789ab","mail":"a@x.test"}`}}, []string{"--where", "n=0e1a5c3b-aaaa-4bbb-8ccc-0123456789ab"}, "mail", "other_spelling", ""},
		{"a decimal without its schema", topicValues{"t": {`{"uid":"Kg==","mail":"a@x.test"}`}}, []string{"--where", "uid=42"}, "mail", "other_spelling", ""},
		{"spaces", topicValues{"t": {`{"n":"Omar","mail":"a@x.test"}`}}, []string{"--where", "n = Omar"}, "mail", "other_spelling", ""},
		{"quotes", topicValues{"t": {`{"n":"Omar","mail":"a@x.test"}`}}, []string{"--where", `n="Omar"`}, "mail", "other_spelling", ""},
		{"curly quotes", topicValues{"t": {ann}}, []string{"--where", "uid=“7”"}, "mail", "other_spelling", ""},
		{"invisible characters", topicValues{"t": {`{"n":"Omar","mail":"a@x.test"}`}}, []string{"--where", "n=\u200bOmar\u00a0"}, "mail", "other_spelling", ""},
		{"two equals signs", topicValues{"t": {ann}}, []string{"--where", "uid==7"}, "mail", "other_spelling", ""},
		{"a comma list", topicValues{"t": {ann}}, []string{"--where", "uid=7,9"}, "mail", "other_spelling", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := c.topics.logDir(t)
			before := segmentBytes(t, dir)
			flags := slices.Concat(c.flags, []string{"--data-dir", dir, "--schema-dir", schemas, "--json", "--updater", "erase", "--set", "fields=" + c.fields})
			scanCode, rewriteCode := 3, 0
			if c.reasons != "" {
				scanCode = 4
				rewriteCode = 4
			}
			for _, run := range []kmend.Result{
				kmend.Run(t, scanCode, append([]string{"scan"}, flags...)...),
				kmend.Run(t, rewriteCode, append([]string{"rewrite", "--yes"}, flags...)...),
			} {
				if got := problemReasons(run); got != c.reasons {
					t.Errorf("got the problems %q, want %q\n%v", got, c.reasons, run)
				}
				if c.says != "" && !strings.Contains(fmt.Sprint(run.Lines("problem")), c.says) {
					t.Errorf("no problem says %q\n%v", c.says, run)
				}
				run.Hides("a@x.test")
			}
			after := segmentBytes(t, dir)
			if c.reasons == "" && bytes.Contains(after, []byte("a@x.test")) {
				t.Error("the address remains after exit 0")
			}
			if c.reasons == "unknown_path" && !bytes.Equal(before, after) {
				t.Error("a rewrite with an unknown path has written")
			}
			if bytes.Count(before, []byte("b@x.test")) != bytes.Count(after, []byte("b@x.test")) {
				t.Error("another person's address has changed")
			}
		})
	}
}

func TestASearchForDigitsNamesBinaryNumbers(t *testing.T) {
	dir := topicValues{"t": {"text"}}.logDir(t)
	for regex, named := range map[string]bool{`4\d{15}`: true, `token_[a-z]+`: false} {
		if run := kmend.Run(t, 0, "scan", "--data-dir", dir, "--regex", regex); strings.Contains(run.Stdout, "stored in binary") != named || !strings.Contains(run.Stdout, "in UTF-16") {
			t.Errorf("%s: want the line %t\n%v", regex, named, run)
		}
	}
}

func TestALineAddedToAPluginsListIsNotHiddenByProgress(t *testing.T) {
	// The key is left, as the topic may be compacted. So the first run keeps its progress.
	dir := topicValues{"t": {"first-secret\tfirst-secret second-secret"}}.logDir(t)
	list := writeFile(t, "list.txt", "first-secret\n")
	flags := []string{"rewrite", "--yes", "--data-dir", dir, "--topic", "t", "--updater", "redact", "--set", "file=" + list}
	kmend.Run(t, 4, flags...)
	testlog.Write(t, list, []byte("first-secret\nsecond-secret\n"))
	kmend.Run(t, 4, flags...)
	if bytes.Contains(segmentBytes(t, dir), []byte("second-secret")) {
		t.Error("a listed secret remains")
	}
}
