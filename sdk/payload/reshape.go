package payload

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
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
		p.require(each.From)
	}
	return p.visit(keep, visitor{reshape: &reshaping{renames}})
}

type reshaping struct{ renames []Rename }

func errNewSchema(part string) error {
	return fmt.Errorf("removing or renaming fields of the %s would need a new schema, in the registry or in schema.content; mask or erase them instead, or do this in the sink", part)
}

// anyItem is a step that only * matches: a schema has one type for all items.
var anyItem = fieldpath.Step{Index: math.MaxInt}

// reshaper copies a JSON text, leaving out and renaming members.
type reshaper struct {
	jsontext.Cursor
	selection
	*reshaping
	out     []byte
	changed bool
}

func (d jsonDocument) reshape(keep Fields, how *reshaping) ([]byte, error) {
	r := reshaper{Cursor: d.root, reshaping: how}
	if r.Peek() != '{' {
		if r.Peek() == 'n' {
			return nil, nil
		}
		return nil, errors.New("only a JSON object has fields to remove or rename")
	}
	for _, each := range how.renames {
		each.From.usage.Begin()
	}
	at, schema := r.begin(keep), d.envelope.Schema()
	type piece struct {
		start int
		copy  func() error
	}
	pieces := []piece{{d.root.Pos, func() error { return r.value(at, schema) }}}
	if schema != nil {
		pieces = append(pieces, piece{d.envelope.SchemaAt, func() error { return r.schema(at, nil) }})
	}
	slices.SortFunc(pieces, func(a, b piece) int { return a.start - b.start })
	r.Pos = 0
	for _, p := range pieces {
		r.out, r.Pos = append(r.out, r.Text[r.Pos:p.start]...), p.start
		if err := p.copy(); err != nil {
			return nil, err
		}
	}
	if !r.changed {
		return nil, nil
	}
	return append(r.out, r.Text[r.Pos:]...), nil
}

// keeps decides on the member at the present place, and returns its new name, if any.
func (r *reshaper) keeps(at scope, container bool) (keep bool, name []byte) {
	if at.excepted() || !at.covered && (!at.in.leadsOn() || !container) {
		r.changed = true
		return false, nil
	}
	for _, each := range r.renames {
		for i, path := range each.From.paths {
			if path.Names(r.place) {
				each.From.usage.Match(i)
				r.changed, name = true, append(jsontext.AppendEncoded([]byte(`"`), each.To), '"')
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
				return true, r.value(r.enter(at, anyItem), schema.Element(i))
			}
			return true, r.value(r.enter(at, fieldpath.Step{Index: i}), nil)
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
	var names []rename
	err := r.each(func(int) (bool, error) {
		defer r.leave()
		spelled := r.Name()
		name := jsontext.Decode(spelled)
		own := schema.Member(name)
		if schema.Kind() == "map" {
			r.writeName(spelled)
			return true, r.value(r.enter(at, anyItem), own)
		}
		member, c := r.enter(at, fieldpath.Step{Name: name, Index: -1}), r.Peek()
		keep, to := r.keeps(member, holdsOthers(own) || own == nil && (c == '{' || c == '[' || c == 'n'))
		if !keep {
			r.Skip()
			return false, nil
		}
		if to != nil {
			spelled = to[1 : len(to)-1]
		}
		names = append(names, rename{name, jsontext.Decode(spelled)})
		r.writeName(spelled)
		return true, r.value(member, own)
	})
	if err == nil && collide(names) {
		return fmt.Errorf("renaming would give two members of the object at byte %d the same name", object)
	}
	return err
}

// schema copies one type of an envelope's schema, under a new name if that is not nil.
func (r *reshaper) schema(at scope, name []byte) error {
	if r.Peek() != '{' {
		r.out = append(r.out, r.Skip()...)
		return nil
	}
	return r.each(func(int) (bool, error) {
		spelled := r.Name()
		r.writeName(spelled)
		switch key := string(jsontext.Decode(spelled)); {
		case key == "field" && name != nil:
			r.out = append(r.out, name...)
			r.Skip()
		case key == "items", key == "values":
			defer r.leave()
			return true, r.schema(r.enter(at, anyItem), nil)
		case key == "fields" && r.Peek() == '[':
			return true, r.each(func(int) (bool, error) { return r.schemaField(at) })
		default:
			r.out = append(r.out, r.Skip()...)
		}
		return true, nil
	})
}

func (r *reshaper) schemaField(parent scope) (bool, error) {
	defer r.leave()
	kind, name := envelope.Field(r.Cursor)
	at := r.enter(parent, fieldpath.Step{Name: name, Index: -1})
	keep, to := r.keeps(at, kind == "struct" || kind == "array" || kind == "map")
	if !keep {
		r.Skip()
		return false, nil
	}
	return true, r.schema(at, to)
}
