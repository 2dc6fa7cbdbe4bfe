package payload

import "github.com/kmend/kmend/sdk/payload/internal/fieldpath"

// selection follows a walk of any format down a payload, and says how each place
// stands to the configured paths.
type selection struct {
	place   []fieldpath.Step
	in, out track // the fields, and those excepted from them
}

// scope is how one place stands to the selection. With no more than four fields in
// 32 bytes, the compiler keeps it in registers, which a walk's speed depends on.
type scope struct {
	named   bool // a path ends here, and none ended above
	covered bool // a path ends here or above, and none of the excepted ones does
	in, out reach
}

// whole reports whether all beneath a place is selected too.
func (s scope) whole() bool { return s.covered && !s.out.leadsOn() }

func (s scope) excepted() bool { return s.out.covered }

// track follows one list of paths.
type track struct {
	// These three are those of the Fields.
	paths     []fieldpath.Path
	usage     *fieldpath.Usage
	presences []Presence

	survey bool
	live   []int // a stack: for each level, the paths that lead further down
}

// reach is how one place stands to a track.
type reach struct {
	covered  bool
	from, to int32 // its part of track.live
}

func (r reach) leadsOn() bool { return r.from < r.to }

// begin starts a walk, and returns the scope of the whole payload. It reuses the memory of the last walk.
func (s *selection) begin(fields *Fields) scope {
	s.place = s.place[:0]
	at := scope{in: s.in.begin(fields)}
	if fields.except != nil {
		at.out = s.out.begin(fields.except)
	} else {
		s.out.survey = false
	}
	at.covered = at.in.covered && !at.excepted()
	at.named = at.covered
	return at
}

func (t *track) begin(fields *Fields) reach {
	t.paths = fields.paths
	t.usage = fields.usage
	t.presences = fields.presences
	t.survey = fields.usage.Begin()
	t.live = t.live[:0]
	for i := range fields.paths {
		t.live = append(t.live, i)
	}
	return reach{covered: fields.paths == nil, to: int32(len(t.live))}
}

// enterMember steps down from parent. A call to leave follows.
func (s *selection) enterMember(parent scope, name []byte, aliases []string) scope {
	s.push(name, -1, aliases)
	return s.arrive(parent)
}

// enterElement is enterMember for an array.
func (s *selection) enterElement(parent scope, index int) scope {
	s.push(nil, index, nil)
	return s.arrive(parent)
}

// push fills the step where it lies, as copying a new one there would stall the processor.
func (s *selection) push(name []byte, index int, aliases []string) {
	s.place = append(s.place, fieldpath.Step{})
	step := &s.place[len(s.place)-1]
	step.Name = name
	step.Index = index
	step.Aliases = aliases
}

func (s *selection) arrive(parent scope) scope {
	at := scope{in: s.in.enter(parent.in, s.place), out: s.out.enter(parent.out, s.place)}
	at.covered = at.in.covered && !at.excepted()
	at.named = at.covered && !parent.in.covered
	return at
}

// passesOver reports whether a member is of no concern to the walk, which then need not enter it.
func (s *selection) passesOver(parent scope, name []byte, aliases []string) bool {
	if parent.in.covered || parent.out.leadsOn() || s.in.survey || s.out.survey || s.in.presences != nil {
		return false
	}
	for _, i := range s.in.live[parent.in.from:parent.in.to] {
		if s.in.paths[i][len(s.place)].MatchesMember(name, aliases) {
			return false
		}
	}
	return true
}

func (t *track) enter(parent reach, place []fieldpath.Step) reach {
	if !parent.leadsOn() && !t.survey {
		return parent
	}
	return t.follow(parent, place)
}

func (t *track) follow(parent reach, place []fieldpath.Step) reach {
	depth := len(place) - 1
	t.live = t.live[:parent.to]
	child := reach{covered: parent.covered, from: parent.to}
	for _, i := range t.live[parent.from:parent.to] {
		switch path := t.paths[i]; {
		case !path[depth].Matches(&place[depth]):
			t.noteMismatch(i, path[depth], place[depth])
		case len(path) > depth+1:
			t.live = append(t.live, i)
		default:
			t.usage.Match(i)
			t.note(i, Present)
			child.covered = true
		}
	}
	child.to = int32(len(t.live))
	if t.survey && place[depth].Index < 0 {
		t.usage.Survey(place)
	}
	return child
}

func (s *selection) leave() { s.place = s.place[:len(s.place)-1] }

// leadsOn reports whether a walk has to look inside a place, even to edit nothing.
func (s *selection) leadsOn(at scope) bool { return at.in.leadsOn() || s.in.survey }
