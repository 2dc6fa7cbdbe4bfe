package blank

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestShapesAgreeWithTheirPatterns(t *testing.T) {
	pieces := []string{
		"0", "9", "a", "F", "e", "g", "x", "X", `\x`, "#", "=", "+", "/", "_", "-", ".", "@", " ", "\n", "\f", "\v", ":", ";", "<", "(", ",", "é", "\xff",
		"0123abCD-", "89ab-cdef-0123-", "456789abcdef",
	}
	for pattern, holds := range map[string]func(string) bool{
		`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`: isUUID,
		`[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?`:               isNumber,
		`(0[xX]|\\x|#)?[[:xdigit:]]+`:                           isHex,
		`[^\s@<>(),:;]+@[^\s@<>(),:;/]+`:                        isEmail,
		`[A-Za-z0-9+/]+={0,2}|[A-Za-z0-9_-]+={0,2}`:             isBase64,
	} {
		matches := whole(pattern)
		random := rand.New(rand.NewPCG(1, 2))
		texts := []string{nilUUID, strings.Replace(nilUUID, "0", "g", 1), strings.Replace(nilUUID, "0-", "-0", 1)}
		for range 30_000 {
			var text string
			for range random.IntN(6) {
				text += pieces[random.IntN(len(pieces))]
			}
			texts = append(texts, text)
		}
		for _, text := range texts {
			if holds(text) != matches(text) {
				t.Fatalf("%q: got %t, unlike %s", text, holds(text), pattern)
			}
		}
	}
}
