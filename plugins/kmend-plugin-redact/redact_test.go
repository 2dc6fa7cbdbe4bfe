package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
)

type settings struct{ file, literals, regex, fields, blank string }

func (s settings) try(t testing.TB) (*redact, error) {
	p := spec.New().(*redact)
	p.File, p.Literals, p.Regex = s.file, s.literals, s.regex
	if err := p.Fields.UnmarshalText([]byte(s.fields)); err != nil {
		return nil, err
	}
	if s.blank != "" {
		if err := p.Blank.UnmarshalText([]byte(s.blank)); err != nil {
			return nil, err
		}
	}
	if err := p.Validate(); err != nil {
		return nil, err
	}
	return p, p.Open(t.Context())
}

func (s settings) start(t testing.TB) *redact {
	t.Helper()
	p, err := s.try(t)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func data(s string) sdk.Data { return sdk.Bytes([]byte(s)) }

func mend(t testing.TB, p *redact, format sdk.Format, value string) (string, error) {
	r := sdk.NewRecord(sdk.Origin{ValueFormat: format})
	r.Value = data(value)
	err := p.Mend(t.Context(), r)
	b, _ := r.Value.Get()
	return string(b), err
}

func TestValues(t *testing.T) {
	const (
		framed   = "\x00\x00\x00\x00\x07"
		envelope = `{"schema":{"type":"struct","fields":[{"type":"int64","field":"n"}]},"payload":`
	)
	secret, card := settings{literals: "zq9/x"}, settings{regex: `\d{16}`}
	in := func(fields string) settings { return settings{literals: "zq9/x\n4242", fields: fields} }
	for _, tt := range []struct {
		name string
		settings
		format          sdk.Format
		in, want, fails string
	}{
		{name: "text", settings: secret, in: "a zq9/x b", want: "a ***** b"},
		{name: "blank", settings: settings{literals: "zq9/x", blank: `\u0020`}, in: `["zq9/x"]`, want: `["     "]`},
		{name: "escaped", settings: secret, in: `{"a": "zq9\/x\n"}`, want: `{"a": "******\n"}`},
		{name: "Avro", settings: secret, in: framed + "\x0azq9/x\x02", want: framed + "\x0a*****\x02"},
		{name: "number", settings: in(""), in: `[4242,-4242.5,942427,0.4242,"4242"]`, want: `[1000,-1000.5,900007,0.0000,"****"]`},
		{name: "number across its point", settings: settings{literals: "12.5e1"}, in: `[12.5e1]`, want: `[10.0e0]`},
		{name: "number with a digit for a blank", settings: settings{literals: "4242", blank: "4"}, in: `[4242]`, want: `[1000]`},
		{name: "number of zeros", settings: settings{literals: "0000"}, in: `[70000]`, want: `[71111]`},
		{name: "number that any digits match", settings: card, in: `{"n":4111111111111111}`, want: `{"n":0               }`},
		{name: "bare number", settings: in(""), in: `4242`, want: `1000`},
		{name: "digits as text", settings: in(""), format: sdk.FormatText, in: `4242`, want: `****`},
		{name: "registry JSON", settings: in(""), in: framed + `{"n":4242}`, want: framed + `{"n":1000}`},
		{name: "mark and control byte", settings: in(""), in: "\ufeff[\"\x00\",4242]", want: "\ufeff[\"\x00\",1000]"},
		{name: "NaN and a terminator", settings: in(""), in: `[NaN,4242,"zq9\/x"]` + "\x00", want: `[NaN,1000,"******"]` + "\x00"},
		{name: "escaped digits in a string", settings: in(""), in: `["[4\u003242]"]`, want: `["[0        ]"]`},
		{name: "number that every digit matches", settings: settings{regex: `\d+`}, in: `[12]`, fails: "any other digits"},
		{name: "text that looks like a number in JSON", settings: settings{regex: `\d+`}, in: `["[12]"]`, want: `["[**]"]`},
		{name: "envelope's schema", settings: in(""), in: `{"payload":4242,"schema":{"type":"int64","doc":"4242"}}`, want: `{"payload":1000,"schema":{"type":"int64","doc":"****"}}`},
		{name: "names in a string", settings: settings{literals: "abcd\nefgh"}, in: `{"abcd":"{\"abcd\":1,\"efgh\":2}"}`, want: `{"****":"{\"****\":1,\"***2\":2}"}`},
		{name: "broken JSON is text", settings: settings{literals: `b":"c",true,"d`}, in: `[{"ab":"c",true,"de"]`, want: `[{"a**************e"]`},
		{name: "across JSON's syntax", settings: settings{literals: `b":["c",true,17`}, in: `{"ab":["c",true,175]}`, want: `{"a*":["*",true,105]}`},
		{name: "only syntax", settings: settings{literals: "true"}, in: `[true]`, fails: "JSON's own syntax"},
		{name: "names", settings: settings{literals: "abcd\nefgh\nijkl"},
			in: `{"abcd":{"efgh":1},"efgh":2,"***3":3,"ijkl":4}`, want: `{"****":{"****":1},"***2":2,"***3":3,"***4":4}`},
		{name: "regex in text", settings: card, in: "no 4111111111111111.", want: "no ****************."},
		{name: "regex in binary", settings: settings{regex: `zq9.{3}`}, in: framed + "\x06zq9\x04ab", fails: "value.converter="},
		{name: "regex in declared bytes", settings: settings{regex: `zq9`}, format: sdk.FormatBytes, in: "\x06zq9\x04", want: "\x06***\x04"},
		{name: "literal in binary beside a regex", settings: settings{literals: "zq9/x", regex: "nope"}, in: "\x01zq9/x", want: "\x01*****"},

		{name: "fields", settings: in("a,c.*.d"), in: `{"a":"zq9\/x","b":"zq9/x","c":[{"d":4242,"e":4242}]}`,
			want: `{"a":"******","b":"zq9/x","c":[{"d":1000,"e":4242}]}`},
		{name: "beneath a field", settings: in("a"), in: `{"a":{"zq9/x":[4242]},"zq9/x":1}`, want: `{"a":{"*****":[1000]},"zq9/x":1}`},
		{name: "odd names", settings: in("`a.``b`.`0`,é"), in: "{\"a.`b\":{\"0\":4242},\"\\u00e9\":4242}", want: "{\"a.`b\":{\"0\":1000},\"\\u00e9\":1000}"},
		{name: "envelope", settings: in("n"), in: envelope + `{"n":4242}}`, want: envelope + `{"n":1000}}`},
		{name: "no envelope", settings: in("payload"), in: `{"schema":4242,"payload":4242}`, want: `{"schema":4242,"payload":1000}`},
		{name: "whole field", settings: settings{regex: `^.+$`, fields: "a,n"}, in: `{"a":"x\"y","b":"z","n":-12}`, want: `{"a":"****","b":"z","n":0  }`},
		{name: "fields beyond broken JSON", settings: in("a,b.c"), in: `{"a":4242,"b":"{\"c\":4242"}`, fails: "leads into the string"},
		{name: "fields of text", settings: in("a"), format: sdk.FormatText, in: `{"a":4242}`, fails: "has no fields"},
		{name: "fields of opaque data", settings: in("a"), in: "\x01zq9/x", fails: "value.converter"},
		{name: "fields of clean opaque data", settings: in("a"), in: "\x01", want: "\x01"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := mend(t, tt.start(t), tt.format, tt.in)
			if tt.fails != "" {
				if err == nil || !strings.Contains(err.Error(), tt.fails) || strings.Contains(err.Error(), "zq9") || got != tt.in {
					t.Errorf("got %q, %v; want an error with %q", got, err, tt.fails)
				}
			} else if err != nil || got != tt.want {
				t.Errorf("got %q, %v; want %q", got, err, tt.want)
			}
		})
	}
}

