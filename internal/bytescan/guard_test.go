//go:build unix

package bytescan

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// guardedPage lies between two pages that cannot be read.
func guardedPage(t *testing.T) []byte {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	page := pages[size : 2*size]
	if err := unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return page
}

// A read beside the text ends the test with a fault.
func TestNothingBesideATextIsRead(t *testing.T) {
	page := guardedPage(t)
	onBothPaths(t, func(t *testing.T, r *rand.Rand) {
		for size := range 300 {
			literal := randomText(r, 1+r.IntN(40), 5)
			var shape []Set
			for _, c := range literal {
				shape = append(shape, SetOf(string([]byte{c})))
			}
			last := len(literal) - 1
			sieve := NewSieve([][]Set{shape}, [Probes]int{0, last, last, 0})
			quick := NewLiteral(string(literal), [3]int{0, last, last})
			finder := NewRunFinder(SetOf("abz_"), 1+r.IntN(40), "%")
			original := randomText(r, size, 20)
			wantRuns, _ := allRuns(finder, original, make([]Run, 3))
			for _, text := range [][]byte{page[:size], page[len(page)-size:]} {
				copy(text, original)
				runs, _ := allRuns(finder, text, make([]Run, 3))
				same := slices.Equal(runs, wantRuns) && quick.MayBeIn(text) == quick.MayBeIn(original)
				for from := range size + 1 {
					same = same && sieve.Next(text, from) == sieve.Next(original, from)
				}
				if !same {
					t.Fatalf("%q gives another result at the edge of a page", original)
				}
			}
		}
	})
}
