package codec

import (
	"math"
	"math/bits"
	"slices"
)

// An fseTable is a finite state entropy code, as in section 4.1 of RFC 8878.
type fseTable struct {
	mode   int
	log    int        // of the number of states
	shares []int      // of the states, by symbol; -1 is one state for a rare symbol
	states [][]uint16 // by symbol
	all    []uint16   // the states of one symbol after another
	header []byte     // describes the table to the decoder
}

const (
	fsePredefined = iota
	fseOneSymbol
	fseDescribed
	fseRepeated

	fseMinLog = 5
	fseMaxLog = 9
)

// newFSETable returns a table that has no header.
func newFSETable(log int, shares []int) *fseTable {
	return (&fseTable{log: log, shares: shares}).spread()
}

// spread gives the symbols their states, unless they have them, and returns t.
func (t *fseTable) spread() *fseTable {
	if t.states != nil {
		return t
	}
	log, shares := t.log, t.shares
	t.states = make([][]uint16, len(shares))
	size := 1 << log
	var symbols [1 << fseMaxLog]uint8
	free := size
	for s, n := range shares {
		if n < 0 {
			free--
			symbols[free] = uint8(s)
		}
	}
	state, step := 0, size>>1+size>>3+3
	for s, n := range shares {
		for range n {
			symbols[state] = uint8(s)
			state = (state + step) & (size - 1)
			for state >= free {
				state = (state + step) & (size - 1)
			}
		}
	}
	t.all = make([]uint16, size)
	var next [64]int // by symbol, an index of all
	first := 0
	for s, n := range shares {
		next[s] = first
		first += max(n, -n)
		t.states[s] = t.all[next[s]:first]
	}
	for state, s := range symbols[:size] {
		t.all[next[s]] = uint16(state)
		next[s]++
	}
	return t
}

// describe sets the header.
func (t *fseTable) describe() {
	switch t.mode {
	case fseOneSymbol:
		t.header = []byte{byte(len(t.shares) - 1)}
	case fseDescribed:
		t.header = describeShares(t.log, t.shares)
	}
}

func describeShares(log int, shares []int) []byte {
	w := bitWriter{out: make([]byte, 0, 64)}
	w.write(log-fseMinLog, 4)
	for s, remaining := 0, 1<<log+1; remaining > 1; s++ {
		width := bits.Len(uint(remaining))
		short := 1<<width - 1 - remaining // so many values save a bit
		switch value := shares[s] + 1; {
		case value < short:
			w.write(value, width-1)
		case value < 1<<(width-1):
			w.write(value, width)
		default:
			w.write(value+short, width)
		}
		if remaining -= shares[s]; shares[s] == 0 {
			zeros := slices.IndexFunc(shares[s+1:], func(n int) bool { return n != 0 })
			for s += zeros; zeros >= 0; zeros -= 3 {
				w.write(min(zeros, 3), 2)
			}
		}
	}
	w.align()
	return w.out
}

// An fseEncoder takes symbols from the last to the first.
type fseEncoder struct {
	log    int
	state  int // plus the number of states
	states []uint16
	// By symbol. Added to the state, toWidth gives the number of bits in its upper half.
	// What is left of the state without those bits, plus toIndex, is an index of states.
	symbols [64]struct{ toWidth, toIndex, base, extra int32 }
}

func (e *fseEncoder) start(t *fseTable, field *zstdField, last uint8) {
	e.log = t.log
	e.states = t.all
	e.state = 1<<t.log + int(t.states[last][0])
	first := 0
	for s, states := range t.states {
		width := t.log + 1 - bits.Len(uint(len(states)))
		entry := &e.symbols[s]
		entry.toWidth = int32(width<<16 - len(states)<<width)
		entry.toIndex = int32(first - len(states))
		entry.base, entry.extra = int32(field.base[s]), int32(field.extra[s])
		first += len(states)
	}
}

// step moves to the symbol's state from which the decoder gets to the current one,
// and returns the bits that it reads on the way.
func (e *fseEncoder) step(symbol uint8) bitString {
	entry, state := &e.symbols[symbol&63], e.state
	width := (state + int(entry.toWidth)) >> 16 & 15
	e.state = len(e.states) + int(e.states[state>>width+int(entry.toIndex)])
	return bitString{state & (1<<width - 1), width}
}

