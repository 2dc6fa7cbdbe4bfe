package e2e

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// This pins a fault of Kafka's that docs/reference/stream.md warns of; kmend takes no part.
// A coordinator that restarts before it is fenced acts on a decision to commit
// that no other replica has. If it gets only part of the way, its successor knows
// nothing of that, and the rest is committed only if the producer asks again.
func TestKafkaSplitsATransactionUnlessItsCommitIsRepeated(t *testing.T) {
	if os.Getenv("CHAOS_SEED") == "" {
		t.Skip("make chaos runs this")
	}
	brokers := kafka.NewCluster(t, 3, kafka.Options{Settings: map[string]string{"broker.session.timeout.ms": "30000", "replica.lag.time.max.ms": "90000"}})
	bystander, coordinator, successor := brokers[0], brokers[1], brokers[2]
	for _, b := range brokers {
		b.Start(t)
	}
	begin := func(id string) *kgo.Client {
		client := bystander.Client(t, kgo.TransactionalID(id), kgo.TransactionTimeout(5*time.Minute), kgo.RequestRetries(1000), kgo.RetryTimeout(suite.Patience))
		t.Cleanup(client.Close)
		suite.Must(t, client.BeginTransaction())
		suite.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: id + "-far"}, &kgo.Record{Topic: id + "-near"}).FirstErr())
		return client
	}
	for _, id := range []string{"repeated", "abandoned"} {
		bystander.CreateTopic(t, id+"-far", 1, nil)
		bystander.CreateTopic(t, id+"-near", 1, nil)
		bystander.Reassign(t, []int32{1}, id+"-far")
		coordinator.Lead(t, id+"-near", []int32{2, 3})
	}
	suite.Must(t, begin("repeated").EndTransaction(t.Context(), kgo.TryAbort)) // creates the coordinator's topic
	coordinator.Lead(t, "__transaction_state", []int32{2, 3})
	clients := map[string]*kgo.Client{"repeated": begin("repeated"), "abandoned": begin("abandoned")}

	successor.Signal(syscall.SIGSTOP)
	time.Sleep(2 * time.Second) // its last fetch expires
	for id, client := range clients {
		var err error
		commit := &kmsg.EndTxnRequest{TransactionalID: id, Commit: true}
		commit.ProducerID, commit.ProducerEpoch, err = client.ProducerID(t.Context())
		suite.Must(t, err)
		brief, giveUp := context.WithTimeout(t.Context(), 2*time.Second)
		answer, err := commit.RequestWith(brief, client.Broker(coordinator.ID))
		if giveUp(); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the commit did not wait for the successor: %+v, %v", answer, err)
		}
	}
	coordinator.Kill()
	successor.Signal(syscall.SIGCONT)
	var starting sync.WaitGroup
	starting.Go(func() { _ = coordinator.TryStart(t) }) // it cannot finish starting until it is fenced
	bystander.EachCommitted(t, "abandoned-far", func(kafka.Record) {})
	coordinator.Kill()
	starting.Wait()
	suite.Must(t, clients["repeated"].EndTransaction(t.Context(), kgo.TryCommit))
	suite.Must(t, begin("abandoned").EndTransaction(t.Context(), kgo.TryAbort)) // as whoever takes over the id does

	for topic, want := range map[string]int{"repeated-far": 1, "repeated-near": 1, "abandoned-far": 1, "abandoned-near": 0} {
		got := 0
		if bystander.EachCommitted(t, topic, func(kafka.Record) { got++ }); got != want {
			t.Errorf("%s has %d committed records, not %d", topic, got, want)
		}
	}
}
