package payload

// The search for --strict-paths. It is a walk of its own, since MayContain does not
// parse, and an edit may end before it has seen every field.

import (
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/internal/pathuse"
)

// PassOver says that the paths do not apply to the record that is being mended, such
// as one of another topic, so that --strict-paths does not fail it. If a plugin neither
// calls this nor uses its paths on a record, they are looked for in the value.
func (f Fields) PassOver() {
	if f.list != nil {
		f.list.Note(pathuse.Search{Result: pathuse.Exempt})
	}
}

func (f Fields) searchValue(record any) { Value(record.(*sdk.Record)).require(&f) }

// require notes whether the part has any of the paths, if that is asked for.
func (p Part) require(fields *Fields) {
	// Excepted paths count only if there are no others. Otherwise a record could
	// pass for having a field to keep, although it lacks all those to change.
	if fields.paths == nil && fields.except != nil {
		fields = fields.except
	}
	if list := fields.list; list != nil && list.Required && list.Search.Result != pathuse.Found {
		list.Note(p.search(Fields{paths: fields.paths, usage: fields.usage}))
	}
}

func (p Part) search(fields Fields) pathuse.Search {
	if _, notNull := p.data().Get(); !notNull {
		return pathuse.Search{Result: pathuse.Exempt}
	}
	found := false
	err := p.EditFields(fields, func(*Field) error {
		found = true
		return nil
	})
	switch {
	case found:
		return pathuse.Search{Result: pathuse.Found}
	case err == nil && p.holdsNull():
		return pathuse.Search{Result: pathuse.Exempt}
	}
	return pathuse.Search{Result: pathuse.Lacking, Part: p.name(), Cause: err}
}

// holdsNull reports whether the whole payload is its format's null, as in an envelope around a tombstone.
func (p Part) holdsNull() bool {
	value, found, _ := p.Get("")
	return found && value == nil
}
