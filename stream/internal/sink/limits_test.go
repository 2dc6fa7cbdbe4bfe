package sink

import (
	"strings"
	"testing"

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
