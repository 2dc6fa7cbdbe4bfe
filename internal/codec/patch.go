package codec

// Patching keeps the sequences that the producer chose, and searches anew only
// where an edit has touched them. It starts from the producer's size, however hard
// that producer tried, and its work follows the edit and not the batch.
//
// The old bytes must not be recoverable. Literals are always taken from the new
// data. A match says something of the bytes that it stood for, even if it is still
// valid, so every sequence goes that spells an edited byte or copies from one.

import (
	"bytes"
	"iter"
	"math"
	"sync"
)

const (
	// MaxPatched is the size above which data is not patched, which bounds the memory of its sequences.
	MaxPatched = 16 << 20
	// So many bytes are searched at once: of untouched sequences, and of touched ones.
	shortStretch = 384
	longStretch  = 16 << 10
	grain        = 64
)

// A patchEffort says how hard an attempt tries.
type patchEffort struct {
	depth int // of the search at one position
	// reach, if set, is how far before a piece the search looks. The producer's own matches can reach further.
	reach int
	// whole searches all sequences, and not only enough to pay for the edits.
	whole bool
	// keepCopies keeps a match that is still valid and has no end inside an edit.
	// It shows that two edited ranges had the same bytes, though not which.
	keepCopies bool
}

var (
	firstPatches = []patchEffort{{depth: 16, reach: 8 << 10}, {depth: 32}, {depth: 64}, {depth: 64, whole: true}}
	// In near-identical records a producer can hit on offsets that no search finds again.
	lastPatches = []patchEffort{{depth: 256, keepCopies: true}, {depth: 256, keepCopies: true, whole: true}}
)

// A span is a range of positions.
type span struct{ start, end int }

// A patcher revises the sequences of one payload.
type patcher struct {
	plain, oldPlain []byte
	patchEffort
	// advance is how many bytes an attempt is to save beyond what its edits cost.
	advance int
	// debt is what the attempt has still to save, in the unit of its prices.
	debt int

	// These are of the current window, beyond which no match reaches.
	parser  parser
	chains  chains
	oldData []byte
	edits   []span
	// near says of each grain whether an edit lies in it or in the next.
	near []bool

	// Memory that is reused.
	old, revised, before, after []sequence
	out                         []byte
	deflate                     deflatePatcher
	zstd                        zstdPatcher
}

var patchers = sync.Pool{New: func() any { return new(patcher) }}

// ladder yields a scheme's encodings of plain, and patches of old if oldPlain is what that holds.
func ladder(s scheme, plain, old, oldPlain []byte) iter.Seq[encoding] {
	if len(oldPlain) != len(plain) || len(plain) == 0 || len(plain) > MaxPatched {
		return s.encodings(plain, old)
	}
	return func(yield func(encoding) bool) {
		p := patchers.Get().(*patcher)
		defer p.release()
		p.plain = plain
		p.oldPlain = oldPlain
		attempt := s.patch(p, old)
		if !p.try(attempt, firstPatches, len(old), yield) {
			return
		}
		for e := range s.encodings(plain, old) {
			if !yield(e) {
				return
			}
		}
		p.try(attempt, lastPatches, len(old), yield)
	}
}

// try yields an attempt for each effort. Each saves in advance what the last one lacked.
func (p *patcher) try(attempt func() encoding, efforts []patchEffort, room int, yield func(encoding) bool) (more bool) {
	p.advance = 0
	for i := 0; attempt != nil && i < len(efforts); i++ {
		p.patchEffort = efforts[i]
		e := attempt()
		if !yield(e) {
			return false
		}
		const spare = 2
		p.advance = 2*p.advance + max(0, e.size()-room) + spare
	}
	return true
}

func (p *patcher) release() {
	if len(p.plain) > keptBuffer {
		return
	}
	p.plain, p.oldPlain, p.oldData, p.parser.data = nil, nil, nil, nil
	clear(p.zstd.blocks)
	patchers.Put(p)
}

// begin starts an attempt, in whose prices a byte costs unit.
func (p *patcher) begin(unit int) {
	p.debt = p.advance * unit
	if p.whole {
		p.debt = math.MaxInt / 2
	}
}

// enter moves to a part of the data that is compressed on its own, and finds its edits.
// p.old must have its sequences before any are revised.
func (p *patcher) enter(part span, window, maxMatch int) {
	p.parser.data = p.plain[part.start:part.end]
	p.parser.chains = &p.chains
	p.oldData = p.oldPlain[part.start:part.end]
	p.edits = appendEdits(p.edits[:0], p.parser.data, p.oldData)
	p.near = resize(p.near, len(p.oldData)/grain+1)
	clear(p.near)
	for _, edit := range p.edits {
		for i := max(0, edit.start/grain-1); i <= edit.end/grain; i++ {
			p.near[i] = true
		}
	}
	p.chains.reset(window, maxMatch, p.patchEffort)
}

// appendEdits appends the ranges in which data differs from old. A few bytes that
// happen to be equal do not end one.
func appendEdits(edits []span, data, old []byte) []span {
	const stride, joined = 1024, 8
	for at := 0; at < len(data); {
		end := min(at+stride, len(data))
		if bytes.Equal(data[at:end], old[at:end]) {
			at = end
			continue
		}
		at += sharedPrefix(data[at:end], old[at:])
		edit := span{at, at + 1}
		for ; at < min(edit.end+joined, len(data)); at++ {
			if data[at] != old[at] {
				edit.end = at + 1
			}
		}
		edits = append(edits, edit)
	}
	return edits
}

// editAfter returns the first edit that ends after a position, or an empty one beyond the data.
func (p *patcher) editAfter(at int) span {
	low, high := 0, len(p.edits)
	for low < high {
		if middle := int(uint(low+high) / 2); p.edits[middle].end > at {
			high = middle
		} else {
			low = middle + 1
		}
	}
	if low == len(p.edits) {
		return span{math.MaxInt, math.MaxInt}
	}
	return p.edits[low]
}

