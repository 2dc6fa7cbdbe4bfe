// Package settings reads the tagged fields of a plugin's struct, describes them,
// and fills them from a user's configuration.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Setting is one tagged field of one plugin value.
type Setting struct {
	Key, Type, Help  string
	Required, Secret bool

	field reflect.Value
}

var (
	keyPattern = regexp.MustCompile(`^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$`)

	// Hosts read these under transforms.<alias>, so they would never arrive.
	reserved = []string{"type", "predicate", "negate", "sha256", "plugin.version", "plugin.env"}
)

// Of returns the settings of a plugin, or every mistake in their declaration.
// The fields of embedded structs count as the plugin's own.
func Of(plugin any) ([]Setting, error) {
	v := reflect.Indirect(reflect.ValueOf(plugin))
	if v.Kind() != reflect.Struct {
		return nil, nil
	}
	var (
		settings []Setting
		mistakes []error
	)
	for _, f := range reflect.VisibleFields(v.Type()) {
		if f.Tag.Get("key") == "" && f.Tag.Get("help") == "" {
			continue
		}
		s, err := declare(v, f)
		if err == nil && slices.ContainsFunc(settings, func(o Setting) bool { return strings.EqualFold(o.Key, s.Key) }) {
			err = fmt.Errorf("another field has the key %q too", s.Key)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("field %s: %w", f.Name, err))
			continue
		}
		settings = append(settings, s)
	}
	return settings, errors.Join(mistakes...)
}

func declare(owner reflect.Value, f reflect.StructField) (Setting, error) {
	words := strings.Split(f.Tag.Get("key"), ",")
	s := Setting{Key: words[0], Help: f.Tag.Get("help"), Type: typeName(f.Type)}
	for _, word := range words[1:] {
		switch strings.TrimSpace(word) {
		case "required":
			s.Required = true
		case "secret":
			s.Secret = true
		default:
			return s, fmt.Errorf(`the key tag has %q; only "required" and "secret" may follow the name`, word)
		}
	}
	var err error
	s.field, err = owner.FieldByIndexErr(f.Index)
	switch {
	case !keyPattern.MatchString(s.Key):
		return s, fmt.Errorf(`%q is not a key; tag the field like key:"max.size"`, s.Key)
	case slices.Contains(reserved, strings.ToLower(s.Key)):
		return s, fmt.Errorf("the key %q is reserved for the host; choose another", s.Key)
	case !f.IsExported():
		return s, errors.New("a setting must be exported; start its name with a capital")
	case err != nil:
		return s, errors.New("it lies behind a nil pointer; embed the struct by value")
	case !s.field.CanSet():
		return s, errors.New("it cannot be set; New must return a pointer to the struct")
	case s.Type == "":
		return s, fmt.Errorf("%s cannot be a setting; give the type an UnmarshalText method", f.Type)
	}
	return s, nil
}

// Fill sets the given values, and returns every problem with them. A problem
// never quotes the value of a secret.
func Fill(settings []Setting, values map[string][]byte) (problems []string) {
	unknown := maps.Clone(values)
	for _, s := range settings {
		raw, given := values[s.Key]
		delete(unknown, s.Key)
		text := string(raw)
		if s.Required && text == "" {
			problems = append(problems, strings.TrimSpace(fmt.Sprintf("setting %q is required. %s", s.Key, s.Help)))
			continue
		}
		if !given {
			continue
		}
		if err := parse(s.field, text); err != nil && s.Secret {
			problems = append(problems, fmt.Sprintf("setting %q is not a valid %s (it is secret, so no more is shown)", s.Key, s.Type))
		} else if err != nil {
			problems = append(problems, fmt.Sprintf("setting %q: %v", s.Key, err))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unknown)) {
		problems = append(problems, fmt.Sprintf("there is no setting %q", key))
	}
	return problems
}

// Text returns the field's present value as a user would write it, or "" for a secret.
func (s Setting) Text() string {
	if s.Secret {
		return ""
	}
	return format(s.field)
}

// Value returns the field's present value, which is nil for a nil pointer.
func (s Setting) Value() any {
	if s.field.Kind() == reflect.Pointer && s.field.IsNil() {
		return nil
	}
	return s.field.Interface()
}
