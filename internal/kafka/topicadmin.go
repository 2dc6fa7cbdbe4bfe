package kafka

// Looking at one topic on every broker, and creating, changing and deleting it.

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/topicname"
)

// ErrLagging says that a change has not yet reached every broker. It is transient.
var ErrLagging = fmt.Errorf("a change has not reached every broker yet: %w", sarama.ErrReplicaNotAvailable)

// Placement is a topic's id and where its partitions are.
type Placement struct {
	Exists   bool
	ID       TopicID
	Internal bool
	// Replicas has the brokers of each partition.
	Replicas [][]int32
	// InSync says that every replica is.
	InSync bool
}

// Settings are a topic's or a broker's.
type Settings struct {
	// Own are those that are set on the topic itself.
	Own map[string]string
	// InForce has every setting that the brokers know. Its value is empty where they differ.
	InForce map[string]string
	// Hidden are set on the topic, and their values are not told.
	Hidden []string
}

// NewTopic describes a topic to create.
type NewTopic struct {
	Name string
	// Replicas has the brokers of each partition. Without Placed, only the numbers of both count.
	Replicas [][]int32
	Placed   bool
	Settings map[string]string
}

// SettingChanges has a new value for each setting, or nil to remove it.
type SettingChanges map[string]*string

func (r *Raw) brokers(ctx context.Context) (Metadata, error) {
	m, err := r.cluster.Metadata(ctx, []string{})
	if err == nil && (len(m.Brokers) == 0 || m.Controller == "") {
		err = sarama.ErrBrokerNotAvailable
	}
	return m, err
}

// answerOf adds the broker's own words to an error code.
func answerOf(code int16, message *string) error {
	if code != 0 && message != nil && *message != "" {
		return fmt.Errorf("%w (%s)", CodeOf(code), explain.Text(*message))
	}
	return CodeOf(code)
}

// Placement asks every broker, and fails with [ErrLagging] unless they agree on the topic's id and partitions.
func (r *Raw) Placement(ctx context.Context, topic string) (agreed Placement, err error) {
	m, err := r.brokers(ctx)
	if err != nil {
		return agreed, err
	}
	for i, addr := range m.Brokers {
		response, err := r.Metadata(ctx, addr, []string{topic})
		if err != nil {
			return agreed, err
		}
		p, err := placementOf(response)
		if err != nil {
			return agreed, Needs(err, "Describe", topic)
		}
		if i > 0 && (p.Exists != agreed.Exists || p.ID != agreed.ID || len(p.Replicas) != len(agreed.Replicas)) {
			return agreed, ErrLagging
		}
		agreed = p
	}
	return agreed, nil
}

func placementOf(response *kmsg.MetadataResponse) (Placement, error) {
	if len(response.Topics) != 1 {
		return Placement{}, sarama.ErrIncompleteResponse
	}
	t := response.Topics[0]
	if sarama.KError(t.ErrorCode) == sarama.ErrUnknownTopicOrPartition {
		return Placement{}, nil
	}
	p := Placement{Exists: true, ID: t.TopicID, Internal: t.IsInternal, Replicas: make([][]int32, len(t.Partitions)), InSync: true}
	for _, partition := range t.Partitions {
		if partition.Partition < 0 || int(partition.Partition) >= len(p.Replicas) {
			return Placement{}, sarama.ErrIncompleteResponse
		}
		p.Replicas[partition.Partition] = partition.Replicas
		p.InSync = p.InSync && len(partition.ISR) == len(partition.Replicas) && len(partition.OfflineReplicas) == 0
	}
	return p, CodeOf(t.ErrorCode)
}

// TopicSettings asks every broker, and fails with [ErrLagging] unless they agree on the topic's own settings.
func (r *Raw) TopicSettings(ctx context.Context, topic string) (agreed Settings, err error) {
	m, err := r.brokers(ctx)
	if err != nil {
		return agreed, err
	}
	for i, addr := range m.Brokers {
		s, err := r.settings(ctx, addr, kmsg.ConfigResourceTypeTopic, topic)
		switch {
		case err != nil:
			return agreed, Needs(err, "DescribeConfigs", topic)
		case i == 0:
			agreed = s
		case !maps.Equal(s.Own, agreed.Own):
			return agreed, ErrLagging
		}
		for name, value := range s.InForce {
			if agreed.InForce[name] != value {
				agreed.InForce[name] = ""
			}
		}
	}
	return agreed, nil
}

