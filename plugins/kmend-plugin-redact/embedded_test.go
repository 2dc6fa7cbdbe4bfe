package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/sdktest"
)

// A carrier puts a text into the field doc of a record.
type carrier struct {
	marked bool // as JSON
	record func(t testing.TB, doc string) *sdk.Record
}

func inAvro(typ string) func(testing.TB, string) *sdk.Record {
	return func(t testing.TB, doc string) *sdk.Record {
		return sdktest.Avro(t, `{"type":"record","name":"R","fields":[{"name":"doc","type":["null",`+typ+`]}]}`, append(binary.AppendVarint([]byte{2}, int64(len(doc))), doc...))
	}
}

func inJSON(before, after string) func(testing.TB, string) *sdk.Record {
	return func(_ testing.TB, doc string) *sdk.Record {
		quoted, _ := json.Marshal(doc)
		return sdktest.Value(before + string(quoted) + after)
	}
}

var carriers = map[string]carrier{
	"marked Avro": {true, inAvro(`{"type":"string","connect.name":"io.debezium.data.Json"}`)},
	"Avro string": {false, inAvro(`"string"`)},
	"Avro bytes":  {false, inAvro(`"bytes"`)},
	"marked Protobuf": {true, func(t testing.TB, doc string) *sdk.Record {
		const schema = `syntax = "proto3"; message M { string doc = 1 [(m) = "io.debezium.data.Json"]; }`
		return sdktest.Protobuf(t, schema, append(binary.AppendUvarint([]byte{0x0a}, uint64(len(doc))), doc...))
	}},
	"JSON":     {false, inJSON(`{"doc":`, `}`)},
	"envelope": {true, inJSON(`{"schema":{"type":"struct","fields":[{"type":"string","name":"io.debezium.data.Json","field":"doc"}]},"payload":{"doc":`, `}}`)},
}

func valueOf(r *sdk.Record) string {
	b, _ := r.Value.Get()
	return string(b)
}

// heldDoc returns the field doc of a carrier's value. In a binary one, it is the last size bytes.
func heldDoc(value string, size int) string {
	doc := value[max(0, len(value)-size):]
	if value[0] == '{' {
		_ = json.NewDecoder(strings.NewReader(value[strings.Index(value, `"doc":`)+len(`"doc":`):])).Decode(&doc) // if it fails, so does the caller's check
	}
	return doc
}

func TestEmbeddedJSONStaysJSON(t *testing.T) {
	const doc = `{"n":4242,"s":"a 4242","deep":"[4242]"}`
	for name, c := range carriers {
		check := func(s settings, in string, want ...string) {
			t.Helper()
			r := c.record(t, in)
			err := s.start(t).Mend(t.Context(), r)
			for _, w := range want {
				if err == nil && valueOf(r) == valueOf(c.record(t, w)) {
					return
				}
			}
			t.Errorf("%s, %+v: got %q, %v", name, s, valueOf(r), err)
		}
		check(settings{literals: "4242"}, doc, `{"n":1000,"s":"a ****","deep":"[1000]"}`)
		check(settings{literals: "4242", fields: "doc"}, doc, `{"n":1000,"s":"a ****","deep":"[1000]"}`, `{"n":0   ,"s":"a ****","deep":"[1000]"}`)
		check(settings{regex: `\d{16}`}, `[4111111111111111]`, `[0               ]`)
		check(settings{literals: "true"}, `[true]`, `[****]`)
		check(settings{literals: "4242"}, `[NaN,4242]`+"\x00", `[NaN,1000]`+"\x00")
		if name != "Avro bytes" {
			check(settings{literals: "4242", fields: "doc.n"}, doc, strings.Replace(doc, "4242", "1000", 1), strings.Replace(doc, "4242", "0   ", 1))
			check(settings{literals: "4242", fields: "doc.deep.0"}, doc, strings.Replace(doc, "[4242]", "[1000]", 1), strings.Replace(doc, "[4242]", "[0   ]", 1))
			check(settings{literals: "abcd\nefgh", fields: "doc.m"}, `{"m":{"abcd":"x"},"n":"efgh"}`, `{"m":{"****":"x"},"n":"efgh"}`)
		}
		if c.marked {
			check(settings{literals: "4242"}, `4242`, `1000`)
			check(settings{literals: "4242", fields: "doc"}, `4242`, `1000`, `0   `)
			check(settings{regex: `\d+`, fields: "doc"}, `{"n":4242}`, `{"n":0   }`)
			r := c.record(t, `{"n":4242}`)
			if err := (settings{regex: `:\d+`}).start(t).Mend(t.Context(), r); !errors.Is(err, errNumber) || valueOf(r) != valueOf(c.record(t, `{"n":4242}`)) {
				t.Errorf("%s: a number that no digits mask gave %q, %v", name, valueOf(r), err)
			}
		}
	}
}

func TestMemoryDoesNotGrowWithTheNumberOfTokens(t *testing.T) {
	value := "[" + strings.Repeat("1,", 500_000) + `"zq9/x"]`
	allocated := func(value string) uint64 {
		p, r := settings{literals: "zq9/x"}.start(t), sdktest.Value(value)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if err := p.Mend(t.Context(), r); err != nil || strings.Contains(valueOf(r), "zq9") {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	many, two := allocated(value), allocated(`["`+strings.Repeat("1,", 500_000)+`","zq9/x"]`)
	t.Logf("%d bytes for 500,001 tokens, %d for two", many, two)
	if many > two+500_000 {
		t.Errorf("%d bytes for 500,001 tokens, but %d for two of the same length", many, two)
	}
}

// The secret is some digits of a document. With fields, a number that becomes 0 may still match.
func FuzzEmbeddedJSON(f *testing.F) {
	f.Add(`{"a":[-12345.5e10,"x12345\n"],"12345":"{\"b\":12345}"}`, uint16(2345))
	f.Fuzz(func(t *testing.T, doc string, digits uint16) {
		secret := strconv.Itoa(1000 + int(digits-1000)%9000)
		if strings.IndexAny(strings.TrimSpace(doc), "{[") != 0 || !json.Valid([]byte(doc)) || !utf8.ValidString(doc) {
			return
		}
		for name, c := range carriers {
			for _, fields := range []string{"", "doc"} {
				p, r := settings{literals: secret, fields: fields}.start(t), c.record(t, doc)
				before := valueOf(r)
				if p.Mend(t.Context(), r) != nil {
					continue
				}
				after := valueOf(r)
				got := heldDoc(after, len(doc))
				if len(after) != len(before) || !json.Valid([]byte(got)) || fields == "" && p.matcher.Match([]byte(after)) {
					t.Fatalf("%s, fields %q: %s in %q gave %q", name, fields, secret, doc, after)
				}
			}
		}
	})
}

func TestANumberStaysANumberAsDeepAsTheMatcherSees(t *testing.T) {
	nest := func(text string) string {
		for range 7 {
			text = "[" + strconv.Quote(text) + "]"
		}
		return text
	}
	got, err := mend(t, settings{literals: "4242"}.start(t), sdk.FormatJSON, nest("[4242]"))
	if want := nest("[1000]"); got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
