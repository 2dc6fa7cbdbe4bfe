package payload

// Changing an envelope's schema to match its reshaped payload.

import (
	"slices"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
)

// reshapedSchema is what some arguments of [Part.Reshape] make of one envelope's schema.
type reshapedSchema struct {
	keep    Fields
	renames []Rename

	text    []byte
	oldEnd  int
	changed bool
}

// isFor goes by the identity of the lists of paths, which never change once they are parsed.
func (s *reshapedSchema) isFor(keep *Fields, renames []Rename) bool {
	sameRename := func(a, b Rename) bool { return a.To == b.To && samePaths(a.From.paths, b.From.paths) }
	if !samePaths(s.keep.paths, keep.paths) || !slices.EqualFunc(s.renames, renames, sameRename) {
		return false
	}
	if s.keep.except == nil || keep.except == nil {
		return s.keep.except == keep.except
	}
	return samePaths(s.keep.except.paths, keep.except.paths)
}

func samePaths(a, b []fieldpath.Path) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}

// envelopeSchema copies the text up to the schema's end. The next record likely has
// the same schema, so the result is kept. A walk that surveys names has to see them.
func (r *reshaper) envelopeSchema(e *envelope.Envelope, at scope, keep *Fields) error {
	r.copyTo(e.SchemaAt)
	surveys := r.in.survey || r.selection.out.survey
	if known, _ := e.Reshaped.Load().(*reshapedSchema); known != nil && !surveys && known.isFor(keep, r.renames) {
		r.out = append(r.out, known.text...)
		r.Pos = known.oldEnd
		r.changed = r.changed || known.changed
		return nil
	}
	start := len(r.out)
	changedBefore := r.changed
	r.changed = false
	if err := r.schema(at, nil); err != nil {
		return err
	}
	e.Reshaped.Store(&reshapedSchema{keep: *keep, renames: slices.Clone(r.renames), text: slices.Clone(r.out[start:]), oldEnd: r.Pos, changed: r.changed})
	r.changed = r.changed || changedBefore
	return nil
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
			return true, r.schema(r.enterElement(at, anyItem), nil)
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
	at := r.enterMember(parent, name, nil)
	keep, to := r.keeps(at, kind == "struct" || kind == "array" || kind == "map")
	if !keep {
		r.Skip()
		return false, nil
	}
	return true, r.schema(at, slices.Clone(to))
}
