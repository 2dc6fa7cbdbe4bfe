package sink

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/kafka"
)

// exchange is what one leader is sent in a round, and its answer.
type exchange struct {
	targets []*partition
	// requests[i] has the batch pending[i] of each target whose window reaches that far, in their order.
	requests [][]kafka.ProduceBatch
	// size is that of all their batches.
	size     int
	produced kafka.Produced
	err      error // why the last requests have no verdicts
}

// hasRoomFor reports whether t can join without making a request too large for a broker, which
// would close the connection each time. The batches of one target each have a request of their own.
func (e *exchange) hasRoomFor(t *partition) bool {
	size := e.size
	for _, b := range t.pending[:t.sending] {
		size += len(b.raw)
	}
	return len(e.targets) == 0 || size <= maxRecordBytes
}

// add stamps the batches in the window of t, and puts them in the requests.
func (e *exchange) add(t *partition, transactional bool) {
	e.targets = append(e.targets, t)
	sequence := t.sequence
	for i, b := range t.pending[:t.sending] {
		batch.Stamp(b.raw, batch.Producer{ID: t.identity.id, Epoch: t.identity.epoch, Sequence: sequence, Transactional: transactional})
		sequence = nextSequence(sequence, b.count)
		e.size += len(b.raw)
		if i == len(e.requests) {
			e.requests = append(e.requests, nil)
		}
		e.requests[i] = append(e.requests[i], kafka.ProduceBatch{Partition: t.name, Raw: b.raw})
	}
}

// takeVerdicts returns those about the batches of the next target, which is t.
func (e *exchange) takeVerdicts(t *partition) []error {
	verdicts := make([]error, t.sending)
	for i := range verdicts {
		if i >= len(e.produced.Verdicts) {
			verdicts[i] = e.err
			continue
		}
		verdicts[i] = withHint(e.produced.Verdicts[i][0])
		if verdicts[i] == nil {
			t.end = max(t.end, e.produced.Offsets[i][0]+int64(t.pending[i].count))
		}
		e.produced.Verdicts[i] = e.produced.Verdicts[i][1:]
		e.produced.Offsets[i] = e.produced.Offsets[i][1:]
	}
	return verdicts
}

func withHint(verdict error) error {
	switch {
	case errors.Is(verdict, sarama.ErrInvalidRecord):
		return fmt.Errorf("%w (a compacted topic needs a key in every record)", verdict)
	case errors.Is(verdict, sarama.ErrInvalidTimestamp):
		return fmt.Errorf("%w (see that topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms)", verdict)
	}
	return verdict
}

// produce sends each leader its requests, all leaders at once.
func (p *Producer) produce(ctx context.Context, byLeader map[string]*exchange) {
	var transactionalID string
	if p.txn != nil {
		transactionalID = p.txn.ID
	}
	var wg sync.WaitGroup
	left := len(byLeader)
	for leader, e := range byLeader {
		raw := p.leaders[leader]
		if raw == nil {
			raw = p.cluster.NewRaw()
			p.leaders[leader] = raw
		}
		send := func() { e.produced, e.err = raw.Produce(ctx, leader, transactionalID, e.requests) }
		if left--; left == 0 {
			send()
		} else {
			wg.Go(send)
		}
	}
	wg.Wait()
}

// findLeaders gives a leader to the targets that lack one, where it can.
func (p *Producer) findLeaders(ctx context.Context, targets []*partition) (worst error) {
	var lost []kafka.Partition
	for _, t := range targets {
		if t.leader == "" {
			lost = append(lost, t.name)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	m, err := p.cluster.MetadataFor(ctx, lost)
	if err != nil {
		return err
	}
	for _, name := range lost {
		leader, err := m.Leader(name)
		if err != nil {
			worst = worse(worst, fmt.Errorf("cannot write to %v: %w", name, err))
		}
		p.partitions[name].leader = leader.Addr
	}
	return worst
}

// identify gets a producer id, unless there is one.
func (p *Producer) identify(ctx context.Context) error {
	if p.identity != nil {
		return nil
	}
	var response *sarama.InitProducerIDResponse
	err := p.cluster.Any(ctx, func(b *sarama.Broker) (err error) {
		response, err = b.InitProducerID(&sarama.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
		return err
	})
	if err == nil {
		err = kafka.Code(response.Err)
	}
	if errors.Is(err, sarama.ErrClusterAuthorizationFailed) {
		err = fmt.Errorf("%w; before Kafka 2.8, this user needs the ACL IdempotentWrite on the cluster", err)
	}
	if err != nil {
		return fmt.Errorf("cannot get an id for idempotent writes: %w", err)
	}
	p.identity = &identity{response.ProducerID, response.ProducerEpoch}
	return nil
}

// blamesRecords reports whether a batch was refused, unwritten, for what it holds.
func blamesRecords(err error) bool {
	return kafka.IsAny(err, sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge,
		sarama.ErrInvalidRecord, sarama.ErrInvalidTimestamp)
}

// unwritten reports whether the broker has certainly not written the batch that it gave this verdict.
func unwritten(verdict error) bool {
	return blamesRecords(verdict) || forgotProducer(verdict) || kafka.Busy(verdict) || errors.Is(verdict, kafka.ErrCorrupt)
}

func acknowledges(verdict error) bool {
	return verdict == nil || errors.Is(verdict, sarama.ErrDuplicateSequenceNumber)
}

// forgotProducer reports whether the partition no longer accepts our id and sequence.
func forgotProducer(err error) bool {
	return kafka.IsAny(err, sarama.ErrUnknownProducerID, sarama.ErrOutOfOrderSequenceNumber, sarama.ErrInvalidProducerEpoch)
}

func retriable(err error) bool {
	return kafka.Transient(err) || forgotProducer(err) || errors.Is(err, kafka.ErrCorrupt)
}

// worse prefers an error that must end the run to one that can be waited out, and any error to none.
func worse(a, b error) error {
	if a == nil || b != nil && retriable(a) && !retriable(b) {
		return b
	}
	return a
}
