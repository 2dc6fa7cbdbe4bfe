package packed

import (
	"bytes"
	"fmt"
)

// Alphabets notes which alphabets of base64 the records of one call have. Now and then a text has
// no sign that tells them apart, while its new text needs one; its neighbours then tell which.
type Alphabets struct{ standard, urlSafe bool }

// Add notes the alphabets of opened data, and has it closed by all that are noted until then.
func (a *Alphabets) Add(o *Opened) {
	o.neighbours = a
	a.addLayer(o.root)
}

func (a *Alphabets) addLayer(l *layer) {
	if s := l.spelling; s != nil && s.showsAlphabet {
		a.urlSafe = a.urlSafe || s.urlSafe
		a.standard = a.standard || !s.urlSafe
	}
	for _, inner := range l.inner {
		a.addLayer(inner)
	}
}

// encode is [spelling.encode] in the alphabet that the text or its neighbours show. a may be nil.
func (a *Alphabets) encode(s spelling, data []byte, size int) ([]byte, error) {
	if s.showsAlphabet || a == nil || !a.standard && !a.urlSafe {
		return s.encode(data, size), nil
	}
	s.urlSafe = a.urlSafe
	text := s.encode(data, size)
	if a.standard && a.urlSafe && bytes.ContainsAny(text, "-_") {
		return nil, fmt.Errorf("%w: its base64 does not show its alphabet, and the records around it have both", ErrNoFit)
	}
	return text, nil
}
