package replace

// Keeping producers out of a topic, and making sure that none got in.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/batch"
	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/sdk/wire"
)

const (
	// markerBytes is the size of a batch that ends a transaction.
	markerBytes = "78"
	// appendTime is ample for a broker to append a batch whose size it has checked. The ends are looked at once more after that.
	appendTime = 50 * time.Millisecond
)

var errOpenTransaction = errors.New("a transaction is open in it; stop its producer, and wait until it has ended")

// errMarkerAtRisk says that a transaction was open while the topic refused markers. The run cannot undo what that may have done.
var errMarkerAtRisk = errors.New("a transaction was open while kmend kept producers out, so Kafka may have refused the marker that ends it. " +
	"No record is lost, but read_committed consumers wait at it. Stop its producer. If the transaction outlasts its timeout, restart the broker that " +
	"coordinates it, which sends the marker again; do not abort it by hand, as its producer may have been told that it is committed")

// letMarkersIn ends a run that has found a transaction open. This run or a killed one may have sealed the topic under it.
func (r *run) letMarkersIn(ctx context.Context, open error) error {
	settings, err := r.settingsOf(ctx, r.Topic)
	if err != nil || settings.Own[maxMessageBytes] != "0" {
		return errors.Join(open, err)
	}
	if !r.mayUndo { // otherwise the undoing lifts the limit
		err = r.setSettings(ctx, r.Topic, []string{maxMessageBytes}, map[string]string{maxMessageBytes: markerBytes})
	}
	return errors.Join(errMarkerAtRisk, err)
}

// seal sets max.message.bytes=0. That also refuses the markers of transactions, which a coordinator
// does not try again, so it is not done under an open one.
func (r *run) seal(ctx context.Context, partitions int) error {
	r.step("keep-producers-out")
	if _, err := r.logEnds(ctx, partitions); err != nil {
		return err
	}
	return r.setSettings(ctx, r.Topic, []string{maxMessageBytes}, map[string]string{maxMessageBytes: "0"})
}

// finalEnds returns the ends of a sealed topic, behind which no record can be acknowledged any more.
func (r *run) finalEnds(ctx context.Context, partitions int) ([]int64, error) {
	probe, err := corruptBatch()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := r.cluster.Retry(ctx, "see that producers are kept out", func() error {
		err := r.probeLeaders(ctx, partitions, probe)
		if errors.Is(err, kafka.ErrLagging) && time.Since(began) > creationShows {
			return fmt.Errorf("the brokers do not enforce max.message.bytes=0 on topic %s, so producers cannot be kept out", r.Topic)
		}
		return err
	}); err != nil {
		return nil, err
	}
	if err := kafka.Sleep(ctx, appendTime); err != nil {
		return nil, err
	}
	return r.logEnds(ctx, partitions)
}

// corruptBatch returns one that no broker ever writes. A broker checks the size before
// the checksum, so its answer tells whether the log itself has got the new limit.
func corruptBatch() ([]byte, error) {
	var b batch.Builder
	b.Begin(nil, codec.None)
	b.Add(&wire.Record{Key: []byte("kmend"), Timestamp: time.Now().UnixMilli()}, usualBatchBytes)
	raw, err := b.Finish()
	if err != nil {
		return nil, err
	}
	batch.Stamp(raw, batch.Producer{ID: -1, Epoch: -1, Sequence: -1})
	raw[len(raw)-3] ^= 1 // a letter of the key
	return raw, nil
}

func (r *run) probeLeaders(ctx context.Context, partitions int, probe []byte) error {
	m, err := r.cluster.Metadata(ctx, []string{r.Topic})
	if err != nil {
		return err
	}
	byLeader := map[string][]kafka.ProduceBatch{}
	for _, p := range partitionsOf(r.Topic, partitions) {
		leader, err := m.Leader(p)
		if err != nil {
			return err
		}
		byLeader[leader.Addr] = append(byLeader[leader.Addr], kafka.ProduceBatch{Partition: p, Raw: probe})
	}
	for addr, batches := range byLeader {
		produced, err := r.raw.Produce(ctx, addr, "", [][]kafka.ProduceBatch{batches})
		if err != nil {
			return err
		}
		for _, verdict := range produced.Verdicts[0] {
			switch {
			case errors.Is(verdict, sarama.ErrMessageSizeTooLarge):
			case verdict == nil, kafka.IsAny(verdict, kafka.ErrCorrupt, sarama.ErrInvalidRecord):
				return kafka.ErrLagging
			default:
				return verdict
			}
		}
	}
	return nil
}

// logEnds returns the ends of the leaders' logs. A record that was acknowledged with acks=1 may
// lie behind the high watermark, so it waits for that to get there. It fails if a transaction is open.
func (r *run) logEnds(ctx context.Context, partitions int) ([]int64, error) {
	ends := make([]int64, partitions)
	if err := r.cluster.Retry(ctx, "find the ends of topic "+r.Topic, func() error {
		m, err := r.cluster.Metadata(ctx, []string{r.Topic})
		if err != nil {
			return err
		}
		for _, p := range partitionsOf(r.Topic, partitions) {
			leader, err := m.Leader(p)
			if err != nil {
				return err
			}
			if ends[p.ID], err = r.raw.EpochEnd(ctx, leader.Addr, kafka.LedPartition{Partition: p, LeaderEpoch: leader.Epoch}, leader.Epoch); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	var replicated []int64
	if err := r.cluster.Retry(ctx, "see the records of topic "+r.Topic+" replicated", func() (err error) {
		replicated, err = r.offsets(ctx, r.Topic, partitions, kafka.End)
		for id := 0; err == nil && id < partitions; id++ {
			if replicated[id] < ends[id] {
				err = kafka.ErrLagging
			}
		}
		return err
	}); err != nil {
		return nil, err
	}
	stable, err := r.offsets(ctx, r.Topic, partitions, kafka.StableEnd)
	for id := 0; err == nil && id < partitions; id++ {
		if stable[id] < replicated[id] {
			err = fmt.Errorf("topic %s has changed: %w", r.Topic, errOpenTransaction)
		}
	}
	return replicated, err
}
