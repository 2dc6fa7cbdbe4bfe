package settings

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._$-]*$`)

// Declare makes a plugin and returns its settings, or the mistakes in how it is declared.
func Declare[P any](names []string, create func() P) (plugin P, settings []Setting, err error) {
	for _, name := range names {
		if !namePattern.MatchString(name) {
			return plugin, nil, fmt.Errorf("%q is not a name; use letters, digits and any of . _ $ -", name)
		}
	}
	if create == nil {
		return plugin, nil, errors.New("its New is nil")
	}
	plugin = create()
	if v := reflect.ValueOf(plugin); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return plugin, nil, errors.New("its New returned nil")
	}
	settings, err = Of(plugin)
	return plugin, settings, errors.Join(err, checkOptionalMethods(plugin))
}

// checkOptionalMethods finds a method that is meant for the host but would
// never be called, which the compiler cannot.
func checkOptionalMethods(plugin any) error {
	optional := []struct {
		name string
		want reflect.Type
	}{
		{"Validate", reflect.TypeFor[func() error]()},
		{"Open", reflect.TypeFor[func(context.Context) error]()},
		{"Close", reflect.TypeFor[func() error]()},
	}
	v := reflect.ValueOf(plugin)
	var mistakes []error
	for _, m := range optional {
		if method := v.MethodByName(m.name); method.IsValid() && method.Type() != m.want {
			mistakes = append(mistakes, fmt.Errorf("method %s must be a %s", m.name, m.want))
		} else if _, onPointer := reflect.PointerTo(v.Type()).MethodByName(m.name); onPointer && !method.IsValid() {
			mistakes = append(mistakes, fmt.Errorf("method %s has a pointer receiver, so New must return a pointer", m.name))
		}
	}
	return errors.Join(mistakes...)
}
