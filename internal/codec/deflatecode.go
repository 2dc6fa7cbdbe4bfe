package codec

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
)

// deflateCode is the two prefix codes of a block, as lengths by symbol.
type deflateCode struct {
	literals, offsets []uint8
	table             codeTable // zero for the fixed code
}

const deflateMaxCodeLength = 15

var fixedCode = deflateCode{
	literals: slices.Concat(bytes.Repeat([]uint8{8}, 144), bytes.Repeat([]uint8{9}, 112),
		bytes.Repeat([]uint8{7}, 24), bytes.Repeat([]uint8{8}, 8)),
	offsets: bytes.Repeat([]uint8{5}, 32),
}

// canonicalCodes returns the code of each symbol, in the order in which its bits are written.
func canonicalCodes(lengths []uint8) []uint16 {
	var counts, next [deflateMaxCodeLength + 1]uint16
	for _, length := range lengths {
		counts[length]++
	}
	for length := 2; length < len(next); length++ {
		next[length] = (next[length-1] + counts[length-1]) << 1
	}
	codes := make([]uint16, len(lengths))
	for s, length := range lengths {
		codes[s] = bits.Reverse16(next[length]) >> (16 - length)
		next[length]++
	}
	return codes
}

// symbolWriter returns a function that writes symbols in the canonical code of
// these lengths.
func symbolWriter(w *bitWriter, lengths []uint8) func(symbol int) {
	codes := canonicalCodes(lengths)
	return func(symbol int) { w.write(int(codes[symbol]), int(lengths[symbol])) }
}

// dynamicCode returns a code for the counts. In a small block the table is a
// fifth of the size, so a thorough search also tries codes that are worse for
// the data but more even, and therefore shorter to describe.
func dynamicCode(n *deflateCounts, thorough bool) deflateCode {
	best := deflateCode{
		literals: huffmanLengths(n.literals[:], deflateMaxCodeLength),
		offsets:  huffmanLengths(n.offsets[:], deflateMaxCodeLength),
	}
	best.table = describe(best.literals, best.offsets)
	if !thorough {
		return best
	}
	try := func(literals, offsets []uint8) {
		if code := (deflateCode{literals, offsets, describe(literals, offsets)}); n.size(code) < n.size(best) {
			best = code
		}
	}
	for _, lengths := range evenerCodes(n.literals[:]) {
		try(lengths, best.offsets)
	}
	for _, lengths := range evenerCodes(n.offsets[:]) {
		try(best.literals, lengths)
	}
	return best
}

// evenerCodes returns codes with a lower limit on lengths, and codes in which
// neighbours of like counts are treated as equal.
func evenerCodes(counts []int) (codes [][]uint8) {
	for _, tolerance := range []int{0, 1, 2, 4} {
		even := slices.Clone(counts)
		for start, end := 0, 0; start < len(even); start = end {
			low, high, sum := counts[start], counts[start], 0
			for end = start; end < len(even) && counts[end] > 0; end++ {
				if low, high = min(low, counts[end]), max(high, counts[end]); high-low > tolerance+low*tolerance/4 {
					break
				}
				sum += counts[end]
			}
			const leastRun = 4 // a length, and a repeat of three
			if end-start < leastRun {
				even[start], end = 4*counts[start], start+1
				continue
			}
			for s := start; s < end; s++ {
				even[s] = 4 * sum / (end - start)
			}
		}
		free := huffmanLengths(even, deflateMaxCodeLength)
		codes = append(codes, free)
		if limit := int(slices.Max(free)) - 1; limit >= leastLimit(even) {
			codes = append(codes, huffmanLengths(even, limit))
		}
	}
	return codes
}

// codeTable describes a dynamic code: its lengths, run-length encoded, in a
// third prefix code.
type codeTable struct {
	literals, offsets int // the number of lengths that are listed
	entries           []tableEntry
	code              []uint8
	bits              int
}

// A tableEntry is a length, or a symbol that stands for count of them.
type tableEntry struct{ symbol, count uint8 }

