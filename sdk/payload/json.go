package payload

import (
	"bytes"
	"fmt"
	"math"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
	"github.com/kmend/kmend/sdk/wire"
)

// jsonDocument is a valid JSON text.
type jsonDocument struct {
	root     jsontext.Cursor    // at the value where paths start
	envelope *envelope.Envelope // or nil
	// registered is set if a registry has its schema, and then name is the part's.
	registered *wire.Schema
	name       string
}

func (d jsonDocument) walk(fields Fields, v visitor) ([]byte, error) {
	switch {
	case v.reshape != nil && d.registered != nil:
		return nil, errNewSchema(d.name)
	case v.reshape != nil:
		return d.reshape(fields, v.reshape)
	case v.token != nil && d.envelope != nil && fields.paths == nil:
		return nil, d.envelopeTokens(fields, v)
	}
	return d.walkPayload(fields, v)
}

func (d jsonDocument) walkPayload(fields Fields, v visitor) ([]byte, error) {
	// All that a schema says of string values is which of them are base64 or JSON.
	var schema *envelope.Schema
	if v.text == nil || !d.envelope.AllText() {
		schema = d.envelope.Schema()
	}
	w := jsonWalker{Cursor: d.root, selection: new(selection), visitor: v}
	for i := 0; d.registered != nil && i < len(d.registered.EmbeddedJSON); i++ {
		paths, _ := fieldpath.ParseList(d.registered.EmbeddedJSON[i]) // the host wrote them
		w.embedded = append(w.embedded, paths...)
	}
	if d.registered != nil {
		w.prefix = d.registered.Start
	}
	w.types = jsonTypes{envelope: schema, layout: d.registered, text: d.root.Text}
	edited, err := w.run(w.begin(fields), schema)
	if edited != nil && (v.erase || v.field != nil) {
		err = w.types.check(edited)
	}
	return edited, err
}

// jsonWalker passes over a text once, and builds the edited text as it goes.
type jsonWalker struct {
	jsontext.Cursor
	*selection
	visitor
	embedded []fieldpath.Path // of the strings that hold JSON, where no envelope tells
	// padded adds spaces behind a number that shrinks, and behind a string whose
	// text keeps its length and whose spelling shrinks.
	// A host can pad JSON on disk, but not JSON inside Avro.
	padded bool
	prefix int // the length of a registry's prefix in the text

	types jsonTypes
	slack jsonSlack

	current String
	out     []byte // nil until the first change
	copied  int    // how much of the text out stands for
}

func (w *jsonWalker) run(at scope, schema *envelope.Schema) ([]byte, error) {
	start := w.Pos
	if err := w.value(at, schema); err != nil {
		return nil, err
	}
	text := w.Text
	if w.out != nil {
		w.out = append(w.out, w.Text[w.copied:]...)
		if w.erase {
			w.out = w.slack.shrink(w.out, start, len(w.Text))
		}
		text = w.out
	}
	if w.strayNULs && at.covered {
		if without := jsontext.WithoutStrayNULs(text, w.prefix); without != nil {
			return without, nil
		}
	}
	return w.out, nil
}

func (w *jsonWalker) value(at scope, schema *envelope.Schema) error {
	if at.named && w.field != nil {
		if err := w.editField(schema, w.field); err != nil {
			return err
		}
	}
	c, start := w.Peek(), w.Pos
	if ahead := w.Cursor; w.tracing(at) && (c == 'n' || (c == '{' || c == '[') && !ahead.Next(true)) {
		w.noteVacant(at)
	}
	mayEnter := schema != nil || w.embedded != nil || at.leadsBeyond()
	if c == '"' && mayEnter && (w.leadsOn(at) || w.looksInto(at)) {
		// A string that is selected for its tokens is one token, even if it is marked.
		marked := w.marksJSON(schema) && (w.token == nil || !at.covered)
		if marked || at.leadsBeyond() {
			if entered, err := w.editEmbedded(at, marked); entered || err != nil {
				return err
			}
		}
	}
	switch {
	case !w.leadsOn(at) && !w.looksInto(at):
	case c == '{' && w.token != nil && at.covered:
		return w.objectTokens(at, schema)
	case c == '{':
		return w.object(at, schema)
	case c == '[':
		return w.array(at, schema)
	case !w.looksInto(at), c == 'n':
	case w.erase:
		return w.eraseValue(at, schema)
	case w.token != nil:
		w.scalarToken(schema)
		return nil
	case w.scalar != nil:
		if err := w.editField(schema, w.scalar); err != nil {
			return err
		}
	case c == '"' && w.text != nil && schema.Kind() != "bytes":
		_, _, err := w.editString(start+1, w.Quoted(), w.text)
		return err
	}
	w.Skip()
	return nil
}

func (w *jsonWalker) replace(start int, old, text []byte) {
	if !bytes.Equal(old, text) {
		w.cut(start, start+len(old))
		w.out = append(w.out, text...)
	}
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
		if w.erase && schema.Kind() == "map" && at.covered && member.whole() {
			if err := w.eraseKey(start, spelled, schema); err != nil {
				return err
			}
		}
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
	respelled = w.out[mark:]
	if w.padded && len(respelled) < len(spelled) && len(w.current.edited()) == len(w.current.text) {
		w.cut(w.copied+1, w.copied+1) // behind the closing quote
		w.out = append(w.out, bytes.Repeat([]byte(" "), len(spelled)-len(respelled))...)
	}
	return respelled, true, nil
}

// editField offers the value at the cursor, which stays where it is.
func (w *jsonWalker) editField(schema *envelope.Schema, edit func(*Field) error) error {
	at := w.Cursor
	f := Field{place: w.place, read: func() any {
		c := at
		return decodeJSON(&c, schema)
	}}
	f.logical, f.scale = schema.Logical()
	if ahead := at; jsontext.IsNumber(at.Peek()) {
		f.digits = ahead.Skip()
	}
	if w.types.hasRules() {
		f.types = &w.types
	}
	value, changed, err := f.offer(edit)
	if err == nil && f.isCleared {
		old := f.read()
		value, err = w.types.empty(w.place, schema, old)
		err = newFieldError(w.place, at.Pos, err)
		changed = err == nil && differs(value, old)
	}
	if !changed {
		return err
	}
	if number, ok := value.(float64); ok && math.IsNaN(number) && at.Peek() == 'N' {
		return nil // NaN does not equal itself, and so counts as changed
	}
	if err := w.types.admit(w.place, schema, value); err != nil {
		return newFieldError(w.place, at.Pos, err)
	}
	if text, ok := value.(string); ok && at.Peek() == '"' {
		_, _, err = w.editString(w.Pos+1, at.Quoted(), func(s *String) error {
			s.Set(text)
			return nil
		})
		return err
	}
	size := len(at.Skip())
	w.cut(w.Pos, w.Pos+size)
	end := len(w.out) + size
	if w.out, err = appendJSON(w.out, value); err == nil && w.padded && f.digits != nil && len(w.out) < end {
		w.out = append(w.out, bytes.Repeat([]byte(" "), end-len(w.out))...)
	}
	return err
}

// cut brings the output up to start, and leaves out the text from there to end.
func (w *jsonWalker) cut(start, end int) {
	if w.out == nil {
		w.out = make([]byte, 0, len(w.Text))
	}
	w.out, w.copied = append(w.out, w.Text[w.copied:start]...), end
}
