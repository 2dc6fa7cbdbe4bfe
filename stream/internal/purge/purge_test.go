package purge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/served"
	"github.com/kmend/kmend/internal/wiring"
)

type noPlugins struct{}

func (noPlugins) Mend(context.Context, []host.Record) ([]host.Outcome, error) { return nil, nil }
func (noPlugins) Schemas() *host.Schemas                                      { return nil }
func (noPlugins) Steps() []host.Step                                          { return nil }
func (noPlugins) Processes() int                                              { return 1 }

// rig is a fake cluster with the topic "t" of two partitions, and a purge of the records that hold "secret".
type rig struct {
	*testing.T
	fake   *kfake.Cluster
	client *kgo.Client
	admin  *kadm.Client
	spec   selection.Spec
	Options

	plans    []findings.TopicPlan
	problems []findings.Problem
	result   findings.Result
}

func newRig(t *testing.T, by findings.Way, policy string, records ...string) *rig {
	t.Parallel()
	r := &rig{T: t, spec: selection.Spec{Topics: []string{"t"}, Secrets: []string{"secret"}}}
	var err error
	r.fake, err = kfake.NewCluster(kfake.NumBrokers(2))
	r.must(err)
	t.Cleanup(r.fake.Close)
	r.client = r.newClient()
	r.admin = kadm.NewClient(r.client)
	r.create("t", policy)
	r.produce("t", 0, records...)
	r.Options = Options{Chain: noPlugins{}, Purge: wiring.Purge{
		By: by, OnPurged: func(findings.Purged) {}, OnPlan: func(_ findings.Result, plans []findings.TopicPlan) { r.plans = plans },
		Source: served.Source{
			Cluster: kafka.Config{Bootstrap: r.fake.ListenAddrs(), ClientID: "kmend"}, Logger: slog.New(slog.DiscardHandler), LeaderWait: time.Second,
			Listener: findings.Listener{
				OnProblem: func(p findings.Problem) { r.problems = append(r.problems, p) },
				OnResult:  func(result findings.Result) { r.result = result },
			},
		},
	}}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.fake.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchMaxWait(50*time.Millisecond))...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) create(topic, policy string) {
	_, err := r.admin.CreateTopic(r.Context(), 2, 1, map[string]*string{"cleanup.policy": &policy}, topic)
	r.must(err)
}

// produce takes KEY=VALUE. The key "-" is null, and so is the value where there is no "=".
func (r *rig) produce(topic string, partition int32, pairs ...string) {
	var records []*kgo.Record
	for _, pair := range pairs {
		record := &kgo.Record{Topic: topic, Partition: partition}
		key, value, hasValue := strings.Cut(pair, "=")
		if key != "-" {
			record.Key = []byte(key)
		}
		if hasValue {
			record.Value = []byte(value)
		}
		records = append(records, record)
	}
	r.must(r.newClient().ProduceSync(r.Context(), records...).FirstErr())
}

func (r *rig) commit(group string, offset int64) {
	offsets := kadm.Offsets{}
	offsets.AddOffset("t", 0, offset, -1)
	r.must(r.admin.CommitAllOffsets(r.Context(), group, offsets))
}

func (r *rig) run() error {
	var err error
	r.Source.Selector, err = selection.New(r.spec, time.Now())
	r.must(err)
	r.problems = nil
	return Run(r.Context(), r.Options)
}

func (r *rig) refused(text string) {
	r.Helper()
	if err := r.run(); !errors.Is(err, explain.ErrRefused) || !strings.Contains(err.Error(), text) {
		r.Fatalf("got %v, want a refusal with %q", err, text)
	}
}

func (r *rig) ends(code int, reasons ...findings.Reason) {
	r.Helper()
	r.must(r.run())
	var got []findings.Reason
	for _, p := range r.problems {
		got = append(got, p.Reason)
	}
	if r.result.Facts.ExitCode() != code || !slices.Equal(got, reasons) {
		r.Fatalf("exit %d with %+v, want %d with %v", r.result.Facts.ExitCode(), r.problems, code, reasons)
	}
}

// serves takes records as produce does.
func (r *rig) serves(topic string, partition int32, want ...string) {
	r.Helper()
	// A replace may have given the topic other leaders than the rig's client remembers.
	admin := kadm.NewClient(r.newClient())
	starts, err := admin.ListStartOffsets(r.Context(), topic)
	r.must(errors.Join(err, starts.Error()))
	ends, err := admin.ListEndOffsets(r.Context(), topic)
	r.must(errors.Join(err, ends.Error()))
	next := starts[topic][partition].Offset
	consumer := r.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(next)}}))
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	var got []string
	for next < ends[topic][partition].Offset {
		fetches := consumer.PollFetches(ctx)
		r.must(fetches.Err())
		for _, record := range fetches.Records() {
			pair := string(record.Key)
			if record.Key == nil {
				pair = "-"
			}
			if record.Value != nil {
				pair += "=" + string(record.Value)
			}
			got = append(got, pair)
			next = record.Offset + 1
		}
	}
	if !slices.Equal(got, want) {
		r.Errorf("partition %d of %s serves %q, want %q", partition, topic, got, want)
	}
}

