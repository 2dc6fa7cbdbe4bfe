package codec

import (
	"encoding/binary"
	"hash/adler32"
)

// zlibStream is a deflate stream of plain, in the framing of RFC 1950.
type zlibStream struct{ plain, stream []byte }

const (
	zlibHeader  = "\x78\x9c"
	zlibFraming = len(zlibHeader) + 4
	// emptyFixedBits is the size of an empty block in the fixed code: its header and its end.
	emptyFixedBits = blockHeaderBits + 7
	// These bound the search in zlibStream.shifted, in which each step costs an encoding.
	zlibMaxShifted = 256 << 10
	zlibMaxPeeled  = 4
)

func (z zlibStream) size() int { return zlibFraming + len(z.stream) }

// pad spends the slack on empty blocks, as zlib has no field to spare.
func (z zlibStream) pad(dst []byte, slack int) ([]byte, bool) {
	dst = append(dst, zlibHeader...)
	if padded, ok := appendEmptyBlocks(dst, slack); ok {
		dst = append(padded, z.stream...)
	} else if stream, ok := z.shifted(len(z.stream) + slack); ok {
		dst = append(dst, stream...)
	} else {
		return nil, false
	}
	return binary.BigEndian.AppendUint32(dst, adler32.Checksum(z.plain)), true
}

// appendEmptyBlocks appends exactly size bytes of empty blocks. A stored one must come
// last, to end on a byte. With up to two fixed ones before it, it takes 5, 6 or 7 bytes.
func appendEmptyBlocks(dst []byte, size int) ([]byte, bool) {
	const mostFixed = 2
	stored := size / len(emptyStored)
	fixed := size % len(emptyStored)
	if size < 0 || fixed > mostFixed*stored {
		return nil, false
	}
	w := bitWriter{out: dst}
	for range stored {
		for range min(fixed, mostFixed) {
			w.write(fixedBlock<<1, emptyFixedBits)
			fixed--
		}
		writeBlockHeader(&w, storedBlock, false)
		w.align()
		w.out = append(w.out, emptyStored[1:]...)
	}
	return w.out, true
}

// shifted returns a stream of exactly size bytes, where that is too few more than the
// stream has for [appendEmptyBlocks]. Each empty fixed block in front adds 10 bits, which
// passes over one length in five. Giving the first bytes a block of their own changes which.
func (z zlibStream) shifted(size int) ([]byte, bool) {
	const mostFixed = 12
	if len(z.plain) > zlibMaxShifted {
		return nil, false
	}
	effort := deflateEffort{blockSize: pieceSize, passes: 1}
	if len(z.plain) <= deflateWindow {
		effort = deflateEffort{blockSize: pieceSize, passes: 6, thorough: true}
	}
	for peeled := 0; peeled <= zlibMaxPeeled && peeled < len(z.plain); peeled++ {
		for fixed := 0; fixed <= mostFixed; fixed++ {
			var w bitWriter
			for range fixed {
				w.write(fixedBlock<<1, emptyFixedBits)
			}
			if peeled > 0 {
				writeBlockHeader(&w, fixedBlock, false)
				literal := symbolWriter(&w, fixedCode.literals)
				for _, c := range z.plain[:peeled] {
					literal(int(c))
				}
				literal(endOfBlock)
			}
			stream := finishDeflate(w, z.plain[peeled:], effort)
			if padded, ok := appendEmptyBlocks(nil, size-len(stream)); ok {
				return append(padded, stream...), true
			}
			if len(stream) > size {
				break
			}
		}
	}
	return nil, false
}
