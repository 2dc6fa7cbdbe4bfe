package selection

import (
	"testing"

	"github.com/kmend/kmend/host"
)

func TestAStreamMayShareItsStepsWithOthers(t *testing.T) {
	s := &Selector{topicLists: []host.TopicList{{Topics: []string{"refunds"}}, {Topics: []string{"orders"}}}}
	for input, idle := range map[string]int{"orders": 0, "clicks": 2} {
		s.NoteInputs(map[string][]int32{input: {0}})
		if got := s.IdleSteps(); len(got) != idle {
			t.Errorf("a stream of %s has the problems %v, want %d", input, got, idle)
		}
	}
	s.NoteTopics(map[string][]int32{"orders": {0}})
	if got := s.IdleSteps(); len(got) != 1 {
		t.Errorf("a cluster without refunds has the problems %v, want 1", got)
	}
}
