package batch

import (
	"encoding/binary"
	"math/bits"

	"github.com/kmend/kmend/internal/codec"
)

// An lz4 frame starts with a magic number, a descriptor, and one byte of the
// descriptor's hash. In magic 0, Java hashes the magic number too, and ignores
// the byte on reading. The codec knows only standard frames.
const (
	lz4DescriptorAt = 4
	lz4HasSize      = 0x08
)

// lz4ChecksumAt returns a position that may lie beyond a damaged frame.
func lz4ChecksumAt(frame []byte) int {
	if len(frame) > lz4DescriptorAt && frame[lz4DescriptorAt]&lz4HasSize != 0 {
		return lz4DescriptorAt + 2 + 8
	}
	return lz4DescriptorAt + 2
}

// standardLZ4 gives the batch's payload the standard checksum until restore is
// called, if it is an lz4 frame in magic 0.
func (b *Batch) standardLZ4(payload []byte) (restore func()) {
	at := lz4ChecksumAt(payload)
	if b.Magic != 0 || b.Codec != codec.LZ4 || at >= len(payload) {
		return func() {}
	}
	stored := payload[at]
	payload[at] = lz4Checksum(payload[lz4DescriptorAt:at])
	return func() { payload[at] = stored }
}

// breakLZ4 gives a valid frame the checksum that readers of magic 0 expect.
func breakLZ4(frame []byte) {
	at := lz4ChecksumAt(frame)
	frame[at] = lz4Checksum(frame[:at])
}

// lz4Checksum is the second byte of xxHash32, for fewer than 16 bytes. The lz4
// library does not export its own.
func lz4Checksum(data []byte) byte {
	const p1, p2, p3, p4, p5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	h := p5 + uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(data)*p3, 17) * p4
	}
	for _, c := range data {
		h = bits.RotateLeft32(h+uint32(c)*p5, 11) * p1
	}
	h = (h ^ h>>15) * p2
	h = (h ^ h>>13) * p3
	return byte((h ^ h>>16) >> 8)
}
