// Package erasure finds the ids of a list in records, and puts their pseudonyms in their place.
//
// It runs in kmend itself and not in a plugin, since each of a plugin's processes would hold a copy
// of the list. Its errors number an id by its place in the list, and never quote it.
package erasure

import (
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/pseudonym"
)

const (
	// maxID is in bytes. An e-mail address has at most 254.
	maxID = 1024
	// A number with fewer digits may well be an amount, a time or another table's id.
	ownDigits = 15
)

// List is the ids of one run, and what its records have shown of them. It is safe for concurrent use.
type List struct {
	// items has the items in order, as they were written. Each may have been read in several ways.
	items []string
	// byText leads from each folded reading to the first item that has it.
	byText map[string]int32
	// repeats leads from an item to an earlier one that is the same id.
	repeats map[int32]int32
	filter  filter
	// bySpelling leads from a [plainSpelling] that is not itself listed to its item.
	bySpelling map[string]int32
	// firstCommon is the number of the first item that [isCommon], or 0.
	firstCommon int
	// hasOwn says that some id is not common, and hasSpellings that some id has a plain spelling.
	hasOwn, hasNumbers, hasSpellings bool
	// hasAddresses says that some id has an @, and hasOthers that some id has none.
	hasAddresses, hasOthers bool
	digest                  [sha256.Size]byte

	key *pseudonym.Key
	// byPseudonym has the folded pseudonyms that may be somebody's id.
	byPseudonym map[string]int32
	// seen has the bits seenID and seenPseudonym for each item.
	seen []atomic.Uint32
}

const (
	seenID = 1 << iota
	seenPseudonym
	// seenInDoubt is for an id in a place or a form in which it gets no pseudonym.
	seenInDoubt
)

// NewList takes the readings of each item. The error matches [explain.ErrUsage].
func NewList(items [][]string) (*List, error) {
	l := &List{items: make([]string, len(items)), byText: make(map[string]int32, len(items)), repeats: map[int32]int32{}, bySpelling: map[string]int32{},
		seen: make([]atomic.Uint32, len(items))}
	var folded []byte
	for i, readings := range items {
		item := int32(i)
		bare := readings[0]
		for _, reading := range readings {
			if len(reading) < len(bare) { // the others have quotes, or the like
				bare = reading
			}
		}
		l.items[i] = bare
		if fault := idFault(bare, readings[0]); fault != "" {
			return nil, explain.Usagef("--id-file: id number %d %s", i+1, fault)
		}
		folded = appendFolded(folded[:0], bare)
		if earlier, listed := l.byText[string(folded)]; listed {
			l.repeats[item] = earlier
			item = earlier
		}
		for _, reading := range readings {
			folded = appendFolded(folded[:0], reading)
			if reading != string(folded) { // most ids need no copy
				reading = string(folded)
			}
			l.add(reading, item)
		}
	}
	return l, nil
}

func (l *List) add(folded string, item int32) {
	if _, listed := l.byText[folded]; listed {
		return
	}
	l.byText[folded] = item
	l.filter.add(folded)
	sum := sha256.Sum256([]byte(folded))
	subtle.XORBytes(l.digest[:], l.digest[:], sum[:])
	l.hasNumbers = l.hasNumbers || isNumber(folded)
	if strings.Contains(folded, "@") {
		l.hasAddresses = true
	} else {
		l.hasOthers = true
	}
	if !isCommon(folded) {
		l.hasOwn = true
	} else if l.firstCommon == 0 {
		l.firstCommon = int(item) + 1
	}
	if plain, ok := plainSpelling(folded); ok {
		l.hasSpellings = true
		if plain != folded {
			l.bySpelling[plain] = item
		}
	}
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func isNumber[T string | []byte](text T) bool {
	for i := range len(text) {
		if c := text[i]; (c < '0' || c > '9') && (i > 0 || c != '-' || len(text) == 1) {
			return false
		}
	}
	return len(text) > 0
}

// isWord reports whether a text has no digit and no @, as a user's name may, and a heading or "unknown" does.
func isWord[T string | []byte](text T) bool {
	for i := range len(text) {
		if c := text[i]; '0' <= c && c <= '9' || c == '@' {
			return false
		}
	}
	return true
}

// isCommon reports whether an id is a short number or a word, which records may well have in another meaning.
func isCommon[T string | []byte](text T) bool {
	return len(text) < ownDigits && isNumber(text) || isWord(text)
}

// HasAddresses reports whether some id has an @.
func (l *List) HasAddresses() bool { return l.hasAddresses }

// Len returns the number of distinct ids.
func (l *List) Len() int { return len(l.items) - len(l.repeats) }

// NeverSeen returns the number of distinct ids that no record has had so far.
func (l *List) NeverSeen() int {
	never := l.Len()
	for i := range l.seen {
		if l.seen[i].Load()&(seenID|seenInDoubt) != 0 {
			never--
		}
	}
	return max(never, 0)
}

// Digest is equal for lists that differ only in order, repeats and letter case. It could confirm a guess at the ids.
func (l *List) Digest() [sha256.Size]byte { return l.digest }

// note records what a record has of an item, and returns all that records have had of it.
func (l *List) note(item int32, bit uint32) uint32 {
	if seen := l.seen[item].Load(); seen&bit != 0 { // a write would have the workers contend
		return seen
	}
	return l.seen[item].Or(bit) | bit
}
