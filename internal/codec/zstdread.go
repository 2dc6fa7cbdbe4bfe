package codec

import (
	"math/bits"

	"github.com/klauspost/compress/zstd"
)

// An oldZstdBlock is a block of a producer's frame.
type oldZstdBlock struct {
	kind             int
	content          []byte
	plain, sequences span
	// The rest is of a compressed block.
	recentBefore, recentAfter recentOffsets
	// huffman starts with the code of the literals, if the block describes one.
	huffman []byte
	// tables are those that the decoder has after the block.
	tables [zstdFields]*fseTable
	// borrows says that it uses the code or a table of an earlier block.
	borrows bool
}

// A zstdReader gets the sequences out of a frame, which no library tells. It has no need of the literals.
type zstdReader struct {
	recent recentOffsets
	tables [zstdFields]*fseTable
	states [zstdFields][]fseState
}

// An fseState is what a decoder does in one state of a table.
type fseState struct {
	base         int32 // of the field's value
	next         uint16
	extra, width uint8 // the bits that add to base, and to next
}

// read appends a frame's sequences and those of its blocks that are not empty. It
// reports whether they spell size bytes.
func (r *zstdReader) read(frame []byte, blocks []oldZstdBlock, sequences []sequence, size int) ([]oldZstdBlock, []sequence, bool) {
	var header zstd.Header
	rest, err := header.DecodeAndStrip(frame)
	if err != nil || header.Skippable || header.DictionaryID != 0 {
		return blocks, sequences, false
	}
	r.recent = firstOffsets
	clear(r.tables[:])
	for done := 0; done < size; {
		word := bitsAt(rest, 0, 24)
		b := oldZstdBlock{kind: word >> 1 & 3, recentBefore: r.recent}
		length, stored := word>>3, word>>3
		if b.kind == zstdRun {
			stored = 1
		}
		if b.kind > zstdCompressed || zstdEmptyBlock+stored > len(rest) {
			return blocks, sequences, false
		}
		b.content, rest = rest[zstdEmptyBlock:][:stored], rest[zstdEmptyBlock+stored:]
		b.sequences.start = len(sequences)
		if b.kind == zstdCompressed {
			sequences, length = r.readBlock(&b, sequences, done)
		} else if length > 0 {
			sequences = append(sequences, sequence{literals: length})
		}
		last := word&1 == 1
		if length < 0 || length > min(zstdMaxBlock, size-done) || last && done+length < size {
			return blocks, sequences, false
		}
		if length > 0 {
			b.plain, b.sequences.end = span{done, done + length}, len(sequences)
			b.recentAfter, b.tables = r.recent, r.tables
			blocks = append(blocks, b)
		}
		done += length
	}
	return blocks, sequences, true
}

// readBlock appends the sequences of a compressed block that follows done bytes, and
// returns the size of its data. That is -1 if it is not valid, or is empty and may yet set tables.
func (r *zstdReader) readBlock(b *oldZstdBlock, sequences []sequence, done int) ([]sequence, int) {
	literals, rest := b.skipLiterals()
	if len(rest) == 0 {
		return sequences, -1
	}
	count, width := int(rest[0]), 1
	if count == 0xff {
		count, width = zstdLongCount+bitsAt(rest, 8, 16), 3
	} else if count >= 0x80 {
		count, width = (count-0x80)<<8+bitsAt(rest, 8, 8), 2
	}
	at := done
	if count > 0 {
		stream := r.readTables(b, rest[min(width, len(rest)):])
		if len(stream) == 0 {
			return sequences, -1
		}
		first := len(sequences)
		sequences = r.readSequences(sequences, stream, count)
		for _, s := range sequences[first:] {
			literals -= s.literals
			at += s.literals
			if s.offset <= 0 || s.offset > min(at, zstdWindow-1) {
				return sequences, -1
			}
			at += s.match
		}
	}
	if literals < 0 || at+literals == done {
		return sequences, -1
	}
	return append(sequences, sequence{literals: literals}), at + literals - done
}

// skipLiterals returns the number of a block's literals, and what follows them.
func (b *oldZstdBlock) skipLiterals() (literals int, rest []byte) {
	kind, format := bitsAt(b.content, 0, 2), bitsAt(b.content, 2, 2)
	var header, stored int
	if kind >= zstdCompressed {
		width := [...]int{10, 10, 14, 18}[format]
		header = (4 + 2*width) / 8
		literals, stored = bitsAt(b.content, 4, width), bitsAt(b.content, 4+width, width)
	} else {
		header = [...]int{1, 2, 1, 3}[format]
		skipped := min(2+header, 4)
		literals = bitsAt(b.content, skipped, 8*header-skipped)
		stored = literals
	}
	if kind == zstdRun {
		stored = 1
	}
	if header+stored > len(b.content) {
		return 0, nil
	}
	if kind == zstdCompressed {
		b.huffman = b.content[header:]
	}
	b.borrows = kind == zstdSameCode
	return literals, b.content[header+stored:]
}

