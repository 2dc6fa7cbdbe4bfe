package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/payload"
)

// A schema that uses its types many times, or contains itself, could otherwise flatten without end.
// Data without a schema has the same depth, since each level copies the names of all above it.
const (
	maxFlatDepth  = 100
	maxFlatFields = 100_000
	maxFlatNames  = 64 << 20 // in bytes, as a long name is copied into that of each field below it
)

var (
	errFlatDepth = fmt.Errorf("structs nest deeper than the limit of %d levels, or a schema contains itself, which cannot be flattened", maxFlatDepth)
	errFlatSize  = fmt.Errorf("the flat names would together be longer than the limit of %d MiB", maxFlatNames>>20)
	errFlatName  = errors.New("two fields would get the same name, and one would be lost; choose another delimiter")

	avroDelimiter = regexp.MustCompile(`^\w*$`)
)

type flatten struct {
	Delimiter string `key:"delimiter" help:"What stands between the names of a struct and of its field."`

	side side

	// The rest is for the present record, and keeps its memory for the next.
	declared  []datatype.Field // of the flat type
	members   []payload.Member
	pending   []payload.Member // those of each struct that is being collected
	name      []byte
	nameBytes int // of all members
	names     map[string]bool
}

func (p *flatten) ValidateFormats(empty *sdk.Record) error {
	if p.side.format(empty) == sdk.FormatAvro && !avroDelimiter.MatchString(p.Delimiter) {
		return errors.New("a name in Avro has only letters, digits and underscores; set delimiter=_")
	}
	return p.side.checkNewFields(empty)
}

func (p *flatten) Mend(_ context.Context, r *sdk.Record) error {
	part := p.side.of(r)
	whole, err := structOrNull(part)
	if err != nil || whole.IsNull() {
		return err
	}
	t, err := whole.Type().Derive(p, p.flatType)
	if err != nil {
		return err
	}
	p.declared = nil
	if t != nil {
		p.declared = t.Fields
	}
	p.members = p.members[:0]
	p.pending = p.pending[:0]
	p.name = p.name[:0]
	p.nameBytes = 0
	if err := p.collect(whole, 0); err != nil {
		return err
	}
	if t == nil && p.repeatsName() {
		return errFlatName
	}
	return part.SetDatum(payload.DatumOf(p.members, nil), t)
}

// collect appends the fields of a struct, whose own name is p.name.
func (p *flatten) collect(parent payload.Datum, depth int) error {
	if depth > maxFlatDepth {
		return errFlatDepth
	}
	if len(p.name) > 0 {
		p.name = append(p.name, p.Delimiter...)
	}
	prefix := len(p.name)
	start := len(p.pending)
	p.pending = appendMembersOrNulls(p.pending, parent)
	for _, m := range p.pending[start:] {
		p.name = append(p.name[:prefix], m.Name...)
		p.nameBytes += len(p.name)
		if p.nameBytes > maxFlatNames {
			return errFlatSize
		}
		if !isStruct(m.Value) {
			p.members = append(p.members, payload.Member{Name: p.flatName(), Value: m.Value})
		} else if err := p.collect(m.Value, depth+1); err != nil {
			return err
		}
	}
	p.pending = p.pending[:start]
	return nil
}

// flatName returns p.name, without a copy if the type has it in the same place.
func (p *flatten) flatName() string {
	if i := len(p.members); i < len(p.declared) && p.declared[i].Name == string(p.name) {
		return p.declared[i].Name
	}
	return string(p.name)
}

func (p *flatten) repeatsName() bool {
	if p.names == nil {
		p.names = map[string]bool{}
	}
	clear(p.names)
	for _, m := range p.members {
		p.names[m.Name] = true
	}
	return len(p.names) < len(p.members)
}

// isStruct is false for a union, whose branches have no names to join, and for JSON that disagrees with its schema.
func isStruct(d payload.Datum) bool {
	if t := d.Type(); t != nil {
		return t.Kind == datatype.Struct && (d.IsNull() || d.Kind() == datatype.Struct)
	}
	return d.Kind() == datatype.Struct
}

// appendMembersOrNulls gives a null struct a null for each field.
func appendMembersOrNulls(dst []payload.Member, d payload.Datum) []payload.Member {
	if !d.IsNull() {
		return d.AppendMembers(dst)
	}
	for _, f := range d.Type().Fields {
		dst = append(dst, payload.Member{Name: f.Name, Value: payload.DatumOf(nil, f.Type)})
	}
	return dst
}

func (p *flatten) flatType(old *datatype.Type) (*datatype.Type, error) {
	flat, err := requiredStruct(old)
	if err != nil {
		return nil, err
	}
	f := flatFields{delimiter: p.Delimiter, names: map[string]bool{}}
	err = f.add(old, "", 0)
	flat.Fields = f.fields
	return flat, err
}

type flatFields struct {
	delimiter string
	fields    []datatype.Field
	names     map[string]bool
	visited   int
	nameBytes int
}

// add declares the fields of a struct. They are optional if it is, and those without a default get theirs from its default.
func (f *flatFields) add(parent *datatype.Type, prefix string, depth int) error {
	if depth > maxFlatDepth {
		return errFlatDepth
	}
	if prefix != "" {
		prefix += f.delimiter
	}
	var defaults map[string]json.RawMessage
	_ = json.Unmarshal([]byte(parent.Default), &defaults) // most have none
	for _, field := range parent.Fields {
		f.visited++
		name := prefix + field.Name
		f.nameBytes += len(name)
		t := inherit(field.Type, parent.Optional, string(defaults[field.Name]))
		switch {
		case f.visited > maxFlatFields:
			return fmt.Errorf("the flat schema would have more than the limit of %d fields", maxFlatFields)
		case f.nameBytes > maxFlatNames:
			return errFlatSize
		case t.Kind == datatype.Struct:
			if err := f.add(t, name, depth+1); err != nil {
				return err
			}
		case f.names[name]:
			return errFlatName
		default:
			f.names[name] = true
			f.fields = append(f.fields, datatype.Field{Name: name, Type: t})
		}
	}
	return nil
}

func inherit(t *datatype.Type, optional bool, fallback string) *datatype.Type {
	takesDefault := t.Default == "" && fallback != "" && fallback != "null"
	if !takesDefault && (t.Optional || !optional) {
		return t
	}
	heir := t.Copy()
	heir.Optional = t.Optional || optional
	if takesDefault {
		heir.Default = fallback
	}
	return heir
}
