package payload_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

var everything payload.Fields

func record(format sdk.Format, value string) *sdk.Record {
	r := sdk.NewRecord(sdk.Origin{ValueFormat: format})
	r.Value = sdk.Bytes([]byte(value))
	return r
}

func valueOf(r *sdk.Record) string {
	b, _ := r.Value.Get()
	return string(b)
}

func fields(t testing.TB, list string) payload.Fields {
	t.Helper()
	var f payload.Fields
	if err := f.UnmarshalText([]byte(list)); err != nil {
		t.Fatal(err)
	}
	return f
}

func replacing(old, with string) func(*payload.String) error {
	return func(s *payload.String) error {
		s.Set(strings.ReplaceAll(s.Text(), old, with))
		return nil
	}
}

// typed wraps a payload in an envelope whose schema has bytes in every kind of place.
func typed(body string) string {
	return `{"schema":{"type":"struct","name":"x","fields":[
		{"field":"s","type":"string","default":"x","optional":true},
		{"type":"bytes","field":"b"},
		{"type":"int8","field":"i"},
		{"type":"double","field":"d"},
		{"type":"array","items":{"type":"bytes"},"field":"a"},
		{"type":"map","keys":{"type":"string"},"values":{"type":"bytes"},"field":"m"},
		{"type":"map","keys":{"type":"bytes"},"values":{"type":"string"},"field":"e"},
		{"type":"struct","fields":[{"type":"bytes","field":"b"},{"type":"string","field":"s"}],"field":"n"}
	]},"payload":` + body + `}`
}

func TestEditStrings(t *testing.T) {
	tests := []struct {
		name             string
		format           sdk.Format
		fields, in, want string
	}{
		{name: "any depth", in: `{"x":"x","a":[["x"],{"b":"axb"}]}`, want: `{"x":"Y","a":[["Y"],{"b":"aYb"}]}`},
		{name: "numbers and spaces", in: "\r\n[ 1.10,\t9007199254740993 ,1E+400,-0, \"x\" ] ", want: "\r\n[ 1.10,\t9007199254740993 ,1E+400,-0, \"Y\" ] "},
		{name: "byte order mark", in: "\ufeff[\"x\"]", want: "\ufeff[\"Y\"]"},
		{name: "escapes between changes", in: `["x\u00E9é\/</\ud83d\ude00\u000a\nx"]`, want: `["Y\u00E9é\/</\ud83d\ude00\u000a\nY"]`},
		{name: "broken text between changes", in: "[\"x\\ud83d \xe9\xc0\x80\xed\xa0\xbd\x00\\uDE00x\"]", want: "[\"Y\\ud83d \xe9\xc0\x80\xed\xa0\xbd\x00\\uDE00Y\"]"},
		{name: "escaped match", in: `["\u0078"]`, want: `["Y"]`},
		{name: "duplicate names", fields: "a", in: `{"a":"x","a":"x"}`, want: `{"a":"Y","a":"Y"}`},
		{name: "beneath a path", fields: "a", in: `{"a":{"b":["x"]},"ab":"x"}`, want: `{"a":{"b":["Y"]},"ab":"x"}`},
		{name: "overlapping paths", fields: "a.b, a, *.b", in: `{"a":{"b":"x"}}`, want: `{"a":{"b":"Y"}}`},
		{name: "wildcard", fields: "u.*.mail", in: `{"u":[{"mail":"a@x.test","id":"x"}]}`, want: `{"u":[{"mail":"a@Y.test","id":"x"}]}`},
		{name: "index", fields: "a.1,b.1", in: `{"a":["x","x"],"b":{"1":"x"}}`, want: `{"a":["x","Y"],"b":{"1":"Y"}}`},
		{name: "quoted names", fields: "`a.b`,`*`", in: `{"a.b":"x","a":{"b":"x"},"*":"x"}`, want: `{"a.b":"Y","a":{"b":"x"},"*":"Y"}`},
		{name: "escaped name", fields: "é", in: `{"\u00e9":"x"}`, want: `{"\u00e9":"Y"}`},
		{name: "envelope paths", fields: "s", in: typed(`{"s":"x","n":{"s":"x"}}`), want: typed(`{"s":"Y","n":{"s":"x"}}`)},
		{
			name: "envelope bytes",
			in:   typed(`{"s":"x","b":"xxxx","a":["xxxx"],"m":{"k":"xxxx"},"e":[["xxxx","x"]],"n":{"b":"xxxx","s":"x"}}`),
			want: typed(`{"s":"Y","b":"xxxx","a":["xxxx"],"m":{"k":"xxxx"},"e":[["xxxx","Y"]],"n":{"b":"xxxx","s":"Y"}}`),
		},
		{name: "payload first", in: `{"payload":"x","schema":{"doc":"x","type":"string"}}`, want: `{"payload":"Y","schema":{"doc":"x","type":"string"}}`},
		{name: "null schema", format: sdk.FormatJSONEnvelope, fields: "a", in: `{"schema":null,"payload":{"a":"x"}}`, want: `{"schema":null,"payload":{"a":"Y"}}`},
		{name: "look-alike envelope", in: `{"schema":"x","payload":"x"}`, want: `{"schema":"Y","payload":"Y"}`},
		{name: "envelope ruled out", format: sdk.FormatJSON, fields: "payload", in: `{"schema":null,"payload":"x"}`, want: `{"schema":null,"payload":"Y"}`},
		{name: "declared scalar", format: sdk.FormatJSON, in: `"x"`, want: `"Y"`},
		{name: "text", format: sdk.FormatText, in: `{"x":\u0078`, want: `{"Y":\u0078`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := record(tt.format, tt.in)
			err := payload.Value(r).EditStrings(fields(t, tt.fields), replacing("x", "Y"))
			if got := valueOf(r); err != nil || got != tt.want {
				t.Errorf("got %q, %v\nwant %q", got, err, tt.want)
			}
		})
	}
}

