package sdk

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/kmend/kmend/sdk/internal/settings"
	"github.com/kmend/kmend/sdk/wire/pb"
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._$-]*$`)

// declareAll describes specs for the host, or returns every mistake in them.
func declareAll(specs []Spec) ([]*pb.Plugin, error) {
	if len(specs) == 0 {
		return nil, errors.New("no Spec was given")
	}
	var (
		declared []*pb.Plugin
		mistakes []error
	)
	for _, spec := range specs {
		p, err := declare(spec)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("plugin %q: %w", spec.Name, err))
		}
		declared = append(declared, p)
	}
	return declared, errors.Join(mistakes...)
}

func declare(spec Spec) (*pb.Plugin, error) {
	for _, name := range append([]string{spec.Name}, spec.Aliases...) {
		if !namePattern.MatchString(name) {
			return nil, fmt.Errorf("%q is not a name; use letters, digits and any of . _ $ -", name)
		}
	}
	if spec.New == nil {
		return nil, errors.New("its New is nil")
	}
	plugin := spec.New()
	if v := reflect.ValueOf(plugin); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("its New returned nil")
	}
	fields, err := settings.Of(plugin)
	if err := errors.Join(err, checkOptionalMethods(plugin)); err != nil {
		return nil, err
	}
	p := &pb.Plugin{Name: spec.Name, Version: spec.Version, Summary: spec.Summary, Aliases: spec.Aliases}
	for _, s := range fields {
		p.Settings = append(p.Settings, &pb.Setting{
			Key: s.Key, Type: s.Type, Help: s.Help, Required: s.Required, Secret: s.Secret,
			DefaultValue: validText(s.Text()),
		})
	}
	return p, nil
}

// checkOptionalMethods finds a method that is meant for the host but would
// never be called, which the compiler cannot.
func checkOptionalMethods(plugin Plugin) error {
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

// validText makes a string fit for Protobuf, which refuses invalid UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
