package main

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unsafe"

	"github.com/kmend/kmend/sdk/payload"
)

const escapeSize = len(`\u0000`)

// stripper replaces a character in decoded text, in one pass.
//
// Closing a gap can spell the character anew, as when a NUL stands inside the
// letters \u0000. So it looks for the target at the end of its output, after
// each byte, and not in its input.
type stripper struct {
	target string
	with   string
	halves string     // the target as two lone surrogates, which a removal can join
	escape string     // its letters \uxxxx, if those count
	cases  [][]string // each \uxxxx of those, in every mix of cases
	stem   string     // what the letters start with in any case

	// edit calls stripString. A function that is made for each record would be allocated for each.
	edit func(*payload.String) error

	out     []byte
	escaped []bool // for each byte of out: it follows an odd number of backslashes
	cuts    []cut
	pending []byte // what is left to write of replacements, last byte first
}

// cut says that out[outStart:outEnd] took the place of the input from start to end.
type cut struct{ start, end, outStart, outEnd int }

func newStripper(target rune, with string, escapes bool) *stripper {
	s := &stripper{target: string(target), with: with}
	s.edit = func(text *payload.String) error {
		s.stripString(text)
		return nil
	}
	if utf16.RuneLen(target) == 2 {
		for _, half := range utf16.AppendRune(nil, target) {
			s.halves += string([]byte{0xed, 0x80 | byte(half>>6&0x3f), 0x80 | byte(half&0x3f)})
		}
	}
	if !escapes {
		return s
	}
	s.escape = escape(target)
	s.stem = s.escape[:escapeSize]
	if letter := strings.IndexAny(s.stem, "abcdef"); letter >= 0 {
		s.stem = s.stem[:letter]
	}
	for unit := range slices.Chunk([]byte(s.escape), escapeSize) {
		s.cases = append(s.cases, letterCases(string(unit)))
	}
	return s
}

// letterCases returns one \uxxxx with its digits in every mix of cases.
func letterCases(escape string) []string {
	cases := []string{escape}
	for i := len(`\u`); i < len(escape); i++ {
		if escape[i] >= 'a' {
			for _, c := range cases {
				cases = append(cases, c[:i]+strings.ToUpper(c[i:i+1])+c[i+1:])
			}
		}
	}
	return cases
}

// mayBeIn reports whether a key or value is worth parsing.
func (s *stripper) mayBeIn(part payload.Part, fields payload.Fields) bool {
	holds := func(text string) bool { return part.MayContain(fields, text) }
	if holds(s.target) {
		return true
	}
	if s.escape == "" || !holds(s.stem) {
		return false
	}
	for _, cases := range s.cases {
		if !slices.ContainsFunc(cases, holds) {
			return false
		}
	}
	return true
}

// stripString reports whether it changed the string.
func (s *stripper) stripString(text *payload.String) bool {
	b := text.Bytes()
	return s.strip(unsafe.String(unsafe.SliceData(b), len(b)), text.Replace) // strip keeps no part of its text
}

// strip calls replace for each range of text that must change, from left to
// right, and reports whether there was one.
func (s *stripper) strip(text string, replace func(start, end int, with string)) bool {
	if !strings.Contains(text, s.target) && (s.escape == "" || !strings.Contains(text, s.stem)) {
		return false
	}
	if len(s.target) == 1 && (s.escape == "" || !strings.Contains(text, `\`) && s.with != `\`) {
		s.stripByte(text, replace)
		return true
	}
	s.out, s.escaped, s.cuts = s.out[:0], s.escaped[:0], s.cuts[:0]
	for read := 0; read < len(text); {
		// Letters of an escape are written together, since one of them may be the target.
		n := 1
		if text[read] == '\\' && !s.nextEscaped() && spells(text[read:], s.escape) {
			n = len(s.escape)
		}
		for i := range n {
			s.write(text[read+i])
		}
		read += n
		s.settle(read)
	}
	for _, c := range s.cuts {
		replace(c.start, c.end, string(s.out[c.outStart:c.outEnd]))
	}
	return len(s.cuts) > 0
}

// stripByte serves the common case, in which closing a gap can spell nothing.
func (s *stripper) stripByte(text string, replace func(start, end int, with string)) {
	for end := 0; ; {
		plain := strings.IndexByte(text[end:], s.target[0])
		if plain < 0 {
			return
		}
		start := end + plain
		end = len(text) - len(strings.TrimLeft(text[start:], s.target))
		replace(start, end, strings.Repeat(s.with, end-start))
	}
}

func (s *stripper) write(c byte) {
	s.escaped = append(s.escaped, s.nextEscaped())
	s.out = append(s.out, c)
}

func (s *stripper) nextEscaped() bool {
	last := len(s.out) - 1
	return last >= 0 && s.out[last] == '\\' && !s.escaped[last]
}

// settle replaces a target at the end of the output, and any that this brings
// about. The input has been read up to read.
func (s *stripper) settle(read int) {
	for {
		if at := s.targetAtEnd(); at >= 0 {
			s.cutFrom(at, read)
			for i := len(s.with) - 1; i >= 0; i-- {
				s.pending = append(s.pending, s.with[i])
			}
		}
		last := len(s.pending) - 1
		if last < 0 {
			return
		}
		s.write(s.pending[last])
		s.pending = s.pending[:last]
		s.cuts[len(s.cuts)-1].outEnd++
	}
}

// targetAtEnd returns where a spelling of the target starts that ends the output, or -1.
func (s *stripper) targetAtEnd() int {
	if at := len(s.out) - len(s.escape); s.escape != "" && at >= 0 && !s.escaped[at] && spells(s.out[at:], s.escape) {
		return at
	}
	if bytes.HasSuffix(s.out, []byte(s.target)) {
		return len(s.out) - len(s.target)
	}
	if at := len(s.out) - len(s.halves); s.halves != "" && bytes.HasSuffix(s.out, []byte(s.halves)) &&
		len(s.cuts) > 0 && s.cuts[len(s.cuts)-1].outStart > at {
		return at
	}
	return -1
}

// cutFrom removes the output from at on, in one cut that takes in those it touches.
func (s *stripper) cutFrom(at, read int) {
	s.out, s.escaped = s.out[:at], s.escaped[:at]
	for len(s.cuts) > 0 && s.cuts[len(s.cuts)-1].outStart > at {
		s.cuts = s.cuts[:len(s.cuts)-1]
	}
	start := at
	if len(s.cuts) > 0 {
		last := &s.cuts[len(s.cuts)-1]
		if at <= last.outEnd {
			last.end, last.outEnd = read, at
			return
		}
		start = last.end + at - last.outEnd
	}
	s.cuts = append(s.cuts, cut{start, read, at, at})
}

// spells reports whether text starts with the escape, its digits in either case.
func spells[T string | []byte](text T, escape string) bool {
	if escape == "" || len(text) < len(escape) {
		return false
	}
	for i := range len(escape) {
		c := text[i]
		if 'A' <= c && c <= 'F' {
			c += 'a' - 'A'
		}
		if c != escape[i] {
			return false
		}
	}
	return true
}
