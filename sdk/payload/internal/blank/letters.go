package blank

// The shapes that nearly every erased string is tested for. A regular expression
// for each would cost more than all the rest of erasing a record.

import "strings"

// byteSet is a set of bytes.
type byteSet [256]bool

func setOf(members string) *byteSet {
	s := new(byteSet)
	for _, c := range []byte(members) {
		s[c] = true
	}
	return s
}

func (s *byteSet) has(c byte) bool { return s[c] }

// spells reports whether text is one or more bytes of the set.
func (s *byteSet) spells(text string) bool {
	for i := range len(text) {
		if !s[text[i]] {
			return false
		}
	}
	return text != ""
}

// indexIn returns the position of the first byte of text that is in the set, or -1.
func (s *byteSet) indexIn(text string) int {
	for i := range len(text) {
		if s[text[i]] {
			return i
		}
	}
	return -1
}

const (
	decimalDigits = "0123456789"
	alphanumerics = decimalDigits + "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

var (
	inHex        = setOf(decimalDigits + "abcdefABCDEF")
	inNumber     = setOf(decimalDigits + "+-.eE")
	inIPv4       = setOf(decimalDigits + "./")
	inBase64     = setOf(alphanumerics + "+/")
	inBase64URL  = setOf(alphanumerics + "_-")
	notInEmail   = setOf("\t\n\f\r @<>(),:;")
	addressSigns = setOf(".:-@")
	mayStartJSON = setOf("{[ \t\r\n\xef")
)

func isNumber(text string) bool { return inNumber.spells(text) && hasNumberForm(text) }

func isHex(text string) bool {
	for _, prefix := range [...]string{"0x", "0X", `\x`, "#"} {
		if digits, ok := strings.CutPrefix(text, prefix); ok {
			return inHex.spells(digits)
		}
	}
	return inHex.spells(text)
}

func isUUID(text string) bool {
	if len(text) != len(nilUUID) {
		return false
	}
	for i := range len(text) {
		if isHyphen := nilUUID[i] == '-'; isHyphen && text[i] != '-' || !isHyphen && !inHex.has(text[i]) {
			return false
		}
	}
	return true
}

func isBase64(text string) bool {
	data := strings.TrimSuffix(strings.TrimSuffix(text, "="), "=")
	return inBase64.spells(data) || inBase64URL.spells(data)
}

func isEmail(text string) bool {
	local, domain, _ := strings.Cut(text, "@")
	return local != "" && domain != "" && notInEmail.indexIn(local) < 0 && notInEmail.indexIn(domain) < 0 && !strings.Contains(domain, "/")
}
