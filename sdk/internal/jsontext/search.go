package jsontext

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Contains reports whether b holds text in any mix of plain characters and
// escapes. It neither parses nor allocates, and b need not be JSON.
func Contains(b []byte, text string) bool {
	// In JSON, a backslash never stands for itself.
	if ContainsPlain(b, text) && (!strings.Contains(text, `\`) || !StartsContainer(b)) {
		return true
	}
	// Any other spelling has a first escape, with plain text before it. Reading
	// escapes from the left tells \\u0000 from \u0000.
	for i := 0; i < len(b); {
		if b[i] != '\\' {
			plain := bytes.IndexByte(b[i:], '\\')
			if plain < 0 {
				break
			}
			i += plain
		}
		r, size := Unescape(b[i:])
		if size > 0 && matchesAround(b, i, r, text) {
			return true
		}
		i += max(size, 1)
	}
	return false
}

// ContainsPlain reports whether b holds the very bytes of text.
func ContainsPlain(b []byte, text string) bool {
	// Converting either side would copy it. The view does not outlive the search.
	return strings.Contains(View(b), text)
}

// matchesAround reports whether the escape of r at b[i] is the first in a spelling of text.
func matchesAround(b []byte, i int, r rune, text string) bool {
	for k := 0; k < len(text) && k <= i; {
		want, size := character(text[k:])
		if want == r && string(b[i-k:i]) == text[:k] && hasPrefix(b[i:], text[k:]) {
			return true
		}
		k += size
	}
	return false
}

func hasPrefix(b []byte, text string) bool {
	for text != "" {
		if len(b) == 0 {
			return false
		}
		var buf [4]byte
		next, size := b[:1], 1
		if b[0] == '\\' {
			var r rune
			if r, size = Unescape(b); size == 0 {
				return false
			}
			next = appendCharacter(buf[:0], r)
		}
		if !strings.HasPrefix(text, string(next)) {
			return false
		}
		b, text = b[size:], text[len(next):]
	}
	return true
}

// MayContainNested reports false if no character of text is written as an escape in JSON
// that a string of b holds, at any depth. Such an escape has its own backslash escaped.
// Like Contains, it neither parses nor allocates.
func MayContainNested(b []byte, text string) bool {
	for {
		i := bytes.IndexByte(b, '\\')
		if i < 0 {
			return false
		}
		r, size := Unescape(b[i:])
		b = b[i+max(size, 1):]
		if r != '\\' {
			continue
		}
		if size == len(`\u005c`) || strings.Contains(text, `\`) {
			return true // too rare to be worth telling apart
		}
		var escape [len(`\u0000`)]byte
		escape[0] = '\\'
		letters := bytes.TrimLeft(b, `\`)
		n := copy(escape[1:], letters)
		inner, innerSize := Unescape(escape[:1+n])
		switch {
		case innerSize == 0 && escape[1] == 'u' && bytes.IndexByte(escape[1:], '\\') >= 0: // its digits are escaped in turn
			return true
		case innerSize == 0:
		case strings.ContainsRune(text, inner), utf16.IsSurrogate(inner) && !isASCII(text):
			return true
		case len(letters) < len(b) && innerSize == len(escape) && strings.ContainsRune(`\ubfnrt/`, inner): // an escaped letter of an escape
			return true
		}
		b = letters
	}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
