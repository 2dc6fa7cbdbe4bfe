package codec

import (
	"bytes"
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
	zstdSameCode   = 3 // literals in the code of an earlier block

	// From this number of sequences on, it takes three bytes.
	zstdLongCount = 0x7f00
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
	f := &zstdField{extra: extra, predefined: newFSETable(log, shares), maxLog: maxLog}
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
	return f.small[min(value, last)] + uint8(bits.Len(uint(value|last))-bits.Len(uint(last)))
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
	first := 1 // the value that stands for the first of r
	if !afterLiterals {
		first = 0
	}
	switch {
	case afterLiterals && offset == r[0]:
		return first, r
	case offset == r[1]:
		return first + 1, recentOffsets{offset, r[0], r[2]}
	case offset == r[2]:
		return first + 2, recentOffsets{offset, r[0], r[1]}
	case !afterLiterals && offset == r[0]-1:
		return first + 3, recentOffsets{offset, r[0], r[1]}
	default:
		return int(offset) + len(r), recentOffsets{offset, r[0], r[1]}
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
	// code has the Huffman code that the decoder knows after the block, if any.
	code huff0.Scratch

	// Memory that is reused.
	values  [][zstdFields]int32
	scratch huff0.Scratch
}

// forget makes b stand for the start of a frame.
func (b *zstdBlock) forget() {
	b.recent = firstOffsets
	clear(b.tables[:])
	b.code.TransferCTable(&noHuffmanCode)
	for i := range b.symbols {
		b.symbols[i] = b.symbols[i][:0]
	}
}

var noHuffmanCode huff0.Scratch

// encode makes b the block that follows before, the last compressed one. A thorough
// search tries more codes and tables, which gains a few bytes.
func (b *zstdBlock) encode(plain []byte, sequences []sequence, before *zstdBlock, thorough bool) {
	b.forget()
	recent, literals, values := before.recent, b.literals[:0], b.values[:0]
	for _, s := range sequences {
		literals = appendShort(literals, plain, s.literals)
		if plain = plain[s.literals+s.match:]; s.match > 0 {
			var offset int
			offset, recent = recent.spell(int32(s.offset), s.literals > 0)
			values = append(values, [zstdFields]int32{int32(s.literals), int32(offset), int32(s.match - zstdMinMatch)})
		}
	}
	b.recent, b.literals, b.values = recent, literals, values
	b.encodeLiterals(before, thorough)
	w := bitWriter{out: b.content}
	b.writeSequences(&w, before, thorough)
	b.content = w.out
}

// encodeLiterals sets the content to the shortest literals section.
func (b *zstdBlock) encodeLiterals(before *zstdBlock, thorough bool) {
	n, kind, stored := len(b.literals), zstdRaw, b.literals
	if n > 1 && bytes.Count(stored, stored[:1]) == n {
		kind, stored = zstdRun, stored[:1]
	}
	w := bitWriter{out: b.content[:0]}
	switch w.write(kind, 2); {
	case n < 1<<5:
		w.write(n<<1, 6)
	case n < 1<<12:
		w.write(n<<2|1, 14)
	default:
		w.write(n<<2|3, 22)
	}
	b.content = append(w.out, stored...)
	b.rawLiterals = kind == zstdRaw
	b.code.TransferCTable(&before.code)

	compress, format, width := huff0.Compress1X, 0, 10
	if n >= 1<<14 {
		compress, format, width = huff0.Compress4X, 3, 18
	} else if n >= 1<<10 {
		compress, format, width = huff0.Compress4X, 2, 14
	}
	try := func(kind int) (compresses bool) {
		packed, _, err := compress(b.literals, &b.scratch)
		if err == nil && (4+2*width)/8+len(packed) < len(b.content) {
			w := bitWriter{out: b.content[:0]}
			w.write(format<<2|kind, 4)
			w.write(n, width)
			w.write(len(packed), width)
			b.content = append(w.out, packed...)
			b.rawLiterals = false
			b.code.TransferCTable(&b.scratch)
		}
		return err == nil
	}
	b.scratch.TransferCTable(&before.code)
	b.scratch.Reuse = huff0.ReusePolicyMust
	try(zstdSameCode)
	b.scratch.Reuse = huff0.ReusePolicyNone
	for b.scratch.TableLog = 11; b.scratch.TableLog >= 7; b.scratch.TableLog-- {
		if !try(zstdCompressed) || !thorough {
			break
		}
	}
}

func (b *zstdBlock) writeSequences(w *bitWriter, before *zstdBlock, thorough bool) {
	values := b.values
	switch n := len(values); {
	case n < 0x80:
		w.write(n, 8)
	case n < zstdLongCount:
		w.out = append(w.out, byte(n>>8|0x80), byte(n))
	default:
		w.write((n-zstdLongCount)<<8|0xff, 24)
	}
	if len(values) == 0 {
		return
	}

	modes := 0
	for i, field := range zstdFieldOf {
		symbols := resize(b.symbols[i], len(values))
		for n := range values {
			symbols[n] = field.symbol(int(values[n][i]))
		}
		b.symbols[i] = symbols
		b.tables[i] = bestFSETable(symbols, field, before.tables[i], slices.Equal(symbols, before.symbols[i]), thorough)
		modes = (modes | b.tables[i].mode) << 2
	}
	w.write(modes, 8)
	for _, table := range b.tables {
		w.out = append(w.out, table.header...)
	}

	// The decoder reads what follows from its end. The bits of several fields are
	// joined here, as each write has a cost.
	var l, o, m fseEncoder
	last := len(values) - 1
	literals, offsets, matches := b.symbols[literalsField], b.symbols[offsetField], b.symbols[matchField]
	l.start(b.tables[literalsField], zstdFieldOf[literalsField], literals[last])
	o.start(b.tables[offsetField], zstdFieldOf[offsetField], offsets[last])
	m.start(b.tables[matchField], zstdFieldOf[matchField], matches[last])
	for n := last; n >= 0; n-- {
		var joined bitString
		if n < last {
			joined = joined.and(o.step(offsets[n])).and(m.step(matches[n])).and(l.step(literals[n]))
		}
		v := &values[n]
		joined = joined.and(l.extra(literals[n], v[literalsField]))
		w.write(joined.value, joined.width)
		joined = m.extra(matches[n], v[matchField]).and(o.extra(offsets[n], v[offsetField]))
		w.write(joined.value, joined.width)
	}
	for _, e := range [...]*fseEncoder{&m, &o, &l} {
		w.write(e.state-1<<e.log, e.log)
	}
	w.write(1, 1)
	w.align()
}
