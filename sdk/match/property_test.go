package match

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func randomText(r *rand.Rand, chars string, n int) string {
	from := []rune(chars)
	out := make([]rune, n)
	for i := range out {
		out[i] = from[r.IntN(len(from))]
	}
	return string(out)
}

const (
	secretChars = "abnuF019 +/\\\"%&<?~>\n\té€😀"
	otherChars  = "GHJKLM:=,é\"\\"
)

// coding pairs an encoder with a decoder of the standard library.
type coding struct {
	encode func(*rand.Rand, string) string
	decode func(string) (string, error)
}

func marshal(s string) string {
	b, _ := json.Marshal(s)
	return string(b[1 : len(b)-1])
}

func unmarshal(s string) (out string, err error) {
	err = json.Unmarshal([]byte(`"`+s+`"`), &out)
	return out, err
}

var (
	plainJSON = coding{func(_ *rand.Rand, s string) string { return marshal(s) }, unmarshal}
	phpJSON   = coding{func(_ *rand.Rand, s string) string { return strings.ReplaceAll(marshal(s), "/", `\/`) }, unmarshal}
	query     = coding{func(_ *rand.Rand, s string) string { return url.QueryEscape(s) }, url.QueryUnescape}
	path      = coding{func(_ *rand.Rand, s string) string { return url.PathEscape(s) }, url.PathUnescape}
	mixedJSON = coding{func(r *rand.Rand, s string) (out string) {
		for _, c := range s {
			if r.IntN(3) > 0 {
				out += phpJSON.encode(r, string(c))
				continue
			}
			for _, u := range utf16.AppendRune(nil, c) {
				out += fmt.Sprintf([]string{`\u%04x`, `\u%04X`}[r.IntN(2)], u)
			}
		}
		return out
	}, unmarshal}
	mixedQuery = coding{func(r *rand.Rand, s string) (out string) {
		for _, c := range []byte(s) {
			if r.IntN(3) > 0 {
				out += url.QueryEscape(string([]byte{c}))
			} else {
				out += fmt.Sprintf([]string{`%%%02x`, `%%%02X`}[r.IntN(2)], c)
			}
		}
		return out
	}, url.QueryUnescape}
)

// maskUnder encodes text, masks it, and decodes the result.
func maskUnder(t *testing.T, r *rand.Rand, m *Matcher, layers []coding, text string, blank byte) string {
	t.Helper()
	for _, c := range layers {
		text = c.encode(r, text)
	}
	b := []byte(text)
	if !m.Match(b) || !m.Mask(b, blank) || m.Match(b) || !utf8.Valid(b) {
		t.Fatalf("%q became %q", text, b)
	}
	out := string(b)
	for _, c := range slices.Backward(layers) {
		var err error
		if out, err = c.decode(out); err != nil {
			t.Fatalf("%q became %q: %v", text, b, err)
		}
	}
	return out
}

func TestEscapedSecrets(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	all := []coding{plainJSON, phpJSON, query, path, mixedJSON, mixedQuery}
	for range 4000 {
		secret := "z" + randomText(r, secretChars, 3+r.IntN(40)) + "z"
		before, after := randomText(r, otherChars, r.IntN(50))+":", randomText(r, otherChars, r.IntN(50))
		layers := make([]coding, r.IntN(4))
		for i := range layers {
			layers[i] = all[r.IntN(len(all))]
		}
		got := maskUnder(t, r, compile(t, []string{secret}), layers, before+secret+after, '*')
		if want := before + strings.Repeat("*", max(len(secret), len(got)-len(before+after))) + after; got != want {
			t.Fatalf("secret %q: got %q, want %q", secret, got, want)
		}
	}
}

func wrap(s string, width int, end string) string {
	var lines []string
	for line := range slices.Chunk([]byte(s), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, end)
}

func TestBase64Secrets(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	stacks := [][]coding{nil, {plainJSON}, {query}, {mixedQuery}, {query, query}, {query, plainJSON},
		{phpJSON}, {mixedJSON}, {phpJSON, phpJSON}, {phpJSON, query}}
	const firstWithSlashEscapes = 6
	for range 6000 {
		enc := []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding, base64.URLEncoding, base64.RawURLEncoding}[r.IntN(4)]
		secret := "z" + randomText(r, secretChars, 3+r.IntN(70))
		secrets := []string{secret}
		if half := len(secret) / 2; half >= 12 && r.IntN(2) == 0 {
			secrets = []string{secret[:half+r.IntN(3)], secret[half:]} // they touch or overlap
		}
		before, after := randomText(r, "GHÿ\xff", r.IntN(60)), randomText(r, "GHÿ\xff", r.IntN(60))
		text := enc.EncodeToString([]byte(before + secret + after))
		if r.IntN(2) == 0 {
			text = wrap(text, 64+12*r.IntN(2), []string{"\n", "\r\n"}[r.IntN(2)])
		}
		stack, blank := r.IntN(len(stacks)), "*#X"[r.IntN(3)]
		got, err := enc.DecodeString(maskUnder(t, r, compile(t, secrets), stacks[stack], text, blank))
		if err != nil || len(got) != len(before+secret+after) || !bytes.HasPrefix(got, []byte(before)) || !bytes.HasSuffix(got, []byte(after)) {
			t.Fatalf("stack %d, %q in %q: got %q, %v", stack, secrets, text, got, err)
		}
		masked := got[len(before) : len(before)+len(secret)]
		if stack < firstWithSlashEscapes && bytes.Count(masked, masked[:1]) != len(secret) {
			t.Fatalf("stack %d, %q in %q: the mask is %q", stack, secrets, text, masked)
		}
	}
}

