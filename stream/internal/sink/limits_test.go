package sink

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/sdk/wire"
)

func TestRecordsBeyondTheLimitsAreNotWritten(t *testing.T) {
	kafka, p := start(t)
	for want, r := range map[string]wire.Record{
		"writes at most": {Value: make([]byte, maxRecordBytes)},
		"2262":           {Timestamp: maxTimestamp + 1},
	} {
		got, err := p.Send(t.Context(), []Message{message(r, 1<<30)})
		if err != nil || len(got.Rejected) != 1 || !strings.Contains(got.Rejected[0].Err.Error(), want) {
			t.Errorf("got %+v, %v; want %q", got, err, want)
		}
	}
	if n := kafka.PartitionInfo("t", 0).HighWatermark; n != 0 {
		t.Errorf("the topic holds %d records", n)
	}
}

func TestLargeRecordsOfSeveralPartitionsGetRequestsOfTheirOwn(t *testing.T) {
	fake, p := start(t)
	if err := fake.CreateTopic("u", 1, nil); err != nil {
		t.Fatal(err)
	}
	topics := make(chan int, 10)
	fake.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		topics <- len(r.(*kmsg.ProduceRequest).Topics)
		return nil, nil, false
	})
	first := message(wire.Record{Value: make([]byte, maxRecordBytes/2)}, 1<<30)
	second := first
	second.To.Topic = "u"
	if _, err := p.Send(t.Context(), []Message{first, second}); err != nil {
		t.Fatal(err)
	}
	if len(topics) != 2 || <-topics != 1 || <-topics != 1 {
		t.Error("the two records were not sent one by one")
	}
}
