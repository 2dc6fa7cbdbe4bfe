package match

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/kmend/kmend/internal/bytescan"
)

// digit is a byte of a block that holds masked bits. Under layers it may be written as an escape.
type digit struct {
	span
	old byte
	// value is the new byte or, in base64, the new bits.
	value     byte
	blockSize int

	// The rest is about base64.
	secret   byte // which of its six bits are masked; 0 in other encodings
	endsByte bool // it is the last six bits of a decoded byte
	urlSafe  bool
	follows  bool // it continues a mask that the digit before it is part of
}

// merge joins what two views say about one digit. The one with the longer block
// has seen more of the decoded text, as the other was cut by an escape or a line break.
func (d digit) merge(other digit) digit {
	if other.blockSize > d.blockSize {
		return other.merge(d)
	}
	// Under fewer layers, the end of an escape such as \/ passes for a digit.
	if other.from < d.from {
		d.span = other.span
		d.old = other.old
	}
	if d.secret != 0 {
		d.value |= other.value & other.secret &^ d.secret
		d.secret |= other.secret
		d.follows = d.follows || other.follows
	}
	return d
}

// character returns the new character of a digit of base64.
func (d digit) character() byte {
	value := byte(sextets[d.old])&63&^d.secret | d.value
	if d.urlSafe && value >= 62 {
		return "-_"[value-62]
	}
	return bytescan.Base64[value]
}

// maskBlocks rewrites the digits, and returns which bytes of b they are. One that is
// only part of an escape, or part of a plain secret too, is left to be covered by blanks.
func (f *findings) maskBlocks(b []byte, how style, covered []bool, cover func(span)) (masked []bool) {
	masked = make([]bool, len(b))
	byEnd := map[int32]digit{}
	for _, found := range f.blocks {
		found.encode(how, func(d digit) {
			if other, ok := byEnd[d.to]; ok {
				d = other.merge(d)
			}
			byEnd[d.to] = d
		})
	}
	digits := slices.SortedFunc(maps.Values(byEnd), func(a, b digit) int { return int(a.to - b.to) })
	for i, d := range digits {
		if f.splits(d.from) || f.splits(d.to) || i > 0 && d.from < digits[i-1].to || d.secret == 0 && !canRespell(b[d.from:d.to], d) {
			cover(d.span)
		}
	}
	var run []digit
	for _, d := range digits {
		blanked := slices.Contains(covered[d.from:d.to], true)
		if len(run) > 0 && (blanked || !d.follows || slices.Contains(covered[run[len(run)-1].to:d.from], true)) {
			respell(b, run)
			run = run[:0]
		}
		switch {
		case blanked:
			cover(d.span)
		case d.secret != 0:
			run = append(run, d)
		case d.value != d.old:
			copy(b[d.from:], appendDigit(nil, b[d.from:d.to], d.value))
		}
		for i := d.from; i < d.to; i++ {
			masked[i] = true
		}
	}
	if len(run) > 0 {
		respell(b, run)
	}
	return masked
}

// canRespell reports whether a byte of hex or UTF-16 can get its new value in the manner
// of its old spelling. An escape such as \" has no room for another character.
func canRespell(spelling []byte, d digit) bool {
	n := len(spelling)
	if n == 1 || d.value == d.old {
		return true
	}
	escape := innermostEscape(spelling).text
	return len(escape) > 2 && hex(escape[len(escape)-2:], 2) == rune(d.old) && !isSlash(spelling)
}

// respell writes a run of digits of base64 at its old length.
//
// That length needs as many escapes as there were, and where they stand would tell
// where the secret had a + or a /. So they move to the front of the digits that are
// all secret. A \/ must stay a slash, as no other digit has such an escape. It goes to
// the end of a decoded byte, which then is a question mark and so still text.
func respell(b []byte, run []digit) {
	var slashes, others [][]byte
	for _, d := range run {
		if spelling := b[d.from:d.to]; isSlash(spelling) {
			slashes = append(slashes, spelling)
		} else {
			others = append(others, spelling)
		}
	}
	longestFirst := func(x, y []byte) int { return len(y) - len(x) }
	slices.SortStableFunc(slashes, longestFirst)
	slices.SortStableFunc(others, longestFirst)

	given := make([][]byte, len(run))
	give := func(spellings [][]byte, preferences ...func(digit) bool) {
		for _, suits := range preferences {
			for i, d := range run {
				if len(spellings) > 0 && given[i] == nil && suits(d) {
					given[i] = spellings[0]
					spellings = spellings[1:]
				}
			}
		}
	}
	allSecret := func(d digit) bool { return d.secret == 63 }
	anyDigit := func(digit) bool { return true }
	give(slashes,
		func(d digit) bool { return d.character() == '/' },
		func(d digit) bool { return d.endsByte && d.value == '*' },
		func(d digit) bool { return d.endsByte },
		allSecret, anyDigit)
	give(others, allSecret, anyDigit)

	var out []byte
	for i, d := range run {
		if i > 0 {
			out = append(out, b[run[i-1].to:d.from]...) // a line break
		}
		out = appendDigit(out, given[i], d.character())
	}
	copy(b[run[0].from:], out)
}

// isSlash reports whether a digit is written as \/, under any further layers.
func isSlash(spelling []byte) bool {
	if len(spelling) == 1 {
		return false
	}
	upper := bytes.ToUpper(spelling)
	return hex(upper[len(upper)-2:], 2) < 0 ||
		bytes.HasSuffix(upper, []byte("2F")) && (bytes.Contains(upper, []byte("5C%")) || bytes.Contains(upper, []byte(`\%`)))
}

// appendDigit appends c in the manner of an old spelling.
func appendDigit(out, like []byte, c byte) []byte {
	if len(like) == 1 {
		return append(out, c)
	}
	if isSlash(like) {
		return append(out, like...)
	}
	// An outer layer may have escaped the two hex digits of the escape, too.
	escape := innermostEscape(like)
	high := escape.at(len(escape.text) - 2).from
	low := escape.at(len(escape.text) - 1).from
	digits := fmt.Sprintf("%02X", c)
	out = append(out, like[:high]...)
	out = appendDigit(out, like[high:low], digits[0])
	return appendDigit(out, like[low:], digits[1])
}

// innermostEscape takes the layers off the spelling of one byte, all but the last.
func innermostEscape(spelling []byte) view {
	f := findings{raw: spelling}
	v := view{text: spelling}
	for {
		inner, changed := f.decode(jsonEscapes, v)
		if !changed {
			inner, changed = f.decode(percent, v)
		}
		if !changed || len(inner.text) < 2 {
			return v
		}
		v = inner
	}
}
