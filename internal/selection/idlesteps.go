package selection

// Steps that never run, since their topic setting names no topic of the run.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
)

// limitedChain is a chain that can tell which topics its steps are limited to.
type limitedChain interface {
	Steps() []host.Step
	TopicLists() []host.TopicList
}

// knownTopics are those that a run knows to exist.
type knownTopics struct {
	names []string
	// inputsOnly says that the cluster may have any others.
	inputsOnly bool
}

// NoteTopics takes the topics that the source has, with their partitions, and any that only other brokers have.
func (s *Selector) NoteTopics(present map[string][]int32, elsewhere ...string) {
	s.knownTopics.Store(&knownTopics{names: Distinct(append(slices.Collect(maps.Keys(present)), elsewhere...))})
}

// NoteInputs is [Selector.NoteTopics] for a stream, which knows only the topics that it reads.
func (s *Selector) NoteInputs(inputs map[string][]int32) {
	s.knownTopics.Store(&knownTopics{names: slices.Sorted(maps.Keys(inputs)), inputsOnly: true})
}

// IdleSteps returns a problem for each step that keeps to topics which the source lacks. One file may have a step
// for each of several topics, so a topic that is there and is not selected counts only against a chain's only step.
func (s *Selector) IdleSteps() (problems []findings.Problem) {
	known := s.knownTopics.Load()
	if known == nil || len(known.names) == 0 || s.spec.MissingOK {
		return nil
	}
	for _, list := range s.topicLists {
		runs := func(topic string) bool {
			return slices.Contains(known.names, topic) && (!s.hasOneStep || s.WantsTopic(topic))
		}
		// The advice that ends a run names --absent-ok for every problem of this reason.
		if slices.ContainsFunc(list.Topics, runs) || slices.Contains(s.spec.AbsentOK, list.Topics[0]) {
			if known.inputsOnly { // the other steps may be for the topics of other streams
				return nil
			}
			continue
		}
		others := slices.DeleteFunc(slices.Clone(known.names), func(topic string) bool { return topic == list.Topics[0] })
		problems = append(problems, findings.Problem{Reason: findings.UnknownPath, Message: fmt.Sprintf(
			"topic of %v: the run reads no topic %q%s, so the step cleans nothing. Correct the setting, or add --missing-ok if it is right",
			list.Step, strings.Join(list.Topics, ","), explain.DidYouMean(list.Topics[0], others))})
	}
	return problems
}
