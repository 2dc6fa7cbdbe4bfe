package codec

import (
	"cmp"
	"encoding/binary"
	"math/bits"
)

// chains finds matches for a patch. Positions that share four bytes are linked from
// the newest to the oldest. That finds less than a [finder]'s tree, but entering a
// position takes no search, and most positions are only entered.
type chains struct {
	window, maxMatch int
	patchEffort
	// hints are the producer's matches in the piece, by position.
	hints []hint

	ready   bool    // the tables have been cleared, which an untouched block is spared
	shift   int     // from a product to an index of heads
	heads   []int32 // here and in links, a position plus one
	links   []int32 // a ring
	entered int     // no position from here on is in a chain
	// The old sequences before this one, which starts at sequenceAt, have been entered.
	sequence, sequenceAt int

	nextHint int
	inLong   int // the number of positions in a row that had a sufficient match
	resume   int // positions before this one are passed over
	matches  []match
}

// A hint is a range that is known to match at an offset.
type hint struct {
	span
	offset int
}

const (
	hashedLength = 4
	// A match of this length is taken without a look at the positions inside it, but for its ends.
	sufficientLength = 32
	sufficientHead   = 2
	sufficientTail   = 4
)

func (c *chains) reset(window, maxMatch int, effort patchEffort) {
	c.window = window
	c.maxMatch = maxMatch
	c.patchEffort = effort
	c.ready = false
	c.entered, c.sequence, c.sequenceAt = 0, 0, 0
}

func hashAt(data []byte, at, shift int) uint32 {
	return binary.LittleEndian.Uint32(data[at:at+hashedLength]) * 0x9e3779b1 >> (shift & 31)
}

// enter links the positions before end that are not yet behind.
func (c *chains) enter(data []byte, end int) {
	heads, links, ring, shift := c.heads, c.links, len(c.links)-1, c.shift
	end = min(end, len(data)-hashedLength+1)
	for at := c.entered; at < end; at++ {
		head := &heads[hashAt(data, at, shift)]
		links[at&ring] = *head
		*head = int32(at + 1)
	}
	c.entered = max(c.entered, end)
}

// catchUp prepares the search of a piece, by entering the positions before its start.
// The inside of a long match is left out, as the same bytes are in a chain already.
func (c *chains) catchUp(data []byte, old []sequence, start int) {
	if !c.ready {
		windowBits := bits.Len(uint(min(c.window, len(data))))
		hashBits := min(max(windowBits-3, 10), 17)
		c.shift = 32 - hashBits
		c.heads = resize(c.heads, 1<<hashBits)
		clear(c.heads)
		c.links = resize(c.links, 1<<windowBits)
		c.ready = true
	}
	c.nextHint, c.inLong, c.resume = 0, 0, 0
	c.entered = max(c.entered, start-cmp.Or(c.reach, c.window))
	for ; !c.whole && c.sequence < len(old); c.sequence++ {
		s := old[c.sequence]
		end := c.sequenceAt + s.literals + s.match
		if end > start {
			break
		}
		if end > c.entered && s.match >= sufficientLength {
			c.enter(data, end-s.match+2*sufficientHead)
			c.entered = max(c.entered, end-2*sufficientTail)
		}
		c.sequenceAt = end
	}
	c.enter(data, start)
}

// edges is [parser.edges] for a position that has been reached.
func (c *chains) edges(data []byte, at, end int) (literal bool, matches []match) {
	if c.whole {
		c.enter(data, at)
	}
	matches = c.search(data, at, min(end, at+c.maxMatch))
	c.entered = max(c.entered, at)
	c.enter(data, at+1)
	if len(matches) == 0 || matches[len(matches)-1].length < sufficientLength {
		c.inLong = 0
		return true, matches
	}
	c.inLong++
	if c.inLong <= sufficientHead {
		return true, matches
	}
	c.inLong = 0
	c.resume = at + int(matches[len(matches)-1].length) - sufficientTail
	return false, matches
}

// search returns the matches at a position that reach no further than end, by rising length.
func (c *chains) search(data []byte, at, end int) []match {
	matches := c.matches[:0]
	if at+shortestMatch > end {
		return nil
	}
	here, longest := data[at:end], shortestMatch-1
	if len(here) >= hashedLength {
		links, ring := c.links, len(c.links)-1
		// The ring's older half may have been overwritten by positions after this one.
		oldest := max(0, at-c.window, c.entered-ring)
		other := int(c.heads[hashAt(data, at, c.shift)]) - 1
		for left := c.depth; left > 0 && other >= oldest && longest < len(here); left-- {
			if other < at && data[other+longest] == here[longest] {
				if n := sharedPrefix(here, data[other:]); n > longest {
					longest = n
					matches = append(matches, match{int32(n), int32(at - other)})
				}
			}
			other = int(links[other&ring]) - 1
		}
	}
	for c.nextHint < len(c.hints) && c.hints[c.nextHint].end <= at {
		c.nextHint++
	}
	if c.nextHint < len(c.hints) {
		if h := c.hints[c.nextHint]; h.start <= at && min(h.end, end)-at > longest {
			matches = append(matches, match{int32(min(h.end, end) - at), int32(h.offset)})
		}
	}
	c.matches = matches
	return matches
}
