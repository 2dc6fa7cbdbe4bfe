package payload

// Writing data as the document that a plugin without this package reads. docs/internals/protocol.md has its grammar.

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/internal/hostdocument"
	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
	"github.com/kmend/kmend/sdk/payload/internal/tree"
	"github.com/kmend/kmend/sdk/wire"
)

// maxDocument bounds a document. Avro and Protobuf store no names, so theirs can be many times their size.
const maxDocument = 64 << 20

func init() {
	hostdocument.Append = func(dst []byte, part any) ([]byte, error) { return part.(Part).appendDocument(dst) }
}

// appendDocument appends the data as a document of the plugin protocol: one line
// of JSON that, unlike [Part.JSON], loses nothing which paths and edits go by. It appends
// nothing for null or empty data, or if it fails.
func (p Part) appendDocument(dst []byte) ([]byte, error) {
	b, _ := p.data().Get()
	if p.empty(b) {
		return dst, nil
	}
	doc, err := p.open(b, Fields{})
	if err != nil {
		return dst, err
	}
	w, _ := documentWriters.Get().(*documentWriter)
	w.out = dst
	w.limit = len(dst) + maxDocument
	err = w.document(&doc)
	out, isFull := w.out, w.isFull()
	w.out = nil
	if len(b) <= keptText {
		documentWriters.Put(w)
	}
	switch {
	case err != nil:
		return dst, err
	case isFull:
		return dst, fmt.Errorf("the fields of the %s take more than %d MiB as JSON, which is the most that a plugin is sent; work on its bytes, or use a plugin in Go", p.name(), maxDocument>>20)
	}
	return out, nil
}

type documentWriter struct {
	out     []byte
	limit   int
	members []writtenMember // of the objects that have not ended

	// For JSON: the paths of the strings that its schema marks as JSON, and the present place.
	embedded []fieldpath.Path
	place    []fieldpath.Step
}

// writtenMember says where a member's value lies in the output.
type writtenMember struct {
	name       []byte
	aliases    []string
	start, end int
}

var documentWriters = sync.Pool{New: func() any { return new(documentWriter) }}

func (w *documentWriter) isFull() bool { return len(w.out) > w.limit }

func (w *documentWriter) write(text string) { w.out = append(w.out, text...) }

func (w *documentWriter) document(doc *document) error {
	switch doc.kind {
	case kindText:
		w.text(doc.root.Text)
	case kindBinary:
		t, err := binaryDocument{doc.root.Text, doc.schema, doc.name}.parse(true)
		if err != nil {
			return err
		}
		w.node(t, t.Root())
		t.Release()
	default:
		w.embedded = w.embedded[:0]
		for i := 0; doc.schema != nil && i < len(doc.schema.EmbeddedJSON); i++ {
			paths, _ := fieldpath.ParseList(doc.schema.EmbeddedJSON[i]) // the host wrote them
			w.embedded = append(w.embedded, paths...)
		}
		var t *datatype.Type
		if doc.underJSONSchema() {
			t = schemaOf(doc.schema).root
		}
		cursor := doc.root
		w.json(&cursor, doc.envelope.Schema(), t)
	}
	return nil
}

// json moves past a value, whose type an envelope or else a JSON Schema may declare.
func (w *documentWriter) json(c *jsontext.Cursor, schema *envelope.Schema, t *datatype.Type) {
	if schema != nil {
		t = schema.Declared()
	}
	t = branchForJSON(t, c.Peek())
	switch first := c.Peek(); {
	case first == '{':
		object, firstMember := w.beginObject()
		for more := c.Next(true); more; more = c.Next(false) {
			_, name := c.Member()
			member := w.beginMember(firstMember, name, nil)
			w.jsonAt(fieldpath.Step{Name: name, Index: -1}, c, schema.Member(name), memberType(t, string(name)))
			w.members[member].end = len(w.out)
		}
		w.endObject(object, firstMember)
	case first == '[':
		w.write(`["list"`)
		for i := 0; c.Next(i == 0); i++ {
			w.write(",")
			w.jsonAt(fieldpath.Step{Index: i}, c, schema.Element(i), elementType(t))
		}
		w.write("]")
	case first == '"':
		w.jsonString(jsontext.Decode(c.Quoted()), schema, t)
	case !jsontext.IsNumber(first):
		w.out = append(w.out, c.Skip()...)
	default:
		if word := c.Skip(); jsontext.IsFinite(word) && !isFloat(t) {
			w.out = append(w.out, word...)
		} else {
			w.scalar(exactNumber(word, t))
		}
	}
}

func (w *documentWriter) jsonAt(step fieldpath.Step, c *jsontext.Cursor, schema *envelope.Schema, t *datatype.Type) {
	w.place = append(w.place, step)
	w.json(c, schema, t)
	w.place = w.place[:len(w.place)-1]
}

func (w *documentWriter) jsonString(text []byte, schema *envelope.Schema, t *datatype.Type) {
	logical, _ := schema.Logical()
	switch {
	case logical == "json" || slices.ContainsFunc(w.embedded, func(p fieldpath.Path) bool { return p.Names(w.place) }):
		w.tagged("json", text)
	case schema.Kind() == "bytes":
		w.scalar(exactString(text, t))
	case t != nil && t.Kind == datatype.Bytes:
		// Under a JSON Schema, EditStrings visits every string, even one that Exact reads as something else.
		w.write(`["coded",`)
		w.text(text)
		w.write(",")
		w.scalar(exactString(text, t))
		w.write("]")
	default:
		w.text(text)
	}
}

