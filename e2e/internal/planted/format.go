package planted

// Writing a document as a record's value, and reading it as a consumer would.

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bufbuild/protocompile"
	"github.com/linkedin/goavro/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

const (
	plainText      = "text"
	plainJSON      = "JSON"
	jsonWithNaN    = "JSON with NaN"
	terminatedJSON = "JSON with a C terminator"
	envelope       = "Connect's envelope"
	avro           = "Avro"
	protobuf       = "Protobuf"
	schemaJSON     = "JSON Schema"
)

var (
	schemalessFormats = []string{plainJSON, jsonWithNaN, terminatedJSON}
	schemaFormats     = []string{envelope, avro, protobuf, schemaJSON}
	formatsWithFields = slices.Concat(schemalessFormats, schemaFormats)
)

type format struct {
	name        string
	quote       func(string) string
	schemaFiles map[string]string
	// decoders are by schema id.
	decoders map[uint32]func([]byte) (any, error)
}

func (c *Case) chooseFormat(names ...string) {
	c.format = &format{
		name: pick(c.random, names...), quote: quoter(c.random),
		schemaFiles: map[string]string{}, decoders: map[uint32]func([]byte) (any, error){},
	}
	c.Traits = append(c.Traits, c.format.name)
}

func (f *format) binary() bool       { return f.name == avro || f.name == protobuf }
func (f *format) usesRegistry() bool { return f.binary() || f.name == schemaJSON }

// encode writes a document in version 1 or 2 of its schema, which is also the schema's id. Version 2 has one more field.
func (f *format) encode(document object, version uint32) []byte {
	if version == 2 {
		document = append(slices.Clone(document), member{name: "channel", value: "web"})
	}
	if f.usesRegistry() && f.decoders[version] == nil {
		f.register(document, version)
	}
	prefix := binary.BigEndian.AppendUint32([]byte{0}, version)
	switch f.name {
	case avro:
		return appendAvro(prefix, document, f.quote)
	case protobuf:
		return appendProtoMessage(append(prefix, 0), document, f.quote)
	case schemaJSON:
		return append(prefix, jsonText(document, f.quote)...)
	case envelope:
		return fmt.Appendf(nil, `{"schema":{%s},"payload":%s}`, connectSchema(document), jsonText(document, f.quote))
	case terminatedJSON:
		return append([]byte(jsonText(document, f.quote)), 0)
	case jsonWithNaN:
		document = slices.Concat(object{{name: "ratio", value: literal("NaN")}}, document, object{{name: "floor", value: literal("-Infinity")}})
	}
	return []byte(jsonText(document, f.quote))
}

func (f *format) register(document object, id uint32) {
	switch f.name {
	case avro:
		schema := avroSchema(document, rootType)
		f.schemaFiles[fmt.Sprint(id, ".avsc")] = schema
		f.decoders[id] = avroDecoder(schema)
	case protobuf:
		schema := "syntax = \"proto3\";\n" + protoMessage(document, rootType)
		f.schemaFiles[fmt.Sprint(id, ".proto")] = schema
		f.decoders[id] = protoDecoder(schema)
	default:
		f.schemaFiles[fmt.Sprint(id, ".json")] = jsonSchema(document)
		f.decoders[id] = decodeJSON
	}
}

// decode returns maps, slices and scalars.
func (f *format) decode(data []byte) (any, error) {
	switch f.name {
	case plainText:
		return data, nil
	case plainJSON, envelope:
		return decodeJSON(data)
	case jsonWithNaN:
		data = bytes.Replace(data, []byte(`"ratio":NaN`), []byte(`"ratio":"NaN"`), 1)
		return decodeJSON(bytes.Replace(data, []byte(`"floor":-Infinity`), []byte(`"floor":"-Infinity"`), 1))
	case terminatedJSON:
		text, terminated := bytes.CutSuffix(data, []byte{0})
		if !terminated {
			return nil, errors.New("the terminator is gone")
		}
		return decodeJSON(text)
	}
	if len(data) < 5 || data[0] != 0 || f.decoders[binary.BigEndian.Uint32(data[1:])] == nil {
		return nil, errors.New("the schema's id is gone")
	}
	return f.decoders[binary.BigEndian.Uint32(data[1:])](data[5:])
}

// root is the path of the document within what decode returns.
func (f *format) root() string {
	if f.name == envelope {
		return "value.payload"
	}
	return "value"
}

func decodeJSON(data []byte) (any, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("it is not UTF-8")
	}
	var value any
	err := json.Unmarshal(data, &value)
	return value, err
}

func avroDecoder(schema string) func([]byte) (any, error) {
	codec := must(goavro.NewCodec(schema))
	return func(data []byte) (any, error) {
		value, rest, err := codec.NativeFromBinary(data)
		if err == nil && len(rest) > 0 {
			return nil, errors.New("bytes follow the record")
		}
		return value, err
	}
}

func protoDecoder(schema string) func([]byte) (any, error) {
	sources := protocompile.SourceAccessorFromMap(map[string]string{"event.proto": schema})
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: sources}}
	descriptor := must(compiler.Compile(context.Background(), "event.proto"))[0].Messages().Get(0)
	return func(data []byte) (any, error) {
		data, ok := bytes.CutPrefix(data, []byte{0})
		if !ok {
			return nil, errors.New("the message's index has changed")
		}
		message := dynamicpb.NewMessage(descriptor)
		err := proto.Unmarshal(data, message)
		return fromProto(message), err
	}
}

func fromProto(value any) any {
	switch v := value.(type) {
	case protoreflect.Message:
		if !v.IsValid() {
			return nil
		}
		members := map[string]any{"unknown fields": string(v.GetUnknown())}
		fields := v.Descriptor().Fields()
		for i := range fields.Len() {
			members[string(fields.Get(i).Name())] = fromProto(v.Get(fields.Get(i)).Interface())
		}
		return members
	case protoreflect.List:
		elements := make([]any, v.Len())
		for i := range elements {
			elements[i] = fromProto(v.Get(i).Interface())
		}
		return elements
	}
	return value
}
