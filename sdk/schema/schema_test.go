package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/wire"
)

// describe spells a type out, a few levels deep.
func describe(types []wire.Type, index, depth int) string {
	t := types[index]
	var parts []string
	for _, f := range t.Fields {
		if depth > 0 {
			parts = append(parts, f.Name+map[bool]string{true: "?"}[f.Optional]+":"+describe(types, f.Type, depth-1))
		}
	}
	for _, branch := range t.Branches {
		parts = append(parts, describe(types, branch, depth))
	}
	switch t.Kind {
	case wire.KindRecord:
		return "{" + strings.Join(parts, " ") + "}"
	case wire.KindUnion:
		return strings.Join(parts, "|")
	case wire.KindArray:
		return "[]" + describe(types, t.Items, depth)
	case wire.KindMap:
		return "map" + describe(types, t.Items, depth+1)
	default:
		return map[wire.Kind]string{wire.KindNull: "null", wire.KindString: "string", wire.KindBytes: "bytes", wire.KindEnum: "enum", wire.KindInt64: "int64", wire.KindInt32: "int32"}[t.Kind] + t.Logical + t.Name
	}
}

func TestCompile(t *testing.T) {
	const proto3 = `syntax = "proto3"; package a.b; `
	for _, c := range []struct {
		encoding  wire.Encoding
		text, ref string
		indexes   []int
		want      string
	}{
		{wire.Avro, `"string"`, "", nil, "string"},
		{wire.Avro, `{"type":"record","name":"a.L","fields":[{"name":"next","type":["null","L"],"default":"wrong"}]}`, "", nil, "{next:null|{next:null|{}}}"},
		{wire.Avro, `{"type":"record","name":"R","namespace":"a","fields":[{"name":"e","type":"b.E"},{"name":"m","type":{"type":"map","values":"b.Lost"}}]}`,
			`{"type":"enum","name":"E","namespace":"b","symbols":["X"]}`, nil, "{e:enum m:map{key:string value:b.Lost}}"},
		{wire.Avro, `{"type":"record","name":"a.R","fields":[{"name":"e","type":"E"}]}`, `{"type":"enum","name":"E","symbols":[]}`, nil, "{e:enum}"},
		{wire.Avro, `{"type":"string","connect.name":"io.debezium.data.Json"}`, "", nil, "stringjson"},
		{wire.Avro, "/* It's\n licensed. */ {\"doc\":\"http://a\", // \"b\n\"type\":\"string\"}", "", nil, "string"},
		{wire.Avro, "/* é\n */ {\"type\":\"string\",}", "", nil, "line 2, column 21: remove this trailing comma"},
		{wire.Avro, `"E"`, `{“type”:"enum"}`, nil, "in a reference, line 1, column 2: replace this quote"},
		{wire.Avro, `{"type":"fixed","name":"F","size":"16","logicalType":"uuid"}`, "", nil, "uuid"},
		{wire.Avro, `{"type":"array"}`, "", nil, "a type is missing"},
		{wire.Avro, strings.Repeat(`{"type":"array","items":`, 2000) + `"int"` + strings.Repeat("}", 2000), "", nil, "limit of 1000"},

		{wire.Protobuf, proto3 + `message M { optional string a = 1; string b = 2 [(confluent.field_meta) = {params: [{value: "io.debezium.data.Json"}]}]; oneof o { int64 c = 3; } }`,
			"", nil, "{a?:string b:stringjson c?:int64}"},
		{wire.Protobuf, proto3 + `message A {} message M { map<string, E> m = 1; message N { b.A a = 1; .c.R r = 2; } enum E { X = 0; } }`,
			`syntax = "proto2"; package c; message R { optional bytes b = 1; }`, []int{1, 0}, "{a?:{} r?:{b?:bytes}}"},
		{wire.Protobuf, proto3 + `message M { repeated AEntry a = 1; message AEntry { option map_entry = true; string key = 1; int32 value = 2; } }`, "", nil, "{a:map{key:string value:int32}}"},
		{wire.Protobuf, proto3 + `import "google/protobuf/wrappers.proto"; import "google/type/date.proto"; import "x.proto";
			message M { google.protobuf.StringValue s = 1; google.type.Date d = 2; x.Y y = 3; }`, "", nil, "{s?:{value:string} d?:{year:int32 month:int32 day:int32} y:x.Y}"},
		{wire.Protobuf, proto3 + `message M {}`, "", []int{1}, "no message at the indexes [1]"},
		{wire.Protobuf, `message {`, "", nil, "syntax error"},
		{wire.Protobuf, "\"\\\x83", "", nil, "check it with protoc"},
		{wire.Protobuf, "message M {}", "\"\\\ufffd\\\x83\\x\x83\x83", nil, "in a reference, "},
		{wire.Protobuf, strings.Repeat("message M { /* } */", 2000), "", nil, "limit of 1000"},
		{wire.Protobuf, "option a = {" + strings.Repeat(`s:">" b:<`, 2000), "", nil, "limit of 1000"},
		{wire.Protobuf, "// " + strings.Repeat("{", 2000) + "\nmessage M {}", "", nil, "{}"},

		{wire.JSON, `{"properties":{"a":{"$ref":"#/definitions/V"},"l":{"items":{"$ref":"#/definitions/V"}}},"definitions":{"V":{"properties":{
			"doc":{"oneOf":[{"type":"null"},{"type":"string","title":"io.debezium.data.Json"}]},"self":{"$ref":"#/definitions/V"}}}}}`, "", nil, "[`a`.`doc` `l`.*.`doc`]"},
		{"THRIFT", "", "", nil, "not AVRO"},
		{wire.Avro, strings.Repeat(" ", MaxSize+1), "", nil, "limit of 16 MiB"},
	} {
		var layout *wire.Schema
		compiled, err := Compile(c.encoding, c.text, slices.DeleteFunc([]string{c.ref}, func(s string) bool { return s == "" })...)
		if err == nil {
			layout, err = compiled.Layout(0, c.indexes...)
		}
		switch {
		case err != nil && (!strings.Contains(err.Error(), c.want) || !strings.Contains(c.want, " ")):
			t.Errorf("%.200s: %v", c.text, err)
		case err != nil:
		case c.encoding == wire.JSON && fmt.Sprint(layout.EmbeddedJSON) != c.want:
			t.Errorf("got %v", layout.EmbeddedJSON)
		case c.encoding != wire.JSON && describe(layout.Types, layout.Root, 2) != c.want:
			t.Errorf("%.200s:\n got %s\nwant %s", c.text, describe(layout.Types, layout.Root, 2), c.want)
		}
	}
}