func TestKeyAndHeaders(t *testing.T) {
	for fields, want := range map[string]string{"": "****", "*": "****", "a": "zq9x"} {
		r := sdk.NewRecord(sdk.Origin{})
		r.Key = data("k-zq9x")
		r.Headers = []sdk.Header{{Name: "h-zq9x"}, {Name: "auth", Value: data("Bearer zq9x")}}
		if err := (settings{literals: "zq9x", fields: fields}).start(t).Mend(t.Context(), r); err != nil {
			t.Fatal(err)
		}
		if !r.Key.Equal(data("k-"+want)) || r.Headers[0].Name != "h-"+want || !r.Headers[1].Value.Equal(data("Bearer "+want)) {
			t.Errorf("fields %q: got %v", fields, r)
		}
		if !r.Value.Equal(sdk.Null()) || !r.Headers[0].Value.Equal(sdk.Null()) {
			t.Errorf("fields %q: a null is gone", fields)
		}
	}
}

func TestSettings(t *testing.T) {
	file := filepath.Join(t.TempDir(), "leak.txt")
	if err := os.WriteFile(file, []byte("\xff\xfez\x00q\x009\x00x\x00\r\x00\n\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := mend(t, settings{file: file, regex: "b+"}.start(t), sdk.FormatUnknown, "a zq9x bb"); got != "a **** **" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for s, want := range map[settings]string{
		{}:                              "nothing to mask",
		{file: file, literals: "zq9x"}:  "both set",
		{file: file + ".gone"}:          "cannot read",
		{file: os.DevNull, regex: "a"}:  "empty",
		{literals: "zq9x\nzq9"}:         "literals: secret 2 ",
		{regex: "(zq9"}:                 "missing closing )",
		{regex: "(zq9)*"}:               "empty text",
		{literals: "zq9x", blank: `"`}:  "printable ASCII",
		{literals: "zq9x", blank: "é"}:  "printable ASCII",
		{literals: "zq9x", blank: "**"}: "printable ASCII",
	} {
		if _, err := s.try(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "zq9") {
			t.Errorf("%+v: got %v, want %q", s, err, want)
		}
	}
}

// shape counts the values in JSON, as a parser that drops repeated names sees them.
func shape(v any) int {
	n := 1
	switch v := v.(type) {
	case []any:
		for _, e := range v {
			n += shape(e)
		}
	case map[string]any:
		for _, e := range v {
			n += shape(e)
		}
	}
	return n
}

func parse(text string) (v any, err error) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	err = d.Decode(&v)
	return v, err
}

