package stream

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

func TestBadTopicsAreRefusedBeforeAnyIsCreated(t *testing.T) {
	for _, c := range []struct {
		from, pattern, to, text string
		kind                    error
	}{
		{"in,ordres", "", "new.${topic}", `no topic "ordres" (did you mean "orders"?)`, explain.ErrUsage},
		{"", "ord", "new", "no topic matches", explain.ErrUsage},
		{"in", "", "in", "also an input", explain.ErrRefused},
		{"in", "", "${topic}", "also an input", explain.ErrRefused},
		{"", ".*in", "new.${topic}", "new.in is also an input", explain.ErrRefused},
		{"in,orders", "", "new", "--merge", explain.ErrRefused},
		{"in,orders", "", "${topic}.narrow", "too few partitions", explain.ErrUsage},
	} {
		t.Run(c.text, func(t *testing.T) {
			r := newRig(t, 2, kfake.SeedTopics(2, "orders"), kfake.SeedTopics(1, "orders.narrow"))
			r.options.Config["topics"], r.options.Config["topics.regex"], r.options.Config["output.topic"] = c.from, c.pattern, c.to
			if _, err := r.runToError(c.text); !errors.Is(err, c.kind) {
				t.Errorf("%v is not of the kind %v", err, c.kind)
			}
			topics, err := kadm.NewClient(r.client).ListTopics(t.Context())
			r.must(err)
			if len(topics) != 3 {
				t.Errorf("the topics are now %v", topics.Names())
			}
		})
	}
}

func TestOutputIsCreatedLikeItsWidestInput(t *testing.T) {
	r := newRig(t, 1)
	r.must(r.kafka.CreateTopic("wide", 3, map[string]string{"segment.ms": "7200000", "message.timestamp.type": "LogAppendTime"}))
	r.produce(numbered("in", 0, 0, 2)...)
	r.produce(numbered("wide", 2, 0, 2)...)
	r.options.Config["topics"], r.options.Merge = "in, wide", true
	r.runToEnd()
	r.expect("out", numbered("", 0, 0, 2), numbered("", 2, 0, 2))
	configs := r.kafka.TopicInfo("out").Configs
	for key, want := range map[string]string{"segment.ms": "7200000", "message.timestamp.type": "CreateTime"} {
		if got := configs[key]; got == nil || *got != want {
			t.Errorf("%s is not %s", key, want)
		}
	}
}

// routeFrom renames the topic of the records from an offset on.
func routeFrom(offset int64, topic string) fakeChain {
	return fakeChain{steps: []host.Step{{Plugin: "RegexRouter"}}, each: func(record host.Record) *host.Outcome {
		if record.Topic = "first"; record.Offset >= offset {
			record.Topic = topic
		}
		return changed(record)
	}}
}

func TestRouting(t *testing.T) {
	for topic, text := range map[string]string{"second": "", "in": "also an input", "se cret": "no legal output name"} {
		t.Run(topic, func(t *testing.T) {
			r := newRig(t, 1)
			r.produce(numbered("in", 0, 0, 6)...)
			r.options.Config["output.topic"], r.options.Chain = "${topic}", routeFrom(4, topic)
			if text == "" {
				r.runToEnd()
				r.expect(topic, numbered("", 0, 4, 6))
			} else {
				_, _ = r.runToError("topic in partition 0 offset 4", text)
				r.expectCommitted(4)
			}
			r.expect("first", numbered("", 0, 0, 4))
			r.expect("in", numbered("", 0, 0, 6))
		})
	}
}

func TestRoutingToANarrowTopicFailsThatRecord(t *testing.T) {
	r := newRig(t, 2, kfake.SeedTopics(1, "narrow"))
	r.produce(numbered("in", 0, 0, 6)...)
	r.options.Config["output.topic"], r.options.Chain = "${topic}", routeFrom(4, "narrow")
	_, _ = r.runToError("topic in partition 0 offset 4", "too few partitions")
	r.expect("first", numbered("", 0, 0, 4))
	r.expectCommitted(4)
}

func TestRoutingTwoInputsTogetherNeedsMerge(t *testing.T) {
	r := newRig(t, 1, kfake.SeedTopics(1, "other"))
	r.produce(append(numbered("in", 0, 0, 1), numbered("other", 0, 0, 1)...)...)
	r.options.Config["topics"], r.options.Config["output.topic"], r.options.Chain = "in,other", "${topic}", routeFrom(0, "both")
	_, _ = r.runToError("would mix", "--merge")
	r.options.Merge = true
	r.runToEnd()
	r.expect("both", numbered("", 0, 0, 1), numbered("", 0, 0, 1))
}

func TestNewTopicsArePickedUp(t *testing.T) {
	r := newRig(t, 1)
	r.options.Config["topics"], r.options.Config["topics.regex"], r.options.Config["output.topic"] = "", "in.*", "out.${topic}"
	r.options.UntilEnd = false
	r.produce(numbered("in", 0, 0, 2)...)
	run := r.start()
	r.await("the first topic arrives", func() bool { return r.size("out.in") == 2 })
	r.must(r.kafka.CreateTopic("in2", 2, nil))
	r.produce(numbered("in2", 1, 0, 3)...)
	r.await("the new topic arrives", func() bool { return r.size("out.in2") == 3 })
	_, err := run.stop()
	r.must(err)
	r.expect("out.in", numbered("", 0, 0, 2))
}

func TestAnotherApplicationsGroupIsRefused(t *testing.T) {
	r := newRig(t, 1)
	r.newClient(kgo.ConsumerGroup("sink"), kgo.ConsumeTopics("in"), kgo.Balancers(kgo.RoundRobinBalancer()))
	_, err := r.kafka.WaitGroupStable(t.Context(), "sink", 1)
	r.must(err)
	r.options.Group = "sink"
	if _, err := r.runToError("group sink is in use"); !errors.Is(err, explain.ErrRefused) {
		t.Errorf("%v is no refusal", err)
	}
}
