package payload

import (
	"bytes"
	"regexp"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
)

// Erase blanks every value in the fields, at any depth, and keeps its type and
// the length of its encoding:
//
//   - Strings become stars; one shaped like a UUID or an ISO 8601 time becomes the
//     nil UUID or the start of 1970, so that it still parses.
//   - Numbers, decimals and bytes become zero, and enums their first symbol.
//   - Booleans become false; in JSON true, which is never too long.
//   - Nulls stay, and so do the lengths of arrays and the names of members. The
//     keys of a map that a schema declares are blanked, and may become equal.
func (p Part) Erase(fields Fields) error { return p.visit(fields, visitor{erase: true}) }

var (
	uuidShape = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	timeShape = regexp.MustCompile(`^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$`)
	digit     = regexp.MustCompile(`\d`)
)

// blankText returns as many bytes as text has.
func blankText(text []byte) []byte {
	switch {
	case uuidShape.Match(text):
		return []byte("00000000-0000-0000-0000-000000000000")
	case timeShape.Match(text):
		const epoch = "1970-01-01"
		return append([]byte(epoch), bytes.ReplaceAll(digit.ReplaceAll(text[len(epoch):], []byte("0")), []byte("-"), []byte("+"))...)
	}
	return bytes.Repeat([]byte("*"), len(text))
}

// blankJSON returns a text as long as that of a value which holds no others.
func blankJSON(token []byte, schema *envelope.Schema) []byte {
	var blank []byte
	switch token[0] {
	case 'n':
		return token
	case 't', 'f':
		blank = []byte("true")
	case '"':
		text := blankText(token[1 : len(token)-1])
		if schema.Kind() == "bytes" {
			encoded := jsontext.Decode(token[1 : len(token)-1])
			data := len(bytes.TrimRight(encoded, "="))
			text = append(bytes.Repeat([]byte("A"), data), encoded[data:]...)
		}
		blank = append(append([]byte(`"`), text...), '"')
	default:
		// A reader without a schema tells a fraction from an integer by its spelling.
		if blank = []byte("0"); bytes.ContainsAny(token, ".eENI") {
			blank = []byte("0.0")
		}
	}
	return append(blank, bytes.Repeat([]byte(" "), len(token)-len(blank))...)
}
