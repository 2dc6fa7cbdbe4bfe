package tree

// Encoding values, which are in the types of [Tree.Value], or a json.Number. Each function reports whether the type holds the value.

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kmend/kmend/sdk/internal/logical"
	"github.com/kmend/kmend/sdk/payload/internal/exact"
	"github.com/kmend/kmend/sdk/wire"
)

// encoder writes the values of one schema.
type encoder struct {
	types []wire.Type
	avro  bool
	// raw is the schema's.
	raw bool
	// rendered says that the values were read from JSON.
	rendered bool
	trials   Trials
}

func newEncoder(schema *wire.Schema) *encoder {
	return &encoder{types: schema.Types, avro: schema.Encoding == wire.Avro, raw: schema.Raw}
}

func (e *encoder) appendLength(dst []byte, n int) []byte {
	if e.raw {
		return dst
	}
	if e.avro {
		return binary.AppendVarint(dst, int64(n))
	}
	return binary.AppendUvarint(dst, uint64(n))
}

// Encode appends a whole payload.
func Encode(dst []byte, schema *wire.Schema, value any) ([]byte, bool) {
	return newEncoder(schema).payload(dst, schema, value)
}

func (e *encoder) payload(dst []byte, schema *wire.Schema, value any) ([]byte, bool) {
	root := &e.types[schema.Root]
	if e.avro {
		return e.encode(dst, root, value)
	}
	members, ok := value.(map[string]any)
	if !ok {
		return nil, false
	}
	return e.protobufFields(dst, root, members)
}

// AppendAvro appends a value of a type that holds no others.
func AppendAvro(dst []byte, typ *wire.Type, value any) ([]byte, bool) {
	e := encoder{avro: true}
	return e.scalar(dst, typ, value)
}

// encode appends what follows the tag in Protobuf, where a list or a map is no value by itself.
func (e *encoder) encode(dst []byte, typ *wire.Type, value any) (encoded []byte, ok bool) {
	e.trials.Step()
	switch typ.Kind {
	case wire.KindUnion:
		return e.union(dst, typ, value)
	case wire.KindRecord:
		return e.record(dst, typ, value)
	case wire.KindArray, wire.KindMap:
		return e.avroList(dst, typ, value)
	default:
		return e.scalar(dst, typ, value)
	}
}

// union prefers a branch that holds the value as it is to one that would make a float of it, and a double to a float.
func (e *encoder) union(dst []byte, typ *wire.Type, value any) ([]byte, bool) {
	_, isFloat := value.(float64)
	rank := func(i int) int { return rankOf(e.types[typ.Branches[i]].Kind, isFloat) }
	return e.trials.Search(len(typ.Branches), rank, func(i int) ([]byte, bool) {
		branch := &e.types[typ.Branches[i]]
		if !hasNames(branch, value) {
			return nil, false
		}
		return e.encode(binary.AppendVarint(dst, int64(i)), branch, value)
	})
}

// rankOf says how late a branch is tried for a value.
func rankOf(kind wire.Kind, isFloat bool) int {
	switch {
	case kind == wire.KindDouble:
		return 1
	case kind == wire.KindFloat:
		return 2
	case isFloat:
		return 3
	}
	return 0
}

// hasNames reports false for a record that lacks a field for one of the value's members.
func hasNames(typ *wire.Type, value any) bool {
	members, isMap := value.(map[string]any)
	if !isMap || typ.Kind != wire.KindRecord {
		return true
	}
	used := 0
	for i := range typ.Fields {
		if _, given := memberFor(members, typ, typ.Fields[i].Name); given {
			used++
		}
	}
	return used == len(members)
}

