package host

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
)

// Each of these also finds escaped backslashes, which must not start an escape.
var (
	surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
	// needlessEscape is such as \d, of which Java keeps only the letter.
	needlessEscape = regexp.MustCompile(`\\\\|\\[0-9A-Za-eg-mo-qsv-z]`)
)

// looseContinuation has stray spaces behind the backslash that follows some of a value.
var looseContinuation = regexp.MustCompile(`([^=:\s\\][ \t]*\\)[ \t]+(\n[ \t]+\S)`)

func replaceEscapes(pattern *regexp.Regexp, text string, with func(string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		return with(escape)
	})
}

// parseProperties reads decoded text as Java does.
func parseProperties(text []byte) (map[string]string, error) {
	// The library reads each half of a pair alone.
	joined := replaceEscapes(surrogatePair, string(text), func(pair string) string {
		high, _ := strconv.ParseUint(pair[2:6], 16, 16) // the pattern admits only hex
		low, _ := strconv.ParseUint(pair[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(looseContinuation.ReplaceAllString(joined, "$1$2") + "\n"))
	if err != nil {
		return nil, fmt.Errorf(`%w; in a properties file, write a backslash as \\`, err)
	}
	return loaded.Map(), nil
}

// parseChainProperties refuses a pattern or a step's setting that would lose a
// backslash: \d{16} would be d{16}, and a run would find nothing. Other keys, and
// a connector's own file, are as Java has always read them.
func parseChainProperties(text []byte) (map[string]string, error) {
	values, err := parseProperties(text)
	if _, connector := values["connector.class"]; err != nil || connector {
		return values, err
	}
	kept, err := parseProperties([]byte(replaceEscapes(needlessEscape, string(text), func(escape string) string { return `\` + escape })))
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(kept)) {
		name := canonicalKey(key)
		exact := name == "topics.regex" || strings.HasPrefix(name, "transforms.") || strings.HasPrefix(name, "predicates.")
		if value, ok := values[key]; ok && exact && value != kept[key] {
			return nil, fmt.Errorf(`the value of %q has a single backslash, which a properties file drops; write it as \\`, key)
		}
	}
	return values, nil
}
