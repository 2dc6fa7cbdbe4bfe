package selection

// A key or a value, as a search by field reads it.

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
)

// part is a key or a value, opened if it is compressed as a whole.
type part struct {
	data   []byte
	format sdk.Format
	schema *wire.Schema
	// headers have only the names that tell why it cannot be read.
	headers []sdk.Header
}

func partsOf(r *host.Record, origin sdk.Origin) (key, value part) {
	opened := withOpenedParts(r)
	key = part{data: opened.Key, format: origin.KeyFormat, schema: origin.KeySchema}
	value = part{data: opened.Value, format: origin.ValueFormat, schema: origin.ValueSchema}
	for i := 0; i < len(r.Headers) && value.schema == nil; i++ {
		if name := r.Headers[i].Name; wire.IsSchemaHeader(string(name)) {
			value.headers = append(value.headers, sdk.Header{Name: string(name)})
		}
	}
	return key, value
}

// record returns one that has the part as its value.
func (p part) record() *sdk.Record {
	r := sdk.NewRecord(sdk.Origin{ValueFormat: p.format, ValueSchema: p.schema})
	r.Value = sdk.Bytes(p.data)
	r.Headers = p.headers
	return r
}

func (p part) isBinary() bool {
	return p.schema != nil && (p.schema.Encoding == wire.Avro || p.schema.Encoding == wire.Protobuf)
}

// startsAsJSON matches what was meant to be an object or an array, unlike a log line such as "[INFO] started".
var startsAsJSON = regexp.MustCompile(`^[\s\x{feff}]*(\{|\[\s*["{\[])`)

// isPlainText reports whether a part is text, and no JSON, not even damaged. The plugin redact judges alike.
func (p part) isPlainText() bool {
	if len(p.data) == 0 || p.data[0] == '{' || p.schema != nil || p.headers != nil || p.format != sdk.FormatUnknown && p.format != sdk.FormatText {
		return false
	}
	const escape = 0x1b // colours in a log line
	control := func(c byte) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' && c != escape }
	// Protobuf tends to start with a line feed.
	return p.data[0] != '\n' && !slices.ContainsFunc(p.data, control) && utf8.Valid(p.data) && !startsAsJSON.Match(p.data) &&
		payload.Value(p.record()).EditFields(payload.Fields{}, func(*payload.Field) error { return nil }) != nil
}

// without returns a copy of a readable part in which some fields hold nothing that could match.
func (p part) without(fields payload.Fields) []byte {
	p.data = bytes.Clone(p.data)
	r := p.record()
	if p.isBinary() {
		blank := func(s *payload.String) error {
			s.Set(strings.Repeat("*", len(s.Bytes())))
			return nil
		}
		// If an edit fails, more is left to match, which errs on the safe side.
		_ = payload.Value(r).EditStrings(fields, blank)
		_ = payload.Value(r).Erase(fields)
		b, _ := r.Value.Get()
		return b
	}
	var tokens []payload.Token
	_ = payload.Value(r).Tokens(fields, func(t payload.Token) { tokens = append(tokens, t) })
	for _, t := range tokens {
		copy(p.data[t.Start:t.End], bytes.Repeat([]byte("*"), t.End-t.Start))
	}
	return p.data
}
