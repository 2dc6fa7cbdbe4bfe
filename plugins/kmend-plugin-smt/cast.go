package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/payload"
)

var castKinds = []datatype.Kind{
	datatype.Int8, datatype.Int16, datatype.Int32, datatype.Int64, datatype.Float32, datatype.Float64, datatype.Boolean, datatype.String,
}

type cast struct {
	Spec castSpec `key:"spec,required" help:"A comma list of FIELD:TYPE, or one TYPE for the whole. The types are int8, int16, int32, int64, float32, float64, boolean and string."`
	ignoredDefaultsSetting

	side        side
	conversions []*conversion
}

// castSpec joins the plain names that get one type, so that a record is walked once for each type and not for each field.
type castSpec struct{ Groups []castGroup }

type castGroup struct {
	Name fieldName
	kind datatype.Kind
}

func (s *castSpec) UnmarshalText(text []byte) error {
	items := strings.FieldsFunc(string(text), func(c rune) bool { return c == ',' })
	var names []string
	for _, item := range items {
		group, err := parseCast(item)
		switch {
		case err != nil:
			return err
		case group.Name.text == "" && len(items) > 1:
			return errors.New("a type without a field casts the whole, so it must stand alone")
		case slices.Contains(names, group.Name.text):
			return fmt.Errorf("it has %s twice", group.Name.text)
		}
		names = append(names, group.Name.text)
		if err := s.add(group); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		return errors.New("it must name a type")
	}
	return nil
}

func parseCast(item string) (group castGroup, err error) {
	name, kind, hasName := strings.Cut(item, ":")
	if !hasName {
		name, kind = "", item
	}
	i := slices.IndexFunc(castKinds, func(k datatype.Kind) bool { return strings.EqualFold(k.String(), strings.TrimSpace(kind)) })
	if i < 0 || hasName && strings.TrimSpace(name) == "" {
		return group, fmt.Errorf("%q is not FIELD:TYPE or TYPE, with one of the types %v", item, castKinds)
	}
	group.kind = castKinds[i]
	err = group.Name.UnmarshalText([]byte(name))
	return group, err
}

func (s *castSpec) add(group castGroup) error {
	i := slices.IndexFunc(s.Groups, func(g castGroup) bool { return g.kind == group.kind && !g.Name.hasLiteral })
	if i < 0 || group.Name.hasLiteral {
		s.Groups = append(s.Groups, group)
		return nil
	}
	joined := &s.Groups[i].Name
	joined.text += " or " + group.Name.text
	return joined.Path.UnmarshalText([]byte(pathsOf(joined.Path) + "," + pathsOf(group.Name.Path)))
}

func (p *cast) Validate() error {
	for i := range p.Spec.Groups {
		group := &p.Spec.Groups[i]
		target := castTarget(group.kind)
		p.conversions = append(p.conversions, newConversion(&group.Name, target.newType, target.newValue))
	}
	return nil
}

func (p *cast) ValidateFormats(empty *sdk.Record) error { return p.conversions[0].check(p.side, empty) }

func (p *cast) Mend(_ context.Context, r *sdk.Record) error {
	for _, c := range p.conversions {
		if err := c.apply(p.side.of(r)); err != nil {
			return err
		}
	}
	return nil
}

// castTarget returns errors that read on from a field's name.
type castTarget datatype.Kind

func (k castTarget) newType(old *datatype.Type) (*datatype.Type, error) {
	return &datatype.Type{Kind: datatype.Kind(k), Optional: old.Optional, Default: old.Default}, nil
}

func (k castTarget) newValue(old payload.Datum) (any, error) {
	switch kind := datatype.Kind(k); {
	case old.IsNull():
		return nil, nil
	case holdsOthers(old.Kind()):
		return nil, fmt.Errorf("is of the type %s, which cannot be cast; the plugin edit has toJSON for that", old.Kind())
	case kind == datatype.String:
		return textOf(old), nil
	case kind == datatype.Boolean:
		return k.boolean(old.Value())
	case kind == datatype.Float32:
		return k.float(old, 32)
	case kind == datatype.Float64:
		return k.float(old, 64)
	default:
		return k.integer(old.Value())
	}
}

func (k castTarget) errValue() error {
	return fmt.Errorf("has a value that is no %s, or lies beyond that type's range; cast to another type, or mend it first with the plugin edit", datatype.Kind(k))
}

func (k castTarget) boolean(value any) (any, error) {
	switch v := value.(type) {
	case bool:
		return v, nil
	case string:
		if isTrue := strings.EqualFold(v, "true"); isTrue || strings.EqualFold(v, "false") {
			return isTrue, nil
		}
	case int64:
		return v != 0, nil
	case float64:
		return math.Abs(v) >= 1, nil
	case payload.Number:
		f, _ := strconv.ParseFloat(string(v), 64) // out of range gives an infinity
		return math.Abs(f) >= 1, nil
	}
	return nil, k.errValue()
}

// integer cuts a fraction off, as that is what the cast asks for.
func (k castTarget) integer(value any) (any, error) {
	var digits string
	bits := 8 << (datatype.Kind(k) - datatype.Int8)
	switch v := value.(type) {
	case int64:
		if high := v >> (bits - 1); high == 0 || high == -1 {
			return value, nil
		}
	case bool:
		digits = zeroOrOne(v)
	case string:
		digits = v
	case float64:
		digits = strconv.FormatFloat(math.Trunc(v), 'f', 0, 64)
	case payload.Number:
		if strings.ContainsAny(string(v), "eE") {
			f, _ := strconv.ParseFloat(string(v), 64) // out of range gives an infinity
			return k.integer(f)
		}
		digits, _, _ = strings.Cut(string(v), ".")
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	if err != nil {
		return nil, k.errValue()
	}
	return n, nil
}

func zeroOrOne(b bool) string {
	if b {
		return "1"
	}
	return "0"
}

// float returns a number with a fraction or an exponent, so that a reader of JSON without a schema takes it for a float.
func (k castTarget) float(old payload.Datum, bits int) (any, error) {
	var f float64
	var err error
	switch v := old.Value().(type) {
	case bool:
		f, err = strconv.ParseFloat(zeroOrOne(v), bits)
	case int64:
		f = float64(v)
	case float64:
		f = v
		if old.Kind() == datatype.Float32 {
			f = float64(float32(v))
		}
	case payload.Number:
		f, err = strconv.ParseFloat(string(v), bits)
	case string:
		f, err = parseJavaFloat(strings.TrimSpace(v), bits)
	default:
		return nil, k.errValue()
	}
	switch {
	case err == nil && (math.IsNaN(f) || math.IsInf(f, 0)):
		return f, nil
	case err != nil || bits == 32 && math.IsInf(float64(float32(f)), 0):
		return nil, k.errValue()
	}
	return payload.Number(floatText(f, bits)), nil
}

// parseJavaFloat refuses what only Go takes for a number: 1_0, and words such as nan and Inf.
func parseJavaFloat(text string, bits int) (float64, error) {
	word := strings.TrimLeft(text, "+-")
	if strings.ContainsAny(word, "_nN") && word != "NaN" && word != "Infinity" {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseFloat(text, bits)
}
