package document

// Reading a record's line of edits, and making them with package payload.

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload"
)

// maxWalked bounds the bytes that one record's edits go through. Each walks all of its part, and no plugin's timeout ends the host's work.
const maxWalked = 4 << 30

func malformed(what string) error { return fmt.Errorf("%w: %s", ErrMalformed, what) }

// edit is one item of a line.
type edit struct {
	part        payload.Part
	side, verb  string
	paths       string
	third, last gjson.Result // what follows the paths
}

// unpack gives the first elements of an array to into.
func unpack(array gjson.Result, into []gjson.Result) {
	count := 0
	array.ForEach(func(_, element gjson.Result) bool {
		into[count] = element
		count++
		return count < len(into)
	})
}

func (e *Editor) applyAll(r *sdk.Record, line []byte) (err error) {
	if len(line) == 0 {
		return nil
	}
	// This check limits the depth, which gjson does not.
	if line[0] != '[' || jsontext.Validate(line) != nil {
		return malformed("a line is no JSON array")
	}
	// What an edit derives from a name may be kept for later records, so the text is a copy.
	items := gjson.Parse(string(line))
	count := items.Get("#").Int()
	items.ForEach(func(_, item gjson.Result) bool {
		var parsed edit
		if parsed, err = parseEdit(r, item); err == nil {
			err = checkWork(r, count)
		}
		if err == nil {
			err = e.apply(&parsed)
		}
		return err == nil
	})
	return err
}

// checkWork comes before each edit, since an earlier one may have made the record larger.
func checkWork(r *sdk.Record, edits int64) error {
	key, _ := r.Key.Get()
	value, _ := r.Value.Get()
	if size := int64(len(key) + len(value)); edits*size > maxWalked {
		return fmt.Errorf("the plugin reads or edits fields %d times in a record of %d bytes, and the limit for their product is %d GiB; "+
			"reach many fields at once, by a path with *", edits, size, maxWalked>>30)
	}
	return nil
}

func parseEdit(r *sdk.Record, item gjson.Result) (edit, error) {
	var elements [5]gjson.Result
	unpack(item, elements[:])
	parsed := edit{side: elements[0].Str, verb: elements[1].Str, third: elements[3], last: elements[4]}
	switch parsed.side {
	case "key":
		parsed.part = payload.Key(r)
	case "value":
		parsed.part = payload.Value(r)
	default:
		return edit{}, malformed(`an edit starts with neither "key" nor "value"`)
	}
	var err error
	parsed.paths, err = textOf(elements[2])
	return parsed, err
}

func (e *Editor) apply(ed *edit) error {
	if ed.verb == "put" {
		value, err := valueOf(ed.third)
		if err != nil {
			return err
		}
		return ed.part.Put(ed.paths, value)
	}
	parse := e.fields
	if ed.verb == "remove" && ed.third.Type == gjson.True {
		parse = e.literal
	}
	fields, err := parse(ed.paths)
	if err != nil {
		return err
	}
	switch ed.verb {
	case "remove":
		return ed.part.Remove(fields)
	case "fields", "strings":
		return visit(ed, fields)
	}
	return malformed("an edit has an unknown verb")
}

// visiting follows a walk that the plugin has made of the document, and now the host makes of the data.
type visiting struct {
	// changes has the new values by their paths. A path has several places if names repeat.
	changes map[string]*changesAt
	visited int
	left    int // changes that have not been made
}

type changesAt struct {
	visited int
	values  map[int]any // by the number of earlier places with this path
}

// visit fails if the plugin has overlooked a place or changed one that is not there. Its view and
// the data should never disagree, but if they did, a secret could otherwise stay unnoticed.
func visit(ed *edit, fields payload.Fields) error {
	var v visiting
	err := v.readChanges(ed)
	switch {
	case err != nil:
		return err
	case ed.verb == "strings":
		err = ed.part.EditStrings(fields, func(s *payload.String) error {
			if value, ok := v.next(s.Path); ok {
				text, _ := value.(string)
				s.Set(text)
			}
			return nil
		})
	default:
		err = ed.part.EditFields(fields, func(f *payload.Field) error {
			if value, ok := v.next(f.Path); ok {
				f.Set(value)
			}
			return nil
		})
	}
	if err == nil && (v.left > 0 || ed.third.Type == gjson.Number && int64(v.visited) > ed.third.Int()) {
		return fmt.Errorf("the plugin saw other %s at %q than the %s has, as when an earlier edit took another form under its schema; read them before that edit",
			ed.verb, ed.paths, ed.side)
	}
	return err
}

