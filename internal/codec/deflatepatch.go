package codec

import "bytes"

// deflatePatcher is the memory that patches of gzip reuse.
type deflatePatcher struct {
	reader deflateReader
	price  deflatePrices
}

// patch keeps the producer's blocks. It copies those that need no change, and gives
// each other one a new code, as the old one has counted the old bytes.
func (*gzipScheme) patch(p *patcher, old []byte) func() encoding {
	stream := gzipStream(old)
	var blocks []oldDeflateBlock
	blocks, p.old = p.deflate.reader.read(stream, p.old[:0], len(p.plain))
	if blocks == nil {
		return nil
	}
	return func() encoding {
		p.begin(8 * bit)
		p.enter(span{0, len(p.plain)}, deflateWindow, deflateMaxMatch)
		w := bitWriter{out: p.out[:0]}
		for i, b := range blocks {
			patchDeflateBlock(p, &w, stream, b, i == len(blocks)-1)
		}
		w.align()
		p.out = w.out
		return gzipMember{p.plain, p.out}
	}
}

func patchDeflateBlock(p *patcher, w *bitWriter, stream []byte, b oldDeflateBlock, last bool) {
	plain, debt := p.plain[b.plain.start:b.plain.end], p.debt
	sequences := p.revise(p.old[b.sequences.start:b.sequences.end], b.plain.start, func() speller {
		p.debt += 8 * bit // a new code seldom comes out as the prices foretell
		price := &p.deflate.price
		price.charge(b.code)
		price.settle()
		return fixedSpeller{deflateRules, price}
	})
	switch {
	case sequences != nil:
		before := w.bits()
		if p.whole {
			newDeflateBlock(plain, sequences, true).writeSplit(w, last)
		} else {
			newDeflateBlock(plain, sequences, false).write(w, last)
		}
		p.debt = debt + bit*(w.bits()-before-blockHeaderBits-(b.bits.end-b.bits.start))
	case b.kind == storedBlock:
		writeStored(w, plain, last)
	default:
		writeBlockHeader(w, b.kind, last)
		const step = 48
		for at := b.bits.start; at < b.bits.end; at += step {
			width := min(step, b.bits.end-at)
			w.write(bitsAt(stream, at, width), width)
		}
	}
}

// gzipStream returns what follows the header of a member, or nil if there is none.
func gzipStream(member []byte) []byte {
	const headerSize, flagChecksum, flagExtra, flagName = 10, 0x02, 0x04, 0x08
	if len(member) < gzipFraming || !bytes.HasPrefix(member, []byte{0x1f, 0x8b, 8}) {
		return nil
	}
	flags, rest := member[3], member[headerSize:]
	if flags&flagExtra != 0 {
		rest = rest[min(2+bitsAt(rest, 0, 16), len(rest)):]
	}
	for _, flag := range []byte{flagName, gzipFlagComment} {
		if flags&flag != 0 {
			_, rest, _ = bytes.Cut(rest, []byte{0})
		}
	}
	if flags&flagChecksum != 0 {
		rest = rest[min(2, len(rest)):]
	}
	return rest
}
