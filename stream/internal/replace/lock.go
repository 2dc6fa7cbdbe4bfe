package replace

// One run at a time. Heartbeats in the state topic keep a second run from starting.
// Safety does not rest on them: the transactional id fences a run that was taken for dead.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
)

const (
	// usualSilence is how long a run must write nothing to count as dead. It beats beatsPerSilence times as often.
	usualSilence, beatsPerSilence = 3 * time.Second, 10
	// signsOfLife is more than the writes that a dead run can have on their way.
	signsOfLife = 4

	transactionTimeout = time.Minute
	// stateBatchBytes has room for the largest state, however badly it compresses.
	stateBatchBytes = 2 * maxStateBytes

	stateKey, runKey = "state", "run"
	alive, ended     = "alive", "ended"
)

var errTakenOver = errors.New("another run has taken over")

// lock is the right to change the topic.
type lock struct {
	stateID string
	// mu is held for each transaction, and for reading while records are written under its epoch.
	// Not every broker takes those while the id has a transaction open elsewhere.
	mu       sync.RWMutex
	producer *sink.Producer
	// broken is why the producer cannot be used again.
	broken    error
	stopBeats func(farewell bool)
}

func (r *run) note(key string, value []byte) []sink.Message {
	return []sink.Message{{
		Record: &wire.Record{Key: []byte(key), Value: value, Timestamp: time.Now().UnixMilli()},
		To:     kafka.Partition{Topic: r.stateTopic}, Codec: codec.Zstd, MaxBatchBytes: stateBatchBytes,
	}}
}

func (r *run) newStateTopic(s *state) kafka.NewTopic {
	settings := map[string]string{"cleanup.policy": "compact", maxMessageBytes: strconv.Itoa(stateBatchBytes)}
	for _, name := range []string{"min.insync.replicas", "unclean.leader.election.enable"} {
		if value, ok := s.Working[name]; ok {
			settings[name] = value
		}
	}
	return kafka.NewTopic{Name: r.stateTopic, Replicas: s.Replicas[:1], Settings: settings}
}

// lockAnew creates the state topic. Of two runs that try, Kafka lets one succeed.
func (r *run) lockAnew(ctx context.Context, s *state) error {
	err := r.cluster.Retry(ctx, "create topic "+r.stateTopic, func() error { return r.raw.CreateTopic(ctx, r.newStateTopic(s), false) })
	if errors.Is(err, sarama.ErrTopicAlreadyExists) {
		return r.busy()
	} else if err != nil {
		return fmt.Errorf("cannot create topic %s: %w", r.stateTopic, err)
	}
	p, err := r.awaitCreation(ctx, r.stateTopic)
	if err != nil {
		return err
	}
	if err = r.lockAt(ctx, p.ID.String()); errors.Is(err, sarama.ErrTransactionalIDAuthorizationFailed) {
		r.unlock(false)
		return errors.Join(explain.Refusedf("%w", err), r.remove(ctx, r.stateTopic, p.ID.String()))
	}
	return err
}

func (r *run) busy() error {
	return explain.Refusedf("another run is replacing topic %s; wait until it has ended", r.Topic)
}

// takeOver waits until the run that has the state topic has shown itself to be dead, and fences it.
func (r *run) takeOver(ctx context.Context, stateID string) error {
	if err := r.pin(ctx, r.stateTopic, stateID); err != nil {
		return err
	}
	// A dead run may have left a transaction open, so this is not yet the state to go by.
	_, hasEnded, err := r.readState(ctx, kafka.StableEnd)
	if err != nil {
		return err
	}
	if !hasEnded {
		r.Log.Info("a replace is unfinished; looking whether its run is alive", "topic", r.Topic)
		if err := r.awaitSilence(ctx, stateID); err != nil {
			return err
		}
	}
	return r.lockAt(ctx, stateID)
}

func (r *run) awaitSilence(ctx context.Context, stateID string) error {
	var last []int64
	signs := -1 // the first look is none
	for heard := time.Now(); time.Since(heard) < r.silence; {
		if p, err := r.placement(ctx, r.stateTopic); err != nil {
			return err
		} else if p.ID.String() != stateID {
			return r.busy()
		}
		end, err := r.offsets(ctx, r.stateTopic, 1, kafka.End)
		if err != nil {
			return err
		}
		if !slices.Equal(end, last) {
			last = end
			heard = time.Now()
			signs++
		}
		if signs >= signsOfLife {
			return r.busy()
		}
		if err := kafka.Sleep(ctx, r.silence/beatsPerSilence); err != nil {
			return err
		}
	}
	return nil
}

// lockAt fences every earlier run, and only then reads the state.
func (r *run) lockAt(ctx context.Context, stateID string) error {
	if err := r.pin(ctx, r.stateTopic, stateID); err != nil {
		return err
	}
	stopBeats := r.beat(ctx)
	producer, err := sink.NewTransactional(ctx, r.cluster, sink.Transactions{ID: r.stateTopic, Timeout: transactionTimeout})
	if err != nil {
		stopBeats(false)
		return err
	}
	r.lock = &lock{stateID: stateID, producer: producer, stopBeats: stopBeats}
	if r.state, _, err = r.readState(ctx, kafka.End); err != nil {
		r.unlock(true) // without a state, the lock would allow an undoing
	}
	return err
}