// whileAsked answers yes, after something has happened.
func (r *rig) whileAsked(happen func()) {
	r.Confirm = func([]findings.TopicPlan) (bool, error) {
		happen()
		return true, nil
	}
}

func TestAPlanAndANoTouchNothing(t *testing.T) {
	all := []string{"a=1", "b=secret", "c=3", "d=secret", "e=5"}
	r := newRig(t, "", "compact,delete", all...)
	r.commit("behind", 3)
	r.commit("past", 4)
	r.ends(findings.ExitFound)
	truncate, tombstone, replace := r.plans[0].Ways[0], r.plans[0].Ways[1], r.plans[0].Ways[2]
	if truncate.OtherOffsets != 2 || !slices.Equal(truncate.Groups, []string{"behind"}) || len(truncate.Objections) != 2 ||
		tombstone.Tombstones != 2 || len(tombstone.Groups) != 2 || len(replace.Refusals) != 1 {
		t.Errorf("the plan is %+v", r.plans)
	}
	r.By = findings.Tombstone
	r.Confirm = func([]findings.TopicPlan) (bool, error) { return false, nil }
	r.refused("not confirmed")
	r.Confirm = nil
	r.DryRun = true
	r.ends(0)
	r.serves("t", 0, all...)
}

func TestTruncateCutsEachPartitionWhereThePlanSaid(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=1", "b=secret", "c=3")
	r.produce("t", 1, "x=1", "y=2")
	r.whileAsked(func() { r.produce("t", 0, "d=secret") })
	r.ends(findings.ExitIncomplete, findings.StillServed)
	r.serves("t", 0, "c=3", "d=secret")
	r.serves("t", 1, "x=1", "y=2")
}

func TestTruncateNoticesWhatChangedDuringTheQuestion(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=secret", "b=2")
	r.whileAsked(func() { r.commit("late", 0) })
	r.refused(`group "late"`)
	r.serves("t", 0, "a=secret", "b=2")

	r.Force = true
	r.whileAsked(func() {
		_, err := r.admin.DeleteTopic(r.Context(), "t")
		r.must(err)
		r.create("t", "delete")
		r.produce("t", 0, "new=1", "new=2", "new=3")
	})
	r.refused("(it was deleted and created anew)")
	r.serves("t", 0, "new=1", "new=2", "new=3")
}

func TestAMemberThatHasCommittedNothingIsBehind(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=secret", "b=2")
	r.newClient(kgo.ConsumerGroup("fresh"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit()).PollFetches(r.Context())
	r.refused("(fresh)")
}

func TestASelectionOfEverythingNeedsForce(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=secret", "b=secret")
	r.refused("every record")
	r.spec = selection.Spec{Topics: []string{"t"}, OffsetMax: new(int64(100))}
	r.refused("every record")
	r.spec.OffsetMax = new(int64(0))
	r.ends(0)
	r.serves("t", 0, "b=secret")
}

func TestABoundBeyondEveryRecordNeedsForceInALogWithGaps(t *testing.T) {
	r := newRig(t, findings.Tombstone, "compact")
	producer := r.newClient(kgo.TransactionalID("writer"))
	for _, key := range []string{"a", "b"} { // a marker follows each
		r.must(producer.BeginTransaction())
		r.must(producer.ProduceSync(r.Context(), &kgo.Record{Topic: "t", Key: []byte(key), Value: []byte("1")}).FirstErr())
		r.must(producer.EndTransaction(r.Context(), kgo.TryCommit))
	}
	r.DryRun = true
	for _, r.spec = range []selection.Spec{{OffsetMax: new(int64(2))}, {Until: "2999-01-01"}, {Since: "1d"}} {
		r.spec.Topics = []string{"t"}
		r.refused("every record")
	}
	for _, r.spec = range []selection.Spec{{OffsetMax: new(int64(1))}, {OffsetMin: new(int64(1))}} {
		r.spec.Topics = []string{"t"}
		r.ends(0)
	}
}

func TestAGroupsNameStaysText(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=secret", "b=2")
	r.commit("slow\ntopic t: fine", 0)
	r.refused(explain.Text("slow\ntopic t: fine"))
}

func TestAnIncompleteScanIsNeverActedOn(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=secret", "b=2")
	r.produce("t", 1, "c=3")
	r.must(r.fake.MoveTopicPartition("t", 0, 0))
	r.must(r.fake.MoveTopicPartition("t", 1, 1))
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		if r.fake.CurrentNode() != 1 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		asked := request.(*kmsg.FetchRequest).Topics[0]
		response.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{
			{Partition: 1, ErrorCode: kerr.TopicAuthorizationFailed.Code, PreferredReadReplica: -1},
		}}}
		return response, nil, true
	})
	r.Force = true
	r.refused("incomplete")
	r.By = ""
	r.ends(findings.ExitIncomplete, findings.Denied)
	r.serves("t", 0, "a=secret", "b=2")
}

