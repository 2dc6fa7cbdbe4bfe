package payload

import "github.com/kmend/kmend/sdk/payload/internal/fieldpath"

// selection follows a walk of any format down a payload, and says how each place
// stands to the configured paths.
type selection struct {
	fields Fields
	survey bool
	place  []fieldpath.Step
	live   []int // a stack: for each level, the paths that lead further down
}

// scope is how one place stands to the paths.
type scope struct {
	named    bool // a path ends here, and none ended above
	covered  bool // a path ends here or above
	from, to int  // its part of selection.live
}

// begin returns the scope of the whole payload.
func (s *selection) begin(fields Fields) scope {
	s.fields, s.survey = fields, fields.usage.Begin()
	for i := range fields.paths {
		s.live = append(s.live, i)
	}
	all := fields.paths == nil
	return scope{named: all, covered: all, to: len(s.live)}
}

// enter steps down from parent. A call to leave follows.
func (s *selection) enter(parent scope, step fieldpath.Step) scope {
	depth := len(s.place)
	s.place, s.live = append(s.place, step), s.live[:parent.to]
	child := scope{covered: parent.covered, from: parent.to}
	for _, i := range s.live[parent.from:parent.to] {
		switch path := s.fields.paths[i]; {
		case !path[depth].Matches(step):
		case len(path) > depth+1:
			s.live = append(s.live, i)
		default:
			s.fields.usage.Match(i)
			child.named, child.covered = !parent.covered, true
		}
	}
	child.to = len(s.live)
	if s.survey && step.Index < 0 {
		s.fields.usage.Survey(s.place)
	}
	return child
}

func (s *selection) leave() { s.place = s.place[:len(s.place)-1] }

// leadsOn reports whether a walk has to look inside a place, even to edit nothing.
func (s *selection) leadsOn(at scope) bool { return at.from < at.to || s.survey }
