package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// SeekEach fetches one batch at each record's offset, which the broker looks up
// in its offset index, and returns the first record of each answer. The broker
// must be the leader.
func (b *Broker) SeekEach(t testing.TB, records []Record) (found []Record) {
	t.Helper()
	client := b.Client(t, kgo.MaxVersions(kversion.V2_8_0())) // later fetches name topics by id
	defer client.Close()
	ctx, leader := patient(t), client.Broker(b.ID)
	for _, r := range records {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = r.Partition, r.Offset, 1
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{{Topic: r.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		response, err := request.RequestWith(ctx, leader)
		suite.Must(t, err)
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: r.Offset, Topic: r.Topic, Partition: r.Partition},
			&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil || len(fetched.Records) == 0 {
			t.Fatalf("a fetch of %s-%d at offset %d gave %d records and the error %v", r.Topic, r.Partition, r.Offset, len(fetched.Records), fetched.Err)
		}
		found = append(found, fromFranz(r.Topic, fetched.Records[0]))
	}
	return found
}

// SeekTimes returns the offset that the leader gives for each record's timestamp.
func (b *Broker) SeekTimes(t testing.TB, records []Record) (offsets []int64) {
	t.Helper()
	client := b.Client(t)
	defer client.Close()
	admin, ctx := kadm.NewClient(client), patient(t)
	for _, r := range records {
		listed, err := admin.ListOffsetsAfterMilli(ctx, r.Timestamp, r.Topic)
		suite.Must(t, errors.Join(err, listed.Error()))
		offsets = append(offsets, listed[r.Topic][r.Partition].Offset)
	}
	return offsets
}
