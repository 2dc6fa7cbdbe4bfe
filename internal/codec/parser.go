package codec

import (
	"iter"
	"math"
	"slices"
	"sync"
)

// A sequence is literals, then a match. The last of a parse has no match.
type sequence struct{ literals, match, offset int }

// prices says what the elements of a format cost, in any one unit.
type prices interface {
	literal(c byte) int
	// run is the cost of n literals in a row, beyond that of each.
	run(n int) int
	// A match costs the sum of these two.
	offset(offset int) int
	match(length, offset int) int
}

// rules says which matches a format allows.
type rules struct {
	minMatch, maxMatch int
	// No match may start or end nearer than this to the end of the data.
	startMargin, endMargin int
}

// A parser finds the cheapest way to spell its finder's current piece: the
// shortest path through the positions, whose edges are literals and matches.
type parser struct {
	finder
	// chains, if set, finds the matches, and of the finder only data, start and end count.
	chains *chains
	steps  []step
	depth  int // the number of positions in a row that had a long match
}

// A step is the last edge of the cheapest path to a position.
type step struct {
	cost     int
	match    match // zero for a literal
	literals int32 // in a row, up to here
}

// Parsers hold megabytes and few batches need one, so Coders share them.
var parsers = sync.Pool{New: func() any { return new(parser) }}

func newParser(data []byte, window int) *parser {
	p := parsers.Get().(*parser)
	p.reset(data, window)
	return p
}

func (p *parser) release() {
	p.data = nil
	parsers.Put(p)
}

// nextCut returns the length after n at which to try a match of that many
// bytes. Ending a long match in its middle gains next to nothing, and trying it
// everywhere would take quadratic time.
func nextCut(n, length int) int {
	const head, tail = 40, 8
	switch {
	case length >= comparedLength:
		return max(n+1, length)
	case n >= head:
		return max(n+1, length-tail)
	default:
		return n + 1
	}
}

// edges returns what is worth trying at each position of the piece in turn:
// whether a literal is, and which matches, of which none may run beyond end.
// They keep the last step within reach.
func (p *parser) edges(at, end int) (literal bool, matches []match) {
	if p.chains != nil {
		if p.steps[at-p.start].cost == math.MaxInt {
			return false, nil
		}
		return p.chains.edges(p.data, at, end)
	}
	matches = p.at(at)
	longest := 0
	if len(matches) > 0 {
		longest = min(int(matches[len(matches)-1].length), end-at)
	}
	if p.depth++; longest < longMatch {
		p.depth = 0
	}
	// A few literals can make a long match cheaper; more cannot.
	const entry, sizable = 4, 16
	steps := p.steps[at-p.start:]
	switch {
	case steps[0].cost == math.MaxInt:
		return false, nil
	case p.depth > entry:
		for matches[0].length < comparedLength {
			matches = matches[1:]
		}
		return false, matches
	case len(p.data) > maxExhaustive && longest >= sizable && steps[1].cost <= steps[0].cost:
		return false, nil // the next position has the rest of these matches, and is no dearer
	default:
		return true, matches
	}
}

// after returns the next position at which there may be edges.
func (p *parser) after(at int) int {
	if p.chains != nil {
		return max(at+1, p.chains.resume)
	}
	return at + 1
}

// maxExhaustive is the size above which parsers give up a few bits for speed.
const maxExhaustive = 64 << 10

// parse appends the sequences of the piece, which follows that many literals
// that are still to be written. The first sequence includes them.
func (p *parser) parse(dst []sequence, literals int, allowed rules, price prices) []sequence {
	steps := p.begin(literals)
	lastStart, lastEnd := len(p.data)-allowed.startMargin, min(p.end, len(p.data)-allowed.endMargin)
	for at := p.start; at < p.end; at = p.after(at) {
		i := at - p.start
		from, c := steps[i], p.data[at]
		literal, matches := p.edges(at, lastEnd)
		if literal {
			run := int(from.literals) + 1
			cost := from.cost + price.literal(c) + price.run(run) - price.run(run-1)
			// At equal cost, take the path on which more literals would be cheaper.
			const ahead = 15
			if to := &steps[i+1]; cost < to.cost || cost == to.cost && price.run(run+ahead)-price.run(run) < price.run(ahead) {
				*to = step{cost: cost, literals: int32(run)}
			}
		}
		if at > lastStart {
			continue
		}
		tried := allowed.minMatch - 1
		for _, m := range matches {
			length := min(int(m.length), allowed.maxMatch, lastEnd-at)
			if p.depth > 0 && length == allowed.maxMatch {
				tried = max(tried, length-1) // the odd bytes are left for the match's end
			}
			base := from.cost + price.offset(int(m.offset))
			for n := nextCut(tried, length); n <= length; n = nextCut(n, length) {
				if cost := base + price.match(n, int(m.offset)); cost < steps[i+n].cost {
					steps[i+n] = step{cost: cost, match: match{int32(n), m.offset}}
				}
			}
			tried = max(tried, length)
		}
	}
	return p.trace(dst)
}

// begin returns a step for each position of the piece and for its end. Only the
// first has been reached.
func (p *parser) begin(literals int) []step {
	p.steps = resize(p.steps, p.end-p.start+1)
	for i := range p.steps {
		p.steps[i] = step{cost: math.MaxInt}
	}
	p.steps[0], p.depth = step{literals: int32(literals)}, 0
	return p.steps
}

// trace appends the sequences on the path to the last step.
func (p *parser) trace(dst []sequence) []sequence {
	first := len(dst)
	var m match
	for i := len(p.steps) - 1; ; {
		literals := int(p.steps[i].literals)
		dst = append(dst, sequence{literals, int(m.length), int(m.offset)})
		if i -= literals; i <= 0 {
			break
		}
		m = p.steps[i].match
		i -= int(m.length)
	}
	slices.Reverse(dst[first:])
	return dst
}

// cheapest yields the sequences of all the data, for a format of fixed prices.
func cheapest(data []byte, window int, allowed rules, price prices) iter.Seq[sequence] {
	return func(yield func(sequence) bool) {
		p := newParser(data, window)
		defer p.release()
		var sequences []sequence
		var last sequence
		for p.advance(pieceSize) {
			sequences = p.parse(sequences[:0], last.literals, allowed, price)
			last = sequences[len(sequences)-1]
			for _, s := range sequences[:len(sequences)-1] {
				if !yield(s) {
					return
				}
			}
		}
		yield(last)
	}
}
