package main

import (
	"errors"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
)

// action is a checked statement that is ready to run.
type action struct {
	statement
	source  *source
	machine *machine
	// value is the expression of an assignment or a rename.
	value *expression
	// fields is the target, if that lies in the key or the value.
	fields payload.Fields
	// newField is nil unless the action may add a field to the key or the value.
	newField *newField
	run      func(*sdk.Record) error
}

func compileStatements(m *machine, name, text string) ([]*action, error) {
	s, err := newSource(name, text)
	if err != nil {
		return nil, err
	}
	statements, err := parseStatements(s)
	if err != nil {
		return nil, err
	}
	actions := make([]*action, len(statements))
	for i, st := range statements {
		actions[i] = &action{statement: st, source: s, machine: m, fields: parseFields(st.target.text())}
		if err := actions[i].compile(); err != nil {
			return nil, err
		}
	}
	return actions, nil
}

func (a *action) compile() error {
	switch a.verb {
	case drop:
		a.run = func(r *sdk.Record) error {
			r.Drop()
			return nil
		}
		return nil
	case fail:
		reason := errors.New(a.reason)
		a.run = func(*sdk.Record) error { return reason }
		return nil
	}
	if err := a.checkTarget(); err != nil {
		return err
	}
	switch a.verb {
	case remove:
		return a.compileRemove()
	case rename:
		return a.compileRename()
	default:
		return a.compileAssignment()
	}
}

func (a *action) checkTarget() error {
	root, segments := a.target.root, a.target.segments
	switch {
	case root == inTopic && (len(segments) > 0 || a.verb != assign):
		return a.source.mistake(a.targetAt, "the topic is one name, which can only be set, as in topic = it + \".fixed\"")
	case root == inHeaders && len(segments) > 1:
		return a.source.mistake(a.targetAt, "a header has no fields; write a name with dots as in headers[\"a.b\"]")
	case root == inHeaders && len(segments) == 1 && wire.IsSchemaHeader(segments[0].name):
		return a.source.mistake(a.targetAt, "%v", errSchemaHeader)
	}
	return nil
}

func (a *action) compileRemove() error {
	switch {
	case a.target.root == inHeaders:
		a.run = a.removeHeaders
	case a.target.isWhole():
		return a.source.mistake(a.targetAt, "remove needs a field; to make the whole %[1]v null, write %[1]v = nil", a.target.root)
	default:
		a.run = a.removeFields
	}
	return nil
}

func (a *action) compileRename() (err error) {
	if a.value, err = compileExpression(a.machine, a.source, a.expression, forName); err != nil {
		return err
	}
	if a.target.root == inHeaders {
		a.run = a.renameHeaders
		return a.expectResult(aString, "a name is a string")
	}
	if a.value.usesIt {
		a.run = a.renameFields
		return a.expectResult(aString, "a name is a string")
	}
	name, isText := a.value.result.value.(string)
	if !isText || a.target.isWhole() || a.target.segments[len(a.target.segments)-1].isAny {
		return a.source.mistake(a.expression.from, "rename takes one field and its new name in quotes, as in rename value.old = \"new\", "+
			"or an expression with it for every member beneath the path")
	}
	renames := []payload.Rename{{From: a.fields, To: name}}
	a.run = func(r *sdk.Record) error { return a.target.root.part(r).Reshape(payload.Fields{}, renames...) }
	return nil
}

func (a *action) compileAssignment() (err error) {
	if a.value, err = compileExpression(a.machine, a.source, a.expression, forValue); err != nil {
		return err
	}
	switch root := a.target.root; {
	case root == inTopic:
		a.run = a.setTopic
		if name, ok := a.value.result.value.(string); ok && !isTopicName(name) {
			return a.source.mistake(a.expression.from, "%v", errTopicName)
		}
		return a.expectResult(aString, "a topic's name is a string")
	case root == inHeaders && a.target.isWhole():
		a.run = a.replaceHeaders
		return a.expectResult(aMap, "headers can be set only to a map")
	case root == inHeaders:
		a.run = a.setHeaders
	case a.declared != nil && a.target.isLoneWildcard():
		return a.source.mistake(a.targetAt, "a type cannot be given to all fields at once; name them one by one")
	case a.declared != nil:
		a.run = a.fieldConverter()
	case a.target.isWhole():
		a.run = a.setWhole
	default:
		a.run = a.fieldSetter()
	}
	return nil
}

func (a *action) expectResult(wanted kinds, rule string) error {
	if got := a.value.result.kinds; got&wanted == 0 {
		return a.source.mistake(a.expression.from, "%s, and this is %v", rule, got)
	}
	return nil
}

// adds reports whether the action adds its target where that is missing.
func (a *action) adds() bool { return a.verb == assign && !a.value.usesIt && !a.target.hasWildcard() }

// replacesRecord reports whether the action drops the record or sets its whole value.
func (a *action) replacesRecord() bool {
	return a.verb == drop || a.verb == assign && a.target.root == inValue && a.target.isWhole()
}

// apply runs the action, and gives any error the place of its statement.
func (a *action) apply(r *sdk.Record) error {
	if a.value != nil {
		a.value.forget()
	}
	err := a.run(r)
	if err == nil || a.verb == fail {
		return err
	}
	var located *failure
	if errors.As(err, &located) {
		return located
	}
	if a.target.isLoneWildcard() {
		err = withoutMemberName(err)
	}
	return &failure{a.source, a.at, err}
}
