// Package noise makes text that hardly compresses, and that a test can foretell.
package noise

import (
	"crypto/sha256"
	"math/rand/v2"
)

// Of returns as many random printable characters as b has bytes, seeded by b.
// Nil stays nil.
func Of(b []byte) []byte {
	if b == nil {
		return nil
	}
	random, text := rand.New(rand.NewChaCha8(sha256.Sum256(b))), make([]byte, len(b))
	for i := range text {
		text[i] = byte('!' + random.IntN('~'-'!'+1))
	}
	return text
}
