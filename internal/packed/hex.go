package packed

// Finding, reading and writing hex. It is decoded only where it spells a magic number, since most hex is a hash.

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const (
	// minHex is the shortest text that is looked at.
	minHex = 20
	// maxHashHex is the length of SHA-256. A text that is no longer is looked at only at its start.
	maxHashHex = 64
	// zlibLevels has the second bytes of zlib with the usual window.
	zlibLevels = "\x01\x5e\x9c\xda"
)

var nibbles = func() (values [256]byte) {
	for c := range values {
		values[c] = min(byte(strings.IndexByte("0123456789abcdef", byte(c))), byte(strings.IndexByte("0123456789ABCDEF", byte(c))))
	}
	return values
}()

// startsMagic has the first byte of each magic number.
var startsMagic = func() (table [256]bool) {
	for _, f := range formats {
		table[f.magic[0]] = true
	}
	return table
}()

func startsHexPair(text []byte) bool {
	return len(text) >= 2 && nibbles[text[0]]|nibbles[text[1]] != notDigit
}

func hexPair(text []byte) byte { return nibbles[text[0]]<<4 | nibbles[text[1]] }

// hexPrefix returns the size of "0x", or of the "x" that follows PostgreSQL's backslash.
func hexPrefix(text []byte) int {
	switch {
	case len(text) < minHex:
		return 0
	case text[0] == 'x':
		return 1
	case text[1]|0x20 == 'x':
		return 2
	}
	return 0
}

func startsPackedHex(text []byte) bool {
	return len(text) >= minHex && startsMagic[hexPair(text)] && formatInHex(text) != nil
}

// formatInHex returns the format whose start is spelt by the first [minHex] bytes of text, or nil.
func formatInHex(text []byte) *format {
	var head [minHex / 2]byte
	if _, err := hex.Decode(head[:], text[:minHex]); err != nil {
		return nil
	}
	return formatAtStart(head[:])
}

// packedHexIn returns where the first hex starts that has a magic number in it, or -1.
func packedHexIn(text []byte) int {
	if start := hexPrefix(text); startsPackedHex(text[start:]) {
		return start
	}
	if len(text) <= maxHashHex {
		return -1
	}
	for start := 0; start+minHex <= len(text); {
		// Going backwards passes over other text in long steps.
		at := start + minHex
		for at > start && nibbles[text[at-1]] != notDigit {
			at--
		}
		if at > start {
			start = at
			continue
		}
		for ; at+minHex <= len(text) && nibbles[text[at+minHex-1]] != notDigit; at++ {
			if !startsMagic[hexPair(text[at:])] {
				continue
			}
			// The two bytes of zlib turn up by chance in any long text.
			if f := formatInHex(text[at:]); f != nil && (f != zlibFormat || at == start) {
				return start + (at-start)%2
			}
		}
		start = at + minHex
	}
	return -1
}

// decodeHex reads as much of text as is hex, and returns the size of that.
func decodeHex(text []byte) (decoded []byte, s spelling, size int) {
	s.hex = true
	lineStart := 0
	for size < len(text) {
		if startsHexPair(text[size:]) {
			decoded = append(decoded, hexPair(text[size:]))
			size += 2
			continue
		}
		if c, _ := nextChar(text[size:]); c != '\r' && c != '\n' {
			break
		}
		wrapped := s
		next := size + wrapped.takeLineBreak(text[size:], 2*len(decoded))
		// A line that begins with a magic number is data of its own.
		if !startsHexPair(text[next:]) || startsPackedHex(text[next:]) && formatInHex(text[next:]) != zlibFormat {
			break
		}
		s = wrapped
		s.irregular = s.irregular || 2*len(decoded)-lineStart != s.line
		lineStart = 2 * len(decoded)
		size = next
	}
	s.irregular = s.irregular || s.line > 0 && 2*len(decoded)-lineStart > s.line
	s.upperCase = !bytes.ContainsAny(text[:minHex], "abcdef") && bytes.ContainsAny(text[:size], "ABCDEF")
	return decoded, s, size
}

// encodeHex spells data as the old text was. Digits that stay keep their case, as letters beside the hex may have been read as a part of it.
func (s *spelling) encodeHex(data, old []byte) []byte {
	plain := hex.AppendEncode(nil, data)
	if s.upperCase {
		plain = bytes.ToUpper(plain)
	}
	text := s.spell(plain, 0)
	for i := range min(len(text), len(old)) {
		if nibbles[old[i]] != notDigit && nibbles[old[i]] == nibbles[text[i]] {
			text[i] = old[i]
		}
	}
	return text
}
