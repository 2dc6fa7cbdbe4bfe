package kafka

// Who reads a topic, by the word of every broker.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The types of group that need requests of their own. Brokers before Kafka 3.8 name no type.
const (
	ConsumerGroup = "consumer"
	ShareGroup    = "share"
)

// Committed is a group's place in one partition.
type Committed struct {
	Offset   int64
	Metadata string
}

// A Reader is a group that has offsets on a topic, or a member that is subscribed to it.
type Reader struct {
	Group, Type string
	// Active says that the group has members, whichever topics they read now.
	Active bool
	// Offsets are by partition.
	Offsets map[int32]Committed
}

// Readers are the groups of one topic.
type Readers struct {
	// Groups are in the order of their names.
	Groups []Reader
	// Denied are the groups that exist, and that this user may not describe.
	Denied []string
	// Unlisted says that this user lacks Describe on the cluster, and so is not told of every group.
	Unlisted bool
}

// Blind says, with the right that is lacking, why the topic may have other readers. It is empty if it has none.
func (r Readers) Blind() string {
	switch {
	case r.Unlisted:
		return "this user cannot list every group, and needs the ACL Describe on the cluster"
	case len(r.Denied) > 0:
		return fmt.Sprintf("this user cannot see the offsets of %d groups, such as %q, and needs the ACL Describe on every group", len(r.Denied), r.Denied[0])
	}
	return ""
}

// ReadersOf asks every broker for its groups, and returns those of each topic. It waits out outages.
func (c *Cluster) ReadersOf(ctx context.Context, topics []string) (map[string]Readers, error) {
	s := groupSurvey{raw: c.NewRaw(), topics: topics}
	defer s.raw.Close()
	if err := c.Retry(ctx, "list the groups", func() error { return s.run(ctx) }); err != nil {
		return nil, fmt.Errorf("cannot list the groups: %w", err)
	}
	denied := slices.Compact(slices.Sorted(slices.Values(s.denied)))
	readers := map[string]Readers{}
	for _, topic := range topics {
		groups := slices.SortedFunc(maps.Values(s.found[topic]), func(a, b Reader) int { return cmp.Compare(a.Group, b.Group) })
		readers[topic] = Readers{Groups: groups, Denied: denied, Unlisted: s.unlisted}
	}
	return readers, nil
}

type groupSurvey struct {
	raw    *Raw
	topics []string

	found    map[string]map[string]Reader // by topic and group
	denied   []string
	unlisted bool
}

// groupState is what a coordinator says of one group.
type groupState struct {
	active     bool
	subscribed []string
	offsets    map[string]map[int32]Committed
}

func (g *groupState) add(topic string, partition int32, c Committed) {
	if c.Offset < 0 {
		return
	}
	if g.offsets[topic] == nil {
		g.offsets[topic] = map[int32]Committed{}
	}
	g.offsets[topic][partition] = c
}

func (s *groupSurvey) run(ctx context.Context) error {
	s.found, s.denied = map[string]map[string]Reader{}, nil
	for _, topic := range s.topics {
		s.found[topic] = map[string]Reader{}
	}
	m, err := s.raw.cluster.Metadata(ctx, []string{})
	if err != nil {
		return err
	}
	if len(m.Brokers) == 0 {
		return sarama.ErrBrokerNotAvailable
	}
	if s.unlisted, err = s.lacksDescribe(ctx, m.Brokers[0]); err != nil {
		return err
	}
	for _, addr := range m.Brokers {
		listed, err := ask[*kmsg.ListGroupsResponse](ctx, s.raw, addr, kmsg.NewPtrListGroupsRequest(), versionRange{0, 5})
		if err == nil {
			err = CodeOf(listed.ErrorCode)
		}
		if err != nil {
			return err
		}
		for _, group := range listed.Groups {
			if err := s.addGroup(ctx, addr, group); err != nil {
				return fmt.Errorf("group %q: %w", group.Group, err)
			}
		}
	}
	return nil
}

// lacksDescribe reports whether the broker says that this user may not describe the cluster.
func (s *groupSurvey) lacksDescribe(ctx context.Context, addr string) (bool, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	request.IncludeClusterAuthorizedOperations = true
	// Only these versions have the cluster's operations.
	response, err := ask[*kmsg.MetadataResponse](ctx, s.raw, addr, request, versionRange{8, 10})
	if err != nil {
		return false, err
	}
	const notTold = math.MinInt32
	allowed := response.AuthorizedOperations
	return allowed != notTold && allowed&(1<<sarama.AclOperationDescribe) == 0, nil
}

