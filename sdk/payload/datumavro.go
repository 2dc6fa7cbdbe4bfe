package payload

// Writing a Datum in Avro. Errors read on from "the field".

import (
	"encoding/binary"
	"slices"

	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/internal/typenote"
	"github.com/kmend/kmend/sdk/payload/internal/dialect"
	"github.com/kmend/kmend/sdk/payload/internal/tree"
	"github.com/kmend/kmend/sdk/wire"
)

// appendAvro writes a value with the index of its branch, if its type has several.
func appendAvro(dst []byte, d Datum, t *datatype.Type) ([]byte, error) {
	var e avroEncoder
	return e.value(dst, d, t, 0)
}

type avroEncoder struct{ trials tree.Trials }

func (e *avroEncoder) value(dst []byte, d Datum, t *datatype.Type, depth int) ([]byte, error) {
	e.trials.Step()
	if d.node != nil && d.typ == t {
		return append(dst, d.tree.Encoded(d.node)...), nil
	}
	if depth > maxValueDepth {
		return nil, errNestsDeeper
	}
	isUnion, nullAt := dialect.AvroUnion(t)
	switch {
	case !isUnion:
		return e.branch(dst, d, t, depth)
	case d.IsNull() && nullAt >= 0:
		return binary.AppendVarint(dst, int64(nullAt)), nil
	case t.Kind != datatype.Union:
		return e.branch(appendBranchIndex(dst, 0, nullAt), d, t, depth)
	case d.node != nil && !d.IsNull() && d.typ.Kind == datatype.Union && len(d.typ.Fields) == len(t.Fields):
		i := d.branchIndex()
		return e.branch(appendBranchIndex(dst, i, nullAt), d, t.Fields[i].Type, depth)
	}
	return e.search(dst, d, t, nullAt, depth)
}

// search writes a value under the first branch of a union that holds it. A branch of the value's own kind
// comes first. Floats come late, since they would also take an integer, and one of 32 bits last, since it rounds the most.
func (e *avroEncoder) search(dst []byte, d Datum, t *datatype.Type, nullAt, depth int) ([]byte, error) {
	kind := d.Kind()
	rank := func(i int) int { return rankOf(t.Fields[i].Type.Kind, kind) }
	encoded, ok := e.trials.Search(len(t.Fields), rank, func(i int) ([]byte, bool) {
		branch := t.Fields[i].Type
		if !hasNames(branch, d) {
			return nil, false
		}
		encoded, err := e.branch(appendBranchIndex(dst, i, nullAt), d, branch, depth)
		return encoded, err == nil
	})
	if !ok {
		return nil, errKind(kind)
	}
	return encoded, nil
}

func rankOf(branch, value datatype.Kind) int {
	switch branch {
	case value:
		return 0
	case datatype.Float64:
		return 2
	case datatype.Float32:
		return 3
	default:
		return 1
	}
}

// hasNames reports false for a struct that lacks a field for one of d's members.
func hasNames(t *datatype.Type, d Datum) bool {
	return t.Kind != datatype.Struct || !slices.ContainsFunc(d.sharedMembers(), func(m Member) bool { return t.Field(m.Name) == nil })
}

// appendBranchIndex takes the index among the branches that are not null.
func appendBranchIndex(dst []byte, index, nullAt int) []byte {
	if 0 <= nullAt && nullAt <= index {
		index++
	}
	return binary.AppendVarint(dst, int64(index))
}

func (e *avroEncoder) branch(dst []byte, d Datum, t *datatype.Type, depth int) (_ []byte, err error) {
	if read := d.branch(); d.node != nil && !d.IsNull() && read != nil && dialect.SameAvroBytes(read, t) {
		return append(dst, d.tree.Bare(d.node)...), nil
	}
	switch kind := d.Kind(); {
	case t.Kind == datatype.Struct && (kind == datatype.Struct || kind == datatype.Map):
		return e.record(dst, d.sharedMembers(), t, depth)
	case t.Kind == datatype.Map && (kind == datatype.Struct || kind == datatype.Map):
		members := d.sharedMembers()
		dst = appendBlockCount(dst, len(members))
		for i := 0; i < len(members) && err == nil; i++ {
			dst = append(binary.AppendVarint(dst, int64(len(members[i].Name))), members[i].Name...)
			dst, err = e.value(dst, members[i].Value, t.Items, depth+1)
		}
		return append(dst, 0), within("*", err)
	case t.Kind == datatype.Array && kind == datatype.Array:
		elements := d.Elements()
		dst = appendBlockCount(dst, len(elements))
		for i := 0; i < len(elements) && err == nil; i++ {
			dst, err = e.value(dst, elements[i], t.Items, depth+1)
		}
		return append(dst, 0), within("*", err)
	case isContainerKind(kind) || isContainerKind(t.Kind):
		return nil, errKind(kind)
	}
	return appendAvroLeaf(dst, d, t)
}

func appendBlockCount(dst []byte, count int) []byte {
	if count == 0 {
		return dst
	}
	return binary.AppendVarint(dst, int64(count))
}

func appendAvroLeaf(dst []byte, d Datum, t *datatype.Type) ([]byte, error) {
	value, err := d.normalized()
	if err != nil {
		return nil, err
	}
	type key struct{}
	leaf, _ := typenote.Once(t, key{}, func() (*wire.Type, error) { return new(dialect.AvroLeaf(t)), nil })
	fits := true
	if t.Kind == datatype.Int8 || t.Kind == datatype.Int16 { // Avro stores these as an int
		_, fits = asDeclared(value, t)
	}
	encoded, ok := tree.AppendAvro(dst, leaf, value)
	if !ok || !fits {
		return nil, errCannotHold(value)
	}
	return encoded, nil
}

// record writes null for a field that has no member.
func (e *avroEncoder) record(dst []byte, members []Member, t *datatype.Type, depth int) (_ []byte, err error) {
	used := 0
	for i, f := range t.Fields {
		at := i
		if at >= len(members) || members[at].Name != f.Name {
			at = slices.IndexFunc(members, func(m Member) bool { return m.Name == f.Name })
		}
		var value Datum
		if at >= 0 {
			value = members[at].Value
			used++
		}
		if dst, err = e.value(dst, value, f.Type, depth+1); err != nil {
			return nil, within(f.Name, err)
		}
	}
	if used < len(members) {
		return nil, errUndeclared
	}
	return dst, nil
}
