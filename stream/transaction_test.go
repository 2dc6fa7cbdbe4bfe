package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host"
)

func (r *rig) exactlyOnce() *rig {
	r.options.Config["processing.guarantee"] = "exactly_once_v2"
	return r
}

func TestExactlyOnceThroughFaults(t *testing.T) {
	r := newRig(t, 4).exactlyOnce()
	r.options.UntilEnd = false
	run := r.start()
	random := rand.New(rand.NewPCG(3, 4))
	faults := []func(){
		func() {},
		r.kafka.ShufflePartitionLeaders,
		func() { r.fault(kmsg.Produce, "out", kerr.RequestTimedOut, 2) }, // written, but not acknowledged
		func() { r.fault(kmsg.Produce, "out", kerr.InvalidProducerEpoch, 1) },
		func() { r.fault(kmsg.Produce, "out", kerr.TransactionAbortable, 1) },
		func() { r.fault(kmsg.AddPartitionsToTxn, "", kerr.ConcurrentTransactions, 3) },
		func() { r.fault(kmsg.AddOffsetsToTxn, "", kerr.NotCoordinator, 1) },
		func() { r.fault(kmsg.TxnOffsetCommit, "", kerr.IllegalGeneration, 1) },
		func() { r.fault(kmsg.InitProducerID, "", kerr.ConcurrentTransactions, 2) },
		func() { r.fault(kmsg.EndTxn, "", kerr.ProducerFenced, 1) },
		func() { r.fault(kmsg.EndTxn, "", kerr.UnknownServerError, 1) },
		func() { r.hangUpOn(kmsg.EndTxn) },
		func() { r.hangUpOn(kmsg.TxnOffsetCommit) },
		func() { r.hangUpOn(kmsg.Produce) },
	}
	var want []*kgo.Record
	ends := make([]int64, 4)
	for _, fault := range slices.Concat(faults, faults[:1]) {
		fault()
		partition := random.Int32N(4)
		records := numbered("in", partition, len(want), len(want)+50)
		r.produce(records...)
		want, ends[partition] = append(want, records...), ends[partition]+50
		r.await("the round is committed", func() bool { return r.committed(partition) == ends[partition] })
	}
	summary, err := run.stop()
	r.must(err)
	r.expect("out", want)
	if summary.Written != int64(len(want)) {
		t.Errorf("counted %d of %d records", summary.Written, len(want))
	}
}

func TestOffsetsAreFencedByTheGroupAndARepeatedRequestByANewEpoch(t *testing.T) {
	r := newRig(t, 1).exactlyOnce()
	var mu sync.Mutex
	var commits []kmsg.TxnOffsetCommitRequest
	r.kafka.ControlKey(int16(kmsg.TxnOffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		commits = append(commits, *request.(*kmsg.TxnOffsetCommitRequest))
		return nil, nil, false
	})
	r.options.UntilEnd = false
	run := r.start()
	for i := range 3 {
		if i == 1 {
			r.hangUpOn(kmsg.EndTxn)
		}
		r.produce(numbered("in", 0, i, i+1)...)
		r.await("the commit", func() bool { return r.committed(0) == int64(i+1) })
	}
	_, err := run.stop()
	r.must(err)
	r.expect("out", numbered("", 0, 0, 3))
	var epochs []int16
	for _, c := range commits {
		if c.Version < 3 || c.MemberID == "" || c.Generation < 1 || c.Topics[0].Partitions[0].LeaderEpoch != -1 {
			t.Errorf("an unfenced commit, or one with a leader epoch: %+v", c)
		}
		epochs = append(epochs, c.ProducerEpoch)
	}
	if !slices.Equal(epochs, []int16{0, 1, 1, 2}) { // the first only proves the coordinator
		t.Errorf("the epochs are %v", epochs)
	}
}

func TestATransactionDoesNotWaitForASlowPlugin(t *testing.T) {
	r := newRig(t, 1).exactlyOnce()
	release := make(chan struct{})
	r.options.UntilEnd, r.options.Chain = false, fakeChain{call: func(_ context.Context, records []host.Record) error {
		if records[0].Offset == 0 {
			r.produce(numbered("in", 0, 1, 2)...)
		} else {
			<-release
		}
		return nil
	}}
	r.produce(numbered("in", 0, 0, 1)...)
	run := r.start()
	r.await("the first record is committed", func() bool { return r.committed(0) == 1 })
	close(release)
	_, err := run.stop()
	r.must(err)
}

func TestAFailedRecordEndsATransactionWithNothingDoubled(t *testing.T) {
	for _, partitioning := range []string{"source", "key"} {
		t.Run(partitioning, func(t *testing.T) {
			r := newRig(t, 1).exactlyOnce()
			r.must(r.kafka.CreateTopic("out", 3, map[string]string{"max.message.bytes": "1000"}))
			r.produce(numbered("in", 0, 0, 30)...)
			r.options.Config["output.partitioning"] = partitioning
			r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
				if record.Offset != 10 {
					return nil
				}
				record.Value = bytes.Repeat([]byte("x"), 2000)
				return changed(record)
			}}
			if summary, _ := r.runToError("offset 10", "too large"); summary.Failed != 1 || len(r.takeProblems()) != 1 {
				t.Errorf("got %+v", summary)
			}
			// By key, later records have reached other partitions, so none may count.
			r.expectCommitted(map[string]int64{"source": 10, "key": -1}[partitioning])
			r.options.Chain = fakeChain{}
			r.runToEnd()
			var got []string
			for _, records := range r.read("out") {
				for _, record := range records {
					got = append(got, fmt.Sprintf("%02s", record.Value))
				}
			}
			if slices.Sort(got); len(got) != 30 || len(slices.Compact(got)) != 30 {
				t.Errorf("got %v", got)
			}
		})
	}
}

