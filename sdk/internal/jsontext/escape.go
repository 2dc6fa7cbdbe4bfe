package jsontext

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	shortLetters    = `"\/bfnrt`
	shortCharacters = "\"\\/\b\f\n\r\t"
	hexDigits       = "0123456789abcdef"
)

// Decode returns the text of a valid string's inside, which it may share. Nothing
// is lost: invalid UTF-8 stays, and a lone surrogate becomes the three bytes that
// UTF-8 would give it (WTF-8).
func Decode(spelled []byte) []byte {
	if bytes.IndexByte(spelled, '\\') < 0 {
		return spelled
	}
	return AppendDecoded(make([]byte, 0, len(spelled)), spelled)
}

// AppendDecoded appends what [Decode] returns.
func AppendDecoded(text, spelled []byte) []byte {
	for i := bytes.IndexByte(spelled, '\\'); i >= 0; i = bytes.IndexByte(spelled, '\\') {
		r, size := Unescape(spelled[i:])
		if size == 0 { // a plugin has overwritten half of an escape
			r = '\\'
			size = 1
		}
		text = appendCharacter(append(text, spelled[:i]...), r)
		spelled = spelled[i+size:]
	}
	return append(text, spelled...)
}

// AppendEncoded appends text as the inside of a string. It undoes Decode.
func AppendEncoded(dst []byte, text string) []byte {
	for text != "" {
		plain := 0
		for plain < len(text) && text[plain]-' ' < utf8.RuneSelf-' ' && text[plain] != '"' && text[plain] != '\\' {
			plain++
		}
		if plain > 0 {
			dst = append(dst, text[:plain]...)
			text = text[plain:]
			continue
		}
		r, size := character(text)
		switch short := strings.IndexRune(shortCharacters, r); {
		case short >= 0 && r != '/':
			dst = append(dst, '\\', shortLetters[short])
		case r != notCharacter && r < ' ', utf16.IsSurrogate(r):
			dst = append(dst, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// Unescape reads the escape that b starts with; a surrogate pair counts as one.
// The size is zero if the escape is invalid.
func Unescape(b []byte) (r rune, size int) {
	if len(b) >= 2 && b[1] != 'u' {
		if i := strings.IndexByte(shortLetters, b[1]); i >= 0 {
			return rune(shortCharacters[i]), 2
		}
	}
	if r = codeUnit(b); r < 0 {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, codeUnit(b[6:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

// codeUnit reads a \uXXXX, and is negative for anything else.
func codeUnit(b []byte) rune {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	return hexValue(b[2])<<12 | hexValue(b[3])<<8 | hexValue(b[4])<<4 | hexValue(b[5])
}

func hexValue(c byte) rune {
	if c-'0' < 10 {
		return rune(c - '0')
	}
	if c |= 'a' - 'A'; c-'a' < 6 {
		return rune(c-'a') + 10
	}
	return -1
}

// notCharacter stands for a byte that is not part of any character.
const notCharacter rune = -1

// character reads the first character of a decoded text, a lone surrogate too.
func character[T string | []byte](text T) (r rune, size int) {
	if text[0] < utf8.RuneSelf {
		return rune(text[0]), 1
	}
	if len(text) >= 3 && text[0] == 0xed && text[1]&0xe0 == 0xa0 && text[2]&0xc0 == 0x80 {
		return 0xd000 | rune(text[1]&0x3f)<<6 | rune(text[2]&0x3f), 3
	}
	if r, size = utf8.DecodeRuneInString(string(text[:min(len(text), utf8.UTFMax)])); size == 1 {
		return notCharacter, 1
	}
	return r, size
}

func appendCharacter(dst []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(dst, 0xed, 0x80|byte(r>>6&0x3f), 0x80|byte(r&0x3f))
	}
	return utf8.AppendRune(dst, r)
}

func characterSize(r rune) int {
	if utf16.IsSurrogate(r) {
		return 3
	}
	return utf8.RuneLen(r)
}
