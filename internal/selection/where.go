package selection

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk/payload"
)

// Condition selects the records whose value has one of Values at Path, which may
// hold wildcards. A number matches any spelling of it, and a UUID in either case;
// all else matches as text.
type Condition struct {
	Path string
	// Each value has one or more readings, such as with and without quotes.
	Values [][]string
}

// condition holds all values that are listed for one path. It is safe for concurrent use.
type condition struct {
	path      string
	paths     *pathList
	values    *valueList
	misplaced *misplaced
	// These say what some record had at the path.
	scalarSeen, containerSeen atomic.Bool
}

// newConditions joins those with one path.
func newConditions(given []Condition) ([]*condition, error) {
	var paths []string
	values := map[string][][]string{}
	for _, g := range given {
		path, err := normalPath("--where", g.Path)
		if err != nil {
			return nil, err
		}
		if path == "" || path == "*" || len(g.Values) == 0 {
			return nil, explain.Usagef("--where needs a field's path and a value, such as after.user_id=42")
		}
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
		values[path] = append(values[path], g.Values...)
	}
	var all []*condition
	for _, path := range paths {
		list := newPathList(path, nil)
		all = append(all, &condition{path: path, paths: list, values: newValueList(values[path]), misplaced: newMisplaced(list.paths)})
	}
	return all, nil
}

// normalPath spells a list of paths in one way.
func normalPath(flag, text string) (string, error) {
	var fields payload.Fields
	if err := fields.UnmarshalText([]byte(text)); err != nil {
		return "", explain.Usagef("%s: the path %q: %w", flag, text, err)
	}
	path, _ := fields.MarshalText() // it cannot fail
	return string(path), nil
}

// matches reports whether a field has a listed value, and notes each that it has.
// A field that is null, a list or an object is no scalar.
func (c *condition) matches(f *payload.Field) (listed, scalar bool) {
	text, isNumber, ok := f.Text()
	if !ok {
		if !c.containerSeen.Load() && f.Value() != nil {
			mark(&c.containerSeen)
		}
		return false, false
	}
	mark(&c.scalarSeen)
	if isNumber {
		return c.values.hasNumber(text), true
	}
	return c.values.hasText(text), true
}

// Conditions says how each path's values have fared so far.
func (s *Selector) Conditions() []findings.Condition {
	var results []findings.Condition
	for _, c := range s.conditions {
		results = append(results, c.values.result(c.path))
	}
	return results
}

// Keys says how the listed keys have fared so far, or is nil if there are none.
func (s *Selector) Keys() *findings.Condition {
	if s.keys == nil {
		return nil
	}
	return new(s.keys.result(""))
}

// ValuesRead returns how many records' values have been looked into for paths so far.
func (s *Selector) ValuesRead() int64 { return s.valuesRead.Load() }

// Problems returns the signs that the selection or the plugins have missed records
// that were meant. reported is as for [Selector.PathProblems].
func (s *Selector) Problems(reported []findings.Path) []findings.Problem {
	problems := s.PathProblems(reported)
	if s.spec.Exact {
		return problems
	}
	for _, c := range s.conditions {
		problems = append(problems, c.values.problems(fmt.Sprintf("the values for %q", c.path))...)
	}
	if s.keys != nil {
		problems = append(problems, s.keys.problems("the keys")...)
	}
	return append(problems, s.secretProblems()...)
}
