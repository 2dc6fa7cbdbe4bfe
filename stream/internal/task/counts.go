package task

import (
	"cmp"
	"maps"
	"sync"

	"github.com/kmend/kmend/host"
)

// What becomes of a record.
const (
	Unchanged = "unchanged"
	Changed   = "changed"
	Dropped   = "dropped"
	Failed    = "failed"
)

// Fate is a record's outcome, and the last step that had a part in it.
type Fate struct{ Outcome, Step string }

// StepName names a step in a [Fate].
func StepName(s host.Step) string { return cmp.Or(s.Alias, s.Plugin) }

// Tally counts records by fate.
type Tally map[Fate]int64

// Of returns how many records had an outcome.
func (t Tally) Of(outcome string) (n int64) {
	for fate, count := range t {
		if fate.Outcome == outcome {
			n += count
		}
	}
	return n
}

// Counts is the tally of all tasks' settled records. It is safe for concurrent use.
type Counts struct {
	mu    sync.Mutex
	tally Tally
}

func (c *Counts) add(more Tally) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tally == nil {
		c.tally = Tally{}
	}
	for fate, n := range more {
		c.tally[fate] += n
	}
}

// Tally returns a copy.
func (c *Counts) Tally() Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.tally)
}
