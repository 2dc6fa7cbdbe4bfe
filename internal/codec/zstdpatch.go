package codec

import (
	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

// zstdPatcher is the state of a patch of zstd, and its [speller].
type zstdPatcher struct {
	reader zstdReader
	blocks []oldZstdBlock
	// before is what the decoder knows after the blocks that have been written.
	before, current *zstdBlock
	// huffman, if set, describes a code that before does not have yet.
	huffman []byte
	// diverged says that the decoder's code or tables may not be the producer's.
	diverged bool

	parser   zstdParser
	price    zstdPrices
	recent   recentOffsets // after the followed sequences
	followed int
}

// patch keeps the producer's blocks. It copies those that need no change, and gives
// each other one new tables, as the old ones have counted the old bytes.
func (*zstdScheme) patch(p *patcher, old []byte) func() encoding {
	z := &p.zstd
	var ok bool
	z.blocks, p.old, ok = z.reader.read(old, z.blocks[:0], p.old[:0], len(p.plain))
	if !ok {
		return nil
	}
	if z.before == nil {
		z.before, z.current = new(zstdBlock), new(zstdBlock)
	}
	var header zstd.Header
	stated := len(p.plain) > zstdUnstatedSize && header.Decode(old) == nil && header.HasFCS
	return func() encoding {
		p.begin(8 * bit)
		p.enter(span{0, len(p.plain)}, zstdWindow-1, zstdMaxBlock)
		z.before.forget()
		z.huffman = nil
		z.diverged = false
		w := bitWriter{out: p.out[:0]}
		for i := range z.blocks {
			z.patchBlock(p, &w, &z.blocks[i], i == len(z.blocks)-1)
		}
		z.huffman = nil
		p.out = w.out
		frame := zstdFrame{p.out, len(p.plain)}
		if stated {
			return statedZstdFrame{frame}
		}
		return frame
	}
}

// statedZstdFrame keeps the room for a content size that the producer had stated.
type statedZstdFrame struct{ frame zstdFrame }

func (f statedZstdFrame) size() int { return f.frame.size() + zstdSizeWidth }

func (f statedZstdFrame) pad(dst []byte, slack int) ([]byte, bool) {
	return f.frame.pad(dst, slack+zstdSizeWidth)
}

func (z *zstdPatcher) patchBlock(p *patcher, w *bitWriter, b *oldZstdBlock, last bool) {
	plain, old, debt := p.plain[b.plain.start:b.plain.end], p.old[b.sequences.start:b.sequences.end], p.debt
	sequences := p.revise(old, b.plain.start, func() speller {
		// New tables seldom come out as the prices foretell, and a second attempt costs more than a margin.
		const marginOneIn = 3000
		p.debt += 8 * bit * (1 + len(b.content)/marginOneIn)
		return z.speller(plain, old, b)
	})
	lostContext := b.kind == zstdCompressed && (z.before.recent != b.recentBefore || b.borrows && z.diverged)
	if sequences == nil && !lostContext && len(b.content) <= len(plain) {
		z.copyBlock(w, b, last)
		return
	}
	if sequences == nil {
		sequences = old
	}
	if z.huffman != nil {
		if _, _, err := huff0.ReadTable(z.huffman, &z.before.code); err != nil {
			z.before.code.TransferCTable(&noHuffmanCode)
		}
		z.huffman = nil
	}
	z.current.encode(plain, sequences, z.before, p.whole)
	kind, content := zstdRaw, plain
	if len(z.current.content) < len(plain) {
		kind, content = zstdCompressed, z.current.content
		z.before, z.current = z.current, z.before
	}
	z.diverged = true
	writeZstdBlock(w, kind, len(content), content, last)
	p.debt = debt + 8*bit*(len(content)-len(b.content))
}

func (z *zstdPatcher) copyBlock(w *bitWriter, b *oldZstdBlock, last bool) {
	if b.kind != zstdCompressed {
		writeZstdBlock(w, b.kind, b.plain.end-b.plain.start, b.content, last)
		return
	}
	writeZstdBlock(w, b.kind, len(b.content), b.content, last)
	z.before.recent = b.recentAfter
	if b.huffman != nil {
		z.huffman = b.huffman
	}
	if hasMatches := b.sequences.end-b.sequences.start > 1; hasMatches {
		z.before.tables = b.tables
		z.diverged = z.diverged && b.huffman == nil
	}
	for i := range z.before.symbols {
		z.before.symbols[i] = z.before.symbols[i][:0]
	}
}

// speller sets the prices to those of the producer's block.
func (z *zstdPatcher) speller(plain []byte, old []sequence, b *oldZstdBlock) speller {
	literals := z.current.literals[:0] // which is free until the block is encoded
	for _, s := range old {
		literals = appendShort(literals, plain, s.literals)
		plain = plain[s.literals+s.match:]
	}
	z.current.literals = literals
	rawLiterals := b.kind == zstdCompressed && b.content[0]&3 == zstdRaw
	z.price.set(literals, rawLiterals, b.tables)
	z.recent = z.before.recent
	z.followed = 0
	return z
}

// follow passes over all but the last sequences. These nearly always settle the
// recent offsets, and a wrong one only makes a price wrong.
func (z *zstdPatcher) follow(revised []sequence) {
	const last = 16
	for _, s := range revised[max(z.followed, len(revised)-last):] {
		_, z.recent = z.recent.spell(int32(s.offset), s.literals > 0)
	}
	z.followed = len(revised)
}

func (z *zstdPatcher) search(dst []sequence, p *parser, piece span) []sequence {
	p.start, p.end = piece.start, piece.end
	z.parser.parser = p
	return z.parser.parse(dst, z.recent, &z.price)
}

func (z *zstdPatcher) cost(data []byte, sequences []sequence) (total int) {
	recent, run := z.recent, 0
	for _, s := range sequences {
		for _, c := range data[:s.literals] {
			total += z.price.literals[c]
		}
		data = data[s.literals+s.match:]
		run += s.literals
		if s.match > 0 {
			var value int
			value, recent = recent.spell(int32(s.offset), run > 0)
			total += z.price.field(literalsField, run) + z.price.field(offsetField, value) + z.price.field(matchField, s.match-zstdMinMatch)
			run = 0
		}
	}
	return total
}
