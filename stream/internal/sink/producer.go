// Package sink writes records as whole idempotent batches, in transactions if
// asked. A partition has one batch in flight, which is repeated until it is
// acknowledged, so order is strict.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/sdk/wire"
)

// Message is a record and where and how to write it. The record's own topic,
// partition and offset are not used.
type Message struct {
	Record *wire.Record
	To     kafka.Partition
	Codec  sarama.CompressionCodec
	// MaxBatchBytes is the topic's limit.
	MaxBatchBytes int
}

// Result says which messages, by index, were not acknowledged.
type Result struct {
	// Unsent lists them in order, but for those skipped. Some may have been written nonetheless.
	Unsent []int
	// Rejected are those that can never be written. Unless the producer skips
	// them, each holds back the later messages to its partition.
	Rejected []Rejection
}

// NoneSent is the result of messages that were not even tried.
func NoneSent(messages []Message) (r Result) {
	for i := range messages {
		r.Unsent = append(r.Unsent, i)
	}
	return r
}

// Rejection is a message that is at fault itself.
type Rejection struct {
	Index int
	Err   error
}

// identity is what a broker tells producers apart by.
type identity struct {
	id    int64
	epoch int16
}

// partition is the producer's state for one target.
type partition struct {
	name     kafka.Partition
	leader   string
	identity *identity // nil until the next batch takes the producer's
	sequence int32
	// unsure says that a batch with this sequence may have been written. Another
	// with it would then be acknowledged as its duplicate, and lost.
	unsure bool

	// Within one Send:
	queue   []int               // messages not yet acknowledged
	batch   *sarama.RecordBatch // the head of the queue, once built
	atMost  int                 // records per batch; lowered to close in on a rejected one
	blocked bool                // by a rejected message
}

// Producer is not safe for concurrent use.
type Producer struct {
	// SkipRejected lets a partition go on behind a rejected message.
	SkipRejected bool

	txn        *transaction // nil unless it is transactional
	rejected   []Rejection  // within one Send
	cluster    *kafka.Cluster
	conns      *kafka.Conns
	identity   *identity
	partitions map[kafka.Partition]*partition
	builder    builder
	outage     kafka.Outage
}

// NewProducer returns a producer that connects when it first sends.
func NewProducer(c *kafka.Cluster) *Producer {
	return &Producer{
		cluster: c, conns: c.NewConns(), partitions: map[kafka.Partition]*partition{},
		outage: kafka.Outage{Log: c.Log, Doing: "produce records"},
	}
}

// Close closes the producer's connections.
func (p *Producer) Close() { p.conns.Close() }

// Send writes messages, in order for each partition, and waits out outages for
// as long as ctx lasts. The result is valid even with an error.
func (p *Producer) Send(ctx context.Context, messages []Message) (Result, error) {
	defer p.builder.reset()
	if err := p.enlist(ctx, messages); err != nil {
		return NoneSent(messages), err
	}
	targets := p.enqueue(messages)
	err := p.drain(ctx, messages, slices.Clone(targets))
	result := Result{Rejected: p.rejected}
	p.rejected = nil
	for _, t := range targets {
		result.Unsent = append(result.Unsent, t.queue...)
		if t.unsure && p.txn == nil { // a transaction ends with the error
			p.retire(t)
		}
		t.queue, t.batch, t.blocked = nil, nil, false
	}
	slices.Sort(result.Unsent)
	slices.SortFunc(result.Rejected, func(a, b Rejection) int { return cmp.Compare(a.Index, b.Index) })
	return result, err
}

func (p *Producer) enqueue(messages []Message) []*partition {
	var targets []*partition
	for from, to := 0, 0; from < len(messages); from = to {
		name := messages[from].To
		for to < len(messages) && messages[to].To == name {
			to++
		}
		t := p.partitions[name]
		if t == nil {
			t = &partition{name: name}
			p.partitions[name] = t
		}
		if len(t.queue) == 0 {
			targets, t.atMost = append(targets, t), math.MaxInt
		}
		t.queue = slices.Grow(t.queue, to-from)
		for i := from; i < to; i++ {
			t.queue = append(t.queue, i)
		}
	}
	return targets
}

