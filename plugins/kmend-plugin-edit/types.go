package main

// The "as TYPE" that may end an assignment, and the type that a copied field keeps.

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/payload"
)

var typesByName = map[string]datatype.Type{
	"boolean": {Kind: datatype.Boolean}, "string": {Kind: datatype.String}, "bytes": {Kind: datatype.Bytes},
	"int8": {Kind: datatype.Int8}, "int16": {Kind: datatype.Int16}, "int32": {Kind: datatype.Int32}, "int64": {Kind: datatype.Int64},
	"float32": {Kind: datatype.Float32}, "float64": {Kind: datatype.Float64},
	"decimal":   {Kind: datatype.Bytes, Name: datatype.Decimal, Version: 1},
	"date":      {Kind: datatype.Int32, Name: datatype.Date, Version: 1},
	"time":      {Kind: datatype.Int32, Name: datatype.Time, Version: 1},
	"timestamp": {Kind: datatype.Int64, Name: datatype.Timestamp, Version: 1},
}

var (
	typeSuffix    = regexp.MustCompile(`\sas\s+(\w+)\s*(\([^()]*\))?$`)
	decimalDigits = regexp.MustCompile(`^\(\s*([1-9]\d{0,3})\s*,\s*(\d{1,4})\s*\)$`)
)

// parseType takes any "as TYPE" off the end of a statement's expression.
func (p *statementParser) parseType(st *statement) error {
	code := string(p.code[st.expression.from:st.expression.to])
	match := typeSuffix.FindStringSubmatchIndex(code)
	if match == nil {
		return nil
	}
	position := func(index int) int { return st.expression.from + utf8.RuneCountInString(code[:index]) }
	name := code[match[2]:match[3]]
	arguments := strings.TrimSpace(code[match[3]:])
	t, known := typesByName[strings.ToLower(name)]
	switch digits := decimalDigits.FindStringSubmatch(arguments); {
	case st.verb != assign || st.target.root > inKey:
		return p.mistake(position(match[0])+1, "only the key, the value and their fields have a type")
	case !known:
		return p.mistake(position(match[2]), "there is no type %s; the types are %s", name, strings.Join(slices.Sorted(maps.Keys(typesByName)), ", "))
	case t.Name != datatype.Decimal && arguments != "":
		return p.mistake(position(match[3]), "only a decimal takes numbers of digits")
	case t.Name == datatype.Decimal && (digits == nil || atoi(digits[2]) > atoi(digits[1])):
		return p.mistake(position(match[2]), "a decimal takes its digits, and how many of those follow the point, as in decimal(10, 2)")
	case t.Name == datatype.Decimal:
		t.Parameters = map[string]string{"connect.decimal.precision": digits[1], "scale": strconv.Itoa(atoi(digits[2]))}
	}
	st.declared = &t
	st.expression = p.trim(span{st.expression.from, position(match[0])})
	return nil
}

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits) // a pattern has matched them
	return n
}

// retype keeps what belongs to the field: whether it is optional, and its doc. Its default is of the old type, and goes.
func (a *action) retype(old *datatype.Type) (*datatype.Type, error) {
	if old.Kind == a.declared.Kind && old.Name == a.declared.Name && maps.Equal(old.Parameters, a.declared.Parameters) {
		return old, nil
	}
	t := old.Copy()
	t.Kind = a.declared.Kind
	t.Name = a.declared.Name
	t.Version = a.declared.Version
	t.Parameters = a.declared.Parameters
	t.Default = ""
	t.Fields = nil
	t.Items = nil
	t.Keys = nil
	return t, nil
}

var errNotMidnight = errors.New("this has a time of day, which a date would lose; cut it off first, as in date(it).Truncate(duration(\"24h\"))")

// asDeclared returns a date as the number that the statement's type stores. It leaves any other value as it is.
func (a *action) asDeclared(value any) (any, error) {
	const day = int64(24 * time.Hour / time.Millisecond)
	date, isDate := value.(time.Time)
	if !isDate || a.declared == nil {
		return value, nil
	}
	_, offset := date.Zone()
	local := date.UnixMilli() + int64(offset)*1000
	switch a.declared.Name {
	case datatype.Timestamp:
		return date.UnixMilli(), nil
	case datatype.Time:
		return (local%day + day) % day, nil
	case datatype.Date:
		if local%day != 0 {
			return nil, errNotMidnight
		}
		return local / day, nil
	}
	return value, nil
}

// fieldConverter returns the run of an assignment that gives a type.
func (a *action) fieldConverter() func(*sdk.Record) error {
	found := false
	conversion := &payload.Conversion{Fields: a.fields, Type: a.retype, Value: func(old payload.Datum) (any, error) {
		found = true
		value, isSet, err := a.evaluate(old.Value())
		if !isSet && err == nil {
			err = refuseWiping(!old.IsNull())
		}
		return value, err
	}}
	text := a.target.text()
	return func(r *sdk.Record) error {
		part := a.target.root.part(r)
		if a.target.isWhole() && a.target.root.isNull(r) { // which Convert passes over
			value, _, err := a.evaluate(nil)
			if value == nil {
				return err
			}
			return part.SetDatum(payload.DatumOf(value, nil), a.declared)
		}
		found = false
		if err := part.Convert(conversion); err != nil || !a.adds() || a.target.isWhole() {
			return err
		}
		if a.noteTarget(part, found); found {
			return nil
		}
		// Even a null is added, so that all records of one schema get the same new one.
		value, _, err := a.evaluate(nil)
		if err != nil {
			return err
		}
		return part.Put(text, payload.DatumOf(value, a.declared))
	}
}

// copiedType returns the type that a schema declares for the field which the expression just reads, or nil.
func (a *action) copiedType(r *sdk.Record) *datatype.Type {
	from := a.value.result.field
	if from == nil || from.root > inKey {
		return nil
	}
	d, err := from.root.part(r).Datum()
	if err != nil { // the value has been read, and can do without a type
		return nil
	}
	t := d.Type()
	for _, s := range from.segments {
		switch {
		case t == nil:
		case t.Kind == datatype.Struct:
			t = t.Field(s.name)
		default:
			t = t.Items
		}
	}
	return t
}

// needsNewSchema reports whether the action is sure to change a registry's schema of that format.
func (a *action) needsNewSchema(format sdk.Format) bool {
	switch {
	case a.declared != nil, a.verb == rename && !a.value.usesIt:
		return format != sdk.FormatJSONSchema // which may admit the result as it is
	case a.verb == remove: // deeper down, it may be the entry of a map
		return format == sdk.FormatAvro && len(a.target.segments) == 1
	}
	return false
}
