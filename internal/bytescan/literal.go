package bytescan

// Literal rules out the texts that cannot hold one literal in any letter case, by three of its bytes.
// It does a part of what a [Sieve] can, in a third of the time.
type Literal struct {
	offsets [3]int
	// bytes have the bit that tells a small letter from a capital.
	bytes [3]byte
	size  int
}

const caseBit = 0x20

// NewLiteral tests the bytes of text at these offsets.
func NewLiteral(text string, offsets [3]int) *Literal {
	l := &Literal{offsets: offsets, size: len(text)}
	for i, offset := range offsets {
		l.bytes[i] = text[offset] | caseBit
	}
	return l
}

// MayBeIn reports whether text has a place for the literal at which those bytes agree.
func (l *Literal) MayBeIn(text []byte) bool {
	places := len(text) - l.size + 1
	if hasVectors && places >= vectorSize {
		return literalVector(l, &text[0], places)
	}
	if places <= 0 {
		return false
	}
	for at, c := range text[l.offsets[0]:][:places] {
		if c|caseBit == l.bytes[0] && text[at+l.offsets[1]]|caseBit == l.bytes[1] && text[at+l.offsets[2]]|caseBit == l.bytes[2] {
			return true
		}
	}
	return false
}
