package bytescan

// Probes is how many bytes a sieve tests for each place.
const Probes = 4

// Sieve finds the places at which one of some shapes may begin. A shape is a set of bytes for each place.
// The sieve never passes over a shape that is there, but may also stop where there is none.
//
// Each shape has one of eight bits. A byte passes a probe for that bit if some member of
// the shape's set has its low half, and some member its high half.
type Sieve struct {
	// The vector code knows where these two fields lie.
	halves  [Probes]struct{ low, high [16]byte }
	offsets [Probes]int

	bits [Probes][256]uint8
	// reach is how many bytes the probes of one place span.
	reach int
}

// NewSieve tests the bytes at these offsets, which lie within every shape. With more than eight shapes, some share a bit.
func NewSieve(shapes [][]Set, offsets [Probes]int) *Sieve {
	s := &Sieve{offsets: offsets}
	for probe, offset := range offsets {
		s.reach = max(s.reach, offset+1)
		halves := &s.halves[probe]
		for i, shape := range shapes {
			for c, isMember := range &shape[offset] {
				if isMember {
					halves.low[c&15] |= 1 << (i % 8)
					halves.high[c>>4] |= 1 << (i % 8)
				}
			}
		}
		for c := range s.bits[probe] {
			s.bits[probe][c] = halves.low[c&15] & halves.high[c>>4]
		}
	}
	return s
}

// Next returns the first place from from on that passes all probes, or -1.
func (s *Sieve) Next(text []byte, from int) int {
	places := len(text) - s.reach + 1
	switch {
	case from >= places:
		return -1
	case hasVectors && places >= vectorSize:
		return nextVector(s, &text[0], from, places)
	}
	return s.nextPlain(text, from, places)
}

func (s *Sieve) nextPlain(text []byte, from, places int) int {
	a := text[s.offsets[0]:][:places]
	b := text[s.offsets[1]:][:places]
	c := text[s.offsets[2]:][:places]
	d := text[s.offsets[3]:][:places]
	for at := from; at < places; at++ {
		if s.bits[0][a[at]]&s.bits[1][b[at]]&s.bits[2][c[at]]&s.bits[3][d[at]] != 0 {
			return at
		}
	}
	return -1
}