func (v *visiting) readChanges(ed *edit) (err error) {
	if !ed.last.IsArray() || ed.third.Type != gjson.Number && ed.third.Type != gjson.Null {
		return malformed("a visit lacks its count or its changes")
	}
	ed.last.ForEach(func(_, change gjson.Result) bool {
		err = v.readChange(change, ed.verb == "strings")
		return err == nil
	})
	return err
}

func (v *visiting) readChange(change gjson.Result, isString bool) error {
	var elements [3]gjson.Result
	unpack(change, elements[:])
	path, err := textOf(elements[0])
	if err != nil {
		return err
	}
	value, err := valueOf(elements[2])
	if err != nil {
		return err
	}
	if _, isText := value.(string); elements[1].Type != gjson.Number || isString && !isText {
		return malformed("a change lacks its number, or gives a string no text")
	}
	// A walk quotes only the names that need it, and a plugin may quote others too.
	if strings.Contains(path, "`") {
		var fields payload.Fields
		if err := fields.UnmarshalText([]byte(path)); err != nil || len(fields.Paths()) != 1 {
			return malformed("a change has no single path")
		}
		path = fields.Paths()[0]
	}
	if v.changes == nil {
		v.changes = map[string]*changesAt{}
	}
	if v.changes[path] == nil {
		v.changes[path] = &changesAt{values: map[int]any{}}
	}
	v.changes[path].values[int(elements[1].Int())] = value
	v.left++
	return nil
}

// next counts a place, and returns its new value if it has one.
func (v *visiting) next(path func() string) (value any, ok bool) {
	v.visited++
	if v.left == 0 {
		return nil, false
	}
	at := v.changes[path()]
	if at == nil {
		return nil, false
	}
	value, ok = at.values[at.visited]
	at.visited++
	if ok {
		v.left--
	}
	return value, ok
}

func textOf(r gjson.Result) (string, error) {
	if r.Type == gjson.String {
		return stringOf(r), nil
	}
	value, err := valueOf(r)
	text, isText := value.(string)
	if err == nil && !isText {
		return "", malformed("a path or a name is no text")
	}
	return text, err
}

// stringOf does not use gjson's reading, which cuts a string short at a control byte.
func stringOf(r gjson.Result) string {
	inside := r.Raw[1 : len(r.Raw)-1]
	if !strings.Contains(inside, `\`) {
		return inside
	}
	return string(jsontext.Decode([]byte(inside)))
}

// valueOf returns what [payload.Field.Set] takes.
func valueOf(r gjson.Result) (any, error) {
	switch {
	case !r.Exists():
		return nil, malformed("a value is missing")
	case r.Type == gjson.String:
		return stringOf(r), nil
	case r.Type == gjson.Number:
		return payload.Number(r.Raw), nil
	case r.IsArray():
		return taggedValue(r.Array())
	case !r.IsObject():
		return r.Value(), nil
	}
	members := map[string]any{}
	var err error
	r.ForEach(func(name, member gjson.Result) bool {
		members[stringOf(name)], err = valueOf(member)
		return err == nil
	})
	return members, err
}

func taggedValue(elements []gjson.Result) (_ any, err error) {
	if len(elements) == 0 {
		return nil, malformed("an array has no tag")
	}
	tag, rest := elements[0].Str, elements[1:]
	switch {
	case tag == "list":
		list := make([]any, len(rest))
		for i := 0; i < len(rest) && err == nil; i++ {
			list[i], err = valueOf(rest[i])
		}
		return list, err
	case tag == "members":
		return membersOf(rest)
	case len(rest) != 1 || rest[0].Type != gjson.String:
	case tag == "float":
		if number, err := strconv.ParseFloat(rest[0].Str, 64); err == nil {
			return number, nil
		}
	case tag == "bytes", tag == "text":
		b, err := base64.StdEncoding.DecodeString(rest[0].Str)
		if err == nil && tag == "text" {
			return string(b), nil
		}
		if err == nil {
			return b, nil
		}
	}
	return nil, malformed("an array has an unknown tag, or not what its tag calls for")
}

func membersOf(pairs []gjson.Result) (map[string]any, error) {
	members := map[string]any{}
	for _, pair := range pairs {
		var elements [2]gjson.Result
		unpack(pair, elements[:])
		name, err := textOf(elements[0])
		if err != nil {
			return nil, err
		}
		if members[name], err = valueOf(elements[1]); err != nil {
			return nil, err
		}
	}
	return members, nil
}
