package served

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kmend/kmend/internal/testlog"
	"github.com/kmend/kmend/sdk/wire"
)

func flipped(b stored) stored {
	b.raw[len(b.raw)-2] ^= 1
	return b
}

// moved changes a batch's base offset, which no checksum covers.
func moved(b stored, by int64) stored {
	binary.BigEndian.PutUint64(b.raw, binary.BigEndian.Uint64(b.raw)+uint64(by))
	b.last += by
	return b
}

// emptied is what compaction leaves of a batch that it must remember.
func emptied(b stored) stored {
	b.raw = b.raw[:61]
	binary.BigEndian.PutUint32(b.raw[57:], 0)
	testlog.Seal(b.raw)
	return b
}

func withAttributes(b stored, attributes byte) stored {
	b.raw[22] = attributes
	testlog.Seal(b.raw)
	return b
}

func TestOddLogs(t *testing.T) {
	const (
		control, gzip = 0x30, 1
		// Ten records of this size are more than a first fetch asks for.
		large = 20_000
	)
	for name, c := range map[string]struct {
		log      []stored
		records  string
		problems []string
	}{
		"gaps and emptied batches": {[]stored{batchOf(5, 9, 1), emptied(batchOf(10, 19, 1)), batchOf(50, 59, large), emptied(batchOf(90, 99, 1))}, "t/0:5-9 t/0:50-59", nil},
		"nothing before the end":   {[]stored{batchOf(0, 9, 1)}, "t/0:0-9", nil},
		"markers":                  {[]stored{batchOf(0, 9, 1), withAttributes(batchOf(10, 10, 1), control), batchOf(11, 98, 1), withAttributes(batchOf(99, 99, 1), control)}, "t/0:0-9 t/0:11-98", nil},
		"batches above every size": {[]stored{batchOf(0, 0, 1), batchOf(1, 10, 1<<20), batchOf(11, 20, 300_000), batchOf(21, 99, 1)}, "t/0:0-99", nil},
		"bad checksum":             {[]stored{batchOf(0, 9, 1), flipped(batchOf(10, 19, 1)), batchOf(20, 99, 1)}, "t/0:0-9 t/0:20-99", []string{"bad_crc t/0: offsets 10 to 19,"}},
		"bad checksum, fetched twice": {
			[]stored{batchOf(0, 9, 1), flipped(batchOf(10, 19, 1)), batchOf(20, 99, large)}, "t/0:0-9 t/0:20-99", []string{"bad_crc t/0: offsets 10 to 19,"},
		},
		"bad checksum at the end": {[]stored{batchOf(0, 89, 1), flipped(batchOf(90, 99, 1))}, "t/0:0-89", []string{"bad_crc t/0: offsets 90 to 99,"}},
		"not what its codec says": {[]stored{batchOf(0, 89, 1), withAttributes(batchOf(90, 99, 1), gzip)}, "t/0:0-89", []string{"corrupt t/0: offsets 90 to 99,"}},
		"offset far too high":     {[]stored{batchOf(0, 9, 1), moved(batchOf(10, 19, 1), 1<<40), batchOf(20, 99, 1)}, "t/0:0-9 t/0:20-99", []string{"corrupt t/0: offsets 10 to 19 not read"}},
		"offset a little too high": {
			[]stored{batchOf(0, 9, 1), moved(batchOf(10, 19, 1), 10), batchOf(20, 29, 1), batchOf(30, 99, 1)}, "t/0:0-9 t/0:20-99", []string{"corrupt t/0: offsets 20 to 29 not read"},
		},
		"last offset beyond the end": {
			[]stored{batchOf(0, 29, 1), moved(batchOf(30, 99, 1), 15)}, "t/0:0-29", []string{"corrupt t/0: offsets 30 to 99 not read"},
		},
		"offset moved up to the end": {
			[]stored{batchOf(0, 9, 1), moved(batchOf(10, 19, 1), 80), batchOf(20, 29, 1), batchOf(30, 99, 1)}, "t/0:0-9 t/0:90-99", []string{"corrupt t/0: offsets 20 to 99 not read"},
		},
		"offset too low": {[]stored{batchOf(0, 19, 1), moved(batchOf(20, 29, 1), -16), batchOf(30, 99, 1)}, "t/0:0-19 t/0:30-99", []string{"corrupt t/0: offsets 4 to 29 not read"}},
		"the broker cannot get past": {
			[]stored{batchOf(0, 9, 1), {last: 19, errorCode: kerr.CorruptMessage.Code}, batchOf(20, 99, 1)}, "t/0:0-9 t/0:25-99", []string{"corrupt t/0: offsets 10 to 24 not read"},
		},
		"no batch at all": {[]stored{batchOf(0, 9, 1), {last: 99, raw: []byte("these bytes are no batch")}}, "t/0:0-9", []string{"corrupt t/0: offsets 10 to 99 not read"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.script(c.log...)
			r.expect(c.records, c.problems...)
		})
	}
}

