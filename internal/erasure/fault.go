package erasure

// Noticing a line of the list that is not the id as records have it. A scan for it would call the logs clean.

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// formattedNumber is how a spreadsheet shows a number, as in 12345.00 or 1,234,567. Four groups with points may be an IP address.
var formattedNumber = regexp.MustCompile(`^-?(\d+|\d{1,3}((,\d{3})+|(['\x{2019}\x{a0}\x{202f}]\d{3})+|\.\d{3}))[.,]\d+$|^-?\d{1,3}(['\x{2019}\x{a0}\x{202f}]\d{3})+$`)

var (
	// cellError is what a spreadsheet shows for a formula that failed, as in #N/A, #REF! and #DIV/0!.
	cellError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)
	// comment passes over a number such as that of "Order #12".
	comment = regexp.MustCompile(`\s(#\D|//)`)
	address = regexp.MustCompile(`\w@\w`)
)

// idFault takes an id and the line that it was read from. It returns words that continue "the id", or nothing.
func idFault(id, line string) string {
	const orQuote = " or, if the line is meant as it stands, put it in quotes"
	switch {
	case len(id) > maxID:
		return fmt.Sprintf("has over %d bytes; is it the right file or column?", maxID)
	case !strings.ContainsFunc(id, isWordRune):
		return "has no letter and no digit; if it stands for an empty cell, remove it"
	case !strings.ContainsFunc(id, unicode.IsLetter) && !isNumber(id) && formattedNumber.MatchString(id):
		return "is a number with a fraction or with its digits in groups, which no record would match; export the column as text, or as plain digits"
	case id[0] == '#' && cellError.MatchString(id):
		return "is a spreadsheet's error, such as #N/A; put the id in that cell, or remove the row"
	case strings.ContainsAny(id, "#/") && comment.MatchString(id) && !isQuoted(line):
		return "seems to have a comment behind it, which no record would match; leave only the id on the line" + orQuote
	case isFullWidthASCII(id) && !isQuoted(line):
		return "has full-width digits or letters, which do not match ordinary ones; type it again" + orQuote
	case isWrappedAddress(id):
		return "has a name, a second address or other text beside an address, which no record would match; give each bare address a row of its own"
	}
	return ""
}

func isQuoted(line string) bool {
	line = strings.TrimRight(line, ",; ")
	return (line[0] == '"' || line[0] == '\'') && line[0] == line[len(line)-1]
}

// isFullWidthASCII reports whether an id would be ASCII but for the wide forms that East Asian keyboards type.
func isFullWidthASCII(id string) bool {
	wide := false
	for _, r := range id {
		if r < utf8.RuneSelf {
			continue
		}
		if r < '\uff01' || r > '\uff5e' {
			return false
		}
		wide = true
	}
	return wide
}

func isWrappedAddress(id string) bool {
	return strings.Contains(id, "@") && (strings.ContainsAny(id, " \t,;<>") || strings.HasPrefix(id, "mailto:")) && address.MatchString(id)
}