func TestEveryBuiltInFileParses(t *testing.T) {
	for name := range builtIn {
		if file := standardImport(name); len(file.GetMessageType())+len(file.GetEnumType()) == 0 {
			t.Error(name)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`{"type":"record","name":"a.L","fields":[{"name":"n","type":["null","L",{"type":"map","values":{"type":"fixed","name":"F","size":2}}]}]}`)
	f.Add(`syntax = "proto2"; message M { map<string, M> m = 1; optional group G = 2 { repeated E e = 1; } enum E { X = -1; } }`)
	f.Add(`{"properties":{"a":{"$ref":"#/d"}},"d":{"items":{"oneOf":[{"$ref":"#"},{"title":"io.debezium.data.Json"}]}}} // c`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, encoding := range []wire.Encoding{wire.Avro, wire.Protobuf, wire.JSON} {
			compiled, err := Compile(encoding, text)
			if err != nil {
				continue
			}
			compiled.FollowAliases(compiled)
			compiled.MarkEncrypted([]string{"PII"}, map[string][]string{"**.n*": {"PII"}})
			compiled.MarkEncrypted(nil, nil)
			types := compiled.layout.Types
			for _, typ := range types {
				indexes := append(slices.Clone(typ.Branches), typ.Items, compiled.layout.Root)
				for _, field := range typ.Fields {
					indexes = append(indexes, field.Type)
				}
				if slices.Max(indexes) >= len(types) || typ.Kind == wire.KindMap && len(types[typ.Items].Fields) != 2 {
					t.Fatalf("%s: %+v leads nowhere", encoding, typ)
				}
			}
		}
	})
}
