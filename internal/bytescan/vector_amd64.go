package bytescan

import "golang.org/x/sys/cpu"

// Every processor with BMI2 also has LZCNT, which package cpu does not tell.
var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// findRunsVector takes a text of at least 32 bytes.
//
//go:noescape
func findRunsVector(f *RunFinder, text []byte, runs []Run) (count int, seen Seen)

// nextVector takes a text with at least 32 places, of which from is one.
//
//go:noescape
func nextVector(s *Sieve, text *byte, from, places int) int

// literalVector takes a text with at least 32 places.
//
//go:noescape
func literalVector(l *Literal, text *byte, places int) bool
