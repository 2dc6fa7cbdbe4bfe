package main

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxEmbedding is as many layers of escapes as the matcher sees through.
const maxEmbedding = 4

// unfold puts the tokens of the JSON that a string holds in that string's place,
// so many levels deep, and reports whether there was such a string.
func unfold(b []byte, tokens []token, levels int) (all []token, found bool) {
	done := 0
	for i, t := range tokens {
		if inner, ok := embedded(b, t, nil, levels); ok {
			all, done = append(append(all, tokens[done:i]...), inner...), i+1
		}
	}
	if done == 0 {
		return tokens, false
	}
	return append(all, tokens[done:]...), true
}

// embedded returns the tokens of the object or array that a string holds, with
// their places in b.
func embedded(b []byte, t token, s *selection, levels int) (tokens []token, ok bool) {
	spelled := b[t.start:t.end]
	if levels == 0 || t.kind != text || !isContainer(spelled) && !bytes.HasPrefix(bytes.TrimLeft(spelled, " "), []byte(`\`)) {
		return nil, false
	}
	inner, places := unescape(spelled)
	if !isContainer(inner) || !isJSON(inner) {
		return nil, false
	}
	tokens, _ = unfold(inner, tokenize(inner, 0, s), levels-1)
	for i, each := range tokens {
		start, end := places[each.start], places[each.end]
		if each.kind == number && end-start != each.end-each.start { // its digits are escaped, so the string stays one token
			t.selected = s != nil
			return []token{t}, true
		}
		tokens[i].start, tokens[i].end, tokens[i].object = t.start+start, t.start+end, t.start+places[each.object]
	}
	return tokens, true
}

// unescape decodes the inside of a valid string. places says where each byte of
// the result was spelled, and where the string ends.
func unescape(spelled []byte) (decoded []byte, places []int) {
	for i := 0; i < len(spelled); {
		size := 1
		switch {
		case spelled[i] != '\\':
			decoded = append(decoded, spelled[i])
		case spelled[i+1] == 'u':
			size = len(`\uXXXX`)
			code, _ := strconv.ParseUint(string(spelled[i+2:i+size]), 16, 16) // it is valid
			decoded = utf8.AppendRune(decoded, rune(code))
		default:
			size = 2
			decoded = append(decoded, "\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, spelled[i+1])])
		}
		for len(places) < len(decoded) {
			places = append(places, i)
		}
		i += size
	}
	return decoded, append(places, len(spelled))
}
