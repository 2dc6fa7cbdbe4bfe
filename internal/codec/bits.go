package codec

import "encoding/binary"

// Deflate and zstd pack bits from the lowest of each byte.

// A bitWriter may overwrite the capacity of out beyond its length.
type bitWriter struct {
	out     []byte
	pending uint64
	count   int
}

// write takes up to 56 bits.
func (w *bitWriter) write(value, width int) {
	pending, count := w.pending|uint64(value)<<(w.count&7), w.count+width
	w.out = binary.LittleEndian.AppendUint64(w.out, pending)[:len(w.out)+count>>3]
	w.pending, w.count = pending>>(count&56), count&7
}

// align fills the current byte with zeros.
func (w *bitWriter) align() { w.write(0, -w.count&7) }

// bits returns how many have been written.
func (w *bitWriter) bits() int { return 8*len(w.out) + w.count }

// A bitString is the lowest width bits of value, which has no others.
type bitString struct{ value, width int }

func (b bitString) and(next bitString) bitString {
	return bitString{b.value | next.value<<(b.width&63), b.width + next.width}
}

// wordAt returns at least 57 bits from a position on. Outside of data they are zeros.
func wordAt(data []byte, at int) uint64 {
	if i := at >> 3; i >= 0 && i+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[i:]) >> (at & 7)
	}
	return wordAtEnd(data, at)
}

func wordAtEnd(data []byte, at int) uint64 {
	var word [8]byte
	if at >= 0 {
		copy(word[:], data[min(at>>3, len(data)):])
	}
	return binary.LittleEndian.Uint64(word[:]) >> (at & 7)
}

func lowBits(word uint64, width uint8) int { return int(word & (1<<(width&63) - 1)) }

func bitsAt(data []byte, at, width int) int { return lowBits(wordAt(data, at), uint8(width)) }

// appendShort appends the first n bytes of src. Most runs of literals are short, and
// a copy of a fixed size takes no call. It may overwrite dst's capacity beyond the result.
func appendShort(dst, src []byte, n int) []byte {
	const short = 16
	if end := len(dst); n <= short && len(src) >= short && cap(dst)-end >= short {
		*(*[short]byte)(dst[end : end+short]) = [short]byte(src)
		return dst[:end+n]
	}
	return append(dst, src[:n]...)
}
