package payload

import (
	"bytes"
	"fmt"

	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
	"github.com/kmend/kmend/sdk/payload/internal/jsontext"
)

// jsonDocument is a valid JSON text.
type jsonDocument struct {
	root   jsontext.Cursor // at the value where paths start
	schema []byte          // an envelope's, or nil
}

func (d jsonDocument) walk(fields Fields, v visitor) ([]byte, error) {
	// All that a schema says of string values is which of them are base64.
	var schema *envelope.Schema
	if d.schema != nil && (v.text == nil || jsontext.Contains(d.schema, "bytes")) {
		schema = envelope.Parse(d.schema)
	}
	w := jsonWalker{Cursor: d.root, visitor: v}
	if err := w.value(w.begin(fields), schema); err != nil || w.out == nil {
		return nil, err
	}
	return append(w.out, w.Text[w.copied:]...), nil
}

// jsonWalker passes over a text once, and builds the edited text as it goes.
type jsonWalker struct {
	jsontext.Cursor
	selection
	visitor
	current String
	out     []byte // nil until the first change
	copied  int    // how much of the text out stands for
}

func (w *jsonWalker) value(at scope, schema *envelope.Schema) error {
	if at.named && w.field != nil {
		if err := w.editField(schema); err != nil {
			return err
		}
	}
	inside := w.leadsOn(at) || at.covered && w.field == nil
	switch c := w.Peek(); {
	case c == '{' && inside:
		return w.object(at, schema)
	case c == '[' && inside:
		return w.array(at, schema)
	case c == '"' && at.covered && w.text != nil && schema.Kind() != "bytes":
		start := w.Pos + 1
		_, _, err := w.editString(start, w.Quoted(), w.text)
		return err
	}
	w.Skip()
	return nil
}

func (w *jsonWalker) array(at scope, schema *envelope.Schema) error {
	for i := 0; w.Next(i == 0); i++ {
		if err := w.value(w.enter(at, fieldpath.Step{Index: i}), schema.Element(i)); err != nil {
			return err
		}
		w.leave()
	}
	return nil
}

func (w *jsonWalker) object(at scope, schema *envelope.Schema) error {
	object := w.Pos
	var names []rename
	for more := w.Next(true); more; more = w.Next(false) {
		start := w.Pos + 1
		spelled := w.Name()
		name := jsontext.Decode(spelled)
		member := w.enter(at, fieldpath.Step{Name: name, Index: -1})
		if w.name != nil {
			r := rename{name, name}
			if member.covered {
				var err error
				if r.to, err = w.editName(start, spelled, name, schema); err != nil {
					return err
				}
			}
			names = append(names, r)
		}
		if err := w.value(member, schema.Member(name)); err != nil {
			return err
		}
		w.leave()
	}
	if collide(names) {
		return fmt.Errorf("the change would give two members of the object at byte %d the same name, and readers keep only one", object)
	}
	return nil
}

// editName returns the member's name after the edit.
func (w *jsonWalker) editName(start int, spelled, name []byte, object *envelope.Schema) ([]byte, error) {
	respelled, changed, err := w.editString(start, spelled, w.name)
	if !changed {
		return name, err
	}
	renamed := jsontext.Decode(respelled)
	if object.Kind() == "struct" && (object.Member(name) != nil || object.Member(renamed) != nil) {
		return nil, fmt.Errorf("the member name at byte %d cannot change, since the record's schema declares it", start)
	}
	return renamed, nil
}

type rename struct{ from, to []byte }

// collide reports whether names that differed have become equal.
func collide(names []rename) bool {
	var changed map[string][]byte
	for _, r := range names {
		if !bytes.Equal(r.from, r.to) {
			if changed == nil {
				changed = map[string][]byte{}
			}
			changed[string(r.to)] = r.from
		}
	}
	for _, r := range names {
		if from, ok := changed[string(r.to)]; ok && !bytes.Equal(from, r.from) {
			return true
		}
	}
	return false
}

// editString offers the inside of a string, found at start, and returns its new spelling.
func (w *jsonWalker) editString(start int, spelled []byte, edit func(*String) error) (respelled []byte, changed bool, err error) {
	if changed, err = w.current.offer(jsontext.Decode(spelled), w.place, edit); !changed {
		return nil, false, err
	}
	w.cut(start, start+len(spelled))
	mark := len(w.out)
	if w.out, err = jsontext.Splice(w.out, spelled, w.current.edits); err != nil {
		return nil, false, err
	}
	return w.out[mark:], true, nil
}

// editField offers the value at the cursor, which stays where it is.
func (w *jsonWalker) editField(schema *envelope.Schema) error {
	at := w.Cursor
	f := Field{place: w.place, read: func() any {
		c := at
		return decodeJSON(&c, schema)
	}}
	value, changed, err := f.offer(w.field)
	if !changed {
		return err
	}
	if !schema.Admits(value) {
		return fmt.Errorf("the schema's %s field at byte %d cannot hold this %s", schema.Kind(), at.Pos, typeName(value))
	}
	if text, ok := value.(string); ok && at.Peek() == '"' {
		_, _, err = w.editString(w.Pos+1, at.Quoted(), func(s *String) error {
			s.Set(text)
			return nil
		})
		return err
	}
	w.cut(w.Pos, w.Pos+len(at.Skip()))
	w.out, err = appendJSON(w.out, value)
	return err
}

// cut brings the output up to start, and leaves out the text from there to end.
func (w *jsonWalker) cut(start, end int) {
	if w.out == nil {
		w.out = make([]byte, 0, len(w.Text))
	}
	w.out, w.copied = append(w.out, w.Text[w.copied:start]...), end
}
