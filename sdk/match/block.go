package match

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// block is a part of a text that may be in an encoding which, unlike a [layer],
// changes every byte. It is decoded and masked by itself, and then encoded again.
type block struct {
	encoding  encoding
	from, to  int
	skipBits  int  // of base64: those before the first whole byte
	bigEndian bool // of UTF-16
}

type encoding int8

const (
	inBase64 encoding = iota
	inHex
	inUTF16
)

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// sextets gives the value of a base64 character of either alphabet, or -1.
var sextets = func() (t [256]int8) {
	for i := range t {
		t[i] = int8(strings.IndexByte(alphabet, byte(i)))
	}
	t['-'], t['_'] = 62, 63
	return t
}()

// nibbles gives the value of a hex digit, or -1.
var nibbles = func() (t [256]int8) {
	for i := range t {
		t[i] = int8(hex([]byte{byte(i)}, 1))
	}
	return t
}()

// eachBlock calls visit for each way to read a part of text that could hide something.
// It stops, and reports so, when visit returns true.
func (m *Matcher) eachBlock(text []byte, in scope, visit func(block) bool) bool {
	if in.depth >= maxLayers {
		return false
	}
	leastDigits := (8*m.shortest + 5) / 6
	for from, to := nextRun(text, 0, leastDigits); from < to; from, to = nextRun(text, to, leastDigits) {
		// A run may start with characters that are no part of the base64, such as a path.
		for skip := range 4 {
			b := block{encoding: inBase64, from: from, to: to, skipBits: 6 * skip % 8}
			if 6*(to-from)-b.skipBits < 8*m.shortest {
				continue
			}
			if (in.evidence > 0 || decodesToASCII(text[from+skip:to], m.leastASCII)) && visit(b) {
				return true
			}
		}
		if in.literals && m.eachHexBlock(text, from, to, visit) {
			return true
		}
	}
	return in.literals && !in.origin.unwrapped && (len(m.wide) > 0 || has(text, 0)) && m.eachUTF16Block(text, visit)
}

// nextRun returns the first run of at least least base64 characters from start on,
// or an empty range.
//
// Each such run covers one of the probes, so most of the text is not read.
func nextRun(text []byte, start, least int) (from, to int) {
	width := min(least, 8)
	stride := least - width + 1
	for i := start + stride - 1; ; i += stride {
		if width == 8 {
			i = nextProbe(text, i, stride)
		}
		if i+width > len(text) {
			return 0, 0
		}
		to = i
		for to < len(text) && sextets[text[to]] >= 0 {
			to++
		}
		if to-i >= width {
			from = i
			for from > start && sextets[text[from-1]] >= 0 {
				from--
			}
			if to-from >= least {
				return from, to
			}
		}
		i = to
	}
}

// nextProbe passes over the probes of eight bytes that are in no run of stride+7 base64 characters.
//
// Every record goes through this loop, which is written for the fewest instructions.
func nextProbe(text []byte, i, stride int) int {
	text = text[:len(text):len(text)]
	for ; i >= 0 && i <= len(text)-8; i += stride {
		if hasLowByte(text[i : i+8]) {
			continue
		}
		// Such a run goes on for half a stride on one side at least.
		if (eightDigitsAt(text, i-stride/2) || eightDigitsAt(text, i+stride/2)) && eightDigitsAt(text, i) {
			break
		}
	}
	return i
}

// hasLowByte is true if one of eight bytes lies below +, the lowest base64 character, as
// spaces and quotes do: subtracting sets its top bit. It is false if all are base64.
func hasLowByte(b []byte) bool {
	const each = 0x0101010101010101
	return (little.Uint64(b)-'+'*each)&(0x80*each) != 0
}

func eightDigitsAt(text []byte, i int) bool {
	if i < 0 || i > len(text)-8 {
		return false
	}
	p := (*[8]byte)(text[i:])
	return !hasLowByte(p[:]) && sextets[p[0]]|sextets[p[1]]|sextets[p[2]]|sextets[p[3]]|sextets[p[4]]|sextets[p[5]]|sextets[p[6]]|sextets[p[7]] >= 0
}

