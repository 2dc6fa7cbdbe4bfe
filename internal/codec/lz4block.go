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

// lz4Sequence reads the sequence at a position of a block. Where the block ends inside
// it, the sequence has no match and next is beyond the block.
func lz4Sequence(block []byte, at int) (s sequence, next int) {
	token := int(block[at])
	at++
	s.literals = token >> 4
	if s.literals == lz4LongLength {
		s.literals, at = lz4Length(block, at)
	}
	at += s.literals
	if at >= len(block) {
		return s, at
	}
	if at+2 > len(block) {
		return s, at + 2
	}
	s.offset = int(block[at]) | int(block[at+1])<<8
	at += 2
	s.match = token & lz4LongLength
	if s.match == lz4LongLength {
		s.match, at = lz4Length(block, at)
	}
	s.match += lz4MinMatch
	return s, at
}

func lz4Length(block []byte, at int) (length, next int) {
	for length = lz4LongLength; at < len(block); at++ {
		length += int(block[at])
		if block[at] < 255 {
			break
		}
	}
	return length, at + 1
}

// parseSequences reads up to most sequences of a valid block, and returns what follows them.
func parseSequences(block []byte, most int) (sequences []sequence, rest []byte) {
	at := 0
	for at < len(block) && len(sequences) < most {
		var s sequence
		s, at = lz4Sequence(block, at)
		sequences = append(sequences, s)
	}
	return sequences, block[at:]
}

func appendSequences(dst []byte, sequences []sequence, plain []byte) []byte {
	for _, s := range sequences {
		if s.match == dropped {
			continue
		}
		match := max(0, s.match-lz4MinMatch)
		dst = append(dst, byte(min(s.literals, lz4LongLength)<<4|min(match, lz4LongLength)))
		dst = appendLZ4Length(dst, s.literals)
		dst = appendShort(dst, plain, s.literals)
		if s.match > 0 {
			dst = binary.LittleEndian.AppendUint16(dst, uint16(s.offset))
			dst = appendLZ4Length(dst, match)
		}
		plain = plain[s.literals+s.match:]
	}
	return dst
}

// appendLZ4Length appends what of a length does not fit in the token.
func appendLZ4Length(dst []byte, n int) []byte {
	for n -= lz4LongLength; n >= 0; n -= 255 {
		dst = append(dst, byte(min(n, 255)))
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
