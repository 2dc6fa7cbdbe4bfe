package match

import (
	"encoding/binary"
	"math/bits"

	"github.com/kmend/kmend/internal/bytescan"
)

const (
	// maxWindow lets the place of each pair of bytes in a window be a bit of a uint32.
	maxWindow = 33
	// With fewer needles than this, their pairs alone rule out nearly all text.
	manyNeedles = 64
	// The filter has only every gramStep-th gram of a needle, as filling it is most of
	// the cost of a long list. onStep has a bit for each of their places.
	gramStep = 4
	onStep   = 0x11111111
	// With so few needles and so short a stride, vector code reads all of the text faster than it can be sampled.
	maxSievedNeedles = 16
	maxSievedStride  = 12
)

var little = binary.LittleEndian

// index searches for needles of similar length, without reading most of the text.
//
// Every needle is at least window bytes long. Wherever one lies, its first window
// bytes cover one of the q-grams that start at every stride-th byte of the text. So
// only those are looked at, and each leads to at most stride places where a needle
// could start. Each place is thus visited at most once.
//
// All tests are blind to letter case, as they ignore the bit of each byte that tells it.
// They go from the cheapest to the exact one. None rules out a needle that is there.
type index struct {
	q, stride, window int
	// Bit i of pairs[p] says that some needle has the two bytes p at i. Text has
	// few distinct pairs, so the part of this in use stays in the CPU's cache.
	pairs   [1 << 16]uint32
	grams   filter // of the first stride q-grams of each needle; empty unless there are many
	starts  filter // the digest of each needle
	needles table
	// sieve takes the place of the sampling, if it is not nil.
	sieve *bytescan.Sieve
}

// newIndexes groups needles by length, so that a short one does not slow the rest.
func newIndexes(needles []needle) (indexes []*index) {
	for _, class := range []struct{ from, q int }{{16, 8}, {8, 6}, {minSecret, 4}} {
		count, window := 0, maxWindow
		for i, n := range needles {
			if len(n.text) >= class.from {
				needles[i], needles[count] = needles[count], n
				count, window = count+1, min(window, len(n.text))
			}
		}
		if count > 0 {
			indexes, needles = append(indexes, newIndex(needles[:count], window, class.q)), needles[count:]
		}
	}
	return indexes
}

func newIndex(needles []needle, window, q int) *index {
	if len(needles) < manyNeedles {
		q = 4 // few enough that short grams are still rare
	}
	x := &index{q: q, stride: window - q + 1, window: window, starts: newFilter(len(needles))}
	// Adding grams in bulk lets the cache misses of a large filter overlap.
	var grams []uint64
	if len(needles) >= manyNeedles {
		x.grams, grams = newFilter(len(needles)*((x.stride+gramStep-1)/gramStep)), make([]uint64, 0, 1024)
	}
	var buffer [maxWindow + 8]byte
	for i := range needles {
		n, start := &needles[i], buffer[:copy(buffer[:window], needles[i].text)]
		for at, bit := 0, uint32(1); at+1 < len(start); at, bit = at+1, bit<<1 {
			pair := little.Uint16(start[at:])
			x.pairs[pair] |= bit
			x.pairs[pair^0x0020] |= bit
			x.pairs[pair^0x2000] |= bit
			x.pairs[pair^0x2020] |= bit
		}
		digest := x.digest(start)
		x.starts.add(digest)
		n.hash = hashOf(digest)
		if grams == nil {
			continue
		}
		for at := 0; at < x.stride; at += gramStep {
			grams = append(grams, x.gram(little.Uint64(buffer[at:])))
		}
		if len(grams)+x.stride > cap(grams) || i == len(needles)-1 {
			x.grams.add(grams...)
			grams = grams[:0]
		}
	}
	if len(needles) <= maxSievedNeedles && x.stride <= maxSievedStride && bytescan.HasVectors() {
		var shapes []shape
		for _, n := range needles {
			shapes = append(shapes, blindShapeOf(n.text[:window]))
		}
		x.sieve = newSieve(shapes)
	}
	x.needles = newTable(needles)
	return x
}

// search calls found for each needle that text holds but for [caseBits], in order
// of position. It stops, and reports so, when found returns true.
func (x *index) search(text []byte, found func(at int, n *needle) bool) bool {
	if len(text) < x.window {
		return false
	}
	if x.sieve != nil {
		for at := x.sieve.Next(text, 0); at >= 0 && at+x.window <= len(text); at = x.sieve.Next(text, at+1) {
			if x.searchAt(text, at, found) {
				return true
			}
		}
		return false
	}
	for i := x.stride - 1; ; i += x.stride {
		var places uint32
		if i, places = x.nextGram(text, i); places == 0 {
			return false
		}
		if places = x.byPairs(text, i, places); places&(places-1) != 0 && x.many() {
			places = x.byGrams(text, i, places)
		}
		for places != 0 {
			place := bits.Len32(places) - 1
			places &^= 1 << place
			at := i - place
			if at+x.window > len(text) {
				return false
			}
			if x.searchAt(text, at, found) {
				return true
			}
		}
	}
}

