package selection

import (
	"testing"
	"time"

	"github.com/kmend/kmend/host"
)

func TestWhichStepsAreIdle(t *testing.T) {
	for name, c := range map[string]struct {
		spec  Spec
		list  host.TopicList
		alone bool
		want  int
	}{
		"misspelt":                 {Spec{}, host.TopicList{Topics: []string{"mgi"}}, false, 1},
		"one of the list is there": {Spec{}, host.TopicList{Topics: []string{"mgi", "mig"}}, false, 0},
		"missing-ok":               {Spec{MissingOK: true}, host.TopicList{Topics: []string{"mgi"}}, false, 0},
		"absent-ok":                {Spec{AbsentOK: []string{"mgi"}}, host.TopicList{Topics: []string{"mgi"}}, false, 0},
		"unselected, among others": {Spec{Topics: []string{"mig"}}, host.TopicList{Topics: []string{"users"}}, false, 0},
		"unselected, alone":        {Spec{Topics: []string{"mig"}}, host.TopicList{Topics: []string{"users"}}, true, 1},
	} {
		s, err := New(c.spec, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		s.topicLists = []host.TopicList{c.list}
		s.hasOneStep = c.alone
		s.NoteTopics(map[string][]int32{"mig": {0}, "users": {0}})
		if got := s.IdleSteps(); len(got) != c.want {
			t.Errorf("%s: got %v, want %d", name, got, c.want)
		}
	}
}
