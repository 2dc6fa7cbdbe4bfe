package match

import (
	"bytes"
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// maxRounds bounds how often a mask may grow over matches that it brought about.
const maxRounds = 4

// Mask overwrites every secret in b with blank, and reports whether there was one.
// Afterwards [Matcher.Match] is false.
//
// In text, a mask covers whole escapes and whole characters; in binary data, just
// the match. Base64 stays base64, with blanks in place of the secret and the other
// bytes as they were. A match that spans JSON's own quotes or commas is masked
// with them.
//
// If blank would spell a secret anew, or is not printable ASCII, or is a double
// quote or a backslash, another character is used. If every one would, the mask
// grows, at worst to asterisks over all of b.
func (m *Matcher) Mask(b []byte, blank byte) bool {
	if !m.Match(b) {
		return false
	}
	blanks := m.blanks
	if ' ' <= blank && blank <= '~' && blank != '"' && blank != '\\' && blank != blanks[0] {
		blanks = append([]byte{blank}, blanks...)
	}
	original := bytes.Clone(b)
	first := m.locate(original)
	for _, rounds := range []int{1, maxRounds} {
		for _, blank := range blanks {
			copy(b, original)
			for round := range rounds {
				found := first
				if round > 0 {
					found = m.locate(b)
				}
				found.apply(b, blank)
				if !m.Match(b) {
					return true
				}
			}
		}
	}
	for i := range b {
		b[i] = '*'
	}
	return true
}

// span is a range of the bytes being masked.
type span struct{ from, to int32 }

// view is the bytes being masked, under some layers.
type view struct {
	text   []byte
	source []span // where each byte of text came from; nil under no layer
}

func (v view) at(i int) span {
	if v.source == nil {
		return span{int32(i), int32(i + 1)}
	}
	return v.source[i]
}

func (v view) between(from, to int) span { return span{v.at(from).from, v.at(to - 1).to} }

// findings is what to mask. All of it is found before a byte changes, since
// masking one secret would hide another that overlaps it.
type findings struct {
	raw    []byte // the bytes being masked
	plain  []span
	digits map[int32]digit // base64 characters, by their end
	joined []bool          // byte i belongs to one escape or character with byte i-1; nil in binary data
}

func (m *Matcher) locate(b []byte) *findings {
	f := &findings{raw: b, digits: map[int32]digit{}}
	if isText(b) {
		f.joined = make([]bool, len(b)+1)
	}
	m.locateIn(f, view{text: b}, 0, true)
	slices.SortFunc(f.plain, func(a, b span) int { return int(a.from - b.from) })
	return f
}

// isText tells text from binary data, in which a length of 92 or 37 before a secret
// is no backslash or percent sign. Protobuf tends to start with a line feed.
func isText(b []byte) bool {
	control := func(c byte) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' }
	return b[0] != '\n' && !slices.ContainsFunc(b, control) && utf8.Valid(b) || json.Valid(b)
}

// locateIn visits the same views as [Matcher.Match].
func (m *Matcher) locateIn(f *findings, v view, depth int, descend bool) {
	for _, x := range m.indexes {
		var done [8]int // for each phase of base64: the character up to which it is noted
		x.search(v.text, func(at int, n *needle) {
			if n.base64 {
				f.addBase64(v, at, n, &done)
			} else {
				f.add(v.between(at, at+len(n.text)))
			}
		})
	}
	if !descend {
		return
	}
	for _, re := range m.patterns {
		for _, at := range findAll(re, v.text) {
			f.add(v.between(at[0], at[1]))
		}
	}
	for i := 0; f.joined != nil && i < len(v.text); {
		_, size := utf8.DecodeRune(v.text[i:])
		if size > 1 {
			f.join(v.between(i, i+size))
		}
		i += size
	}
	for l := range numLayers {
		if !m.applies(l, v.text, depth) {
			continue
		}
		if inner, changed := f.decode(l, v); changed {
			m.locateIn(f, inner, depth+1, l != wrapped)
		}
	}
}

func (f *findings) decode(l layer, v view) (inner view, changed bool) {
	copied := 0
	copyTo := func(end int) {
		inner.source = slices.Grow(inner.source, len(v.text)-copied)
		for ; copied < end; copied++ {
			inner.source = append(inner.source, v.at(copied))
		}
	}
	inner.text, changed = l.decode(nil, v.text, func(from, to, size int) {
		copyTo(from)
		copied = to
		escape := v.between(from, to)
		for range size {
			inner.source = append(inner.source, escape)
		}
		// A backslash under a layer does not escape the bare quote that ends its string.
		// The outermost JSON escapes are decoded first, so a quote that is not bare is joined by now.
		closes := v.source != nil && f.raw[escape.to-1] == '"' && !f.splits(escape.to-1)
		if size > 0 && !closes {
			f.join(escape)
		}
	})
	if changed {
		copyTo(len(v.text))
	}
	return inner, changed
}

func (f *findings) join(s span) {
	for i := s.from + 1; f.joined != nil && i < s.to; i++ {
		f.joined[i] = true
	}
}

func (f *findings) add(s span) {
	if n := len(f.plain) - 1; n >= 0 && f.plain[n].from <= s.from && s.from <= f.plain[n].to {
		f.plain[n].to = max(f.plain[n].to, s.to)
		return
	}
	f.plain = append(f.plain, s)
}

func (f *findings) splits(i int32) bool { return f.joined != nil && f.joined[i] }

func (f *findings) apply(b []byte, blank byte) {
	covered := make([]bool, len(b))
	cover := func(s span) {
		for f.splits(s.from) && !covered[s.from-1] {
			s.from--
		}
		for i := s.from; i < s.to || f.splits(i) && !covered[i]; i++ {
			covered[i] = true
		}
	}
	done := int32(0)
	for _, s := range f.plain {
		if s.to > done {
			cover(span{max(s.from, done), s.to})
			done = s.to
		}
	}
	f.maskBase64(b, blank, covered, cover)
	for i := range b {
		if covered[i] {
			b[i] = blank
		}
	}
}
