package kafka

// The requests that tell where a cluster keeps its replicas.

import (
	"context"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/internal/topicname"
)

// ErrClusterDenied says that this user lacks a right on the cluster.
var ErrClusterDenied error = sarama.ErrClusterAuthorizationFailed

// ListedTopic is a topic in the answer of [Raw.Metadata].
type ListedTopic = kmsg.MetadataResponseTopic

// ListedLogDir is a log dir in the answer of [Raw.LogDirs].
type ListedLogDir = kmsg.DescribeLogDirsResponseDir

// Quorum is the answer of [Raw.Quorum].
type Quorum = kmsg.DescribeQuorumResponseTopicPartition

// Voter is a controller of a [Quorum].
type Voter = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

// reassignmentsTimeoutMillis is how long a broker waits for its controller.
const reassignmentsTimeoutMillis = 5000

// Metadata returns one broker's own view of the given topics, or of all for nil. It never creates one.
func (r *Raw) Metadata(ctx context.Context, addr string, topics []string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	// Before version 5 a response does not name the replicas that are offline.
	response, err := r.roundTrip(ctx, addr, request, versionRange{oldest: 5, newest: 12}, new([]byte))
	if err != nil {
		return nil, err
	}
	return response.(*kmsg.MetadataResponse), nil
}

// LogDirs returns a broker's log dirs with all partitions in them, also those of
// topics that this user may not describe.
func (r *Raw) LogDirs(ctx context.Context, addr string) ([]ListedLogDir, error) {
	response, err := r.roundTrip(ctx, addr, kmsg.NewPtrDescribeLogDirsRequest(), versionRange{oldest: 0, newest: 4}, new([]byte))
	if err != nil {
		return nil, err
	}
	described := response.(*kmsg.DescribeLogDirsResponse)
	if err := CodeOf(described.ErrorCode); err != nil {
		return nil, err
	}
	// Every broker has a log dir. Before Kafka 3.2 an empty list is how it refuses.
	if len(described.Dirs) == 0 {
		return nil, ErrClusterDenied
	}
	return described.Dirs, nil
}

// Reassignments asks the controller for the partitions that are moving between brokers.
func (r *Raw) Reassignments(ctx context.Context, controller string) ([]Partition, error) {
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	request.TimeoutMillis = reassignmentsTimeoutMillis
	response, err := r.roundTrip(ctx, controller, request, versionRange{oldest: 0, newest: 0}, new([]byte))
	if err != nil {
		return nil, err
	}
	listed := response.(*kmsg.ListPartitionReassignmentsResponse)
	var moving []Partition
	for _, topic := range listed.Topics {
		for _, p := range topic.Partitions {
			moving = append(moving, Partition{topic.Topic, p.Partition})
		}
	}
	return moving, CodeOf(listed.ErrorCode)
}

// Quorum returns how far the KRaft controllers have copied the metadata log. A broker
// passes the question on to their leader. With ZooKeeper, the error is [ErrUnsupported].
func (r *Raw) Quorum(ctx context.Context, addr string) (Quorum, error) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: topicname.Metadata, Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	response, err := r.roundTrip(ctx, addr, request, versionRange{oldest: 0, newest: 1}, new([]byte))
	if err != nil {
		return Quorum{}, err
	}
	described := response.(*kmsg.DescribeQuorumResponse)
	if err := CodeOf(described.ErrorCode); err != nil {
		return Quorum{}, err
	}
	if len(described.Topics) != 1 || len(described.Topics[0].Partitions) != 1 {
		return Quorum{}, errMalformed
	}
	quorum := described.Topics[0].Partitions[0]
	return quorum, CodeOf(quorum.ErrorCode)
}
