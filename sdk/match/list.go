package match

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	maxListBytes = 64 << 20
	maxListItems = 1_000_000

	byteOrderMark = "\ufeff"
	saveAsUTF8    = "save the list as UTF-8, one item a line"
)

// ParseList reads a list of one item a line, in UTF-8 or UTF-16, with any line
// ends. It skips blank lines, and drops spaces and invisible characters around an
// item. There are no comments.
//
// Where a line can be read in several ways, all are returned: with and without
// quotes around it, with and without invisible characters in it, and with accents
// composed and decomposed. The other readings follow the last line's item, so that
// the nth item is that of the nth line with text.
//
// What cannot be read with certainty is an error, as is a list with no item, over
// 1,000,000 of them, or over 64 MiB. Errors name the line and never quote it.
func ParseList(data []byte) ([]string, error) {
	lines, err := ParseLines(data)
	if err != nil {
		return nil, err
	}
	var items, others []string
	for _, all := range lines {
		items, others = append(items, all[0]), append(others, all[1:]...)
	}
	return appendNew(items, others), nil
}

// ParseLines is [ParseList] with the readings of each line kept together.
func ParseLines(data []byte) (items [][]string, err error) {
	if len(data) > maxListBytes {
		return nil, fmt.Errorf("the list is over %d MiB; split it over several runs", maxListBytes>>20)
	}
	text, err := decodeList(data)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range strings.SplitSeq(lineEnds.Replace(text), "\n") {
		number++
		// The second prefix is a byte order mark that was once taken for Latin-1.
		item := strings.TrimFunc(strings.TrimPrefix(line, "\u00ef\u00bb\u00bf"), isPadding)
		if item == "" {
			continue
		}
		if fault := lineFault(item); fault != "" {
			return nil, fmt.Errorf("line %d %s", number, fault)
		}
		all := readings(item)
		if items = append(items, all); len(items) > maxListItems {
			return nil, fmt.Errorf("the list has over %d items; split it over several runs", maxListItems)
		}
		if slices.Contains(all, "") {
			return nil, fmt.Errorf("line %d holds only quotes; put the item between them, or remove the line", number)
		}
		if slices.ContainsFunc(all, func(s string) bool { return lineFault(s) != "" }) {
			return nil, fmt.Errorf("line %d is in quotes and holds an escape such as \\n; remove the quotes, "+
				"and if that is a line break, give each part its own line", number)
		}
	}
	if len(items) == 0 {
		return nil, errors.New("the list is empty; give one item a line")
	}
	return items, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func isPadding(r rune) bool { return unicode.IsSpace(r) || isInvisible(r) }

func isInvisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func lineFault(item string) string {
	switch {
	case !utf8.ValidString(item):
		return "is not UTF-8, and its characters depend on the code page, such as Latin-1; " + saveAsUTF8
	case strings.ContainsRune(item, utf8.RuneError):
		return "holds U+FFFD, the trace of a character lost in a conversion; write the line again"
	case strings.Contains(item, byteOrderMark):
		return "has a byte order mark inside it, as when two files are joined; put a line break there, or remove the mark"
	case strings.ContainsFunc(item, func(r rune) bool { return unicode.IsControl(r) && r != '\t' || r == '\u2028' || r == '\u2029' }):
		return "holds a control character, as when files of two encodings are joined; " + saveAsUTF8
	}
	return ""
}

// readings returns item and what else it may stand for. Each is its own reading or
// leads to no new one, so that a parsed list can be joined and parsed again.
func readings(item string) []string {
	all := []string{item}
	add := func(s string) {
		if s = strings.TrimFunc(s, isPadding); !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	const maxReadings = 64 // only a line of nothing but quotes comes near
	for i := 0; i < min(len(all), maxReadings); i++ {
		s := all[i]
		if inner, ok := unquote(s); ok {
			add(inner)
			var unescaped string
			if json.Unmarshal([]byte(`"`+inner+`"`), &unescaped) == nil {
				add(unescaped)
			}
		}
		if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
			add(strings.Map(visible, s))
			add(norm.NFC.String(s))
			add(norm.NFD.String(s))
		}
	}
	return all
}

func visible(r rune) rune {
	switch {
	case isInvisible(r):
		return -1
	case unicode.Is(unicode.Zs, r):
		return ' '
	}
	return r
}

const quotes = "\"'`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"

// unquote takes off quotes, and the comma that follows them in a copied array.
func unquote(s string) (inner string, ok bool) {
	s = strings.TrimRight(s, ",; ")
	first, open := utf8.DecodeRuneInString(s)
	last, end := utf8.DecodeLastRuneInString(s)
	if open+end > len(s) || !strings.ContainsRune(quotes, first) || !strings.ContainsRune(quotes, last) {
		return "", false
	}
	return s[open : len(s)-end], true
}

func appendNew(items, others []string) []string {
	if len(others) == 0 {
		return items
	}
	seen := make(map[string]bool, len(items))
	for _, s := range items {
		seen[s] = true
	}
	for _, s := range others {
		if !seen[s] {
			items, seen[s] = append(items, s), true
		}
	}
	return items
}

// decodeList converts UTF-16, which is known by its mark or by its zero bytes.
func decodeList(data []byte) (string, error) {
	var zeros [2]int
	for i, c := range data {
		if c == 0 {
			zeros[i%2]++
		}
	}
	var order binary.ByteOrder = binary.LittleEndian
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	case !has(data[:min(len(data), 64)], 0):
		return string(data), nil
	case zeros[0] > zeros[1]:
		order = binary.BigEndian
	}
	units := make([]uint16, 0, len(data)/2)
	line, suspects := 1, 0
	for ; len(data) >= 2; data = data[2:] {
		u := order.Uint16(data)
		// Bytes of another encoding, or of the other byte order, read as East Asian
		// text: two bytes of text, or one that is followed by a zero.
		foreign := isTextByte(byte(u>>8)) && (isTextByte(byte(u)) || byte(u) == 0) && !utf16.IsSurrogate(rune(u)) && u != 0xfeff
		if foreign && !isPadding(rune(u)) && !strings.ContainsRune(quotes, rune(u)) {
			suspects++
		} else {
			suspects = 0
		}
		if suspects > 1 || u == 0xfffe || u>>8 == '\n' || u>>8 == '\r' {
			return "", fmt.Errorf("line %d may not be UTF-16 like the rest, as when two files are joined; %s", line, saveAsUTF8)
		}
		if u == '\r' || u == '\n' && (len(units) == 0 || units[len(units)-1] != '\r') {
			line++
		}
		units = append(units, u)
	}
	if len(data) > 0 {
		return "", fmt.Errorf("line %d ends in half a UTF-16 character; %s", line, saveAsUTF8)
	}
	return string(utf16.Decode(units)), nil
}

func isTextByte(c byte) bool { return c >= ' ' || c == '\n' || c == '\r' || c == '\t' }
