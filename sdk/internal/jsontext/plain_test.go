package jsontext

import (
	"bytes"
	"testing"
)

func TestPlainEndStopsAtQuotesAndBackslashesOnly(t *testing.T) {
	for _, filler := range []byte{'a', 0, '"' + 1, '\\' + 1, '"' | 0x80, 0xff} {
		for size := range 26 {
			for at := range size {
				for c := range 256 {
					b := bytes.Repeat([]byte{filler}, size)
					b[at] = byte(c)
					want := size
					if c == '"' || c == '\\' {
						want = at
					}
					if got := plainEnd(b, min(at, 1)); got != want {
						t.Fatalf("%q: got %d, want %d", b, got, want)
					}
				}
			}
		}
	}
}
