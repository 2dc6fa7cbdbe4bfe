package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
)

const (
	abortTimeout = 2 * time.Second
	// fencing is the first version of TxnOffsetCommit that refuses a stale member.
	fencing = 3
)

const tooOld = "exactly-once needs Kafka 2.5 or later, as older brokers let a copy commit after it has lost its partitions; " +
	"run without --exactly-once, which delivers at least once"

// CheckTransactions refuses a cluster on which transactions would not give exactly once.
func CheckTransactions(ctx context.Context, c *kafka.Cluster) error {
	newest, err := c.NewestVersion(ctx, kafka.TxnOffsetCommit)
	if err == nil && newest < fencing {
		return explain.Usagef(tooOld)
	}
	return err
}

// ErrLost marks a transaction that cannot go on. Whether it was committed, only
// the group's offsets tell, once a new producer has taken over its id.
var ErrLost = errors.New("the transaction was ended by Kafka, as after producer.override.transaction.timeout.ms or a rebalance")

// Transactions says how a producer's transactions are named and fenced.
type Transactions struct {
	ID      string
	Timeout time.Duration
	// Offsets are committed for this member of this group, which refuses them
	// once it has given the partitions away.
	Group      group.Config
	Generation group.Generation
}

// transaction is a transactional producer's state.
type transaction struct {
	Transactions
	coordinator, groupCoordinator *kafka.Coordinator

	open  bool
	added map[kafka.Partition]bool
	// keeper is the coordinator that has stored the latest addition to the transaction.
	keeper string
	// decided says that a commit was asked for. Kafka may have carried out a part
	// of it and then forgotten it, so the transaction is never aborted after that.
	decided bool
	// doubt says that a request was repeated. Its first copy may still arrive, and
	// would act on the next transaction unless that has a new epoch.
	doubt bool
}

