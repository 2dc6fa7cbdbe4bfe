package payload

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/jsontext"
)

// document is a key or value in one format.
type document interface {
	// walk returns the new bytes, or nil if the visitor changed nothing.
	walk(Fields, visitor) ([]byte, error)
}

const stringConverter = "org.apache.kafka.connect.storage.StringConverter"

// open settles the format of b, which is not empty.
func (p Part) open(b []byte) (document, error) {
	switch p.format() {
	case sdk.FormatText:
		if p.framed(b) {
			return nil, p.framedError()
		}
		return textDocument(b), nil
	case sdk.FormatUnknown, sdk.FormatJSON, sdk.FormatJSONEnvelope:
		return p.openJSON(b)
	case sdk.FormatBytes:
		return nil, fmt.Errorf("%[1]s.converter declares the %[1]s as plain bytes, which have no strings or fields; "+
			"if it is JSON, unset that, and if it is text, set it to %[2]s", p.name(), stringConverter)
	}
	return nil, fmt.Errorf("%s.converter declares a format that this plugin does not know; rebuild it with a newer SDK", p.name())
}

func (p Part) openJSON(b []byte) (document, error) {
	format := p.format()
	switch err := jsontext.Validate(b); {
	case errors.Is(err, jsontext.ErrTooDeep):
		return nil, fmt.Errorf("the %s is %w", p.name(), err)
	case err != nil && p.framed(b):
		return nil, p.framedError()
	case format == sdk.FormatUnknown && !jsontext.StartsContainer(b):
		return nil, fmt.Errorf("the %[1]s is no JSON object or array, and may be binary; if it is text, set %[1]s.converter=%[2]s",
			p.name(), stringConverter)
	case format == sdk.FormatUnknown && err != nil:
		return nil, fmt.Errorf("the %[1]s is unreadable: %[2]w; to treat it as text, set %[1]s.converter=%[3]s", p.name(), err, stringConverter)
	case err != nil:
		return nil, fmt.Errorf("%[1]s.converter declares JSON, but the %[1]s is unreadable: %[2]w", p.name(), err)
	}

	doc := jsonDocument{root: jsontext.Cursor{Text: b, Pos: jsontext.Start(b)}}
	if format == sdk.FormatJSON {
		return doc, nil
	}
	if schema, payload, ok := envelope.Open(doc.root); ok {
		doc.schema, doc.root.Pos = schema, payload
	} else if format == sdk.FormatJSONEnvelope {
		return nil, fmt.Errorf(`the %[1]s is not an envelope of just "schema" and "payload"; `+
			"for plain JSON, set %[1]s.converter.schemas.enable=false", p.name())
	}
	return doc, nil
}

// Registries count ids up from 1 or 100,001. With this bound, text is mistaken
// for framed data only if it starts with two NULs and a third control character.
const maxSchemaID = 1 << 21

// framed reports whether a Schema Registry serializer seems to have written b.
func (p Part) framed(b []byte) bool {
	if len(b) >= 5 && b[0] == 0 {
		if id := binary.BigEndian.Uint32(b[1:]); 0 < id && id < maxSchemaID {
			return true
		}
	}
	return slices.ContainsFunc(p.record.Headers, func(h sdk.Header) bool {
		return h.Name == "__"+p.name()+"_schema_id"
	})
}

func (p Part) framedError() error {
	return fmt.Errorf("the %[1]s carries a Schema Registry id, and no %[1]s.converter lets this plugin read such data; "+
		"keep its topic out of this step", p.name())
}