func TestProtectedTopicsAreRefusedOrPassedOver(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "a=secret", "b=2")
	for _, topic := range []string{"_schemas", "kmend-copy-other", "kmend-redrive-other", "_confluent-tier-state"} {
		r.create(topic, "delete")
		r.produce(topic, 0, "a=secret", "b=2")
		r.spec.Topics = []string{"t", topic}
		r.refused(topic)
	}
	r.spec.Topics, r.spec.TopicRegex = nil, ".*"
	r.ends(0)
	r.serves("t", 0, "b=2")
	r.serves("_schemas", 0, "a=secret", "b=2")
	r.serves("kmend-copy-other", 0, "a=secret", "b=2")
}

func TestTombstonesSpareNewerValues(t *testing.T) {
	before := []string{"a=secret", "b=secret", "b=fine", "c=secret", "c", "=secret", "late=secret", "bounded=secret", "bounded=secret"}
	r := newRig(t, findings.Tombstone, "compact", before...)
	r.produce("t", 1, "a=fine", "b=secret")
	r.spec.OffsetMax = new(int64(7))
	r.whileAsked(func() { r.produce("t", 0, "late=fine") })
	r.ends(findings.ExitIncomplete, findings.AwaitsCompaction)
	r.serves("t", 0, append(before, "late=fine", "", "a")...)
	r.serves("t", 1, "a=fine", "b=secret", "b")
}

func TestAValueJustBeforeItsTombstoneIsReported(t *testing.T) {
	r := newRig(t, findings.Tombstone, "compact", "a=secret", "b=2")
	var once sync.Once
	r.fake.ControlKey(kmsg.InitProducerID.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		once.Do(func() {
			r.fake.SleepControl(func() {
				r.must(r.newClient(kgo.DisableIdempotentWrite()).ProduceSync(r.Context(), &kgo.Record{Topic: "t", Key: []byte("a"), Value: []byte("fine")}).FirstErr())
			})
		})
		return nil, nil, false
	})
	r.ends(findings.ExitIncomplete, findings.Overwritten, findings.AwaitsCompaction)
	if offset := *r.problems[0].Offset; offset != 2 {
		t.Errorf("it names offset %d", offset)
	}
}

func TestTombstonesThatRemoveNothingNeedForce(t *testing.T) {
	r := newRig(t, findings.Tombstone, "delete", "a=secret", "-=secret", "b=2")
	r.refused("not compacted")
	r.Force = true
	r.ends(findings.ExitIncomplete, findings.StillServed)
	if objections := strings.Join(r.plans[0].Ways[0].Objections, "\n"); !strings.Contains(objections, "1 selected record without a key") {
		t.Errorf("the objections are %s", objections)
	}
	r.serves("t", 0, "a=secret", "-=secret", "b=2", "a")
}

func TestManyKeys(t *testing.T) {
	var records, tombstones []string
	for i := range 2*tombstonesPerSend + 1 {
		tombstones = append(tombstones, fmt.Sprintf("%05d", i))
		records = append(records, tombstones[i]+"=secret")
	}
	records = append(records, "other=fine")
	r := newRig(t, findings.Tombstone, "compact", records...)
	for _, r.limits = range []limits{{hits: len(tombstones) - 1, keyBytes: 1 << 20}, {hits: len(tombstones), keyBytes: 5*len(tombstones) - 1}} {
		r.refused("too many keys")
	}
	r.limits.keyBytes++
	r.ends(findings.ExitIncomplete, findings.AwaitsCompaction)
	r.serves("t", 0, append(records, tombstones...)...)
}

func TestRecordsThatThePluginsSpareAreNotCalledGone(t *testing.T) {
	r := newRig(t, findings.Truncate, "delete", "anna=secret", "bob=plain", "anna=plain")
	r.PluginsSelect = true
	r.refused("secret_survives")

	r.spec = selection.Spec{Topics: []string{"t"}, Keys: []string{"anna"}}
	r.refused("would leave 2 selected records unchanged")
	r.By = ""
	r.ends(findings.ExitIncomplete, findings.StillServed)
	r.By, r.Force = findings.Truncate, true
	r.ends(0)
	if !slices.Contains(r.result.OutOfSight, "the selected records that the plugins would not change (2), which stay as they are") {
		t.Errorf("the result leaves out only %q", r.result.OutOfSight)
	}
	r.serves("t", 0, "anna=secret", "bob=plain", "anna=plain")
}
