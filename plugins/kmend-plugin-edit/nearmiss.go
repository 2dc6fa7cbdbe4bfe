package main

// Telling a field that an assignment adds on purpose from one that it adds by a slip of the pen.

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kmend/kmend/sdk/payload"
)

// newField follows the target of an assignment that may add it. No record need have such a target, so it is
// not among its setting's paths at first. It joins them once a record has it, or has a name that it narrowly misses.
// The host then reports it, unless some record had it in some process.
type newField struct {
	setting *setting
	// others are the targets of the step's statements. A near name among them is one that the user knows of.
	others  []path
	watched bool
	members []payload.Member
}

// noteTarget is called before the target is added, or after it was found.
func (a *action) noteTarget(part payload.Part, found bool) {
	if add := a.newField; add != nil && !add.watched && (found || add.missesNarrowly(part, a.target)) {
		add.watched = true
		add.setting.watch(a.target.root, a.fields)
	}
}

// missesNarrowly reports whether the first name of the target that the part lacks is a slip away from one that it has there.
func (add *newField) missesNarrowly(part payload.Part, target path) bool {
	d, err := part.Datum()
	if err != nil { // adding the field will tell
		return false
	}
	for i, s := range target.segments {
		if s.isIndex {
			if elements := d.Elements(); atoi(s.name) < len(elements) {
				d = elements[atoi(s.name)]
				continue
			}
		}
		if i < len(target.segments)-1 {
			if member, found := d.Member(s.name); found {
				d = member
				continue
			}
		}
		add.members = d.AppendMembers(add.members[:0])
		defer clear(add.members)
		return slices.ContainsFunc(add.members, func(m payload.Member) bool {
			if !isSlip(s.name, m.Name) {
				return false
			}
			near := path{target.root, append(slices.Clone(target.segments[:i]), segment{name: m.Name})}
			return !slices.ContainsFunc(add.others, near.equal)
		})
	}
	return false
}

// isSlip reports whether two names differ only in letter case and separators, and by at most one letter that is
// added, changed or swapped with the next. Short names and numbered ones, as ip and id or line1 and line2, differ so on purpose.
func isSlip(written, present string) bool {
	const minLength = 4
	var bufferA, bufferB [32]rune
	a, b := appendFolded(bufferA[:0], written), appendFolded(bufferB[:0], present)
	longest := max(len(a), len(b))
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	switch {
	case len(a)+len(b) == 0:
		return written != present
	case longest < minLength || slices.ContainsFunc(a, unicode.IsDigit) || slices.ContainsFunc(b, unicode.IsDigit):
		return false
	case len(a) == 2 && len(b) == 2:
		return a[0] == b[1] && a[1] == b[0]
	}
	return len(a) <= 1 && len(b) <= 1
}

func appendFolded(dst []rune, name string) []rune {
	for _, c := range name {
		if !strings.ContainsRune("_- ", c) {
			dst = append(dst, unicode.ToLower(c))
		}
	}
	return dst
}
