package codec

import "math"

// writeSplit writes the block as several, where codes of their own gain more than their
// tables cost. A batch's first records, which have no earlier ones to copy from and
// shorter offsets, often use other symbols than all the rest.
func (b deflateBlock) writeSplit(w *bitWriter, last bool) {
	const mostLevels = 4 // bounds the search
	parts := b.split(nil, mostLevels)
	for i, part := range parts {
		part.write(w, last && i == len(parts)-1)
	}
}

func (b deflateBlock) split(parts []deflateBlock, levels int) []deflateBlock {
	const leastBits = 8 * 512 // a smaller block cannot pay for a second table
	if levels == 0 || len(b.sequences) < 2 || b.bits < leastBits {
		return append(parts, b)
	}
	head, tail := b.cut(b.bestCut(), true)
	if head.bits+blockHeaderBits+tail.bits >= b.bits || min(head.storedBits()-head.bits, tail.storedBits()-tail.bits) < 0 {
		return append(parts, b) // the size of a stored block depends on where it starts
	}
	return tail.split(head.split(parts, levels-1), levels-1)
}

// bestCut tries a few places, then a few around the best of them, and so on.
func (b deflateBlock) bestCut() (best int) {
	const places = 8
	least := math.MaxInt
	for low, high := 1, len(b.sequences)-1; ; {
		step := max(1, (high-low)/places)
		for n := low; n <= high; n += step {
			if head, tail := b.cut(n, false); head.bits+tail.bits < least {
				best, least = n, head.bits+tail.bits
			}
		}
		if step == 1 {
			return best
		}
		low, high = max(1, best-step+1), min(len(b.sequences)-1, best+step-1)
	}
}

// cut returns a block of the first n sequences, and one of the others.
func (b deflateBlock) cut(n int, thorough bool) (head, tail deflateBlock) {
	size := 0
	for _, s := range b.sequences[:n] {
		size += s.literals + s.match
	}
	return newDeflateBlock(b.plain[:size], b.sequences[:n], thorough), newDeflateBlock(b.plain[size:], b.sequences[n:], thorough)
}

// newDeflateBlock chooses the code for some sequences.
func newDeflateBlock(plain []byte, sequences []sequence, thorough bool) deflateBlock {
	counts := countSymbols(plain, sequences)
	code := dynamicCode(counts, thorough)
	if counts.size(fixedCode) <= counts.size(code) {
		code = fixedCode
	}
	return deflateBlock{plain, sequences, counts, code, counts.size(code)}
}