func TestUnreadableDataFailsUnchangedAndUnquoted(t *testing.T) {
	const framed = "\x00\x00\x00\x00\x07secret"
	tests := []struct {
		format   sdk.Format
		in, want string
	}{
		{sdk.FormatUnknown, "secret", "key.converter=org.apache.kafka.connect.storage.StringConverter"},
		{sdk.FormatUnknown, `"secret"`, "key.converter"},
		{sdk.FormatUnknown, "  ", "key.converter"},
		{sdk.FormatUnknown, `{"a":"secret","b":`, "cut short after 18 bytes"},
		{sdk.FormatUnknown, `["secret"]` + "\x00x", "invalid JSON at byte 11"},
		{sdk.FormatUnknown, "[\x00\"\x00s\x00\"\x00]\x00", "key.converter"},
		{sdk.FormatUnknown, framed, "Schema Registry"},
		{sdk.FormatText, framed, "Schema Registry"},
		{sdk.FormatJSON, framed, "Schema Registry"},
		{sdk.FormatJSON, `["secret\q"]`, "key.converter declares JSON"},
		{sdk.FormatJSONEnvelope, `{"a":"secret"}`, "key.converter.schemas.enable=false"},
		{sdk.FormatJSONEnvelope, `{"schema":null,"payload":"secret","payload":1}`, "schemas.enable"},
		{sdk.FormatBytes, `["secret"]`, "key.converter declares the key as plain bytes"},
		{sdk.Format(99), `["secret"]`, "newer SDK"},
	}
	for _, tt := range tests {
		r := sdk.NewRecord(sdk.Origin{KeyFormat: tt.format})
		r.Key = sdk.Bytes([]byte(tt.in))
		err := payload.Key(r).EditStrings(everything, replacing("s", ""))
		if err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want an error with %q", tt.in, err, tt.want)
		}
		if !r.Key.Equal(sdk.Bytes([]byte(tt.in))) {
			t.Errorf("%q was changed", tt.in)
		}
	}
}

func TestSchemaHeaderRulesOutText(t *testing.T) {
	r := record(sdk.FormatText, "\x02a\x00")
	r.Headers = []sdk.Header{{Name: "__value_schema_id"}}
	if err := payload.Value(r).EditStrings(everything, replacing("\x00", "")); err == nil {
		t.Errorf("edited to %q", valueOf(r))
	}
}

func TestNullAndEmptyPass(t *testing.T) {
	for format := range sdk.FormatJSONEnvelope + 1 {
		for _, data := range []sdk.Data{sdk.Null(), sdk.Bytes(nil)} {
			r := record(format, "")
			r.Value = data
			err := payload.Value(r).EditStrings(everything, replacing("", "x"))
			found, setErr := payload.Value(r).Set("", "x")
			if err != nil || setErr != nil || found || !r.Value.Equal(data) {
				t.Errorf("format %d, %#v: got %#v, %v, %v", format, data, r.Value, err, setErr)
			}
		}
	}
}

func TestEmptiedTextIsNoTombstone(t *testing.T) {
	r := record(sdk.FormatText, "x")
	if err := payload.Value(r).EditStrings(everything, replacing("x", "")); err != nil || !r.Value.Equal(sdk.Bytes(nil)) {
		t.Errorf("got %#v, %v", r.Value, err)
	}
}

