// Package jsontext locates and splices the parts of a JSON text, and never
// rewrites a byte that it was not asked to.
//
// General JSON libraries lose what a repair tool has to keep: duplicate names,
// lone surrogates, invalid UTF-8, and the spelling of escapes and numbers.
package jsontext

import (
	"bytes"
	"fmt"
)

// maxDepth is how deep objects and arrays may nest. It bounds every recursion
// over a valid text.
const maxDepth = 10_000

// ErrTooDeep is returned for a text that nests deeper than maxDepth.
var ErrTooDeep = fmt.Errorf("JSON nested deeper than the limit of %d levels", maxDepth)

// Start returns the position of a text's value, after any byte order mark and spaces.
func Start(b []byte) int {
	return skipSpace(b, len(b)-len(bytes.TrimPrefix(b, []byte("\xef\xbb\xbf"))))
}

// StartsContainer reports whether b starts as an object or an array does.
func StartsContainer(b []byte) bool {
	i := Start(b)
	return i < len(b) && b[0] != 0 && (b[i] == '{' || b[i] == '[')
}

// StartsString reports whether b starts as a string does.
func StartsString(b []byte) bool {
	i := Start(b)
	return i < len(b) && b[i] == '"'
}

// StartsNested reports whether b starts as a container does that has a string or another
// container first, or ends there. Single quotes count, as Python prints a dict with them.
func StartsNested(b []byte) bool {
	if !StartsContainer(b) {
		return false
	}
	open := Start(b)
	i := skipSpace(b, open+1)
	return i == len(b) || b[i] == '"' || b[i] == '\'' || b[i] == '\\' || b[open] == '[' && (b[i] == '{' || b[i] == '[')
}

// MayStartContainer reports false if the inside of a string cannot decode to a container.
func MayStartContainer(spelled []byte) bool {
	i := Start(spelled)
	return i < len(spelled) && (spelled[i] == '{' || spelled[i] == '[' || spelled[i] == '\\')
}

// IsFinite reports whether a valid value is a number that is written in digits.
func IsFinite(value []byte) bool { return value[len(value)-1]-'0' < 10 }

// IsNumber reports whether a valid value that starts with c is a number, finite or not.
func IsNumber(c byte) bool { return c-'0' < 10 || c == '-' || c == 'N' || c == 'I' }

// Validate checks that b is one JSON value. Beyond the standard it accepts what real
// producers write: a byte order mark, control bytes inside strings, Python's NaN, Infinity
// and -Infinity, and NULs where spaces may stand, such as the terminator of a C string.
// Its errors give a position and quote nothing.
func Validate(b []byte) error {
	// In UTF-16 and UTF-32, and behind a registry's prefix, one of the first two bytes is zero.
	if i := bytes.IndexByte(b[:min(len(b), 2)], 0); i >= 0 && (i == 0 || b[0] != '"' || len(b)%2 == 0 && b[len(b)-1] == 0) {
		return fmt.Errorf("invalid JSON at byte %d", i)
	}
	v := validator{b: b, i: Start(b)}
	if v.value(0) {
		if v.i = skipSpace(b, v.i); v.i == len(b) {
			return nil
		}
	}
	switch {
	case v.tooDeep:
		return ErrTooDeep
	case v.i >= len(b):
		return fmt.Errorf("JSON cut short after %d bytes", len(b))
	}
	return fmt.Errorf("invalid JSON at byte %d", v.i)
}

// EndsObject reports whether b[at:] is the value of an outermost object's last
// member, from its first byte, and then that object's end.
func EndsObject(b []byte, at int) bool {
	v := validator{b: b, i: at}
	return skipSpace(b, at) == at && v.value(1) && v.token('}') && skipSpace(b, v.i) == len(b)
}

// Each method of a validator consumes what it names, or reports false with i at the fault.
type validator struct {
	b       []byte
	i       int
	tooDeep bool
}

func (v *validator) value(depth int) bool {
	if v.i = skipSpace(v.b, v.i); v.i == len(v.b) {
		return false
	}
	switch v.b[v.i] {
	case '"':
		return v.string()
	case '{':
		return v.container(depth, '}')
	case '[':
		return v.container(depth, ']')
	case 't':
		return v.word("true")
	case 'f':
		return v.word("false")
	case 'n':
		return v.word("null")
	case 'N':
		return v.word("NaN")
	}
	return v.number()
}

func (v *validator) container(depth int, closer byte) bool {
	if depth == maxDepth {
		v.tooDeep = true
		return false
	}
	v.i++
	if v.token(closer) {
		return true
	}
	for {
		if closer == '}' && (!v.string() || !v.token(':')) {
			return false
		}
		if !v.value(depth + 1) {
			return false
		}
		if !v.token(',') {
			return v.token(closer)
		}
	}
}

func (v *validator) string() bool {
	if !v.token('"') {
		return false
	}
	b, i := v.b, v.i
	for i < len(b) {
		switch b[i] {
		case '"':
			v.i = i + 1
			return true
		case '\\':
			_, size := Unescape(b[i:])
			if size == 0 {
				v.i = i
				return false
			}
			i += size
		default:
			i++
		}
	}
	v.i = i
	return false
}

func (v *validator) number() bool {
	v.take('-')
	if !v.take('0') && !v.digits() {
		return v.word("Infinity")
	}
	if v.take('.') && !v.digits() {
		return false
	}
	if v.take('e') || v.take('E') {
		if !v.take('+') {
			v.take('-')
		}
		return v.digits()
	}
	return true
}

func (v *validator) digits() bool {
	start := v.i
	for v.i < len(v.b) && v.b[v.i]-'0' < 10 {
		v.i++
	}
	return v.i > start
}

func (v *validator) word(w string) bool {
	for i := range len(w) {
		if !v.take(w[i]) {
			return false
		}
	}
	return true
}

func (v *validator) token(c byte) bool {
	v.i = skipSpace(v.b, v.i)
	return v.take(c)
}

func (v *validator) take(c byte) bool {
	if v.i < len(v.b) && v.b[v.i] == c {
		v.i++
		return true
	}
	return false
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && isSpace(b[i]) {
		i++
	}
	return i
}

func isSpace(c byte) bool {
	return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == 0)
}
