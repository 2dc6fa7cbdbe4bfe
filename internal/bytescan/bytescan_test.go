package bytescan

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// onBothPaths runs a test on the vector code, where the processor has it, and on the plain twin.
func onBothPaths(t *testing.T, test func(t *testing.T, r *rand.Rand)) {
	has := hasVectors
	defer func() { hasVectors = has }()
	for _, hasVectors = range slices.Compact([]bool{has, false}) {
		t.Run(fmt.Sprint("vectors=", hasVectors), func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
	}
}

// randomText has letters, with one other byte in so many.
func randomText(r *rand.Rand, size, otherOneIn int) []byte {
	const others = " \"{%\\\n\x00\x08\t\x7f\x80\xe1\xa5"
	pool := others[:1+r.IntN(len(others))]
	text := make([]byte, size)
	for i := range text {
		text[i] = "abz_"[r.IntN(4)]
		if r.IntN(otherOneIn) == 0 {
			text[i] = pool[r.IntN(len(pool))]
		}
	}
	return text
}

func TestRunsAreThoseOfARegex(t *testing.T) {
	words := regexp.MustCompile(`[abz_]+`)
	onBothPaths(t, func(t *testing.T, r *rand.Rand) {
		for range 10_000 {
			least := 1 + r.IntN(1+r.IntN(140))
			text := randomText(r, r.IntN(5)*64+r.IntN(2)*r.IntN(64), 1+r.IntN(2*least+1))
			var want []Run
			for _, at := range words.FindAllIndex(text, -1) {
				if at[1]-at[0] >= least {
					want = append(want, Run{int32(at[0]), int32(at[1])})
				}
			}
			var wantSeen Seen
			if strings.ContainsAny(string(text), "%\\\x00") {
				wantSeen |= Marked
			}
			if slices.ContainsFunc(text, func(c byte) bool { return c < '\t' || c >= 0x80 }) {
				wantSeen |= Binary
			}
			got, seen := allRuns(NewRunFinder(SetOf("abz_"), least, "%\\\x00"), text, make([]Run, 1+r.IntN(4)))
			if !slices.Equal(got, want) || seen != wantSeen {
				t.Fatalf("runs of %d in %q: got %v and seen %d, want %v and %d", least, text, got, seen, want, wantSeen)
			}
		}
	})
}

func allRuns(f *RunFinder, text []byte, buffer []Run) (all []Run, seen Seen) {
	for from := int32(0); ; from = all[len(all)-1].To {
		count, passed := f.Find(text[from:], buffer)
		seen |= passed
		for _, run := range buffer[:count] {
			all = append(all, Run{from + run.From, from + run.To})
		}
		if count < len(buffer) {
			return all, seen
		}
	}
}

// A set of one byte has no other byte with the same halves, so this sieve is exact.
func TestSieveStopsAtEachShapeAndNowhereElse(t *testing.T) {
	onBothPaths(t, func(t *testing.T, r *rand.Rand) {
		for range 3_000 {
			var offsets [Probes]int
			for i := range offsets {
				offsets[i] = r.IntN(20)
			}
			literals := make([][]byte, 1+r.IntN(8))
			shapes := make([][]Set, len(literals))
			for i := range literals {
				literals[i] = randomText(r, 20, 5)
				for _, c := range literals[i] {
					shapes[i] = append(shapes[i], SetOf(string([]byte{c})))
				}
			}
			sieve := NewSieve(shapes, offsets)
			text := randomText(r, r.IntN(200), 5)
			want := -1
			for at := len(text); at >= 0; at-- {
				isThere := func(literal []byte) bool {
					return !slices.ContainsFunc(offsets[:], func(o int) bool { return at+o >= len(text) || text[at+o] != literal[o] })
				}
				if slices.ContainsFunc(literals, isThere) {
					want = at
				}
				if got := sieve.Next(text, at); got != want {
					t.Fatalf("%q at %v in %q from %d: got %d, want %d", literals, offsets, text, at, got, want)
				}
			}
		}
	})
}

func TestLiteralGoesByItsThreeBytesInAnyCase(t *testing.T) {
	onBothPaths(t, func(t *testing.T, r *rand.Rand) {
		for range 10_000 {
			literal := strings.ToUpper(string(randomText(r, 4+r.IntN(30), 1<<30))) + "\xe1"
			offsets := [3]int{r.IntN(len(literal)), r.IntN(len(literal)), r.IntN(len(literal))}
			text := randomText(r, r.IntN(150), 2)
			want := false
			for at := 0; at+len(literal) <= len(text); at++ {
				want = want || !slices.ContainsFunc(offsets[:], func(o int) bool { return (text[at+o]^literal[o])&^0x20 != 0 })
			}
			if got := NewLiteral(literal, offsets).MayBeIn(text); got != want {
				t.Fatalf("%q at %v in %q: got %t", literal, offsets, text, got)
			}
		}
	})
}

func TestScreenSeesEverySecretInBase64AndHex(t *testing.T) {
	onBothPaths(t, func(t *testing.T, r *rand.Rand) {
		for range 10_000 {
			size := 4 + r.IntN(40)
			ascii := r.IntN(size + 1)
			before := r.IntN(6)
			data := make([]byte, before+size+r.IntN(3))
			from := before + r.IntN(size-ascii+1)
			for i := range data {
				data[i] = byte(r.Uint32()) | 0x80
				if from <= i && i < from+ascii {
					data[i] &^= 0x80
				}
			}
			encode := []func([]byte) string{base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString, hex.EncodeToString}[r.IntN(3)]
			text := strings.Repeat("an-id-0123456789 ", r.IntN(30)) + "zzz"[:r.IntN(4)] + encode(data) + " }"[:r.IntN(3)]
			if NewScreen(size, ascii).Look([]byte(text), nil)&SecretRun == 0 {
				t.Fatalf("%d bytes, of which %d are ASCII, are missed in %q", size, ascii, text)
			}
		}
	})
}

func TestScreenLeavesNothingOfOrdinaryJSON(t *testing.T) {
	text := `{"idempotency_key":"9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d","shippingAddressLineOfTheCustomer":"https://shop.example.com/orders/1"}`
	for _, size := range []int{8, 12, 20} {
		if seen := NewScreen(size, size).Look([]byte(text), nil); seen != 0 {
			t.Errorf("for a secret of %d bytes: %04b", size, seen)
		}
	}
}
