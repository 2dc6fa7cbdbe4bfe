package match

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

// index searches for needles of similar length, without reading most of the text.
//
// Every needle is at least window bytes long. Wherever one lies, its first window
// bytes cover one of the q-grams that start at every stride-th byte of the text. So
// only those are looked up, and only a known one leads to a look at the stride
// places where a needle could start. Each place is thus visited at most once.
type index struct {
	needles           []needle // sorted by text
	q, stride, window int
	grams             filter // the first stride q-grams of each needle
	starts            filter // the first window bytes of each needle
}

// newIndexes groups needles by length, so that a short one does not slow the rest.
func newIndexes(needles []needle) []*index {
	slices.SortFunc(needles, func(a, b needle) int { return strings.Compare(a.text, b.text) })
	var indexes []*index
	for _, class := range []struct{ from, to, q int }{{16, 1 << 30, 8}, {8, 16, 6}, {minSecret, 8, 4}} {
		x := &index{q: class.q, window: 40}
		for i, n := range needles {
			repeated := i > 0 && n == needles[i-1]
			if class.from <= len(n.text) && len(n.text) < class.to && !repeated {
				x.needles = append(x.needles, n)
				x.window = min(x.window, len(n.text))
			}
		}
		if len(x.needles) > 0 {
			x.build()
			indexes = append(indexes, x)
		}
	}
	return indexes
}

func (x *index) build() {
	if len(x.needles) < 64 && x.window < 16 {
		x.q = 4 // few enough that short grams are still rare
	}
	x.stride = x.window - x.q + 1
	x.grams = newFilter(len(x.needles) * x.stride)
	x.starts = newFilter(len(x.needles) * 2)
	var start []byte
	for i := range x.needles {
		n := &x.needles[i]
		start = append(start[:0], n.text[:x.window]...)
		for at := range x.stride {
			x.grams.add(load(start, at) << (64 - 8*x.q))
		}
		x.starts.add(x.digest(start))
		n.prefix = int32(i - 1)
		for n.prefix >= 0 && !strings.HasPrefix(n.text, x.needles[n.prefix].text) {
			n.prefix = x.needles[n.prefix].prefix
		}
	}
}

// search calls found for each needle in text, in order of position. With a nil
// found, it reports whether there is one.
func (x *index) search(text []byte, found func(at int, n *needle)) bool {
	if len(text) < x.window {
		return false
	}
	for i := x.stride - 1; ; i += x.stride {
		if i = x.nextGram(text, i); i < 0 {
			return false
		}
		for at := i - x.stride + 1; at <= i && at+x.window <= len(text); at++ {
			if x.starts.has(x.digest(text[at:])) && x.compare(text, at, found) {
				return true
			}
		}
	}
}

// nextGram returns the first sampled place from i on with a known gram, or -1.
func (x *index) nextGram(text []byte, i int) int {
	grams, stride, drop := x.grams, x.stride, uint(64-8*x.q)&63
	for ; i+8 <= len(text); i += stride {
		if grams.has(binary.LittleEndian.Uint64(text[i:i+8]) << drop) {
			return i
		}
	}
	for ; i+x.q <= len(text); i += stride {
		if grams.has(load(text, i) << drop) {
			return i
		}
	}
	return -1
}

// compare finds the needles that start at text[at]. All of them are prefixes of
// the last needle that sorts before the text.
func (x *index) compare(text []byte, at int, found func(int, *needle)) bool {
	rest := text[at:]
	i := sort.Search(len(x.needles), func(i int) bool { return x.needles[i].text > string(rest) }) - 1
	for known := false; i >= 0; i = int(x.needles[i].prefix) {
		n := &x.needles[i]
		known = known || len(n.text) <= len(rest) && string(rest[:len(n.text)]) == n.text
		if known && n.head.fits(text, at-1) && n.tail.fits(text, at+len(n.text)) {
			if found == nil {
				return true
			}
			found(at, n)
		}
	}
	return false
}

// digest sums up the first window bytes of b.
func (x *index) digest(b []byte) uint64 {
	if x.window < 8 {
		return load(b, 0) << (64 - 8*x.window)
	}
	h := binary.LittleEndian.Uint64(b)*golden ^ binary.LittleEndian.Uint64(b[(x.window-8)/2:])
	return bits.RotateLeft64(h*golden, 29) ^ binary.LittleEndian.Uint64(b[x.window-8:])
}

// load reads eight bytes at i, with zeros for those past the end.
func load(b []byte, i int) uint64 {
	if i+8 <= len(b) {
		return binary.LittleEndian.Uint64(b[i:])
	}
	var word [8]byte
	copy(word[:], b[i:])
	return binary.LittleEndian.Uint64(word[:])
}

const golden = 0x9e3779b97f4a7c15

// filter is a Bloom filter that keeps the bits of a key in one word, so that a
// look-up misses the cache at most once.
type filter struct {
	words []uint64
	shift uint
}

func newFilter(keys int) filter {
	size := max(9, bits.Len(uint(keys/4))) // 16 to 32 bits a key
	return filter{make([]uint64, 1<<size), uint(64 - size)}
}

func (f filter) locate(key uint64) (word, mask uint64) {
	hi, lo := bits.Mul64(key, golden)
	h := hi ^ lo
	return lo >> (f.shift & 63), 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63)
}

func (f filter) add(key uint64) {
	word, mask := f.locate(key)
	f.words[word] |= mask
}

func (f filter) has(key uint64) bool {
	word, mask := f.locate(key)
	return f.words[word]&mask == mask
}
