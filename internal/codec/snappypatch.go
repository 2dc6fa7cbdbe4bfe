package codec

import "encoding/binary"

// patch joins the chunks of a framed payload into one, which alone saves some bytes.
func (*snappyScheme) patch(p *patcher, old []byte) func() encoding {
	if !readSnappy(p, old) {
		return nil
	}
	return func() encoding {
		p.begin(1)
		p.enter(span{0, len(p.plain)}, 1<<16-1, snappyRules.maxMatch)
		sequences := p.revise(p.old, 0, func() speller { return fixedSpeller{snappyRules, snappyPrices{}} })
		if sequences == nil {
			sequences = p.old
		}
		p.out = binary.AppendUvarint(p.out[:0], uint64(len(p.plain)))
		plain := p.plain
		for _, s := range sequences {
			p.out = appendSnappySequence(p.out, s, plain)
			plain = plain[s.literals+s.match:]
		}
		return snappyBlock{p.plain, p.out, isXerial(old)}
	}
}

// readSnappy puts a payload's sequences in p.old, and reports whether they spell all the data.
func readSnappy(p *patcher, payload []byte) bool {
	p.old = p.old[:0]
	framed := isXerial(payload)
	if framed {
		payload = payload[len(xerialHeader):]
	}
	done, literals := 0, 0
	for len(payload) > 0 {
		block := payload
		payload = nil
		if framed {
			if len(block) < 4 || int64(binary.BigEndian.Uint32(block)) > int64(len(block)-4) {
				return false
			}
			end := 4 + int(binary.BigEndian.Uint32(block))
			block, payload = block[4:end], block[end:]
		}
		_, n := binary.Uvarint(block)
		if n <= 0 {
			return false
		}
		for block = block[n:]; len(block) > 0; {
			element := block
			if len(block) < maxLiteralTagWidth {
				var padded [maxLiteralTagWidth]byte
				copy(padded[:], block)
				element = padded[:]
			}
			length, offset, size := snappyElement(element)
			isCopy := block[0]&3 != 0
			// The library also reads S2, in which the offset 0 has a meaning.
			if size > len(block) || isCopy && (offset == 0 || offset > done) {
				return false
			}
			if isCopy {
				p.old = append(p.old, sequence{literals, length, offset})
				literals = 0
			} else {
				literals += length
			}
			done += length
			block = block[size:]
		}
	}
	p.old = append(p.old, sequence{literals: literals})
	return done == len(p.plain)
}
