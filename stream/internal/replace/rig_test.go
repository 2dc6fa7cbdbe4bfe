package replace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/topicname"
)

const (
	topic    = "orders"
	group    = "billing"
	patience = 90 * time.Second
)

// fakeChain decides each record's outcome in process; nil leaves it as it is.
type fakeChain func(host.Record) *host.Outcome

func (fakeChain) Steps() []host.Step     { return nil }
func (fakeChain) Processes() int         { return 2 }
func (fakeChain) Schemas() *host.Schemas { return nil }

func (c fakeChain) Mend(_ context.Context, records []host.Record) (outcomes []host.Outcome, _ error) {
	for i, r := range records {
		if o := c(r); o != nil {
			o.Index = i
			outcomes = append(outcomes, *o)
		}
	}
	return outcomes, nil
}

func mend(r host.Record) *host.Outcome {
	switch {
	case string(r.Value) == "spam":
		return &host.Outcome{Action: host.Dropped}
	case bytes.Contains(r.Value, []byte("secret")):
		r.Value = bytes.ReplaceAll(r.Value, []byte("secret"), []byte("***"))
		return &host.Outcome{Action: host.Changed, Record: r}
	}
	return nil
}

// rig is an embedded cluster with a topic of three partitions, of which the last is empty.
type rig struct {
	*testing.T
	kafka       *kfake.Cluster
	keepOffsets bool
	chain       fakeChain
	// want has each partition's records as they must end up, with their present offsets, and next the group's offsets.
	want     map[int32][]*kgo.Record
	next     map[int32]int64
	settings map[string]string
	oldID    kadm.TopicID

	mu   sync.Mutex
	step string
	// intercept sees each request but the heartbeats. Its error cuts the connection.
	intercept func(kmsg.Request) error
	// mute cuts the connections of heartbeats.
	mute bool
	// everSet names the settings that any topic of the name has had.
	everSet []string
}

func newRig(t *testing.T, keepOffsets bool) *rig {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	r := &rig{T: t, kafka: cluster, keepOffsets: keepOffsets, chain: mend, want: map[int32][]*kgo.Record{}}
	cluster.Control(r.control)
	r.createTopic(3, map[string]*string{"retention.ms": new("3153600000000"), "segment.ms": new("86400000")})
	record := func(partition int32, key, value []byte, headers ...kgo.RecordHeader) *kgo.Record {
		return &kgo.Record{Partition: partition, Key: key, Value: value, Headers: headers, Timestamp: time.UnixMilli(1_700_000_000_000 + int64(len(value)))}
	}
	r.must(r.produce(
		record(0, []byte("gone"), nil), record(0, []byte("gone"), nil),
		record(0, nil, []byte("a secret"), kgo.RecordHeader{Key: "null"}, kgo.RecordHeader{Key: "", Value: []byte{}}),
		record(0, []byte{}, []byte("spam")), record(0, []byte("tombstone"), nil), record(0, []byte("empty"), []byte{}),
		record(1, []byte("first"), []byte("spam")), record(1, []byte("k"), bytes.Repeat([]byte("plain "), 100)), record(1, []byte("last"), []byte("spam")),
	))
	r.want[0] = r.want[0][2:]
	r.next = map[int32]int64{0: 4, 1: 3, 2: 0}
	r.withAdmin(func(admin *kadm.Client) {
		var before, next kadm.Offsets
		before.AddOffset(topic, 0, 2, -1)
		_, err := admin.DeleteRecords(r.Context(), before)
		r.must(err)
		for id, offset := range r.next {
			next.Add(kadm.Offset{Topic: topic, Partition: id, At: offset, LeaderEpoch: -1, Metadata: "note"})
		}
		r.must(admin.CommitAllOffsets(r.Context(), group, next))
	})
	r.settings = r.ownSettings()
	r.oldID = r.topics()[topic].ID
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.kafka.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic(topic))...)
	r.must(err)
	return client
}

func (r *rig) withAdmin(use func(*kadm.Client)) {
	client := r.client()
	defer client.Close()
	use(kadm.NewClient(client))
}

func (r *rig) createTopic(partitions int32, settings map[string]*string) {
	r.withAdmin(func(admin *kadm.Client) {
		_, err := admin.CreateTopic(r.Context(), partitions, 3, settings, topic)
		r.must(err)
	})
}