// searchAt is [index.search] for the needles that start at a place, behind which text has a window.
func (x *index) searchAt(text []byte, at int, found func(at int, n *needle) bool) bool {
	digest := x.digest(text[at:])
	return x.starts.has(digest) && x.needles.find(hashOf(digest), text, at, found)
}

func (x *index) many() bool { return x.grams.words != nil }

// nextGram returns the first sampled gram from i on that may be part of a needle,
// and a bit for each place in a needle where it may be. At the end there is none.
//
// These loops are most of a search, and are written for the fewest instructions.
func (x *index) nextGram(text []byte, i int) (at int, places uint32) {
	pairs, stride, q := &x.pairs, x.stride, x.q
	sampled := uint32(1)<<stride - 1
	text = text[:len(text):len(text)]
	switch q {
	case 8:
		for ; i >= 0 && i <= len(text)-8; i += stride {
			g := (*[8]byte)(text[i : i+8])
			if places = sampled & pairs[little.Uint16(g[:])] & (pairs[little.Uint16(g[2:])] >> 2) & (pairs[little.Uint16(g[4:])] >> 4) & (pairs[little.Uint16(g[6:])] >> 6); places != 0 {
				return i, places
			}
		}
	case 6:
		for ; i >= 0 && i <= len(text)-6; i += stride {
			g := (*[6]byte)(text[i : i+6])
			if places = sampled & pairs[little.Uint16(g[:])] & (pairs[little.Uint16(g[2:])] >> 2) & (pairs[little.Uint16(g[4:])] >> 4); places != 0 {
				return i, places
			}
		}
	default:
		for ; i >= 0 && i <= len(text)-4; i += stride {
			g := (*[4]byte)(text[i : i+4])
			if places = sampled & pairs[little.Uint16(g[:])] & (pairs[little.Uint16(g[2:])] >> 2); places != 0 {
				return i, places
			}
		}
	}
	return i, 0
}

// byPairs keeps the places of the gram at i that agree with the eight bytes on
// either side of it. A pair that would lie outside the window says nothing.
func (x *index) byPairs(text []byte, i int, places uint32) uint32 {
	pairs := &x.pairs
	if i >= 8 {
		g := (*[8]byte)(text[i-8 : i])
		places &= (pairs[little.Uint16(g[6:])]<<2 | 0x03) & (pairs[little.Uint16(g[4:])]<<4 | 0x0f) & (pairs[little.Uint16(g[2:])]<<6 | 0x3f) & (pairs[little.Uint16(g[:])]<<8 | 0xff)
	}
	if end := i + x.q; end+8 <= len(text) {
		g, outside := (*[8]byte)(text[end:end+8]), ^uint64(0)<<(uint(x.window-1)&63)
		ahead := func(n int) uint64 { return (uint64(pairs[little.Uint16(g[n:])]) | outside) >> n }
		places &= uint32((ahead(0) & ahead(2) & ahead(4) & ahead(6)) >> (uint(x.q) & 63))
	}
	return places
}

// byGrams keeps the places for which the filter knows the nearest gram that it was given.
func (x *index) byGrams(text []byte, i int, places uint32) uint32 {
	for back := range gramStep {
		if same := uint32(onStep) << back; places&same != 0 && !x.grams.has(x.gram(load(text, i-back))) {
			places &^= same
		}
	}
	return places
}

// gram keeps the first q of eight bytes.
func (x *index) gram(word uint64) uint64 { return (word | caseBits) << (uint(64-8*x.q) & 63) }

// digest sums up the first window bytes of b.
func (x *index) digest(b []byte) uint64 {
	if x.window < 8 {
		return (load(b, 0) | caseBits) << (64 - 8*x.window)
	}
	h := little.Uint64(b[x.window-8:]) | caseBits
	for at := 0; at < x.window-8; at += 8 {
		h = bits.RotateLeft64(h*golden, 29) ^ (little.Uint64(b[at:]) | caseBits)
	}
	return h
}

// load reads eight bytes at i, with zeros for those past the end.
func load(b []byte, i int) uint64 {
	if i+8 <= len(b) {
		return little.Uint64(b[i:])
	}
	var word [8]byte
	copy(word[:], b[i:])
	return little.Uint64(word[:])
}
