package match

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// With a wide alphabet the index's tests rule out most places, so one that is
// off by a byte loses a secret at some length, distance from the start or from the end.
func TestSecretIsFoundAtEveryPlace(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for length := minSecret; length <= maxWindow+3; length++ {
		for _, count := range []int{1, manyNeedles, 3000} {
			secrets := tokens(count, length)
			m := compile(t, secrets)
			for before := range 2 * maxWindow {
				for _, after := range []int{0, 1 + r.IntN(7), 8 + r.IntN(maxWindow)} {
					text := randomText(r, tokenChars, before) + secrets[r.IntN(count)] + randomText(r, tokenChars, after)
					if !m.Match([]byte(text)) {
						t.Fatalf("one of %d secrets of %d bytes was missed after %d bytes and before %d", count, length, before, after)
					}
				}
			}
		}
	}
}

// The probes for runs of base64 skip most of a text too.
func TestBase64IsFoundAtEveryPlace(t *testing.T) {
	for length := minSecret; length <= 40; length++ {
		secret := tokens(1, length)[0]
		m := compile(t, []string{secret})
		run := strings.TrimRight(b64(secret), "=")
		for before := range 2 * len(run) {
			for _, filler := range []string{" ", ".", "abcdefghi."} {
				for _, after := range []int{0, 1, 30} {
					text := strings.Repeat(filler, before)[:before] + "." + run + strings.Repeat(".", after)
					if !m.Match([]byte(text)) || !m.Match([]byte(text[before+1:])) {
						t.Fatalf("%q was missed in %q", secret, text)
					}
				}
			}
		}
	}
}

func TestSecretsThatStartAlike(t *testing.T) {
	link := func(n int) string {
		return fmt.Sprintf("https://example.com/%s?id=%d", strings.Repeat("a", maxWindow), n)
	}
	var secrets []string
	for n := 100; n < 3000; n += 2 {
		secrets = append(secrets, link(n), link(n))
	}
	m := compile(t, secrets)
	for n := range 3000 {
		want := n >= 100 && n%2 == 0 || n >= 1000 && n/10%2 == 0
		if m.Match([]byte(link(n))) != want {
			t.Fatalf("id %d: found = %t", n, !want)
		}
	}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	for _, count := range []int{1, 1000} {
		secrets := tokens(count, 32)
		m := compile(t, secrets)
		for _, text := range []string{strings.Repeat("plain text ", 50), "the key is " + secrets[0], strings.Repeat("plain text ", 50) + `\"`} {
			b := []byte(text)
			if n := testing.AllocsPerRun(1000, func() { m.Match(b) }); n > 0 {
				t.Errorf("%d secrets, %q: %v allocations", count, text, n)
			}
		}
	}
}
