package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kmend/kmend/host"
)

func TestRecordsArriveAsTheyWere(t *testing.T) {
	r := newRig(t, 3)
	headers := []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "a"}, {Key: "", Value: []byte{}}}
	for partition, stamps := range [][]int64{{-1, 0, 1_700_000_000_123, -1}, {1_700_000_000_000, -1, 5, 0}, {-1, -1, -1, -1}} {
		records := []*kgo.Record{{Key: []byte("tombstone")}, {Key: []byte{}, Value: []byte{}}, {Value: []byte{0, 255}, Headers: headers}, {}}
		for i, record := range records {
			record.Topic, record.Partition, record.Timestamp = "in", int32(partition), time.UnixMilli(stamps[i])
		}
		r.produce(records...)
	}
	r.runToEnd()
	got := r.read("out")
	for partition, records := range r.read("in") {
		if len(got[partition]) != len(records) {
			t.Fatal(sketch(got))
		}
		for i, want := range records {
			have := got[partition][i]
			a, b := []any{have.Key, have.Value, have.Headers, have.Timestamp.UnixMilli()}, []any{want.Key, want.Value, want.Headers, want.Timestamp.UnixMilli()}
			if !reflect.DeepEqual(a, b) {
				t.Errorf("partition %d offset %d is %#v, want %#v", partition, i, a, b)
			}
		}
	}
	if stamp := got[2][0].Timestamp.UnixMilli(); stamp != -1 {
		t.Errorf("no timestamp became %d", stamp)
	}
	r.expectCommitted(4, 4, 4)
	if again := r.runToEnd(); again.Read != 0 {
		t.Errorf("a second run read %d records", again.Read)
	}
}

func TestCodecs(t *testing.T) {
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for override, want := range map[string][]uint8{"": {0, 1, 2, 3, 4}, "ZSTD": {4, 4, 4, 4, 4}, "none": {0, 0, 0, 0, 0}} {
		t.Run(override, func(t *testing.T) {
			r := newRig(t, 5)
			for i, codec := range codecs {
				record := &kgo.Record{Topic: "in", Partition: int32(i), Value: bytes.Repeat([]byte("x"), 1000)}
				r.must(r.newClient(kgo.ProducerBatchCompression(codec)).ProduceSync(t.Context(), record).FirstErr())
			}
			r.options.Config["producer.override.compression.type"] = override
			r.runToEnd()
			out := r.read("out")
			for i := range want {
				if got := out[int32(i)][0].Attrs.CompressionType(); got != want[i] {
					t.Errorf("partition %d has codec %d, want %d", i, got, want[i])
				}
			}
		})
	}
}

func TestChangesAndDrops(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 5)...)
	r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
		if record.Offset == 1 {
			record.Value = []byte("longer")
			return changed(record)
		}
		if record.Offset >= 3 {
			return &host.Outcome{Action: host.Dropped}
		}
		return nil
	}}
	want := Summary{Group: "kmend-test", Read: 5, Written: 3, Changed: 1, Dropped: 2, ReachedEnd: true}
	if got := r.runToEnd(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	r.expect("out", numbered("", 0, 0, 1), []*kgo.Record{{Value: []byte("longer")}}, numbered("", 0, 2, 3))
	r.expectCommitted(5)
}

func TestFailedRecordStopsTheStreamAfterItsPredecessors(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 10)...)
	r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
		if record.Offset == 4 || record.Offset == 7 {
			return &host.Outcome{Action: host.Failed, Reason: "no good"}
		}
		return nil
	}}
	for _, written := range []int64{4, 0} {
		summary, _ := r.runToError("topic in partition 0 offset 4", "fake", "no good")
		if p := r.takeProblems(); len(p) != 1 || p[0].Offset != 4 || p[0].Reason != "plugin_failed" || summary.Failed != 1 || summary.Written != written {
			t.Errorf("got %+v", summary)
		}
		r.expect("out", numbered("", 0, 0, 4))
		r.expectCommitted(4)
	}
	r.options.Chain = fakeChain{}
	r.runToEnd()
	r.expect("out", numbered("", 0, 0, 10))
}

func TestChainErrorVoidsItsCall(t *testing.T) {
	r := newRig(t, 1)
	crash := errors.New("plugin crashed")
	r.options.UntilEnd = false
	r.options.Chain = fakeChain{call: func(_ context.Context, records []host.Record) error {
		if records[0].Offset >= 3 {
			return crash
		}
		return nil
	}}
	r.produce(numbered("in", 0, 0, 3)...)
	run := r.start()
	r.await("the first records arrive", func() bool { return r.size("out") == 3 })
	r.produce(numbered("in", 0, 3, 6)...)
	if _, err := run.wait(); !errors.Is(err, crash) {
		t.Fatalf("got %v", err)
	}
	r.expect("out", numbered("", 0, 0, 3))
	r.expectCommitted(3)
}

func TestAProgramsOwnChainMayKeepAndChangeItsRecords(t *testing.T) {
	r := newRig(t, 1)
	r.client = r.newClient(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerLinger(time.Second))
	records := numbered("in", 0, 0, 3000)
	for i := range records {
		records[i].Value = fmt.Appendf(nil, "secret%5000d", i)
	}
	r.produce(records...)
	var kept [][]byte
	r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
		copy(record.Value, "******")
		kept = append(kept, record.Value)
		return nil
	}}
	r.runToEnd()
	for i := range records {
		records[i].Value = fmt.Appendf(nil, "******%5000d", i)
		if !bytes.Equal(kept[i], records[i].Value) {
			t.Fatalf("the bytes of record %d were used again", i)
		}
	}
	r.expect("out", records)
}

func TestBatchesFitTheOutputAndALargerRecordFails(t *testing.T) {
	r := newRig(t, 1)
	r.must(r.kafka.CreateTopic("out", 1, map[string]string{"max.message.bytes": "2000"}))
	records := numbered("in", 0, 0, 3000)
	records[2500].Value = make([]byte, 3000)
	r.produce(records...)
	_, _ = r.runToError("topic in partition 0 offset 2500", "topic out", "max.message.bytes")
	r.expect("out", records[:2500])
	r.expectCommitted(2500)
}

func TestLargeBatchesPassBesideSmallOnes(t *testing.T) {
	r := newRig(t, 4, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "20000000"}))
	r.client = r.newClient(kgo.ProducerBatchMaxBytes(20_000_000))
	records := slices.Concat(numbered("in", 0, 0, 100), numbered("in", 1, 0, 100), numbered("in", 2, 0, 100))
	records[150].Value = make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(records[150].Value)
	r.produce(records...)
	r.runToEnd()
	r.expect("out", records)
}

func TestTimestampThatCannotBeKeptFails(t *testing.T) {
	r := newRig(t, 1)
	r.produce(numbered("in", 0, 0, 3)...)
	r.options.Chain = fakeChain{each: func(record host.Record) *host.Outcome {
		record.Timestamp = record.Offset * 1_700_000_000_000_000
		return changed(record)
	}}
	_, _ = r.runToError("offset 1", "timestamp 1700000000000000")
	r.expect("out", numbered("", 0, 0, 1))
	r.expectCommitted(1)
}
