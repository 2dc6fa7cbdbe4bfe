package decode_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/decode"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	avroID       = "\x00\x00\x00\x00\x01"
	protobufID   = "\x00\x00\x00\x00\x02\x00"
	jsonSchemaID = "\x00\x00\x00\x00\x03"
	unknownID    = "\x00\x00\x00\x00\x09"
)

var schemaFiles = map[string]string{
	"1.avsc": `{"type":"record","name":"R","fields":[
		{"name":"z","type":"long"},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
		{"name":"ratios","type":{"type":"array","items":"float"}},
		{"name":"raw","type":"bytes"},
		{"name":"tags","type":{"type":"map","values":["null","string"]}},
		{"name":"a","type":{"type":"enum","name":"E","symbols":["X","Y"]}}]}`,
	"2.proto": `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message M { uint64 id = 1; string name = 2; google.protobuf.Timestamp at = 3; repeated sint32 list = 4; optional bool flag = 5; map<int32, double> by = 6; }`,
	"3.json": `{"type":"object"}`,
}

// newSchemas takes the converter of values, if any, and a folder of schemas if withFolder is set.
func newSchemas(t testing.TB, converter string, withFolder bool) *host.Schemas {
	t.Helper()
	o := host.Options{Config: host.Config{}}
	if converter != "" {
		o.Config["value.converter"] = converter
	}
	if withFolder {
		o.SchemaDir = t.TempDir()
		for name, text := range schemaFiles {
			if err := os.WriteFile(filepath.Join(o.SchemaDir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	schemas, err := host.NewSchemas(o)
	if err != nil {
		t.Fatal(err)
	}
	return schemas
}

func avroValue() string {
	b := binary.AppendVarint([]byte(avroID), math.MinInt64)
	b = append(b, "\x12\xfe\x00\x00\x00\x00\x00\x00\x00\x01"...) // -(2^65 - 1)
	b = append(b, 8)
	for _, f := range []float64{0.1, math.NaN(), math.Inf(1), math.Inf(-1)} {
		b = binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(f)))
	}
	return string(b) + "\x00" + "\x04\xff\x00" + "\x04\x02k\x02\x06\x00\"\xff\x02j\x00\x00" + "\x02"
}

// protobufValue has its fields out of order, and the message "at" in two parts.
func protobufValue(t testing.TB) string {
	at := func(message *timestamppb.Timestamp) string {
		b, err := proto.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		return string(append([]byte{0x1a, byte(len(b))}, b...))
	}
	id := binary.AppendUvarint([]byte{0x08}, math.MaxUint64)
	entry := binary.LittleEndian.AppendUint64([]byte("\x32\x0b\x08\x07\x11"), math.Float64bits(1234567.5))
	return protobufID + at(&timestamppb.Timestamp{Seconds: 5}) + "\x22\x02\x01\x04" + "\x08\x01" + string(id) + at(&timestamppb.Timestamp{Nanos: 6}) + string(entry)
}

// decodeOne returns a line's value_json, and fails the test unless the rest of the line is as dump prints it.
func decodeOne(t testing.TB, schemas *host.Schemas, value []byte) (member string, failure *decode.UndecodableError) {
	t.Helper()
	record := host.Record{Topic: "t", Offset: 7, Key: []byte("k"), Value: value}
	line, undecodable, err := decode.AppendLines(t.Context(), nil, schemas, record)
	if err != nil {
		t.Fatal(err)
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(line, &members); err != nil || !utf8.Valid(line) || bytes.Count(line, []byte("\n")) != 1 || string(members["key_json"]) != `"k"` {
		t.Fatalf("got the line %.200q: %v", line, err)
	}
	for read, err := range wire.ReadLines(bytes.NewReader(line)) {
		if err != nil || !wire.Same(&read, &record) {
			t.Fatalf("%.200q does not read back: %v", line, err)
		}
	}
	if len(undecodable) > 0 {
		failure = undecodable[0]
	}
	return string(members["value_json"]), failure
}

func TestEveryFormat(t *testing.T) {
	const envelope = `{"schema":{"type":"struct","fields":[{"field":"raw","type":"bytes"},
		{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},
		"payload":{"price":"/gAAAAAAAAAB","raw":"/wA="}}`
	for _, c := range []struct{ converter, value, want string }{
		{"", "\ufeff{ \"z\": 18446744073709551617,\n\"a\": [1.10, 1e999, \"\x00\xff\\u00e9\"], \"z\": {} }", `{"z":18446744073709551617,"a":[1.10,1e999,"\u0000` + "\uFFFD" + `é"],"z":{}}`},
		{"", envelope, `{"price":-368934881474191032.31,"raw":"/wA="}`},
		{"JsonConverter", `{"schema":null,"payload":7}`, "7"},
		{"", avroValue(), `{"z":-9223372036854775808,"price":-368934881474191032.31,"ratios":[0.1,"NaN","Infinity","-Infinity"],` +
			`"raw":"/wA=","tags":{"k":"\u0000\"` + "\uFFFD" + `","j":null},"a":"Y"}`},
		{"", protobufValue(t), `{"id":18446744073709551615,"name":"","at":{"seconds":5,"nanos":6},"list":[-1,2],"flag":null,"by":{"7":1234567.5}}`},
		{"ProtobufConverter", protobufID, `{"id":0,"name":"","at":null,"list":[],"flag":null,"by":{}}`},
		{"", jsonSchemaID + `{"a": 1}`, `{"a":1}`},
		{"StringConverter", `{"a":1}`, `"{\"a\":1}"`},
		{"", "[INFO] <é>\n", `"[INFO] <é>\n"`},
		{"", "12", `"12"`},
		{"", "", `""`},
		{"", "\x00\x00\x00\x00\x00\x00\x00\x07", ""},
		{"", "\xff\xfe", ""},
		{"ByteArrayConverter", `{"a":1}`, ""},
	} {
		if got, failure := decodeOne(t, newSchemas(t, c.converter, true), []byte(c.value)); got != c.want || failure != nil {
			t.Errorf("%q: got %s and %v, want %s", c.value, got, failure, c.want)
		}
	}
	if got, failure := decodeOne(t, nil, nil); got != "null" || failure != nil {
		t.Errorf("a tombstone: got %s and %v", got, failure)
	}
}

func TestUndecodableValues(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, c := range []struct {
		converter   string
		withFolder  bool
		value, want string
	}{
		{"", true, unknownID + "hunter2", "schema 9 is not in"},
		{"", true, avroID + "hunter2", "does not fit its Avro schema"},
		{"", true, protobufID + "\x12\x20hunter2", "does not fit its Protobuf schema"},
		{"", true, jsonSchemaID + "hunter2", "unreadable"},
		{"", false, avroValue(), "give --schema-registry or --schema-dir"},
		{"AvroConverter", true, "hunter2", "carries no schema id"},
		{"JsonConverter", false, `{"hunter2":1}`, "not an envelope"},
		{"JsonConverter", false, "", "declares JSON"},
		{"", false, nested(10_000), "nested too deep"},
		{"", false, nested(10_001), "nested deeper"},
	} {
		got, failure := decodeOne(t, newSchemas(t, c.converter, c.withFolder), []byte(c.value))
		if got != "" || failure == nil || failure.Key != nil || !strings.Contains(failure.Error(), c.want) || strings.Contains(failure.Error(), "hunter2") {
			t.Errorf("%.40q: got %.40s and %v, want %q", c.value, got, failure, c.want)
		}
	}
	if got, failure := decodeOne(t, nil, []byte(nested(9_999))); got != nested(9_999) || failure != nil {
		t.Errorf("at the limit: got %v", failure)
	}
}

func TestAnUndecodableRecordKeepsItsLineAndTheOthers(t *testing.T) {
	broken := []byte(unknownID)
	records := []host.Record{{Value: []byte("a")}, {Key: broken, Value: []byte("b")}, {Key: broken, Value: broken}}
	lines, undecodable, err := decode.AppendLines(t.Context(), []byte("before\n"), newSchemas(t, "", true), records...)
	if err != nil || len(undecodable) != 2 || undecodable[0].Index != 1 || undecodable[0].Value != nil || undecodable[1].Index != 2 {
		t.Fatalf("got %v, %v", undecodable, err)
	}
	if both := undecodable[1].Error(); !strings.Contains(both, "the key cannot") || !strings.Contains(both, "the value cannot") {
		t.Errorf("got %s", both)
	}
	got := strings.Split(string(lines), "\n")
	for i, end := range []string{"before", `[],"key_json":null,"value_json":"a"}`, `[],"value_json":"b"}`, "[]}"} {
		if !strings.HasSuffix(got[i], end) {
			t.Errorf("got %s, want it to end in %s", got[i], end)
		}
	}
}

func TestADeclaredRegistryWithoutASourceEndsTheRun(t *testing.T) {
	_, undecodable, err := decode.AppendLines(t.Context(), nil, newSchemas(t, "AvroConverter", false), host.Record{Value: []byte(avroValue())})
	if err == nil || len(undecodable) > 0 {
		t.Errorf("got %v, %v", undecodable, err)
	}
}

// decodeOne checks that every line is valid and reads back.
func FuzzLinesAreValid(f *testing.F) {
	for _, seed := range []string{avroValue(), protobufValue(f), jsonSchemaID + `{"a":-0.0e1}`, `{"schema":{"type":"bytes"},"payload":"\ud800"}`, "text"} {
		f.Add([]byte(seed))
	}
	schemas := newSchemas(f, "", true)
	f.Fuzz(func(t *testing.T, value []byte) {
		// Each unknown id takes one of a limited number of handles.
		if id, framed := wire.SchemaID(value); framed && id > 9 {
			t.Skip()
		}
		if member, failure := decodeOne(t, schemas, value); member != "" && failure != nil {
			t.Errorf("got both %s and %v", member, failure)
		}
	})
}
