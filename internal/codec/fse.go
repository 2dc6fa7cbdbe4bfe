package codec

import (
	"math"
	"math/bits"
	"slices"
)

// An fseTable is a finite state entropy code, as in section 4.1 of RFC 8878.
type fseTable struct {
	mode   int
	log    int     // of the number of states
	shares []int   // of the states, by symbol; -1 is one state for a rare symbol
	states [][]int // by symbol
	header []byte  // describes the table to the decoder
}

const (
	fsePredefined = iota
	fseOneSymbol
	fseDescribed
	fseRepeated

	fseMinLog = 5
)

func newFSETable(mode, log int, shares []int) *fseTable {
	t := &fseTable{mode: mode, log: log, shares: shares, states: make([][]int, len(shares))}
	size := 1 << log
	symbols, free := make([]int, size), size
	for s, n := range shares {
		if n < 0 {
			free--
			symbols[free] = s
		}
	}
	state := 0
	for s, n := range shares {
		for range n {
			symbols[state] = s
			for again := true; again; again = state >= free {
				state = (state + size>>1 + size>>3 + 3) & (size - 1)
			}
		}
	}
	for state, s := range symbols {
		t.states[s] = append(t.states[s], state)
	}
	switch mode {
	case fseOneSymbol:
		t.header = []byte{byte(symbols[0])}
	case fseDescribed:
		t.header = describeShares(log, shares)
	}
	return t
}

func describeShares(log int, shares []int) []byte {
	var w bitWriter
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

// previous returns the symbol's state from which the decoder gets to next, and
// the bits that it reads on the way.
func (t *fseTable) previous(symbol uint8, next int) (state, value, width int) {
	states := t.states[symbol]
	next += 1 << t.log
	if width = t.log + 1 - bits.Len(uint(len(states))); next>>width < len(states) {
		width--
	}
	return states[next>>width-len(states)], next & (1<<width - 1), width
}

// size is that of the table and the symbols, in bits.
func (t *fseTable) size(symbols []uint8) int {
	total, state := 8*len(t.header)+t.log, t.states[symbols[len(symbols)-1]][0]
	for _, s := range slices.Backward(symbols[:len(symbols)-1]) {
		var width int
		state, _, width = t.previous(s, state)
		total += width
	}
	return total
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
// symbols.
func bestFSETable(symbols []uint8, predefined *fseTable, maxLog int, before *fseTable, steady bool) *fseTable {
	counts := make([]int, slices.Max(symbols)+1)
	for _, s := range symbols {
		counts[s]++
	}
	best, least := predefined, predefined.size(symbols)
	if before != nil && before.covers(counts) {
		again := *before
		again.mode, again.header = fseRepeated, nil
		if size := again.size(symbols); size < least {
			best, least = &again, size
		}
	}
	try := func(mode, log int) {
		t := newFSETable(mode, log, shareOut(counts, 1<<log))
		if size := t.size(symbols); size < least {
			best, least = t, size
		}
	}
	if counts[symbols[0]] == len(symbols) {
		if steady && least > 0 {
			least = math.MaxInt // the blocks that follow will have this table for nothing
		}
		try(fseOneSymbol, 0)
		return best
	}
	first := max(fseMinLog, leastLimit(counts))
	for log := first; log <= min(maxLog, max(first, bits.Len(uint(len(symbols))))); log++ {
		try(fseDescribed, log)
	}
	return best
}

// shareOut gives each symbol that occurs a state, and each further state to the
// symbol that gains most from it.
func shareOut(counts []int, states int) []int {
	shares, gains := make([]int, len(counts)), make([]float64, len(counts))
	give := func(s int) {
		shares[s]++
		states--
		gains[s] = float64(counts[s]) / (float64(shares[s]) + 0.5)
	}
	for s, n := range counts {
		if n > 0 {
			give(s)
		}
	}
	for states > 0 {
		give(slices.Index(gains, slices.Max(gains)))
	}
	return shares
}

// charge sets the price of each symbol.
func (t *fseTable) charge(price []int) {
	for s := range price {
		price[s] = bit * (max(t.log, fseMinLog) + 3) // it would need an entry in the table
		if s < len(t.states) && len(t.states[s]) > 0 {
			price[s] = bit*t.log - int(bit*math.Log2(float64(len(t.states[s]))))
		}
	}
}
