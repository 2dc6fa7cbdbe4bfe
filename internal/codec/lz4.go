package codec

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/pierrec/lz4/v4"
)

type lz4Scheme struct {
	source  bytes.Reader
	reader  *lz4.Reader
	fast    *lz4.Compressor
	high    *lz4.CompressorHC
	scratch []byte
}

const (
	lz4Magic    = "\x04\x22\x4d\x18"
	lz4Framing  = len(lz4Magic) + 3 + 4 // with descriptor and end mark
	lz4SizeWord = 4
	lz4Stored   = 1 << 31
	lz4MaxBlock = 4 << 20
	// lz4MaxPeeled bounds the search in lz4Frame.pad; each step costs an encoding.
	lz4MaxPeeled = 3
	// The library takes its level as the depth of its search. This one beats liblz4's default.
	lz4SearchDepth = 4
)

// lz4Descriptor returns the descriptor, with its checksum, of a frame of
// independent blocks (Java reads no others) that has no optional field.
func lz4Descriptor(plainSize int) string {
	switch {
	case plainSize <= 64<<10:
		return "\x60\x40\x82"
	case plainSize <= 256<<10:
		return "\x60\x50\xfb"
	case plainSize <= 1<<20:
		return "\x60\x60\x51"
	default:
		return "\x60\x70\x73"
	}
}

func (l *lz4Scheme) decompress(buf, src []byte, limit int) ([]byte, error) {
	l.source.Reset(src)
	defer l.source.Reset(nil)
	if l.reader == nil {
		l.reader = lz4.NewReader(nil)
	}
	l.reader.Reset(&l.source)
	return readAll(buf, l.reader, limit)
}

// An lz4Compressor writes one block to dst and returns its size.
type lz4Compressor func(src, dst []byte) (int, error)

func (l *lz4Scheme) encodings(plain, _ []byte) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		defer func() { l.scratch = reuse(l.scratch) }()
		if l.fast == nil {
			l.fast = new(lz4.Compressor)
			l.high = &lz4.CompressorHC{Level: lz4SearchDepth}
		}
		for _, compress := range []lz4Compressor{l.fast.CompressBlock, l.high.CompressBlock, compressLZ4} {
			var blocks []lz4Block
			blocks, l.scratch = lz4Blocks(l.scratch, plain, compress)
			if !yield(lz4Frame{plain, blocks, compress}) {
				return
			}
		}
	}
}

// lz4Block is a part of the data; packed is nil if compression gains nothing.
type lz4Block struct{ plain, packed []byte }

// gain is what the block saves over being stored.
func (b lz4Block) gain() int {
	if b.packed == nil {
		return 0
	}
	return len(b.plain) - len(b.packed)
}

func lz4Blocks(scratch, plain []byte, compress lz4Compressor) ([]lz4Block, []byte) {
	var blocks []lz4Block
	scratch = scratch[:0]
	for part := range slices.Chunk(plain, lz4MaxBlock) {
		scratch = slices.Grow(scratch, lz4.CompressBlockBound(len(part)))
		room := scratch[len(scratch):cap(scratch)]
		block := lz4Block{plain: part}
		if n, err := compress(part, room); err == nil && n > 0 && n < len(part) {
			block.packed, scratch = room[:n], scratch[:len(scratch)+n]
		}
		blocks = append(blocks, block)
	}
	return blocks, scratch
}

func lz4BlocksSize(blocks []lz4Block) (size int) {
	for _, b := range blocks {
		size += lz4SizeWord + len(b.plain) - b.gain()
	}
	return size
}

type lz4Frame struct {
	plain    []byte
	blocks   []lz4Block
	compress lz4Compressor
}

func (f lz4Frame) size() int { return lz4Framing + lz4BlocksSize(f.blocks) }

// pad loosens the blocks. Where that just misses the length, it peels bytes off
// the front into blocks of their own, which changes the sums, and tries again.
func (f lz4Frame) pad(dst []byte, slack int) ([]byte, bool) {
	dst = append(append(dst, lz4Magic...), lz4Descriptor(len(f.plain))...)
	blocks, budget := f.blocks, lz4BlocksSize(f.blocks)+slack
	for peeled := 0; ; peeled++ {
		if out, ok := appendLZ4Blocks(dst, blocks, budget-lz4BlocksSize(blocks)); ok {
			return binary.LittleEndian.AppendUint32(out, 0), true
		}
		if peeled == lz4MaxPeeled || peeled+1 >= len(f.plain) {
			return nil, false
		}
		dst, budget = appendStored(dst, f.plain[peeled:peeled+1]), budget-lz4SizeWord-1
		blocks, _ = lz4Blocks(nil, f.plain[peeled+1:], f.compress)
	}
}

// appendLZ4Blocks spends slack by storing blocks, then by shaving one, or, once
// all are stored, by splitting off blocks of one byte.
func appendLZ4Blocks(dst []byte, blocks []lz4Block, slack int) ([]byte, bool) {
	if slack < 0 {
		return nil, false
	}
	beyondStored := slack
	for _, b := range blocks {
		beyondStored -= b.gain()
	}
	for _, b := range blocks {
		switch {
		case beyondStored > 0:
			var rest int
			dst, rest = appendSplit(dst, b.plain, beyondStored)
			slack, beyondStored = slack-b.gain()-(beyondStored-rest), rest
		case slack >= b.gain():
			dst, slack = appendStored(dst, b.plain), slack-b.gain()
		default:
			var spent int
			dst, spent = appendShaved(dst, b, slack)
			slack -= spent
		}
	}
	return dst, slack == 0
}

// appendShaved appends a block that has grown by up to slack, and returns the growth.
// Nearly every sequence can take a byte, so the first few usually do.
func appendShaved(dst []byte, b lz4Block, slack int) ([]byte, int) {
	const spare = 8
	sequences, rest := parseSequences(b.packed, slack+spare)
	spent := shave(sequences, len(b.plain), slack)
	if spent < slack && len(rest) > 0 {
		sequences, rest = parseSequences(b.packed, len(b.packed))
		spent = shave(sequences, len(b.plain), slack)
	}
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(b.packed)+spent))
	return append(appendSequences(dst, sequences, b.plain), rest...), spent
}

func appendStored(dst, plain []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, lz4Stored|uint32(len(plain))), plain...)
}

// appendSplit stores plain and returns the slack that is left. A byte in a
// block of its own costs 4 more if it is stored, and 5 as a literal.
func appendSplit(dst, plain []byte, slack int) ([]byte, int) {
	for ; slack >= lz4SizeWord && len(plain) > 1; plain = plain[1:] {
		if slack%lz4SizeWord == 0 {
			dst, slack = appendStored(dst, plain[:1]), slack-lz4SizeWord
		} else {
			dst, slack = append(dst, 2, 0, 0, 0, 1<<4, plain[0]), slack-lz4SizeWord-1
		}
	}
	return appendStored(dst, plain), slack
}
