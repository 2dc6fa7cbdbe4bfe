package payload

// Writing a Datum under a type. Errors read on from "the field".

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/internal/jsontext"
	"github.com/kmend/kmend/sdk/payload/internal/dialect"
)

var (
	errUndeclared  = errors.New("has a member that its type does not declare")
	errTwice       = errors.New("would have two members of one name")
	errNestsDeeper = fmt.Errorf("nests deeper than the limit of %d levels", maxValueDepth)
)

// memberError has the path of a failed field, as far as a schema declares its names. Other names can be data.
type memberError struct {
	path  string
	cause error
}

func (e *memberError) Error() string { return "at " + e.path + " " + e.cause.Error() }

// within puts a step before the path of an error.
func within(step string, err error) error {
	var inner *memberError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &inner):
		return &memberError{step + "." + inner.path, inner.cause}
	}
	return &memberError{step, err}
}

func errKind(kind datatype.Kind) error {
	if kind == datatype.Any {
		return errCannotHold(nil)
	}
	return fmt.Errorf("cannot hold this %s under its schema", kind)
}

// copiesJSON reports whether JSON that was read under one type is stored the same under another.
func copiesJSON(d Datum, t *datatype.Type) bool {
	read := d.typ
	if t == nil || read == t {
		return true
	}
	if read == nil || read.Kind != t.Kind || read.Name != t.Name && !isContainerKind(t.Kind) || d.IsNull() && !t.Optional {
		return false
	}
	readScale, _ := dialect.Scale(read)
	scale, _ := dialect.Scale(t)
	return readScale == scale && read.Items == t.Items && read.Keys == t.Keys && slices.Equal(read.Fields, t.Fields)
}

func (e jsonEncoder) datum(dst []byte, d Datum, t *datatype.Type, depth int) (_ []byte, err error) {
	if d.json != nil && copiesJSON(d, t) {
		return append(dst, d.json...), nil
	}
	if depth > maxValueDepth {
		return nil, errNestsDeeper
	}
	if t == nil && d.node != nil && !isContainerKind(d.Kind()) { // so that a decimal is in base64, as the converter writes it
		t = d.branch()
	}
	switch kind := d.Kind(); kind {
	case datatype.Struct, datatype.Map:
		return e.members(dst, d, branchForJSON(t, '{'), depth)
	case datatype.Array:
		t = branchForJSON(t, '[')
		if e.strict && t != nil && t.Kind != datatype.Array {
			return nil, errKind(kind)
		}
		dst = append(dst, '[')
		for i, element := range d.Elements() {
			if dst, err = e.datum(appendSeparator(dst, i == 0), element, elementType(t), depth+1); err != nil {
				return nil, within("*", err)
			}
		}
		return append(dst, ']'), nil
	default:
		value, err := d.normalized()
		if err != nil {
			return nil, err
		}
		return e.append(dst, value, t, jsontext.Cursor{})
	}
}

// sharedMembers is [Datum.Members] for a caller that only reads.
func (d Datum) sharedMembers() []Member {
	if members, ok := d.value.([]Member); ok {
		return members
	}
	return d.Members()
}

func (e jsonEncoder) members(dst []byte, d Datum, t *datatype.Type, depth int) (_ []byte, err error) {
	if t != nil && t.Kind != datatype.Struct && (t.Kind != datatype.Map || !hasTextKeys(t)) {
		if e.strict {
			return nil, errKind(datatype.Struct)
		}
		t = nil
	}
	members := d.sharedMembers()
	if d.json == nil && repeatsName(members) {
		return nil, errTwice
	}
	isStruct := t != nil && t.Kind == datatype.Struct
	declared := 0
	dst = append(dst, '{')
	start := len(dst)
	for i := range members {
		m := &members[i]
		typ, step := memberTypeAt(t, i, m.Name), "*"
		switch {
		case isStruct && typ != nil:
			declared++
			step = m.Name
		case isStruct && e.strict && (m.Value.json == nil || m.Value.typ != nil): // one that was read undeclared stays so
			return nil, errUndeclared
		}
		if typ != nil && (m.Value.json == nil || m.Value.typ != typ) && m.Value.IsNull() && dialect.OmitsNull(typ) {
			continue
		}
		dst = appendSeparator(dst, len(dst) == start)
		dst = append(appendString(dst, m.Name), ':')
		if m.Value.json != nil && (typ == nil || m.Value.typ == typ) { // the usual case, without a call
			dst = append(dst, m.Value.json...)
		} else if dst, err = e.datum(dst, m.Value, typ, depth+1); err != nil {
			return nil, within(step, err)
		}
	}
	if isStruct && e.strict && declared < len(t.Fields) {
		return append(dst, '}'), checkRequired(t, members)
	}
	return append(dst, '}'), nil
}

func memberTypeAt(t *datatype.Type, i int, name string) *datatype.Type {
	if t != nil && t.Kind == datatype.Struct && i < len(t.Fields) && t.Fields[i].Name == name {
		return t.Fields[i].Type
	}
	return memberType(t, name)
}

func repeatsName(members []Member) bool {
	const few = 32 // up to here, comparing each pair is cheaper than a map
	if len(members) <= few {
		for i := range members {
			for j := range i {
				if members[i].Name == members[j].Name {
					return true
				}
			}
		}
		return false
	}
	names := make(map[string]bool, len(members))
	for i := range members {
		names[members[i].Name] = true
	}
	return len(names) < len(members)
}

func checkRequired(t *datatype.Type, members []Member) error {
	for _, f := range t.Fields {
		if !f.Type.Optional && f.Type.Default == "" && !slices.ContainsFunc(members, func(m Member) bool { return m.Name == f.Name }) {
			return within(f.Name, errCannotHold(nil))
		}
	}
	return nil
}
