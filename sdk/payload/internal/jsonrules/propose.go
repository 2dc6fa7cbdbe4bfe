package jsonrules

import (
	"encoding/json"
	"errors"
	"math/big"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kmend/kmend/sdk/payload/internal/blank"
)

// maxProposal bounds the characters of a string that is made up to meet a schema.
const maxProposal = 1 << 16

var errNoBlank = errors.New("has no blank that its JSON Schema admits; leave it out, or use destroy-value")

// shortOfFormat has a short valid value of each format that stars do not meet.
var shortOfFormat = map[string]string{
	"date": "1970-01-01", "time": "00:00:00Z", "date-time": "1970-01-01T00:00:00Z", "duration": "P0D",
	"email": "x@x.xx", "idn-email": "x@x.xx", "hostname": "x", "idn-hostname": "x", "ipv4": "0.0.0.0", "ipv6": "::",
	"uri": "x:x", "iri": "x:x", "uri-reference": "x", "iri-reference": "x", "uuid": "00000000-0000-0000-0000-000000000000",
	"json-pointer": "", "relative-json-pointer": "0", "regex": "x", "semver": "0.0.0",
}

// Text returns a string that the place admits: the usual blank if it can, and else one made from its rules.
func (p *Place) Text(usual string) (string, error) {
	if len(p.declared) == 0 {
		return usual, nil
	}
	possible := p.possible()
	var proposals []string
	for _, s := range possible {
		// The validator does not check every format, so stars are not tried under one.
		if short, ok := shortOfFormat[annotationOf(s).format]; ok && strings.Trim(usual, "*") == "" {
			proposals = append(proposals, short)
		}
	}
	proposals = append(proposals, usual)
	if i := slices.IndexFunc(proposals, func(text string) bool { return p.Admits(text) }); i >= 0 {
		return proposals[i], nil
	}
	for _, text := range madeTexts(possible) {
		if p.Admits(text) {
			return text, nil
		}
	}
	return "", errNoBlank
}

func madeTexts(schemas []*jsonschema.Schema) []string {
	texts := listed[string](schemas)
	sizes := []int{0, 1}
	for _, s := range schemas {
		if s.MinLength != nil && *s.MinLength <= maxProposal {
			sizes = append(sizes, *s.MinLength)
		}
	}
	slices.SortStableFunc(texts, blank.CompareSymbols)
	for _, size := range sizes[1:] {
		texts = append(texts, blank.Stars(size), strings.Repeat("x", size))
	}
	for _, s := range schemas {
		var samples []string
		if short, ok := shortOfFormat[annotationOf(s).format]; ok {
			samples = append(samples, short)
		}
		for _, size := range sizes {
			if s.Pattern != nil {
				samples = append(samples, sample(s.Pattern.String(), size))
			}
		}
		texts = append(texts, samples...)
		// A pattern without anchors, like most formats, admits more text around it.
		for _, text := range samples {
			for _, size := range sizes[1:] {
				filler := strings.Repeat("x", max(1, size-utf8.RuneCountInString(text)))
				texts = append(texts, filler+text, text+filler, text+"@x.xx")
			}
		}
	}
	return texts
}

// listed returns the values of one type that the keywords enum and const name.
func listed[T any](schemas []*jsonschema.Schema) (values []T) {
	for _, s := range schemas {
		var all []any
		if s.Enum != nil {
			all = append(all, s.Enum.Values...)
		}
		if s.Const != nil {
			all = append(all, *s.Const)
		}
		for _, each := range all {
			if value, ok := each.(T); ok {
				values = append(values, value)
			}
		}
	}
	return values
}

// sample returns a short text that the pattern is likely to match, of at least size characters if it can.
func sample(pattern string, size int) string {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return ""
	}
	shortest := new(sampler).text(tree)
	return (&sampler{spare: size - utf8.RuneCountInString(shortest)}).text(tree)
}

type sampler struct {
	spare int // how many characters to add to the shortest match
}

func (s *sampler) text(tree *syntax.Regexp) string {
	var parts []string
	switch tree.Op {
	case syntax.OpLiteral:
		return string(tree.Rune)
	case syntax.OpCharClass:
		return plainest(tree.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpStar:
		return s.repeat(tree.Sub[0], 0, -1)
	case syntax.OpPlus:
		return s.repeat(tree.Sub[0], 1, -1)
	case syntax.OpQuest:
		return s.repeat(tree.Sub[0], 0, 1)
	case syntax.OpRepeat:
		return s.repeat(tree.Sub[0], tree.Min, tree.Max)
	case syntax.OpAlternate:
		for _, branch := range tree.Sub {
			parts = append(parts, (&sampler{spare: s.spare}).text(branch))
		}
		return slices.MinFunc(parts, blank.CompareSymbols)
	default:
		for _, part := range tree.Sub {
			parts = append(parts, s.text(part))
		}
		return strings.Join(parts, "")
	}
}

// repeat takes -1 for no upper bound.
func (s *sampler) repeat(tree *syntax.Regexp, least, most int) string {
	unit := new(sampler).text(tree)
	size := utf8.RuneCountInString(unit)
	count := least
	for size > 0 && s.spare > 0 && count != most {
		count++
		s.spare -= size
	}
	return strings.Repeat(unit, min(count, maxProposal/max(size, 1)))
}

// plainest picks a character of a class, which is pairs of bounds.
func plainest(class []rune) string {
	for _, r := range "0xX*" {
		for bounds := range slices.Chunk(class, 2) {
			if bounds[0] <= r && r <= bounds[1] {
				return string(r)
			}
		}
	}
	for bounds := range slices.Chunk(class, 2) {
		if r := max(bounds[0], ' '); r <= bounds[1] && unicode.IsPrint(r) {
			return string(r)
		}
	}
	return ""
}

// Number returns a number that the place admits: the usual blank if it can, and else the shortest near a bound.
func (p *Place) Number(usual json.Number) (json.Number, error) {
	if len(p.declared) == 0 || p.Admits(usual) {
		return usual, nil
	}
	possible := p.possible()
	proposals := listed[json.Number](possible)
	var bounds []*big.Rat
	steps := []*big.Rat{big.NewRat(1, 1)}
	for _, s := range possible {
		bounds = append(bounds, s.Minimum, s.ExclusiveMinimum, s.Maximum, s.ExclusiveMaximum)
		if s.MultipleOf != nil {
			steps = append(steps, s.MultipleOf)
		}
	}
	bounds = slices.DeleteFunc(bounds, func(r *big.Rat) bool { return r == nil })
	if len(bounds) >= 2 {
		middle := new(big.Rat).Add(bounds[0], bounds[1])
		bounds = append(bounds, middle.Mul(middle, big.NewRat(1, 2)))
	}
	for _, bound := range append(bounds, new(big.Rat)) {
		proposals = append(proposals, spell(bound))
		for _, step := range steps {
			quotient := new(big.Rat).Quo(bound, step)
			floor := new(big.Int).Div(quotient.Num(), quotient.Denom())
			for _, offset := range []int64{0, 1, -1} {
				multiple := new(big.Rat).SetInt(new(big.Int).Add(floor, big.NewInt(offset)))
				proposals = append(proposals, spell(multiple.Mul(multiple, step)))
			}
		}
	}
	slices.SortStableFunc(proposals, func(a, b json.Number) int { return len(a) - len(b) })
	for _, number := range proposals {
		if p.Admits(number) {
			return number, nil
		}
	}
	return "", errNoBlank
}

func spell(r *big.Rat) json.Number {
	digits, _ := r.FloatPrec() // exact, as a schema's numbers are decimal
	return json.Number(r.FloatString(digits))
}