func (e *encoder) record(dst []byte, typ *wire.Type, value any) (encoded []byte, ok bool) {
	if number, isNumber := exact.Of(value); isNumber && typ.Logical == logical.DecimalRecord {
		scale := exact.Scale(number)
		unscaled, ok := exact.Decimal(number, scale, 0)
		if !ok {
			return nil, false
		}
		value = map[string]any{"value": unscaled, "scale": int64(scale)}
	}
	members, ok := value.(map[string]any)
	if !ok {
		return nil, false
	}
	if !e.avro {
		body, ok := e.protobufFields(nil, typ, members)
		return protowire.AppendBytes(dst, body), ok
	}
	for _, field := range typ.Fields {
		member, _ := memberFor(members, typ, field.Name)
		if dst, ok = e.encode(dst, &e.types[field.Type], member); !ok {
			return nil, false
		}
	}
	return dst, hasNames(typ, members)
}

// memberFor finds a field's value by its name or by one of its aliases.
func memberFor(members map[string]any, record *wire.Type, name string) (member any, given bool) {
	member, given = members[name]
	for _, alias := range record.Aliases[name] {
		if !given {
			member, given = members[alias]
		}
	}
	return member, given
}

// itemsOf returns the elements of a list, or the entries of a map as records, by rising key.
func (e *encoder) itemsOf(typ *wire.Type, value any) (items []any, ok bool) {
	if typ.Kind == wire.KindArray {
		items, ok = value.([]any)
		return items, ok
	}
	members, ok := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		items = append(items, e.entry(typ, name, members[name]))
	}
	return items, ok
}

// entry undoes [Tree.Name] for the key, which in Protobuf may be a number or a boolean.
func (e *encoder) entry(typ *wire.Type, name string, value any) map[string]any {
	fields := e.types[typ.Items].Fields
	var key any = name
	switch kind := e.types[fields[0].Type].Kind; {
	case kind == wire.KindString:
	case kind == wire.KindBoolean && (name == "true" || name == "false"):
		key = name == "true"
	case exact.Valid(name):
		key = json.Number(name)
	}
	return map[string]any{fields[0].Name: key, fields[1].Name: value}
}

func (e *encoder) avroList(dst []byte, typ *wire.Type, value any) ([]byte, bool) {
	items, ok := e.itemsOf(typ, value)
	if len(items) > 0 {
		dst = binary.AppendVarint(dst, int64(len(items)))
	}
	for i := 0; ok && i < len(items); i++ {
		dst, ok = e.encode(dst, &e.types[typ.Items], items[i])
	}
	return append(dst, 0), ok
}

// protobufFields appends the inside of a message.
func (e *encoder) protobufFields(dst []byte, typ *wire.Type, members map[string]any) (encoded []byte, ok bool) {
	used := 0
	var choices []int
	for i := range typ.Fields {
		field := &typ.Fields[i]
		member, given := members[field.Name]
		if given {
			used++
		}
		if member == nil {
			if field.Required || given && !field.Optional {
				return nil, false
			}
			continue
		}
		if field.Choice < 0 && slices.Contains(choices, field.Choice) {
			return nil, false
		}
		choices = append(choices, field.Choice)
		if dst, ok = e.protobufField(dst, field, member); !ok {
			return nil, false
		}
	}
	return dst, used == len(members)
}

// protobufField appends a field with its tags. Readers take the numbers of a list packed or one by one, whatever its schema says.
func (e *encoder) protobufField(dst []byte, field *wire.Field, value any) ([]byte, bool) {
	typ := &e.types[field.Type]
	if !isList(typ.Kind) {
		return e.tagged(dst, field, typ, value)
	}
	items, ok := e.itemsOf(typ, value)
	for i := 0; ok && i < len(items); i++ {
		dst, ok = e.tagged(dst, field, &e.types[typ.Items], items[i])
	}
	return dst, ok
}

func (e *encoder) tagged(dst []byte, field *wire.Field, typ *wire.Type, value any) ([]byte, bool) {
	number := protowire.Number(field.Number)
	if !field.Group {
		return e.encode(protowire.AppendTag(dst, number, wireType(typ.Kind)), typ, value)
	}
	members, isMap := value.(map[string]any)
	dst, ok := e.protobufFields(protowire.AppendTag(dst, number, protowire.StartGroupType), typ, members)
	return protowire.AppendTag(dst, number, protowire.EndGroupType), ok && isMap
}