func TestABatchAcrossTheEndOfAGrowingLogIsDamage(t *testing.T) {
	r := newRig(t)
	r.grown = 100
	r.script(batchOf(0, 29, 1), moved(batchOf(30, 99, 1), 15))
	r.expect("t/0:0-29", "corrupt t/0: offsets 30 to 99 not read")
}

// answerEmpty makes the broker answer the fetches that pick chooses with no batch and no error, from a log of 30 offsets.
func (r *rig) answerEmpty(pick func(*kmsg.FetchRequest, *kmsg.FetchResponseTopicPartition) bool) {
	r.fill("t", 1, 3, 1)
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(received kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		request := received.(*kmsg.FetchRequest)
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.HighWatermark = 30
		picked := pick(request, &answer)
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", TopicID: request.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, picked
	})
}

func TestALeaderThatPointsToAFollowerIsStillRead(t *testing.T) {
	r := newRig(t)
	r.answerEmpty(func(request *kmsg.FetchRequest, answer *kmsg.FetchResponseTopicPartition) bool {
		answer.PreferredReadReplica = 1
		return request.Version >= 11
	})
	r.expect("t/0:0-29")
}

func TestEmptyAnswersDoNotHideRecords(t *testing.T) {
	r := newRig(t, kfake.MaxVersions(kversion.V2_8_0())) // it cannot tell where its local log starts
	r.source.LeaderWait = 100 * time.Millisecond
	r.answerEmpty(func(request *kmsg.FetchRequest, _ *kmsg.FetchResponseTopicPartition) bool {
		return request.Topics[0].Partitions[0].FetchOffset < 20
	})
	r.expect("", "offline t/0: offsets 0 to 29 not read")
}

func TestRecordsBelowTheLogStartAreLeftOut(t *testing.T) {
	r := newRig(t)
	r.fill("t", 1, 2, 1)
	testlog.Must(t, r.fake.DeleteRecords("t", 0, 7))
	if o := r.expect("t/0:7-19"); o.summary.Result.Counts().Visited != 13 {
		t.Errorf("got %+v", o.summary.Result.Counts())
	}
}

// answerTimes makes the broker say these offsets for these timestamps, and a greatest timestamp of 5000.
func (r *rig) answerTimes(offsets map[int64]int64) {
	r.fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		offset, scripted := offsets[request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp]
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: offset, Timestamp: 5000}}}}
		return response, nil, scripted
	})
}

func TestSinceSkipsOnlyWhatIsProvablyOlder(t *testing.T) {
	untimed := func(offset int64) stored {
		return stored{last: offset, raw: testlog.Message(0, 0, wire.Record{Offset: offset, Value: []byte("x")})}
	}
	late := stored{last: 99, raw: testlog.Batch(wire.Record{Offset: 99, Timestamp: 5000})}
	const noTimestamp = "no_timestamp t/0: 1 records"
	for name, c := range map[string]struct {
		log      []stored
		answers  map[int64]int64
		problems []string
		skipped  bool
	}{
		"the log begins without timestamps": {
			[]stored{untimed(0), batchOf(1, 49, 10_000), untimed(50), batchOf(51, 98, 1), late}, map[int64]int64{0: 1, 5000: 99}, []string{noTimestamp, noTimestamp}, false,
		},
		"the log begins with a gap":          {[]stored{batchOf(10, 19, 20_000), batchOf(20, 98, 20_000), late}, map[int64]int64{0: 10, 5000: 99}, nil, true},
		"the broker overlooks a late record": {[]stored{batchOf(0, 98, 1), late}, map[int64]int64{0: 0, 5000: -1, -3: 99}, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.script(c.log...)
			r.answerTimes(c.answers)
			r.spec.Since = "1970-01-01T00:00:05Z"
			if e := r.expect("t/0:99-99", c.problems...).summary.Extent; e.SkippedByTime != c.skipped || c.skipped && e.Bytes > 300_000 {
				t.Errorf("got %+v", e)
			}
		})
	}
}
