package main

import (
	"encoding/json"
	"strconv"
	"strings"
)

type kind int

const (
	text kind = iota
	name
	number
)

// token is a part of JSON that may be masked: a number, or what is between quotes.
type token struct {
	kind       kind
	start, end int
	object     int // where the object of a name starts
	selected   bool
}

// selection is a tree of member names and array indexes.
type selection struct {
	whole   bool
	inside  map[string]*selection
	reached bool
}

func (s *selection) enter(step func() string) *selection {
	if s == nil || s.whole {
		return s
	}
	return s.inside[step()]
}

// tokenizer lists the tokens of valid JSON, whose validation has bounded its depth.
type tokenizer struct {
	b      []byte
	pos    int
	tokens []token
}

func tokenize(b []byte, start int, s *selection) []token {
	t := tokenizer{b: b, pos: start}
	t.value(s)
	return t.tokens
}

// next skips to the next byte that is no space or separator.
func (t *tokenizer) next() byte {
	for strings.IndexByte(" \t\r\n,:", t.b[t.pos]) >= 0 {
		t.pos++
	}
	return t.b[t.pos]
}

func (t *tokenizer) value(s *selection) {
	selected := s != nil && s.whole
	if selected {
		s.reached = true
	}
	c := t.next()
	start := t.pos
	switch c {
	case '{':
		for t.pos++; t.next() != '}'; {
			member := t.quoted(token{kind: name, object: start, selected: selected})
			t.value(s.enter(func() string { return decodeName(t.b[member.start:member.end]) }))
		}
		t.pos++
	case '[':
		t.pos++
		for i := 0; t.next() != ']'; i++ {
			t.value(s.enter(func() string { return strconv.Itoa(i) }))
		}
		t.pos++
	case '"':
		tok := t.quoted(token{kind: text, selected: selected})
		if s != nil && !selected { // a path leads into the string
			if inner, ok := embedded(t.b, tok, s, 1); ok {
				t.tokens = append(t.tokens[:len(t.tokens)-1], inner...)
			}
		}
	default:
		for t.pos < len(t.b) && strings.IndexByte(" \t\r\n,]}", t.b[t.pos]) < 0 {
			t.pos++
		}
		if c == '-' || isDigit(c) {
			t.tokens = append(t.tokens, token{kind: number, start: start, end: t.pos, selected: selected})
		}
	}
}

func (t *tokenizer) quoted(tok token) token {
	end := stringEnd(t.b, t.pos)
	tok.start, tok.end, t.pos = t.pos+1, end-1, end
	t.tokens = append(t.tokens, tok)
	return tok
}

// stringEnd returns the position after the string that opens at b[i].
func stringEnd(b []byte, i int) int {
	for i++; i < len(b) && b[i] != '"'; i++ {
		if b[i] == '\\' {
			i++
		}
	}
	return min(i+1, len(b))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func decodeName(raw []byte) string {
	s := string(raw)
	if strings.Contains(s, `\`) {
		_ = json.Unmarshal([]byte(`"`+s+`"`), &s) // with a control byte too, it stands for itself
	}
	return s
}
