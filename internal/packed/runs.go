package packed

// Passing over text that holds nothing packed. Every byte of a scan goes through this.

import "encoding/binary"

// mayBeInBase64 has the alphabets, and the signs that begin an escape.
var mayBeInBase64 = func() (table [256]bool) {
	for c := range table {
		table[c] = digits[c] != notDigit || c == '\\' || c == '%'
	}
	return table
}()

// nextRunPortable returns where the first run of [minBase64] bytes of [mayBeInBase64] starts, or len(data).
// It also reports whether it has passed over a byte for which [hasBinary] holds, and may look further.
func nextRunPortable(data []byte) (start int, binary bool) {
	// The bytes from start up to known are all in a run.
	for known := 0; start+minBase64 <= len(data); {
		end := start + minBase64
		at := end
		for at > known && mayBeInBase64[data[at-1]] {
			at--
		}
		if at == known {
			return start, hasBinary(data[:start])
		}
		start = at
		known = end
	}
	return len(data), hasBinary(data)
}

const (
	everyByte = 0x0101010101010101
	highBits  = 0x80 * everyByte
	wordSize  = 8
)

// hasBinary reports whether data has a byte below the tab or beyond ASCII, as all compressed data has.
func hasBinary(data []byte) bool {
	var seen uint64
	for len(data) >= wordSize {
		word := binary.LittleEndian.Uint64(data)
		seen |= word | (word - '\t'*everyByte)
		data = data[wordSize:]
	}
	for _, c := range data {
		seen |= uint64(c | (c - '\t'))
	}
	return seen&highBits != 0
}
