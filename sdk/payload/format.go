package payload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/wire"
)

// document is a key or value in one format. It is no interface, as that would allocate for each record.
type document struct {
	kind documentKind
	// root has all the bytes. In JSON, it is at the value where paths start.
	root     jsontext.Cursor
	envelope *envelope.Envelope // or nil
	// schema is set if a registry has one, and then name is the part's.
	schema *wire.Schema
	name   string
}

type documentKind uint8

const (
	kindJSON documentKind = iota
	kindBinary
	kindText
)

// walk returns the new bytes, or nil if the visitor changed nothing.
func (d *document) walk(fields *Fields, v *visitor) ([]byte, error) {
	switch d.kind {
	case kindBinary:
		return binaryDocument{d.root.Text, d.schema, d.name}.walk(fields, v)
	case kindText:
		return textDocument(d.root.Text).walk(fields, v)
	default:
		return (*jsonDocument)(d).walk(fields, v)
	}
}

// render returns the data as JSON, which may still hold invalid UTF-8.
func (d *document) render() ([]byte, error) {
	switch d.kind {
	case kindBinary:
		return binaryDocument{d.root.Text, d.schema, d.name}.render()
	case kindText:
		return textDocument(d.root.Text).render()
	default:
		return (*jsonDocument)(d).render()
	}
}

const stringConverter = "org.apache.kafka.connect.storage.StringConverter"

// open settles the format of b, which is not null, for a walk over the fields.
func (p Part) open(b []byte, fields Fields) (document, error) {
	if schema := p.schema(); schema != nil {
		return p.openFramed(b, schema)
	}
	switch p.format() {
	case sdk.FormatAvro, sdk.FormatProtobuf, sdk.FormatJSONSchema:
		return document{}, fmt.Errorf("%[1]s.converter declares data from a Schema Registry, but the %[1]s carries no schema id", p.name())
	case sdk.FormatText:
		if p.framed(b) || p.hasApicurioID() && jsontext.Validate(b) != nil {
			return document{}, p.framedError()
		}
		return document{kind: kindText, root: jsontext.Cursor{Text: b}}, p.CheckPaths(fields)
	case sdk.FormatUnknown, sdk.FormatJSON, sdk.FormatJSONEnvelope:
		return p.openJSON(b, fields)
	case sdk.FormatBytes:
		return document{}, fmt.Errorf("%[1]s.converter declares the %[1]s as plain bytes, which have no strings or fields; "+
			"if it is JSON, unset that; %[2]s", p.name(), p.textAdvice(fields))
	}
	return document{}, fmt.Errorf("%s.converter declares a format that this plugin does not know; rebuild it with a newer SDK", p.name())
}

// textAdvice says how to work on data as text. Text has no fields, so with paths a converter is no remedy.
func (p Part) textAdvice(fields Fields) string {
	if fields.hasPaths() {
		return fmt.Sprintf("paths name nothing in text, whatever %[1]s.converter says, so work on the whole %[1]s, as redact does without fields, or edit with %[1]s = …", p.name())
	}
	return fmt.Sprintf("if it is text, set %s.converter=%s", p.name(), stringConverter)
}

func (p Part) declaresRegistry() bool {
	return p.format() == sdk.FormatAvro || p.format() == sdk.FormatProtobuf || p.format() == sdk.FormatJSONSchema
}