// beat writes heartbeats until its result is called. With farewell, that spares the next run its wait.
func (r *run) beat(ctx context.Context) (stop func(farewell bool)) {
	lasting := context.WithoutCancel(ctx)
	beating, cancel := context.WithCancel(lasting)
	producer := sink.NewProducer(r.cluster)
	var beats sync.WaitGroup
	beats.Go(func() {
		for beating.Err() == nil {
			_, _ = producer.Send(beating, r.note(runKey, []byte(alive))) // a silent run only risks being fenced
			_ = kafka.Sleep(beating, r.silence/beatsPerSilence)
		}
	})
	return func(farewell bool) {
		cancel()
		beats.Wait()
		if farewell {
			ctx, cancel := context.WithTimeout(lasting, r.silence)
			defer cancel()
			_, _ = producer.Send(ctx, r.note(runKey, []byte(ended)))
		}
		producer.Close()
	}
}

func (r *run) unlock(farewell bool) {
	if r.lock != nil {
		r.lock.stopBeats(farewell)
		r.lock.producer.Close()
		r.lock = nil
	}
}

// readState returns the last state, or nil if there is none, and whether the last run has said that it ended.
func (r *run) readState(ctx context.Context, edge kafka.Edge) (s *state, hasEnded bool, err error) {
	ends, err := r.offsets(ctx, r.stateTopic, 1, edge)
	if err != nil {
		return nil, false, err
	}
	var last []byte
	isOthers := false
	ranges := []source.Range{{Partition: kafka.Partition{Topic: r.stateTopic}, Start: source.Earliest, End: ends[0]}}
	err = source.EachChunk(ctx, r.cluster, ranges, func(chunk *source.Chunk) error {
		for _, record := range chunk.Records {
			switch string(record.Key) {
			case stateKey:
				last = append([]byte{}, record.Value...)
				hasEnded = false
			case runKey:
				hasEnded = string(record.Value) == ended
			default:
				isOthers = true
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, false, err
	case last == nil && isOthers:
		return nil, false, explain.Refusedf("topic %s is not kmend's, and a replace of topic %s needs that name", r.stateTopic, r.Topic)
	case last == nil:
		return nil, hasEnded, nil
	}
	if s, err = parseState(last, r.Topic); err != nil {
		return nil, false, explain.Refusedf("cannot use the state in topic %s, as %w; delete neither it nor topic %s, which may hold the only copy of the records",
			r.stateTopic, err, r.copyTopic)
	}
	return s, hasEnded, nil
}

// save commits the state, which also proves that no other run has taken over.
func (r *run) save(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if p, err := r.placement(ctx, r.stateTopic); err != nil {
		return err
	} else if p.ID.String() != r.lock.stateID {
		r.lock.broken = errTakenOver
	}
	data := r.state.encode()
	err := r.transact(ctx, func(ctx context.Context, producer *sink.Producer) error {
		for {
			result, err := producer.Send(ctx, r.note(stateKey, data))
			if err != nil {
				return err
			}
			if len(result.Rejected) > 0 {
				return fmt.Errorf("cannot write the state to topic %s: %w", r.stateTopic, result.Rejected[0].Err)
			}
			if err := producer.CommitRecords(ctx); !sink.InDoubt(err) {
				return err
			}
		}
	})
	if err == nil {
		r.unconfirmed = nil
	}
	return err
}

// transact lets work outlast a stop for a while: a transaction that is cut short ends the lock, and with it the chance to undo.
func (r *run) transact(ctx context.Context, work func(context.Context, *sink.Producer) error) error {
	l := r.lock
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken != nil {
		return l.broken
	}
	working, cancel := kafka.Outlasting(ctx, r.silence)
	defer cancel()
	switch err := work(working, l.producer); {
	case errors.Is(err, sink.ErrLost):
		r.Log.Debug("the transaction was lost", "cause", explain.Text(err.Error()))
		l.broken = fmt.Errorf("%w, or Kafka has ended this run's transaction, as when a broker fails", errTakenOver)
	case err != nil:
		l.broken = errors.New(err.Error()) // not wrapped, or it might be tried again
	}
	return l.broken
}

// renew starts an epoch under which nothing is written yet, and notes its producer id as kmend's.
func (r *run) renew(ctx context.Context) error {
	// First, since a fenced run that asks for an epoch can end its successor's transaction.
	if err := r.save(ctx); err != nil {
		return err
	}
	if err := r.transact(ctx, func(ctx context.Context, p *sink.Producer) error { return p.Renew(ctx) }); err != nil {
		return err
	}
	if id := r.lock.producer.Epoch().ProducerID(); !slices.Contains(r.state.Producers, id) {
		r.state.Producers = append(r.state.Producers, id)
		return r.save(ctx)
	}
	return nil
}
