package purge

// A tombstone deletes every earlier value of its key. So a key gets one only while its newest committed
// record is a selected value. Any other selected record is superseded or aborted, and compaction removes it as it is.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/source"
)

const tombstonesPerSend = 10_000

var errTooManyKeys = errors.New("there are too many keys for one run")

func (r *run) planTombstones(ctx context.Context, t *topic) (findings.WayPlan, error) {
	plan := findings.WayPlan{
		Does: "writes a tombstone for each key whose newest value is selected", Stop: "nothing", Groups: t.groups(),
		Rights: []string{"Write and DescribeConfigs on the topic"}, Refusals: slices.Clone(t.undescribed), Objections: t.objectToWhole(),
	}
	if len(t.undescribed) > 0 {
		return plan, nil
	}
	if !t.hasPolicy("compact") {
		plan.Objections = append(plan.Objections, "the topic is not compacted, so tombstones would tell its consumers, but remove nothing")
		if !r.Force {
			return plan, nil
		}
	}
	denied, err := lacking(r.cluster.Authorize(ctx, sarama.AclOperationWrite, []string{t.name}))
	if plan.Refusals = append(plan.Refusals, denied...); err != nil {
		return plan, err
	}
	keyless, err := r.findLiveKeys(ctx, t)
	if errors.Is(err, errOpenTransaction) || errors.Is(err, errTooManyKeys) {
		plan.Refusals = append(plan.Refusals, err.Error())
		return plan, nil
	} else if err != nil {
		return plan, err
	}
	plan.Tombstones = t.liveKeys()
	plan.Does = fmt.Sprintf("writes %s, one for each key whose newest value is selected", plural.Count(plan.Tombstones, "tombstone", "tombstones"))
	plan.Effects = []string{"consumers take each for the deletion of its key, and all earlier values of that key go too"}
	if r.selector.IDs() != nil {
		plan.Effects = append(plan.Effects, "a record that only refers to a listed id is selected too, so a key may be somebody else's; kmend dump shows the records, and --where narrows them")
	}
	if t.hasPolicy("compact") {
		plan.Effects = append(plan.Effects, "the records are served until Kafka compacts the topic", fmt.Sprintf(
			"a key that itself holds the id or secret is written once more, and stays for delete.retention.ms=%s after that", t.settings["delete.retention.ms"]))
	}
	if others := t.plan.Selected - plan.Tombstones - keyless; others > 0 {
		plan.Effects = append(plan.Effects, fmt.Sprintf("no tombstone is needed for %s: superseded, aborted or already a tombstone; a newer value that is not selected stays",
			plural.Count(others, "selected record", "selected records")))
	}
	if keyless > 0 {
		plan.Objections = append(plan.Objections, fmt.Sprintf("no tombstone can name the %s without a key", plural.Count(keyless, "selected record", "selected records")))
	}
	return plan, nil
}

func (t *topic) liveKeys() (n int64) {
	for _, p := range t.partitions {
		n += int64(len(p.live))
	}
	return n
}

// findLiveKeys reads from each partition's first selected record on. The scan cannot
// tell, as it passes over records outside the selection and takes aborted ones for values.
func (r *run) findLiveKeys(ctx context.Context, t *topic) (keyless int64, err error) {
	const narrow = "select fewer at a time, with --partition or --offset-max"
	for _, p := range t.partitions {
		if int64(len(p.offsets)) < p.hits {
			return 0, fmt.Errorf("%w, as over %d records are selected; %s", errTooManyKeys, r.limits.hits, narrow)
		}
		p.live = map[string]struct{}{}
		p.readTo = p.offsets[0]
	}
	err = r.readOn(ctx, t, func(p *partition, record *wire.Record) error {
		_, selected := slices.BinarySearch(p.offsets, record.Offset)
		_, wasLive := p.live[string(record.Key)]
		switch {
		case record.Key == nil && selected:
			keyless++
		case record.Key == nil:
		case !selected || record.Value == nil:
			delete(p.live, string(record.Key))
		case !wasLive:
			p.live[string(record.Key)] = struct{}{}
			if r.keyBytes += len(record.Key); r.keyBytes > r.limits.keyBytes {
				return fmt.Errorf("%w, as they have over %d bytes; %s", errTooManyKeys, r.limits.keyBytes, narrow)
			}
		}
		return nil
	})
	return keyless, err
}

