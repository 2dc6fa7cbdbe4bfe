package walk_test

import (
	"os"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/offline/internal/testdir"
)

type keepingTo string

func (keepingTo) Steps() []host.Step { return make([]host.Step, 1) }

func (topic keepingTo) TopicLists() []host.TopicList {
	return []host.TopicList{{Topics: []string{string(topic)}}}
}

func TestAStepForATopicOnOtherBrokersIsNotIdle(t *testing.T) {
	const metadataLog = "__cluster_metadata-0/00000000000000000000.log"
	withOrders, err := os.ReadFile(testlog.Root(t, "examples", "demo", "logdir", metadataLog))
	testlog.Must(t, err)
	walker, _ := testdir.Plan(t, testdir.Make(t, testdir.Files{metadataLog: withOrders, testdir.Segment(0): testdir.Batch(0)}), nil)
	selector := walker.Source.Run.Selector
	for topic, idle := range map[keepingTo]int{"t": 0, "orders": 0, "odrers": 1} {
		selector.WatchPaths(topic)
		if got := selector.IdleSteps(); len(got) != idle {
			t.Errorf("a step for %s has the problems %v, want %d", topic, got, idle)
		}
	}
}
