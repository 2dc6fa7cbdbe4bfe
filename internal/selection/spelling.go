package selection

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	decimal       = regexp.MustCompile(`^([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,9}))?$`)
	uuid          = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	groupedDigits = regexp.MustCompile(`^\d{1,3}([,.' ]\d{3})+$`)
)

// canonicalNumber spells equal numbers alike, without rounding. It reports
// whether the text is a number.
func canonicalNumber(text string) (string, bool) {
	var sign string
	var exponent int
	digits := text
	if !isDigits(text) {
		m := decimal.FindStringSubmatch(text)
		if m == nil {
			return "", false
		}
		whole, fraction := m[2], m[3]
		sign = strings.Trim(m[1], "+")
		digits = whole + fraction
		exponent, _ = strconv.Atoi(m[4]) // 0 if there is none
		exponent -= len(fraction)
	}
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0", digits != ""
	}
	exponent += len(digits) - len(significant)
	return sign + strings.TrimLeft(significant, "0") + "e" + strconv.Itoa(exponent), true
}

// trimSlips takes off the spaces and quotes around a text, and the second = of path==value.
func trimSlips(text string) string {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return r == '=' || isSlip(r) })
	return strings.TrimRightFunc(text, isSlip)
}

// isSlip also knows the curly quotes and the invisible characters that come with text from a chat or a document.
func isSlip(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '"' || r == '\'' || r == '`' || unicode.IsSpace(r)
	}
	return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Cf)
}

// plainSpelling undoes what people, spreadsheets and databases do to a value: it trims
// slips, takes the separators out of grouped digits, and lowers letters.
func plainSpelling(text string) string {
	text = trimSlips(text)
	if text == "" || text[0] > '9' || isDigits(text) || !groupedDigits.MatchString(text) {
		return strings.ToLower(text)
	}
	return strings.Map(func(r rune) rune {
		if r < '0' {
			return -1
		}
		return r
	}, text)
}

// uuidDigits takes the hyphens out of a UUID, and leaves any other text as it is.
func uuidDigits(text string) string {
	const size = 36
	if len(text) != size || !uuid.MatchString(text) {
		return text
	}
	return strings.ReplaceAll(text, "-", "")
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