// readOn visits the committed records from where the last reading ended up to the logs' ends.
// It first waits for the transactions that are open there, as each may hold a key's newest value.
func (r *run) readOn(ctx context.Context, t *topic, visit func(*partition, *wire.Record) error) error {
	ends, err := r.cluster.ListOffsets(ctx, t.ids(), kafka.End)
	if err != nil {
		return err
	}
	if err := r.awaitTransactions(ctx, ends); err != nil {
		return err
	}
	byNumber := map[int32]*partition{}
	var ranges []source.Range
	for _, p := range t.partitions {
		byNumber[p.id.ID] = p
		switch end := ends[p.id]; {
		case end < p.readTo:
			return fmt.Errorf("the log of partition %d has become shorter", p.id.ID)
		case end > p.readTo:
			ranges = append(ranges, source.Range{Partition: p.id, Start: p.readTo, End: end})
			p.readTo = end
		}
	}
	if len(ranges) == 0 {
		return nil
	}
	return source.EachChunk(ctx, r.cluster, ranges, func(chunk *source.Chunk) error {
		for i := range chunk.Records {
			if err := visit(byNumber[chunk.Records[i].Partition], &chunk.Records[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// spareRewritten drops the keys that have got a record since they were planned for.
func (r *run) spareRewritten(ctx context.Context, t *topic) error {
	return r.readOn(ctx, t, func(p *partition, record *wire.Record) error {
		if record.Key != nil {
			delete(p.live, string(record.Key))
		}
		return nil
	})
}

func (r *run) writeTombstones(ctx context.Context) error {
	for _, t := range r.topics {
		if err := r.spareRewritten(ctx, t); err != nil {
			return changedMeanwhile(t, err)
		}
	}
	producer := sink.NewProducer(r.cluster)
	defer producer.Close()
	for _, t := range r.topics {
		done := findings.Purged{Topic: t.name, Compacted: t.hasPolicy("compact")}
		err := r.spareRewritten(ctx, t) // the topics before it have taken time
		for _, p := range t.partitions {
			if err == nil {
				err = sendTombstones(ctx, producer, t, p, &done.Tombstones)
			}
		}
		r.finished(done)
		if err != nil {
			return fmt.Errorf("not all tombstones were written to topic %s: %w; the same command writes the rest", t.name, inOwnWords(err))
		}
		if err := r.reportOverwritten(ctx, t); err != nil {
			r.problem(findings.Problem{Reason: findings.Unsettled, Topic: t.name, Message: fmt.Sprintf(
				"cannot tell whether a client wrote one of the keys of topic %s just before its tombstone: %v", t.name, err)})
		}
	}
	return nil
}

// sendTombstones adds those that are acknowledged to written.
func sendTombstones(ctx context.Context, producer *sink.Producer, t *topic, p *partition, written *int64) error {
	maxBytes, err := strconv.Atoi(t.settings["max.message.bytes"])
	if err != nil {
		return errors.New("the broker does not tell its max.message.bytes")
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(p.live)), tombstonesPerSend) {
		messages := make([]sink.Message, len(keys))
		now := time.Now().UnixMilli()
		for i, key := range keys {
			messages[i] = sink.Message{Record: &wire.Record{Key: []byte(key), Timestamp: now}, To: p.id, MaxBatchBytes: maxBytes}
		}
		result, err := producer.Send(ctx, messages)
		*written += int64(len(messages) - len(result.Unsent))
		if err != nil {
			return err
		}
		if len(result.Rejected) > 0 {
			return result.Rejected[0].Err
		}
	}
	return nil
}

// reportOverwritten names the values that arrived between the last look and the tombstones.
// Kafka has no conditional write, so that they can only be noticed.
func (r *run) reportOverwritten(ctx context.Context, t *topic) error {
	type slot struct {
		partition int32
		key       string
	}
	arrived := map[slot]int64{}
	return r.readOn(ctx, t, func(p *partition, record *wire.Record) error {
		if _, ours := p.live[string(record.Key)]; !ours || record.Key == nil {
			return nil
		}
		at := slot{p.id.ID, string(record.Key)}
		if record.Value != nil {
			arrived[at] = record.Offset
		} else if offset, was := arrived[at]; was {
			delete(arrived, at)
			r.problem(findings.Problem{Reason: findings.Overwritten, Topic: t.name, Partition: &p.id.ID, Offset: &offset,
				Message: "a client wrote this value just before the tombstone of its key; if it is to stay, save it with kmend dump before compaction, and write it again"})
		}
		return nil
	})
}
