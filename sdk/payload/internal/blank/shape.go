// Package blank makes the values that stand in for erased ones. A blank depends
// on the old value's type, shape and length, and on nothing else of it. The blank
// of a blank is itself, so that a second run finds nothing to change.
package blank

import (
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"github.com/kmend/kmend/sdk/internal/jsontext"
)

const (
	nilUUID = "00000000-0000-0000-0000-000000000000"
	epoch   = "1970-01-01"

	maxLocalPart = 64 // of an e-mail address

	clock = `\d\d:\d\d(:\d\d([.,]\d+)?)?`
	zone  = `([Zz]| ?[+-]\d\d(:?\d\d)?(:\d\d)?| UTC| GMT)?`
)

// whole returns a test for a pattern, which is compiled on first use, as most plugins never erase.
func whole(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
	return func(text string) bool { return compiled().MatchString(text) }
}

var (
	isTimestamp   = whole(`\d{4}-\d\d-\d\d([Tt ]` + clock + `)?` + zone)
	isZoned       = whole(`\d{4}-\d\d-\d\dT` + clock + zone + `\[[\w/+:-]{3,}\]`)
	isYearFirst   = whole(`\d{4}[/.]\d\d[/.]\d\d([T ]` + clock + zone + `)?`)
	isYearLast    = whole(`\d\d[/.-]\d\d[/.-]\d{4}([T ]` + clock + zone + `)?`)
	isMailDate    = whole(`[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} ` + clock + zone)
	isTime        = whole(clock + zone)
	isInterval    = whole(`P(-?\d+[YMWD])+(T(-?\d+(\.\d+)?[HMS])+)?|PT(-?\d+(\.\d+)?[HMS])+`)
	isMAC         = whole(`[[:xdigit:]]{2}([:-][[:xdigit:]]{2}){5,7}`)
	hasNumberForm = whole(`[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?`)
	isURL         = whole(`[a-z][a-z0-9+]{1,15}://\S+|(mailto|urn|tel):\S+`)
)

// Stars returns n of them.
func Stars(n int) string { return repeated(manyStars, n) }

// Most blanks are parts of these, and so need no memory of their own.
var (
	manyStars   = strings.Repeat("*", 1024)
	manyExes    = strings.Repeat("x", 64)
	manyZeros   = strings.Repeat("0", 64)
	longAddress = exes(maxLocalPart) + "@" + nowhere
)

// repeated returns n of the byte that many is made of.
func repeated(many string, n int) string {
	if n <= len(many) {
		return many[:n]
	}
	return strings.Repeat(many[:1], n)
}

// Shape returns the blank of a text that has a shape which readers may parse,
// such as a time or an address. It is never longer than the text.
func Shape(text string) (blank string, ok bool) {
	if text == "" {
		return "", false
	}
	if blank, ok := timeShape(text); ok {
		return blank, true
	}
	if blank, ok := addressShape(text); ok {
		return blank, true
	}
	switch {
	case isUUID(text):
		return nilUUID, true
	case len(text) >= 4 && strings.Trim(text, "A") == "": // the blank of base64, which would also pass for hex
		return text, true
	case isHex(text) && (len(text) >= 6 || strings.ContainsAny(text, "0123456789")):
		prefix := text[:strings.LastIndexAny(text, "xX#")+1]
		return prefix + repeated(manyZeros, len(text)-len(prefix)), true
	case isNumber(text):
		return zeroNumber(text), true
	case looksLikeBase64(text):
		return zeroBase64(text), true
	case mayStartJSON.has(text[0]) && jsontext.StartsContainer([]byte(text)) && jsontext.Validate([]byte(text)) == nil:
		trimmed := text[jsontext.Start([]byte(text)):]
		if trimmed[0] == '{' {
			return "{}" + strings.Repeat(" ", len(text)-2), true
		}
		return "[]" + strings.Repeat(" ", len(text)-2), true
	}
	return "", false
}

// zeroNumber keeps a fraction's point and a leading plus, which a telephone number needs.
func zeroNumber(text string) string {
	blank := []byte(strings.Repeat("0", len(text)))
	if text[0] == '+' {
		blank[0] = '+'
	}
	if point := strings.IndexByte(text, '.'); point >= 0 {
		blank[point] = '.'
	}
	return string(blank)
}

// looksLikeBase64 tells base64 from a word, which has the same letters: by its
// padding, or else by capitals inside it, digits and signs.
func looksLikeBase64(text string) bool {
	switch {
	case !isBase64(text):
		return false
	case strings.HasSuffix(text, "="):
		return len(text)%4 == 0
	}
	const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	mixedCase := strings.ContainsAny(text[1:], capitals) && strings.ToUpper(text) != text
	if len(text)%4 != 0 || strings.ContainsAny(text, "_-") {
		return mixedCase && len(text) >= 16 && len(text)%4 != 1
	}
	return mixedCase || strings.ContainsAny(text, "0123456789+/") || len(text) >= 16
}

