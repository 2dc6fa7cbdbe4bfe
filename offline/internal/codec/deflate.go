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
}

func (p *deflatePrices) literal(c byte) int { return p.literals[c] }

func (*deflatePrices) run(int) int { return 0 }

func (p *deflatePrices) match(length, offset int) int {
	l, lengthExtra := lengthSymbol(length)
	o, offsetExtra := offsetSymbol(offset)
	return p.literals[l] + p.offsets[o] + bit*(lengthExtra+offsetExtra)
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

// size is that of the block in bits, if it is written in this code.
func (n *deflateCounts) size(code deflateCode) int {
	return code.table.bits + n.extraBits + codedBits(n.literals[:], code.literals) + codedBits(n.offsets[:], code.offsets)
}

// deflateEffort says how hard appendDeflate tries.
type deflateEffort struct {
	blockSize int
	passes    int  // of parsing at the prices that the last parse suggests
	thorough  bool // in the search for a code with a short table
}

// appendDeflate appends a deflate stream of plain.
func appendDeflate(dst, plain []byte, effort deflateEffort) []byte {
	p := newParser(plain, deflateWindow)
	defer p.release()
	w := bitWriter{out: dst}
	for last := false; !last; {
		p.advance(effort.blockSize)
		last = p.end == len(plain)
		piece := plain[p.start:p.end]
		block := bestDeflateBlock(p, effort)
		if stored := len(piece) + len(emptyStored)*(len(piece)/deflateMaxStored+1); 8*stored < blockHeaderBits+block.bits {
			writeStored(&w, piece, last)
		} else {
			block.write(&w, piece, last)
		}
	}
	w.align()
	return w.out
}

type deflateBlock struct {
	sequences []sequence
	code      deflateCode
	bits      int
}

// bestDeflateBlock parses the piece for the fixed code, then again and again
// for a code of its own. The best parse depends on the code and the code on the
// parse, so this finds a local optimum; a thorough search starts twice.
func bestDeflateBlock(p *parser, effort deflateEffort) deflateBlock {
	piece := p.data[p.start:p.end]
	var price deflatePrices
	price.charge(fixedCode)
	sequences := p.parse(nil, 0, deflateRules, &price)
	counts := countSymbols(piece, sequences)
	best := deflateBlock{slices.Clone(sequences), fixedCode, counts.size(fixedCode)}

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
			sequences = p.parse(sequences[:0], 0, deflateRules, &price)
			counts = countSymbols(piece, sequences)
			code = dynamicCode(counts, effort.thorough)
			size := counts.size(code)
			if size < best.bits {
				best = deflateBlock{append(best.sequences[:0], sequences...), code, size}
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

func (b deflateBlock) write(w *bitWriter, plain []byte, last bool) {
	if b.code.table.bits == 0 {
		writeBlockHeader(w, fixedBlock, last)
	} else {
		writeBlockHeader(w, dynamicBlock, last)
		b.code.table.write(w)
	}
	literal, offset := symbolWriter(w, b.code.literals), symbolWriter(w, b.code.offsets)
	for _, s := range b.sequences {
		for _, c := range plain[:s.literals] {
			literal(int(c))
		}
		if plain = plain[s.literals+s.match:]; s.match > 0 {
			symbol, extra := lengthSymbol(s.match)
			literal(symbol)
			w.write((s.match-3)&(1<<extra-1), extra)
			symbol, extra = offsetSymbol(s.offset)
			offset(symbol)
			w.write((s.offset-1)&(1<<extra-1), extra)
		}
	}
	literal(endOfBlock)
}