func TestFailedEditChangesNothing(t *testing.T) {
	const in = `["first","\u00e9b"]`
	for name, second := range map[string]func(*payload.String) error{
		"error":           func(*payload.String) error { return errors.New("no") },
		"out of range":    func(s *payload.String) error { s.Replace(0, 9, ""); return nil },
		"negative":        func(s *payload.String) error { s.Replace(-1, 0, "x"); return nil },
		"out of order":    func(s *payload.String) error { s.Replace(2, 3, ""); s.Replace(0, 2, ""); return nil },
		"half of escaped": func(s *payload.String) error { s.Replace(1, 2, ""); return nil },
	} {
		r := record(sdk.FormatJSON, in)
		err := payload.Value(r).EditStrings(everything, func(s *payload.String) error {
			if s.Path() == "1" {
				return second(s)
			}
			s.Set("")
			return nil
		})
		if err == nil || valueOf(r) != in {
			t.Errorf("%s: got %q, %v", name, valueOf(r), err)
		}
	}
}

func TestEditNames(t *testing.T) {
	tests := []struct{ fields, in, want, wantErr string }{
		{in: `{"ax":"x","b":[{"\/x":1}]}`, want: `{"a":"x","b":[{"\/":1}]}`},
		{in: `{"ax":{"a":1},"b":1,"b":2}`, want: `{"a":{"a":1},"b":1,"b":2}`},
		{in: `{"ax":1,"ax":2}`, want: `{"a":1,"a":2}`},
		{fields: "b", in: `{"ax":1,"b":{"ax":1}}`, want: `{"ax":1,"b":{"a":1}}`},
		{in: `{"ax":1,"a":2}`, wantErr: "same name"},
		{in: `{"\u0061":1,"ax":2}`, wantErr: "same name"},
		{in: `{"ax":1,"xa":2}`, wantErr: "same name"},
		{in: `{"\ud83dx\ude00":1,"😀":2}`, wantErr: "same name"},
		{fields: "ax", in: `{"ax":1,"a":2}`, wantErr: "same name"},
		{in: typed(`{"m":{"kx":""}}`), want: typed(`{"m":{"k":""}}`)},
		{in: typed(`{"sx":""}`), wantErr: "schema declares"},
		{in: `{"schema":{"type":"struct","fields":[{"type":"int8","field":"ax"}]},"payload":{"ax":1}}`, wantErr: "schema declares"},
	}
	for _, tt := range tests {
		r := record(sdk.FormatUnknown, tt.in)
		err := payload.Value(r).EditNames(fields(t, tt.fields), replacing("x", ""))
		checkOutcome(t, tt.in, valueOf(r), err, tt.want, tt.wantErr)
	}
}

func checkOutcome(t *testing.T, in, got string, err error, want, wantErr string) {
	t.Helper()
	if wantErr != "" {
		want = in
	}
	if got != want || (err != nil) != (wantErr != "") || err != nil && !strings.Contains(err.Error(), wantErr) {
		t.Errorf("%s:\ngot  %s, %v\nwant %s, %q", in, got, err, want, wantErr)
	}
}

func TestPathsReadBack(t *testing.T) {
	const in = "{\"a.b\":{\"\":[0,\"1\"],\"*\":\"2\",\" c\":\"3\"},\"`,\":\"4\",\"0\":\"5\",\"d[0]\":\"6\"}"
	part := payload.Value(record(sdk.FormatJSON, in))
	var paths []string
	err := part.EditStrings(everything, func(s *payload.String) error {
		paths = append(paths, s.Path())
		if got, _, err := part.Get(s.Path()); got != s.Text() {
			t.Errorf("Get(%q) = %v, %v", s.Path(), got, err)
		}
		return nil
	})
	want := []string{"`a.b`.``.1", "`a.b`.`*`", "`a.b`.` c`", "```,`", "`0`", "`d[0]`"}
	if err != nil || !slices.Equal(paths, want) {
		t.Errorf("got %q, %v", paths, err)
	}
}

func TestDepthLimit(t *testing.T) {
	nest := func(depth int, inner string) string {
		return strings.Repeat(`{"a":[`, depth/2) + inner + strings.Repeat("]}", depth/2)
	}
	r := record(sdk.FormatUnknown, nest(10_000, `"x"`))
	if err := payload.Value(r).EditStrings(fields(t, "a,b"), replacing("x", "Y")); err != nil || valueOf(r) != nest(10_000, `"Y"`) {
		t.Errorf("at the limit: %v", err)
	}
	for _, in := range []string{nest(10_000, "[]"), strings.Repeat("[", 8<<20)} {
		err := payload.Value(record(sdk.FormatUnknown, in)).EditStrings(everything, replacing("x", "Y"))
		if err == nil || !strings.Contains(err.Error(), "limit of 10000 levels") {
			t.Errorf("beyond the limit: %v", err)
		}
	}
}
