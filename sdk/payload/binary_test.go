package payload_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
)

// Random Avro meets Apache's own decoder in the end-to-end tests.

const (
	avroRow = `{"type":"record","name":"Row","fields":[{"name":"id","type":"long"},{"name":"note","type":["null","string"]},
		{"name":"tags","type":{"type":"array","items":"string"}},{"name":"attrs","type":{"type":"map","values":"int"}},
		{"name":"doc","type":{"type":"string","connect.name":"io.debezium.data.Json"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","scale":2}},{"name":"next","type":["null","Row"]}]}`
	protoRow = `syntax = "proto2"; message Row { optional string note = 1; repeated sint32 n = 2; map<string, Row> rows = 3;
		optional group G = 4 { optional string s = 1; } optional Lost lost = 5; optional Row next = 6; }`
)

func layoutOf(t testing.TB, text string) *wire.Schema {
	encoding := wire.Avro
	if strings.HasPrefix(text, "syntax") {
		encoding = wire.Protobuf
	}
	compiled, err := schema.Compile(encoding, text)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := compiled.Layout(0)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func withSchema(layout *wire.Schema, value string) *sdk.Record {
	r := sdk.NewRecord(sdk.Origin{ValueSchema: layout})
	r.Value = sdk.Bytes([]byte(value))
	return r
}

func withoutNUL(s *payload.String) error {
	s.Set(strings.ReplaceAll(s.Text(), "\x00", ""))
	return nil
}

func stripNUL(p payload.Part) error {
	if err := p.EditStrings(payload.Fields{}, withoutNUL); err != nil {
		return err
	}
	return p.EditNames(payload.Fields{}, withoutNUL)
}

func setting(path string, value any) func(payload.Part) error {
	return func(p payload.Part) error { _, err := p.Set(path, value); return err }
}

func TestSplicesAreExact(t *testing.T) {
	avro, protobuf := layoutOf(t, avroRow), layoutOf(t, protoRow)
	erase := func(list, keep string) func(payload.Part) error {
		return func(p payload.Part) error { return p.Erase(fields(t, list).Except(fields(t, keep))) }
	}
	// The id, a null note, no tags and no attrs; then the doc 1, a price of 0 and no next.
	const head, tail = "\x00\x00\x00\x00", "\x021\x02\x00\x00"
	for _, c := range []struct {
		name     string
		layout   *wire.Schema
		edit     func(payload.Part) error
		in, want string
	}{
		{"zero bytes that are no strings", avro, stripNUL, head + tail, head + tail},
		{"a long length becomes short", avro, stripNUL, "\x00\x02\x80\x01" + strings.Repeat("a\x00", 32) + "\x00\x00" + tail, "\x00\x02\x40" + strings.Repeat("a", 32) + "\x00\x00" + tail},
		{"a block's size", avro, stripNUL, "\x00\x00\x03\x0a\x04a\x00\x02b\x00\x00" + tail, "\x00\x00\x03\x08\x02a\x02b\x00\x00" + tail},
		{"a map's key", avro, stripNUL, "\x00\x00\x00\x02\x04k\x00\x00\x00" + tail, "\x00\x00\x00\x02\x02k\x00\x00" + tail},
		{"keys that become equal", avro, stripNUL, "\x00\x00\x00\x04\x04k\x00\x00\x02k\x00\x00" + tail, "the same key"},
		{"embedded JSON", avro, stripNUL, head + "\x22" + `{"a":["x\u0000"]}` + "\x00\x00", head + "\x16" + `{"a":["x"]}` + "\x00\x00"},
		{"embedded JSON keeps its size with its text", avro, setting("doc.a", "x?"), head + "\x1e" + `{"a":"x\u0000"}` + "\x00\x00", head + "\x1e" + `{"a":"x?"     }` + "\x00\x00"},
		{"another branch", avro, setting("note", "n"), head + tail, "\x00\x02\x02n\x00\x00" + tail},
		{"another type", avro, setting("id", "n"), head + tail, "cannot hold this string"},
		{"erase", avro, erase("", "tags"), "\xd0\x0f\x02\x04hi\x02\x02t\x00\x02\x02k\x06\x00\x0e{\"a\":5}\x04\x30\x39\x00", "\x80\x00\x02\x04**\x02\x02t\x00\x02\x02*\x00\x00\x0e{\"a\":0}\x04\x00\x00\x00"},
		{"keep everything", avro, erase("", "*"), "\x02\x00\x00\x00" + tail, "\x02\x00\x00\x00" + tail},
		{"reshape", avro, func(p payload.Part) error { return p.Reshape(fields(t, "id")) }, head + tail, "new schema"},
		{"left over", avro, stripNUL, head + tail + "\x00", "bytes are left over"},
		{"cut", avro, stripNUL, head + "\x08a", "beyond the end"},
		{"too deep", avro, stripNUL, strings.Repeat(head+"\x00\x00\x02", 100_000), "limit of 10000 levels"},
		{"too many", layoutOf(t, `{"type":"array","items":"null"}`), stripNUL, string(binary.AppendVarint(nil, 1<<60)), "limit of 2097152 values"},

		{"an unknown field, a group and a repeat", protobuf, stripNUL, "\x0a\x01\x00\x7a\x01\x00\x23\x0a\x02s\x00\x24\x0a\x02a\x00", "\x0a\x00\x7a\x01\x00\x23\x0a\x01s\x24\x0a\x01a"},
		{"enclosing lengths", protobuf, stripNUL, "\x1a\x0b\x0a\x01k\x12\x06\x32\x04\x0a\x02a\x00", "\x1a\x0a\x0a\x01k\x12\x05\x32\x03\x0a\x01a"},
		{"a packed number", protobuf, setting("n.1", 100), "\x12\x02\x02\x04\x10\x06", "\x12\x03\x02\xc8\x01\x10\x06"},
		{"an undefined type", protobuf, stripNUL, "\x2a\x00", `type "Lost"`},
		{"erasing an unknown field", protobuf, erase("", ""), "\x7a\x01x", "cannot be erased"},
		{"deep groups", protobuf, stripNUL, strings.Repeat("\x7b", 1_000_000), "malformed"},
	} {
		r := withSchema(c.layout, c.in)
		err := c.edit(payload.Value(r))
		got, _ := r.Value.Get()
		if err == nil && string(got) != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || string(got) != c.in) {
			t.Errorf("%s: got %.100q, %v", c.name, got, err)
		}
	}
}

