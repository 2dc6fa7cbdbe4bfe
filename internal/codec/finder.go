package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A match is an earlier occurrence of the bytes at some position.
type match struct{ length, offset int32 }

// A finder lists the matches at every position of some data, a piece at a time.
// Earlier positions that share three bytes form a binary search tree with the
// newest on top, so one descent meets the nearest match of each length.
type finder struct {
	data   []byte
	window int
	shift  int     // from a product to an index of roots
	roots  []int32 // here and in tree, a position plus one
	tree   []int32 // a ring of two children for each position

	start, end int     // the current piece
	first      []int32 // by position in the piece: where its matches begin
	matches    []match

	// The latest match that outgrew the comparison. Positions inside it inherit
	// it, which keeps the work on repetitive data linear.
	longEnd, longOffset int
	// From here on, no position had a nearer match of the compared length.
	nearestSince int
}

const (
	// pieceSize is how much is parsed at once. It bounds the encoders' memory.
	pieceSize      = 256 << 10
	shortestMatch  = 3
	comparedLength = 258
	searchDepth    = 128
	matchesKept    = 16 // for one position
	// Where a match this long is at hand, parsers look at no shorter one.
	longMatch = 2 * comparedLength
)

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// reset starts on data, in which no match may reach farther back than window.
func (f *finder) reset(data []byte, window int) {
	hashBits := min(bits.Len(uint(len(data)))+1, 18)
	f.data, f.window, f.shift = data, window, 32-hashBits
	f.roots = resize(f.roots, 1<<hashBits)
	clear(f.roots)
	f.tree = resize(f.tree, 2<<bits.Len(uint(min(window, len(data)))))
	f.first, f.matches = append(f.first[:0], 0), f.matches[:0]
	f.start, f.end, f.longEnd, f.longOffset, f.nearestSince = 0, 0, 0, 0, 0
}

// advance moves to the next piece, and reports whether there is one.
func (f *finder) advance(size int) bool { return f.advanceFrom(f.end, size) }

// advanceFrom is like advance, for a piece that starts inside the current one
// and adds size positions to it.
func (f *finder) advanceFrom(start, size int) bool {
	dropped := f.first[start-f.start]
	f.first, f.matches = slices.Delete(f.first, 0, start-f.start), slices.Delete(f.matches, 0, int(dropped))
	for i := range f.first {
		f.first[i] -= dropped
	}
	at := f.end
	for f.start, f.end = start, min(at+size, len(f.data)); at < f.end; at++ {
		if at+shortestMatch <= len(f.data) && !f.recurs(at) {
			f.insert(at)
		}
		f.inherit(at)
		f.first = append(f.first, int32(len(f.matches)))
	}
	return f.start < f.end
}

// recurs reports whether a position needs no search: the data repeats, a whole
// period has shown no nearer match, and the next period will take this
// position's place in the tree.
func (f *finder) recurs(at int) bool {
	return at-f.nearestSince > f.longOffset && at+f.longOffset+longMatch <= f.longEnd
}

// inherit adds the rest of the long match to the matches of a position, in
// place of those that it beats.
func (f *finder) inherit(at int) {
	rest := match{int32(f.longEnd - at), int32(f.longOffset)}
	if rest.length < shortestMatch {
		return
	}
	for n := len(f.matches); n > int(f.first[at-f.start]); n-- {
		last := f.matches[n-1]
		if last.length > rest.length || last.length == rest.length && last.offset < rest.offset {
			return
		}
		if last.offset < rest.offset {
			break
		}
		f.matches = f.matches[:n-1]
	}
	f.matches = append(f.matches, rest)
}

// at returns the matches at a position of the piece, by rising length. They may
// run beyond the piece.
func (f *finder) at(position int) []match {
	return f.matches[f.first[position-f.start]:f.first[position-f.start+1]]
}

func (f *finder) insert(at int) {
	data, tree, ring := f.data, f.tree, len(f.tree)/2-1
	here := data[at:min(at+comparedLength, len(data))]
	root := &f.roots[(uint32(here[0])<<16|uint32(here[1])<<8|uint32(here[2]))*0x9e3779b1>>f.shift]
	next := *root
	*root = int32(at + 1)

	below, above := &tree[2*(at&ring)], &tree[2*(at&ring)+1]
	sharedBelow, sharedAbove, longest, full := 0, 0, shortestMatch-1, len(f.matches)+matchesKept
	for range searchDepth {
		other := int(next) - 1
		if other < 0 || at-other > f.window {
			break
		}
		n := min(sharedBelow, sharedAbove)
		if at-other == f.longOffset {
			n = max(n, min(f.longEnd-at, len(here)))
		}
		n += sharedPrefix(here[n:], data[other+n:])
		if n > longest {
			longest = n
			f.matches = append(f.matches[:min(len(f.matches), full-1)], match{int32(n), int32(at - other)})
		}
		children := tree[2*(other&ring):][:2]
		switch {
		case n == len(here): // the new position takes the other's place
			*below, *above = children[0], children[1]
			f.extend(at, n, at-other)
			return
		case data[other+n] < here[n]:
			*below, below, next, sharedBelow = next, &children[1], children[1], n
		default:
			*above, above, next, sharedAbove = next, &children[0], children[0], n
		}
	}
	*below, *above = 0, 0
}

// extend follows a match beyond the compared length, unless the long match
// reaches that far.
func (f *finder) extend(at, length, offset int) {
	if end := at + length; f.longEnd < end {
		f.longEnd, f.longOffset = end+sharedPrefix(f.data[end:], f.data[end-offset:]), offset
		f.nearestSince = at
	} else if offset < f.longOffset {
		f.nearestSince = at
	}
}

// sharedPrefix counts the bytes with which both begin; b is no shorter than a.
func sharedPrefix(a, b []byte) (n int) {
	for ; n+8 <= len(a); n += 8 {
		if x := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); x != 0 {
			return n + bits.TrailingZeros64(x)/8
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}
