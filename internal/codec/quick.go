package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	// quickBlock is the block size of lz4 and snappy. Java's readers hold a buffer of that size.
	quickBlock = 64 << 10
	// quickWindow spans a batch of the usual limit, and is memory that each zstd encoder holds.
	quickWindow = 1 << 20
)

// Quick compresses as a producer does: fast, to whatever length comes out. The
// zero value is ready; it keeps its encoders between calls and serves one goroutine.
type Quick struct {
	gzip *gzip.Writer
	lz4  *lz4.Compressor
	zstd *zstd.Encoder
}

// Compress appends an encoding of plain to dst.
func (q *Quick) Compress(t Type, dst, plain []byte) ([]byte, error) {
	switch t {
	case Gzip:
		return q.appendGzip(dst, plain), nil
	case Snappy:
		return appendQuickSnappy(dst, plain), nil
	case LZ4:
		return q.appendLZ4(dst, plain), nil
	case Zstd:
		return q.appendZstd(dst, plain)
	default:
		return nil, fmt.Errorf("%v is not a compression codec", t)
	}
}

func (q *Quick) appendGzip(dst, plain []byte) []byte {
	out := bytes.NewBuffer(dst)
	if q.gzip == nil {
		q.gzip = gzip.NewWriter(out)
	}
	q.gzip.Reset(out)
	_, _ = q.gzip.Write(plain) // a bytes.Buffer takes everything
	_ = q.gzip.Close()
	dst = out.Bytes()
	*out = bytes.Buffer{} // the writer must not keep the caller's memory alive
	return dst
}

func appendQuickSnappy(dst, plain []byte) []byte {
	const lengthSize = 4
	dst = append(dst, xerialHeader...)
	for part := range slices.Chunk(plain, quickBlock) {
		dst = slices.Grow(dst, lengthSize+s2.MaxEncodedLen(len(part)))
		block := s2.EncodeSnappy(dst[len(dst)+lengthSize:cap(dst)], part)
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(block)))
		dst = dst[:len(dst)+len(block)]
	}
	return dst
}

func (q *Quick) appendLZ4(dst, plain []byte) []byte {
	if q.lz4 == nil {
		q.lz4 = new(lz4.Compressor)
	}
	dst = append(dst, lz4Magic...)
	dst = append(dst, lz4Descriptor(quickBlock)...)
	for part := range slices.Chunk(plain, quickBlock) {
		dst = slices.Grow(dst, lz4SizeWord+lz4.CompressBlockBound(len(part)))
		n, err := q.lz4.CompressBlock(part, dst[len(dst)+lz4SizeWord:cap(dst)])
		if err != nil || n == 0 || n >= len(part) {
			dst = appendStored(dst, part)
			continue
		}
		dst = binary.LittleEndian.AppendUint32(dst, uint32(n))
		dst = dst[:len(dst)+n]
	}
	return binary.LittleEndian.AppendUint32(dst, 0)
}

// appendZstd uses the fastest level, since the default would be most of a stream's work.
func (q *Quick) appendZstd(dst, plain []byte) ([]byte, error) {
	if q.zstd == nil {
		var err error
		q.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(quickWindow), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
	}
	return q.zstd.EncodeAll(plain, dst), nil
}
