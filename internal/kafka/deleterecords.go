package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DeleteRecords makes each offset the start of its partition's log, and waits out outages.
// It returns the starts that brokers have acknowledged, also with an error.
//
// The request names a topic and not its id, so each attempt first checks that it is still
// the topic that this Cluster has seen.
func (c *Cluster) DeleteRecords(ctx context.Context, before Offsets) (Offsets, error) {
	raw := c.NewRaw()
	defer raw.Close()
	starts := Offsets{}
	left := maps.Clone(before)
	return starts, c.Retry(ctx, "delete records", func() error {
		if len(left) == 0 {
			return nil
		}
		m, err := c.MetadataFor(ctx, slices.Collect(maps.Keys(left)))
		if err != nil {
			return err
		}
		for p, offset := range left {
			leader, err := m.Leader(p)
			var start int64
			if err == nil {
				start, err = raw.deleteRecords(ctx, leader.Addr, p, offset)
			}
			if err != nil {
				return fmt.Errorf("cannot delete records of %v: %w", p, Needs(err, "Delete", p.Topic))
			}
			starts[p] = start
			delete(left, p)
		}
		return nil
	})
}

func (r *Raw) deleteRecords(ctx context.Context, addr string, p Partition, before int64) (start int64, err error) {
	if before < 0 { // -1 would mean every record
		return 0, ErrOffsetOutOfRange
	}
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.TimeoutMillis = int32(produceTimeout.Milliseconds())
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.ID, Offset: before}},
	}}
	response, err := ask[*kmsg.DeleteRecordsResponse](ctx, r, addr, request, versionRange{0, 2})
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, sarama.ErrIncompleteResponse
	}
	answer := response.Topics[0].Partitions[0]
	return answer.LowWatermark, CodeOf(answer.ErrorCode)
}
