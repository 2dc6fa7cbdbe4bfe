package main

import (
	"bytes"
	"errors"
	"slices"

	"github.com/kmend/kmend/sdk/payload"
)

var errEqualNames = errors.New("has member names that masking would make equal, and the masks are too short to number; " +
	"widen the regex, or set fields")

// memberNames masks names, and numbers those that come to equal another of their
// object, since a parser would keep only one of the members.
type memberNames struct {
	open   []payload.Token // the names of the objects that have not ended
	starts []int           // for each of those objects, where its names start in open
	masked []maskedName    // those of open that have changed
	// numbered has the bytes of each name that got a number.
	numbered [][]byte
	err      error
}

type maskedName struct {
	index   int // in open
	oldText string
	spelled []byte
	places  []int // the bytes of spelled that may take a number
}

func (n *memberNames) startObject() { n.starts = append(n.starts, len(n.open)) }

// add overwrites a name's bytes, which are spelled, with masked.
func (n *memberNames) add(t payload.Token, spelled, masked []byte) {
	if !bytes.Equal(spelled, masked) {
		n.masked = append(n.masked, maskedName{index: len(n.open), oldText: t.Text(), spelled: spelled, places: maskedPlaces(spelled, masked)})
		copy(spelled, masked)
	}
	n.open = append(n.open, t)
}

func (n *memberNames) endObject() {
	start := n.starts[len(n.starts)-1]
	n.starts = n.starts[:len(n.starts)-1]
	firstMasked, _ := slices.BinarySearchFunc(n.masked, start, func(m maskedName, index int) int { return m.index - index })
	if firstMasked < len(n.masked) && n.err == nil {
		n.err = n.separate(start, n.masked[firstMasked:])
	}
	n.open = n.open[:start]
	n.masked = n.masked[:firstMasked]
}

// separate numbers the masked names of the object whose names start at an index.
func (n *memberNames) separate(start int, masked []maskedName) error {
	owners := map[string]string{} // new name to old
	ahead := masked
	for i := start; i < len(n.open); i++ {
		if len(ahead) > 0 && ahead[0].index == i {
			ahead = ahead[1:]
			continue
		}
		text := n.open[i].Text()
		owners[text] = text
	}
	counts := map[string]int{}
	for _, name := range masked {
		token := n.open[name.index]
		plain := token.Text()
		text := plain
		for owner, taken := owners[text]; taken && owner != name.oldText; owner, taken = owners[text] {
			counts[plain]++
			if !writeCount(name.spelled, name.places, counts[plain]+1) {
				return errEqualNames
			}
			text = token.Text()
		}
		owners[text] = name.oldText
		if text != plain {
			n.numbered = append(n.numbered, name.spelled)
		}
	}
	return nil
}

// maskedPlaces returns the bytes that a mask changed, outside escapes.
func maskedPlaces(old, masked []byte) (places []int) {
	for i := 0; i < len(masked); i++ {
		switch {
		case bytes.HasPrefix(masked[i:], []byte(`\u`)):
			i += len("uXXXX")
		case masked[i] == '\\':
			i++
		case masked[i] != old[i]:
			places = append(places, i)
		}
	}
	return places
}

// writeCount writes n into the last places of a name, and reports whether it fits.
func writeCount(name []byte, places []int, n int) bool {
	for i := len(places) - 1; i >= 0 && n > 0; i-- {
		name[places[i]] = '0' + byte(n%10)
		n /= 10
	}
	return n == 0
}
