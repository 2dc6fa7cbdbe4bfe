package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// nullChar is the Java transform's name for NUL, which Connect would trim away.
const nullChar = "NULL_CHAR"

// target is the character to replace. The zero value, as an empty setting, is NUL.
type target rune

func (t *target) UnmarshalText(text []byte) error {
	if len(text) == 0 || strings.EqualFold(string(text), nullChar) {
		*t = 0
		return nil
	}
	decoded, err := unescape(string(text))
	if err != nil {
		return err
	}
	r, size := utf8.DecodeRuneInString(decoded)
	if size != len(decoded) {
		return errors.New(`needs one character: itself, \uXXXX or NULL_CHAR`)
	}
	*t = target(r)
	return nil
}

func (t target) MarshalText() ([]byte, error) {
	if t == 0 {
		return []byte(nullChar), nil
	}
	return replacement(rune(t)).MarshalText()
}

// replacement is text in which \uXXXX writes what the host would trim, such as a space.
type replacement string

func (r *replacement) UnmarshalText(text []byte) error {
	decoded, err := unescape(string(text))
	*r = replacement(decoded)
	return err
}

func (r replacement) MarshalText() ([]byte, error) {
	var text []byte
	for _, c := range r {
		if c == ' ' || c == '\\' || !unicode.IsPrint(c) {
			text = append(text, escape(c)...)
		} else {
			text = utf8.AppendRune(text, c)
		}
	}
	return text, nil
}

// escape returns \uxxxx, or two of them for a character beyond U+FFFF.
func escape(r rune) string {
	var text string
	for _, unit := range utf16.AppendRune(nil, r) {
		text += fmt.Sprintf(`\u%04x`, unit)
	}
	return text
}

var escapePattern = regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}`)

func unescape(text string) (decoded string, err error) {
	if !utf8.ValidString(text) {
		return "", errors.New(`is not valid UTF-8; write the character as \uXXXX`)
	}
	decoded = escapePattern.ReplaceAllStringFunc(text, func(match string) string {
		r := codeUnit(match)
		if len(match) > escapeSize {
			r = utf16.DecodeRune(r, codeUnit(match[escapeSize:]))
		}
		if utf16.IsSurrogate(r) {
			err = errors.New("holds half a surrogate pair; write both halves")
		}
		return string(r)
	})
	return decoded, err
}

func codeUnit(escape string) rune {
	n, _ := strconv.ParseUint(escape[2:escapeSize], 16, 16) // the pattern let only digits through
	return rune(n)
}