func (p *Producer) drain(ctx context.Context, messages []Message, targets []*partition) error {
	for {
		targets = slices.DeleteFunc(targets, func(t *partition) bool { return len(t.queue) == 0 || t.blocked })
		if len(targets) == 0 {
			return nil
		}
		err := p.round(ctx, messages, targets)
		if err == nil {
			p.outage.Over()
			continue
		}
		if !retriable(err) {
			return err
		}
		if err := p.outage.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// round tries one batch for each target, and returns the worst error.
func (p *Producer) round(ctx context.Context, messages []Message, targets []*partition) error {
	worst := p.findLeaders(ctx, targets)
	if worst != nil && !retriable(worst) {
		return worst
	}
	byLeader := map[string][]*partition{}
	for _, t := range targets {
		if t.leader == "" {
			continue
		}
		if err := p.prepare(ctx, messages, t); err != nil {
			return err
		}
		if t.batch != nil {
			byLeader[t.leader] = append(byLeader[t.leader], t)
		}
	}
	for _, reply := range p.produce(ctx, byLeader) {
		for _, t := range reply.targets {
			if err := p.settle(t, reply.verdict(t.name)); err != nil {
				worst = worse(worst, fmt.Errorf("cannot write to %v: %w", t.name, err))
			}
		}
	}
	return worst
}

// prepare builds the next batch of t, unless one waits to be repeated.
func (p *Producer) prepare(ctx context.Context, messages []Message, t *partition) error {
	if t.identity == nil {
		if err := p.identify(ctx); err != nil {
			return err
		}
		t.identity, t.sequence = p.identity, 0
	}
	if t.batch == nil {
		var err error
		if t.batch, err = p.builder.build(messages, t.queue[:min(len(t.queue), t.atMost)]); err != nil {
			p.reject(t, err)
			return nil
		}
	}
	t.batch.IsTransactional = p.txn != nil
	t.batch.ProducerID, t.batch.ProducerEpoch, t.batch.FirstSequence = t.identity.id, t.identity.epoch, t.sequence
	return nil
}

func (p *Producer) reject(t *partition, why error) {
	p.rejected, t.batch = append(p.rejected, Rejection{t.queue[0], why}), nil
	if t.blocked = !p.SkipRejected; p.SkipRejected {
		t.queue = t.queue[1:]
	}
}

// settle acts on the broker's verdict about the batch of t.
func (p *Producer) settle(t *partition, verdict error) error {
	count := len(t.batch.Records)
	switch blamed := blamesRecords(verdict); {
	case verdict == nil, errors.Is(verdict, sarama.ErrDuplicateSequenceNumber):
		t.queue, t.batch, t.unsure = t.queue[count:], nil, false
		t.sequence, t.atMost = nextSequence(t.sequence, count), max(t.atMost, 2*count)
	case p.txn != nil && (endsTransaction(verdict) || blamed && t.unsure):
		return fmt.Errorf("%w: %s", ErrLost, verdict.Error()) // not wrapped, or it would be tried again
	case blamed && t.unsure:
		p.retire(t)
	case blamed && count > 1:
		t.atMost, t.batch = count/2, nil
	case errors.Is(verdict, sarama.ErrMessageSizeTooLarge):
		p.reject(t, errors.New("it is too large; raise that topic's max.message.bytes"))
	case blamed:
		p.reject(t, verdict)
	case forgotProducer(verdict):
		p.cluster.Log.Warn("the output has lost track of this producer, as after an idle day or an unclean leader election; continuing under a new id",
			"topic", t.name.Topic, "partition", t.name.ID)
		p.retire(t)
		return verdict
	default:
		p.cluster.Shun(t.leader)
		t.leader, t.unsure = "", t.unsure || !kafka.Busy(verdict)
		return kafka.Needs(verdict, "Write", t.name.Topic)
	}
	return nil
}

// retire makes t start again under an id that it has never used. Other
// partitions keep theirs, so their repeats are still recognised.
func (p *Producer) retire(t *partition) {
	if p.identity == t.identity {
		p.identity = nil
	}
	t.identity, t.unsure = nil, false
}

// nextSequence wraps to 0 as Kafka does; brokers refuse a negative sequence.
func nextSequence(sequence int32, count int) int32 {
	return int32((int64(sequence) + int64(count)) & math.MaxInt32)
}
