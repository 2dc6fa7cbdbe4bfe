package codec

import (
	"bytes"
	"encoding/binary"
)

// The flags of a frame's descriptor.
const (
	lz4HasDictionary = 1 << 0
	lz4HasSize       = 1 << 3
	lz4BlockSums     = 1 << 4
	lz4Independent   = 1 << 5
)

// patch treats each block on its own, and copies those that need no change.
func (l *lz4Scheme) patch(p *patcher, old []byte) func() encoding {
	blocks, ends := readLZ4Frame(p, old)
	if blocks == nil {
		return nil
	}
	all := p.old
	return func() encoding {
		defer func() { p.old = all }()
		p.begin(1)
		p.out = p.out[:0]
		frame := lz4Frame{plain: p.plain, compress: compressLZ4}
		at, first := 0, 0
		for i, b := range blocks {
			p.enter(span{at, at + len(b.plain)}, lz4Window, lz4MaxBlock)
			p.old = all[first:ends[i]]
			if sequences := p.revise(p.old, 0, newLZ4Speller); sequences != nil {
				start := len(p.out)
				p.out = appendSequences(p.out, sequences, b.plain)
				b.packed = p.out[start:]
			}
			if len(b.packed) >= len(b.plain) {
				b.packed = nil
			}
			frame.blocks = append(frame.blocks, b)
			at += len(b.plain)
			first = ends[i]
		}
		return frame
	}
}

func newLZ4Speller() speller { return fixedSpeller{lz4Rules, lz4Prices{}} }

// readLZ4Frame puts the sequences of a frame's blocks in p.old, where each block's end at
// its element of ends. It returns nil unless the frame has independent blocks and all the data.
func readLZ4Frame(p *patcher, frame []byte) (blocks []lz4Block, ends []int) {
	if len(frame) < lz4Framing || !bytes.HasPrefix(frame, []byte(lz4Magic)) {
		return nil, nil
	}
	flags := frame[len(lz4Magic)]
	if flags&(lz4Independent|lz4HasDictionary) != lz4Independent {
		return nil, nil
	}
	at, sum := lz4Framing-lz4SizeWord, 0
	if flags&lz4HasSize != 0 {
		at += 8
	}
	if flags&lz4BlockSums != 0 {
		sum = 4
	}
	p.old = p.old[:0]
	for rest := p.plain; len(rest) > 0; {
		if at+lz4SizeWord > len(frame) {
			return nil, nil
		}
		word := binary.LittleEndian.Uint32(frame[at:])
		at += lz4SizeWord
		stored := int(word &^ lz4Stored)
		if stored == 0 || stored > len(frame)-at {
			return nil, nil
		}
		var b lz4Block
		size := stored
		if word&lz4Stored != 0 {
			p.old = append(p.old, sequence{literals: size})
		} else {
			b.packed = frame[at : at+stored]
			p.old, size = readLZ4Block(p.old, b.packed)
		}
		if size <= 0 || size > min(len(rest), lz4MaxBlock) {
			return nil, nil
		}
		b.plain, rest = rest[:size], rest[size:]
		blocks = append(blocks, b)
		ends = append(ends, len(p.old))
		at += stored + sum
	}
	return blocks, ends
}

// readLZ4Block appends a block's sequences, and returns the size of its data. That
// is -1 if the reference decoder could refuse the block.
func readLZ4Block(sequences []sequence, block []byte) ([]sequence, int) {
	size, lastMatchAt := 0, -lz4MatchMargin
	for at := 0; at < len(block); {
		var s sequence
		s, at = lz4Sequence(block, at)
		sequences = append(sequences, s)
		size += s.literals
		if s.match == 0 {
			if at != len(block) || lastMatchAt >= 0 && (s.literals < lz4LastLiterals || size-lastMatchAt < lz4MatchMargin) {
				break
			}
			return sequences, size
		}
		if s.offset == 0 || s.offset > size {
			break
		}
		lastMatchAt = size
		size += s.match
	}
	return sequences, -1
}