func (p Part) openFramed(b []byte, schema *wire.Schema) (document, error) {
	switch {
	case schema.Problem != "":
		err := fmt.Errorf("the %s cannot be read: %s", p.name(), schema.Problem)
		if schema.Retriable {
			err = sdk.Retriable(err)
		}
		return document{}, err
	case schema.Encoding == wire.Avro, schema.Encoding == wire.Protobuf:
		return document{kind: kindBinary, root: jsontext.Cursor{Text: b}, schema: schema, name: p.name()}, nil
	case schema.Encoding != wire.JSON:
		return document{}, fmt.Errorf("the %s has a type of schema that this plugin does not know; rebuild it with a newer SDK", p.name())
	}
	if schema.ConnectSchema != "" {
		if err := jsontext.Validate(b); err != nil {
			return document{}, fmt.Errorf("%[1]s.converter declares JSON, but the %[1]s is unreadable: %[2]w", p.name(), err)
		}
		root := jsontext.Cursor{Text: b, Pos: jsontext.Start(b)}
		return document{root: root, envelope: envelope.Given(schema.ConnectSchema), schema: schema, name: p.name()}, nil
	}
	start := min(schema.Start, len(b))
	if err := jsontext.Validate(b[start:]); err != nil {
		return document{}, fmt.Errorf("the %s has a JSON Schema, but what follows its id is unreadable: %w", p.name(), err)
	}
	return document{root: jsontext.Cursor{Text: b, Pos: start + jsontext.Start(b[start:])}, schema: schema, name: p.name()}, nil
}

func (p Part) openJSON(b []byte, fields Fields) (document, error) {
	format := p.format()
	if format != sdk.FormatJSON {
		if e := envelope.Reopen(b); e != nil {
			return document{root: jsontext.Cursor{Text: b, Pos: e.PayloadAt}, envelope: e}, nil
		}
	}
	switch err := jsontext.Validate(b); {
	case errors.Is(err, jsontext.ErrTooDeep):
		return document{}, fmt.Errorf("the %s is %w", p.name(), err)
	case err != nil && (p.framed(b) || p.hasApicurioID()):
		return document{}, p.framedError()
	case format == sdk.FormatUnknown && err == nil && fields.hasPaths() && b[jsontext.Start(b)] == '"':
		return document{}, fmt.Errorf("the %s is a JSON string and no JSON object or array, so it has no fields; "+
			"if it is JSON that was encoded twice, put fix-json with unquote=true before this step", p.name())
	case format == sdk.FormatUnknown && !jsontext.StartsContainer(b):
		return document{}, fmt.Errorf("the %s is no JSON object or array, and may be binary; %s", p.name(), p.textAdvice(fields))
	case format == sdk.FormatUnknown && err != nil:
		return document{}, fmt.Errorf("the %s is unreadable: %w; %s", p.name(), err, p.textAdvice(fields))
	case err != nil:
		return document{}, fmt.Errorf("%[1]s.converter declares JSON, but the %[1]s is unreadable: %[2]w", p.name(), err)
	}

	doc := document{root: jsontext.Cursor{Text: b, Pos: jsontext.Start(b)}}
	if format == sdk.FormatJSON {
		return doc, nil
	}
	if doc.envelope = envelope.Open(doc.root); doc.envelope != nil {
		doc.root.Pos = doc.envelope.PayloadAt
	} else if format == sdk.FormatJSONEnvelope {
		return document{}, fmt.Errorf(`the %[1]s is not an envelope of just "schema" and "payload"; `+
			"for plain JSON, set %[1]s.converter.schemas.enable=false", p.name())
	}
	return doc, nil
}

// framed reports whether a Schema Registry serializer seems to have written b.
func (p Part) framed(b []byte) bool {
	if wire.PlausiblePrefix(b) {
		return true
	}
	return slices.ContainsFunc(p.record.Headers, func(h sdk.Header) bool {
		return h.Name == "__"+p.name()+"_schema_id"
	})
}

// hasApicurioID proves less than [Part.framed], since Apicurio's serializers also put such a header beside plain JSON.
func (p Part) hasApicurioID() bool {
	return slices.ContainsFunc(p.record.Headers, func(h sdk.Header) bool {
		return strings.HasPrefix(h.Name, "apicurio."+p.name()+".")
	})
}

func (p Part) framedError() error {
	if p.format() != sdk.FormatUnknown {
		return fmt.Errorf("the %[1]s carries a Schema Registry id, but %[1]s.converter declares another format; unset or correct that", p.name())
	}
	return fmt.Errorf("the %s carries a Schema Registry id, and there are no schemas to read it by; give --schema-registry or --schema-dir, "+
		"or the converter of Apicurio or AWS Glue with its settings", p.name())
}
