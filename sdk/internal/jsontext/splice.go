package jsontext

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Edit replaces the bytes from Start to End of a string's decoded text.
type Edit struct {
	Start, End int
	With       string
}

var errSplit = errors.New("a replaced range starts or ends inside a character")

// Splice appends a string's inside with the edits applied. They are in order, in
// range, and do not overlap. What lies outside them is copied as it is spelled.
func Splice(dst, spelled []byte, edits []Edit) ([]byte, error) {
	done := 0
	for _, e := range edits {
		kept, ok := spelledSize(spelled, e.Start-done)
		if !ok {
			return nil, errSplit
		}
		dst, spelled = append(dst, spelled[:kept]...), spelled[kept:]
		cut, ok := spelledSize(spelled, e.End-e.Start)
		if !ok {
			return nil, errSplit
		}
		dst, spelled = appendLike(dst, e.With, spelled[:cut]), spelled[cut:]
		done = e.End
	}
	return append(dst, spelled...), nil
}

// spelledSize returns how many bytes spell the first n of the decoded text.
func spelledSize(spelled []byte, n int) (size int, ok bool) {
	for n > 0 {
		plain := bytes.IndexByte(spelled[size:size+n], '\\')
		if plain < 0 {
			return size + n, true
		}
		r, escape := Unescape(spelled[size+plain:])
		size += plain + escape
		n -= plain + characterSize(r)
	}
	return size, n == 0
}

// appendLike encodes text, and spells the nth occurrence of each character as the
// nth was spelled in old. So characters between two changes keep their bytes
// without a diff, which would not take linear time.
func appendLike(dst []byte, text string, old []byte) []byte {
	unusual := func(c byte) bool { return c == '\\' || c < ' ' || c == 0xed }
	if text == "" || !slices.ContainsFunc(old, unusual) {
		return AppendEncoded(dst, text)
	}
	// Replacing one escape by other characters is common, and needs no table.
	if r, size := spelledCharacter(old); size == len(old) && utf8.ValidRune(r) && !strings.ContainsRune(text, r) {
		return AppendEncoded(dst, text)
	}
	positions := map[rune][]int{}
	for i := 0; i < len(old); {
		r, size := spelledCharacter(old[i:])
		if r != notCharacter {
			positions[r] = append(positions[r], i)
		}
		i += size
	}
	for text != "" {
		r, size := character(text)
		if at := positions[r]; len(at) == 0 {
			dst = AppendEncoded(dst, text[:size])
		} else {
			_, n := spelledCharacter(old[at[0]:])
			dst = append(dst, old[at[0]:at[0]+n]...)
			if len(at) > 1 { // the last spelling serves any further occurrences
				positions[r] = at[1:]
			}
		}
		text = text[size:]
	}
	return dst
}

func spelledCharacter(b []byte) (r rune, size int) {
	if b[0] == '\\' {
		return Unescape(b)
	}
	return character(b)
}

// Locator finds where the bytes of a string's decoded text are spelled.
type Locator struct {
	Spelled []byte

	decodedAt, spelledAt int
}

// Find takes the position of a character. Calls go from left to right, and never read what lies before the last result.
func (l *Locator) Find(position int) int {
	size, _ := spelledSize(l.Spelled[l.spelledAt:], position-l.decodedAt)
	l.decodedAt = position
	l.spelledAt += size
	return l.spelledAt
}

// WithoutStrayNULs returns a copy of a valid text without the NULs outside its strings, or nil if it has none.
// The text starts at from, and the bytes before it are kept.
func WithoutStrayNULs(b []byte, from int) []byte {
	if bytes.IndexByte(b[from:], 0) < 0 {
		return nil
	}
	out := append(make([]byte, 0, len(b)), b[:from]...)
	for c := (Cursor{Text: b, Pos: from}); c.Pos < len(b); {
		switch c.Peek() {
		case '"':
			out = append(out, c.Skip()...)
		case 0:
			c.Pos++
		default:
			out = append(out, c.Peek())
			c.Pos++
		}
	}
	if len(out) == len(b) {
		return nil
	}
	return out
}
