package stream

import (
	"github.com/kmend/kmend/stream/internal/cluster"
	"github.com/kmend/kmend/stream/internal/task"
)

// Monitoring is for those who watch a stream.
type Monitoring struct{}

// monitor shows a stream's state, and lets an operator pause it.
type monitor struct{}

// startMonitor runs before r has reached Kafka.
func startMonitor(*runner, Monitoring) (*monitor, error) { return &monitor{}, nil }

// hold notes a generation's partitions, until release is called.
func (*monitor) hold([]cluster.Partition) (release func()) { return func() {} }

// gate holds back a task's records while the stream is paused.
func (*monitor) gate(source task.Source) task.Source { return source }

func (*monitor) stop() {}
