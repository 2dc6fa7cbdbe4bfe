package match

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	hexadecimal "encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

// named is a coding that may be stacked on any text.
type named struct {
	name   string
	coding coding
}

func base64Coding(enc *base64.Encoding, lineEnd string) coding {
	return coding{
		func(_ *rand.Rand, s string) string { return wrap(enc.EncodeToString([]byte(s)), 64, lineEnd) },
		func(s string) (string, error) {
			b, err := enc.Strict().DecodeString(s)
			return string(b), err
		}}
}

func hexCoding(letterCase func(string) string) coding {
	return coding{
		func(_ *rand.Rand, s string) string { return letterCase(hexadecimal.EncodeToString([]byte(s))) },
		func(s string) (string, error) {
			b, err := hexadecimal.DecodeString(s)
			return string(b), err
		}}
}

func utf16Coding(order binary.ByteOrder) coding {
	return coding{
		func(_ *rand.Rand, s string) string {
			b, _ := binary.Append(nil, order, utf16.Encode([]rune(s)))
			return string(b)
		},
		func(s string) (string, error) {
			units := make([]uint16, len(s)/2)
			_, err := binary.Decode([]byte(s), order, units)
			return string(utf16.Decode(units)), err
		}}
}

// inDocument puts the escaped text into a JSON document, after a name of any length.
func inDocument(escapes coding) coding {
	return coding{
		func(r *rand.Rand, s string) string {
			return fmt.Sprintf(`{"%s":1,"v":"%s"}`, strings.Repeat("k", r.IntN(3)), escapes.encode(r, s))
		},
		func(s string) (string, error) {
			var document struct{ V string }
			if !utf8.ValidString(s) {
				return "", errors.New("the document is not UTF-8")
			}
			err := json.Unmarshal([]byte(s), &document)
			return document.V, err
		}}
}

var (
	textCodings = []named{
		{"JSON", inDocument(plainJSON)}, {"PHP's JSON", inDocument(phpJSON)}, {"query", query}, {"path", path},
		{"base64", base64Coding(base64.StdEncoding, "")}, {"base64url", base64Coding(base64.RawURLEncoding, "")},
		{"MIME", base64Coding(base64.StdEncoding, "\r\n")},
	}
	hexCodings   = []named{{"hex", hexCoding(strings.ToLower)}, {"HEX", hexCoding(strings.ToUpper)}}
	utf16Codings = []named{{"UTF-16LE", utf16Coding(binary.LittleEndian)}, {"UTF-16BE", utf16Coding(binary.BigEndian)}}
)

// checkStack masks a secret under a stack, and has the standard library take the stack off.
func checkStack(t *testing.T, r *rand.Rand, m *Matcher, stack []named, secret string) {
	t.Helper()
	before := randomText(r, "ghjklm", 20+r.IntN(30)) + ":"
	after := ":" + randomText(r, otherChars, r.IntN(30))
	text := before + secret + after
	var names []string
	for _, c := range stack {
		text = c.coding.encode(r, text)
		names = append(names, c.name)
	}
	b := []byte(text)
	if !m.Match(b) || !m.Mask(b, '*') || m.Match(b) {
		t.Fatalf("%q under %q: %q became %q", secret, names, text, b)
	}
	out := string(b)
	for _, c := range slices.Backward(stack) {
		var err error
		if out, err = c.coding.decode(out); err != nil {
			t.Fatalf("%q under %q: %s no longer decodes: %v\n%q\n%q", secret, names, c.name, err, text, b)
		}
	}
	if !regexp.MustCompile(`^` + before + `\*[*?]+` + regexp.QuoteMeta(after) + `$`).MatchString(strings.Replace(out, ":?", ":*", 1)) {
		t.Fatalf("%q under %q: got %q\n%q\n%q", secret, names, out, text, b)
	}
}

func randomStack(r *rand.Rand, from []named, most int) []named {
	stack := make([]named, r.IntN(most+1))
	for i := range stack {
		stack[i] = from[r.IntN(len(from))]
	}
	return stack
}

func TestSecretsUnderAnyStack(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for range 1500 {
		secret := "z" + randomText(r, secretChars, 5+r.IntN(30)) + "z"
		stack := randomStack(r, slices.Concat(textCodings, hexCodings), 5)
		if r.IntN(4) == 0 {
			// UTF-16 is bytes, so it lies inside base64 or hex, or under nothing.
			wide := []named{utf16Codings[r.IntN(2)], slices.Concat(textCodings[4:], hexCodings)[r.IntN(5)]}
			at := r.IntN(len(stack) + 1)
			if at == len(stack) && r.IntN(2) == 0 {
				wide = wide[:1]
			}
			stack = slices.Insert(stack, at, wide...)
		}
		checkStack(t, r, compile(t, []string{secret}), stack, secret)
	}
}

func TestRegexUnderAnyStack(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	m := compile(t, nil, `sk_[a-z0-9/&?é]{8,}`)
	for range 1500 {
		checkStack(t, r, m, randomStack(r, textCodings, 5), "sk_"+randomText(r, "abn019/&?é", 8+r.IntN(30)))
	}
}

// None of these regexes can match an id itself, so a match would come from its noise.
func TestNoiseMatchesNoRegex(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 9))
	m := compile(t, nil, `\w+@\w+`, `[!$%&]`, `\d\.\d`, `[^\x00-\x7f]`, `\t`)
	words := strings.Fields("Abstract Singleton Proxy Factory Bean order customer Shipping Address internationalization ID URL _ - / v2 2026")
	for range 30_000 {
		var name string
		for range 1 + r.IntN(8) {
			name += words[r.IntN(len(words))]
		}
		const hexDigits = "0123456789abcdef"
		uuid := fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48))
		for _, id := range []string{name, uuid, randomText(r, hexDigits, 64), randomText(r, tokenChars, 8+r.IntN(40)), fmt.Sprint(r.Uint64())} {
			if m.Match([]byte(id)) {
				t.Fatalf("%q matches", id)
			}
		}
	}
}

func FuzzMaskInBase64(f *testing.F) {
	f.Add(`{"a":"sk_live_1234","n":12345678901234567890}`, byte('*'))
	f.Add("sk%5Flive_1 c2tfbGl2ZV8x hunter\\u0032 68756e74657232", byte('?'))
	m := compile(f, []string{"hunter2"}, `sk_live_\d+`)
	f.Fuzz(func(t *testing.T, text string, blank byte) {
		b := []byte(b64(text))
		if m.Match(b) != m.Mask(b, blank) || m.Match(b) {
			t.Fatalf("%q became %q", text, b)
		}
		decoded, err := base64.StdEncoding.DecodeString(string(b))
		if err != nil && !strings.Contains(b64(text), "hunter2") || bytes.Contains(decoded, []byte("hunter2")) {
			t.Fatalf("%q became %q: %v", text, decoded, err)
		}
		if isJSONContainer([]byte(text)) && !json.Valid(decoded) {
			t.Fatalf("%q became %q", text, decoded)
		}
	})
}
