package codec

import (
	"encoding/binary"
	"slices"
)

const (
	lz4MinMatch = 4
	// No match may start within this many bytes of a block's end.
	lz4MatchMargin  = 12
	lz4LastLiterals = 5
	lz4Window       = 1<<16 - 1
	// Lengths from here on continue in further bytes.
	lz4LongLength = 15
)

var lz4Rules = rules{minMatch: lz4MinMatch, maxMatch: lz4MaxBlock, startMargin: lz4MatchMargin, endMargin: lz4LastLiterals}

// lz4Prices counts bytes.
type lz4Prices struct{}

const lz4TokenAndOffset = 3

func (lz4Prices) literal(byte) int        { return 1 }
func (lz4Prices) run(n int) int           { return lengthCost(n) }
func (lz4Prices) offset(int) int          { return lz4TokenAndOffset }
func (lz4Prices) match(length, _ int) int { return lengthCost(length - lz4MinMatch) }

// compressLZ4 is the [lz4Compressor] that takes the shortest path.
func compressLZ4(src, dst []byte) (int, error) {
	sequences := slices.Collect(cheapest(src, lz4Window, lz4Rules, lz4Prices{}))
	return len(appendSequences(dst[:0], sequences, src)), nil
}

// parseSequences reads a valid block.
func parseSequences(block []byte) []sequence {
	length := func(n int) int {
		for more := n == lz4LongLength; more; block = block[1:] {
			n, more = n+int(block[0]), block[0] == 255
		}
		return n
	}
	var sequences []sequence
	for len(block) > 0 {
		token := int(block[0])
		block = block[1:]
		s := sequence{literals: length(token >> 4)}
		if block = block[s.literals:]; len(block) > 0 {
			s.offset, block = int(binary.LittleEndian.Uint16(block)), block[2:]
			s.match = lz4MinMatch + length(token&lz4LongLength)
		}
		sequences = append(sequences, s)
	}
	return sequences
}

func appendSequences(dst []byte, sequences []sequence, plain []byte) []byte {
	length := func(n int) {
		for n -= lz4LongLength; n >= 0; n -= 255 {
			dst = append(dst, byte(min(n, 255)))
		}
	}
	for _, s := range sequences {
		if s.match == dropped {
			continue
		}
		match := max(0, s.match-lz4MinMatch)
		dst = append(dst, byte(min(s.literals, lz4LongLength)<<4|min(match, lz4LongLength)))
		length(s.literals)
		dst = append(dst, plain[:s.literals]...)
		if s.match > 0 {
			dst = binary.LittleEndian.AppendUint16(dst, uint16(s.offset))
			length(match)
		}
		plain = plain[s.literals+s.match:]
	}
	return dst
}

func literalsCost(n int) int { return n + lengthCost(n) }

func lengthCost(n int) int { return (n + 255 - lz4LongLength) / 255 }

// dropped, as a match's length, marks a sequence that has become a part of the
// next one's literals.
const dropped = -1

// shave turns matched bytes into literals until the block has grown by slack,
// or as near below that as it gets, and returns the growth.
func shave(sequences []sequence, plainSize, slack int) (spent int) {
	start := 0 // of the current sequence's literals
	for i := 0; i+1 < len(sequences) && spent < slack; i++ {
		s, next := &sequences[i], &sequences[i+1]
		before := literalsCost(s.literals) + lengthCost(s.match-lz4MinMatch) + literalsCost(next.literals)
		merged := s.literals + s.match + next.literals
		if cost := literalsCost(merged) - before - lz4TokenAndOffset; cost <= slack-spent {
			s.match, next.literals, spent = dropped, merged, spent+cost
			continue
		}
		// A cut costs its length, give or take a length byte on each of three
		// fields. Where the tail alone jumps over the mark, the head helps.
		const jitter = 3
		var best struct{ head, tail, cost int }
		most := min(slack-spent+jitter, s.match-lz4MinMatch)
		for cut := max(0, most-2*jitter); cut <= most; cut++ {
			for head := 0; head <= min(cut, jitter) && start+s.literals+head <= plainSize-lz4MatchMargin; head++ {
				cost := literalsCost(s.literals+head) + lengthCost(s.match-cut-lz4MinMatch) + literalsCost(next.literals+cut-head) - before
				if cost > best.cost && cost <= slack-spent {
					best.head, best.tail, best.cost = head, cut-head, cost
				}
			}
		}
		s.literals += best.head
		s.match -= best.head + best.tail
		next.literals += best.tail
		spent += best.cost
		start += s.literals + s.match
	}
	return spent
}
