package bytescan

import "strings"

// Run is a range of a text, which like any record is below 2 GiB.
type Run struct{ From, To int32 }

// Seen says what a search for runs has passed over.
type Seen uint8

const (
	// Marked is one of the marks that the finder was made with.
	Marked Seen = 1 << iota
	// Binary is a byte below the tab, or beyond ASCII.
	Binary
	// SecretRun is base64 or hex that may hold a secret. Only a [Screen] tells it.
	SecretRun
	// PackedRun is base64 or hex that may hold compressed data. Only a [Screen] tells it.
	PackedRun
)

// RunFinder finds the long runs of a set's members.
type RunFinder struct {
	// The vector code knows where these four fields lie.
	rows asciiRows
	// marks has each mark at the place of its low half, and elsewhere a byte with another low half.
	marks [16]byte
	// Shifting a mask by each of these in turn, and keeping the bits that it has before and
	// after, leaves those at which least members begin, or 32 if that is fewer.
	shifts [5]uint64
	least  int

	members Set
	seen    [256]Seen
}

// NewRunFinder returns a finder of runs of at least least bytes. The members and marks
// are ASCII, and no two marks have the same low four bits.
func NewRunFinder(members Set, least int, marks string) *RunFinder {
	f := &RunFinder{rows: members.asciiRows(), least: max(1, least), members: members}
	for i := range f.marks {
		f.marks[i] = byte(i+1) & 15
	}
	for _, c := range []byte(marks) {
		if c >= 0x80 || f.marks[c&15]&15 == c&15 {
			panic("bytescan: the marks do not fit a byte shuffle")
		}
		f.marks[c&15] = c
	}
	length := 1
	for i := range f.shifts {
		step := min(length, f.least-length)
		f.shifts[i] = uint64(step)
		length += step
	}
	for c := range f.seen {
		if strings.IndexByte(marks, byte(c)) >= 0 {
			f.seen[c] |= Marked
		}
		if c < '\t' || c >= 0x80 {
			f.seen[c] |= Binary
		}
	}
	return f
}

// Find puts the first runs of text in runs, which is not empty, and returns their number.
// If runs is then full, the caller goes on behind the last one. What was seen covers
// the text up to there at least, and otherwise all of it.
func (f *RunFinder) Find(text []byte, runs []Run) (count int, seen Seen) {
	if !hasVectors || len(text) < vectorSize {
		return f.findPlain(text, runs)
	}
	return findRunsVector(f, text, runs)
}

func (f *RunFinder) findPlain(text []byte, runs []Run) (count int, seen Seen) {
	for _, c := range text[:f.runsPlain(text, runs, &count)] {
		seen |= f.seen[c]
	}
	return count, seen
}

// runsPlain returns how far it has come. It reads backwards from where a run would end, and so passes over most bytes.
func (f *RunFinder) runsPlain(text []byte, runs []Run, count *int) int {
	// The bytes from start up to known are all members.
	for start, known := 0, 0; start+f.least <= len(text); {
		end := start + f.least
		at := end
		for at > known && f.members[text[at-1]] {
			at--
		}
		if at > known {
			start = at
			known = end
			continue
		}
		for end < len(text) && f.members[text[end]] {
			end++
		}
		runs[*count] = Run{int32(start), int32(end)}
		*count++
		if *count == len(runs) {
			return end
		}
		start = end
		known = end
	}
	return len(text)
}
