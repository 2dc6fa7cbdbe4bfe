package match

import "math/bits"

const golden = 0x9e3779b97f4a7c15

// filter is a Bloom filter that keeps the bits of a key in one word, so that a
// look-up misses the cache at most once.
type filter struct{ words []uint32 }

func newFilter(keys int) filter {
	words := make([]uint32, max(1024, keys/2)) // 16 bits a key
	// A fresh page that is first read and then written faults twice.
	clear(words)
	return filter{words}
}

func (f filter) locate(key uint64) (word uint64, mask uint32) {
	hi, lo := bits.Mul64(key, golden)
	h := hi ^ lo
	return (lo >> 32) * uint64(len(f.words)) >> 32, 1<<(h&31) | 1<<(h>>5&31) | 1<<(h>>10&31)
}

func (f filter) add(keys ...uint64) {
	for _, key := range keys {
		word, mask := f.locate(key)
		f.words[word] |= mask
	}
}

func (f filter) has(key uint64) bool {
	word, mask := f.locate(key)
	return f.words[word]&mask == mask
}