// A coordinator that is cut off from its cluster goes on answering reads, but can store nothing.
func TestOffsetsAreNotTakenFromADeposedCoordinator(t *testing.T) {
	r := newRig(t, 1).exactlyOnce()
	r.options.UntilEnd = false
	run := r.start()
	send := func(i int) {
		r.produce(numbered("in", 0, i, i+1)...)
		r.await("the commit", func() bool { return r.committed(0) == int64(i+1) })
	}
	send(0)
	deposed := r.kafka.CoordinatorFor("kmend-test")
	for r.kafka.CoordinatorFor("kmend-test") == deposed {
		r.kafka.RehashCoordinators()
	}
	r.kafka.ControlKey(int16(kmsg.OffsetFetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.kafka.KeepControl()
		const kmends = 7 // the test's own client asks in a later version
		if r.kafka.CurrentNode() != deposed || request.GetVersion() != kmends {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
		response.Topics = []kmsg.OffsetFetchResponseTopic{{Topic: "in", Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Offset: 1}}}}
		return response, nil, true
	})
	send(1)
	r.fault(kmsg.EndTxn, "", kerr.ProducerFenced, 1)
	send(2)
	_, err := run.stop()
	r.must(err)
	r.expect("out", numbered("", 0, 0, 3))
}

// It answers for the last transaction that it knows of, while the real one stays open.
func TestACommitIsNotTakenFromACoordinatorThatMissedItsTransaction(t *testing.T) {
	r := newRig(t, 1).exactlyOnce()
	r.options.UntilEnd = false
	run := r.start()
	send := func(i int) {
		r.produce(numbered("in", 0, i, i+1)...)
		r.await("the commit", func() bool { return r.committed(0) == int64(i+1) })
	}
	send(0)
	keeper := r.kafka.CoordinatorFor("kmend-test:in:0")
	deposed := (keeper + 1) % int32(len(r.kafka.ListenAddrs()))
	r.fault(kmsg.EndTxn, "", kerr.NotCoordinator, 1)
	r.kafka.ControlKey(int16(kmsg.FindCoordinator), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.FindCoordinatorRequest).CoordinatorType != 1 {
			return nil, nil, false
		}
		addr := netip.MustParseAddrPort(r.kafka.ListenAddrs()[deposed])
		response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
		response.NodeID, response.Host, response.Port = deposed, addr.Addr().String(), int32(addr.Port())
		return response, nil, true
	})
	var lied atomic.Bool
	r.kafka.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return request.ResponseKind(), nil, r.kafka.CurrentNode() == deposed && !lied.Swap(true)
	})
	send(1)
	send(2)
	_, err := run.stop()
	r.must(err)
	if r.expect("out", numbered("", 0, 0, 3)); !lied.Load() {
		t.Error("the deposed coordinator was not asked")
	}
}

func TestATransactionIsNeverAbortedOnceItsCommitWasAskedFor(t *testing.T) {
	r := newRig(t, 1).exactlyOnce()
	r.options.UntilEnd, r.timing.stopDrain = false, 50*time.Millisecond
	var commits, aborts atomic.Int32
	r.kafka.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.kafka.KeepControl()
		if request.(*kmsg.EndTxnRequest).Commit {
			commits.Add(1)
			return nil, errors.New("hang up"), true
		}
		aborts.Add(min(1, commits.Load()))
		return nil, nil, false
	})
	r.produce(numbered("in", 0, 0, 1)...)
	run := r.start()
	r.await("the commit is asked for", func() bool { return commits.Load() > 0 })
	if _, err := run.stop(); err == nil || aborts.Load() > 0 {
		t.Errorf("%d aborts followed the commit, and the stream ended with %v", aborts.Load(), err)
	}
}

func TestARepeatedProofOfTheCoordinatorIsFencedAtTheGroup(t *testing.T) {
	r := newRig(t, 1).exactlyOnce()
	r.produce(numbered("in", 0, 0, 1)...)
	var proofs []int16 // by epoch
	r.kafka.ControlKey(int16(kmsg.TxnOffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.kafka.KeepControl()
		r.mu.Lock()
		defer r.mu.Unlock()
		commit := request.(*kmsg.TxnOffsetCommitRequest)
		if commit.Topics[0].Partitions[0].Offset == 0 {
			proofs = append(proofs, commit.ProducerEpoch)
		}
		return nil, errors.New("hang up"), len(proofs) == 1
	})
	r.runToEnd()
	if r.expect("out", numbered("", 0, 0, 1)); !slices.Equal(proofs, []int16{0, 0, 1}) {
		t.Errorf("the epochs are %v", proofs)
	}
}

func TestACommitThatASuccessorCarriesOutIsCounted(t *testing.T) {
	r := newRig(t, 1).exactlyOnce()
	r.produce(numbered("in", 0, 0, 5)...)
	const id = "kmend-test:in:0"
	r.kafka.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !request.(*kmsg.EndTxnRequest).Commit {
			return nil, nil, false
		}
		r.kafka.SleepControl(func() {
			for old := r.kafka.CoordinatorFor(id); r.kafka.CoordinatorFor(id) == old; {
				r.kafka.RehashCoordinators()
			}
		})
		return nil, errors.New("hang up"), true
	})
	if summary := r.runToEnd(); summary.Written != 5 {
		t.Errorf("got %+v", summary)
	}
	r.expect("out", numbered("", 0, 0, 5))
}
