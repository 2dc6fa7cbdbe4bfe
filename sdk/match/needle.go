package match

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// sextets gives the value of a base64 character of either alphabet, or -1.
var sextets = func() (t [256]int8) {
	for i := range t {
		t[i] = int8(strings.IndexByte(alphabet, byte(i)))
	}
	t['-'], t['_'] = 62, 63
	return t
}()

// needle is one spelling of a secret. In base64, text is the characters that the
// secret alone decides, and the characters on either side may hold a few more bits.
type needle struct {
	text       string
	head, tail edge
	base64     bool
	hash       uint32 // of the start of text
	prefix     int32  // the nearest earlier needle of its bucket that text starts with, or -1
}

// edge is the secret's share of a base64 character: none if mask is 0.
type edge struct{ mask, bits int8 }

// fits checks the character at i. Every bit counts, so that a short secret raises
// no more false alarms in base64 than it must.
func (e edge) fits(text []byte, i int) bool {
	if e.mask == 0 {
		return true
	}
	return 0 <= i && i < len(text) && sextets[text[i]] >= 0 && sextets[text[i]]&e.mask == e.bits
}

// speller collects the needles of many secrets, with few allocations.
type speller struct {
	needles         []needle
	texts           strings.Builder // the memory of the latest needles in base64
	padded, encoded []byte
}

func (s *speller) add(secret string) {
	s.needles = append(s.needles, needle{text: secret})
	if strings.Contains(secret, " ") && strings.Contains(secret, "+") {
		// An encoder may write the space as + and leave the + alone.
		s.needles = append(s.needles, needle{text: strings.ReplaceAll(secret, " ", "+")})
	}
	s.addBase64(secret)
	if escaped := minimalJSON(secret); escaped != secret {
		s.addBase64(escaped) // JSON inside base64, as in a JWT
	}
}

// minimalJSON returns s with the escapes that every JSON encoder must write.
func minimalJSON(s string) string {
	if !utf8.ValidString(s) || !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return s
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // a string always encodes
	return out.String()[1 : out.Len()-len("\"\n")]
}

var urlAlphabet = strings.NewReplacer("+", "-", "/", "_")

func (s *speller) addBase64(secret string) {
	s.padded = append(append(s.padded[:0], 0, 0), secret...)
	for shift := range 3 {
		s.encoded = base64.RawStdEncoding.AppendEncode(s.encoded[:0], s.padded[2-shift:])
		from, to := 8*shift, 8*(shift+len(secret)) // in bits
		n := needle{text: s.keep(s.encoded[(from+5)/6 : to/6]), base64: true}
		if from%6 != 0 {
			n.head = edge{63 >> (from % 6), sextets[s.encoded[from/6]]}
		}
		if to%6 != 0 {
			n.tail = edge{63 &^ (63 >> (to % 6)), sextets[s.encoded[to/6]]}
		}
		s.needles = append(s.needles, n)
		if strings.Contains(n.text, "+") || strings.Contains(n.text, "/") {
			n.text = urlAlphabet.Replace(n.text)
			s.needles = append(s.needles, n)
		}
	}
}

func (s *speller) keep(text []byte) string {
	if s.texts.Cap()-s.texts.Len() < len(text) {
		s.texts.Reset()
		s.texts.Grow(max(len(text), 16<<10))
	}
	s.texts.Write(text)
	return s.texts.String()[s.texts.Len()-len(text):]
}
