package codec

import "slices"

// An oldDeflateBlock says where a block of a producer's stream lies.
type oldDeflateBlock struct {
	kind int
	// code has no table. A stored block has the fixed one.
	code deflateCode
	// bits follow the block's header.
	plain, sequences, bits span
}

// A deflateReader gets the sequences out of a stream, which no library tells.
type deflateReader struct {
	stream            []byte
	at                int // in bits
	literals, offsets symbolTable
}

// read appends a stream's sequences, and returns the blocks that are not empty. These
// are nil unless the stream spells size bytes.
func (r *deflateReader) read(stream []byte, sequences []sequence, size int) ([]oldDeflateBlock, []sequence) {
	r.stream = stream
	r.at = 0
	defer func() { r.stream = nil }()
	var blocks []oldDeflateBlock
	done := 0
	for last := false; !last; {
		last = r.take(1) == 1
		b := oldDeflateBlock{kind: r.take(2), code: fixedCode}
		b.plain.start, b.sequences.start, b.bits.start = done, len(sequences), r.at
		switch b.kind {
		case storedBlock:
			r.at += -r.at & 7
			length := r.take(32) & 0xffff
			r.at += 8 * length
			done += length
			sequences = append(sequences, sequence{literals: length})
		case dynamicBlock:
			var ok bool
			if b.code, ok = r.readCode(); !ok {
				return nil, sequences
			}
			fallthrough
		case fixedBlock:
			sequences, done = r.readSequences(sequences, b.code, done, size)
		default:
			return nil, sequences
		}
		if done > size || r.at > 8*len(stream) {
			return nil, sequences
		}
		b.plain.end, b.sequences.end, b.bits.end = done, len(sequences), r.at
		if done == b.plain.start {
			sequences = sequences[:b.sequences.start]
		} else {
			blocks = append(blocks, b)
		}
	}
	if done != size {
		return nil, sequences
	}
	return blocks, sequences
}

func (r *deflateReader) take(width int) int {
	r.at += width
	return bitsAt(r.stream, r.at-width, width)
}

func (r *deflateReader) readCode() (deflateCode, bool) {
	literals := endOfBlock + 1 + r.take(5)
	offsets := 1 + r.take(5)
	var own [tableSymbols]uint8
	for _, symbol := range tableOrder[:4+r.take(4)] {
		own[symbol] = uint8(r.take(3))
	}
	if literals > literalSymbols || offsets > offsetSymbols {
		return deflateCode{}, false
	}
	r.literals.fill(own[:])
	lengths := make([]uint8, 0, literalSymbols+offsetSymbols)
	for len(lengths) < literals+offsets {
		symbol, width := r.literals.find(wordAt(r.stream, r.at))
		if width == 0 || symbol == repeatPrevious && len(lengths) == 0 {
			return deflateCode{}, false
		}
		r.at += width
		length := uint8(symbol)
		if symbol == repeatPrevious {
			length = lengths[len(lengths)-1]
		} else if symbol > repeatPrevious {
			length = 0
		}
		for range max(1, tableLeast[symbol]+r.take(tableExtra[symbol])) {
			lengths = append(lengths, length)
		}
	}
	code := deflateCode{literals: make([]uint8, literalSymbols), offsets: make([]uint8, offsetSymbols)}
	copy(code.literals, lengths[:literals])
	copy(code.offsets, lengths[literals:])
	return code, len(lengths) == literals+offsets
}

// readSequences reads to the end of a block that follows done bytes, and returns how
// many are done then. That is more than size if the block is not valid.
func (r *deflateReader) readSequences(sequences []sequence, code deflateCode, done, size int) ([]sequence, int) {
	r.literals.fill(code.literals)
	r.offsets.fill(code.offsets)
	stream, at, literals := r.stream, r.at, 0
	for done+literals <= size {
		word := wordAt(stream, at) // has all of a match
		symbol, width := r.literals.find(word)
		at += width
		if width == 0 || symbol >= literalSymbols {
			break
		}
		if symbol < endOfBlock {
			literals++
			continue
		}
		if symbol == endOfBlock {
			r.at = at
			return append(sequences, sequence{literals: literals}), done + literals
		}
		word >>= width & 63
		length, extra := deflateMaxMatch, 0
		if symbol < literalSymbols-1 {
			extra = max(0, (symbol-endOfBlock-1)/4-1)
			length = 3 + (symbol-endOfBlock-1-4*extra)<<extra + int(word&(1<<extra-1))
		}
		word >>= extra & 63
		at += extra
		symbol, width = r.offsets.find(word)
		extra = max(0, symbol/2-1)
		offset := 1 + (symbol-2*extra)<<extra + int(word>>(width&63)&(1<<extra-1))
		at += width + extra
		if width == 0 || offset > min(done+literals, deflateWindow) {
			break
		}
		sequences = append(sequences, sequence{literals, length, offset})
		done += literals + length
		literals = 0
	}
	return sequences, size + 1
}

// A symbolTable has an entry for all that the next bits can be: a symbol, and in the
// lowest four bits the length of its code, or 0 if it has none.
type symbolTable []uint16

func (t *symbolTable) fill(lengths []uint8) {
	table := resize(*t, 1<<slices.Max(lengths))
	clear(table)
	for s, code := range canonicalCodes(lengths) {
		for i := int(code); lengths[s] > 0 && i < len(table); i += 1 << lengths[s] {
			table[i] = uint16(s)<<4 | uint16(lengths[s])
		}
	}
	*t = table
}

func (t symbolTable) find(word uint64) (symbol, width int) {
	entry := t[word&uint64(len(t)-1)]
	return int(entry >> 4), int(entry & 15)
}
