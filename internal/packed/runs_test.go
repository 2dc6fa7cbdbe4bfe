package packed

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNextRunAgreesWithAPlainLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 9))
	isBinary := func(c byte) bool { return c < '\t' || c >= 0x80 }
	for range 20_000 {
		data := make([]byte, random.IntN(300))
		breaks := 2 + random.IntN(12)
		values := []int{128 - '\t', 256}[random.IntN(2)]
		for i := range data {
			data[i] = "aZ09+/-_\\%"[random.IntN(10)]
			if random.IntN(breaks) == 0 {
				data[i] = byte('\t' + random.IntN(values))
			}
		}
		want := len(data)
		for at := len(data) - minBase64; at >= 0; at-- {
			if !slices.ContainsFunc(data[at:at+minBase64], func(c byte) bool { return !mayBeInBase64[c] }) {
				want = at
			}
		}
		for _, next := range []func([]byte) (int, bool){nextRun, nextRunPortable} {
			start, binary := next(data)
			missed := !binary && slices.ContainsFunc(data[:want], isBinary)
			invented := binary && !slices.ContainsFunc(data, isBinary)
			if start != want || missed || invented {
				t.Fatalf("%q: got %d and %t, want %d", data, start, binary, want)
			}
		}
	}
}
