package payload

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
)

// Rename gives the members at the paths of From the name To.
type Rename struct {
	From Fields
	To   string
}

// Reshape removes from a JSON object each member that keep neither selects nor
// leads through, and then renames others, all by their old paths. In an envelope
// it acts on the fields of structs, and changes the schema to match. Data from a
// Schema Registry would need a new schema, which is an error.
func (p Part) Reshape(keep Fields, renames ...Rename) error {
	for _, each := range renames {
		p.require(&each.From)
	}
	return p.visit(keep, visitor{reshape: true, renames: renames})
}

func errNewSchema(part string) error {
	return fmt.Errorf("removing or renaming fields of the %s would need a new schema, in the registry or in schema.content; mask or erase them instead, or do this in the sink", part)
}

// anyItem is an index that only * matches: a schema has one type for all items.
const anyItem = math.MaxInt

// reshaper copies a JSON text, leaving out and renaming members.
type reshaper struct {
	jsontext.Cursor
	selection
	renames []Rename
	out     []byte
	changed bool
	names   []rename // of the objects that have not ended, if there are renames
	newName []byte   // the last result of keeps
}

var reshapers = sync.Pool{New: func() any { return new(reshaper) }}

func (d *jsonDocument) reshape(keep *Fields, v *visitor) ([]byte, error) {
	if d.root.Peek() != '{' {
		if d.root.Peek() == 'n' {
			return nil, nil
		}
		return nil, errors.New("only a JSON object has fields to remove or rename")
	}
	r, _ := reshapers.Get().(*reshaper)
	r.Cursor = jsontext.Cursor{Text: d.root.Text}
	r.renames = v.renames
	r.out = v.memory.Take(len(r.Text) + growthRoom)
	r.changed = false
	edited, err := r.document(d, keep)
	if len(r.Text) <= keptText {
		reshapers.Put(r)
	}
	return edited, err
}

// document copies the payload and any schema, in the order in which they stand.
func (r *reshaper) document(d *jsonDocument, keep *Fields) ([]byte, error) {
	for _, each := range r.renames {
		each.From.usage.Begin()
	}
	at, schema := r.begin(keep), d.envelope.Schema()
	if schema != nil && d.envelope.SchemaAt < d.root.Pos {
		if err := r.envelopeSchema(d.envelope, at, keep); err != nil {
			return nil, err
		}
	}
	r.copyTo(d.root.Pos)
	if err := r.value(at, schema); err != nil {
		return nil, err
	}
	if schema != nil && d.envelope.SchemaAt > d.root.Pos {
		if err := r.envelopeSchema(d.envelope, at, keep); err != nil {
			return nil, err
		}
	}
	if !r.changed {
		return nil, nil
	}
	r.copyTo(len(r.Text))
	return r.out, nil
}

func (r *reshaper) copyTo(position int) {
	r.out = append(r.out, r.Text[r.Pos:position]...)
	r.Pos = position
}

// keeps decides on the member at the present place, and returns its new name, if any, which is valid until the next call.
func (r *reshaper) keeps(at scope, container bool) (keep bool, name []byte) {
	if at.excepted() || !at.covered && (!at.in.leadsOn() || !container) {
		r.changed = true
		return false, nil
	}
	for _, each := range r.renames {
		for i, path := range each.From.paths {
			if path.Names(r.place) {
				each.From.usage.Match(i)
				r.changed = true
				r.newName = appendString(r.newName[:0], each.To)
				name = r.newName
			}
		}
	}
	return true, name
}

func holdsOthers(s *envelope.Schema) bool {
	return s.Kind() == "struct" || s.Kind() == "array" || s.Kind() == "map"
}

// each copies a container. item is at an element or a member's name, and reports whether it wrote it.
func (r *reshaper) each(item func(i int) (kept bool, err error)) error {
	open, written := r.Peek(), 0
	r.out = append(r.out, open)
	for i := 0; r.Next(i == 0); i++ {
		mark := len(r.out)
		if written > 0 {
			r.out = append(r.out, ',')
		}
		kept, err := item(i)
		if err != nil {
			return err
		}
		if written++; !kept {
			r.out, written = r.out[:mark], written-1
		}
	}
	r.out = append(r.out, open+2) // the closing bracket of either kind
	return nil
}

func (r *reshaper) writeName(spelled []byte) {
	r.out = append(append(append(r.out, '"'), spelled...), `":`...)
}

func (r *reshaper) value(at scope, schema *envelope.Schema) error {
	switch r.Peek() {
	case '[':
		return r.each(func(i int) (bool, error) {
			defer r.leave()
			if schema != nil {
				return true, r.value(r.enterElement(at, anyItem), schema.Element(i))
			}
			return true, r.value(r.enterElement(at, i), nil)
		})
	case '{':
		return r.object(at, schema)
	case '"':
		if at.out.leadsOn() {
			return r.embedded(at)
		}
	}
	r.out = append(r.out, r.Skip()...)
	return nil
}

func (r *reshaper) object(at scope, schema *envelope.Schema) error {
	object := r.Pos
	firstName := len(r.names)
	err := r.each(func(int) (bool, error) {
		defer r.leave()
		spelled, name := r.Member()
		own := schema.Member(name)
		if schema.Kind() == "map" {
			r.writeName(spelled)
			return true, r.value(r.enterElement(at, anyItem), own)
		}
		member, c := r.enterMember(at, name, nil), r.Peek()
		keep, to := r.keeps(member, holdsOthers(own) || own == nil && (c == '{' || c == '[' || c == 'n'))
		if !keep {
			r.Skip()
			return false, nil
		}
		if to != nil {
			spelled = to[1 : len(to)-1]
		}
		start := len(r.out) + len(`"`)
		r.writeName(spelled)
		if len(r.renames) > 0 {
			r.names = append(r.names, rename{name, jsontext.Decode(r.out[start:][:len(spelled)])})
		}
		return true, r.value(member, own)
	})
	names := r.names[firstName:]
	r.names = r.names[:firstName]
	if err == nil && collide(names) {
		return fmt.Errorf("renaming would give two members of the object at byte %d the same name", object)
	}
	return err
}
