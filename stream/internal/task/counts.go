package task

import (
	"cmp"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
)

// Class is what records are counted by.
type Class struct {
	// Topic is the input's.
	Topic string
	Fate  findings.Fate
	// Step is the last one that had a part in the fate, if any had.
	Step string
}

// StepName names a step in a [Class].
func StepName(s host.Step) string { return cmp.Or(s.Alias, s.Plugin) }

// Tally has the number of records of each class.
type Tally map[Class]int64
