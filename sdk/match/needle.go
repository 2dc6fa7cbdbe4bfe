package match

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// needle is a text to search for.
type needle struct {
	text   string
	hash   uint32 // of the start of text
	prefix int32  // the nearest earlier needle of its bucket that text starts with, or -1
	id     int32
	kind   needleKind
}

type needleKind int8

const (
	secretNeedle needleKind = iota // in another letter case, it is a near miss
	quotedNeedle                   // a secret that has no near misses
	nearNeedle                     // no secret, but a near miss in any letter case
)

// isSecretAt takes a place that [index.search] has found.
func (n *needle) isSecretAt(text []byte, at int) bool {
	return n.kind != nearNeedle && string(text[at:at+len(n.text)]) == n.text
}

// isNearAt takes a place that [index.search] has found, and that is not the secret.
func (n *needle) isNearAt(text []byte, at int) bool {
	if n.kind == quotedNeedle {
		return false
	}
	for i, c := range text[at : at+len(n.text)] {
		if c != n.text[i] && (c|0x20 < 'a' || c|0x20 > 'z') {
			return false
		}
	}
	return true
}

// needlesOf also returns, by each needle's id, the index of the literal that it is from.
func needlesOf(literals []string) (needles []needle, sources []int32) {
	needles = make([]needle, 0, len(literals))
	exact := exactLiterals(literals)
	var sorted []string
	for i, s := range literals {
		add := func(kind needleKind, texts ...string) {
			for _, text := range texts {
				needles = append(needles, needle{text: text, kind: kind, id: int32(len(needles))})
				sources = append(sources, int32(i))
			}
		}
		if inner, ok := unquote(s); ok {
			if sorted == nil {
				sorted = slices.Sorted(slices.Values(literals))
			}
			if _, listed := slices.BinarySearch(sorted, inner); listed {
				continue // found anyway, and the quotes are the record's own
			}
		}
		if exact[s] {
			add(quotedNeedle, spellings(s)...)
			continue
		}
		add(secretNeedle, spellings(s)...)
		add(nearNeedle, otherCases(s)...)
		add(nearNeedle, tokensOf(s)...)
	}
	return needles, sources
}

func spellings(secret string) []string {
	if strings.Contains(secret, " ") && strings.Contains(secret, "+") {
		// An encoder may write the space as + and leave the + alone.
		return []string{secret, strings.ReplaceAll(secret, " ", "+")}
	}
	return []string{secret}
}

// longestASCII returns the most bytes of ASCII that s has in a row.
func longestASCII(s string) int {
	longest := 0
	start := 0
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			longest = max(longest, i-start)
			start = i + 1
		}
	}
	return max(longest, len(s)-start)
}

// wideNeedles returns text in UTF-16 of both byte orders, unless it has the three
// printable ASCII characters in a row by which [utf16Starts] knows UTF-16.
func wideNeedles(text string) []needle {
	for i := 2; i < len(text); i++ {
		if isPrintable(text[i-2]) && isPrintable(text[i-1]) && isPrintable(text[i]) {
			return nil
		}
	}
	units := utf16.Encode([]rune(text))
	if !utf8.ValidString(text) || 2*len(units) < minSecret {
		return nil
	}
	var littleEndian, bigEndian []byte
	for _, unit := range units {
		littleEndian = binary.LittleEndian.AppendUint16(littleEndian, unit)
		bigEndian = binary.BigEndian.AppendUint16(bigEndian, unit)
	}
	return []needle{{text: string(littleEndian)}, {text: string(bigEndian)}}
}

func isPrintable(c byte) bool { return ' ' <= c && c <= '~' }
