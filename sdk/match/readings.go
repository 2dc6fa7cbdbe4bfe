package match

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// readings returns item and what else it may stand for.
func readings(item string) []string {
	all := []string{item}
	add := func(s string) {
		if s = trim(s); !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	const maxReadings = 32 // only a line of nothing but quotes comes near
	for i := 0; i < min(len(all), maxReadings); i++ {
		s := all[i]
		if inner, ok := unquote(s); ok {
			add(inner)
			add(strings.ReplaceAll(inner, `""`, `"`)) // as CSV has it
			var unescaped string
			if json.Unmarshal([]byte(`"`+inner+`"`), &unescaped) == nil {
				add(unescaped)
			}
		}
		if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
			add(strings.Map(visible, s))
			add(norm.NFC.String(s))
			add(norm.NFD.String(s))
			// UTF-8 that a tool took for Windows-1252, as Windows PowerShell does.
			if raw, err := charmap.Windows1252.NewEncoder().String(s); err == nil && lineFault(raw) == "" && trim(raw) != "" {
				add(raw)
			}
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

// unquote takes off quotes, the comma that follows them in a copied array, and
// the = by which a spreadsheet keeps digits as text.
func unquote(s string) (inner string, ok bool) {
	s = strings.TrimPrefix(strings.Trim(s, ",; "), "=")
	first, open := utf8.DecodeRuneInString(s)
	last, end := utf8.DecodeLastRuneInString(s)
	if open+end > len(s) || !strings.ContainsRune(quotes, first) || !strings.ContainsRune(quotes, last) {
		return "", false
	}
	return s[open : len(s)-end], true
}

// withoutRemains returns an unquoted item without what a spreadsheet or a hasty
// copy leaves at its ends: the separators of empty cells, half of a pair of quotes,
// a bullet, and the frame of a table that a database printed.
func withoutRemains(item string) string {
	if _, quoted := unquote(item); quoted {
		return item
	}
	for _, bullet := range []string{"- ", "* ", "• ", "•\t", "| "} {
		item = strings.TrimPrefix(item, bullet)
	}
	return strings.TrimFunc(strings.TrimSuffix(item, " |"), func(r rune) bool {
		return r == ',' || r == ';' || isPadding(r) || strings.ContainsRune(quotes, r)
	})
}
