package codec

// Compressing a value again that its producer had compressed. Its readers are not
// Kafka's clients but any library's, so the framing must stay the one that it was.

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Framing is a way in which producers compress a key, a value or a part of one.
type Framing uint8

// The framings.
const (
	GzipMembers Framing = iota + 1
	ZlibStream
	ZstdFrames
	LZ4Frames
	SnappyRaw
	SnappyXerial
	SnappyStream
)

// Refit returns an encoding of plain to replace old. It has size bytes if any
// encoder can reach that length, and otherwise the tightest. It has not been decoded.
func (c *Coder) Refit(f Framing, plain, old []byte, size int) ([]byte, error) {
	var tightest []byte
	for e := range c.valueEncodings(f, plain, old) {
		if slack := size - e.size(); slack >= 0 {
			if out, ok := e.pad(nil, slack); ok {
				return out, nil
			}
		}
		if tightest == nil || e.size() < len(tightest) {
			tightest, _ = e.pad(nil, 0)
		}
	}
	if tightest == nil {
		return nil, errors.New("the encoder gave nothing")
	}
	return tightest, nil
}

func (c *Coder) valueEncodings(f Framing, plain, old []byte) iter.Seq[encoding] {
	switch f {
	case GzipMembers:
		return c.gzip.encodings(plain, old)
	case ZlibStream:
		return reframed(c.gzip.encodings(plain, old), func(m gzipMember) encoding { return zlibStream{plain: plain, stream: m.stream} })
	case ZstdFrames:
		var header zstd.Header
		_ = header.Decode(old) // a header that cannot be read asks for nothing
		return reframed(c.zstd.encodings(plain, old), func(f zstdFrame) encoding {
			return zstdValue{frame: f, plain: plain, sized: header.HasFCS || header.Skippable, checksum: header.HasCheckSum}
		})
	case LZ4Frames:
		return c.lz4.encodings(plain, old)
	case SnappyStream:
		return snappyStreams(plain)
	default:
		return reframed(c.snappy.encodings(plain, nil), func(b snappyBlock) encoding {
			b.framed = f == SnappyXerial
			return b
		})
	}
}

// reframed converts each of a scheme's encodings, which are all of the type E.
func reframed[E encoding](all iter.Seq[encoding], convert func(E) encoding) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		for e := range all {
			own, _ := e.(E)
			if !yield(convert(own)) {
				return
			}
		}
	}
}

// zstdValue is a frame that states its content's size if the old one did, as the
// one-call readers of several libraries need that. It keeps a checksum where there is room.
type zstdValue struct {
	frame           zstdFrame
	plain           []byte
	sized, checksum bool
}

const (
	zstdSingleSegment = 1 << 5
	zstdHasChecksum   = 1 << 2
	zstdChecksumWidth = 4
)

// sizeField returns the descriptor's flag for the content's size, and the field.
func (v zstdValue) sizeField() (byte, []byte) {
	const twoByteBase = 256
	switch size := len(v.plain); {
	case size < twoByteBase:
		return 0, []byte{byte(size)}
	case size < twoByteBase+1<<16:
		return 1 << 6, binary.LittleEndian.AppendUint16(nil, uint16(size-twoByteBase))
	default:
		return zstdSize32, binary.LittleEndian.AppendUint32(nil, uint32(size))
	}
}

func (v zstdValue) size() int {
	if !v.sized {
		return v.frame.size()
	}
	_, field := v.sizeField()
	return len(zstdMagic) + 1 + len(field) + len(v.frame.blocks)
}

func (v zstdValue) pad(dst []byte, slack int) ([]byte, bool) {
	descriptorAt := len(dst) + len(zstdMagic)
	checksum := v.checksum && slack >= zstdChecksumWidth
	if checksum {
		slack -= zstdChecksumWidth
	}
	if v.sized {
		flag, field := v.sizeField()
		idWidth := slack % zstdEmptyBlock
		descriptor := []byte{flag | zstdSingleSegment | byte(idWidth)}
		dst = slices.Concat(dst, []byte(zstdMagic), descriptor, make([]byte, idWidth), field, make([]byte, slack-idWidth), v.frame.blocks)
	} else {
		dst, _ = v.frame.pad(dst, slack) // it reaches every length
	}
	if checksum {
		dst[descriptorAt] |= zstdHasChecksum
		dst = binary.LittleEndian.AppendUint32(dst, uint32(xxhash.Sum64(v.plain)))
	}
	return dst, true
}

// Snappy's own framing is a header, then chunks of a kind, a length and a checksum.
const (
	snappyStreamHeader = "\xff\x06\x00\x00sNaPpY"
	snappyChunkPlain   = 64 << 10
	snappyChunkHeader  = 4
	snappyChunkCRC     = 4
	snappyCompressed   = 0x00
	snappyStored       = 0x01
	snappyPadding      = 0xfe
)

// snappyChunks has a block for each chunk of a stream.
type snappyChunks []snappyBlock

func snappyStreams(plain []byte) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		for _, encode := range []func(dst, src []byte) []byte{s2.EncodeSnappyBetter, encodeSnappy} {
			var chunks snappyChunks
			for part := range slices.Chunk(plain, snappyChunkPlain) {
				chunks = append(chunks, snappyBlock{plain: part, block: encode(nil, part)})
			}
			if !yield(chunks) {
				return
			}
		}
	}
}

func (chunks snappyChunks) size() int {
	size := len(snappyStreamHeader)
	for _, b := range chunks {
		size += snappyChunkHeader + snappyChunkCRC + min(len(b.block), len(b.plain))
	}
	return size
}

// pad spends the slack on padding chunks. Less than a chunk's header goes into a block.
func (chunks snappyChunks) pad(dst []byte, slack int) ([]byte, bool) {
	dst = append(dst, snappyStreamHeader...)
	for slack >= snappyChunkHeader {
		size := slack - snappyChunkHeader
		if size > snappyChunkPlain {
			size = snappyChunkPlain / 2 // leaves room for the next one's header
		}
		dst = appendSnappyChunk(dst, snappyPadding, make([]byte, size))
		slack -= snappyChunkHeader + size
	}
	for _, b := range chunks {
		kind := byte(snappyCompressed)
		body := b.block
		if len(b.block) >= len(b.plain) {
			kind = snappyStored
			body = b.plain
		}
		if extra := len(body) + slack - len(b.block); slack > 0 && extra >= 0 {
			if padded, ok := b.pad(nil, extra); ok {
				kind = snappyCompressed
				body = padded
				slack = 0
			}
		}
		sum := crc32.Checksum(b.plain, crc32.MakeTable(crc32.Castagnoli))
		masked := binary.LittleEndian.AppendUint32(nil, (sum>>15|sum<<17)+0xa282ead8)
		dst = appendSnappyChunk(dst, kind, append(masked, body...))
	}
	return dst, slack == 0
}

func appendSnappyChunk(dst []byte, kind byte, body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(body))<<8|uint32(kind)), body...)
}
