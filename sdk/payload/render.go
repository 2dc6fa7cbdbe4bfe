package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/tree"
	"github.com/kmend/kmend/sdk/wire"
)

// JSON returns the data as one line of strictly valid JSON, whatever its format.
// It returns nil for opaque data, and an error for data that cannot be read in
// the format that is declared for it or that its framing names.
//
// An envelope gives its payload. Integers and decimals are exact, and JSON's numbers
// keep their spelling. Bytes are a string in base64, a UUID has its hyphens, an enum is
// its symbol, and NaN and the infinities are the strings "NaN", "Infinity" and
// "-Infinity". Invalid UTF-8 becomes U+FFFD. Members keep their order, which in
// Protobuf is that of their numbers.
func (p Part) JSON() ([]byte, error) {
	b, notNull := p.data().Get()
	if !notNull {
		return []byte("null"), nil
	}
	doc, err := p.open(b, Fields{})
	if err != nil && p.opaque(b) && !errors.Is(err, jsontext.ErrTooDeep) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, err := doc.render()
	if err != nil {
		return nil, err
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD")), nil
}

// opaque reports whether nothing promises a format for b.
func (p Part) opaque(b []byte) bool {
	return p.schema() == nil && (p.format() == sdk.FormatBytes || p.format() == sdk.FormatUnknown && !p.framed(b))
}

func appendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	dst = jsontext.AppendEncoded(dst, text)
	return append(dst, '"')
}

// appendSeparator appends the comma before any item of a container but the first.
func appendSeparator(dst []byte, first bool) []byte {
	if first {
		return dst
	}
	return append(dst, ',')
}

func (d textDocument) render() ([]byte, error) { return appendString(nil, string(d)), nil }

func (d *jsonDocument) render() ([]byte, error) {
	cursor := d.root
	return renderJSON(nil, &cursor, d.envelope.Schema()), nil
}

// renderJSON moves past the value at the cursor.
func renderJSON(dst []byte, c *jsontext.Cursor, schema *envelope.Schema) []byte {
	switch c.Peek() {
	case '{':
		dst = append(dst, '{')
		for i := 0; c.Next(i == 0); i++ {
			name := jsontext.Decode(c.Name())
			dst = appendSeparator(dst, i == 0)
			dst = append(appendString(dst, string(name)), ':')
			dst = renderJSON(dst, c, schema.Member(name))
		}
		return append(dst, '}')
	case '[':
		dst = append(dst, '[')
		for i := 0; c.Next(i == 0); i++ {
			dst = appendSeparator(dst, i == 0)
			dst = renderJSON(dst, c, schema.Element(i))
		}
		return append(dst, ']')
	case '"':
		logical, scale := schema.Logical()
		return renderScalar(dst, decodeJSON(c, schema), Field{logical: logical, scale: scale})
	}
	word := c.Skip()
	if jsontext.IsNumber(word[0]) && !jsontext.IsFinite(word) {
		return appendString(dst, string(word))
	}
	return append(dst, word...)
}

// renderScalar appends a value in the types of Field.Value that holds no others. The field says how to read it.
func renderScalar(dst []byte, value any, field Field) []byte {
	if number, ok := value.(float64); ok {
		return renderFloat(dst, number, field.narrow)
	}
	field.given = value
	text, isNumber, _ := field.Text()
	if _, isBool := value.(bool); isBool || isNumber {
		return append(dst, text...)
	}
	return appendString(dst, text)
}

func renderFloat(dst []byte, number float64, narrow bool) []byte {
	var finite any = number
	switch {
	case math.IsNaN(number):
		return appendString(dst, "NaN")
	case math.IsInf(number, 1):
		return appendString(dst, "Infinity")
	case math.IsInf(number, -1):
		return appendString(dst, "-Infinity")
	case narrow:
		finite = float32(number) // so that 0.1 is not written as 0.10000000149011612
	}
	text, _ := json.Marshal(finite) // a finite number cannot fail
	return append(dst, text...)
}

func (d binaryDocument) render() ([]byte, error) {
	t, err := d.parse(true)
	if err != nil {
		return nil, err
	}
	defer t.Release()
	return renderNodes(nil, t, []*tree.Node{t.Root()}), nil
}

// renderNodes appends one value. It has several nodes if Protobuf repeats a single
// field. Readers then merge the messages and lists, and keep the last of anything else.
func renderNodes(dst []byte, t *tree.Tree, nodes []*tree.Node) []byte {
	nodes = withoutAbsent(nodes)
	last := nodes[len(nodes)-1]
	switch {
	case last.Null():
		return append(dst, "null"...)
	case last.Type.Kind == wire.KindRecord:
		return renderRecord(dst, t, childrenOf(t, nodes))
	case last.Type.Kind == wire.KindMap:
		dst = append(dst, '{')
		for i, entry := range childrenOf(t, nodes) {
			key, value := t.Entry(entry)
			dst = appendSeparator(dst, i == 0)
			dst = append(appendString(dst, string(t.Name(key))), ':')
			dst = renderNodes(dst, t, []*tree.Node{value})
		}
		return append(dst, '}')
	case last.Type.Kind == wire.KindArray:
		dst = append(dst, '[')
		for i, element := range childrenOf(t, nodes) {
			dst = appendSeparator(dst, i == 0)
			dst = renderNodes(dst, t, []*tree.Node{element})
		}
		return append(dst, ']')
	}
	return renderScalar(dst, t.Value(last), Field{logical: last.Type.Logical, scale: last.Type.Scale, narrow: last.Type.Kind == wire.KindFloat})
}

func renderRecord(dst []byte, t *tree.Tree, fields []*tree.Node) []byte {
	// Avro's fields have no numbers, and so keep their order.
	slices.SortStableFunc(fields, func(a, b *tree.Node) int { return cmp.Compare(a.Field.Number, b.Field.Number) })
	dst = append(dst, '{')
	for start := 0; start < len(fields); {
		end := start + 1
		for end < len(fields) && fields[end].Field == fields[start].Field {
			end++
		}
		dst = appendSeparator(dst, start == 0)
		dst = append(appendString(dst, fields[start].Field.Name), ':')
		dst = renderNodes(dst, t, fields[start:end])
		start = end
	}
	return append(dst, '}')
}

// withoutAbsent returns the nodes of a field that have bytes, or all if none has.
func withoutAbsent(nodes []*tree.Node) []*tree.Node {
	if len(nodes) == 1 {
		return nodes
	}
	present := slices.DeleteFunc(slices.Clone(nodes), func(n *tree.Node) bool { return n.Absent })
	if len(present) == 0 {
		return nodes
	}
	return present
}

func childrenOf(t *tree.Tree, nodes []*tree.Node) []*tree.Node {
	var children []*tree.Node
	for _, n := range nodes {
		for child := t.First(n); child != nil; child = t.Next(child) {
			children = append(children, child)
		}
	}
	return children
}
