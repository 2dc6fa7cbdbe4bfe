package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
	"github.com/kmend/kmend/stream/internal/topics"
)

const firstOffset = 10

// rig is all that surrounds a task. A record's value tells the chain and the sink what to do with it.
type rig struct {
	*testing.T
	task   *Task
	chunks []*source.Chunk
	// reading is the context that a stop ends.
	reading context.Context
	stop    context.CancelFunc
	onMend  func()
	// refuses is a value that the dead-letter topic does not take.
	refuses string

	mended, problems []string
	// written has the values of each output partition, and staged those of the open transaction.
	written, staged map[string][]string
	letters         []host.Record
	marked, offsets kafka.Offsets
	tally           Tally
}

// newRig takes the values of each partition of topic "in", from firstOffset on, as one chunk.
func newRig(t *testing.T, partitions ...string) *rig {
	r := &rig{T: t, written: map[string][]string{}, staged: map[string][]string{}, marked: kafka.Offsets{}, offsets: kafka.Offsets{}, tally: Tally{}}
	r.reading, r.stop = context.WithCancel(t.Context())
	r.chunks = []*source.Chunk{chunkOf(partitions...)}
	r.task = &Task{
		Source: r, Chain: r, Router: r, Sink: r, Progress: r, Log: slog.New(slog.DiscardHandler),
		Gate: func(context.Context) bool { return true },
		OnSettled: func(tally Tally) {
			for class, n := range tally {
				r.tally[class] += n
			}
		},
		OnProblem: func(p findings.Problem) {
			r.problems = append(r.problems, fmt.Sprintf("%d@%d %s skipped=%t", *p.Partition, *p.Offset, p.Reason, p.Skipped))
		},
	}
	return r
}

func chunkOf(partitions ...string) *source.Chunk {
	c := new(source.Chunk)
	for id, values := range partitions {
		span := source.Span{Partition: kafka.Partition{Topic: "in", ID: int32(id)}, From: len(c.Records), First: firstOffset, Next: firstOffset}
		for value := range strings.FieldsSeq(values) {
			if value != "marker" { // which takes an offset, and is no record
				c.Records = append(c.Records, host.Record{Topic: "in", Partition: int32(id), Offset: span.Next, Key: []byte(value), Value: []byte(value)})
			}
			span.Next++
		}
		span.To = len(c.Records)
		c.Spans = append(c.Spans, span)
	}
	return c
}

func (r *rig) tolerating() *rig {
	r.task.Errors.Tolerated = Tolerable()
	return r
}

func (r *rig) withDeadLetters() *rig {
	r.task.Errors.DeadLetters = topics.Output{Name: "dead", Partitions: 1}
	return r
}

func (r *rig) exactlyOnce() *rig {
	r.task.Transaction = r
	return r
}

func (r *rig) Run(ctx context.Context, out chan<- *source.Chunk) error {
	for _, chunk := range r.chunks {
		select {
		case out <- chunk:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *rig) Mend(_ context.Context, records []host.Record) (outcomes []host.Outcome, _ error) {
	if r.onMend != nil {
		r.onMend()
	}
	for i, record := range records {
		value := string(record.Value)
		o := host.Outcome{Index: i, Action: host.Failed, Reason: "it is bad", Step: host.Step{Alias: "first", Plugin: "fake"}, Record: record}
		again := slices.Contains(r.mended, value)
		r.mended = append(r.mended, value)
		switch {
		case value == "crash":
			return nil, errors.New("the plugin crashed")
		case value == "fail":
		case value == "busy", value == "late" && !again:
			o.Retriable = true
		case value == "reshape":
			o.Reason = "needs a new schema; give --register-schemas"
		case value == "drop":
			o.Action = host.Dropped
		case value == "astray":
			o.Action, o.Record.Topic = host.Changed, "nowhere"
		case strings.HasPrefix(value, "change"), value == "late":
			o.Action, o.Record.Value = host.Changed, []byte(strings.ToUpper(value))
		default:
			continue
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func (r *rig) For(_ context.Context, _, topic string) (topics.Output, error) {
	if topic == "nowhere" {
		return topics.Output{}, topics.ErrBadRoute
	}
	return topics.Output{Name: "out", Partitions: 3}, nil
}

var errOutage = errors.New("the broker is away")

// Send rejects "huge", and acknowledges nothing of a partition from "lost" on.
func (r *rig) Send(_ context.Context, messages []sink.Message) (result sink.Result, err error) {
	skipsRejected := len(r.task.Errors.Tolerated) > 0
	blocked := map[kafka.Partition]bool{}
	for i, m := range messages {
		value, isLetter := string(m.Record.Value), m.To.Topic == "dead"
		rejected := !blocked[m.To] && (value == "huge" && !isLetter || value == r.refuses && isLetter)
		if rejected {
			result.Rejected = append(result.Rejected, sink.Rejection{Index: i, Err: errors.New("it is too large")})
			blocked[m.To] = !skipsRejected
		}
		if value == "lost" {
			blocked[m.To], err = true, errOutage
		}
		if blocked[m.To] {
			result.Unsent = append(result.Unsent, i)
		}
		if blocked[m.To] || rejected {
			continue
		}
		into, name := r.written, fmt.Sprint(m.To.Topic, m.To.ID)
		if r.task.Transaction != nil {
			into = r.staged
		}
		into[name] = append(into[name], value)
		if isLetter {
			r.letters = append(r.letters, *m.Record)
		}
	}
	return result, err
}

func (r *rig) Commit(_ context.Context, offsets kafka.Offsets) error {
	for name, values := range r.staged {
		r.written[name] = append(r.written[name], values...)
	}
	clear(r.staged)
	maps.Copy(r.offsets, offsets)
	return nil
}

func (r *rig) Abort(context.Context) { clear(r.staged) }

func (r *rig) Mark(p kafka.Partition, next int64) {
	if r.task.Transaction != nil && r.offsets[p] != next {
		r.Errorf("%v is marked at %d before that is committed", p, next)
	}
	r.marked[p] = next
}

// outcome is all that a run leaves. Offsets has the next one of each partition that has moved.
type outcome struct{ written, offsets, problems, err string }

func (r *rig) expect(want outcome) {
	r.Helper()
	var got outcome
	if err := r.task.Run(r.reading, r.Context()); err != nil {
		got.err = err.Error()
	}
	offsets := map[int32]int64{}
	for p, next := range r.marked {
		offsets[p.ID] = next
	}
	bare := func(m any) string { return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(m), "map["), "]") }
	got.written, got.offsets, got.problems = bare(r.written), bare(offsets), strings.Join(r.problems, ", ")
	if got != want {
		r.Errorf("got  %q\nwant %q", got, want)
	}
}

func (r *rig) expectTally(want Tally) {
	r.Helper()
	maps.DeleteFunc(r.tally, func(_ Class, n int64) bool { return n == 0 })
	if !maps.Equal(r.tally, want) {
		r.Errorf("counted %v, want %v", r.tally, want)
	}
}
