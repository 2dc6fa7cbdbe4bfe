package match

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const tokenChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// values returns distinct JSON values of 500 bytes, too many for the CPU's caches.
func values(note string) [][]byte {
	r := rand.New(rand.NewPCG(4, 4))
	all := make([][]byte, 20_000)
	for i := range all {
		b := fmt.Appendf(nil, `{"note":"%s"`, note)
		for len(b) < 500 {
			b = fmt.Appendf(b, `,"order_id":%d,"session":"%s","status":"shipped"`, r.Uint32(), randomText(r, tokenChars, 24))
		}
		all[i] = append(b[:498], `"}`...)
	}
	return all
}

func tokens(n, length int) []string {
	r := rand.New(rand.NewPCG(5, 5))
	all := make([]string, n)
	for i := range all {
		all[i] = randomText(r, tokenChars, length)
	}
	return all
}

func BenchmarkMatch(b *testing.B) {
	plain := values("none")
	run := func(name string, all [][]byte, match func([]byte) bool) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(500)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if match(all[i%len(all)]) {
					b.Fatal("false alarm")
				}
			}
		})
	}
	one := []byte(tokens(1, 32)[0])
	run("bytes.Contains", plain, func(v []byte) bool { return bytes.Contains(v, one) })
	for _, length := range []int{32, 12} {
		for _, n := range []int{1, 50_000} {
			run(fmt.Sprintf("secrets=%d/bytes=%d", n, length), plain, compile(b, tokens(n, length)).Match)
		}
	}
	run("regex", plain, compile(b, nil, `AKIA[A-Z0-9]{16}`).Match)
	run("base64", values(b64(strings.Repeat("some text ", 30))), compile(b, tokens(1, 32)).Match)
	run("escapes", values(`a \"b\" c%20d`), compile(b, tokens(1, 32)).Match)
}

func BenchmarkNew(b *testing.B) {
	secrets := tokens(50_000, 32)
	for b.Loop() {
		compile(b, secrets)
	}
}

// The rate must not fall as the size grows.
func BenchmarkHostile(b *testing.B) {
	for _, tt := range []struct{ name, secret, unit string }{
		{"near misses", strings.Repeat("a", 31) + "b", "a"},
		{"long near misses", strings.Repeat("a", maxSecret-1) + "b", "a"},
		{"self overlap", strings.Repeat("a", 32), "a"},
		{"self overlap in base64", strings.Repeat("a", 1024), "YWFh"},
		{"nested escapes", "a secret", `\\\\\\\\\\\\\\\\%25252525+%2B%252B%25252B`},
	} {
		for _, size := range []int{64 << 10, 1 << 20} {
			b.Run(fmt.Sprintf("%s/%d", tt.name, size), func(b *testing.B) {
				m, text := compile(b, []string{tt.secret}), strings.Repeat(tt.unit, size/len(tt.unit))
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					m.Mask([]byte(text), '*')
				}
			})
		}
	}
}
