package codec

import (
	"math"
	"math/bits"
	"slices"
)

// bit is the price of one bit, where prices are estimates from statistics.
const bit = 64

// estimate sets each symbol's price to its information content. One that did
// not occur is priced above the rarest, for its entry in the table.
func estimate(price, counts []int) {
	total := 1
	for _, n := range counts {
		total += n
	}
	for s, n := range counts {
		price[s] = int(bit * math.Log2(float64(total)/max(float64(n), 0.25)))
	}
}

// bitWriter packs bits from the lowest of each byte, as deflate and zstd do.
type bitWriter struct {
	out     []byte
	pending uint64
	count   int
}

func (w *bitWriter) write(value, width int) {
	w.pending |= uint64(value) << w.count
	for w.count += width; w.count >= 8; w.count -= 8 {
		w.out, w.pending = append(w.out, byte(w.pending)), w.pending>>8
	}
}

// align fills the current byte with zeros.
func (w *bitWriter) align() { w.write(0, -w.count&7) }

// huffmanLengths returns the lengths of the best prefix code that has none above
// limit, by the package-merge algorithm. The limit must leave room for all
// symbols that occur. A lone symbol gets length 1.
func huffmanLengths(counts []int, limit int) []uint8 {
	const symbolBits = 9
	leaves := make([]int, 0, len(counts)) // count, then symbol
	for s, n := range counts {
		if n > 0 {
			leaves = append(leaves, n<<symbolBits|s)
		}
	}
	slices.Sort(leaves)
	lengths := make([]uint8, len(counts))
	width := 2 * len(leaves)

	// Each level merges the leaves with pairs of the level before.
	isLeaf := make([]bool, limit*width)
	before, level := make([]int, 0, width), make([]int, 0, width)
	for depth := range limit {
		rest, pairs := leaves, before
		for level = level[:0]; len(rest) > 0 || len(pairs) > 1; {
			if len(pairs) < 2 || len(rest) > 0 && rest[0]>>symbolBits <= pairs[0]+pairs[1] {
				isLeaf[depth*width+len(level)] = true
				level, rest = append(level, rest[0]>>symbolBits), rest[1:]
			} else {
				level, pairs = append(level, pairs[0]+pairs[1]), pairs[2:]
			}
		}
		before, level = level, before
	}
	for depth, taken := limit-1, max(width-2, len(leaves)); depth >= 0; depth-- {
		n := 0
		for _, leaf := range isLeaf[depth*width:][:taken] {
			if leaf {
				lengths[leaves[n]&(1<<symbolBits-1)]++
				n++
			}
		}
		taken = 2 * (taken - n)
	}
	return lengths
}

// codedBits is the size of symbols with these counts, in a code of these lengths.
func codedBits(counts []int, lengths []uint8) (total int) {
	for s, n := range counts {
		total += n * int(lengths[s])
	}
	return total
}

// leastLimit is the shortest limit on lengths that leaves room for the symbols.
func leastLimit(counts []int) int {
	used := 0
	for _, n := range counts {
		used += min(n, 1)
	}
	return bits.Len(uint(max(used-1, 1)))
}
