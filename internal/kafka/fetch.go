package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	// Version 10 is the first that may be answered with zstd, and 12 the last that names topics.
	fetchByName = versionRange{oldest: 10, newest: 12}
	fetchByID   = versionRange{oldest: 10, newest: 18}
	// From version 11 on, a broker's replica.selector.class may answer with a follower's id and no records.
	fetchFromLeader = versionRange{oldest: 10, newest: 10}
)

// ErrThrottled says that a quota made the broker answer without records. The next request waits as long as the broker asked.
var ErrThrottled = errors.New("a quota holds this client back")

// FetchRequest asks one broker for records below the high watermark.
type FetchRequest struct {
	// CommittedOnly stops at the first open transaction, and has the broker list the aborted ones.
	CommittedOnly bool
	// MaxBytes bounds the records of the response. The first batch is sent even if it is larger.
	MaxBytes int32
	// MaxWait is how long the broker waits if it has no record to send.
	MaxWait time.Duration
	// Partitions get their records in this order, until MaxBytes is used up. Those of one topic must be adjacent.
	Partitions []FetchPartition
}

// FetchPartition says where to read one partition.
type FetchPartition struct {
	Partition Partition
	TopicID   TopicID
	// LeaderEpoch makes the broker refuse if the leader has changed since, unless it is -1.
	LeaderEpoch int32
	Offset      int64
	MaxBytes    int32
}

// Fetched is a broker's answer for one partition.
type Fetched struct {
	Err                     error
	LogStart, HighWatermark int64
	// LastStable is where the first open transaction begins, or else the high watermark.
	LastStable int64
	Aborted    []Aborted
	// Batches are as the broker stores them. The first may begin below the offset that was asked for, and the last may be cut.
	Batches []byte
	// CheckedTopicID says that the broker has made sure that the topic is the one with the given id.
	CheckedTopicID bool
}

// Aborted is a transaction whose records are among the batches, and must be passed over.
type Aborted struct {
	ProducerID, FirstOffset int64
}

// Fetch returns one answer for each partition of the request, in its order. The
// batches lie in *buffer, which is replaced if it is too small. The error is that of the whole request.
func (r *Raw) Fetch(ctx context.Context, addr string, f FetchRequest, buffer *[]byte) ([]Fetched, error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = f.MaxBytes
	request.MinBytes = 1
	if f.CommittedOnly {
		request.IsolationLevel = int8(sarama.ReadCommitted)
	}
	request.MaxWaitMillis = int32(f.MaxWait.Milliseconds())
	request.SessionEpoch = -1 // asks for no fetch session, which would take a place in the broker's cache
	versions := fetchByID
	names := map[TopicID]string{}
	indexes := make(map[Partition]int, len(f.Partitions))
	for i, p := range f.Partitions {
		if p.TopicID == (TopicID{}) {
			versions = fetchByName
		}
		if i == 0 || p.Partition.Topic != f.Partitions[i-1].Partition.Topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.Partition.Topic, TopicID: p.TopicID})
			names[p.TopicID] = p.Partition.Topic
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = p.Partition.ID
		asked.CurrentLeaderEpoch = p.LeaderEpoch
		asked.FetchOffset = p.Offset
		asked.PartitionMaxBytes = p.MaxBytes
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, asked)
		indexes[p.Partition] = i
	}
	if r.redirected {
		versions = fetchFromLeader
	}
	answer, err := r.roundTrip(ctx, addr, request, versions, buffer)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.FetchResponse)
	if err := CodeOf(response.ErrorCode); err != nil {
		return nil, err
	}
	if response.ThrottleMillis > 0 && len(response.Topics) == 0 {
		return nil, ErrThrottled
	}
	fetched := make([]Fetched, len(f.Partitions))
	for i := range fetched {
		fetched[i].Err = sarama.ErrIncompleteResponse
	}
	byID := response.Version > fetchByName.newest
	for _, topic := range response.Topics {
		name := topic.Topic
		if byID {
			name = names[topic.TopicID]
		}
		for _, p := range topic.Partitions {
			if p.PreferredReadReplica >= 0 && !r.redirected {
				r.redirected = true
				return r.Fetch(ctx, addr, f, buffer)
			}
			if i, asked := indexes[Partition{name, p.Partition}]; asked {
				fetched[i] = Fetched{
					Err: CodeOf(p.ErrorCode), LogStart: p.LogStartOffset, HighWatermark: p.HighWatermark,
					LastStable: p.LastStableOffset, Batches: p.RecordBatches, CheckedTopicID: byID,
				}
				for _, t := range p.AbortedTransactions {
					fetched[i].Aborted = append(fetched[i].Aborted, Aborted{t.ProducerID, t.FirstOffset})
				}
			}
		}
	}
	return fetched, nil
}
