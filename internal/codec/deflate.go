package codec

import (
	"math/bits"
	"slices"
)

// The format is that of RFC 1951.
const (
	deflateWindow    = 32 << 10
	deflateMaxMatch  = 258
	deflateMaxStored = 1<<16 - 1
	endOfBlock       = 256
	literalSymbols   = 286 // bytes, the end of a block, and match lengths
	offsetSymbols    = 30
	blockHeaderBits  = 3
)

const (
	storedBlock = iota
	fixedBlock
	dynamicBlock
)

var deflateRules = rules{minMatch: 3, maxMatch: deflateMaxMatch}

// lengthSymbol returns a match length's symbol and its number of extra bits,
// which are the lowest of length-3.
func lengthSymbol(length int) (symbol, extra int) {
	if length == deflateMaxMatch {
		return literalSymbols - 1, 0
	}
	extra = max(0, bits.Len(uint(length-3))-3)
	return endOfBlock + 1 + 4*extra + (length-3)>>extra, extra
}

// offsetSymbol is the like for an offset; the extra bits are those of offset-1.
func offsetSymbol(offset int) (symbol, extra int) {
	extra = max(0, bits.Len(uint(offset-1))-2)
	return 2*extra + (offset-1)>>extra, extra
}

type deflatePrices struct {
	literals [literalSymbols]int
	offsets  [offsetSymbols]int
	lengths  [deflateMaxMatch + 1]int // follows from literals
}

func (p *deflatePrices) literal(c byte) int { return p.literals[c] }

func (*deflatePrices) run(int) int { return 0 }

func (p *deflatePrices) offset(offset int) int {
	symbol, extra := offsetSymbol(offset)
	return p.offsets[symbol] + bit*extra
}

func (p *deflatePrices) match(length, _ int) int { return p.lengths[length] }

// settle sets the prices of the lengths from those of their symbols.
func (p *deflatePrices) settle() {
	for length := shortestMatch; length <= deflateMaxMatch; length++ {
		symbol, extra := lengthSymbol(length)
		p.lengths[length] = p.literals[symbol] + bit*extra
	}
}

// parse parses the piece at these prices.
func (p *deflatePrices) parse(dst []sequence, piece *parser) []sequence {
	p.settle()
	return piece.parse(dst, 0, deflateRules, p)
}

// charge sets the prices to a code's lengths.
func (p *deflatePrices) charge(code deflateCode) {
	set := func(price []int, lengths []uint8) {
		unused := slices.Max(lengths) + 4 // it would need an entry in the table
		for s := range price {
			if price[s] = bit * int(lengths[s]); lengths[s] == 0 {
				price[s] = bit * int(unused)
			}
		}
	}
	set(p.literals[:], code.literals)
	set(p.offsets[:], code.offsets)
}

// deflateCounts is how often a block uses each symbol.
type deflateCounts struct {
	literals  [literalSymbols]int
	offsets   [offsetSymbols]int
	extraBits int
}

func countSymbols(plain []byte, sequences []sequence) *deflateCounts {
	n := new(deflateCounts)
	n.literals[endOfBlock] = 1
	for _, s := range sequences {
		for _, c := range plain[:s.literals] {
			n.literals[c]++
		}
		if plain = plain[s.literals+s.match:]; s.match > 0 {
			l, lengthExtra := lengthSymbol(s.match)
			o, offsetExtra := offsetSymbol(s.offset)
			n.literals[l]++
			n.offsets[o]++
			n.extraBits += lengthExtra + offsetExtra
		}
	}
	return n
}

// add makes the counts those of one block that has the other's symbols too.
func (n *deflateCounts) add(other *deflateCounts) {
	for s, count := range other.literals {
		n.literals[s] += count
	}
	for s, count := range other.offsets {
		n.offsets[s] += count
	}
	n.literals[endOfBlock] = 1
	n.extraBits += other.extraBits
}

// size is that of the block in bits, if it is written in this code.
func (n *deflateCounts) size(code deflateCode) int {
	return code.table.bits + n.extraBits + codedBits(n.literals[:], code.literals) + codedBits(n.offsets[:], code.offsets)
}

// deflateEffort says how hard appendDeflate tries.
type deflateEffort struct {
	blockSize int
	passes    int  // of parsing at the prices that the last parse suggests
	thorough  bool // in the search for a code with a short table
	split     bool // blocks where that is shorter
}

// appendDeflate appends a deflate stream of plain. Repetitive data takes a few
// bytes for a piece, so neither a table nor a broken match may mark its end.
func appendDeflate(dst, plain []byte, effort deflateEffort) []byte {
	return finishDeflate(bitWriter{out: dst}, plain, effort)
}

// finishDeflate is [appendDeflate] behind blocks that w already has.
func finishDeflate(w bitWriter, plain []byte, effort deflateEffort) []byte {
	p := newParser(plain, deflateWindow)
	defer p.release()
	write := deflateBlock.write
	if effort.split {
		write = deflateBlock.writeSplit
	}
	var open deflateBlock
	for done, last := 0, false; !last; {
		p.advanceFrom(done, effort.blockSize)
		block := bestDeflateBlock(p, effort)
		if last = p.end == len(plain); !last {
			block = block.head(len(block.plain) - 2*longMatch)
		}
		if done == 0 {
			open = block
		} else if !open.absorb(block) {
			write(open, &w, false)
			open = block
		}
		done += len(block.plain)
	}
	write(open, &w, true)
	w.align()
	return w.out
}

