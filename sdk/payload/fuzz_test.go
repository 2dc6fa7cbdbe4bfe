package payload_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/schema"
	"github.com/kmend/kmend/sdk/wire"
)

// mayResize reports whether a record's schema has a type whose blank may not fit.
func mayResize(r *sdk.Record, value string) bool {
	layout := r.Origin().ValueSchema
	if layout == nil {
		return strings.Contains(value, `"boolean"`) || strings.Contains(strings.ReplaceAll(value, "io.debezium.data.Json", ""), "debezium")
	}
	return slices.ContainsFunc(layout.Types, func(typ wire.Type) bool {
		return typ.Logical != "" && typ.Logical != "json" && typ.Logical != "decimal"
	})
}

// checkErase requires that erasing keeps a value's size and leaves it readable, or fails and leaves it alone.
func checkErase(t *testing.T, r *sdk.Record, f payload.Fields) (got []byte) {
	b, _ := r.Value.Get()
	value := string(b)
	err := payload.Value(r).Erase(f)
	got, _ = r.Value.Get()
	if err != nil && string(got) != value || len(got) != len(value) && !mayResize(r, value) {
		t.Fatalf("%q became %q, %v", value, got, err)
	}
	if _, _, again := payload.Value(r).Get(""); err == nil && again != nil {
		t.Fatalf("%q became %q: %v", value, got, again)
	}
	return got
}

// A registry's schemas are no more to be trusted than the records.
func FuzzAnySchema(f *testing.F) {
	f.Add(avroRow, "\x00\x00\x03\x0a\x04a\x00\x02b\x00\x02\x02k\x06\x00\x0e{\"a\":5}\x00\x00")
	f.Add(`["null",{"type":"fixed","name":"F","size":2,"logicalType":"decimal"},{"type":"enum","name":"E","symbols":["A","B"]}]`, "\x04\x02")
	f.Add(`syntax="proto3";message M{map<int32,M> m=1;repeated float f=2;oneof o{E e=3;bytes b=4;}enum E{A=0;}}`, "\x0a\x06\x08\x01\x12\x02\x18\x01\x12\x04abcd")
	f.Fuzz(func(t *testing.T, text, value string) {
		for _, encoding := range []wire.Encoding{wire.Avro, wire.Protobuf} {
			compiled, err := schema.Compile(encoding, text)
			if err != nil {
				continue
			}
			layout, err := compiled.Layout(0)
			if err != nil {
				continue
			}
			checkErase(t, withSchema(layout, value), payload.Fields{})
			r := withSchema(layout, value)
			if stripNUL(payload.Value(r)) == nil {
				if _, _, err := payload.Value(r).Get(""); err != nil {
					t.Fatalf("%q in %s is unreadable once stripped: %v", value, text, err)
				}
			}
		}
	})
}

func FuzzEraseAndReshapeJSON(f *testing.F) {
	f.Add(`{"a":{"b":[1.5e3,"x\u00e9",null,false]},"c":"2025-03-01T00:00:00Z"}`, "a.b.*")
	f.Add(`{"schema":{"type":"struct","fields":[{"type":"bytes","field":"a"},{"type":"string","name":"io.debezium.data.Json","field":"b"},`+
		`{"type":"map","field":"c","keys":{"type":"string"},"values":{"type":"int8"}}]},"payload":{"a":"AQ==","b":"{\"n\":12}","c":{"k":1}}}`, "a,b.n,c")
	f.Fuzz(func(t *testing.T, value, list string) {
		var paths payload.Fields
		if paths.UnmarshalText([]byte(list)) != nil {
			return
		}
		valid := json.Valid([]byte(value))
		if got := checkErase(t, withSchema(nil, value), paths); valid && !json.Valid(got) {
			t.Fatalf("%q was erased to %q", value, got)
		}
		r := withSchema(nil, value)
		err := payload.Value(r).Reshape(paths)
		if got, _ := r.Value.Get(); err != nil && string(got) != value || valid && !json.Valid(got) {
			t.Fatalf("%q was reshaped to %q, %v", value, got, err)
		}
	})
}
