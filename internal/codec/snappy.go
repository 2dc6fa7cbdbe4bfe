package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"math/bits"

	"github.com/klauspost/compress/s2"
)

type snappyScheme struct{ scratch []byte }

// Java clients frame snappy as the xerial library does: a magic, two version
// numbers, then blocks that each follow their length. Others write one raw block.
const (
	xerialMagic   = "\x82SNAPPY\x00"
	xerialHeader  = xerialMagic + "\x00\x00\x00\x01\x00\x00\x00\x01"
	xerialFraming = len(xerialHeader) + 4
)

func isXerial(src []byte) bool {
	return len(src) >= len(xerialHeader) && bytes.HasPrefix(src, []byte(xerialMagic))
}

func (*snappyScheme) decompress(buf, src []byte, limit int) ([]byte, error) {
	if !isXerial(src) {
		return appendSnappyBlock(buf, src, limit)
	}
	for src = src[len(xerialHeader):]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, errors.New("a chunk runs past the end")
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		var err error
		if buf, err = appendSnappyBlock(buf, src[4:end], limit); err != nil {
			return nil, err
		}
		src = src[end:]
	}
	return buf, nil
}

func appendSnappyBlock(buf, block []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if size > limit-len(buf) {
		return nil, ErrTooLarge
	}
	buf = grow(buf, size, limit)
	end := len(buf) + size
	if _, err := s2.Decode(buf[len(buf):end:end], block); err != nil {
		return nil, err
	}
	return buf[:end], nil
}

// encodings keeps the old framing if any encoder allows it. Every client reads
// both, so the last resort is to save the framing's bytes.
func (s *snappyScheme) encodings(plain, old []byte) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		defer func() { s.scratch = reuse(s.scratch) }()
		framed := isXerial(old)
		var tightest []byte
		for _, encode := range []func(dst, src []byte) []byte{s2.EncodeSnappyBetter, encodeSnappy} {
			if tightest != nil {
				s.scratch = nil // it holds the tightest
			}
			s.scratch = encode(s.scratch[:cap(s.scratch)], plain)
			if !yield(snappyBlock{plain, s.scratch, framed}) {
				return
			}
			if tightest == nil || len(s.scratch) < len(tightest) {
				tightest = s.scratch
			}
		}
		if framed {
			yield(snappyBlock{plain, tightest, false})
		}
	}
}

const snappyWindow = 1<<20 - 1

// The format has shorter copies, but the reference encoder writes none.
var snappyRules = rules{minMatch: 4, maxMatch: 64}

// snappyPrices counts bytes.
type snappyPrices struct{}

func (snappyPrices) literal(byte) int { return 1 }

func (snappyPrices) run(n int) int { return min(n, literalTagWidth(n)) }

func (snappyPrices) offset(int) int { return 0 }

func (snappyPrices) match(length, offset int) int { return copyWidth(offset, length) }

// encodeSnappy returns the raw block on the shortest path, in buf's memory.
func encodeSnappy(buf, plain []byte) []byte {
	block := binary.AppendUvarint(buf[:0], uint64(len(plain)))
	for s := range cheapest(plain, snappyWindow, snappyRules, snappyPrices{}) {
		block = appendSnappySequence(block, s, plain)
		plain = plain[s.literals+s.match:]
	}
	return block
}

// appendSnappySequence appends the elements of a sequence that plain starts with.
func appendSnappySequence(block []byte, s sequence, plain []byte) []byte {
	if s.literals > 0 {
		block = appendLiterals(block, plain[:s.literals], literalTagWidth(s.literals))
	}
	if s.match > 0 {
		block = appendCopy(block, s.offset, s.match)
	}
	return block
}

// snappyBlock is a raw snappy block of plain.
type snappyBlock struct {
	plain, block []byte
	framed       bool
}

func (b snappyBlock) size() int {
	if b.framed {
		return xerialFraming + len(b.block)
	}
	return len(b.block)
}

