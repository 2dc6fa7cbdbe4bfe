// Package envelope reads the {"schema":…,"payload":…} wrapper that Kafka
// Connect's JsonConverter writes.
package envelope

import "github.com/kmend/kmend/sdk/internal/jsontext"

// Open takes a cursor at the start of a valid text. If the text has just the two
// members, and the schema is null or names a type, it returns the schema's text
// and the positions of both.
func Open(c jsontext.Cursor) (schema []byte, schemaAt, payload int, ok bool) {
	if c.Peek() != '{' {
		return nil, 0, 0, false
	}
	for more := c.Next(true); more; more = c.Next(false) {
		switch name := jsontext.Decode(c.Name()); {
		case string(name) == "schema" && schema == nil:
			schemaAt = c.Pos
			schema = c.Skip()
		case string(name) == "payload" && payload == 0:
			payload = c.Pos
			c.Skip()
		default:
			return nil, 0, 0, false
		}
	}
	if schema == nil || payload == 0 || !isSchema(schema) {
		return nil, 0, 0, false
	}
	return schema, schemaAt, payload, true
}

func isSchema(schema []byte) bool {
	c := jsontext.Cursor{Text: schema}
	if c.Peek() != '{' {
		return c.Peek() == 'n'
	}
	for more := c.Next(true); more; more = c.Next(false) {
		if string(jsontext.Decode(c.Name())) == "type" && c.Peek() == '"' {
			switch string(jsontext.Decode(c.Quoted())) {
			case "struct", "array", "map", "string", "bytes", "boolean", "int8", "int16", "int32", "int64", "float", "double":
				return true
			}
			return false
		}
		c.Skip()
	}
	return false
}
