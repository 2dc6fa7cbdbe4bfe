package main

import (
	"bytes"
	"errors"
	"slices"
)

var errSyntax = errors.New("would still match with its strings and numbers masked, since the match lies in JSON's own syntax; " +
	"narrow the secret or the regex, or set fields")

// style is how to write a mask. With a digit of 0, a number becomes 0 and spaces.
type style struct{ blank, digit byte }

// styles lists what to try, until the result no longer matches: a regex for
// sixteen digits, for one, matches any digits in their place.
func (p *redact) styles() []style {
	return []style{{byte(p.Blank), '0'}, {byte(p.Blank), '1'}, {byte(p.Blank), 0}, {'*', 0}, {'#', 0}}
}

// maskJSON masks the JSON at b[start:]. JSON inside its strings stays JSON too,
// unless the match needs that JSON's syntax to go.
func (p *redact) maskJSON(b []byte, start int) error {
	tokens := tokenize(b, start, nil)
	valid := func(out []byte) bool { return isJSON(out[start:]) }
	if inner, found := unfold(b, tokens, maxEmbedding); found && p.maskTokens(b, start, inner, valid) == nil {
		return nil
	}
	return p.maskTokens(b, start, tokens, valid)
}

// maskTokens masks b[start:] as a whole, as a scan sees it, and then takes over
// only the changes inside the tokens. After an error b is as it was.
func (p *redact) maskTokens(b []byte, start int, tokens []token, valid func([]byte) bool) error {
	for _, s := range p.styles() {
		masked, out := bytes.Clone(b), bytes.Clone(b)
		p.matcher.Mask(masked[start:], s.blank)
		starred := masked
		if isDigit(s.blank) { // which would hide where a number was masked
			starred = bytes.Clone(b)
			p.matcher.Mask(starred[start:], '*')
		}
		for _, t := range tokens {
			if t.kind == number {
				s.maskNumber(out[t.start:t.end], starred[t.start:t.end])
			} else {
				copy(out[t.start:t.end], masked[t.start:t.end])
			}
		}
		if err := separateNames(tokens, b, out); err != nil {
			return err
		}
		if !p.matcher.Match(out) && valid(out) {
			copy(b, out)
			return nil
		}
	}
	return errSyntax
}

// maskNumber replaces the digits of tok where masked differs from it.
func (s style) maskNumber(tok, masked []byte) {
	switch {
	case bytes.Equal(tok, masked):
	case s.digit == 0:
		copy(tok, bytes.Repeat([]byte{' '}, len(tok)))
		tok[0] = '0'
	default:
		for i, c := range tok {
			if isDigit(c) && c != masked[i] {
				tok[i] = s.digit
			}
		}
		if digits := bytes.TrimPrefix(tok, []byte("-")); len(digits) > 1 && digits[0] == '0' && isDigit(digits[1]) {
			digits[0] = '1'
		}
	}
}

// separateNames numbers masked member names that came to equal another of their
// object, since a parser would keep only one of the members.
func separateNames(tokens []token, before, out []byte) error {
	changed := func(t token) bool { return t.kind == name && !bytes.Equal(before[t.start:t.end], out[t.start:t.end]) }
	if !slices.ContainsFunc(tokens, changed) {
		return nil
	}
	type member struct {
		object int
		name   string
	}
	in := func(b []byte, t token) member { return member{t.object, decodeName(b[t.start:t.end])} }
	owners := map[member]member{} // new name to old
	for _, t := range tokens {
		if t.kind == name && !changed(t) {
			owners[in(out, t)] = in(before, t)
		}
	}
	counts := map[member]int{}
	for _, t := range tokens {
		if !changed(t) {
			continue
		}
		old, masked := in(before, t), in(out, t)
		places := maskedPlaces(before[t.start:t.end], out[t.start:t.end])
		for {
			if owner, taken := owners[in(out, t)]; !taken || owner == old {
				owners[in(out, t)] = old
				break
			}
			counts[masked]++
			if !writeCount(out[t.start:t.end], places, counts[masked]+1) {
				return errors.New("has member names that masking would make equal, and the masks are too short to number; " +
					"widen the regex, or set fields")
			}
		}
	}
	return nil
}

// maskedPlaces returns the bytes that a mask changed, outside escapes.
func maskedPlaces(old, masked []byte) (places []int) {
	for i := 0; i < len(masked); i++ {
		switch {
		case masked[i] == '\\' && masked[i+1] == 'u':
			i += len("uXXXX")
		case masked[i] == '\\':
			i++
		case masked[i] != old[i]:
			places = append(places, i)
		}
	}
	return places
}

// writeCount writes n into the last places of a name, and reports whether it fits.
func writeCount(name []byte, places []int, n int) bool {
	for i := len(places) - 1; i >= 0 && n > 0; i-- {
		name[places[i]] = '0' + byte(n%10)
		n /= 10
	}
	return n == 0
}
