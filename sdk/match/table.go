package match

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

// table finds the needles that start at a place, by the hash of their first bytes.
// Needles that start alike share a bucket, which is searched by halving.
type table struct {
	needles []needle // sorted by hash, then by text without regard to case
	buckets []uint32 // where the needles with each value of the hash's top bits begin, and the last end
	shift   int
}

func hashOf(digest uint64) uint32 { return uint32(digest * golden >> 32) }

func newTable(needles []needle) table {
	size := bits.Len(uint(len(needles) / 4))
	t := table{make([]needle, len(needles)), make([]uint32, 1<<size+1), 32 - size}
	for i := range needles {
		t.buckets[needles[i].hash>>t.shift]++
	}
	for i := 1; i < len(t.buckets); i++ {
		t.buckets[i] += t.buckets[i-1]
	}
	for _, n := range needles {
		free := &t.buckets[n.hash>>t.shift]
		*free--
		t.needles[*free] = n
	}
	kept := uint32(0)
	for i := range 1 << size {
		bucket := t.needles[t.buckets[i]:t.buckets[i+1]]
		slices.SortFunc(bucket, func(a, b needle) int {
			if a.hash != b.hash {
				return cmp.Compare(a.hash, b.hash)
			}
			return cmp.Or(compareBlind(a.text, b.text), strings.Compare(a.text, b.text), cmp.Compare(a.kind, b.kind))
		})
		// Of needles with one text, the kind that sorts first stays.
		bucket = slices.CompactFunc(bucket, func(a, b needle) bool { return a.text == b.text })
		linkPrefixes(bucket)
		t.buckets[i] = kept
		kept += uint32(copy(t.needles[kept:], bucket))
	}
	t.needles, t.buckets[1<<size] = t.needles[:kept], kept
	return t
}

func linkPrefixes(bucket []needle) {
	for i := range bucket {
		n := &bucket[i]
		n.prefix = int32(i - 1)
		for n.prefix >= 0 && (bucket[n.prefix].hash != n.hash || !hasPrefixBlind(n.text, bucket[n.prefix].text)) {
			n.prefix = bucket[n.prefix].prefix
		}
	}
}

// find is [index.search] for the needles that start at text[at]. All of them are
// prefixes of the last needle that sorts before the text.
func (t *table) find(hash uint32, text []byte, at int, found func(int, *needle) bool) bool {
	bucket, rest := t.needles[t.buckets[hash>>t.shift]:t.buckets[hash>>t.shift+1]], text[at:]
	i := sort.Search(len(bucket), func(i int) bool {
		return bucket[i].hash > hash || bucket[i].hash == hash && compareBlind(bucket[i].text, rest) > 0
	}) - 1
	for known := false; i >= 0 && bucket[i].hash == hash; i = int(bucket[i].prefix) {
		n := &bucket[i]
		known = known || hasPrefixBlind(rest, n.text)
		if known && found(at, n) {
			return true
		}
	}
	return false
}

// caseBits has the bit that tells a small ASCII letter from a capital, in each of eight bytes.
const caseBits = 0x2020202020202020

// compareBlind orders texts as if every byte had its bit of [caseBits].
func compareBlind[T string | []byte](a string, b T) int {
	size := min(len(a), len(b))
	i := 0
	for i+64 <= size && a[i:i+64] == string(b[i:i+64]) {
		i += 64
	}
	for ; i < size; i++ {
		if order := cmp.Compare(a[i]|0x20, b[i]|0x20); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func hasPrefixBlind[T string | []byte](text T, prefix string) bool {
	return len(prefix) <= len(text) && compareBlind(prefix, text[:len(prefix)]) == 0
}