func (s *groupSurvey) addGroup(ctx context.Context, addr string, group kmsg.ListGroupsResponseGroup) error {
	kind := strings.ToLower(group.GroupType)
	state := groupState{offsets: map[string]map[int32]Committed{}, active: !slices.Contains([]string{"", "Empty", "Dead"}, group.GroupState)}
	var err error
	switch kind {
	case ShareGroup:
		err = s.shareOffsets(ctx, addr, group.Group, &state)
	case ConsumerGroup:
		err = cmp.Or(s.offsets(ctx, addr, group.Group, &state), s.consumerMembers(ctx, addr, group.Group, &state))
	default:
		err = cmp.Or(s.offsets(ctx, addr, group.Group, &state), s.classicMembers(ctx, addr, group.Group, &state))
	}
	switch {
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		s.denied = append(s.denied, group.Group)
		return nil
	case err != nil && !errors.Is(err, sarama.ErrGroupIDNotFound):
		return err
	}
	for _, topic := range s.topics {
		if len(state.offsets[topic]) > 0 || slices.Contains(state.subscribed, topic) {
			s.found[topic][group.Group] = Reader{Group: group.Group, Type: kind, Active: state.active, Offsets: state.offsets[topic]}
		}
	}
	return nil
}

func (s *groupSurvey) offsets(ctx context.Context, addr, group string, into *groupState) error {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	response, err := ask[*kmsg.OffsetFetchResponse](ctx, s.raw, addr, request, versionRange{2, 7})
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := CodeOf(p.ErrorCode); err != nil {
				return err
			}
			committed := Committed{Offset: p.Offset}
			if p.Metadata != nil {
				committed.Metadata = *p.Metadata
			}
			into.add(topic.Topic, p.Partition, committed)
		}
	}
	return CodeOf(response.ErrorCode)
}

func (s *groupSurvey) classicMembers(ctx context.Context, addr, group string, into *groupState) error {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{group}
	response, err := ask[*kmsg.DescribeGroupsResponse](ctx, s.raw, addr, request, versionRange{0, 5})
	if err != nil {
		return err
	}
	if len(response.Groups) != 1 {
		return sarama.ErrIncompleteResponse
	}
	described := response.Groups[0]
	into.active = into.active || len(described.Members) > 0
	for _, member := range described.Members {
		var subscription kmsg.ConsumerMemberMetadata
		if described.ProtocolType == "consumer" && subscription.ReadFrom(member.ProtocolMetadata) == nil {
			into.subscribed = append(into.subscribed, subscription.Topics...)
		}
	}
	return CodeOf(described.ErrorCode)
}

func (s *groupSurvey) consumerMembers(ctx context.Context, addr, group string, into *groupState) error {
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = []string{group}
	response, err := ask[*kmsg.ConsumerGroupDescribeResponse](ctx, s.raw, addr, request, versionRange{0, 1})
	if err != nil {
		return err
	}
	if len(response.Groups) != 1 {
		return sarama.ErrIncompleteResponse
	}
	for _, member := range response.Groups[0].Members {
		into.subscribed = append(into.subscribed, member.SubscribedTopics...)
		for _, assigned := range member.Assignment.TopicPartitions {
			into.subscribed = append(into.subscribed, assigned.Topic)
		}
	}
	if err := CodeOf(response.Groups[0].ErrorCode); !errors.Is(err, ErrTopicDenied) {
		return err
	}
	return nil // the group also reads a topic that this user cannot see; its state and offsets are known
}

func (s *groupSurvey) shareOffsets(ctx context.Context, addr, group string, into *groupState) error {
	request := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	request.Groups = []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}
	response, err := ask[*kmsg.DescribeShareGroupOffsetsResponse](ctx, s.raw, addr, request, versionRange{0, 0})
	if err != nil {
		return err
	}
	if len(response.Groups) != 1 {
		return sarama.ErrIncompleteResponse
	}
	for _, topic := range response.Groups[0].Topics {
		into.subscribed = append(into.subscribed, topic.Topic)
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 {
				into.add(topic.Topic, p.Partition, Committed{Offset: p.StartOffset})
			}
		}
	}
	return CodeOf(response.Groups[0].ErrorCode)
}
