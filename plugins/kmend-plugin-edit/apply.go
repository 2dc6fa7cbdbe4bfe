package main

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

// evaluate returns the value to assign. isSet is false after an error, and for a nil that the expression does not state.
func (a *action) evaluate(it any) (value any, isSet bool, err error) {
	a.machine.it = it
	value, err = a.value.evaluate()
	if value == nil || err != nil {
		return nil, false, err
	}
	if _, ok := value.(statedNil); ok {
		return nil, true, nil
	}
	if err := a.machine.meter.weigh(value); err != nil {
		return nil, false, err
	}
	if value, err = a.asDeclared(value); err != nil {
		return nil, false, err
	}
	return storable(value), true, nil
}

var errWiping = errors.New("the expression gives nil because something in it is missing or null, and that would wipe out a value; " +
	"check its paths, and write (…) ?? it to keep the value, or (…) ?? nil to allow this")

// refuseWiping settles an assignment whose expression gave a nil that it does not state.
func refuseWiping(holdsValue bool) error {
	if holdsValue {
		return errWiping
	}
	return nil
}

// fieldSetter returns the run of an assignment to a path in the key or value.
func (a *action) fieldSetter() func(*sdk.Record) error {
	found := false
	set := func(f *payload.Field) error {
		found = true
		var old any
		if a.value.usesIt {
			old = f.Exact()
		}
		value, isSet, err := a.evaluate(old)
		if err != nil {
			return err
		}
		if !isSet {
			return refuseWiping(f.Exact() != nil)
		}
		f.Set(value)
		return nil
	}
	text := a.target.text()
	return func(r *sdk.Record) error {
		fields, exist, err := a.fieldsIn(r)
		if !exist {
			return err
		}
		part := a.target.root.part(r)
		found = false
		if err := part.EditFields(fields, set); err != nil || !a.adds() {
			return err
		}
		if a.noteTarget(part, found); found {
			return nil
		}
		value, isSet, err := a.evaluate(nil)
		if !isSet {
			return err
		}
		if t := a.copiedType(r); t != nil {
			value = payload.DatumOf(value, t)
		}
		return part.Put(text, value)
	}
}

// setWhole reads the old data only if the expression asks for it, so that it can replace what is unreadable.
func (a *action) setWhole(r *sdk.Record) error {
	root := a.target.root
	part, reads := root.part(r), &a.value.reads[root]
	var old any
	if a.value.usesIt {
		var err error
		if old, err = reads.all(part); err != nil {
			return err
		}
	}
	value, isSet, err := a.evaluate(old)
	switch {
	case err != nil:
		return err
	case isSet && value == nil: // also in place of JSON's null
	case reads.hasWhole && reflect.DeepEqual(value, reads.whole[0]):
		return nil // written anew, it would lose its spaces and the order of its members
	case !isSet:
		return refuseWiping(!root.isNull(r))
	}
	return part.Put("", value)
}

func (a *action) setTopic(r *sdk.Record) error {
	value, isSet, err := a.evaluate(r.Topic())
	if err != nil {
		return err
	}
	if !isSet {
		return errors.New("the topic's name is nil, because something in the expression is missing or null; check its paths, or write (…) ?? it")
	}
	name, isText := value.(string)
	if !isText {
		return fmt.Errorf("a topic's name is a string, and this is %v", kindOf(value))
	}
	// A host takes a bad name for a fault of the configuration, and stops. Here it may be that of one record.
	if !isTopicName(name) {
		return errTopicName
	}
	r.SetTopic(name)
	return nil
}

var errTopicName = errors.New("a topic's name is 1 to 249 of the characters a-z, A-Z, 0-9, dot, _ and -")

func isTopicName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && name != "." && name != ".." && len(name) <= 249 && strings.Trim(name, allowed) == ""
}

func (a *action) removeFields(r *sdk.Record) error {
	return a.target.root.part(r).Remove(a.fields) // which takes a lone * for each member
}

func (a *action) renameFields(r *sdk.Record) error {
	fields, exist, err := a.fieldsIn(r)
	if !exist {
		return err
	}
	return a.target.root.part(r).Rename(fields, a.newName)
}

func (a *action) newName(old string) (string, error) {
	value, _, err := a.evaluate(old)
	if err != nil {
		return "", err
	}
	name, isText := value.(string)
	if !isText {
		return "", fmt.Errorf("a name is a string, and this is %v", kindOf(value))
	}
	return name, nil
}

// fieldsIn returns the target. To payload.Fields a lone * is the whole, so for value.* the members are listed one by one.
func (a *action) fieldsIn(r *sdk.Record) (fields payload.Fields, exist bool, err error) {
	if !a.target.isLoneWildcard() {
		return a.fields, true, nil
	}
	var whole [1]any
	if err := a.target.root.part(r).Read(whole[:], wholePart...); err != nil {
		return fields, false, err
	}
	var names []string
	switch v := whole[0].(type) {
	case nil:
	case map[string]any:
		for _, name := range sortedNames(v) {
			names = append(names, quoteName(name))
		}
	case []any:
		for i := range v {
			names = append(names, strconv.Itoa(i))
		}
	default:
		return fields, false, fmt.Errorf("the %v is %v, which has no fields", a.target.root, kindOf(v))
	}
	if err := a.machine.meter.spendEach(int64(len(names)), int64(len(names))); err != nil { // each is compared with each member
		return fields, false, err
	}
	return parseFields(strings.Join(names, ",")), len(names) > 0, nil
}

var namedField = regexp.MustCompile(`(?s)the field .* at byte `)

// withoutMemberName puts * in place of the path that an error names. [action.fieldsIn] took that from the record, where a name can be data.
func withoutMemberName(err error) error {
	if !namedField.MatchString(err.Error()) {
		return err
	}
	return errors.New(namedField.ReplaceAllLiteralString(err.Error(), "the field * at byte "))
}
