package kafka

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// AlterTopics sets the settings on each topic.
func (b *Broker) AlterTopics(t testing.TB, settings map[string]string, topics ...string) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	var changes []kadm.AlterConfig
	for key, value := range settings {
		changes = append(changes, kadm.AlterConfig{Name: key, Value: &value})
	}
	responses, err := kadm.NewClient(client).AlterTopicConfigs(patient(t), changes, topics...)
	for _, r := range responses {
		err = errors.Join(err, r.Err)
	}
	suite.Must(t, err)
}

// DeleteTopic deletes a topic.
func (b *Broker) DeleteTopic(t testing.TB, topic string) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	_, err := kadm.NewClient(client).DeleteTopic(patient(t), topic)
	suite.Must(t, err)
}

// DeleteRecords moves the log start of a topic's first partition to an offset.
func (b *Broker) DeleteRecords(t testing.TB, topic string, offset int64) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	deleted, err := kadm.NewClient(client).DeleteRecords(patient(t), offsets)
	suite.Must(t, errors.Join(err, deleted.Error()))
}

// TopicsAndGroups returns the names of all topics, Kafka's own too, and then of all groups.
func (b *Broker) TopicsAndGroups(t testing.TB) []string {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopicsWithInternal(patient(t))
	suite.Must(t, err)
	groups, err := admin.ListGroups(patient(t))
	suite.Must(t, err)
	return slices.Concat(topics.Names(), groups.Groups())
}

// Reassign puts every partition of the topics on the given brokers, and waits
// until exactly those are in sync and a leader answers.
func (b *Broker) Reassign(t testing.TB, brokers []int32, topics ...string) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	admin, ctx := kadm.NewClient(client), patient(t)
	partitions := func() (all []kadm.PartitionDetail) {
		details, err := admin.ListTopics(ctx, topics...)
		suite.Must(t, errors.Join(err, details.Error()))
		details.EachPartition(func(p kadm.PartitionDetail) { all = append(all, p) })
		return all
	}
	var request kadm.AlterPartitionAssignmentsReq
	for _, p := range partitions() {
		request.Assign(p.Topic, p.Partition, brokers)
	}
	responses, err := admin.AlterPartitionAssignments(ctx, request)
	suite.Must(t, errors.Join(err, responses.Error()))
	suite.Eventually(t, "the replicas to catch up", func() bool {
		return !slices.ContainsFunc(partitions(), func(p kadm.PartitionDetail) bool {
			return !slices.Equal(slices.Sorted(slices.Values(p.ISR)), slices.Sorted(slices.Values(brokers)))
		})
	})
	b.Written(t, topics...)
}

// Lead makes a broker the leader of every partition of a topic that has replicas on all the given brokers.
func (b *Broker) Lead(t testing.TB, topic string, brokers []int32) {
	t.Helper()
	b.Reassign(t, append([]int32{int32(b.ID)}, slices.DeleteFunc(slices.Clone(brokers), func(id int32) bool { return int(id) == b.ID })...), topic)
	client := b.Client(t)
	defer client.Close()
	admin, ctx := kadm.NewClient(client), patient(t)
	suite.Eventually(t, "the election", func() bool {
		details, err := admin.ListTopics(ctx, topic)
		suite.Must(t, err)
		led := true
		details.EachPartition(func(p kadm.PartitionDetail) { led = led && int(p.Leader) == b.ID })
		if !led {
			_, err = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, details.TopicsSet())
			suite.Must(t, err)
		}
		return led
	})
}