// decodesToASCII reports whether base64 that starts with a whole group of four may
// hold size bytes of ASCII in a row. That rules out nearly all ids, hashes and binary data.
func decodesToASCII(digits []byte, size int) bool {
	groups := (size - 2) / 3 // that lie wholly within those bytes
	for start := 0; 4*(start+groups) <= len(digits); {
		g := start + groups - 1
		// These are the top bits of the group's three bytes.
		for g >= start && sextets[digits[4*g]]&32|sextets[digits[4*g+1]]&8|sextets[digits[4*g+2]]&2 == 0 {
			g--
		}
		if g < start {
			return true
		}
		start = g + 1
	}
	return false
}

func (m *Matcher) eachHexBlock(text []byte, from, to int, visit func(block) bool) bool {
	for to-from >= 2*m.shortest {
		end := from
		for end < to && nibbles[text[end]] >= 0 {
			end++
		}
		for start := from; start < from+2 && end-start >= 2*m.shortest; start++ {
			if visit(block{encoding: inHex, from: start, to: end}) {
				return true
			}
		}
		from = end + 1
	}
	return false
}

func (m *Matcher) eachUTF16Block(text []byte, visit func(block) bool) bool {
	lowByteAt := utf16Starts(text)
	for _, x := range m.wide {
		if x.search(text, func(int, *needle) bool { return true }) {
			lowByteAt = [2]bool{true, true}
		}
	}
	for from := range 2 {
		if lowByteAt[from] && visit(block{encoding: inUTF16, from: from, to: len(text)}) {
			return true
		}
		if lowByteAt[1-from] && visit(block{encoding: inUTF16, from: from, to: len(text), bigEndian: true}) {
			return true
		}
	}
	return false
}

// utf16Starts reports whether three printable characters with zeros between them
// start at an even place of text, and whether at an odd one.
func utf16Starts(text []byte) (at [2]bool) {
	for i := 1; i+3 < len(text); i++ {
		skip := bytes.IndexByte(text[i:len(text)-3], 0)
		if skip < 0 {
			break
		}
		i += skip
		if text[i+2] == 0 && isPrintable(text[i-1]) && isPrintable(text[i+1]) && isPrintable(text[i+3]) {
			at[(i-1)%2] = true
		}
	}
	return at
}

// decode appends the block's bytes to dst. UTF-16 becomes UTF-8.
func (b block) decode(dst, text []byte) []byte {
	switch b.encoding {
	case inBase64:
		var pending uint
		bits := -b.skipBits
		for _, c := range text[b.from:b.to] {
			pending = pending<<6 | uint(sextets[c])
			bits += 6
			if bits >= 8 {
				bits -= 8
				dst = append(dst, byte(pending>>(bits&7)))
			}
		}
	case inHex:
		for i := b.from; i+1 < b.to; i += 2 {
			dst = append(dst, byte(nibbles[text[i]])<<4|byte(nibbles[text[i+1]]))
		}
	case inUTF16:
		for i := b.from; i+1 < b.to; {
			r, size := b.character(text, i)
			dst = utf8.AppendRune(dst, r)
			i += size
		}
	}
	return dst
}

// character reads the character of UTF-16 at text[i].
func (b block) character(text []byte, i int) (r rune, size int) {
	r = b.unit(text, i)
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if i+3 < b.to {
		if pair := utf16.DecodeRune(r, b.unit(text, i+2)); pair != utf8.RuneError {
			return pair, 4
		}
	}
	return utf8.RuneError, 2
}

func (b block) unit(text []byte, i int) rune {
	if b.bigEndian {
		return rune(text[i])<<8 | rune(text[i+1])
	}
	return rune(text[i+1])<<8 | rune(text[i])
}

// eachPart calls visit for the parts of a decoded block that are to be searched: all
// of it for the literals, and each stretch of text in base64 for the regexes.
// It stops, and reports so, when visit returns true.
func (m *Matcher) eachPart(b block, decoded []byte, outer scope, visit func(from, to int, in scope) bool) bool {
	if outer.literals && len(decoded) > 0 && visit(0, len(decoded), scope{depth: outer.depth + 1, literals: true, origin: origin{inBlock: true}}) {
		return true
	}
	if b.encoding != inBase64 || outer.evidence == 0 {
		return false
	}
	for from := 0; len(decoded)-from >= m.shortest; {
		size, evidence := leadingText(decoded[from:])
		in := scope{depth: outer.depth + 1, evidence: evidence, origin: origin{inBlock: true}}
		if size >= m.shortest && m.anyPatternCounts(in) && visit(from, from+size, in) {
			return true
		}
		from += size + 1
	}
	return false
}
