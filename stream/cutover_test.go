package stream

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/wiring"
)

func (r *rig) commitFor(group, topic string, partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	r.must(kadm.NewClient(r.client).CommitAllOffsets(r.Context(), group, offsets))
}

// behindSink returns a rig whose sink stands at offset 4 of 10 in one partition, and nowhere in the other.
func behindSink(t *testing.T) *rig {
	r := newRig(t, 2)
	r.produce(append(numbered("in", 0, 0, 10), numbered("in", 1, 0, 3)...)...)
	r.commitFor("sink", "in", 0, 4)
	r.options.StartGroup = "sink"
	return r
}

func TestAnotherGroupsOffsetsCountOnlyWhereOursAreMissing(t *testing.T) {
	r := behindSink(t)
	r.runToEnd()
	r.commitFor("sink", "in", 0, 1)
	r.runToEnd()
	r.expect("out", numbered("", 0, 4, 10), numbered("", 1, 0, 3))
}

func TestInheritedOffsetsAreCommittedAtOnce(t *testing.T) {
	r := behindSink(t)
	r.commitFor("sink", "in", 0, 10)
	r.options.UntilEnd = false
	run := r.start()
	r.await("the offset is ours, though there is no record to read", func() bool { return r.committed(0) == 10 })
	_, err := run.stop()
	r.must(err)
}

func TestAGroupWithoutOffsetsIsAnErrorThatListsOthers(t *testing.T) {
	r := behindSink(t)
	r.must(r.kafka.CreateTopic("other", 1, nil))
	r.commitFor("unrelated", "other", 0, 0)
	r.options.StartGroup = "snik"
	if _, err := r.runToError(`these have some: sink (did you mean "sink"?)`); !errors.Is(err, explain.ErrUsage) || r.kafka.TopicInfo("out") != nil {
		t.Errorf("got %v, or an output", err)
	}
}

func TestADryRunOnlyReads(t *testing.T) {
	r := behindSink(t)
	r.options.Config["errors.deadletterqueue.topic.name"] = "dead"
	r.exactlyOnce().kafka.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if name := kmsg.NameForKey(request.Key()); !strings.Contains("ApiVersions Metadata FindCoordinator OffsetFetch DescribeGroups ListOffsets DescribeConfigs Fetch", name) {
			t.Errorf("a dry run sent %s", name)
		}
		return nil, nil, false
	})
	r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
		record.Key = nil
		return map[int64]*host.Outcome{3: changed(record), 5: {Action: host.Failed}, 6: {Action: host.Dropped}, 7: changed(record)}[record.Offset]
	}}
	var matches string
	r.options.DryRun, r.options.OnMatch = true, func(m Match) { matches += fmt.Sprint(m.Offset, m.Dropped, m.Where, " ") }
	want := Summary{Group: "kmend-test", Read: 9, Changed: 1, Dropped: 1, Failed: 1, ReachedEnd: true}
	if got := r.runToEnd(); got != want || matches != "6 true [] 7 false [key] " || len(r.takeProblems()) != 1 {
		t.Errorf("got %+v and %q", got, matches)
	}
	delete(r.options.Config, "output.topic")
	if got := r.runToEnd(); got != want {
		t.Errorf("without an output: %+v", got)
	}
}

func TestHandback(t *testing.T) {
	r := behindSink(t).exactlyOnce()
	o := HandbackOptions{Config: r.options.Config, ToGroup: "sink"}
	expect := func(want string, kind error) {
		t.Helper()
		if got, err := Handback(t.Context(), o); !errors.Is(err, kind) || !strings.Contains(fmt.Sprint(got.Moves, err), want) {
			t.Fatalf("got %v, %v; want %s", got, err, want)
		}
	}
	expect("kmend-test has no offsets", explain.ErrUsage)
	r.runToEnd()
	o.ToGroup = "snik"
	expect(`did you mean "sink"`, explain.ErrUsage)

	o.ToGroup = "sink"
	expect("has never committed on kmend's output", explain.ErrRefused)
	r.commitFor("sink", "out", 0, 6) // before the transaction's marker
	expect("has not yet read topic out partition 1 offset 0", explain.ErrRefused)
	o.Force, o.DryRun = true, true
	expect("[{in 0 4 10} {in 1 -1 3}]", nil)
	o.Force, o.DryRun = false, false
	r.commitFor("sink", "out", 1, 3)
	expect("[{in 0 4 10} {in 1 -1 3}]", nil)

	r.commitFor("sink", "in", 0, 12)
	expect("[{in 0 12 12} {in 1 3 3}]", nil)

	member := r.newClient(kgo.ConsumerGroup("sink"), kgo.ConsumeTopics("in"), kgo.DisableAutoCommit())
	r.await("the sink has joined", func() bool { _, generation := member.GroupMetadata(); return generation > 0 })
	expect("group sink is active", explain.ErrRefused)
}

func TestTheNotesOfALaterKmendAreRefused(t *testing.T) {
	r := behindSink(t)
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "in", At: 7, LeaderEpoch: -1, Metadata: `{"output":["out"],"kmend":2}`})
	r.must(kadm.NewClient(r.client).CommitAllOffsets(r.Context(), "kmend-test", offsets))
	_, streamErr := r.start().wait()
	_, handbackErr := Handback(t.Context(), HandbackOptions{Config: r.options.Config, ToGroup: "sink", Force: true})
	for _, err := range []error{streamErr, handbackErr} {
		if !errors.Is(err, explain.ErrRefused) || !strings.Contains(err.Error(), "notes of version 2") {
			t.Errorf("got %v", err)
		}
	}
	r.expectCommitted(7, -1)
}

func TestASecondCluster(t *testing.T) {
	r := newRig(t, 2)
	r.produce(numbered("in", 1, 0, 10)...)
	r.options.Config["output.topic"] = "${topic}"
	r.options.Config["producer.override.bootstrap.servers"] = r.kafka.ListenAddrs()[0]
	_, _ = r.runToError("is also an input") // other addresses, but the same cluster

	second := kfake.MustCluster(kfake.NumBrokers(1), kfake.ClusterID("second"))
	defer second.Close()
	r.options.Config["producer.override.bootstrap.servers"] = second.ListenAddrs()[0]
	r.runToEnd()
	r.expectCommitted(-1, 10)
	(&rig{T: t, kafka: second}).expect("in", numbered("", 1, 0, 10))

	// The sink commits in the second cluster, so this one cannot show that it has read the output.
	r.commitFor("sink", "in", 1, 0)
	if got, err := Handback(t.Context(), HandbackOptions{Config: r.options.Config, ToGroup: "sink"}); fmt.Sprint(got.Moves) != "[{in 1 0 10}]" {
		t.Errorf("the handback gave %v, %v", got, err)
	}
}

func TestASinkKeyedByOffsetsStopsOnlyAStreamsFirstRun(t *testing.T) {
	r := behindSink(t)
	parts, err := r.options.parts()
	r.must(err)
	parts.Force = false // as in the command
	wiring.Attach(&r.options, parts)
	keyed := host.Config{"name": "s", "topics": "in", "pk.mode": "kafka"}
	r.options.Sink, r.options.DryRun = keyed, true
	r.runToEnd()
	r.options.DryRun = false
	_, _ = r.runToError("overwrite old ones")
	r.options.Sink = nil
	r.runToEnd()
	r.options.Sink = keyed // the file from before the cut-over does not show that the sink has another key by now
	r.runToEnd()
}
