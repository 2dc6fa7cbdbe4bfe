package selection

// Steps that never run, since their topic setting names no topic of the run.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
)

// NoteTopics takes the topics that the source has, with their partitions.
func (s *Selector) NoteTopics(present map[string][]int32) {
	topics := slices.Sorted(maps.Keys(present))
	s.presentTopics.Store(&topics)
}

// IdleSteps returns a problem for each step that keeps to topics which the source lacks. One file may have a step
// for each of several topics, so a topic that is there and is not selected counts only against a chain's only step.
func (s *Selector) IdleSteps() (problems []findings.Problem) {
	present := s.presentTopics.Load()
	if present == nil || len(*present) == 0 || s.spec.MissingOK {
		return nil
	}
	for _, list := range s.topicLists {
		runs := func(topic string) bool {
			return slices.Contains(*present, topic) && (!list.Alone || s.WantsTopic(topic))
		}
		if slices.ContainsFunc(list.Topics, runs) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(*present), func(topic string) bool { return topic == list.Topics[0] })
		problems = append(problems, findings.Problem{Reason: findings.UnknownPath, Message: fmt.Sprintf(
			"topic of %v: the run reads no topic %q%s, so the step cleans nothing. Correct the setting, or add --missing-ok if it is right",
			list.Step, strings.Join(list.Topics, ","), explain.DidYouMean(list.Topics[0], others))})
	}
	return problems
}
