package planted

// Documents, their encodings, and the schemas that follow from them.

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A value of a document is a string, an int64, a []byte or one of these types.
type (
	object []member
	member struct {
		name  string
		value any
		alias string // an earlier name, which only Avro declares
	}
	// A list is never empty, and its elements have one type.
	list []any
	// An optional has its object even when it is null, as the schema needs the type.
	optional struct {
		object object
		null   bool
	}
	// held is JSON in a string. It is always the member heldName.
	held object
	// literal is written into JSON as it is.
	literal string
)

const heldName = "document"

func mapJoin[T any](items []T, f func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = f(item)
	}
	return strings.Join(texts, ",")
}

func jsonText(value any, quote func(string) string) string {
	switch v := value.(type) {
	case object:
		return "{" + mapJoin(v, func(m member) string { return `"` + m.name + `":` + jsonText(m.value, quote) }) + "}"
	case list:
		return "[" + mapJoin(v, func(element any) string { return jsonText(element, quote) }) + "]"
	case optional:
		if v.null {
			return "null"
		}
		return jsonText(v.object, quote)
	case held:
		return quote(jsonText(object(v), quote))
	case string:
		return quote(v)
	case []byte:
		return `"` + base64.StdEncoding.EncodeToString(v) + `"`
	}
	return fmt.Sprint(value)
}

// connectSchema returns the members of Connect's schema for a value, without the braces.
func connectSchema(value any) string {
	switch v := value.(type) {
	case object:
		return `"type":"struct","fields":[` + mapJoin(v, func(m member) string { return fmt.Sprintf(`{%s,"field":%q}`, connectSchema(m.value), m.name) }) + "]"
	case list:
		return `"type":"array","items":{` + connectSchema(v[0]) + "}"
	case optional:
		return connectSchema(v.object) + `,"optional":true`
	case int64:
		return `"type":"int64"`
	case []byte:
		return `"type":"bytes"`
	}
	return `"type":"string"`
}

func jsonSchema(value any) string {
	switch v := value.(type) {
	case object:
		return `{"type":"object","properties":{` + mapJoin(v, func(m member) string { return fmt.Sprintf("%q:%s", m.name, jsonSchema(m.value)) }) + "}}"
	case list:
		return `{"type":"array","items":` + jsonSchema(v[0]) + "}"
	case optional:
		return `{"oneOf":[{"type":"null"},` + jsonSchema(v.object) + "]}"
	case int64:
		return `{"type":"integer"}`
	}
	return `{"type":"string"}`
}

// rootType starts the name of every record and message type.
const rootType = "Event"

func avroSchema(value any, typeName string) string {
	switch v := value.(type) {
	case object:
		fields := mapJoin(v, func(m member) string {
			aliases := ""
			if m.alias != "" {
				aliases = fmt.Sprintf(`,"aliases":[%q]`, m.alias)
			}
			return fmt.Sprintf(`{"name":%q,"type":%s%s}`, m.name, avroSchema(m.value, typeName+"_"+m.name), aliases)
		})
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, typeName, fields)
	case list:
		return `{"type":"array","items":` + avroSchema(v[0], typeName) + "}"
	case optional:
		return `["null",` + avroSchema(v.object, typeName) + "]"
	case int64:
		return `"long"`
	case []byte:
		return `"bytes"`
	}
	return `"string"`
}

func appendAvro(out []byte, value any, quote func(string) string) []byte {
	switch v := value.(type) {
	case object:
		for _, m := range v {
			out = appendAvro(out, m.value, quote)
		}
		return out
	case list:
		out = binary.AppendVarint(out, int64(len(v)))
		for _, element := range v {
			out = appendAvro(out, element, quote)
		}
		return append(out, 0)
	case optional:
		if v.null {
			return binary.AppendVarint(out, 0)
		}
		return appendAvro(binary.AppendVarint(out, 1), v.object, quote)
	case held:
		return appendAvro(out, jsonText(object(v), quote), quote)
	case int64:
		return binary.AppendVarint(out, v)
	}
	data := fmt.Sprintf("%s", value)
	return append(binary.AppendVarint(out, int64(len(data))), data...)
}

func protoMessage(o object, typeName string) string {
	var fields, nested string
	for i, m := range o {
		value := m.value
		label := ""
		if l, ok := value.(list); ok {
			value = l[0]
			label = "repeated "
		}
		if maybe, ok := value.(optional); ok {
			value = maybe.object
		}
		fieldType := "string"
		switch v := value.(type) {
		case object:
			fieldType = typeName + "_" + m.name
			nested += protoMessage(v, fieldType)
		case int64:
			fieldType = "int64"
		case []byte:
			fieldType = "bytes"
		}
		fields += fmt.Sprintf("%s%s %s = %d;\n", label, fieldType, m.name, i+1)
	}
	return "message " + typeName + " {\n" + fields + nested + "}\n"
}

func appendProtoMessage(out []byte, o object, quote func(string) string) []byte {
	for i, m := range o {
		out = appendProtoField(out, protowire.Number(i+1), m.value, quote)
	}
	return out
}

func appendProtoField(out []byte, number protowire.Number, value any, quote func(string) string) []byte {
	switch v := value.(type) {
	case object:
		return appendProtoField(out, number, appendProtoMessage(nil, v, quote), quote)
	case list:
		for _, element := range v {
			out = appendProtoField(out, number, element, quote)
		}
		return out
	case optional:
		if v.null {
			return out
		}
		return appendProtoField(out, number, v.object, quote)
	case held:
		return appendProtoField(out, number, jsonText(object(v), quote), quote)
	case int64:
		return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), uint64(v))
	}
	return protowire.AppendString(protowire.AppendTag(out, number, protowire.BytesType), fmt.Sprintf("%s", value))
}
