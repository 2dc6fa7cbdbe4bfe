//go:build !amd64

package bytescan

// As this is false, the functions below are never called.
var hasVectors = false

func findRunsVector(*RunFinder, []byte, []Run) (int, Seen) { panic("no vectors") }

func nextVector(*Sieve, *byte, int, int) int { panic("no vectors") }

func literalVector(*Literal, *byte, int) bool { panic("no vectors") }
