package codec

import (
	"math/bits"
	"slices"

	"github.com/klauspost/compress/huff0"
)

// The format is that of section 3.1.1 of RFC 8878.
const (
	zstdMaxBlock = 128 << 10
	zstdMinMatch = 3

	// The kinds of a block, and of its literals.
	zstdRaw        = 0
	zstdRun        = 1
	zstdCompressed = 2
)

// A sequence has three fields, each written as a symbol and extra bits.
const (
	literalsField = iota
	offsetField
	matchField
	zstdFields
)

// A zstdField says how the values of a field are written.
type zstdField struct {
	extra, base []int      // by symbol
	small       [129]uint8 // symbol by value; beyond, a symbol has a power of two
	predefined  *fseTable
	maxLog      int
}

func newZstdField(extra []int, lastExtra, least, log int, shares []int, maxLog int) *zstdField {
	for extra[len(extra)-1] < lastExtra {
		extra = append(extra, extra[len(extra)-1]+1)
	}
	f := &zstdField{extra: extra, predefined: newFSETable(fsePredefined, log, shares), maxLog: maxLog}
	for s, width := range extra {
		f.base = append(f.base, least)
		for v := least; v < min(least+1<<width, len(f.small)); v++ {
			f.small[v] = uint8(s)
		}
		least += 1 << width
	}
	return f
}

func times(n, value int) []int { return slices.Repeat([]int{value}, n) }

var zstdFieldOf = [zstdFields]*zstdField{
	literalsField: newZstdField(append(times(16, 0), 1, 1, 1, 1, 2, 2, 3, 3, 4, 6), 16, 0,
		6, slices.Concat([]int{4, 3}, times(11, 2), times(3, 1), times(9, 2), []int{3, 2}, times(5, 1), times(4, -1)), 9),
	offsetField: newZstdField([]int{0}, 28, 1,
		5, slices.Concat(times(6, 1), times(3, 2), times(15, 1), times(5, -1)), 8),
	matchField: newZstdField(append(times(32, 0), 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7), 16, 0,
		6, slices.Concat([]int{1, 4, 3}, times(6, 2), times(37, 1), times(7, -1)), 9),
}

func (f *zstdField) symbol(value int) uint8 {
	const last = len(f.small) - 1
	if value <= last {
		return f.small[value]
	}
	return f.small[last] + uint8(bits.Len(uint(value))-bits.Len(uint(last)))
}

// recentOffsets are the three offsets that a sequence can name cheaply.
type recentOffsets [3]int32

var firstOffsets = recentOffsets{1, 4, 8}

// choices returns the offsets that the values 1 to 3 stand for.
func (r recentOffsets) choices(afterLiterals bool) recentOffsets {
	if afterLiterals {
		return r
	}
	return recentOffsets{r[1], r[2], r[0] - 1}
}

// spell returns the value of a sequence's offset field, and the recent offsets
// after it.
func (r recentOffsets) spell(offset int32, afterLiterals bool) (int, recentOffsets) {
	choices := r.choices(afterLiterals)
	i := slices.Index(choices[:], offset)
	switch {
	case i < 0:
		return int(offset) + len(r), recentOffsets{offset, r[0], r[1]}
	case afterLiterals && i == 0:
		return 1, r
	case afterLiterals && i == 1 || !afterLiterals && i == 0:
		return i + 1, recentOffsets{offset, r[0], r[2]}
	default:
		return i + 1, recentOffsets{offset, r[0], r[1]}
	}
}

// zstdBlock is the content of a compressed block, with what it says about prices.
type zstdBlock struct {
	content     []byte
	recent      recentOffsets // after the block
	literals    []byte
	rawLiterals bool
	symbols     [zstdFields][]uint8
	tables      [zstdFields]*fseTable
}

// newZstdBlock encodes the block that follows before, the last compressed one.
func newZstdBlock(plain []byte, sequences []sequence, before *zstdBlock) zstdBlock {
	b := zstdBlock{recent: before.recent}
	var values [][zstdFields]int
	for _, s := range sequences {
		b.literals = append(b.literals, plain[:s.literals]...)
		if plain = plain[s.literals+s.match:]; s.match > 0 {
			var offset int
			offset, b.recent = b.recent.spell(int32(s.offset), s.literals > 0)
			values = append(values, [zstdFields]int{s.literals, offset, s.match - zstdMinMatch})
		}
	}
	w := bitWriter{out: zstdLiterals(b.literals)}
	b.rawLiterals = w.out[0]&3 == zstdRaw
	b.writeSequences(&w, values, before)
	b.content = w.out
	return b
}

// zstdLiterals returns the shortest literals section.
func zstdLiterals(literals []byte) []byte {
	var w bitWriter
	n := len(literals)
	switch w.write(zstdRaw, 2); {
	case n < 1<<5:
		w.write(n<<1, 6)
	case n < 1<<12:
		w.write(n<<2|1, 14)
	default:
		w.write(n<<2|3, 22)
	}
	best := append(w.out, literals...)

	compress, format, width := huff0.Compress1X, 0, 10
	if n >= 1<<14 {
		compress, format, width = huff0.Compress4X, 3, 18
	} else if n >= 1<<10 {
		compress, format, width = huff0.Compress4X, 2, 14
	}
	scratch := huff0.Scratch{Reuse: huff0.ReusePolicyNone}
	for scratch.TableLog = 11; scratch.TableLog >= 7; scratch.TableLog-- {
		packed, _, err := compress(literals, &scratch)
		if err != nil { // they do not compress
			break
		}
		var w bitWriter
		w.write(format<<2|zstdCompressed, 4)
		w.write(n, width)
		w.write(len(packed), width)
		if len(w.out)+len(packed) < len(best) {
			best = append(w.out, packed...)
		}
	}
	return best
}

func (b *zstdBlock) writeSequences(w *bitWriter, values [][zstdFields]int, before *zstdBlock) {
	const longCount = 0x7f00
	switch n := len(values); {
	case n < 0x80:
		w.write(n, 8)
	case n < longCount:
		w.out = append(w.out, byte(n>>8|0x80), byte(n))
	default:
		w.write((n-longCount)<<8|0xff, 24)
	}
	if len(values) == 0 {
		return
	}

	symbols := &b.symbols
	var states [zstdFields]int
	modes, last := 0, len(values)-1
	for i, field := range zstdFieldOf {
		for _, v := range values {
			symbols[i] = append(symbols[i], field.symbol(v[i]))
		}
		b.tables[i] = bestFSETable(symbols[i], field.predefined, field.maxLog, before.tables[i], slices.Equal(symbols[i], before.symbols[i]))
		modes, states[i] = (modes|b.tables[i].mode)<<2, b.tables[i].states[symbols[i][last]][0]
	}
	w.write(modes, 8)
	for _, table := range b.tables {
		w.out = append(w.out, table.header...)
	}

	// The decoder reads what follows from its end.
	for n, v := range slices.Backward(values) {
		if n < last {
			for _, i := range [...]int{offsetField, matchField, literalsField} {
				state, value, width := b.tables[i].previous(symbols[i][n], states[i])
				states[i] = state
				w.write(value, width)
			}
		}
		for _, i := range [...]int{literalsField, matchField, offsetField} {
			field, s := zstdFieldOf[i], symbols[i][n]
			w.write(v[i]-field.base[s], field.extra[s])
		}
	}
	for _, i := range [...]int{matchField, offsetField, literalsField} {
		w.write(states[i], b.tables[i].log)
	}
	w.write(1, 1)
	w.align()
}