func zeroBase64(text string) string {
	data := len(strings.TrimRight(text, "="))
	return strings.Repeat("A", data) + strings.Repeat("=", len(text)-data)
}

func timeShape(text string) (blank string, ok bool) {
	switch {
	case text[0] == 'P' && isInterval(text):
		return replaceAny(text, "0123456789-", '0'), true
	case len(text) > 3 && text[3] == ',' && isMailDate(text):
		const day = "Thu, 01 Jan 1970"
		return day + midnight(text[len(day):]), true
	case text[0] < '0' || text[0] > '9':
		return "", false
	case isTimestamp(text):
		return epoch + midnight(text[len(epoch):]), true
	case isZoned(text):
		return epoch + midnight(text[len(epoch):strings.IndexByte(text, '[')]) + "[UTC]", true
	case isYearFirst(text):
		return "1970" + text[4:5] + "01" + text[7:8] + "01" + midnight(text[len(epoch):]), true
	case isYearLast(text):
		return "01" + text[2:3] + "01" + text[5:6] + "1970" + midnight(text[len(epoch):]), true
	case isTime(text):
		return midnight(text), true
	}
	return "", false
}

// midnight zeroes a time of day and its offset.
func midnight(text string) string {
	return strings.ReplaceAll(replaceAny(text, "123456789", '0'), "-", "+")
}

func replaceAny(text, old string, with rune) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(old, r) {
			return with
		}
		return r
	}, text)
}

func addressShape(text string) (blank string, ok bool) {
	if addressSigns.indexIn(text) < 0 {
		return "", false
	}
	if len(text) > 2 && (text[2] == ':' || text[2] == '-') && isMAC(text) { // before IPv6, which a long one also is
		return replaceAny(text, "123456789abcdefABCDEF", '0'), true
	}
	if blank, ok := ipShape(text); ok {
		return blank, true
	}
	switch {
	case strings.Contains(text, ":") && isURL(text):
		return url(text), true
	case isEmail(text):
		return email(len(text)), true
	}
	return "", false
}

// nowhere is a host under a top-level domain that is never assigned.
const nowhere = "x.xx"

func url(text string) string {
	scheme, rest, _ := strings.Cut(text, ":")
	switch {
	case scheme == "mailto" && len(rest) >= 3:
		return "mailto:" + email(len(rest))
	case scheme == "tel":
		return "tel:" + strings.Repeat("0", len(rest))
	case scheme == "urn" && len(rest) >= 4:
		return "urn:xx:" + exes(len(rest)-3)
	case !strings.HasPrefix(rest, "//"):
		return scheme + ":" + exes(len(rest))
	case len(rest) < len("//"+nowhere):
		return scheme + "://" + exes(len(rest)-2)
	}
	return scheme + ":" + ("//" + nowhere + "/" + exes(len(rest)))[:len(rest)]
}

func exes(n int) string { return repeated(manyExes, n) }

// email returns an address of n bytes, which are at least 3.
func email(n int) string {
	if n < len("x@"+nowhere) {
		return "x@" + []string{"x", "xx", "x.x"}[n-3]
	}
	excess := n - len(longAddress)
	if excess <= 0 {
		return longAddress[-excess:]
	}
	domain := strings.Repeat("x.", (excess+1)/2) + nowhere
	return exes(n-1-len(domain)) + "@" + domain
}

// ipShape gives a network the longest prefix, since no bit behind a prefix may be set.
func ipShape(text string) (blank string, ok bool) {
	if !strings.Contains(text, ":") && !inIPv4.spells(text) { // the parser allocates for each error
		return "", false
	}
	if address, err := netip.ParseAddr(text); err == nil {
		if address.Is4() {
			return ipv4(len(text)), true
		}
		return ipv6(len(text)), true
	}
	network, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return "", false
	case network.Addr().Is4() && len(text) == len("0.0.0.0/0"):
		return "0.0.0.0/0", true
	case network.Addr().Is4():
		return ipv4(len(text)-len("/32")) + "/32", true
	case len(text) < len("::/128"):
		return ipv6(len(text)-len("/0")) + "/0", true
	}
	return ipv6(len(text)-len("/128")) + "/128", true
}

// ipv4 returns an address of n bytes that is not routed. Parsers refuse leading zeros.
func ipv4(n int) string {
	return []string{
		"0.0.0.0", "0.0.0.10", "0.0.0.100", "0.0.10.100", "0.0.100.100", "0.10.100.100", "0.100.100.100", "10.100.100.100", "240.100.100.100",
	}[n-len("0.0.0.0")]
}

// ipv6 spells the zero address in n bytes, or in as many as it can.
func ipv6(n int) string {
	prefix, groups := "", 8
	if n < len("0:0:0:0:0:0:0:0") {
		prefix, groups = "::", (n-1)/2
	}
	spare := n - len(prefix) - (2*groups - 1)
	parts := make([]string, groups)
	for i := range parts {
		extra := min(spare, 3)
		parts[i] = strings.Repeat("0", 1+extra)
		spare -= extra
	}
	return prefix + strings.Join(parts, ":")
}
