package payload

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/envelope"
	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
	"github.com/kmend/kmend/sdk/payload/internal/tree"
	"github.com/kmend/kmend/sdk/wire"
)

// Field is a value of any type inside a payload. It is valid only during the call
// that receives it.
type Field struct {
	place []fieldpath.Step
	// The old value lies in a tree's node, or else at a cursor in JSON, or else in given.
	tree   *tree.Tree
	node   *tree.Node
	json   jsontext.Cursor
	schema *envelope.Schema
	given  any

	value     any
	isSet     bool
	isCleared bool
	// encrypted says that an Avro or Protobuf schema marks the value as ciphertext.
	encrypted bool

	// What Text needs beyond the value.
	digits  []byte // a JSON number, as it is spelled
	logical string
	scale   int
	narrow  bool // a float of 32 bits
	// types is set under a JSON Schema, where a string may be a decimal.
	types *jsonTypes
}

// Path returns where the field is, as [Fields] reads it. Names can be data, so
// keep it out of errors.
func (f *Field) Path() string { return fieldpath.Format(f.place) }

// Value returns a copy of the field as it was read: nil, a bool, an int64, a
// float64, a string, a []byte, an []any or a map[string]any. A number is an int64
// if its schema says so or, with no schema, if it is written as one; only
// Protobuf's largest are a uint64. An enum is its symbol, and a decimal its bytes.
func (f *Field) Value() any { return f.read() }

func (f *Field) read() any {
	switch {
	case f.node != nil:
		return f.tree.Value(f.node)
	case f.json.Text != nil:
		c := f.json
		return decodeJSON(&c, f.schema)
	}
	return f.given
}

// plainText returns the old value without copying it, if that is a string.
func (f *Field) plainText() (text []byte, ok bool) {
	switch c := f.json; {
	case f.node != nil && f.node.Type.Kind == wire.KindString && !f.node.Null():
		return f.tree.Bytes(f.node), true
	case c.Text != nil && c.Peek() == '"' && f.schema.Kind() != "bytes":
		return jsontext.Decode(c.Quoted()), true
	}
	return nil, false
}

// Set replaces the field with nil, a bool, an integer, a float, a string, a []byte,
// or an empty []any or map[string]any. Anything else fails the edit, as does what the
// field's schema does not admit. Setting the value that a field already has leaves its bytes alone.
func (f *Field) Set(value any) {
	f.value = value
	f.isSet = true
	f.isCleared = false
}

// Clear replaces the field with its type's zero: 0, false, an empty string, list or
// map, as many zero bytes, or an enum's first symbol. Where the schema does not admit
// that, as for a UUID, it takes a blank that is valid, or fails the edit. Null stays null.
func (f *Field) Clear() {
	f.isSet = false
	f.isCleared = true
}

// offer passes the field to edit, and returns its new value, if it has one, in
// the types of Value.
func (f *Field) offer(edit func(*Field) error) (value any, changed bool, err error) {
	if err := edit(f); err != nil || !f.isSet {
		return nil, false, err
	}
	if value, err = scalar(f.value); err != nil {
		return nil, false, err
	}
	if old, ok := f.plainText(); ok {
		text, isText := value.(string)
		return value, !isText || text != string(old), nil
	}
	return value, differs(value, f.read()), nil
}

func differs(value, old any) bool { return !reflect.DeepEqual(value, old) }

func scalar(value any) (any, error) {
	switch v := value.(type) {
	case nil, bool, int64, float64, string:
		return value, nil
	case []byte:
		return append([]byte{}, v...), nil
	case []any:
		if len(v) == 0 {
			return []any{}, nil
		}
	case map[string]any:
		if len(v) == 0 {
			return map[string]any{}, nil
		}
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint():
		if n := v.Uint(); n <= math.MaxInt64 {
			return int64(n), nil
		}
		return nil, errors.New("cannot set a field to an integer beyond the range of int64")
	case v.CanFloat():
		return v.Float(), nil
	}
	return nil, fmt.Errorf("cannot set a field to a %T; use nil, a bool, a number, a string, a []byte, or an empty list or map", value)
}

// Get returns the value at a path, in the types of [Field.Value]. The path has no
// wildcard; the empty one names the whole payload. Of members with one name, the
// last counts.
func (p Part) Get(path string) (value any, found bool, err error) {
	fields, err := onePath(path)
	if err != nil {
		return nil, false, err
	}
	if fields.paths != nil && fields.paths[0].Wildcards() > 0 {
		return nil, false, fmt.Errorf("path %q names many fields; read them with EditFields", path)
	}
	err = p.EditFields(fields, func(f *Field) error {
		value, found = f.Value(), true
		return nil
	})
	return value, found, err
}

// Set gives every field at a path a value, as [Field.Set] does, and reports
// whether there was one. It never adds a field.
func (p Part) Set(path string, value any) (found bool, err error) {
	fields, err := onePath(path)
	if err != nil {
		return false, err
	}
	err = p.EditFields(fields, func(f *Field) error {
		f.Set(value)
		found = true
		return nil
	})
	return found, err
}

func onePath(path string) (Fields, error) {
	paths, err := fieldpath.ParseList(path)
	if err != nil {
		return Fields{}, fmt.Errorf("path %q: %w", path, err)
	}
	if len(paths) > 1 {
		return Fields{}, fmt.Errorf("path %q is a list; put backticks around a name that holds a comma", path)
	}
	return Fields{paths: paths}, nil
}
