package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/host"
)

// patience is how long a condition may take on a loaded machine.
const patience = 90 * time.Second

// fakeChain decides each record's outcome in process; nil leaves it as it is.
type fakeChain struct {
	each  func(host.Record) *host.Outcome
	call  func(context.Context, []host.Record) error
	steps []host.Step
}

func (c fakeChain) Steps() []host.Step        { return c.steps }
func (c fakeChain) Processes() int            { return 2 }
func (fakeChain) SetLogLevel(int, slog.Level) {}
func (fakeChain) Schemas() *host.Schemas      { return nil }
func (fakeChain) OtherNames(int) []string     { return nil }
func (fakeChain) Observe(func(host.Call))     {}

func (c fakeChain) Mend(ctx context.Context, records []host.Record) ([]host.Outcome, error) {
	if c.call != nil {
		if err := c.call(ctx, records); err != nil {
			return nil, err
		}
	}
	var outcomes []host.Outcome
	for i := 0; i < len(records) && c.each != nil; i++ {
		if o := c.each(records[i]); o != nil {
			o.Index, o.Step = i, host.Step{Plugin: "fake"}
			outcomes = append(outcomes, *o)
		}
	}
	return outcomes, nil
}

func changed(r host.Record) *host.Outcome { return &host.Outcome{Action: host.Changed, Record: r} }

// rig is an embedded cluster, an independent client, and a stream from "in" to "out".
type rig struct {
	*testing.T
	kafka   *kfake.Cluster
	client  *kgo.Client
	options Options
	timing  timing

	mu       sync.Mutex
	problems []Problem
}

func newRig(t *testing.T, partitions int32, opts ...kfake.Opt) *rig {
	t.Helper()
	t.Parallel()
	kafka, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(3), kfake.SeedTopics(partitions, "in")}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kafka.Close)
	r := &rig{T: t, kafka: kafka, timing: timing{patience, patience, patience, 50 * time.Millisecond, patience, patience, 10 * time.Millisecond}}
	r.client = r.newClient()
	r.options = Options{Chain: fakeChain{}, UntilEnd: true, Config: host.Config{
		"name": "test", "bootstrap.servers": strings.Join(kafka.ListenAddrs(), ","), "topics": "in", "output.topic": "out",
		"consumer.override.heartbeat.interval.ms": "50", "consumer.override.session.timeout.ms": "60000",
	}}
	r.options.OnProblem = func(p Problem) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.problems = append(r.problems, p)
	}
	return r
}

// takeProblems returns the problems reported since the last call.
func (r *rig) takeProblems() []Problem {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.problems
	r.problems = nil
	return taken
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.kafka.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.DisableClientMetrics(),
	}, opts...)...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) produce(records ...*kgo.Record) {
	r.Helper()
	r.must(r.client.ProduceSync(r.Context(), records...).FirstErr())
}

// numbered returns records whose keys and values are the numbers from up to to.
func numbered(topic string, partition int32, from, to int) []*kgo.Record {
	var records []*kgo.Record
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: fmt.Append(nil, i), Value: fmt.Append(nil, i)})
	}
	return records
}

func (r *rig) size(topic string) (n int64) {
	for _, p := range r.kafka.PartitionInfos(topic) {
		n += p.HighWatermark
	}
	return n
}

// read returns a topic's committed records, by partition.
func (r *rig) read(topic string) map[int32][]*kgo.Record {
	r.Helper()
	client := r.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	got, ends := map[int32][]*kgo.Record{}, map[int32]int64{}
	for _, p := range r.kafka.PartitionInfos(topic) {
		if p.HighWatermark > 0 {
			ends[p.Partition] = p.HighWatermark
		}
	}
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		r.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				got[record.Partition] = append(got[record.Partition], record)
			}
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
	}
	return got
}

// expect checks that a topic holds exactly these values, in order.
func (r *rig) expect(topic string, want ...[]*kgo.Record) {
	r.Helper()
	wanted := map[int32][]*kgo.Record{}
	for _, record := range slices.Concat(want...) {
		wanted[record.Partition] = append(wanted[record.Partition], record)
	}
	got := r.read(topic)
	same := func(a, b *kgo.Record) bool { return bytes.Equal(a.Value, b.Value) }
	if !maps.EqualFunc(got, wanted, func(a, b []*kgo.Record) bool { return slices.EqualFunc(a, b, same) }) {
		r.Fatalf("topic %s holds %s, want %s", topic, sketch(got), sketch(wanted))
	}
}

func sketch(topic map[int32][]*kgo.Record) string {
	var out strings.Builder
	for _, id := range slices.Sorted(maps.Keys(topic)) {
		fmt.Fprintf(&out, "\n  partition %d, %d records:", id, len(topic[id]))
		for _, record := range topic[id][:min(20, len(topic[id]))] {
			fmt.Fprintf(&out, " %.10q", record.Value)
		}
	}
	return out.String()
}

// committed returns the group's offset in a partition of "in", or -1.
func (r *rig) committed(partition int32) int64 {
	r.Helper()
	offsets, err := kadm.NewClient(r.client).FetchOffsets(r.Context(), "kmend-test")
	if !errors.Is(err, kerr.GroupIDNotFound) {
		r.must(err)
	}
	if offset, ok := offsets.Lookup("in", partition); ok {
		return offset.At
	}
	return -1
}

func (r *rig) expectCommitted(want ...int64) {
	r.Helper()
	for partition, offset := range want {
		if got := r.committed(int32(partition)); got != offset {
			r.Errorf("partition %d is committed at %d, want %d", partition, got, offset)
		}
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// running is one copy of the stream.
type running struct {
	rig     *rig
	cancel  func()
	done    chan struct{}
	log     bytes.Buffer // to be read once done
	summary Summary
	err     error
}

func (r *rig) start() *running {
	ctx, cancel := context.WithCancel(r.Context())
	run := &running{rig: r, cancel: cancel, done: make(chan struct{})}
	options, timing := r.options, r.timing
	options.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(r.Output(), &run.log), &slog.HandlerOptions{Level: slog.LevelDebug}))
	go func() {
		defer close(run.done)
		run.summary, run.err = runWith(ctx, options, timing)
	}()
	r.Cleanup(func() { <-run.done })
	return run
}

func (run *running) wait() (Summary, error) {
	run.rig.Helper()
	select {
	case <-run.done:
	case <-time.After(patience):
		run.rig.Fatal("the stream did not end")
	}
	return run.summary, run.err
}

func (run *running) stop() (Summary, error) {
	run.rig.Helper()
	run.cancel()
	return run.wait()
}

func (r *rig) runToEnd() Summary {
	r.Helper()
	summary, err := r.start().wait()
	if err != nil || !summary.ReachedEnd {
		r.Fatalf("got %+v and error %v, want the end", summary, err)
	}
	return summary
}

// runToError expects an error that holds all the given texts.
func (r *rig) runToError(texts ...string) (Summary, error) {
	r.Helper()
	summary, err := r.start().wait()
	r.expectError(err, texts...)
	if summary.ReachedEnd {
		r.Error("a failed run claims to have reached the end")
	}
	return summary, err
}

func (r *rig) expectError(err error, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			r.Fatalf("got error %v, want one with %q", err, text)
		}
	}
}
