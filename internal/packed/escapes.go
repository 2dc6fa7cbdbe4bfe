package packed

// Reading characters that JSON and URLs have escaped, in any order and any number of times.

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

// nextChar reads a character that may be escaped. An escape that it does not know gives a backslash.
func nextChar(text []byte) (c byte, size int) { return nextCharWithin(text, maxEscapedDigits) }

// maxEscapedDigits is how many times over the digits of an escape may themselves be escaped. It bounds the time for one character.
const maxEscapedDigits = 3

// escapeDigits reads so many hex digits, which an outer JSON string may have escaped like any character. Without them, size is 0.
func escapeDigits(text []byte, count, depth int) (value, size int) {
	for range count {
		if size == len(text) {
			return 0, 0
		}
		c, n := text[size], 1
		if c == '\\' && depth > 0 {
			c, n = nextCharWithin(text[size:], depth-1)
		}
		if nibbles[c] == notDigit {
			return 0, 0
		}
		value = value<<4 | int(nibbles[c])
		size += n
	}
	return value, size
}

func nextCharWithin(text []byte, depth int) (c byte, size int) {
	afterBackslash := false
	for size < len(text) {
		start := size
		c = text[size]
		size++
		if afterBackslash && c == 'u' {
			if value, n := escapeDigits(text[size:], 4, depth); n > 0 && value <= 0xff {
				c = byte(value)
				size += n
				afterBackslash = false
			}
		}
		for c == '%' {
			value, n := escapeDigits(text[size:], 2, depth)
			if n == 0 {
				break
			}
			c = byte(value)
			size += n
		}
		if c == '\\' {
			afterBackslash = true
			continue
		}
		if !afterBackslash {
			return c, size
		}
		if i := strings.IndexByte(`/"nrt`, c); i >= 0 {
			return "/\"\n\r\t"[i], size
		}
		return '\\', start
	}
	return '\\', size
}

var escapedDigit = regexp.MustCompile(`\\+u00(3[0-9]|[46][1-6])`)

// percentDepth returns how many times the spelling of one character was percent-encoded.
func percentDepth(escape []byte) int {
	for i := 0; i < maxEscapedDigits && bytes.Contains(escape, []byte("u00")); i++ {
		escape = escapedDigit.ReplaceAllFunc(escape, func(digit []byte) []byte { return []byte{hexPair(digit[len(digit)-2:])} })
	}
	escape = bytes.ReplaceAll(escape, []byte("u0025"), []byte("%"))
	deepest := 0
	for _, part := range bytes.Split(escape, []byte("%"))[1:] {
		depth := 1
		for len(part) >= 4 && bytes.HasPrefix(part, []byte("25")) {
			part = part[2:]
			depth++
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

func percentEncoded(c byte, depth int) []byte {
	return fmt.Appendf(nil, "%%%s%02X", strings.Repeat("25", depth-1), c)
}

// percentEncodedFormat returns the format of compressed bytes that are percent-encoded somewhere in data, or nil.
func percentEncodedFormat(data []byte) *format {
	for at := 0; ; {
		skipped := bytes.IndexByte(data[at:], '%')
		if skipped < 0 {
			return nil
		}
		at += skipped
		c, size := nextChar(data[at:])
		start := at
		// An encoder leaves the first byte of zlib as it is, and some leave that of zstd.
		unescapedFirst := at > 0 && (data[at-1] == 'x' && strings.IndexByte(zlibLevels, c) >= 0 || data[at-1] == zstdMagic[0] && c == zstdMagic[1])
		if unescapedFirst {
			start--
		}
		if unescapedFirst || startsMagic[c] {
			if f := percentFormatAtStart(data[start:], data[at:at+size]); f != nil {
				return f
			}
		}
		at += size
	}
}

// percentFormatAtStart takes the depth of the encoding from one of the text's escapes.
func percentFormatAtStart(text, escape []byte) *format {
	const headSize, zlibSample, zlibLimit = 10, 512, 4096
	// The escape is a percent sign, "25" for each further encoding, and two digits.
	prefix := escape[:max(1, len(escape)-2)]
	head := percentDecoded(text, prefix, headSize)
	f := formatAtStart(head)
	if f == zlibFormat {
		sample := percentDecoded(text, prefix, zlibSample)
		if partial, err := f.read(sample, zlibLimit); err == nil || f.isMeant(sample, partial, true) {
			return f
		}
	} else if f != nil && f.isMeant(head, content{}, true) {
		return f
	}
	return nil
}

// percentDecoded returns the first bytes of text, up to limit. Its escapes begin with prefix.
func percentDecoded(text, prefix []byte, limit int) []byte {
	decoded := make([]byte, 0, limit)
	for len(text) > 0 && len(decoded) < limit {
		c, size := text[0], 1
		if bytes.HasPrefix(text, prefix) && startsHexPair(text[len(prefix):]) {
			c = hexPair(text[len(prefix):])
			size = len(prefix) + 2
		} else {
			if c == '%' || c == '\\' {
				c, size = nextChar(text)
			}
			if c == '+' {
				c = ' '
			}
		}
		decoded = append(decoded, c)
		text = text[size:]
	}
	return decoded
}
