package e2e

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// The two topics hold the same events: one as fastavro wrote them, and one as Connect's JsonConverter did.
func TestTryDecodesChangeDataAlikeInBothFormats(t *testing.T) {
	t.Parallel()
	type line struct {
		Key   any `json:"key_json"`
		Value any `json:"value_json"`
	}
	schemas := suite.Root(t, "e2e", "fixtures", "cdc-avro-schemas")
	try := []string{"plugin", "try", "--decode", "--updater", "DropHeaders", "--set", "headers=none"}
	decoded := map[string][]line{}
	for _, topic := range []string{"cdc-avro", "cdc-json"} {
		dir, stored := onlyPartition(t, topic+"-0")
		dump := kmend.Run(t, 0, "dump", "--data-dir", dir, "--topic", topic).Stdout
		out := kmend.Pipe(t, dump, append(try, "--schema-dir", schemas)...).Finish(0).Stdout
		if again := kmend.Pipe(t, out, append(try, "--schema-dir", schemas)...).Finish(0).Stdout; again != out {
			t.Errorf("%s: decoded lines do not read back", topic)
		}
		decoder := json.NewDecoder(strings.NewReader(out))
		decoder.UseNumber()
		for _, record := range stored {
			var l line
			suite.Must(t, decoder.Decode(&l))
			if l.Key == nil || (l.Value == nil) != (record.Value == nil) {
				t.Fatalf("%s, offset %d: got %v", topic, record.Offset, l)
			}
			decoded[topic] = append(decoded[topic], l)
		}
		if topic == "cdc-avro" {
			blind := kmend.Pipe(t, dump, try...).Finish(4)
			blind.Says("offset 0", "cannot be decoded", "--schema-dir")
			if got := strings.Count(blind.Stdout, "\n"); got != len(stored) {
				t.Errorf("without schemas: got %d lines, want %d", got, len(stored))
			}
		}
	}
	for i, avro := range decoded["cdc-avro"] {
		if envelope := decoded["cdc-json"][i]; !reflect.DeepEqual(avro, envelope) {
			t.Fatalf("record %d is, in Avro and in the envelope:\n%v\n%v", i, avro, envelope)
		}
	}
}

func TestTryWithStrictPaths(t *testing.T) {
	t.Parallel()
	const in = `{"key":"{\"b\":1}","value":"{\"a\":null}"}
{"key":"{\"b\":1}","value":null}
{"key":"{\"b\":1}","value":"{\"b\":\"hunter2\"}"}
`
	try := func(code int, input, args string, more ...string) kmend.Result {
		t.Helper()
		all := append(strings.Fields("plugin try --strict-paths --updater "+args), more...)
		return kmend.Pipe(t, input, all...).Finish(code)
	}
	for _, args := range []string{
		"strip-null --set fields=a", "erase --set fields=a --set keep=b", "redact --set fields=a --set literals=absent",
		"MaskField --set fields=a", "ReplaceField --set exclude=a", "ReplaceField --set renames=a:c",
	} {
		run := try(4, in, args)
		run.Says("offset 2", "the value has none of the paths a;")
		run.Hides("hunter2")
		if strings.Count(run.Stdout, "\n") != 2 {
			t.Errorf("want the first two records\n%v", run)
		}
	}
	try(0, in, "MaskField$Key --set fields=b")
	try(0, in, "strip-null --set fields=a --set topic=other")
	try(2, in, "strip-null").Says("no step has a path")

	const emptyMessage = `{"value":{"base64":"AAAAAAEA"}}`
	schemas := filepath.Dir(writeFile(t, "1.proto", `syntax = "proto3"; message M { string a = 1; }`))
	if got := try(0, emptyMessage, "strip-null --set fields=a --decode --schema-dir", schemas).Stdout; !strings.Contains(got, `"value_json":{"a":""}`) {
		t.Errorf("got %s", got)
	}
	try(4, emptyMessage, "strip-null --set fields=b --schema-dir", schemas).Says("none of the paths b;")
}