// extra returns the bits that tell a value from the others of its symbol.
func (e *fseEncoder) extra(symbol uint8, value int32) bitString {
	entry := &e.symbols[symbol&63]
	return bitString{int(value - entry.base), int(entry.extra)}
}

// size is that of the table and the symbols, in bits.
func (t *fseTable) size(symbols []uint8, field *zstdField) int {
	var e fseEncoder
	e.start(t, field, symbols[len(symbols)-1])
	total := 8*len(t.header) + t.log
	for _, s := range slices.Backward(symbols[:len(symbols)-1]) {
		total += e.step(s).width
	}
	return total
}

// likelySize estimates the bits of symbols with these counts, in a table with these shares.
func likelySize(counts, shares []int, log int) int {
	total := float64(log)
	for s, n := range counts {
		if n > 0 {
			total += float64(n) * (float64(log) - log2(max(shares[s], 1)))
		}
	}
	return int(total)
}

// covers reports whether the table can code all symbols that occur.
func (t *fseTable) covers(counts []int) bool {
	for s, n := range counts {
		if n > 0 && (s >= len(t.states) || len(t.states[s]) == 0) {
			return false
		}
	}
	return true
}

// bestFSETable returns the table in which the symbols come out shortest. before
// is the table of the block before, or nil; steady says that it coded the same
// symbols. Unless the search is thorough, the size of many symbols is estimated.
func bestFSETable(symbols []uint8, field *zstdField, before *fseTable, steady, thorough bool) *fseTable {
	counts := make([]int, slices.Max(symbols)+1)
	for _, s := range symbols {
		counts[s]++
	}
	const many = 128
	estimated := !thorough && len(symbols) >= many
	var best *fseTable
	least := math.MaxInt
	try := func(mode, log int, shares []int) {
		t := &fseTable{mode: mode, log: log, shares: shares}
		t.describe()
		var size int
		if estimated {
			size = 8*len(t.header) + likelySize(counts, shares, log)
		} else {
			size = t.spread().size(symbols, field)
		}
		if size < least {
			best, least = t, size
		}
	}
	try(fsePredefined, field.predefined.log, field.predefined.shares)
	if before != nil && before.covers(counts) {
		try(fseRepeated, before.log, before.shares)
	}
	if counts[symbols[0]] == len(symbols) {
		if steady && least > 0 {
			least = math.MaxInt // the blocks that follow will have this table for nothing
		}
		try(fseOneSymbol, 0, shareOut(counts, 1))
		return best.spread()
	}
	first := max(fseMinLog, leastLimit(counts))
	last := min(field.maxLog, max(first, bits.Len(uint(len(symbols)))))
	if estimated {
		first = max(first, last-2)
	}
	for log := first; log <= last; log++ {
		try(fseDescribed, log, shareOut(counts, 1<<log))
	}
	return best.spread()
}

// shareOut gives each symbol that occurs a state, and each further state to the
// symbol that gains most from it.
func shareOut(counts []int, states int) []int {
	shares, gains := make([]int, len(counts)), make([]float64, len(counts))
	give := func(s, n int) {
		shares[s] += n
		states -= n
		gains[s] = float64(counts[s]) / (float64(shares[s]) + 0.5)
	}
	total, spare := 0, states
	for _, n := range counts {
		total += n
		spare -= min(n, 1)
	}
	for s, n := range counts {
		if n > 0 {
			give(s, max(1, n*spare/total)) // one by one, it would get no fewer
		}
	}
	for states > 0 {
		most := 0
		for s, gain := range gains {
			if gain > gains[most] {
				most = s
			}
		}
		give(most, 1)
	}
	return shares
}

// charge sets the price of each symbol.
func (t *fseTable) charge(price []int) {
	for s := range price {
		price[s] = bit * (max(t.log, fseMinLog) + 3) // it would need an entry in the table
		if s < len(t.states) && len(t.states[s]) > 0 {
			price[s] = bit*t.log - int(bit*log2(len(t.states[s])))
		}
	}
}
