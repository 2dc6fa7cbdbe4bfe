package payload

import (
	"github.com/kmend/kmend/sdk/payload/internal/fieldpath"
)

// Presence is how one payload stands to one path. If a path with a wildcard leads to
// several places, the greatest counts.
type Presence uint8

// The presences.
const (
	// Absent means that the payload has no such field.
	Absent Presence = iota
	// Vacant means that the path ends early, at a null or at an empty list or object.
	Vacant
	// SpelledOtherwise means that a name of the path is there only in another letter
	// case, or with other underscores, hyphens or spaces.
	SpelledOtherwise
	// Present means that the field is there, if only as null.
	Present
)

// Paths returns the paths one by one, or nil if the fields select everything.
func (f Fields) Paths() []string {
	var paths []string
	for _, path := range f.paths {
		paths = append(paths, path.String())
	}
	return paths
}

// Trace is [Part.EditFields] that also says how the payload stands to each path.
// into has an element for each of [Fields.Paths]. Null and empty data are [Vacant].
func (p Part) Trace(fields Fields, into []Presence, edit func(*Field) error) error {
	presence := Absent
	if b, _ := p.data().Get(); p.empty(b) {
		presence = Vacant
	}
	for i := range into {
		into[i] = presence
	}
	fields.presences = into
	return p.EditFields(fields, edit)
}

// tracing reports whether a walk has to say if the value at a place is null or empty.
func (s *selection) tracing(at scope) bool { return s.in.presences != nil && at.in.leadsOn() }

// noteVacant is for a place that paths lead through, and that has nothing inside.
func (s *selection) noteVacant(at scope) {
	for _, i := range s.in.live[at.in.from:at.in.to] {
		s.in.note(i, Vacant)
	}
}

func (t *track) note(path int, presence Presence) {
	if t.presences != nil {
		t.presences[path] = max(t.presences[path], presence)
	}
}

// noteMismatch is for a step that a path's segment does not name.
func (t *track) noteMismatch(path int, segment fieldpath.Segment, step fieldpath.Step) {
	if t.presences != nil && segment.Resembles(step) {
		t.note(path, SpelledOtherwise)
	}
}
