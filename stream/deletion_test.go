package stream

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

func (r *rig) deleteTopic(name string) {
	r.Helper()
	_, err := kadm.NewClient(r.client).DeleteTopic(r.Context(), name)
	r.must(err)
}

// startHeld starts a stream and returns once its first records are in the chain.
func (r *rig) startHeld() (run *running, proceed func()) {
	r.Helper()
	entered, opened := make(chan struct{}), make(chan struct{})
	enter, proceed := sync.OnceFunc(func() { close(entered) }), sync.OnceFunc(func() { close(opened) })
	r.options.Chain = fakeChain{call: func(context.Context, []host.Record) error {
		enter()
		<-opened
		return nil
	}}
	run = r.start()
	r.Cleanup(proceed)
	gate{rig: r, arrived: entered}.awaitRequest()
	return run, proceed
}

func TestDeletedTopicEndsTheRun(t *testing.T) {
	for _, topic := range []string{"in", "out"} {
		t.Run(topic, func(t *testing.T) {
			r := newRig(t, 1)
			r.timing.gone = 0
			r.produce(numbered("in", 0, 0, 3)...)
			run, proceed := r.startHeld()
			r.deleteTopic(topic)
			proceed()
			summary, err := run.wait()
			r.expectError(err, "topic "+topic+" partition 0", "was deleted")
			if summary.ReachedEnd {
				t.Error("claims to have reached the end")
			}
		})
	}
}

func TestDeletedInputIsNoUsageError(t *testing.T) {
	r := newRig(t, 1)
	r.options.UntilEnd = false
	r.produce(numbered("in", 0, 0, 3)...)
	run := r.start()
	r.await("the records arrive", func() bool { return r.size("out") == 3 })
	r.await("they are committed", func() bool { return r.committed(0) == 3 })
	r.deleteTopic("in")
	_, err := run.wait()
	r.expectError(err, "the inputs have changed", `no topic "in"`)
	if errors.Is(err, explain.ErrUsage) {
		t.Errorf("%v blames the command line", err)
	}
}

func TestOldOffsetsDoNotSkipARecreatedInput(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 3)...)
	run, proceed := r.startHeld()
	r.deleteTopic("in")
	r.must(r.kafka.CreateTopic("in", 1, nil))
	r.client = r.newClient()
	r.produce(numbered("in", 0, 10, 15)...)
	proceed()
	_, err := run.wait()
	r.expectError(err, "topic in partition 0", "created anew")
	r.runToEnd()
	r.expect("out", numbered("", 0, 0, 3), numbered("", 0, 10, 15))
}

func TestPatternLetsGoOfADeletedInput(t *testing.T) {
	r := newRig(t, 1)
	r.must(r.kafka.CreateTopic("in2", 1, nil))
	r.options.Config["topics"], r.options.Config["topics.regex"], r.options.Config["output.topic"] = "", "in.*", "out.${topic}"
	r.options.UntilEnd = false
	r.produce(numbered("in", 0, 0, 3)...)
	run := r.start()
	r.await("the records arrive", func() bool { return r.size("out.in") == 3 })
	before := r.kafka.GroupInfo("kmend-test").Epoch
	r.deleteTopic("in2")
	r.await("the stream joins again", func() bool { return r.kafka.GroupInfo("kmend-test").Epoch > before })
	r.produce(numbered("in", 0, 3, 6)...)
	r.await("later records arrive", func() bool { return r.size("out.in") == 6 })
	_, err := run.stop()
	r.must(err)
	r.expect("out.in", numbered("", 0, 0, 6))
}

// startIdle returns a stream that has committed all that there is.
func (r *rig) startIdle() *running {
	r.Helper()
	r.options.UntilEnd = false
	r.produce(numbered("in", 0, 0, 3)...)
	run := r.start()
	r.await("the records are committed", func() bool { return r.committed(0) == 3 })
	return run
}

func TestIdleStreamNoticesADeletedOutput(t *testing.T) {
	r := newRig(t, 1)
	r.timing.gone = 0
	run := r.startIdle()
	r.deleteTopic("out")
	_, err := run.wait()
	r.expectError(err, "topic out was deleted while")
}

func TestStopNoticesAMissingOutput(t *testing.T) {
	r := newRig(t, 1)
	run := r.startIdle()
	r.deleteTopic("out")
	_, err := run.stop()
	r.expectError(err, "topic out is missing")
}

func TestNewInputDoesNotBringADeletedOutputBack(t *testing.T) {
	r := newRig(t, 1)
	r.options.Config["topics"], r.options.Config["topics.regex"], r.options.Config["output.topic"] = "", "in.*", "out.${topic}"
	run := r.startIdle()
	r.deleteTopic("out.in")
	r.must(r.kafka.CreateTopic("in2", 1, nil))
	_, err := run.wait()
	r.expectError(err, "topic out.in is missing")
}

func TestOutputOfADeletedInputMayGoToo(t *testing.T) {
	r := newRig(t, 1)
	r.must(r.kafka.CreateTopic("in2", 1, nil))
	r.options.Config["topics"], r.options.Config["topics.regex"], r.options.Config["output.topic"] = "", "in.*", "out.${topic}"
	run := r.startIdle()
	before := r.kafka.GroupInfo("kmend-test").Epoch
	r.deleteTopic("in2")
	r.deleteTopic("out.in2")
	r.await("the stream joins again", func() bool { return r.kafka.GroupInfo("kmend-test").Epoch > before })
	_, err := run.stop()
	r.must(err)
}

func TestRoutedOutputMayBeRetired(t *testing.T) {
	r := newRig(t, 1)
	r.timing.gone = 0
	r.options.Config["output.topic"] = "out.${topic}"
	r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
		record.Topic = "day" + string(record.Value)
		return changed(record)
	}}
	run := r.startIdle()
	r.deleteTopic("out.day0")
	r.produce(numbered("in", 0, 3, 4)...)
	r.await("a later record is committed", func() bool { return r.committed(0) == 4 })
	_, err := run.stop()
	r.must(err)
}
