package main

import "bytes"

// style is how to write a mask. digit is what a number's masked digits become.
type style struct{ blank, digit byte }

// These stand for a style's digit, and replace a matching number whole.
const (
	onlyZero = 0   // by 0 and spaces
	noNumber = ' ' // by spaces, which is not valid JSON
)

// styles lists what to try, until the result no longer matches: a regex for
// sixteen digits, for one, matches any digits in their place.
func (p *redact) styles() []style {
	return []style{{byte(p.Blank), '0'}, {byte(p.Blank), '1'}, {byte(p.Blank), onlyZero}, {'*', onlyZero}, {'#', onlyZero}}
}

// maskNumber replaces the digits of a number where masked differs from it.
func (s style) maskNumber(number, masked []byte) {
	switch {
	case bytes.Equal(number, masked):
	case s.digit == noNumber:
		copy(number, bytes.Repeat([]byte{' '}, len(number)))
	// In JSON that a string holds, a digit may be an escape, whose own digits must not be changed one by one.
	case s.digit == onlyZero, bytes.IndexByte(number, '\\') >= 0:
		copy(number, bytes.Repeat([]byte{' '}, len(number)))
		number[0] = '0'
	// Hex of hex has only decimal digits, and so has its mask. Other digits would not decode.
	case len(bytes.TrimLeft(masked, "0123456789")) == 0 && masked[0] != '0':
		copy(number, masked)
	default:
		for i, c := range number {
			if isDigit(c) && c != masked[i] {
				number[i] = s.digit
			}
		}
		if digits := bytes.TrimPrefix(number, []byte("-")); len(digits) > 1 && digits[0] == '0' && isDigit(digits[1]) {
			digits[0] = '1'
		}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
