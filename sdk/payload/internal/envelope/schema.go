package envelope

import (
	"math"
	"strconv"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/internal/logical"
	"github.com/kmend/kmend/sdk/payload/internal/blank"
)

// EmbeddedJSON is Debezium's name for a string that holds JSON.
const EmbeddedJSON = "io.debezium.data.Json"

// Schema is the declared type of one value. A nil *Schema declares nothing, and
// all its methods work.
type Schema struct {
	kind, name           string
	scale                int
	typ                  blank.Type
	optional, hasDefault bool
	fields               map[string]*Schema
	items, keys, values  *Schema
}

// parse ignores what it does not know.
func parse(c *jsontext.Cursor) (s *Schema, field string) {
	if c.Peek() != '{' {
		c.Skip()
		return nil, ""
	}
	s = new(Schema)
	parameters := jsontext.Cursor{Text: []byte("{}")}
	for more := c.Next(true); more; more = c.Next(false) {
		switch name := jsontext.Decode(c.Name()); {
		case string(name) == "type" && c.Peek() == '"':
			s.kind = string(jsontext.Decode(c.Quoted()))
		case string(name) == "field" && c.Peek() == '"':
			field = string(jsontext.Decode(c.Quoted()))
		case string(name) == "name" && c.Peek() == '"':
			s.name = string(jsontext.Decode(c.Quoted()))
		case string(name) == "parameters" && c.Peek() == '{':
			parameters = *c
			c.Skip()
		case string(name) == "optional":
			s.optional = string(c.Skip()) == "true"
		case string(name) == "default":
			s.hasDefault = string(c.Skip()) != "null"
		case string(name) == "items":
			s.items, _ = parse(c)
		case string(name) == "keys":
			s.keys, _ = parse(c)
		case string(name) == "values":
			s.values, _ = parse(c)
		case string(name) == "fields" && c.Peek() == '[':
			s.fields = map[string]*Schema{}
			for more := c.Next(true); more; more = c.Next(false) {
				child, name := parse(c)
				s.fields[name] = child
			}
		default:
			c.Skip()
		}
	}
	parameter := func(key string) string { return string(member(parameters, key)) }
	s.scale, _ = strconv.Atoi(parameter("scale"))
	s.typ.Logical, s.typ.Allowed = logical.OfConnect(s.name, parameter)
	s.typ.Base64 = s.kind == "bytes"
	return s, field
}

// member returns the text of a string member of the object at c.
func member(c jsontext.Cursor, name string) []byte {
	for more := c.Peek() == '{' && c.Next(true); more; more = c.Next(false) {
		if string(jsontext.Decode(c.Name())) == name && c.Peek() == '"' {
			return jsontext.Decode(c.Quoted())
		}
		c.Skip()
	}
	return nil
}

// Field returns the kind and the name of the struct's field that is declared at c.
func Field(c jsontext.Cursor) (kind string, name []byte) {
	return string(member(c, "type")), member(c, "field")
}

// Logical returns "json" for a string that holds JSON, "decimal" with its scale, or "".
func (s *Schema) Logical() (name string, scale int) {
	switch {
	case s.Kind() == "string" && s.name == EmbeddedJSON:
		return "json", 0
	case s.Kind() == "bytes" && s.name == "org.apache.kafka.connect.data.Decimal":
		return "decimal", s.scale
	}
	return "", 0
}

// Type returns what decides the blank of a value.
func (s *Schema) Type() *blank.Type {
	if s == nil {
		return new(blank.Type)
	}
	return &s.typ
}

// KeepsNull reports whether a reader takes null here, and does not put a default in its place.
func (s *Schema) KeepsNull() bool { return s == nil || s.optional && !s.hasDefault }

// Keys returns the type of a map's keys.
func (s *Schema) Keys() *Schema {
	if s == nil {
		return nil
	}
	return s.keys
}

// Kind returns Connect's name for the type, or "".
func (s *Schema) Kind() string {
	if s == nil {
		return ""
	}
	return s.kind
}

// Member returns the type of a struct's field or of a map's value.
func (s *Schema) Member(name []byte) *Schema {
	switch s.Kind() {
	case "struct":
		return s.fields[string(name)]
	case "map":
		return s.values
	}
	return nil
}

// A map whose keys are not strings is written as an array of [key, value] entries.
const entry = "map entry"

// Element returns the type of an array's element.
func (s *Schema) Element(index int) *Schema {
	switch s.Kind() {
	case "array":
		return s.items
	case "map":
		return &Schema{kind: entry, keys: s.keys, values: s.values}
	case entry:
		if index == 0 {
			return s.keys
		}
		return s.values
	}
	return nil
}

// Admits reports whether the type holds a nil, bool, int64, float64, string or []byte, or an empty list or map.
func (s *Schema) Admits(value any) bool {
	if s == nil {
		return true
	}
	name, _ := s.Logical()
	switch v := value.(type) {
	case []any:
		return s.kind == "array" || s.kind == "map"
	case map[string]any:
		return s.kind == "map"
	case nil:
		return s.optional
	case bool:
		return s.kind == "boolean"
	case string:
		return s.kind == "string"
	case []byte:
		return s.kind == "bytes"
	case float64:
		return name == logical.Decimal || s.kind == "double" || s.kind == "float" && math.Abs(v) <= math.MaxFloat32
	case int64:
		switch s.kind {
		case "int8":
			return math.MinInt8 <= v && v <= math.MaxInt8
		case "int16":
			return math.MinInt16 <= v && v <= math.MaxInt16
		case "int32":
			return math.MinInt32 <= v && v <= math.MaxInt32
		case "int64", "float", "double":
			return true
		case "bytes": // as with decimal.format=NUMERIC
			return name == logical.Decimal
		}
	}
	return false
}