func TestOnlyStringsMayContainAZeroByte(t *testing.T) {
	avro := layoutOf(t, avroRow)
	for value, want := range map[string]bool{
		"\x00\x00\x00\x00\x00\x02\x00\x00":                false,
		"\x00\x02\x02\x00\x00\x00\x00\x00\x00":            true,
		"\x00\x00\x00\x00\x10" + `"\u0000"` + "\x00\x00":  true,
		"\x00\x00\x00\x00\x12" + `"\\u0000"` + "\x00\x00": false,
		"no Avro": true,
	} {
		if got := payload.Value(withSchema(avro, value)).MayContain(payload.Fields{}, "\x00"); got != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
}

func TestText(t *testing.T) {
	envelope := func(schema, value string) *sdk.Record {
		return withSchema(nil, `{"schema":`+schema+`,"payload":`+value+`}`)
	}
	for want, r := range map[string]*sdk.Record{
		"-0.01 true":                       withSchema(layoutOf(t, `{"type":"bytes","logicalType":"decimal","scale":2}`), "\xff"),
		"0.1 true":                         withSchema(layoutOf(t, `"float"`), "\xcd\xcc\xcc\x3d"),
		"123.45 true":                      envelope(`{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}`, `"MDk="`),
		"MDk= false":                       envelope(`{"type":"bytes"}`, `"MDk="`),
		"123456789012345678901234567 true": envelope("null", "123456789012345678901234567"),
		"61616161-6161-6161-6161-616161616161 false": withSchema(layoutOf(t, `{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`), strings.Repeat("a", 16)),
	} {
		var got string
		if err := payload.Value(r).EditFields(payload.Fields{}, func(f *payload.Field) error {
			text, number, _ := f.Text()
			got = fmt.Sprint(text, " ", number)
			return nil
		}); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func FuzzBinary(f *testing.F) {
	layouts := []*wire.Schema{layoutOf(f, avroRow), layoutOf(f, protoRow)}
	f.Add("\x00\x00\x03\x0a\x04a\x00\x02b\x00\x02\x02k\x06\x00\x0e{\"a\":5}\x00\x00")
	f.Add("\x1a\x0b\x0a\x01k\x12\x06\x32\x04\x0a\x02a\x00\x12\x02\x02\x04\x23\x0a\x02s\x00\x24")
	f.Fuzz(func(t *testing.T, value string) {
		for _, layout := range layouts {
			for name, edit := range map[string]func(payload.Part) error{"strip": stripNUL, "erase": func(p payload.Part) error { return p.Erase(payload.Fields{}) }} {
				r := withSchema(layout, value)
				if edit(payload.Value(r)) != nil {
					continue
				}
				got, _ := r.Value.Get()
				if _, _, err := payload.Value(r).Get(""); err != nil || name == "erase" && len(got) != len(value) {
					t.Errorf("%s gave %q: %v", name, got, err)
				}
			}
		}
	})
}

// BenchmarkAvro has a record of some 300 bytes and 16 values.
func BenchmarkAvro(b *testing.B) {
	layout, tag := layoutOf(b, avroRow), "\x32"+strings.Repeat("t", 25)
	for name, note := range map[string]string{"clean": "ab", "dirty": "a\x00"} {
		b.Run(name, func(b *testing.B) {
			r := withSchema(layout, "\x00\x02\x04"+note+"\x14"+strings.Repeat(tag, 10)+"\x00\x00\x021\x02\x00\x00")
			value := r.Value
			for b.ReportAllocs(); b.Loop(); r.Value = value {
				if p := payload.Value(r); p.MayContain(payload.Fields{}, "\x00") && p.EditStrings(payload.Fields{}, withoutNUL) != nil {
					b.Fatal("it does not decode")
				}
			}
		})
	}
}
