package match

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"math/bits"
	"slices"
)

// digit is a base64 character that holds bits of a secret.
type digit struct {
	span
	value, secret int8 // its six bits, and which of them to mask
	phase         int8 // how many bits of a decoded byte come before it
	follows       bool // it continues a secret that the digit before it is part of
}

// addBase64 notes the digits of a needle at v.text[at]. Those before done are
// noted already, which keeps a secret that overlaps itself from costing its length
// at each place.
func (f *findings) addBase64(v view, at int, n *needle, done *[8]int) {
	first := 6*at - bits.OnesCount8(uint8(n.head.mask)) // the secret's first bit
	note := func(i int, secret int8) {
		d := digit{v.at(i), sextets[v.text[i]], secret, int8((6*i - first) & 7), 6*i > first}
		if old, ok := f.digits[d.to]; ok {
			// Under fewer layers, the end of an escape such as \/ passes for a digit.
			if old.from < d.from {
				d.span, d.value = old.span, old.value
			}
			d.secret, d.follows = d.secret|old.secret, d.follows || old.follows
		}
		f.digits[d.to] = d
	}
	if n.head.mask != 0 {
		note(at-1, n.head.mask)
	}
	end := at + len(n.text)
	for i := max(at, done[first&7]); i < end; i++ {
		note(i, 63)
	}
	done[first&7] = max(end, done[first&7])
	if n.tail.mask != 0 {
		note(end, n.tail.mask)
	}
}

// maskBase64 rewrites the digits. One that is only part of an escape, or part of
// a plain secret too, is left to be covered by blanks.
func (f *findings) maskBase64(b []byte, blank byte, covered []bool, cover func(span)) {
	if bytes.ContainsAny(base64.StdEncoding.AppendEncode(nil, []byte{blank, blank, blank}), "+/") || blank&3 == 3 {
		blank = '*' // whose digits are the same in both alphabets, whatever is next to it
	}
	digits := slices.SortedFunc(maps.Values(f.digits), func(a, b digit) int { return int(a.to - b.to) })
	for i, d := range digits {
		if f.splits(d.from) || f.splits(d.to) || i > 0 && d.from < digits[i-1].to {
			cover(d.span)
		}
	}
	var run []digit
	for _, d := range digits {
		blanked := slices.Contains(covered[d.from:d.to], true)
		if len(run) > 0 && (blanked || !d.follows || slices.Contains(covered[run[len(run)-1].to:d.from], true)) {
			respell(b, run, blank)
			run = run[:0]
		}
		if blanked {
			cover(d.span)
		} else {
			run = append(run, d)
		}
	}
	if len(run) > 0 {
		respell(b, run, blank)
	}
}

// respell writes a run of digits with blanks for the secret's bits, at its old length.
//
// That length needs as many escapes as there were, and where they stand would tell
// where the secret had a + or a /. So they move to the front of the digits that are
// all secret. There a \/ may stay, as it must: no other digit has such an escape.
func respell(b []byte, run []digit, blank byte) {
	spellings := make([][]byte, len(run))
	order := make([]int, len(run))
	for i, d := range run {
		spellings[i], order[i] = b[d.from:d.to], i
	}
	slices.SortStableFunc(spellings, func(x, y []byte) int {
		if isSlash(x) != isSlash(y) {
			if isSlash(x) {
				return -1
			}
			return 1
		}
		return len(y) - len(x)
	})
	slices.SortStableFunc(order, func(i, j int) int { return int(run[j].secret/63 - run[i].secret/63) })
	given := make([][]byte, len(run))
	for rank, i := range order {
		given[i] = spellings[rank]
	}

	var out []byte
	for i, d := range run {
		if i > 0 {
			out = append(out, b[run[i-1].to:d.from]...) // a line break
		}
		fill := int8((uint16(blank)<<8 | uint16(blank)) >> (10 - d.phase) & 63)
		out = appendDigit(out, given[i], alphabet[d.value&^d.secret|fill&d.secret])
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
	switch n := len(like); {
	case n == 1:
		return append(out, c)
	case isSlash(like):
		return append(out, like...)
	default:
		return fmt.Appendf(append(out, like[:n-2]...), "%02X", c)
	}
}
