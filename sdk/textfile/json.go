package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckJSON returns nil if text is one JSON value. Otherwise the error gives the
// line and column of the first mistake, and names it if it is a usual one.
// firstLine is the number of text's first line in its file.
func CheckJSON(text []byte, firstLine int) error {
	if json.Valid(text) {
		return nil
	}
	at, cause := 0, "this is not valid JSON"
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
		at, cause = diagnose(text, syntax)
	}
	lineStart := bytes.LastIndexByte(text[:at], '\n') + 1
	return fmt.Errorf("line %d, column %d: %s", firstLine+bytes.Count(text[:at], []byte("\n")), utf8.RuneCount(text[lineStart:at])+1, cause)
}

const (
	spaces     = " \t\r\n"
	wrongQuote = `replace this quote with a plain "`
)

// closingQuote is a curly quote where a string would end. The parser takes it
// for a part of the string, and stumbles only further on.
var closingQuote = regexp.MustCompile(`[“”]\s*([,:}\]]|$)`)

func diagnose(text []byte, syntax *json.SyntaxError) (at int, cause string) {
	says := func(words string) bool { return strings.Contains(syntax.Error(), words) }
	at = max(0, int(syntax.Offset)-1)
	if says("unexpected end") {
		at = len(bytes.TrimRight(text, spaces))
	}
	r, _ := utf8.DecodeRune(text[at:])
	before := bytes.TrimRight(text[:at], spaces)
	// The string that the mistake lies in, or that ended just before it.
	open := bytes.LastIndexByte(bytes.TrimSuffix(text[:at], []byte(`"`)), '"') + 1
	curly := closingQuote.FindIndex(text[open:at])
	switch {
	case strings.ContainsRune("}]", r) && bytes.HasSuffix(before, []byte(",")):
		return len(before) - 1, "remove this trailing comma"
	case says("escape"):
		return at, `in JSON, write a backslash as \\`
	case r == ',' && says("after top-level value"):
		return at, "remove this trailing comma"
	case curly != nil:
		return open + curly[0], wrongQuote
	case says("unexpected end"):
		return at, "the JSON ends early; is a closing brace or quote missing?"
	case says("max depth"):
		return at, "it nests deeper than the limit of 10000 levels"
	case says("in string literal"):
		return at, `a string is still open here; close it with a plain "`
	case strings.ContainsRune("“”„‘’«»'", r):
		return at, wrongQuote
	case unicode.Is(unicode.Zs, r) && r != ' ':
		return at, "replace this no-break space with a plain one"
	case unicode.Is(unicode.Cf, r):
		return at, "remove the invisible character here"
	case r == '/' || r == '#':
		return at, "JSON allows no comments; remove this one"
	case says("after top-level value"):
		return at, "there must be just one JSON object; remove what follows it"
	}
	return at, "this is not valid JSON; is a comma, a colon or a quote missing?"
}
