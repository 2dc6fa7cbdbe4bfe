package selection

// Records of another shape. In a topic that has the path, some records may hold a listed
// value under the same name in another place: wrapped, in a list, or in before and not in after.

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

// maxShapes bounds the suggested paths of one condition.
const maxShapes = 4

// misplaced counts the records that have no value at a condition's paths, and a listed one elsewhere.
type misplaced struct {
	// names has the last name of each path.
	names []string

	mu      sync.Mutex
	records int64
	// shapes are paths that reach those values. All other names are *, as they may be data.
	shapes map[string]bool
}

func newMisplaced(paths []string) *misplaced {
	m := &misplaced{shapes: map[string]bool{}}
	for _, path := range paths {
		for _, name := range slices.Backward(strings.Split(path, ".")) {
			if name != "*" && !isDigits(name) {
				m.names = append(m.names, name)
				break
			}
		}
	}
	return m
}

// findElsewhere returns the shape of a path at which the value has a listed value under one of the names, or "".
func (c *condition) findElsewhere(decoded *sdk.Record) string {
	// Without a schema, the names stand in the value itself.
	value, _ := decoded.Value.Get()
	hasName := func(name string) bool { return bytes.Contains(value, []byte(name)) }
	if decoded.Origin().ValueSchema == nil && !slices.ContainsFunc(c.misplaced.names, hasName) {
		return ""
	}
	var shape string
	// The value has just been read, and the visit returns no error.
	_ = payload.Value(decoded).EditScalars(payload.Fields{}, func(f *payload.Field) error {
		if text, isNumber, ok := f.Text(); ok && shape == "" && c.values.lists(text, isNumber) {
			shape = c.misplaced.shapeOf(f.Path())
		}
		return nil
	})
	return shape
}

// shapeOf returns "" unless one of the names ends the path, or comes just before its end.
func (m *misplaced) shapeOf(path string) string {
	segments := strings.Split(path, ".")
	for at := len(segments) - 1; at >= max(0, len(segments)-2); at-- {
		if slices.Contains(m.names, segments[at]) {
			return strings.Repeat("*.", at) + segments[at] + strings.Repeat(".*", len(segments)-1-at)
		}
	}
	return ""
}

func (m *misplaced) add(shape string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records++
	if len(m.shapes) < maxShapes {
		m.shapes[shape] = true
	}
}

func (m *misplaced) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records = 0
	clear(m.shapes)
}

// misplacedProblems has one if a listed value was seen in another place, unless a path may be absent.
func (s *Selector) misplacedProblems(c *condition) []findings.Problem {
	m := c.misplaced
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.records == 0 || slices.ContainsFunc(c.paths.paths, func(path string) bool { return slices.Contains(s.absentOK, path) }) {
		return nil
	}
	wider := strings.Join(append([]string{c.path}, slices.Sorted(maps.Keys(m.shapes))...), ",")
	return []findings.Problem{{Reason: findings.UnknownPath, Message: fmt.Sprintf(
		"--where: a listed value stands in another place than %q in %s; to select those too, write the path as %s. If they are not meant, add --absent-ok %s",
		c.path, c.paths.countOf(m.records), explain.Command(wider), explain.Command(c.path))}}
}

// noteMisplaced is for a record that is not selected. It counts the record if it would be, were its
// values in their places. lacking are the conditions that it failed for want of a value at their paths.
func noteMisplaced(decoded *sdk.Record, lacking []*condition) {
	var shapes []string
	for _, c := range lacking {
		shape := c.findElsewhere(decoded)
		if shape == "" {
			return
		}
		shapes = append(shapes, shape)
	}
	for i, c := range lacking {
		c.misplaced.add(shapes[i])
	}
}