// readTables returns what follows the tables, or nil if they are not valid.
func (r *zstdReader) readTables(b *oldZstdBlock, src []byte) []byte {
	if len(src) == 0 {
		return nil
	}
	modes, src := int(src[0]), src[1:]
	for i, field := range zstdFieldOf {
		t := r.tables[i]
		switch modes >> (6 - 2*i) & 3 {
		case fsePredefined:
			t = field.predefined
		case fseOneSymbol:
			if len(src) == 0 || int(src[0]) >= len(field.extra) {
				return nil
			}
			t = newFSETable(0, append(make([]int, src[0]), 1))
			src = src[1:]
		case fseDescribed:
			log, shares, size := readShares(src, field)
			if size > len(src) {
				return nil
			}
			t = newFSETable(log, shares)
			src = src[size:]
		default:
			b.borrows = true
		}
		if t == nil {
			return nil
		}
		r.tables[i] = t
		r.states[i] = t.decoder(r.states[i], field)
	}
	return src
}

// readShares undoes [describeShares]. The size that it has read exceeds src if that is not valid.
func readShares(src []byte, field *zstdField) (log int, shares []int, size int) {
	log = fseMinLog + bitsAt(src, 0, 4)
	shares = make([]int, 0, len(field.extra))
	at, remaining := 4, 1<<log+1
	for remaining > 1 && len(shares) < len(field.extra) {
		width := bits.Len(uint(remaining))
		short := 1<<width - 1 - remaining
		value := bitsAt(src, at, width-1)
		if value < short {
			width--
		} else if value = bitsAt(src, at, width); value >= 1<<(width-1) {
			value -= short
		}
		at += width
		shares = append(shares, value-1)
		remaining -= max(value-1, 1-value)
		for more := value == 1; more && len(shares) < len(field.extra); at += 2 {
			zeros := bitsAt(src, at, 2)
			shares = append(shares, make([]int, zeros)...)
			more = zeros == 3
		}
	}
	if remaining != 1 || log > field.maxLog {
		return 0, nil, len(src) + 1
	}
	return log, shares, (at + 7) / 8
}

// decoder returns the table's states, in buf's memory.
func (t *fseTable) decoder(buf []fseState, field *zstdField) []fseState {
	buf = resize(buf, 1<<t.log)
	for s, states := range t.states {
		for i, state := range states {
			rank := len(states) + i
			width := t.log + 1 - bits.Len(uint(rank))
			buf[state] = fseState{int32(field.base[s]), uint16(rank<<width - len(buf)), uint8(field.extra[s]), uint8(width)}
		}
	}
	return buf
}

// readSequences reads a stream from its end. Where that is too short, it reads zeros.
func (r *zstdReader) readSequences(sequences []sequence, stream []byte, count int) []sequence {
	at := 8*(len(stream)-1) + bits.Len8(stream[len(stream)-1]) - 1
	var first [zstdFields]int
	for i, t := range r.tables {
		at -= t.log
		first[i] = bitsAt(stream, at, t.log)
	}
	literalStates, offsetStates, matchStates := r.states[literalsField], r.states[offsetField], r.states[matchField]
	l, o, m := literalStates[first[literalsField]], offsetStates[first[offsetField]], matchStates[first[matchField]]
	recent := r.recent
	for range count {
		at -= int(o.extra)
		value := int(o.base) + bitsAt(stream, at, int(o.extra))
		at -= int(m.extra + l.extra)
		lengths := wordAt(stream, at)
		literals := int(l.base) + lowBits(lengths, l.extra)
		length := zstdMinMatch + int(m.base) + lowBits(lengths>>(l.extra&63), m.extra)
		recent = recent.after(value, literals > 0)
		sequences = append(sequences, sequence{literals, length, int(recent[0])})

		at -= int(l.width + m.width + o.width)
		steps := wordAt(stream, at)
		offsetStep := lowBits(steps, o.width)
		matchStep := lowBits(steps>>(o.width&63), m.width)
		literalStep := lowBits(steps>>((o.width+m.width)&63), l.width)
		l, o, m = literalStates[int(l.next)+literalStep], offsetStates[int(o.next)+offsetStep], matchStates[int(m.next)+matchStep]
	}
	r.recent = recent
	return sequences
}

// after undoes [recentOffsets.spell]. The first of the result is the offset that the value stands for.
func (r recentOffsets) after(value int, afterLiterals bool) recentOffsets {
	if value > len(r) {
		return recentOffsets{int32(value - len(r)), r[0], r[1]}
	}
	if !afterLiterals {
		value++
	}
	switch value {
	case 1:
		return r
	case 2:
		return recentOffsets{r[1], r[0], r[2]}
	case 3:
		return recentOffsets{r[2], r[0], r[1]}
	default:
		return recentOffsets{r[0] - 1, r[0], r[1]}
	}
}
