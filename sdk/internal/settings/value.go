package settings

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	durationType = reflect.TypeFor[time.Duration]()
	regexpType   = reflect.TypeFor[regexp.Regexp]()
)

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// typeName names a field's type for users, or returns "" if it cannot be a setting.
func typeName(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == durationType:
		return "duration"
	case t == regexpType:
		return "regular expression"
	case readsText(t), t.Kind() == reflect.String:
		return "string"
	case t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		return typeName(t.Elem())
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Slice:
		// A []byte would read as a list of numbers, which nobody expects.
		item := t.Elem()
		if (item.Kind() == reflect.Slice || item.Kind() == reflect.Uint8) && !readsText(item) {
			return ""
		}
		if name := typeName(item); name != "" {
			return "list of " + name
		}
	}
	return ""
}

// parse sets v, whose type has a typeName. Spaces count only in a string and in
// a type that reads its own text.
func parse(v reflect.Value, text string) error {
	switch {
	case readsText(v.Type()):
		// A default that shares memory with another plugin value must not be written into.
		v.SetZero()
		reader, _ := v.Addr().Interface().(encoding.TextUnmarshaler)
		return reader.UnmarshalText([]byte(text))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return parse(v.Elem(), text)
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	case v.Kind() == reflect.Slice:
		return parseList(v, text)
	}
	text = strings.TrimSpace(text)
	if err := parseScalar(v, text); err != nil {
		return fmt.Errorf("%q is not %w", text, err)
	}
	return nil
}

func parseList(v reflect.Value, text string) error {
	v.SetZero()
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		element := reflect.New(v.Type().Elem()).Elem()
		if err := parse(element, item); err != nil {
			return err
		}
		v.Set(reflect.Append(v, element))
	}
	return nil
}

// parseScalar's error says what was expected.
func parseScalar(v reflect.Value, text string) error {
	switch {
	case v.Type() == durationType:
		d, err := time.ParseDuration(text)
		if err != nil {
			return errors.New("a duration with a unit, such as 500ms or 2h")
		}
		v.SetInt(int64(d))
	case v.Kind() == reflect.Bool:
		if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return errors.New("true or false")
		}
		v.SetBool(strings.EqualFold(text, "true"))
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("a whole number that fits in %d bits", v.Type().Bits())
		}
		v.SetInt(n)
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("a whole number, 0 or more, that fits in %d bits", v.Type().Bits())
		}
		v.SetUint(n)
	default:
		f, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return errors.New("a number, such as 1.5")
		}
		v.SetFloat(f)
	}
	return nil
}

func format(v reflect.Value) string {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return ""
		}
		v = v.Elem()
	}
	if writer, ok := v.Addr().Interface().(encoding.TextMarshaler); ok {
		text, _ := writer.MarshalText() // a default that cannot be written is shown as none
		return string(text)
	}
	switch {
	case readsText(v.Type()) && v.IsZero():
		return ""
	case v.Kind() == reflect.Slice && !readsText(v.Type()):
		items := make([]string, v.Len())
		for i := range items {
			items[i] = format(v.Index(i))
		}
		return strings.Join(items, ",")
	}
	return fmt.Sprint(v.Interface())
}
