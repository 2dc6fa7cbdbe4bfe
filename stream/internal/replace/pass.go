package replace

// One reading of a topic, which may mend and write its records.

import (
	"context"
	"fmt"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/task"
	"github.com/kmend/kmend/stream/internal/topics"
)

// minTasks lets one task use the processor while another waits for a broker.
const minTasks = 2

// pass reads each partition of from between its start and its end.
type pass struct {
	from         string
	starts, ends []int64
	// onlyForeign passes over the records that kmend has written.
	onlyForeign bool
	// to is empty if nothing is to be written.
	to    string
	lanes []lane
	// sums says that the lanes' digests are wanted, and not only their counts.
	sums bool
	// mending is nil if the records stay as they are.
	mending *mending

	// These are results, as of [writer].
	largest int
	bytes   int64
}

// mending is the part of a pass that selection and plugins take.
type mending struct {
	report *findings.Report
	// trial, if set, makes the pass go on behind failed records.
	trial *trial
	// source is a result: the digest of each partition's records as they were read, at those offsets.
	source []digest

	mu    sync.Mutex
	tally task.Tally
}

func (m *mending) count(tally task.Tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for class, n := range tally {
		m.tally[class] += n
	}
}

func (m *mending) has(fate findings.Fate) bool {
	for class, n := range m.tally {
		if class.Fate == fate && n > 0 {
			return true
		}
	}
	return false
}

func (p *pass) records() (n int64) {
	for _, l := range p.lanes {
		n += l.Records
	}
	return n
}

