package explain

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
)

// Text makes text from outside safe to print on one line: control characters,
// direction marks and invalid UTF-8 become Go escapes, and the rest stays.
func Text(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case strconv.IsGraphic(r):
			out.WriteString(s[:size])
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		s = s[size:]
	}
	return out.String()
}

// Command returns a command line that a shell reads back as exactly these words.
func Command(words ...string) string {
	return shellescape.QuoteCommand(words)
}

// Some lists the first few items, and counts the rest.
func Some[T any](items []T) string {
	const shown = 5
	var words []string
	for _, item := range items[:min(len(items), shown)] {
		words = append(words, fmt.Sprint(item))
	}
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), len(items)-shown)
	}
	return strings.Join(words, ", ")
}