// touched reports whether the sequence at a position must go. So does one that ends
// where an edit begins, as its match may now reach further.
func (p *patcher) touched(at int, s sequence) bool {
	matchAt := at + s.literals
	end, source := matchAt+s.match, matchAt-s.offset
	if p.keepCopies {
		data := p.parser.data
		return p.editAfter(at).start < matchAt || p.editAfter(end).start < end ||
			!bytes.Equal(data[matchAt:end], data[source:source+s.match])
	}
	return p.editAfter(at).start <= end || p.editAfter(source).start < source+s.match
}

// A speller searches and prices the sequences of one block.
type speller interface {
	// follow takes note of the block's revised sequences so far.
	follow(revised []sequence)
	// search appends the cheapest sequences that it finds for a range that comes next.
	search(dst []sequence, p *parser, piece span) []sequence
	// cost is that of sequences that come next, and begin at the start of data.
	cost(data []byte, sequences []sequence) int
}

// revise returns the sequences for a block that had old ones and starts at a position,
// or nil if it can stay as it is. Only the last of either has no match. The result
// is valid until the next call.
func (p *patcher) revise(old []sequence, at int, newSpeller func() speller) []sequence {
	var spell speller
	revised, changed := p.revised[:0], false
	carried := 0 // literals before at, which belong to the next sequence
	for len(old) > 0 {
		if p.debt <= 0 {
			n, end := p.untouched(old, at)
			if n > 0 {
				revised = append(revised, old[:n]...)
				revised[len(revised)-n].literals += carried
				old, at, carried = old[n:], end, 0
				continue
			}
		}
		if spell == nil {
			spell = newSpeller()
		}
		spell.follow(revised)
		n, end, touched := p.stretch(old, at)
		found, differs := p.respell(spell, old, n, span{at - carried, end}, carried, touched)
		changed = changed || differs
		old, at, carried = old[n:], end, 0
		if last := len(found) - 1; len(old) > 0 && found[last].match == 0 {
			carried = found[last].literals
			found = found[:last]
		}
		revised = append(revised, found...)
	}
	p.revised = revised
	if !changed {
		return nil
	}
	return revised
}

// untouched counts the first sequences that can stay, and returns where they end.
func (p *patcher) untouched(old []sequence, at int) (n, end int) {
	near, nextEdit := p.near, p.editAfter(at).start
	for _, s := range old {
		next := at + s.literals + s.match
		// This runs for every sequence of a batch, and clears most without a search of the edits.
		suspect := next >= nextEdit || s.match > grain || near[uint(next-s.match-s.offset)/grain]
		if suspect && p.touched(at, s) {
			break
		}
		n++
		at = next
	}
	return n, at
}

// stretch chooses the first n sequences for a search, and gives it those that are
// untouched as hints. It ends with an untouched one, so that a new match can run on.
func (p *patcher) stretch(old []sequence, at int) (n, end int, anyTouched bool) {
	p.chains.hints = p.chains.hints[:0]
	size := 0
	if p.whole {
		size = longStretch
	} else if p.debt > 0 {
		size = shortStretch
	}
	end = at
	for _, s := range old {
		touched := p.touched(end, s)
		anyTouched = anyTouched || touched
		end += s.literals + s.match
		n++
		if !touched {
			p.chains.hints = append(p.chains.hints, hint{span{end - s.match, end}, s.offset})
		}
		if end-at >= longStretch || !touched && end-at >= size {
			break
		}
	}
	return n, end, anyTouched
}

// respell searches a piece, which the first n old sequences spell after some carried
// literals. It returns what it found, or those sequences if they may stay and are no dearer.
func (p *patcher) respell(spell speller, old []sequence, n int, piece span, carried int, touched bool) (found []sequence, differs bool) {
	p.chains.catchUp(p.parser.data, p.old, piece.start)
	// The piece's last literals and offsets change the price of the sequences behind it.
	const affected = 3
	behind := old[n:min(n+affected, len(old))]
	p.before = append(p.before[:0], old[:n+len(behind)]...)
	p.before[0].literals += carried
	p.after = spell.search(p.after[:0], &p.parser, piece)
	count := len(p.after)
	p.after = append(p.after, behind...)

	growth := spell.cost(p.parser.data[piece.start:], p.after) - spell.cost(p.oldData[piece.start:], p.before)
	if growth >= 0 && !touched {
		return p.before[:n], false
	}
	p.debt += growth
	return p.after[:count], true
}

// fixedSpeller serves the formats in which a match's price does not depend on earlier ones.
type fixedSpeller struct {
	allowed rules
	price   prices
}

func (fixedSpeller) follow([]sequence) {}

func (f fixedSpeller) search(dst []sequence, p *parser, piece span) []sequence {
	literals := 0
	for p.start = piece.start; ; p.start = p.end {
		p.end = min(p.start+pieceSize, piece.end)
		dst = p.parse(dst, literals, f.allowed, f.price)
		if p.end == piece.end {
			return dst
		}
		literals = dst[len(dst)-1].literals
		dst = dst[:len(dst)-1]
	}
}

func (f fixedSpeller) cost(data []byte, sequences []sequence) (total int) {
	run := 0
	for _, s := range sequences {
		for _, c := range data[:s.literals] {
			total += f.price.literal(c)
		}
		data = data[s.literals+s.match:]
		run += s.literals
		if s.match > 0 {
			total += f.price.run(run) + f.price.offset(s.offset) + f.price.match(s.match, s.offset)
			run = 0
		}
	}
	return total + f.price.run(run)
}
