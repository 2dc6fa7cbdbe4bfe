package codec

import "bytes"

// appendZstdBlocks appends the blocks of a frame. It parses each several times,
// at the prices that the last parse suggests, and keeps the shortest.
func appendZstdBlocks(dst, plain []byte, passes int) []byte {
	p := zstdParser{parser: newParser(plain, zstdWindow-1)}
	defer p.release()
	var price zstdPrices
	price.set(plain[:min(len(plain), zstdMaxBlock)], false, [zstdFields]*fseTable{})
	var sequences []sequence
	w, before := bitWriter{out: dst}, &zstdBlock{recent: firstOffsets}
	for last := false; !last; {
		p.advance(zstdMaxBlock)
		last = p.end == len(plain)
		piece := plain[p.start:p.end]
		// Decoders before zstd 1.4.4 can refuse a run as the first block.
		if p.start > 0 && bytes.Count(piece, piece[:1]) == len(piece) {
			writeZstdBlock(&w, zstdRun, len(piece), piece[:1], last)
			continue
		}
		kind, best := zstdRaw, &zstdBlock{content: piece}
		for pass, size := 0, -1; pass < passes; pass++ {
			sequences = p.parse(sequences[:0], before.recent, &price)
			block := new(zstdBlock)
			block.encode(piece, sequences, before, true)
			price.set(block.literals, block.rawLiterals, block.tables)
			if len(block.content) < len(best.content) {
				kind, best = zstdCompressed, block
			}
			if len(block.content) == size {
				break
			}
			size = len(block.content)
		}
		writeZstdBlock(&w, kind, len(best.content), best.content, last)
		if kind == zstdCompressed {
			before = best
		}
	}
	return w.out
}

func writeZstdBlock(w *bitWriter, kind, size int, content []byte, last bool) {
	header := size<<3 | kind<<1
	if last {
		header |= 1
	}
	w.write(header, 24)
	w.out = append(w.out, content...)
}

type zstdPrices struct {
	literals [256]int
	symbols  [zstdFields][64]int
}

// set takes what a block has. The predefined table stands in for one that is nil.
func (p *zstdPrices) set(literals []byte, rawLiterals bool, tables [zstdFields]*fseTable) {
	var counts [len(p.literals)]int
	for _, c := range literals {
		counts[c]++
	}
	estimate(p.literals[:], counts[:])
	for c, price := range p.literals {
		if p.literals[c] = max(price, bit); rawLiterals {
			p.literals[c] = 8 * bit
		}
	}
	for i, table := range tables {
		if table == nil {
			table = zstdFieldOf[i].predefined
		}
		table.charge(p.symbols[i][:])
		for s, extra := range zstdFieldOf[i].extra {
			p.symbols[i][s] += bit * extra
		}
	}
}

func (p *zstdPrices) field(i, value int) int { return p.symbols[i][zstdFieldOf[i].symbol(value)] }

// A zstdParser also follows the recent offsets along each path, since they set
// the price of a match.
type zstdParser struct {
	*parser
	recent []recentOffsets // by step
}

func (p *zstdParser) parse(dst []sequence, recent recentOffsets, price *zstdPrices) []sequence {
	steps := p.begin(0)
	p.recent = resize(p.recent, len(steps))
	p.recent[0] = recent
	// How far the data is known to match at some offsets, so that a long match is compared once.
	var known [61]struct {
		offset int32
		end    int
	}
	spare := 64 * len(steps) // bytes to compare beyond the usual length, since offsets can evict each other
	for at := p.start; at < p.end; at = p.after(at) {
		i := at - p.start
		from, c := steps[i], p.data[at]
		literal, matches := p.edges(at, p.end)
		if !literal && matches == nil {
			continue
		}
		run, recent := int(from.literals), p.recent[i]
		cost := from.cost + price.literals[c] + price.field(literalsField, run+1) - price.field(literalsField, run)
		if literal && cost <= steps[i+1].cost {
			steps[i+1], p.recent[i+1] = step{cost: cost, literals: from.literals + 1}, recent
		}

		tried := zstdMinMatch - 1
		try := func(length int, offset int32) {
			if length <= tried {
				return
			}
			value, after := recent.spell(offset, run > 0)
			base := from.cost + price.field(offsetField, value) + price.field(literalsField, 0)
			for n := nextCut(tried, length); n <= length; n = nextCut(n, length) {
				if cost := base + price.field(matchField, n-zstdMinMatch); cost < steps[i+n].cost {
					steps[i+n], p.recent[i+n] = step{cost: cost, match: match{int32(n), offset}}, after
				}
			}
			tried = length
		}
		for _, offset := range recent.choices(run > 0) {
			if 0 < offset && int(offset) <= at {
				k := &known[offset%int32(len(known))]
				if k.offset != offset || k.end < at {
					k.offset, k.end = offset, at
				}
				limit := min(max(k.end, at+comparedLength+spare), p.end)
				shared := sharedPrefix(p.data[k.end:limit], p.data[k.end-int(offset):])
				k.end, spare = k.end+shared, max(0, spare-max(0, shared-comparedLength))
				try(k.end-at, offset)
			}
		}
		for _, m := range matches {
			try(min(int(m.length), p.end-at), m.offset)
		}
	}
	return p.trace(dst)
}
