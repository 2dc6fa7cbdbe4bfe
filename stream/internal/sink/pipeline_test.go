package sink

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/sdk/wire"
)

// numbered returns messages whose values are their numbers, of which about ten fit a batch.
func numbered(count int) (messages []Message) {
	for i := range count {
		messages = append(messages, message(wire.Record{Value: fmt.Append(nil, i)}, 160))
	}
	return messages
}

func readNumbers(t *testing.T, fake *kfake.Cluster) (numbers []int) {
	client, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.ConsumeTopics("t"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for int64(len(numbers)) < fake.PartitionInfo("t", 0).HighWatermark {
		for r := range client.PollFetches(t.Context()).RecordsAll() {
			n, _ := strconv.Atoi(string(r.Value))
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func TestBatchesSentAheadArriveOnceAndInOrderThroughFaults(t *testing.T) {
	// With a timeout, the batch is written nonetheless.
	for i, code := range []*kerr.Error{kerr.RequestTimedOut, kerr.NotEnoughReplicas, kerr.NotLeaderForPartition, kerr.CorruptMessage, kerr.UnknownServerError, kerr.MessageTooLarge, nil} {
		fake, p := start(t)
		random := rand.New(rand.NewPCG(uint64(i), 1))
		var faults atomic.Int32
		hits := func(request kmsg.Request) bool {
			var b kmsg.RecordBatch
			_ = b.ReadFrom(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records)
			hit := random.IntN(8) == 0 && b.NumRecords > 1
			if hit {
				faults.Add(1)
			}
			return hit
		}
		if code != nil {
			fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: code, Count: -1, When: hits})
		} else {
			fake.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
				fake.KeepControl()
				return nil, errors.New("hang up"), hits(request)
			})
		}
		messages := numbered(1000)
		if result, err := p.Send(t.Context(), messages); err != nil || len(result.Unsent)+len(result.Rejected) > 0 {
			t.Fatalf("%v: got %+v, %v", code, result, err)
		}
		if got := readNumbers(t, fake); !slices.Equal(got, NoneSent(messages).Unsent) || faults.Load() < 5 {
			t.Errorf("%v: after %d faults the topic holds %v", code, faults.Load(), got)
		}
	}
}

// A broker that restarts reads its producers from a snapshot, which has only the last batch of each.
func TestBatchesAcknowledgedBeforeABrokerRestartsAreNotRepeated(t *testing.T) {
	fake, p := start(t)
	requests, last := 0, map[int64]int32{}
	fake.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		var b kmsg.RecordBatch
		_ = b.ReadFrom(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records)
		if requests++; requests%10 == 0 {
			return nil, errors.New("hang up"), true
		}
		if b.FirstSequence >= last[b.ProducerID] {
			last[b.ProducerID] = b.FirstSequence
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		refusal := kmsg.ProduceResponseTopicPartition{ErrorCode: kerr.OutOfOrderSequenceNumber.Code}
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: []kmsg.ProduceResponseTopicPartition{refusal}}}
		return response, nil, true
	})
	messages := numbered(300)
	if result, err := p.Send(t.Context(), messages); err != nil || len(result.Unsent)+len(result.Rejected) > 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	if got := readNumbers(t, fake); !slices.Equal(got, NoneSent(messages).Unsent) {
		t.Errorf("of %d records, the topic holds %d: %v", len(messages), len(got), got)
	}
}

func TestOnlyALeaderThatKnowsTheProducerIsSentBatchesAhead(t *testing.T) {
	_, p := start(t)
	messages := numbered(1000)
	target := p.enqueue(messages)[0]
	window := func() int {
		if err := p.prepare(t.Context(), messages, target); err != nil {
			t.Fatal(err)
		}
		return target.sending
	}
	got := []int{window()}
	_ = p.settle(target, []error{nil})
	got = append(got, window())
	_ = p.settle(target, []error{nil, sarama.ErrNotLeaderForPartition, sarama.ErrNotLeaderForPartition})
	got = append(got, window())
	_ = p.settle(target, []error{nil})
	target.acknowledged = target.acknowledged.Add(-2 * knownFor)
	if got = append(got, window()); !slices.Equal(got, []int{1, maxInFlight, 1, 1}) {
		t.Errorf("at first, after an acknowledgement, a refusal and a pause, the windows are %v", got)
	}
}

// A leader that has just forgotten the producer takes the second batch, whatever its sequence.
func TestNothingIsLostIfABatchOvertakesARefusedOne(t *testing.T) {
	_, p := start(t)
	messages := numbered(100)
	target := p.enqueue(messages)[0]
	target.acknowledged = time.Now().Add(time.Hour)
	if err := p.prepare(t.Context(), messages, target); err != nil {
		t.Fatal(err)
	}
	_ = p.settle(target, []error{sarama.ErrMessageSizeTooLarge, nil, nil, nil, nil})
	if len(target.queue) != len(messages) || target.identity != nil || p.identity != nil {
		t.Errorf("%d messages are left to send, as producer %v", len(target.queue), target.identity)
	}
}

func TestAQuotaIsReported(t *testing.T) {
	fake, p := start(t)
	fake.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		response.ThrottleMillis = 20
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}}
		return response, nil, true
	})
	if result, err := p.Send(t.Context(), numbered(1)); err != nil || result.Throttle != 20*time.Millisecond {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestSmallBatchesAreMergedForAWhileIfRequestsAreSlow(t *testing.T) {
	var p reusePolicy
	now := time.Now()
	rounds := func(n int, each time.Duration) {
		for range n {
			now = now.Add(each)
			p.note(now, each, maxInFlight*minReused, true)
		}
	}
	rounds(maxSlowRounds-1, 20*time.Millisecond)
	rounds(1, time.Millisecond)
	rounds(maxSlowRounds-1, 20*time.Millisecond)
	if !p.wins(minReused) || p.wins(minReused-1) {
		t.Error("one quick round shows that requests are cheap")
	}
	rounds(1, 20*time.Millisecond)
	if p.wins(alwaysReused-1) || !p.wins(alwaysReused) {
		t.Error("slow requests are still sent for small batches, or large ones are compressed again")
	}
	rounds(mergeFactor*maxSlowRounds, 20*time.Millisecond)
	if !p.wins(minReused) {
		t.Error("small batches are never tried again")
	}
}