// produce notes what the acknowledged records must become.
func (r *rig) produce(records ...*kgo.Record) error {
	client := r.client()
	defer client.Close()
	if err := client.ProduceSync(r.Context(), records...).FirstErr(); err != nil {
		return err
	}
	for _, record := range records {
		if string(record.Value) == "spam" {
			continue
		}
		if len(record.Value) > 0 {
			record.Value = bytes.ReplaceAll(record.Value, []byte("secret"), []byte("***"))
		}
		r.want[record.Partition] = append(r.want[record.Partition], record)
	}
	return nil
}

// produceLate writes a record that need not keep its offset.
func (r *rig) produceLate() error {
	record := &kgo.Record{Key: []byte("late"), Value: []byte("late secret"), Timestamp: time.UnixMilli(1_800_000_000_000)}
	defer func() { record.Offset = -1 }()
	return r.produce(record)
}

func (r *rig) control(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive // the order is kfake's
	r.kafka.KeepControl()
	r.mu.Lock()
	intercept, mute := r.intercept, r.mute
	r.checkShadowing(request)
	r.mu.Unlock()
	var err error
	if p, ok := request.(*kmsg.ProduceRequest); ok && p.TransactionID == nil && p.Topics[0].Topic == topicname.State(topic) {
		if mute {
			err = errors.New("muted")
		}
	} else if intercept != nil {
		err = intercept(request)
	}
	return nil, err, err != nil
}

// checkShadowing requires that kmend creates the topic with every setting of its predecessors, which a real broker may carry over.
func (r *rig) checkShadowing(request kmsg.Request) {
	switch q := request.(type) {
	case *kmsg.IncrementalAlterConfigsRequest:
		for _, c := range q.Resources[0].Configs {
			if !q.ValidateOnly && q.Resources[0].ResourceName == topic && c.Value != nil {
				r.everSet = append(r.everSet, c.Name)
			}
		}
	case *kmsg.CreateTopicsRequest:
		if q.ValidateOnly || q.Topics[0].Topic != topic {
			return
		}
		var names []string
		for _, c := range q.Topics[0].Configs {
			names = append(names, c.Name)
		}
		for _, name := range r.everSet {
			if isKmends := len(q.Topics[0].ReplicaAssignment) > 0; isKmends && !slices.Contains(names, name) {
				r.Errorf("the topic is created without %s", name)
			}
		}
		r.everSet = append(r.everSet, names...)
	}
}

func (r *rig) setIntercept(intercept func(kmsg.Request) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

func changes(request kmsg.Request) bool {
	return slices.Contains([]kmsg.Key{
		kmsg.Produce, kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.DeleteRecords, kmsg.IncrementalAlterConfigs,
		kmsg.OffsetCommit, kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.EndTxn,
	}, kmsg.Key(request.Key()))
}

// Write follows the steps in the log.
func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, step, ok := bytes.Cut(bytes.TrimSpace(line), []byte(" step=")); ok {
		r.step = string(step)
	}
	return len(line), nil
}

func (r *rig) inStep(step string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.step == step
}

func (r *rig) options() Options {
	selector, err := selection.New(selection.Spec{}, time.Now())
	r.must(err)
	return Options{
		Cluster: kafka.Config{Bootstrap: r.kafka.ListenAddrs(), ClientID: "test"}, Topic: topic, KeepOffsets: r.keepOffsets, Chain: r.chain, Selector: selector,
		Report: findings.NewReport(findings.Mend, findings.Listener{}), Log: slog.New(slog.NewTextHandler(r, nil)), silence: 20 * time.Millisecond,
	}
}

func (r *rig) run() (Result, error) { return r.runWith(r.options()) }

func (r *rig) runWith(o Options) (Result, error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return Run(ctx, o)
}

// runUntil kills a run just before the first request that matches, and reports whether there was one.
func (r *rig) runUntil(matches func(kmsg.Request) bool) (killed bool) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	dead := make(chan struct{})
	isDead := func() bool {
		select {
		case <-dead:
			return true
		default:
			return false
		}
	}
	r.setIntercept(func(request kmsg.Request) error {
		if !isDead() && matches(request) {
			close(dead)
			cancel()
		}
		if isDead() {
			return errors.New("killed")
		}
		return nil
	})
	defer r.setIntercept(nil)
	if _, err := Run(ctx, r.options()); !isDead() {
		r.must(err)
	}
	return isDead()
}

// at matches a request of a kind in a step. The state's own requests never match.
func (r *rig) at(step string, key kmsg.Key) func(kmsg.Request) bool {
	return func(request kmsg.Request) bool {
		if p, ok := request.(*kmsg.ProduceRequest); ok && p.TransactionID != nil {
			return false
		}
		return request.Key() == key.Int16() && r.inStep(step)
	}
}