// BrokerSettings returns those of one broker, whichever that is.
func (r *Raw) BrokerSettings(ctx context.Context) (Settings, error) {
	m, err := r.brokers(ctx)
	if err != nil {
		return Settings{}, err
	}
	response, err := r.Metadata(ctx, m.Brokers[0], []string{topicname.ConsumerOffsets}) // any one name, as none means all
	if err != nil {
		return Settings{}, err
	}
	if len(response.Brokers) == 0 {
		return Settings{}, sarama.ErrBrokerNotAvailable
	}
	b := response.Brokers[0]
	return r.settings(ctx, net.JoinHostPort(b.Host, fmt.Sprint(b.Port)), kmsg.ConfigResourceTypeBroker, fmt.Sprint(b.NodeID))
}

func (r *Raw) settings(ctx context.Context, addr string, kind kmsg.ConfigResourceType, name string) (Settings, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}
	response, err := ask[*kmsg.DescribeConfigsResponse](ctx, r, addr, request, versionRange{1, 4})
	if err != nil {
		return Settings{}, err
	}
	if len(response.Resources) != 1 {
		return Settings{}, sarama.ErrIncompleteResponse
	}
	s := Settings{Own: map[string]string{}, InForce: map[string]string{}}
	for _, entry := range response.Resources[0].Configs {
		own := entry.Source == kmsg.ConfigSourceDynamicTopicConfig
		if entry.Value == nil {
			if own {
				s.Hidden = append(s.Hidden, entry.Name)
			}
			continue
		}
		s.InForce[entry.Name] = *entry.Value
		if own {
			s.Own[entry.Name] = *entry.Value
		}
	}
	return s, CodeOf(response.Resources[0].ErrorCode)
}

// CreateTopic asks once. With validateOnly it creates nothing.
func (r *Raw) CreateTopic(ctx context.Context, t NewTopic, validateOnly bool) error {
	m, err := r.brokers(ctx)
	if err != nil {
		return err
	}
	topic := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: int32(len(t.Replicas)), ReplicationFactor: int16(len(t.Replicas[0]))}
	if t.Placed {
		topic.NumPartitions = -1
		topic.ReplicationFactor = -1
		for id, brokers := range t.Replicas {
			topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(id), Replicas: brokers})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: new(t.Settings[name])})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{topic}
	request.TimeoutMillis = adminTimeoutMillis
	request.ValidateOnly = validateOnly
	response, err := ask[*kmsg.CreateTopicsResponse](ctx, r, m.Controller, request, versionRange{2, 7})
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 {
		return sarama.ErrIncompleteResponse
	}
	return Needs(answerOf(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage), "Create", t.Name)
}

// AddPartitions asks once that a topic get this many, on brokers of the cluster's choice.
func (r *Raw) AddPartitions(ctx context.Context, topic string, total int) error {
	m, err := r.brokers(ctx)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: int32(total)}}
	request.TimeoutMillis = adminTimeoutMillis
	response, err := ask[*kmsg.CreatePartitionsResponse](ctx, r, m.Controller, request, versionRange{0, 3})
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 {
		return sarama.ErrIncompleteResponse
	}
	return Needs(answerOf(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage), "Alter", topic)
}

// adminTimeoutMillis is how long a broker waits for its controller.
const adminTimeoutMillis = 20_000

// DeleteTopic asks once, and by id, so that a late request cannot hit a later topic of the same name.
// It is no error if there is no such topic.
func (r *Raw) DeleteTopic(ctx context.Context, id TopicID) error {
	m, err := r.brokers(ctx)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}
	request.TimeoutMillis = adminTimeoutMillis
	response, err := ask[*kmsg.DeleteTopicsResponse](ctx, r, m.Controller, request, versionRange{6, 6})
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 {
		return sarama.ErrIncompleteResponse
	}
	answer := response.Topics[0]
	if sarama.KError(answer.ErrorCode) == sarama.ErrUnknownTopicID {
		return nil
	}
	return answerOf(answer.ErrorCode, answer.ErrorMessage)
}

// ChangeSettings asks once. The brokers learn of the change some time after it returns.
func (r *Raw) ChangeSettings(ctx context.Context, topic string, changes SettingChanges, validateOnly bool) error {
	m, err := r.brokers(ctx)
	if err != nil {
		return err
	}
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: changes[name]}
		if change.Value == nil {
			change.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		resource.Configs = append(resource.Configs, change)
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{resource}
	request.ValidateOnly = validateOnly
	response, err := ask[*kmsg.IncrementalAlterConfigsResponse](ctx, r, m.Controller, request, versionRange{0, 1})
	if err != nil {
		return err
	}
	if len(response.Resources) != 1 {
		return sarama.ErrIncompleteResponse
	}
	return Needs(answerOf(response.Resources[0].ErrorCode, response.Resources[0].ErrorMessage), "AlterConfigs", topic)
}
