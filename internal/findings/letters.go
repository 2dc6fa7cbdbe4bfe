package findings

import (
	"cmp"
	"slices"
)

// maxLetterKinds bounds a report's memory, as whoever writes a dead letter chooses its headers.
const maxLetterKinds = 10_000

// LetterKind is what a redrive counts dead letters by. It never quotes a record's data.
type LetterKind struct {
	// Topic is where they are bound for, or empty if nothing says.
	Topic string
	// Stage and Exception say why they became dead letters. Each may be empty.
	Stage, Exception string
}

// otherLetters stands for the kinds that a report has no room for.
var otherLetters = LetterKind{Topic: "(others)"}

// Letters are the selected dead letters of one kind.
type Letters struct {
	Kind  LetterKind
	Fates Tally
}

// RedriveCounts are the numbers that a redrive's summary gives. Those of a dry run are what a real run would have.
type RedriveCounts struct {
	// Read is the sum of the others, but for Changed, which is a part of Sent.
	Read, Sent, Changed, Dropped, Left, NotSelected, DoneEarlier int64
}

// RedriveCounts sums up the fates of dead letters.
func (t *Tally) RedriveCounts() RedriveCounts {
	return RedriveCounts{
		Read: t.Total(), Sent: t[SentBack] + t[Changed], Changed: t[Changed], Dropped: t[Dropped], Left: t[Left],
		NotSelected: t[LeftOut], DoneEarlier: t[DoneEarlier],
	}
}

// CountLetter enters a selected record of a dead-letter topic.
func (r *Report) CountLetter(topic string, kind LetterKind, fate Fate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.topic(topic).fates[fate]++
	if r.letters == nil {
		r.letters = map[LetterKind]*Tally{}
	}
	if r.letters[kind] == nil && len(r.letters) >= maxLetterKinds {
		kind = otherLetters
	}
	if r.letters[kind] == nil {
		r.letters[kind] = new(Tally)
	}
	r.letters[kind][fate]++
}

func (r *Report) sortedLetters() []Letters {
	var all []Letters
	for kind, fates := range r.letters {
		all = append(all, Letters{kind, *fates})
	}
	slices.SortFunc(all, func(a, b Letters) int {
		return cmp.Or(cmp.Compare(b.Fates.Total(), a.Fates.Total()),
			cmp.Compare(a.Kind.Topic, b.Kind.Topic), cmp.Compare(a.Kind.Exception, b.Kind.Exception), cmp.Compare(a.Kind.Stage, b.Kind.Stage))
	})
	return all
}
