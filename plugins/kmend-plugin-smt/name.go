package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/payload"
)

// fieldName is a setting that names a field. To Connect, a.b is one name at the top, as Flatten makes
// them. So that field is meant where the data has it, and elsewhere the name is a path.
// The two readings are exported, so that the host knows them as paths.
type fieldName struct {
	Path    payload.Fields
	Literal payload.Fields // unset if it is the same as Path

	text       string
	hasLiteral bool
}

func (n *fieldName) UnmarshalText(text []byte) error {
	n.text = strings.TrimSpace(string(text))
	if n.text == "" {
		return nil
	}
	if err := n.Literal.UnmarshalText([]byte("`" + strings.ReplaceAll(n.text, "`", "``") + "`")); err != nil {
		return err
	}
	if n.Path.UnmarshalText([]byte(n.text)) != nil || len(n.Path.Paths()) != 1 { // such as price[eur], which Connect takes
		n.Path = n.Literal
	}
	n.hasLiteral = pathsOf(n.Path) != pathsOf(n.Literal)
	if !n.hasLiteral {
		n.Literal = payload.Fields{}
	}
	return nil
}

func (n *fieldName) MarshalText() ([]byte, error) { return []byte(n.text), nil }

// checkSingle is for a transform that takes one value from the field.
func (n *fieldName) checkSingle() error {
	if n.text == "" {
		return errors.New("a field's name is empty")
	}
	if strings.Contains("."+pathsOf(n.Path)+".", ".*.") {
		return fmt.Errorf("%s names many fields, and this transform takes one", n.text)
	}
	return nil
}

// in returns the reading that applies to the data.
func (n *fieldName) in(whole payload.Datum) *payload.Fields {
	if n.hasLiteral {
		if member, found := whole.Member(n.text); found || member.Type() != nil {
			return &n.Literal
		}
	}
	return &n.Path
}

// find returns the field of whole, which is the part's. As in Connect, it is an error if a schema does not declare it.
func (n *fieldName) find(part payload.Part, whole payload.Datum) (field payload.Datum, found bool, err error) {
	path := n.in(whole)
	part.Expect(*path)
	if kind := whole.Kind(); !whole.IsNull() && !hasMembers(kind) && kind != datatype.Array {
		return field, false, errNoFields(kind)
	}
	field, found = whole.At(*path)
	if !found && field.Type() == nil && whole.Type() != nil {
		return field, false, fmt.Errorf("the schema has no field %s; correct the name, or leave such records out with a predicate", n.text)
	}
	return field, found, nil
}

func hasMembers(kind datatype.Kind) bool { return kind == datatype.Struct || kind == datatype.Map }

// structOrNull returns the whole of a part, and fails for one that can have no fields.
func structOrNull(part payload.Part) (payload.Datum, error) {
	whole, err := part.Datum()
	if err == nil && !whole.IsNull() && !hasMembers(whole.Kind()) {
		err = errNoFields(whole.Kind())
	}
	return whole, err
}

func errNoFields(kind datatype.Kind) error {
	return fmt.Errorf("the data is of the type %s, which has no fields; if it is meant as JSON, it is damaged or has the wrong converter; otherwise put HoistField before this step", kind)
}

// syntaxSetting is Connect's choice of whether names are paths.
type syntaxSetting struct {
	Syntax string `key:"field.syntax.version" help:"V1 takes a name with dots for a field at the top if there is one, and otherwise for a path. V2 always takes it for a path."`
}

func (s syntaxSetting) applyTo(n *fieldName) error {
	switch strings.ToUpper(strings.TrimSpace(s.Syntax)) {
	case "V1":
	case "V2":
		n.hasLiteral = false
	default:
		return errors.New("field.syntax.version is V1 or V2")
	}
	return n.checkSingle()
}

// defaultsSetting is for a transform that parts a value from its default, so that no reader could apply that later.
type defaultsSetting struct {
	Defaults bool `key:"replace.null.with.default" help:"Whether a null field that has a default counts as that."`
}

func (s defaultsSetting) resolve(field payload.Datum) payload.Datum {
	if s.Defaults {
		return field.OrDefault()
	}
	return field
}

// ignoredDefaultsSetting is for a transform whose fields keep their defaults.
type ignoredDefaultsSetting struct {
	Defaults bool `key:"replace.null.with.default" help:"Ignored: a null always stays null."`
}