// pad spells out the start of the data as literals, whose cost can be chosen to
// the byte, and keeps the elements that follow. Package packed finds a block in a field by
// how it starts, so the first literal has a tag of several bytes, or a copy follows it.
func (b snappyBlock) pad(dst []byte, slack int) ([]byte, bool) {
	if b.framed {
		dst = append(dst, xerialHeader...)
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(b.block)+slack))
	}
	if slack == 0 {
		return append(dst, b.block...), true
	}
	_, n := binary.Uvarint(b.block)
	dst = append(dst, b.block[:n]...)
	rest, budget := b.block[n:], len(b.block)-n+slack
	for done := 0; len(rest) > 0; {
		length, offset, size := snappyElement(rest)
		rest = rest[size:]
		done += length
		tags := budget - len(rest) - done
		literalFollows := len(rest) > 0 && rest[0]&3 == 0
		if tags > maxLiteralTags(done) || tags == 1 && literalFollows {
			continue
		}
		if tags >= literalTagWidth(done) {
			return append(appendLiterals(dst, b.plain[:done], tags), rest...), true
		}
		// Spelling out all of this copy costs too much: keep its end.
		for kept := 1; offset > 0 && kept < length; kept++ {
			var buf [5]byte
			element, spelt := appendCopy(buf[:0], offset, kept), done-kept
			if tags := budget - len(rest) - len(element) - spelt; tags >= literalTagWidth(spelt) && tags <= maxLiteralTags(spelt) {
				dst = appendLiterals(dst, b.plain[:spelt], tags)
				return append(append(dst, element...), rest...), true
			}
		}
		break
	}
	return nil, false
}

// snappyElement reads the first element of a valid block: the number of bytes
// it stands for, its offset (0 for a literal) and its own size.
func snappyElement(src []byte) (length, offset, size int) {
	high := int(src[0] >> 2)
	switch src[0] & 3 {
	case 0:
		width := max(0, high-59)
		if width > 0 {
			var field [4]byte
			copy(field[:], src[1:1+width])
			high = int(binary.LittleEndian.Uint32(field[:]))
		}
		return high + 1, 0, 1 + width + high + 1
	case 1:
		return high&7 + 4, high>>3<<8 | int(src[1]), 2
	case 2:
		return high + 1, int(binary.LittleEndian.Uint16(src[1:])), 3
	default:
		return high + 1, int(binary.LittleEndian.Uint32(src[1:])), 5
	}
}

func copyWidth(offset, length int) int {
	switch {
	case offset < 1<<11 && 4 <= length && length < 12:
		return 2
	case offset < 1<<16:
		return 3
	default:
		return 5
	}
}

func appendCopy(dst []byte, offset, length int) []byte {
	switch copyWidth(offset, length) {
	case 2:
		return append(dst, byte(offset>>8<<5|(length-4)<<2|1), byte(offset))
	case 3:
		return binary.LittleEndian.AppendUint16(append(dst, byte(length-1)<<2|2), uint16(offset))
	default:
		return binary.LittleEndian.AppendUint32(append(dst, byte(length-1)<<2|3), uint32(offset))
	}
}

const maxLiteralTagWidth = 5

func literalTagWidth(length int) int {
	if length <= 60 {
		return 1
	}
	return 1 + (bits.Len(uint(length-1))+7)/8
}

func maxLiteralTags(length int) int { return length - 1 + maxLiteralTagWidth }

// appendLiterals spells data with exactly that many bytes of tags: one literal,
// whose tag is widened if there are two or more, then literals of one byte.
func appendLiterals(dst, data []byte, tags int) []byte {
	singles := min(max(0, tags-max(2, literalTagWidth(len(data)))), len(data)-1)
	first := data[:len(data)-singles]
	if width := tags - singles - 1; width == 0 {
		dst = append(dst, byte(len(first)-1)<<2)
	} else {
		var field [4]byte
		binary.LittleEndian.PutUint32(field[:], uint32(len(first)-1))
		dst = append(append(dst, byte(59+width)<<2), field[:width]...)
	}
	dst = append(dst, first...)
	for _, c := range data[len(first):] {
		dst = append(dst, 0, c)
	}
	return dst
}
