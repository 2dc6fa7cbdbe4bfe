package packed

import (
	"encoding/base64"
	"fmt"
	"strings"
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
	if s.showsAlphabet || a == nil {
		return s.encode(data, size), nil
	}
	// A strict reader refuses the other alphabet's signs, so none is written on a guess.
	if a.standard == a.urlSafe && strings.ContainsAny(base64.RawURLEncoding.EncodeToString(data), "-_") {
		return nil, fmt.Errorf("%w: its new base64 needs one of the signs +/-_, and neither the old text nor the records around it show which alphabet its readers take", ErrNoFit)
	}
	s.urlSafe = a.urlSafe
	return s.encode(data, size), nil
}
