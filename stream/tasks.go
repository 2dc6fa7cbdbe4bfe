package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/task"
)

// minTasks lets one task use the processor while another waits for a broker.
const minTasks = 2

// deal gives each task its partitions.
func (r *runner) deal(partitions []kafka.Partition) [][]kafka.Partition {
	shares := make([][]kafka.Partition, min(len(partitions), max(minTasks, r.chain.Processes())))
	for i, p := range partitions {
		shares[i%len(shares)] = append(shares[i%len(shares)], p)
	}
	return shares
}

// offsetStore is the group, or a transactional producer, whose answer is never old.
type offsetStore interface {
	Committed(context.Context, []kafka.Partition) (kafka.Offsets, error)
}

// positions returns the offsets to read from where there are any, and those of
// them that are another group's and not yet committed to ours.
func (r *runner) positions(ctx context.Context, store offsetStore, partitions []kafka.Partition) (all, inherited kafka.Offsets, err error) {
	if all, err = store.Committed(ctx, partitions); err != nil {
		return nil, nil, err
	}
	inherited = kafka.Offsets{}
	for _, p := range partitions {
		_, own := all[p]
		if start, ok := r.starts[p]; ok && (!own || r.restarts) {
			inherited[p] = start
		}
	}
	maps.Copy(all, inherited)
	return all, inherited, nil
}

// newTask returns a task that still lacks its sink. Nil ends are never reached.
func (r *runner) newTask(id int, memory *source.Memory, partitions []kafka.Partition, starts, ends kafka.Offsets) *task.Task {
	ranges := make([]source.Range, len(partitions))
	for i, p := range partitions {
		ranges[i] = source.Range{Partition: p, Start: source.Earliest, End: source.NoEnd}
		if offset, ok := starts[p]; ok {
			ranges[i].Start = offset
			r.monitor.Mark(p, offset)
		}
		if ends != nil {
			ranges[i].End = ends[p] // 0 for a partition that is newer than the ends
		}
	}
	e := r.settings.Errors
	t := &task.Task{
		Source: source.NewReader(r.source, memory, ranges), Chain: r.chain, Schemas: r.chain.Schemas(), Router: r.outputs, Progress: r.monitor, Log: r.log,
		Codec: r.settings.Codec, ByKey: r.settings.Delivery.ByKey, Gate: r.monitor.gate, OnNewKey: r.warnOfNewKey,
		OnSettled: r.count, OnProblem: r.report.Problem,
		Errors: task.Errors{RetryTimeout: e.RetryTimeout, RetryMaxDelay: e.RetryMaxDelay, DeadLetters: r.deadLetters, RegistersSchemas: r.settings.RegisterSchemas},
	}
	if schemas := r.chain.Schemas(); schemas.HasRegistry() {
		t.Announce = func(ctx context.Context, record *host.Record, topic string) error {
			return schemas.Announce(ctx, record, topic, r.settings.RegisterSchemas)
		}
	}
	if s := r.settings.Selection; s.Any() || s.Selector.HasPaths() {
		t.Selection = task.NewSelection(s.Selector, r.chain.Schemas(), r.report, s.Only)
	}
	if e.Tolerate {
		t.Errors.Tolerated = task.Tolerable()
	}
	if e.ContextHeaders {
		t.Errors.Context = &task.Context{Connector: r.settings.Name, Task: id}
	}
	return t
}

// count enters settled records in the report and the metrics.
func (r *runner) count(tally task.Tally) {
	for class, n := range tally {
		r.report.Count(class.Topic, class.Fate, n)
	}
	if r.monitor.metrics != nil {
		r.monitor.metrics.CountRecords(tally)
	}
}

func (s *session) runTask(id int, memory *source.Memory, partitions []kafka.Partition, ends kafka.Offsets) error {
	producer, err := s.newProducer(partitions[0])
	if err != nil {
		return unlessStopped(s.reading, err)
	}
	defer producer.Close()
	producer.SkipRejected = s.settings.Errors.Tolerate
	var store offsetStore = s.group
	if s.settings.Delivery.ExactlyOnce {
		store = producer
	}
	starts, inherited, err := s.positions(s.reading, store, partitions)
	if err == nil && len(inherited) > 0 {
		err = s.group.Commit(s.reading, s.generation, inherited)
	}
	if err != nil {
		return unlessStopped(s.reading, err)
	}
	t := s.newTask(id, memory, partitions, starts, ends)
	if t.Sink = producer; s.settings.Delivery.ExactlyOnce {
		t.Transaction = producer
	} else {
		t.Progress = everyProgress{s.committer, s.monitor}
	}
	return s.explainGap(t.Run(s.reading, s.working))
}

// newProducer names a transactional producer after its task's first partition.
// No other task of the generation has that, and whoever gets it next ends at once
// what a dead copy left open. The group's generation does the fencing.
func (s *session) newProducer(first kafka.Partition) (*sink.Producer, error) {
	if !s.settings.Delivery.ExactlyOnce {
		return sink.NewProducer(s.target), nil
	}
	return sink.NewTransactional(s.reading, s.target, sink.Transactions{
		ID:      fmt.Sprintf("%s:%s:%d", s.settings.Group.ID, first.Topic, first.ID),
		Timeout: s.settings.Delivery.TransactionTimeout, Group: s.settings.Group, Generation: s.generation,
	})
}

type everyProgress []task.Progress

func (all everyProgress) Mark(p kafka.Partition, next int64) {
	for _, each := range all {
		each.Mark(p, next)
	}
}

// explainGap reports records that were deleted unread, and says how to accept that.
func (r *runner) explainGap(err error) error {
	gap, ok := errors.AsType[*source.OutOfRangeError](err)
	if !ok {
		return err
	}
	r.report.Problem(findings.Problem{
		Reason: findings.OffsetOutOfRange, Message: gap.Error(), Topic: gap.Partition.Topic, Partition: new(gap.Partition.ID), Offset: new(gap.Offset),
	})
	remedy := "To go on from the earliest record that is left"
	if !gap.Deleted {
		remedy = "To read the whole partition again, which doubles what the output has of it"
	}
	return fmt.Errorf("%w. %s, stop all copies and run: %s", err, remedy, explain.Command(
		"kafka-consumer-groups.sh", "--bootstrap-server", r.settings.Cluster.Bootstrap[0], "--group", r.settings.Group.ID,
		"--topic", fmt.Sprintf("%s:%d", gap.Partition.Topic, gap.Partition.ID), "--reset-offsets", "--to-earliest", "--execute"))
}
