package codec

import (
	"encoding/binary"
	"errors"
	"iter"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/zstd"
)

type zstdScheme struct {
	decoders map[int]*zstd.Decoder // by limit
	encoder  *zstd.Encoder
	scratch  []byte
	narrowed []byte // the copy that decodeNarrowed decodes
}

const (
	// zstdWindow is the farthest that our encoders look back.
	zstdWindow = 4 << 20
	// zstdWidestWindow is the most that libzstd accepts by default.
	zstdWidestWindow = 128 << 20
	// Without a stated content size, kafka-python 2.0 decodes no more than this.
	zstdUnstatedSize = 1 << 20
	zstdMagic        = "\x28\xb5\x2f\xfd"
	zstdFraming      = len(zstdMagic) + 2
	zstdSize32       = 2 << 6 // the descriptor's flag for a content size of four bytes
	zstdSizeWidth    = 4
	zstdEmptyBlock   = 3
	// Below this size our own search is done before the library has set up its best level.
	zstdBestFrom = 8 << 10
)

// An encoder at the best level holds tens of megabytes and few batches need one, so Coders share them.
var bestZstdEncoders = sync.Pool{New: func() any { return newZstdEncoder(zstd.SpeedBestCompression) }}

func newZstdEncoder(level zstd.EncoderLevel) *zstd.Encoder {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(zstdWindow), zstd.WithLowerEncoderMem(true),
		zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
	if err != nil {
		panic(err) // the options are constants
	}
	return encoder
}

func (z *zstdScheme) decompress(buf, src []byte, limit int) ([]byte, error) {
	decoder := z.decoders[limit]
	if decoder == nil {
		var err error
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(limit)))
		if err != nil {
			return nil, err
		}
		if z.decoders == nil {
			z.decoders = map[int]*zstd.Decoder{}
		}
		z.decoders[limit] = decoder
	}
	plain, err := decoder.DecodeAll(src, buf)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) {
		if plain, ok := z.decodeNarrowed(decoder, buf, src, limit); ok {
			return plain, nil
		}
	}
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return nil, ErrTooLarge
	}
	return plain, err
}

// decodeNarrowed decodes a copy of src that states a window within the limit. The library refuses
// a wider one, but an encoder that streams states its window before it knows how little it will get.
func (z *zstdScheme) decodeNarrowed(decoder *zstd.Decoder, buf, src []byte, limit int) (plain []byte, ok bool) {
	var header zstd.Header
	if header.Decode(src) != nil || header.Skippable || header.SingleSegment || header.WindowSize > zstdWidestWindow || limit < zstd.MinWindowSize {
		return nil, false
	}
	narrowed := append(z.narrowed[:0], src...)
	z.narrowed = reuse(narrowed)
	narrowed[zstdFraming-1] = byte(bits.Len(uint(limit/zstd.MinWindowSize))-1) << 3
	plain, err := decoder.DecodeAll(narrowed, buf)
	return plain, err == nil
}

func (z *zstdScheme) encodings(plain, _ []byte) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		defer func() { z.scratch = reuse(z.scratch) }()
		if z.encoder == nil {
			z.encoder = newZstdEncoder(zstd.SpeedBetterCompression)
		}
		library := func(encoder *zstd.Encoder) (more bool) {
			z.scratch = encoder.EncodeAll(plain, z.scratch[:0])
			var header zstd.Header
			blocks, err := header.DecodeAndStrip(z.scratch)
			return err != nil || yield(zstdFrame{blocks, len(plain)})
		}
		if !library(z.encoder) {
			return
		}
		if len(plain) >= zstdBestFrom {
			best := bestZstdEncoders.Get().(*zstd.Encoder)
			more := library(best)
			bestZstdEncoders.Put(best)
			if !more {
				return
			}
		}
		efforts := []int{2}
		if len(plain) <= maxPolished {
			efforts = append(efforts, 8)
		}
		for _, passes := range efforts {
			if z.scratch = appendZstdBlocks(z.scratch[:0], plain, passes); !yield(zstdFrame{z.scratch, len(plain)}) {
				return
			}
		}
	}
}

// zstdFrame is the blocks of a frame, without header or checksum.
type zstdFrame struct {
	blocks    []byte
	plainSize int
}

func (f zstdFrame) size() int { return zstdFraming + len(f.blocks) }

// pad spends the slack on zeros, which read as dictionary id 0 ("none") of one
// or two bytes, and as empty raw blocks.
func (f zstdFrame) pad(dst []byte, slack int) ([]byte, bool) {
	stateSize := f.plainSize > zstdUnstatedSize && slack >= zstdSizeWidth
	var descriptor byte
	if stateSize {
		descriptor, slack = zstdSize32, slack-zstdSizeWidth
	}
	idWidth := slack % zstdEmptyBlock
	var exponent byte
	for 1<<(10+exponent) < min(f.plainSize, zstdWindow) {
		exponent++
	}
	dst = append(dst, zstdMagic...)
	dst = append(dst, descriptor|byte(idWidth), exponent<<3)
	dst = append(dst, make([]byte, idWidth)...)
	if stateSize {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(f.plainSize))
	}
	dst = append(dst, make([]byte, slack-idWidth)...)
	return append(dst, f.blocks...), true
}