// runAround holds the first request that matches while meanwhile runs.
func (r *rig) runAround(o Options, matches func(kmsg.Request) bool, meanwhile func()) error {
	reached, released, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	r.setIntercept(func(request kmsg.Request) error {
		if matches(request) {
			r.setIntercept(nil)
			close(reached)
			r.kafka.SleepControl(func() { <-released })
		}
		return nil
	})
	go func() {
		_, err := r.runWith(o)
		ended <- err
	}()
	select {
	case <-reached:
	case err := <-ended:
		r.Fatalf("the run ended before the request: %v", err)
	}
	func() {
		defer close(released)
		meanwhile()
	}()
	return <-ended
}

func (r *rig) topics() (topics kadm.TopicDetails) {
	r.withAdmin(func(admin *kadm.Client) {
		var err error
		topics, err = admin.ListTopics(r.Context())
		r.must(err)
	})
	return topics
}

func (r *rig) ownSettings() map[string]string {
	own := map[string]string{}
	r.withAdmin(func(admin *kadm.Client) {
		described, err := admin.DescribeTopicConfigs(r.Context(), topic)
		r.must(err)
		for _, c := range described[0].Configs {
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
				own[c.Key] = c.MaybeValue()
			}
		}
	})
	return own
}

// read returns all that a default consumer sees, and the ends.
func (r *rig) read() (records map[int32][]*kgo.Record, ends map[int32]int64) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	client := r.client(kgo.ConsumeTopics(topic), kgo.KeepControlRecords(), kgo.FetchMaxWait(10*time.Millisecond))
	defer client.Close()
	starts, err := kadm.NewClient(client).ListStartOffsets(ctx, topic)
	r.must(err)
	listed, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	r.must(err)
	records, ends = map[int32][]*kgo.Record{}, map[int32]int64{}
	var left int64
	for id, end := range listed[topic] {
		ends[id] = end.Offset
		left += end.Offset - starts[topic][id].Offset
	}
	for left > 0 {
		fetches := client.PollFetches(ctx)
		r.must(fetches.Err())
		for _, record := range fetches.Records() {
			if left--; !record.Attrs.IsControl() {
				records[record.Partition] = append(records[record.Partition], record)
			}
		}
	}
	return records, ends
}

func show(r *kgo.Record) string {
	return fmt.Sprintf("%#v %#v %#v %d", r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli())
}

func (r *rig) requireAlone(isOriginal bool) {
	r.Helper()
	if topics := r.topics(); len(topics) != 1 || (topics[topic].ID == r.oldID) != isOriginal || len(topics[topic].Partitions) != len(r.next) {
		r.Fatalf("topics %v; want only %s, as the original: %t", topics.Names(), topic, isOriginal)
	}
	if got := r.ownSettings(); !maps.Equal(got, r.settings) {
		r.Fatalf("settings %v, want %v", got, r.settings)
	}
}

func (r *rig) requireReplaced() {
	r.Helper()
	r.requireAlone(false)
	got, _ := r.read()
	var committed kadm.OffsetResponses
	r.withAdmin(func(admin *kadm.Client) {
		var err error
		committed, err = admin.FetchOffsets(r.Context(), group)
		r.must(err)
	})
	for id, next := range r.next {
		want := r.want[id]
		if len(got[id]) != len(want) {
			r.Fatalf("partition %d has %d records, want %d", id, len(got[id]), len(want))
		}
		var passed int64
		for n, record := range want {
			offset := int64(n)
			if r.keepOffsets {
				offset = record.Offset
			}
			if show(got[id][n]) != show(record) || offset >= 0 && got[id][n].Offset != offset {
				r.Fatalf("partition %d has %s at %d, want %s at %d", id, show(got[id][n]), got[id][n].Offset, show(record), offset)
			}
			if record.Offset >= 0 && record.Offset < next {
				passed++
			}
		}
		if !r.keepOffsets {
			next = passed
		}
		if at := committed[topic][id]; at.At != next || at.Metadata != "note" {
			r.Fatalf("the group stands at %d of partition %d with metadata %q, want %d", at.At, id, at.Metadata, next)
		}
	}
}

func (r *rig) finish() Result {
	r.Helper()
	result, err := r.run()
	r.must(err)
	r.requireReplaced()
	return result
}

func bothWays(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, keepOffsets := range []bool{false, true} {
		t.Run(fmt.Sprint("keep-offsets=", keepOffsets), func(t *testing.T) {
			t.Parallel()
			test(newRig(t, keepOffsets))
		})
	}
}
