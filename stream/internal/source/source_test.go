package source

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/internal/kafka"
)

// stored is a batch as a broker keeps it.
type stored struct {
	last int64
	raw  []byte
}

// batch covers the offsets first to last, of which compaction has left some.
func batch(first, last int64, left ...int64) stored {
	b := kmsg.RecordBatch{FirstOffset: first, Magic: 2, LastOffsetDelta: int32(last - first), NumRecords: int32(len(left)), ProducerID: -1}
	for _, offset := range left {
		r := kmsg.Record{OffsetDelta: int32(offset - first), Value: []byte("value")}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	b.Length = int32(49 + len(b.Records))
	return stored{last, b.AppendTo(nil)}.sealed()
}

func (s stored) sealed() stored {
	binary.BigEndian.PutUint32(s.raw[17:], crc32.Checksum(s.raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return s
}

// readLog reads a log from a broker that, like Kafka, answers from one segment at a time.
func readLog(t *testing.T, start, end int64, segments ...[]stored) (offsets []int64, next int64, err error) {
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	defer fake.Close()
	fake.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		asked := r.(*kmsg.FetchRequest).Topics[0].Partitions[0]
		p := kmsg.NewFetchResponseTopicPartition()
		p.HighWatermark, p.LastStableOffset = end, end
		for i := 0; i < len(segments) && len(p.RecordBatches) == 0; i++ {
			for _, b := range segments[i] {
				if b.last >= asked.FetchOffset && len(p.RecordBatches) < int(asked.PartitionMaxBytes) {
					p.RecordBatches = append(p.RecordBatches, b.raw...)
				}
			}
		}
		response := r.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return response, nil, true
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := kafka.Open(ctx, kafka.Config{Bootstrap: fake.ListenAddrs(), ClientID: "test"}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	out := make(chan *Chunk, 100)
	err = NewReader(c, []Range{{kafka.Partition{Topic: "t"}, start, end}}).Run(ctx, out)
	close(out)
	for chunk := range out {
		for _, r := range chunk.Records {
			offsets = append(offsets, r.Offset)
		}
		next = chunk.Spans[0].Next
	}
	return offsets, next, err
}

// This also pins the private field of sarama that afterEmptyBatches reads.
func TestCompactedLog(t *testing.T) {
	offsets, next, err := readLog(t, 2, 3_000_010,
		[]stored{batch(0, 9, 1, 3, 4), batch(10, 19)},
		[]stored{batch(1_000_000, 1_000_009), batch(1_000_010, 1_000_019)},
		[]stored{batch(1_000_020, 1_000_029, 1_000_020)},
		[]stored{batch(3_000_000, 3_000_009)})
	if err != nil || next != 3_000_010 || !slices.Equal(offsets, []int64{3, 4, 1_000_020}) {
		t.Errorf("got %v up to %d, %v", offsets, next, err)
	}
}

func TestBatchCutShortIsFetchedAgain(t *testing.T) {
	whole := batch(5, 6, 5, 6)
	for size := 1; size < len(whole.raw); size++ {
		for _, left := range [][]int64{nil, {0}} {
			offsets, _, err := readLog(t, 0, 7, []stored{batch(0, 4, left...), {4, whole.raw[:size]}}, []stored{whole})
			if err != nil || !slices.Equal(offsets, append(left, 5, 6)) {
				t.Fatalf("cut at %d: got %v, %v", size, offsets, err)
			}
		}
	}
}

func TestDamagedBatchIsLocatedAfterThoseBeforeIt(t *testing.T) {
	flipped, short := batch(2, 3, 2, 3), batch(2, 3, 2, 3)
	flipped.raw[len(flipped.raw)-2] ^= 1
	short.raw[60]++ // the number of records
	for _, damaged := range []stored{flipped, short.sealed()} {
		offsets, _, err := readLog(t, 0, 5, []stored{batch(0, 0, 0), batch(1, 1, 1), damaged, batch(4, 4, 4)})
		if err == nil || !strings.Contains(err.Error(), "topic t partition 0 offset 2") || !slices.Equal(offsets, []int64{0, 1}) {
			t.Errorf("got %v, %v", offsets, err)
		}
	}
}

func TestOldMessageFormats(t *testing.T) {
	message := func(offset int64, version int8, inner ...*sarama.MessageBlock) *sarama.MessageBlock {
		m := &sarama.Message{Version: version, Timestamp: time.UnixMilli(100 + offset)}
		if inner != nil {
			m.Codec, m.Set = sarama.CompressionGZIP, &sarama.MessageSet{Messages: inner}
		}
		return &sarama.MessageBlock{Offset: offset, Msg: m}
	}
	set := &sarama.MessageSet{Messages: []*sarama.MessageBlock{
		message(11, 0, message(10, 0), message(11, 0)), message(12, 1), message(15, 1, message(0, 1), message(2, 1)),
	}}
	var c Chunk
	next := c.add(kafka.Partition{}, &sarama.FetchResponseBlock{RecordsSet: []*sarama.Records{{MsgSet: set}}}, 11, NoEnd)
	var got [][2]int64
	for _, r := range c.Records {
		got = append(got, [2]int64{r.Offset, r.Timestamp})
	}
	if next != 16 || !slices.Equal(got, [][2]int64{{11, -1}, {12, 112}, {13, 100}, {15, 102}}) {
		t.Errorf("got %v up to %d", got, next)
	}
}

func TestTimestampDeltasSurviveOverflow(t *testing.T) {
	for _, want := range []int64{0, 1, -1, 1_700_000_000_000, 1_700_000_000_000_000, -1_700_000_000_000_000} {
		if got := deltaMillis(time.Duration(want) * time.Millisecond); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestFillingAChunkAllocatesNothingPerRecord(t *testing.T) {
	fetched := &sarama.RecordBatch{Records: slices.Repeat([]*sarama.Record{{Value: []byte("v"), Headers: []*sarama.RecordHeader{{Key: []byte("h")}}}}, 1000)}
	var c Chunk
	if n := testing.AllocsPerRun(5, func() {
		c.Records, c.headers = c.Records[:0], c.headers[:0]
		c.addBatch(&Span{}, fetched, NoEnd)
	}); n > 0 || len(c.Records) != 1000 {
		t.Errorf("%v allocations for %d records", n, len(c.Records))
	}
}