// runPass returns nil only if every record has been dealt with.
func (r *run) runPass(ctx context.Context, p *pass) error {
	if p.to != "" {
		if err := r.renew(ctx); err != nil {
			return err
		}
	}
	shares := make([][]source.Range, min(len(p.lanes), max(minTasks, r.Chain.Processes())))
	for id, end := range p.ends {
		share := &shares[id%len(p.lanes)%len(shares)] // so that one task has all records of a lane
		*share = append(*share, source.Range{Partition: kafka.Partition{Topic: p.from, ID: int32(id)}, Start: p.starts[id], End: end})
	}
	if p.mending != nil {
		p.mending.tally = task.Tally{}
		p.mending.source = make([]digest, len(p.ends))
	}
	memory := source.NewMemory(len(shares))
	defer memory.Close()
	tasks, running := errgroup.WithContext(ctx)
	writers := make([]writer, len(shares))
	for i, share := range shares {
		w := &writers[i]
		*w = writer{run: r, topic: p.to, lanes: p.lanes, sums: p.sums}
		if p.to != "" {
			w.producer = sink.NewProducer(r.cluster)
			defer w.producer.Close()
		}
		tasks.Go(func() error { return r.runShare(running, p, memory, share, w) })
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	for i := range writers {
		p.largest = max(p.largest, writers[i].largest)
		p.bytes += writers[i].bytes
	}
	for i := range p.lanes {
		p.lanes[i].passMarks(math.MaxInt64)
	}
	return p.checkCount()
}

// checkCount holds what was read against what was written.
func (p *pass) checkCount() error {
	if p.mending == nil {
		return nil
	}
	var kept int64
	for class, n := range p.mending.tally {
		if class.Fate != findings.Dropped && class.Fate != findings.Left {
			kept += n
		}
	}
	if kept != p.records() {
		return fmt.Errorf("%d records of topic %s were to be kept, and %d were", kept, p.from, p.records())
	}
	return nil
}

func (r *run) runShare(ctx context.Context, p *pass, memory *source.Memory, share []source.Range, w *writer) error {
	var ranges []source.Range
	trailing := kafka.Offsets{}
	for _, each := range share {
		if each.Start < each.End {
			ranges = append(ranges, each)
		}
		if id := each.Partition.ID; w.producer != nil && int(id) < len(p.lanes) && p.lanes[id].exact {
			trailing[kafka.Partition{Topic: p.to, ID: id}] = each.End + p.lanes[id].shift
		}
	}
	reader := source.NewReader(r.cluster, memory, ranges)
	if p.onlyForeign {
		reader.IgnoredProducers = r.state.Producers
	}
	var err error
	switch {
	case len(ranges) == 0:
	case p.mending != nil:
		err = r.newTask(p.mending, reader, w).Run(ctx, ctx)
	default:
		err = r.transfer(ctx, reader, w)
	}
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil { // a task takes that for an orderly end
		return err
	}
	return w.leaveGaps(ctx, trailing)
}

// transfer gives the records to w as they are.
func (r *run) transfer(ctx context.Context, reader *source.Reader, w *writer) error {
	var messages []sink.Message
	return reader.Each(ctx, func(chunk *source.Chunk) error {
		messages = messages[:0]
		for _, span := range chunk.Spans {
			for i := span.From; i < span.To; i++ {
				messages = append(messages, sink.Message{Record: &chunk.Records[i], To: span.Partition, Codec: span.Codec, MaxBatchBytes: r.batchBytes})
			}
		}
		for i := range chunk.Batches {
			messages[chunk.Batches[i].From].Stored = &chunk.Batches[i].Reusable
		}
		return w.write(ctx, messages)
	})
}

// newTask returns the task of a stream whose output is its input. The writer gives the records their real topic.
func (r *run) newTask(m *mending, reader *source.Reader, w *writer) *task.Task {
	t := &task.Task{
		Source: reader, Chain: r.Chain, Schemas: r.Chain.Schemas(), Router: sameTopic{r.batchBytes}, Sink: w, Progress: noProgress{}, Log: r.Log,
		Gate: func(context.Context) bool { return true }, OnSettled: m.count, OnProblem: m.report.Problem,
	}
	if !r.Selector.Everything() || r.Selector.HasPaths() {
		t.Selection = task.NewSelection(r.Selector, r.Chain.Schemas(), m.report, false)
		t.Selection.IDReport = nil // the scan before a replace has counted them, and a replace reads them twice
	}
	if m.trial != nil {
		t.Source = summedReader{reader, m.source}
		t.DryRun = true
		t.Errors.Tolerated = append(task.Tolerable(), findings.BadRoute)
		t.OnPluginKey = m.trial.noteKey
		t.OnOutcome = m.trial.observer(r.Chain.Schemas())
	} else {
		o := &origins{writer: w, digests: m.source}
		t.Sink = o
		t.OnOutcome = o.noteOutcome
	}
	return t
}

type sameTopic struct{ batchBytes int }

func (s sameTopic) For(_ context.Context, input, topic string) (topics.Output, error) {
	if topic != input {
		return topics.Output{}, fmt.Errorf("%w: a plugin gives it another topic, and a replace keeps every record in its own", topics.ErrBadRoute)
	}
	return topics.Output{Name: topic, Partitions: math.MaxInt32, MaxBatchBytes: s.batchBytes}, nil
}

type noProgress struct{}

func (noProgress) Mark(kafka.Partition, int64) {}

// lead gives each partition of the copy or the new topic its start. ends are theirs now, and it returns the new ones.
func (r *run) lead(ctx context.Context, topic string, starts, ends []int64) ([]int64, error) {
	has, err := r.offsets(ctx, topic, len(starts), kafka.Start)
	if err != nil {
		return nil, err
	}
	w := writer{run: r, topic: topic, lanes: make([]lane, len(starts)), producer: sink.NewProducer(r.cluster)}
	defer w.producer.Close()
	renew := sync.OnceValue(func() error { return r.renew(ctx) })
	after := make([]int64, len(starts))
	for id, start := range starts {
		w.lanes[id].next = ends[id]
		after[id] = max(start, ends[id])
		if has[id] >= start {
			continue
		}
		if err := renew(); err != nil {
			return nil, err
		}
		if err := w.leadIn(ctx, int32(id), start); err != nil {
			return nil, err
		}
	}
	return after, nil
}

// errDiffers says that a topic does not hold the records that were written to it.
type errDiffers struct{ at kafka.Partition }

func (e errDiffers) Error() string {
	return fmt.Sprintf("%v does not hold exactly the records that kmend has written", e.at)
}

// verify reads the copy or the new topic, and compares every record and its offset with the original's, mended.
func (r *run) verify(ctx context.Context, topic string, layers []layer) error {
	for _, l := range layers {
		p := &pass{from: topic, sums: true}
		for _, piece := range l {
			from := piece.From
			if topic == r.Topic {
				from = piece.At
			}
			p.starts = append(p.starts, from)
			p.ends = append(p.ends, from+piece.To-piece.From)
			p.lanes = append(p.lanes, lane{exact: true, shift: piece.At - from})
		}
		// A reader would wait for ever for records that are missing at the end.
		ends, err := r.offsets(ctx, topic, len(l), kafka.StableEnd)
		if err != nil {
			return err
		}
		for id, end := range ends {
			if end < p.ends[id] {
				return errDiffers{kafka.Partition{Topic: topic, ID: int32(id)}}
			}
		}
		if err := r.runPass(ctx, p); err != nil {
			return err
		}
		for id, piece := range l {
			if p.lanes[id].digest != piece.digest {
				return errDiffers{kafka.Partition{Topic: topic, ID: int32(id)}}
			}
		}
	}
	return nil
}
