package stream

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
)

func TestUntilEndWithTransactions(t *testing.T) {
	r := newRig(t, 4) // partition 3 stays empty
	producer := r.newClient(kgo.TransactionalID("writer"))
	transact := func(records ...[]*kgo.Record) {
		r.must(producer.BeginTransaction())
		r.must(producer.ProduceSync(t.Context(), slices.Concat(records...)...).FirstErr())
	}
	transact(numbered("in", 0, 100, 103), numbered("in", 2, 100, 103))
	r.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	transact(numbered("in", 0, 0, 3), numbered("in", 1, 0, 3))
	r.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	transact(numbered("in", 0, 200, 203))
	r.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	transact(numbered("in", 1, 3, 5))
	r.runToEnd()
	r.expect("out", numbered("", 0, 0, 3), numbered("", 1, 0, 3))
	r.expectCommitted(12, 4, 4, -1)

	r.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	r.runToEnd()
	r.expect("out", numbered("", 0, 0, 3), numbered("", 1, 0, 5))
}

func TestUntilEndLeavesLaterRecords(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 3)...)
	joining := r.delay(kmsg.JoinGroup)
	run := r.start()
	joining.awaitRequest()
	r.produce(numbered("in", 0, 3, 6)...)
	joining.open()
	_, err := run.wait()
	r.must(err)
	r.expect("out", numbered("", 0, 0, 3))
	r.expectCommitted(3)
}

func TestUntilEndAfterEverythingWasDeleted(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 3)...)
	r.must(r.kafka.DeleteRecords("in", 0, 3))
	if summary := r.runToEnd(); summary.Read != 0 {
		t.Errorf("got %+v", summary)
	}
}

// The other copy starts first and is held up, so it keeps its share after ours joins.
func TestUntilEndWaitsForAnotherCopy(t *testing.T) {
	for _, otherLeaves := range []bool{false, true} {
		t.Run(fmt.Sprint("other leaves: ", otherLeaves), func(t *testing.T) {
			r := newRig(t, 4)
			var want []*kgo.Record
			for partition := range int32(4) {
				want = append(want, numbered("in", partition, 0, 10)...)
			}
			r.produce(want...)
			entered, proceed := make(chan struct{}), make(chan struct{})
			enter := sync.OnceFunc(func() { close(entered) })
			r.timing.stopDrain, r.timing.rebalanceDrain, r.options.UntilEnd = 0, 0, false
			r.options.Chain = fakeChain{call: func(ctx context.Context, _ []host.Record) error {
				enter()
				select {
				case <-proceed:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			}}
			other := r.start()
			<-entered
			r.timing.stopDrain, r.timing.rebalanceDrain, r.options.UntilEnd = patience, patience, true
			r.options.Chain = fakeChain{}
			ours := r.start()
			r.await("our half is committed", func() bool { return r.committed(0)+r.committed(1)+r.committed(2)+r.committed(3) == 18 })
			select {
			case <-ours.done:
				t.Fatal("ended before the other copy's partitions were done")
			default:
			}
			share := int64(20)
			if otherLeaves {
				share = 40
				other.cancel()
			} else {
				close(proceed)
			}
			if summary, err := ours.wait(); err != nil || !summary.ReachedEnd || summary.Written != share {
				t.Fatalf("got %+v, %v", summary, err)
			}
			r.expectCommitted(10, 10, 10, 10)
			r.expect("out", want)
		})
	}
}

func TestOffsetOutOfRangeStopsTheStream(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 3)...)
	r.runToEnd()
	r.produce(numbered("in", 0, 3, 9)...)
	r.must(r.kafka.DeleteRecords("in", 0, 6))
	summary, _ := r.runToError("topic in partition 0 offset 3 is out of range", "--reset-offsets")
	if p := r.takeProblems(); len(p) != 1 || p[0].Reason != "offset_out_of_range" {
		t.Errorf("got %+v", summary)
	}
	r.expect("out", numbered("", 0, 0, 3))
	r.expectCommitted(3)
}

// A deposed leader's log may end before an offset that its successor has.
func TestAnOffsetBeyondTheEndStopsTheStreamOnlyIfItStaysSo(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 3)...)
	r.runToEnd()
	r.produce(numbered("in", 0, 3, 6)...)
	r.fault(kmsg.Fetch, "", kerr.OffsetOutOfRange, 3)
	r.runToEnd()
	r.expect("out", numbered("", 0, 0, 6))

	r.produce(numbered("in", 0, 6, 9)...)
	r.timing.gone = 20 * time.Millisecond
	r.fault(kmsg.Fetch, "", kerr.OffsetOutOfRange, 1000)
	_, _ = r.runToError("offset 6 is out of range: the log ends before it", "which doubles")
	if p := r.takeProblems(); len(p) != 1 || p[0].Reason != "offset_out_of_range" {
		t.Errorf("got %+v", p)
	}
}

// The other copy holds one partition and never commits, as if it waited for
// records that are beyond our end.
func TestUntilEndReadsOnWhenOthersStandStill(t *testing.T) {
	r := newRig(t, 2)
	produce := func(from, to int) {
		for partition := range int32(2) {
			r.produce(numbered("in", partition, from, to)...)
		}
	}
	produce(0, 3)
	r.newClient(kgo.ConsumerGroup("kmend-test"), kgo.ConsumeTopics("in"), kgo.DisableAutoCommit(),
		kgo.Balancers(ownBalancer{kgo.RoundRobinBalancer()}), kgo.HeartbeatInterval(endPoll))
	_, err := r.kafka.WaitGroupStable(t.Context(), "kmend-test", 1)
	r.must(err)
	r.timing.standstill = 0
	run, proceed := r.startHeld()
	produce(3, 5)
	proceed()
	r.await("our partition is committed beyond our end", func() bool { return max(r.committed(0), r.committed(1)) == 5 })
	if summary, err := run.stop(); err != nil || summary.ReachedEnd || summary.Written != 5 {
		t.Errorf("got %+v, %v", summary, err)
	}
}

type ownBalancer struct{ kgo.GroupBalancer }

func (ownBalancer) ProtocolName() string { return "kmend" }
