// Package bytescan has the loops that every byte of a scan goes through. Each has a
// version for AVX2, and a plain twin for other processors that gives the same results.
//
// It imports nothing of ours, since the SDK uses it and new plugins get a copy of both.
package bytescan

// vectorSize is the number of bytes in a vector.
const vectorSize = 32

// HasVectors reports whether this processor runs the vector code.
func HasVectors() bool { return hasVectors }

// Set is a set of bytes.
type Set [256]bool

// SetOf returns the set of the bytes in members.
func SetOf(members string) (s Set) {
	for i := range len(members) {
		s[members[i]] = true
	}
	return s
}

// SetWhere returns the set of the bytes for which isMember holds.
func SetWhere(isMember func(c byte) bool) (s Set) {
	for c := range s {
		s[c] = isMember(byte(c))
	}
	return s
}

// asciiRows spells a set for a byte shuffle. An entry stands for the low half of
// a byte, and has a bit for each high half with which that byte is a member.
type asciiRows [16]byte

func (s *Set) asciiRows() (rows asciiRows) {
	for c, isMember := range s {
		if !isMember {
			continue
		}
		if c >= 0x80 {
			panic("bytescan: a set for runs holds only ASCII")
		}
		rows[c&15] |= 1 << (c >> 4)
	}
	return rows
}
