package match

// Deriving shapes from the syntax of a regex.

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/kmend/kmend/internal/bytescan"
)

// These are the only characters beyond ASCII that are a letter of ASCII in another case.
const (
	longS  = '\u017f'
	kelvin = '\u212a'
)

// outline is what holds for every match of a regex, or of a part of one.
type outline struct {
	// Every match begins with head, and ends with tail. If whole is set, head is all of it.
	head, tail shape
	whole      bool
	// Every match holds one of these, unless there are none.
	oneOf []shape
}

// outliner derives outlines, and collects the bytes that a match can have.
type outliner struct {
	// plainLetters makes the outline hold only for text without [longS] and [kelvin]. They have
	// more than one byte, and would otherwise end a shape at each s and k of a regex with (?i).
	plainLetters bool
	// leftOutLetters says that this made a difference.
	leftOutLetters bool
	// needsSpace says that some character can be a space, and not a plus.
	needsSpace    bool
	hasLazyRepeat bool
	alphabet      bytescan.Set
}

func outlineOfShape(s shape) outline {
	if len(s) > maxShape {
		at := s.rarestPart(maxShape)
		return outline{head: s[:maxShape], tail: s[len(s)-maxShape:], oneOf: []shape{s[at : at+maxShape]}}
	}
	o := outline{head: s, tail: s, whole: true}
	if len(s) > 0 {
		o.oneOf = []shape{s}
	}
	return o
}

func (x *outliner) outline(re *syntax.Regexp) outline {
	o := outlineOfShape(nil)
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			ranges := []rune{r, r}
			for other := unicode.SimpleFold(r); re.Flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
				ranges = append(ranges, other, other)
			}
			o = o.followedBy(x.character(ranges))
		}
	case syntax.OpCharClass:
		o = x.character(re.Rune)
	case syntax.OpAnyChar:
		o = x.character([]rune{0, unicode.MaxRune})
	case syntax.OpAnyCharNotNL:
		o = x.character([]rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune})
	case syntax.OpCapture, syntax.OpConcat:
		for _, sub := range re.Sub {
			o = o.followedBy(x.outline(sub))
		}
	case syntax.OpAlternate:
		o = x.outline(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			o = o.or(x.outline(sub))
		}
	case syntax.OpStar, syntax.OpQuest, syntax.OpPlus, syntax.OpRepeat:
		o = x.repetition(re)
	}
	return o
}

func (x *outliner) repetition(re *syntax.Regexp) outline {
	once := x.outline(re.Sub[0])
	times := re.Min
	if re.Op == syntax.OpPlus {
		times = 1
	}
	// A regex does not tell its syntax, and in that of POSIX, a+? is an a+ that may be missing.
	lazy := re.Flags&syntax.NonGreedy != 0
	x.hasLazyRepeat = x.hasLazyRepeat || lazy
	if times == 0 || lazy {
		return outline{}
	}
	o := once
	for range min(times, maxShape+1) - 1 {
		o = o.followedBy(once)
	}
	if re.Op == syntax.OpPlus || re.Max != re.Min {
		o.whole = false
	}
	return o
}

// character takes pairs of a first and a last rune.
func (x *outliner) character(ranges []rune) outline {
	x.needsSpace = x.needsSpace || inRanges(' ', ranges) && !inRanges('+', ranges)
	if len(ranges) == 2 && ranges[0] == ranges[1] && ranges[0] != utf8.RuneError && utf8.ValidRune(ranges[0]) {
		var s shape
		for _, c := range utf8.AppendRune(nil, ranges[0]) {
			x.alphabet[c] = true
			s = append(s, placeOf(bytescan.SetOf(string([]byte{c}))))
		}
		return outlineOfShape(s)
	}
	var set bytescan.Set
	oneByte := true
	for bounds := range slices.Chunk(ranges, 2) {
		for c := bounds[0]; c <= min(bounds[1], utf8.RuneSelf-1); c++ {
			set[c] = true
			x.alphabet[c] = true
		}
		switch {
		case bounds[1] < utf8.RuneSelf:
		case x.plainLetters && bounds[0] == bounds[1] && (bounds[0] == longS || bounds[0] == kelvin):
			x.leftOutLetters = true
		default:
			oneByte = false
		}
	}
	if oneByte {
		return outlineOfShape(shape{placeOf(set)})
	}
	// An invalid byte is read as U+FFFD, so any byte beyond ASCII may be in a match.
	for c := utf8.RuneSelf; c < len(x.alphabet); c++ {
		x.alphabet[c] = true
	}
	return outline{}
}

func inRanges(r rune, ranges []rune) bool {
	for bounds := range slices.Chunk(ranges, 2) {
		if bounds[0] <= r && r <= bounds[1] {
			return true
		}
	}
	return false
}

func (a outline) followedBy(b outline) outline {
	seam := outlineOfShape(slices.Concat(a.tail, b.head))
	o := outline{head: a.head, tail: b.tail, whole: a.whole && b.whole && seam.whole}
	if a.whole {
		o.head = seam.head
	}
	if b.whole {
		o.tail = seam.tail
	}
	o.oneOf = rarest(seam.oneOf, a.oneOf, b.oneOf)
	return o
}

func (a outline) or(b outline) outline {
	o := outline{whole: a.whole && b.whole && len(a.head) == len(b.head)}
	o.head = union(a.head, b.head)
	size := min(len(a.tail), len(b.tail))
	o.tail = union(a.tail[len(a.tail)-size:], b.tail[len(b.tail)-size:])
	o.oneOf = rarest(outlineOfShape(o.head).oneOf, outlineOfShape(o.tail).oneOf)
	if len(a.oneOf) > 0 && len(b.oneOf) > 0 && len(a.oneOf)+len(b.oneOf) <= maxShapes {
		o.oneOf = rarest(o.oneOf, slices.Concat(a.oneOf, b.oneOf))
	}
	return o
}

// union is as long as the shorter of two shapes.
func union(a, b shape) shape {
	s := make(shape, min(len(a), len(b)))
	for i := range s {
		s[i] = placeOf(bytescan.SetWhere(func(c byte) bool { return a[i].set[c] || b[i].set[c] }))
	}
	return s
}

// rarest returns the list of shapes that is least likely to be found by chance.
func rarest(lists ...[]shape) (best []shape) {
	least := 0.0
	for _, shapes := range lists {
		chance := 0.0
		for _, s := range shapes {
			chance += s.chance()
		}
		if len(shapes) > 0 && (best == nil || chance < least) {
			best = shapes
			least = chance
		}
	}
	return best
}

// leastASCII returns how many bytes of ASCII every match of re has in a row. shortest is the fewest characters of a match.
func leastASCII(re *syntax.Regexp, shortest int) int {
	var x outliner
	o := x.outline(re)
	if !x.hasLazyRepeat && !slices.Contains(x.alphabet[utf8.RuneSelf:], true) {
		return shortest
	}
	if len(o.oneOf) == 0 {
		return 0
	}
	least := maxShape
	for _, s := range o.oneOf {
		longest := 0
		length := 0
		for _, p := range s {
			length++
			if slices.Contains(p.set[utf8.RuneSelf:], true) {
				length = 0
			}
			longest = max(longest, length)
		}
		least = min(least, longest)
	}
	return least
}