type deflateBlock struct {
	plain     []byte // its capacity covers the data that follows
	sequences []sequence
	counts    *deflateCounts
	code      deflateCode
	bits      int
}

// head returns the block without the matches that end beyond size bytes.
func (b deflateBlock) head(size int) deflateBlock {
	at := 0
	for i, s := range b.sequences {
		if at+s.literals+s.match > size {
			literals := min(s.literals, size-at)
			b.plain, b.sequences = b.plain[:at+literals], append(b.sequences[:i], sequence{literals: literals})
			break
		}
		at += s.literals + s.match
	}
	b.counts = countSymbols(b.plain, b.sequences)
	b.code = dynamicCode(b.counts, false)
	b.bits = b.counts.size(b.code)
	return b
}

// absorb adds the next block to b, if one code for both is shorter.
func (b *deflateBlock) absorb(next deflateBlock) bool {
	const maxSequences = 1 << 16 // bounds the memory; a table is nothing beside so many
	if len(b.sequences) > maxSequences {
		return false
	}
	both := *b.counts
	both.add(next.counts)
	code := dynamicCode(&both, false)
	size := both.size(code)
	if size > min(b.bits, b.storedBits())+blockHeaderBits+min(next.bits, next.storedBits()) {
		return false
	}
	*b = deflateBlock{b.plain[:len(b.plain)+len(next.plain)], append(b.sequences, next.sequences...), &both, code, size}
	return true
}

// storedBits is the size of the block without compression, less one header.
func (b deflateBlock) storedBits() int {
	return 8*(len(b.plain)+len(emptyStored)*(len(b.plain)/deflateMaxStored+1)) - blockHeaderBits
}

// bestDeflateBlock parses the piece for the fixed code, then again and again
// for a code of its own. The best parse depends on the code and the code on the
// parse, so this finds a local optimum; a thorough search starts twice.
func bestDeflateBlock(p *parser, effort deflateEffort) deflateBlock {
	piece := p.data[p.start:p.end]
	var price deflatePrices
	price.charge(fixedCode)
	sequences := price.parse(nil, p)
	counts := countSymbols(piece, sequences)
	best := deflateBlock{piece, slices.Clone(sequences), counts, fixedCode, counts.size(fixedCode)}

	starts := []*deflateCounts{counts}
	if effort.thorough {
		starts = append(starts, countSymbols(piece, []sequence{{literals: len(piece)}}))
	}
	for _, counts := range starts {
		var code deflateCode
		// Estimates explore better; the code's own lengths then settle the last bits.
		for pass, before := 0, 0; pass < effort.passes; pass++ {
			if pass <= effort.passes/2 {
				estimate(price.literals[:], counts.literals[:])
				estimate(price.offsets[:], counts.offsets[:])
			} else {
				price.charge(code)
			}
			sequences = price.parse(sequences[:0], p)
			counts = countSymbols(piece, sequences)
			code = dynamicCode(counts, effort.thorough)
			size := counts.size(code)
			if size < best.bits {
				best = deflateBlock{piece, append(best.sequences[:0], sequences...), counts, code, size}
			}
			if size == before { // on to the next kind of prices
				if pass > effort.passes/2 {
					break
				}
				pass = effort.passes / 2
			}
			before = size
		}
	}
	return best
}

func writeBlockHeader(w *bitWriter, kind int, last bool) {
	if last {
		w.write(kind<<1|1, blockHeaderBits)
	} else {
		w.write(kind<<1, blockHeaderBits)
	}
}

func writeStored(w *bitWriter, plain []byte, last bool) {
	for len(plain) > 0 {
		n := min(len(plain), deflateMaxStored)
		writeBlockHeader(w, storedBlock, last && n == len(plain))
		w.align()
		w.write(n, 16)
		w.write(n^0xffff, 16)
		w.out, plain = append(w.out, plain[:n]...), plain[n:]
	}
}

func (b deflateBlock) write(w *bitWriter, last bool) {
	plain := b.plain
	if b.storedBits() < b.bits {
		writeStored(w, plain, last)
		return
	}
	if b.code.table.bits == 0 {
		writeBlockHeader(w, fixedBlock, last)
	} else {
		writeBlockHeader(w, dynamicBlock, last)
		b.code.table.write(w)
	}
	literalCodes, offsetCodes := canonicalCodes(b.code.literals), canonicalCodes(b.code.offsets)
	for _, s := range b.sequences {
		for _, c := range plain[:s.literals] {
			w.write(int(literalCodes[c]), int(b.code.literals[c]))
		}
		if plain = plain[s.literals+s.match:]; s.match > 0 {
			symbol, extra := lengthSymbol(s.match)
			joined := bitString{int(literalCodes[symbol]), int(b.code.literals[symbol])}
			joined = joined.and(bitString{(s.match - 3) & (1<<extra - 1), extra})
			symbol, extra = offsetSymbol(s.offset)
			joined = joined.and(bitString{int(offsetCodes[symbol]), int(b.code.offsets[symbol])})
			joined = joined.and(bitString{(s.offset - 1) & (1<<extra - 1), extra})
			w.write(joined.value, joined.width)
		}
	}
	w.write(int(literalCodes[endOfBlock]), int(b.code.literals[endOfBlock]))
}
