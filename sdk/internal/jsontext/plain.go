package jsontext

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// View returns b as a string without copying it. The string must not be used once b may have changed.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// plainEnd returns the position of the first quote or backslash from i on, or len(b).
// It tests eight bytes at a time. Most strings are too short to repay a call to vector code.
func plainEnd(b []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(b); i += 8 {
		word := binary.LittleEndian.Uint64(b[i : i+8])
		quotes := word ^ ones*'"'
		backslashes := word ^ ones*'\\'
		// Taking one from a zero byte sets its high bit. Its borrow can mark later bytes, but no earlier one.
		if zeros := ((quotes-ones)&^quotes | (backslashes-ones)&^backslashes) & highs; zeros != 0 {
			return i + bits.TrailingZeros64(zeros)/8
		}
	}
	for i < len(b) && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}
