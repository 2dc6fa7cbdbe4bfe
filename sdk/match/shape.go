package match

// Shapes: what every match of a regex must hold, so that the regex runs only where that is.

import (
	"math"
	"slices"

	"github.com/kmend/kmend/internal/bytescan"
)

const (
	// A longer shape would be no quicker to find.
	maxShape = 32
	// With more alternatives than this, only what they have in common is looked for.
	maxShapes = 64
)

// shape is some bytes in a row, each from a set of its own.
type shape []place

type place struct {
	set *bytescan.Set
	// chance is how often a byte of a record is in the set, roughly.
	chance float64
}

func placeOf(set bytescan.Set) place {
	p := place{set: &set}
	for c, isMember := range &set {
		if isMember {
			p.chance += frequency(byte(c))
		}
	}
	p.chance = min(p.chance, 1)
	return p
}

// frequency is a byte's share of a record in JSON. It only guides the choice among shapes that are all right.
func frequency(c byte) float64 {
	switch {
	case c == '"':
		return 0.12
	case c == ':', c == ',', c == ' ', c == 'e', c == 'a', c == 't':
		return 0.05
	case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '_', c == '.':
		return 0.015
	}
	return 0.002
}

func (s shape) chance() float64 {
	chance := 1.0
	for _, p := range s {
		chance *= p.chance
	}
	return chance
}

func (s shape) isAt(text []byte, at int) bool {
	if at < 0 || at+len(s) > len(text) {
		return false
	}
	for i, p := range s {
		if !p.set[text[at+i]] {
			return false
		}
	}
	return true
}

// rarestPart returns where the least likely part of that size begins.
func (s shape) rarestPart(size int) int {
	best := 0
	for at := 1; at+size <= len(s); at++ {
		if s[at:at+size].chance() < s[best:best+size].chance() {
			best = at
		}
	}
	return best
}

// tellingOffsets returns the places to probe in shapes that all have one length, the best one first.
func tellingOffsets(shapes []shape) [bytescan.Probes]int {
	var offsets []int
	chances := slices.Repeat([]float64{1}, len(shapes))
	for len(offsets) < bytescan.Probes {
		best := 0
		least := math.Inf(1)
		for offset := range shapes[0] {
			if slices.Contains(offsets, offset) {
				continue
			}
			passing := 0.0
			for i, s := range shapes {
				passing += chances[i] * s[offset].chance
			}
			// Bytes that are near each other tend to be alike, so a probe beside another tells less.
			for _, other := range offsets {
				passing *= 1 + 0.5/math.Abs(float64(offset-other))
			}
			if passing < least {
				best = offset
				least = passing
			}
		}
		offsets = append(offsets, best)
		for i, s := range shapes {
			chances[i] *= s[best].chance
		}
	}
	return [bytescan.Probes]int(offsets)
}

func newLiteral(text string) *bytescan.Literal {
	offsets := tellingOffsets([]shape{blindShapeOf(text[:min(len(text), maxShape)])})
	return bytescan.NewLiteral(text, [3]int(offsets[:]))
}

// blindShapeOf has each byte of text with and without [caseBits].
func blindShapeOf(text string) (s shape) {
	for _, c := range []byte(text) {
		s = append(s, placeOf(bytescan.SetOf(string([]byte{c, c ^ 0x20}))))
	}
	return s
}

// newSieve takes shapes that all have one length.
func newSieve(shapes []shape) *bytescan.Sieve {
	sets := make([][]bytescan.Set, len(shapes))
	for i, s := range shapes {
		for _, p := range s {
			sets[i] = append(sets[i], *p.set)
		}
	}
	return bytescan.NewSieve(sets, tellingOffsets(shapes))
}

// shapeFinder finds the places where any of some shapes is.
type shapeFinder struct {
	shapes []shape
	// The sieve looks for the part of each shape that begins at its element of parts.
	parts []int
	sieve *bytescan.Sieve
}

func newShapeFinder(shapes []shape) *shapeFinder {
	size := maxShape
	for _, s := range shapes {
		size = min(size, len(s))
	}
	f := &shapeFinder{shapes: shapes}
	var parts []shape
	for _, s := range shapes {
		at := s.rarestPart(size)
		f.parts = append(f.parts, at)
		parts = append(parts, s[at:at+size])
	}
	f.sieve = newSieve(parts)
	return f
}

// next returns a place from from on that lies within a shape, or -1. No shape lies wholly between the two.
func (f *shapeFinder) next(text []byte, from int) int {
	for at := f.sieve.Next(text, from); at >= 0; at = f.sieve.Next(text, at+1) {
		for i, s := range f.shapes {
			if s.isAt(text, at-f.parts[i]) {
				return at
			}
		}
	}
	return -1
}