func (w *documentWriter) node(t *tree.Tree, n *tree.Node) {
	if n.Null() || w.isFull() {
		w.write("null")
		return
	}
	if value, isSpecial := exactNode(t, n); isSpecial {
		w.scalar(value)
		return
	}
	switch kind := n.Type.Kind; {
	case kind == wire.KindRecord, kind == wire.KindMap:
		w.nodeMembers(t, n)
	case kind == wire.KindArray:
		w.write(`["list"`)
		for child := t.First(n); child != nil; child = t.Next(child) {
			w.write(",")
			w.node(t, child)
		}
		w.write("]")
	case kind != wire.KindString || n.Absent:
		w.scalar(t.Value(n))
	case n.Type.Logical == "json":
		w.tagged("json", t.Bytes(n))
	default:
		w.text(t.Bytes(n))
	}
}

func (w *documentWriter) nodeMembers(t *tree.Tree, n *tree.Node) {
	object, firstMember := w.beginObject()
	for child := t.First(n); child != nil && !w.isFull(); child = t.Next(child) {
		var member int
		value := child
		if n.Type.Kind == wire.KindMap {
			var key *tree.Node
			key, value = t.Entry(child)
			member = w.beginMember(firstMember, t.Name(key), nil)
		} else {
			name := child.Field.Name
			member = w.beginMember(firstMember, unsafe.Slice(unsafe.StringData(name), len(name)), n.Type.Aliases[name]) // only ever read
		}
		w.node(t, value)
		w.members[member].end = len(w.out)
	}
	w.endObject(object, firstMember)
}

// beginObject returns where the object starts in the output, and the index that its first member will have.
func (w *documentWriter) beginObject() (object, firstMember int) {
	w.write("{")
	return len(w.out) - 1, len(w.members)
}

// beginMember returns the member's index. The caller writes its value, and notes where that ends.
func (w *documentWriter) beginMember(firstMember int, name []byte, aliases []string) int {
	w.out = appendSeparator(w.out, len(w.members) == firstMember)
	w.out = appendString(w.out, jsontext.View(name))
	w.write(":")
	w.members = append(w.members, writtenMember{name: name, aliases: aliases, start: len(w.out)})
	return len(w.members) - 1
}

// endObject writes the object again as a list of members, if a JSON parser would lose some of it.
func (w *documentWriter) endObject(object, firstMember int) {
	members := w.members[firstMember:]
	w.members = w.members[:firstMember]
	isUnusual := func(m writtenMember) bool { return len(m.aliases) > 0 || !utf8.Valid(m.name) }
	if w.isFull() || !slices.ContainsFunc(members, isUnusual) && !hasTwoOfOneName(members) {
		w.write("}")
		return
	}
	written := bytes.Clone(w.out[object:])
	w.out = append(w.out[:object], `["members"`...)
	for _, m := range members {
		w.write(",[")
		w.text(m.name)
		w.write(",")
		w.out = append(w.out, written[m.start-object:m.end-object]...)
		for _, alias := range m.aliases {
			w.write(",")
			w.text([]byte(alias))
		}
		w.write("]")
	}
	w.write("]")
}

func hasTwoOfOneName(members []writtenMember) bool {
	const few = 32 // up to here, comparing each pair is cheaper than a map
	if len(members) > few {
		names := make(map[string]bool, len(members))
		for _, m := range members {
			names[jsontext.View(m.name)] = true
		}
		return len(names) < len(members)
	}
	for i := range members {
		for j := range i {
			if bytes.Equal(members[i].name, members[j].name) {
				return true
			}
		}
	}
	return false
}

// text writes a string, which keeps its bytes even if they are not UTF-8.
func (w *documentWriter) text(text []byte) {
	if utf8.Valid(text) {
		w.out = appendString(w.out, jsontext.View(text))
	} else {
		w.base64("text", text)
	}
}

func (w *documentWriter) tagged(tag string, text []byte) {
	w.out = appendString(append(w.out, '['), tag)
	w.write(",")
	w.text(text)
	w.write("]")
}

func (w *documentWriter) base64(tag string, b []byte) {
	w.out = appendString(append(w.out, '['), tag)
	w.write(`,"`)
	w.out = base64.StdEncoding.AppendEncode(w.out, b)
	w.write(`"]`)
}

// scalar takes a value in the types of [Field.Exact]. A Go string here is one that EditStrings does not visit.
func (w *documentWriter) scalar(value any) {
	switch v := value.(type) {
	case bool:
		w.out = strconv.AppendBool(w.out, v)
	case int64:
		w.out = strconv.AppendInt(w.out, v, 10)
	case Number:
		w.write(string(v))
	case []byte:
		w.base64("bytes", v)
	case string:
		w.tagged("symbol", []byte(v))
	case float64:
		w.write(`["float",`)
		if math.IsNaN(v) || math.IsInf(v, 0) {
			w.out = renderFloat(w.out, v, false)
		} else {
			w.out = appendString(w.out, strconv.FormatFloat(v, 'g', -1, 64))
		}
		w.write("]")
	}
}
