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
	all := log2(total)
	for s, n := range counts {
		const unseen = -2 // as if it had occurred a quarter of a time
		own := float64(unseen)
		if n > 0 {
			own = log2(n)
		}
		price[s] = int(bit * (all - own))
	}
}

var smallLogs = func() (logs [513]float64) {
	for n := range logs {
		logs[n] = math.Log2(float64(n))
	}
	return logs
}()

func log2(n int) float64 {
	if n < len(smallLogs) {
		return smallLogs[n]
	}
	return math.Log2(float64(n))
}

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