// Secrets of one length, with as many escapes, must be alike once masked.
func TestMaskHidesWhereEscapesWere(t *testing.T) {
	for _, c := range []coding{phpJSON, query} {
		var masks []string
		for _, secret := range []string{"???abcdefghi", "abcdef???xyz", "qrstuvwxy???"} {
			b := []byte(c.encode(nil, base64.StdEncoding.EncodeToString([]byte("id:"+secret+";"))))
			compile(t, []string{secret}).Mask(b, '*')
			masks = append(masks, string(b))
		}
		if len(slices.Compact(slices.Clone(masks))) != 1 {
			t.Errorf("the masks differ: %q", masks)
		}
	}
}

// Each layer that is taken off may leave a backslash before the string's closing quote.
func TestMaskSparesTheClosingQuote(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for _, secret := range []string{"hunter2", `hunter\`, `hunter\\`, "hunter%", "hunter%5C"} {
		m := compile(t, []string{secret})
		for range 1000 {
			text := secret
			for range r.IntN(10) {
				text += []string{`\`, `\`, `\`, "%5C", "%255C", `\u005c`, `"`}[r.IntN(7)]
			}
			b := []byte(`["` + marshal(text) + `",1]`)
			if !m.Mask(b, '*') || !json.Valid(b) {
				t.Fatalf("%q in %q: got %s", secret, text, b)
			}
		}
	}
}

// Two letters give needles that share grams and are prefixes of each other.
func TestSearchAgreesWithBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 1500 {
		secrets := make([]string, 1+r.IntN(80))
		shortest := 4 + r.IntN(45)
		text := randomText(r, ".:", r.IntN(200))
		for i := range secrets {
			secrets[i] = randomText(r, ".:", shortest+r.IntN(20))
			if n := len(secrets[i]); n <= len(text) && r.IntN(30) == 0 {
				secrets[i] = text[r.IntN(len(text)-n+1):][:n]
			}
		}
		want := []byte(text)
		for _, s := range secrets {
			for i := range text {
				if strings.HasPrefix(text[i:], s) {
					copy(want[i:], strings.Repeat("*", len(s)))
				}
			}
		}
		got := []byte(text)
		if found := compile(t, secrets).Mask(got, '*'); !bytes.Equal(got, want) || found != (text != string(want)) {
			t.Fatalf("%q in %q: got %q, want %q", secrets, text, got, want)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	m := compile(t, []string{"a/b c"})
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			for range 500 {
				if m.Mask([]byte([]string{`a\/b+c`, `a\/b+d`}[i%2]), '*') != (i%2 == 0) {
					t.Error("one search saw another's text")
					return
				}
			}
		})
	}
	wg.Wait()
}

func FuzzMask(f *testing.F) {
	f.Add("hunter2", "a hunter2 dTpodW50ZXIyIQ== hunter%32", byte('*'))
	f.Add("abc???", `YWJjPz8\/ abc\u003f??`, byte('?'))
	f.Add(`n**\`, "nn**\\\\ é\n", byte(0))
	f.Add(`n**\`, `0n**\\\`, byte(0))
	f.Add("hunter2", "68756e74657232 YUhWdWRHVnlNZz09 h\x00u\x00n\x00t\x00e\x00r\x002 Hunter2", byte('#'))
	f.Add("a/bc", b64(`{"a/bc":["a\/bc",1]}`), byte('*'))
	f.Fuzz(func(t *testing.T, secret, text string, blank byte) {
		m, err := New([]string{secret}, nil)
		if err != nil {
			return
		}
		b := []byte(text)
		found := m.Mask(b, blank)
		if m.Match(b) || found == (string(b) == text) || strings.Contains(text, secret) && !found {
			t.Fatalf("%q became %q, found = %t", text, b, found)
		}
		if quoted := []byte(`"` + marshal(text) + `"`); !strings.Contains(secret, `"`) && m.Mask(quoted, blank) && (!json.Valid(quoted) || !utf8.Valid(quoted)) {
			t.Fatalf("%q as JSON became %q", text, quoted)
		}
	})
}