const (
	repeatPrevious = 16 + iota
	fewZeros
	manyZeros
	tableSymbols

	tableMaxCodeLength = 7
)

var (
	tableOrder = [tableSymbols]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	// By symbol: the least count that it stands for, and the extra bits that add to it.
	tableLeast = [tableSymbols]int{repeatPrevious: 3, fewZeros: 3, manyZeros: 11}
	tableExtra = [tableSymbols]int{repeatPrevious: 2, fewZeros: 3, manyZeros: 7}
)

// describe returns a short table for a code, by choosing the entries for the
// table's own code and that code for the entries, in turn.
func describe(literals, offsets []uint8) codeTable {
	t := codeTable{
		literals: len(bytes.TrimRight(literals, "\x00")),
		offsets:  max(1, len(bytes.TrimRight(offsets, "\x00"))),
		code:     bytes.Repeat([]uint8{3}, tableSymbols),
	}
	lengths := slices.Concat(literals[:t.literals], offsets[:t.offsets])
	for best := (codeTable{bits: math.MaxInt}); ; best = t {
		t.entries = tableEntries(lengths, t.code)
		var counts [tableSymbols]int
		t.bits = 5 + 5 + 4
		for _, e := range t.entries {
			counts[e.symbol]++
			t.bits += tableExtra[e.symbol]
		}
		t.code = huffmanLengths(counts[:], tableMaxCodeLength)
		if t.bits += 3*t.listed() + codedBits(counts[:], t.code); t.bits >= best.bits {
			return best
		}
	}
}

// tableEntries returns the cheapest entries that spell lengths in the code.
func tableEntries(lengths, code []uint8) []tableEntry {
	var costs [literalSymbols + offsetSymbols + 1]int // of spelling all from here on
	var choices [len(costs)]tableEntry
	for i, run := len(lengths)-1, 0; i >= 0; i-- {
		if run++; i+1 < len(lengths) && lengths[i] != lengths[i+1] {
			run = 1
		}
		costs[i] = math.MaxInt
		try := func(symbol uint8, least, most int) {
			price := int(code[symbol]) + tableExtra[symbol]
			if code[symbol] == 0 {
				price += tableMaxCodeLength + 1
			}
			// Leaving more of a run than two short repeats take never pays.
			for n := max(least, most-12); n <= most; n++ {
				if cost := price + costs[i+n]; cost < costs[i] {
					costs[i], choices[i] = cost, tableEntry{symbol, uint8(n)}
				}
			}
		}
		try(lengths[i], 1, 1)
		for symbol := uint8(repeatPrevious); symbol < tableSymbols; symbol++ {
			if symbol == repeatPrevious && i > 0 && lengths[i-1] == lengths[i] || symbol != repeatPrevious && lengths[i] == 0 {
				try(symbol, tableLeast[symbol], min(run, tableLeast[symbol]+1<<tableExtra[symbol]-1))
			}
		}
	}
	entries := make([]tableEntry, 0, len(lengths))
	for i := 0; i < len(lengths); i += int(choices[i].count) {
		entries = append(entries, choices[i])
	}
	return entries
}

// listed is how many lengths of its own code the table must list.
func (t codeTable) listed() int {
	n := tableSymbols
	for n > 4 && t.code[tableOrder[n-1]] == 0 {
		n--
	}
	return n
}

func (t codeTable) write(w *bitWriter) {
	w.write(t.literals-endOfBlock-1, 5)
	w.write(t.offsets-1, 5)
	w.write(t.listed()-4, 4)
	for _, symbol := range tableOrder[:t.listed()] {
		w.write(int(t.code[symbol]), 3)
	}
	symbol := symbolWriter(w, t.code)
	for _, e := range t.entries {
		if symbol(int(e.symbol)); e.symbol >= repeatPrevious {
			w.write(int(e.count)-tableLeast[e.symbol], tableExtra[e.symbol])
		}
	}
}
