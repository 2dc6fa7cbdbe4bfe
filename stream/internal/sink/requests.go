package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
)

const produceTimeoutMillis = 30_000

// reply is one leader's answer about its targets' batches.
type reply struct {
	targets  []*partition
	response *sarama.ProduceResponse
	err      error
}

func (r *reply) verdict(p kafka.Partition) error {
	if r.err != nil {
		return r.err
	}
	block := r.response.GetBlock(p.Topic, p.ID)
	if block == nil {
		return sarama.ErrIncompleteResponse
	}
	if block.Err == sarama.ErrInvalidRecord {
		return fmt.Errorf("%w (a compacted topic needs a key in every record)", block.Err)
	}
	if block.Err == sarama.ErrInvalidTimestamp {
		return fmt.Errorf("%w (see that topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms)", block.Err)
	}
	return kafka.Code(block.Err)
}

// produce sends each leader its targets' batches, all leaders at once.
func (p *Producer) produce(ctx context.Context, byLeader map[string][]*partition) []*reply {
	var replies []*reply
	var wg sync.WaitGroup
	for leader, targets := range byLeader {
		r := &reply{targets: targets}
		replies = append(replies, r)
		send := func() {
			request := &sarama.ProduceRequest{Version: 11, RequiredAcks: sarama.WaitForAll, Timeout: produceTimeoutMillis}
			if p.txn != nil {
				request.TransactionalID = &p.txn.ID
			}
			for _, t := range targets {
				request.AddBatch(t.name.Topic, t.name.ID, t.batch)
			}
			r.err = p.conns.Do(ctx, leader, func(b *sarama.Broker) (err error) {
				r.response, err = b.Produce(request)
				return err
			})
		}
		if len(replies) == len(byLeader) {
			send()
		} else {
			wg.Go(send)
		}
	}
	wg.Wait()
	return replies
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
	return isAny(err, sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge,
		sarama.ErrInvalidRecord, sarama.ErrInvalidTimestamp, sarama.ErrInvalidMessage)
}

// forgotProducer reports whether the partition no longer accepts our id and sequence.
func forgotProducer(err error) bool {
	return isAny(err, sarama.ErrUnknownProducerID, sarama.ErrOutOfOrderSequenceNumber, sarama.ErrInvalidProducerEpoch)
}

func retriable(err error) bool { return kafka.Transient(err) || forgotProducer(err) }

// worse prefers an error that must end the run to one that can be waited out.
func worse(a, b error) error {
	if a == nil || retriable(a) && !retriable(b) {
		return b
	}
	return a
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
