package main

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
)

type settings struct {
	fields, target, replacement string
	escapes, keys               bool
}

func (s settings) try() (*stripNull, error) {
	p := &stripNull{Escapes: s.escapes, Keys: s.keys}
	for _, err := range []error{
		p.Fields.UnmarshalText([]byte(s.fields)),
		p.Target.UnmarshalText([]byte(s.target)),
		p.Replacement.UnmarshalText([]byte(s.replacement)),
	} {
		if err != nil {
			return nil, err
		}
	}
	return p, p.Validate()
}

func (s settings) start(t testing.TB) *stripNull {
	t.Helper()
	p, err := s.try()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func text(s string) sdk.Data { return sdk.Bytes([]byte(s)) }

func mend(t testing.TB, p sdk.Plugin, format sdk.Format, value string) (string, error) {
	r := sdk.NewRecord(sdk.Origin{Topic: "orders", Partition: 2, Offset: 41, ValueFormat: format})
	r.Value = text(value)
	err := p.Mend(t.Context(), r)
	b, _ := r.Value.Get()
	return string(b), err
}

func captureLog(t *testing.T) *bytes.Buffer {
	old, log := slog.Default(), new(bytes.Buffer)
	slog.SetDefault(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	t.Cleanup(func() { slog.SetDefault(old) })
	return log
}

func change(before, after string) string {
	const row = `"type":"struct","optional":true,"fields":[{"type":"string","field":"n"},` +
		`{"type":"string","optional":true,"default":"basic\u0000","field":"tier"},{"type":"bytes","field":"raw"}]`
	return `{"schema":{"type":"struct","fields":[{` + row + `,"field":"before"},{` + row + `,"field":"after"},{"type":"string","field":"op"}]},` +
		`"payload":{"before":{"n":"` + before + `","tier":null,"raw":"AAAA"},"after":{"n":"` + after + `","tier":null,"raw":"AAAA"},"op":"u"}}`
}

func TestValues(t *testing.T) {
	const framed = "\x00\x00\x00\x00\x07\x00\x02\x00"
	const marked = `{"schema":{"type":"string","name":"io.debezium.data.Json"},"payload":`
	escapes := settings{escapes: true}
	tests := []struct {
		name string
		settings
		format            sdk.Format
		in, want, wantErr string // an empty want means unchanged
	}{
		{name: "change event", in: change(`a\u0000`, `a\u0000b`), want: change("a", "ab")},
		{name: "one field of it", settings: settings{fields: "after.n"}, in: change(`a\u0000`, `a\u0000b`), want: change(`a\u0000`, "ab")},
		{name: "base64", settings: settings{target: "A"}, in: change("Ab", "A"), want: change("b", "")},
		{name: "escaped backslash", in: `{"p":"c:\\u0000x","q":"a\\\u0000"}`, want: `{"p":"c:\\u0000x","q":"a\\"}`},
		{name: "JSON in a string, as text", in: `{"doc":"{\"a\":[\"x\\u0000\"]}"}`},
		{name: "JSON in a string, as JSON", settings: escapes, in: `{"doc":"{\"a\":[\"x\\u0000\"]}"}`, want: `{"doc":"{\"a\":[\"x\"]}"}`},
		{name: "its escaped backslash", settings: escapes, in: `["\\\\u0000","\\\\\\u0000"]`, want: `["\\\\u0000","\\\\"]`},
		{name: "its letters escaped", settings: escapes, in: `["a\u005c\u0075000\u0030"]`, want: `["a"]`},
		{name: "surrogates stay", in: `{"a":"\u0000hi\ud83d\u0000","b":"\ud83d\ude00"}`, want: `{"a":"hi\ud83d","b":"\ud83d\ude00"}`},
		{name: "invalid UTF-8 stays", in: "{\"n\":\"caf\xe9\\u0000\"}", want: "{\"n\":\"caf\xe9\"}"},
		{name: "names", in: `{"v":{"t":["ok","x\u0000"],"k\u0000":1}}`, want: `{"v":{"t":["ok","x"],"k":1}}`},
		{name: "duplicate name", in: `{"k":2,"k\u0000":1}`, wantErr: "same name"},
		{name: "names kept apart", settings: settings{replacement: `\uFFFD`}, in: `{"k":2,"k\u0000":1}`, want: "{\"k\":2,\"k\ufffd\":1}"},
		{name: "names only for NUL", settings: settings{target: "k"}, in: `{"k":"k"}`, want: `{"k":""}`},
		{name: "nested leaf", settings: settings{fields: "u.*.mail"}, in: `{"u":[{"mail":"\u0000","id":"\u0000"}]}`, want: `{"u":[{"mail":"","id":"\u0000"}]}`},
		{name: "zero byte in a string", in: "{\"a\x00\":\"b\x00\\n\"}", want: `{"a":"b\n"}`},
		{name: "zero byte outside", in: "{\"a\":1}\x00", want: `{"a":1}`},
		{name: "C terminator", in: `{"a":"x\u0000"}` + "\x00", want: `{"a":"x"}`},
		{name: "zero bytes between tokens", settings: settings{replacement: "?"}, in: "{\"a\":\x00\"\x00\",\x00\"b\":1\x00}\n\x00\x00", want: "{\"a\":\"?\",\"b\":1}\n"},
		{name: "terminator of an envelope", in: change(`a\u0000`, "b") + "\x00", want: change("a", "b")},
		{name: "terminator of marked JSON", in: marked + `"{\"a\":\"\\u0000\"}\u0000"}`, want: marked + `"{\"a\":\"\"}"}`},
		{name: "terminator outside the fields", settings: settings{fields: "a"}, in: `{"a":"x\u0000"}` + "\x00", want: `{"a":"x"}` + "\x00"},
		{name: "zero byte in a number", in: "[12\x003]", wantErr: "invalid JSON at byte 4"},
		{name: "UTF-16", in: "[\x001\x00]\x00", wantErr: "invalid JSON at byte 1"},
		{name: "NaN", in: `[NaN,-Infinity,"\u0000"]`, want: `[NaN,-Infinity,""]`},
		{name: "path into a string", settings: settings{fields: "doc.a"}, in: `{"doc":"{\"a\":\"x\\u0000\",\"b\":\"\\u0000\"}"}`, want: `{"doc":"{\"a\":\"x\",\"b\":\"\\u0000\"}"}`},
		{name: "path into broken JSON", settings: settings{fields: "doc.a"}, in: `{"doc":"{\"a\":\"x\\u0000"}`, wantErr: "leads into the string"},
		{name: "path on text", settings: settings{fields: "a"}, format: sdk.FormatText, in: `{"a":"` + "\x00" + `"}`, wantErr: "has no fields"},
		{name: "cut short", in: `{"a":"\u0000`, wantErr: "cut short"},
		{name: "framed", in: framed, wantErr: "Schema Registry"},
		{name: "framed, declared as text", format: sdk.FormatText, in: framed, wantErr: "Schema Registry"},
		{name: "binary", in: "\x08\x00\x12", wantErr: "value.converter"},
		{name: "declared bytes", format: sdk.FormatBytes, in: `["\u0000"]`, wantErr: "value.converter"},
		{name: "opaque and clean", in: "hello"},
		{name: "text", format: sdk.FormatText, in: "\x00hello\x00 \\u0000", want: `hello \u0000`},
		{name: "text with escapes", settings: escapes, format: sdk.FormatText, in: `a\u0000\\u0000`, want: `a\\u0000`},
		{name: "every spelling", settings: settings{target: "/"}, in: `["a/\/\u002f\u002Fb"]`, want: `["ab"]`},
		{name: "short escape", settings: settings{target: `\u000A`, replacement: `\u0020`}, in: "[\n\"a\\nb\\\\n\"]", want: "[\n\"a b\\\\n\"]"},
		{name: "surrogate pair", settings: settings{target: `\uD83D\uDE00`}, in: `["😀\ud83d\uDE00\ud83d\ude01"]`, want: `["\ud83d\ude01"]`},
		{name: "either case", settings: settings{target: "ê", escapes: true}, in: `["\\u00Ea"]`, want: `[""]`},
		{name: "letters of a pair", settings: settings{target: "😀", escapes: true}, in: `["\\uD83d\\udE00\\ud83d"]`, want: `["\\ud83d"]`},
		{name: "target in its own letters", settings: settings{target: "0", escapes: true}, in: `["1\\u00300"]`, want: `["1"]`},
		{name: "replacement is escaped", settings: settings{replacement: `"\`}, in: `["\u0000"]`, want: `["\"\\"]`},
		{name: "removal spells it", settings: escapes, in: `["a\\u00\\u0\u000000000b"]`, want: `["ab"]`},
		{name: "removal spells letters only", in: `["\\u00\u000000"]`, want: `["\\u0000"]`},
		{name: "replacement spells it", settings: settings{replacement: "0", escapes: true}, in: `["a\\u000\u0000"]`, want: `["a0"]`},
		{name: "removal joins a pair", settings: settings{target: "😀"}, in: `["\ud83d😀\ude00"]`, want: `[""]`},
		{name: "removal joins bytes", settings: settings{target: "é"}, in: "[\"\xc3é\xa9\"]", want: `[""]`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if tt.want == "" {
				tt.want = tt.in
			}
			got, err := mend(t, tt.start(t), tt.format, tt.in)
			if got != tt.want || (err != nil) != (tt.wantErr != "") || err != nil && !strings.Contains(err.Error(), tt.wantErr) {
				t.Errorf("got  %q, %v\nwant %q, %q", got, err, tt.want, tt.wantErr)
			}
		})
	}
}

func TestOnlyTheJavaNameHasEscapesOn(t *testing.T) {
	for i, want := range []string{`["\\u0000"]`, `[""]`} {
		p := specs[i].New()
		if err := p.(sdk.Validator).Validate(); err != nil {
			t.Fatal(err)
		}
		if got, err := mend(t, p, sdk.FormatUnknown, `["\\u0000\u0000"]`); got != want || err != nil {
			t.Errorf("%s: got %s, %v", specs[i].Name, got, err)
		}
	}
}

func TestTopic(t *testing.T) {
	for topics, cleaned := range map[string]bool{"": true, "*": true, "orders": true, "a orders": true, "Orders": false, "order": false} {
		p := settings{}.start(t)
		p.Topics = strings.Fields(topics)
		if got, err := mend(t, p, sdk.FormatUnknown, `["\u0000"]`); err != nil || (got == `[""]`) != cleaned {
			t.Errorf("%q: got %s, %v", topics, got, err)
		}
	}
}

func TestOneDirtyRowAmongManyIsLocated(t *testing.T) {
	log, p := captureLog(t), settings{}.start(t)
	for i := range 3000 {
		want := fmt.Sprintf(`{"id":%d,"note":"secret"}`, i)
		in := want
		if i == 41 {
			in = strings.Replace(want, "secret", `secret\u0000`, 1)
		}
		if got, err := mend(t, p, sdk.FormatUnknown, in); got != want || err != nil {
			t.Fatalf("got %s, %v", got, err)
		}
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || strings.Contains(got, "secret") ||
		!strings.Contains(got, "partition=2 offset=41 part=value path=note") {
		t.Errorf("log: %s", got)
	}
}

func TestKeys(t *testing.T) {
	tests := []struct {
		settings
		format   sdk.Format
		in, want string
		warnings int
	}{
		{settings{}, sdk.FormatText, "k\x00", "k\x00", 0},
		{settings{keys: true}, sdk.FormatText, "k", "k", 0},
		{settings{keys: true}, sdk.FormatText, "k\x00", "k", 1},
		{settings{keys: true}, sdk.FormatText, "\x00", "", 1},
		{settings{keys: true, replacement: `\ufffd`}, sdk.FormatText, "k\x00", "k\ufffd", 1},
		{settings{keys: true, fields: "note"}, sdk.FormatUnknown, `{"id":"k\u0000"}`, `{"id":"k"}`, 1},
	}
	for _, tt := range tests {
		log, p := captureLog(t), tt.start(t)
		for _, value := range []sdk.Data{text(`{"note":"row"}`), sdk.Null(), text("")} {
			r := sdk.NewRecord(sdk.Origin{KeyFormat: tt.format})
			r.Key, r.Value = text(tt.in), value
			if err := p.Mend(t.Context(), r); err != nil || !r.Key.Equal(text(tt.want)) || !r.Value.Equal(value) {
				t.Errorf("%+v with value %v: got %v, %v", tt, value, r, err)
			}
		}
		if got := strings.Count(log.String(), "collide"); got != tt.warnings {
			t.Errorf("%+v: %d warnings", tt, got)
		}
	}

	r := &sdk.Record{Key: text("\x00\x00\x00\x00\x00\x00\x00\x07")} // a Java long
	if err := (settings{keys: true}).start(t).Mend(t.Context(), r); err == nil || !strings.Contains(err.Error(), "key.converter") {
		t.Errorf("binary key: %v", err)
	}
}

func TestSettings(t *testing.T) {
	for in, want := range map[string]target{"": 0, "NULL_CHAR": 0, "\x00": 0, `\u0000`: 0, `\u0020`: ' ', `\`: '\\', "😀": '😀', `\ufffd`: 0xfffd} {
		got := settings{target: in}.start(t).Target
		shown, _ := got.MarshalText()
		if again := (settings{target: string(shown)}).start(t).Target; got != want || again != want {
			t.Errorf("%q: got %q, shown as %q", in, got, shown)
		}
	}
	for _, s := range []settings{
		{target: "ab"}, {target: `\n`}, {target: `\ud83d`}, {target: "\xe9"}, {replacement: `\ude00`},
		{replacement: `a\u0000`}, {target: "a", replacement: "a"}, {replacement: `\u00`, escapes: true},
	} {
		if _, err := s.try(); err == nil {
			t.Errorf("%+v was accepted", s)
		}
	}
}

// A parse would fail on the broken values, and allocate on the others.
func TestCleanRecordsAreNotParsed(t *testing.T) {
	clean := `{"a":"\u00e9\n\ud83d\ude01 \\u00e9 c:\\\\x","` + strings.Repeat("long", 20) + `":1}`
	for _, s := range []settings{
		{}, {escapes: true, keys: true}, {fields: "a,missing." + strings.Repeat("long", 30)}, {target: "😀", escapes: true}, {target: "ê", escapes: true},
	} {
		for _, value := range []string{clean, clean[:30], "\xff\\", strings.Repeat("[", 20_000)} {
			for format := range sdk.FormatJSONEnvelope + 1 {
				p, ctx := s.start(t), t.Context()
				r := sdk.NewRecord(sdk.Origin{KeyFormat: format, ValueFormat: format})
				r.Key, r.Value = text(value), text(value)
				allocations := testing.AllocsPerRun(3, func() {
					if err := p.Mend(ctx, r); err != nil {
						t.Fatalf("%+v on %.40q: %v", s, value, err)
					}
				})
				if allocations != 0 {
					t.Errorf("%+v on %.40q: %v allocations", s, value, allocations)
				}
			}
		}
	}
}

func BenchmarkMend(b *testing.B) {
	plain := func(note string) string {
		return `{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},{"type":"string","optional":true,"field":"name"},` +
			`{"type":"string","optional":true,"field":"note"}],"optional":false,"name":"orders"},"payload":{"id":12345,"name":"Some Name","note":"` +
			strings.Repeat("some words ", 22) + note + `"}}`
	}
	for _, bench := range []struct {
		name, value string
		settings
	}{
		{"clean", plain(""), settings{}},
		{"clean, escapes", plain(""), settings{escapes: true, fields: "note"}},
		{"dirty", plain(`\u0000`), settings{}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			p, ctx, value, r := bench.start(b), b.Context(), text(bench.value), new(sdk.Record)
			b.SetBytes(int64(len(bench.value)))
			b.ReportAllocs()
			for b.Loop() {
				r.Value = value
				if err := p.Mend(ctx, r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