// NewTransactional returns a producer whose records count once [Producer.Commit]
// succeeds. It ends whatever an earlier producer of this id left open.
func NewTransactional(ctx context.Context, c *kafka.Cluster, config Transactions) (*Producer, error) {
	p := NewProducer(c)
	p.txn = &transaction{
		Transactions: config, added: map[kafka.Partition]bool{},
		coordinator: c.TransactionCoordinator(p.conns, config.ID), groupCoordinator: c.GroupCoordinator(p.conns, config.Group.ID),
	}
	if err := p.newEpoch(ctx, identity{-1, -1}); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (t *transaction) ask(ctx context.Context, c *kafka.Coordinator, doing string, request func(*sarama.Broker) error) error {
	err := c.Ask(ctx, doing, func(b *sarama.Broker) error {
		err := request(b)
		t.doubt = t.doubt || err != nil && !kafka.Busy(err)
		return err
	})
	if endsTransaction(err) {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return err
}

func endsTransaction(err error) bool {
	return forgotProducer(err) || kafka.IsAny(err, sarama.ErrProducerFenced, sarama.ErrInvalidTxnState,
		sarama.ErrInvalidProducerIDMapping, sarama.ErrTransactionAbortable, sarama.ErrTransactionCoordinatorFenced)
}

// newEpoch fences all earlier requests. Only then do sequences start again:
// within an epoch, a restarted one is acknowledged as a duplicate, and lost.
func (p *Producer) newEpoch(ctx context.Context, old identity) error {
	t := p.txn
	err := t.ask(ctx, t.coordinator, "start transactions", func(b *sarama.Broker) error {
		response, err := b.InitProducerID(&sarama.InitProducerIDRequest{
			Version: 4, TransactionalID: &t.ID, TransactionTimeout: t.Timeout, ProducerID: old.id, ProducerEpoch: old.epoch,
		})
		if err != nil {
			return err
		}
		p.identity = &identity{response.ProducerID, response.ProducerEpoch}
		return kafka.Code(response.Err)
	})
	if errors.Is(err, sarama.ErrInvalidTransactionTimeout) {
		return explain.Usagef("the broker refuses a transaction timeout of %d ms; lower producer.override.transaction.timeout.ms to its transaction.max.timeout.ms", t.Timeout.Milliseconds())
	}
	clear(p.partitions)
	t.doubt = false
	return err
}

func (p *Producer) begin(ctx context.Context) error {
	if !p.txn.open && p.txn.doubt {
		if err := p.newEpoch(ctx, *p.identity); err != nil {
			return err
		}
	}
	p.txn.open = true
	return nil
}

// enlist adds the messages' partitions to the transaction.
func (p *Producer) enlist(ctx context.Context, messages []Message) error {
	t := p.txn
	if t == nil || len(messages) == 0 {
		return nil
	}
	if err := p.begin(ctx); err != nil {
		return err
	}
	fresh := map[string][]int32{}
	for i := range messages {
		if to := messages[i].To; (i == 0 || to != messages[i-1].To) && !t.added[to] {
			t.added[to], fresh[to.Topic] = true, append(fresh[to.Topic], to.ID)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	return t.ask(ctx, t.coordinator, "add partitions to the transaction", func(b *sarama.Broker) error {
		response, err := b.AddPartitionsToTxn(&sarama.AddPartitionsToTxnRequest{
			Version: 3, TransactionalID: t.ID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch, TopicPartitions: fresh,
		})
		if err != nil {
			return err
		}
		t.keeper = b.Addr()
		for topic, ids := range fresh {
			if len(response.Errors[topic]) != len(ids) {
				return sarama.ErrIncompleteResponse
			}
			for _, answer := range response.Errors[topic] {
				switch answer.Err {
				case sarama.ErrNoError:
				case sarama.ErrOperationNotAttempted: // another partition has the cause
					err = answer.Err
				case sarama.ErrUnknownTopicOrPartition: // metadata tells whether that is for good
					_, gone := p.cluster.StillThere(b, kafka.Offsets{{Topic: topic}: 0})
					return fmt.Errorf("topic %s: %w", topic, worse(answer.Err, gone))
				default:
					return fmt.Errorf("topic %s: %w", topic, kafka.Needs(answer.Err, "Write", topic))
				}
			}
		}
		return err
	})
}

// Commit makes the records sent so far count, together with the offsets of their inputs.
func (p *Producer) Commit(ctx context.Context, offsets kafka.Offsets) error {
	if len(offsets) == 0 {
		p.Abort(ctx) // records without offsets would be written again
		return nil
	}
	if _, err := p.stage(ctx, offsets); err != nil {
		return err
	}
	if err := p.end(ctx, true); !errors.Is(err, errMoved) {
		return err
	}
	stored, err := p.Committed(ctx, slices.Collect(maps.Keys(offsets)))
	if err == nil && !maps.Equal(stored, offsets) {
		return errMoved
	}
	return err
}

// CommitRecords makes the records sent so far count, without offsets. It is for a caller
// that keeps its progress in those records, which after an [ErrLost] tell whether they count.
func (p *Producer) CommitRecords(ctx context.Context) error {
	if !p.txn.open {
		return nil
	}
	return p.end(ctx, true)
}

// stage puts offsets in the transaction, and returns the address of the coordinator that has stored them.
func (p *Producer) stage(ctx context.Context, offsets kafka.Offsets) (addr string, err error) {
	t := p.txn
	if err := p.begin(ctx); err != nil {
		return "", err
	}
	if err := t.ask(ctx, t.coordinator, "add the group to the transaction", func(b *sarama.Broker) error {
		response, err := b.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
			Version: 3, TransactionalID: t.ID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch, GroupID: t.Group.ID,
		})
		if err != nil {
			return err
		}
		t.keeper = b.Addr()
		return t.groupCoordinator.Denied(kafka.Code(response.Err))
	}); err != nil {
		return "", err
	}
	err = t.ask(ctx, t.groupCoordinator, "commit the offsets of group "+t.Group.ID, func(b *sarama.Broker) error {
		addr = b.Addr()
		return p.commitOffsets(b, offsets)
	})
	return addr, err
}

func (p *Producer) commitOffsets(b *sarama.Broker, offsets kafka.Offsets) error {
	// An offset of a deleted topic must not land on its successor.
	if _, err := p.cluster.StillThere(b, offsets); err != nil {
		return err
	}
	t := p.txn
	request := &sarama.TxnOffsetCommitRequest{
		Version: fencing, TransactionalID: t.ID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch,
		GroupID: t.Group.ID, GenerationID: t.Generation.ID, MemberID: t.Generation.MemberID,
		Topics: map[string][]*sarama.PartitionOffsetMetadata{},
	}
	notes := t.Group.Notes(offsets)
	for at, offset := range offsets {
		request.Topics[at.Topic] = append(request.Topics[at.Topic],
			&sarama.PartitionOffsetMetadata{Partition: at.ID, Offset: offset, LeaderEpoch: -1, Metadata: new(notes[at.Topic])})
	}
	response, err := b.TxnOffsetCommit(request)
	if err != nil {
		return err
	}
	if request.Version < fencing { // sarama has lowered it: this broker is older than the one that was checked
		return errors.New(tooOld)
	}
	for topic, sent := range request.Topics {
		if len(response.Topics[topic]) != len(sent) {
			return sarama.ErrIncompleteResponse
		}
		for _, answer := range response.Topics[topic] {
			if err := group.Verdict(kafka.Partition{Topic: topic, ID: answer.Partition}, answer.Err); err != nil {
				return err
			}
		}
	}
	return nil
}

// Abort spares readers the wait for the transaction's timeout, which has the same effect
// if this fails. It tries even if ctx has ended. If a commit is unanswered, it repeats
// that instead. The producer must not be used afterwards.
func (p *Producer) Abort(ctx context.Context) {
	if !p.txn.open {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	if err := p.end(ctx, p.txn.decided); err != nil {
		p.cluster.Log.Debug("could not end the transaction", "error", explain.Text(err.Error()))
	}
}

func (p *Producer) end(ctx context.Context, commit bool) error {
	t := p.txn
	t.decided = commit
	var ender string
	err := t.ask(ctx, t.coordinator, "end the transaction", func(b *sarama.Broker) error {
		ender = b.Addr()
		response, err := b.EndTxn(&sarama.EndTxnRequest{
			Version: 3, TransactionalID: t.ID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch, TransactionResult: commit,
		})
		if err != nil {
			return err
		}
		return kafka.Code(response.Err)
	})
	if err != nil && !errors.Is(err, ErrLost) {
		return err
	}
	t.open, t.decided = false, false
	clear(t.added)
	// A deposed coordinator that never heard of this transaction takes the request
	// for a repeat of the last one that it ended, and agrees.
	if err == nil && ender != t.keeper {
		t.doubt = true
		return errMoved
	}
	return err
}
