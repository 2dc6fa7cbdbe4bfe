package kafka

import (
	"context"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What [Raw.ListOffsets] takes in place of a timestamp.
const (
	HighWatermark int64 = -1
	LogStart      int64 = -2
	// MaxTimestamp needs Kafka 3.0.
	MaxTimestamp int64 = -3
	// LocalLogStart is the first offset that is not only in tiered storage. Brokers without that feature do not know it.
	LocalLogStart int64 = -4
)

// A LedPartition is a partition under one leader.
type LedPartition struct {
	Partition Partition
	// LeaderEpoch makes the broker refuse if the leader has changed since, unless it is -1.
	LeaderEpoch int32
}

// Listed is a broker's answer for one partition. Offset is -1 if it found no record.
type Listed struct {
	Err               error
	Offset, Timestamp int64
}

// ListOffsets asks one broker for the first offset at or after a timestamp, or
// for one of the places above. It returns one answer for each partition, in their
// order; those of one topic must be adjacent. The error is that of the whole request.
func (r *Raw) ListOffsets(ctx context.Context, addr string, partitions []LedPartition, timestamp int64) ([]Listed, error) {
	versions := versionRange{oldest: 1, newest: 9}
	switch timestamp {
	case MaxTimestamp:
		versions.oldest = 7
	case LocalLogStart:
		versions.oldest = 8
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID = -1
	indexes := make(map[Partition]int, len(partitions))
	for i, p := range partitions {
		if i == 0 || p.Partition.Topic != partitions[i-1].Partition.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Partition.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: p.Partition.ID, CurrentLeaderEpoch: p.LeaderEpoch, Timestamp: timestamp,
		})
		indexes[p.Partition] = i
	}
	response, err := r.roundTrip(ctx, addr, request, versions, new([]byte))
	if err != nil {
		return nil, err
	}
	listed := make([]Listed, len(partitions))
	for i := range listed {
		listed[i].Err = sarama.ErrIncompleteResponse
	}
	for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
		for _, p := range topic.Partitions {
			if i, asked := indexes[Partition{topic.Topic, p.Partition}]; asked {
				listed[i] = Listed{Err: CodeOf(p.ErrorCode), Offset: p.Offset, Timestamp: p.Timestamp}
			}
		}
	}
	return listed, nil
}

// EpochEnd asks a partition's leader at which offset the records end that were
// written under an earlier leader epoch, or before it. It is -1 if the leader cannot tell.
func (r *Raw) EpochEnd(ctx context.Context, addr string, p LedPartition, earlier int32) (int64, error) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: p.Partition.Topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
			{Partition: p.Partition.ID, CurrentLeaderEpoch: p.LeaderEpoch, LeaderEpoch: earlier},
		},
	}}
	// Before version 3 this request needs a right on the cluster.
	response, err := r.roundTrip(ctx, addr, request, versionRange{oldest: 3, newest: 4}, new([]byte))
	if err != nil {
		return 0, err
	}
	topics := response.(*kmsg.OffsetForLeaderEpochResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return 0, sarama.ErrIncompleteResponse
	}
	answer := topics[0].Partitions[0]
	return answer.EndOffset, CodeOf(answer.ErrorCode)
}