// The secret is any stretch of the value.
func FuzzJSONStaysValid(f *testing.F) {
	const doc = `{"a":{"name":"é\u00e9\\\"😀%41","nume":[-10.25e+3,true,null,1234567]},"b":"YWJjPz8\/"}`
	for from := range len(doc) {
		for _, size := range []uint8{4, 7, 15} {
			f.Add(doc, uint8(from), size, from%3 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, value string, from, size uint8, fields bool) {
		if int(from)+int(size) > len(value) || strings.Contains(value[from:][:size], "\x00") { // a list with zeros is UTF-16
			return
		}
		s := settings{literals: value[from:][:size]}
		if fields {
			s.fields = "a"
		}
		p, err := s.try(t)
		if err != nil {
			return
		}
		got, err := mend(t, p, sdk.FormatUnknown, value)
		if err != nil {
			if got != value {
				t.Fatalf("%v, but the value became %q", err, got)
			}
			return
		}
		if len(got) != len(value) || !fields && (p.matcher.Match([]byte(got)) || bytes.Contains([]byte(got), []byte(s.literals))) {
			t.Fatalf("%q in %q: got %q", s.literals, value, got)
		}
		if json.Valid([]byte(value)) {
			before, _ := parse(value)
			if after, err := parse(got); err != nil || shape(after) < shape(before) {
				t.Fatalf("%q in %q: got %q, %v", s.literals, value, got, err)
			}
		}
	})
}
