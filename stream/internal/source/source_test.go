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

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/internal/kafka"
)

// stored is a batch as a broker keeps it.
type stored struct {
	last int64
	raw  []byte
}

// covering returns a batch of the offsets first to last, of which compaction has left some.
func covering(first, last int64, left ...int64) stored {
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
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", TopicID: r.(*kmsg.FetchRequest).Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return response, nil, true
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := kafka.Open(ctx, kafka.Config{Bootstrap: fake.ListenAddrs(), ClientID: "test"}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	memory := NewMemory(1)
	defer memory.Close()
	out := make(chan *Chunk, 100)
	err = NewReader(c, memory, []Range{{kafka.Partition{Topic: "t"}, start, end}}).Run(ctx, out)
	close(out)
	for chunk := range out {
		for _, r := range chunk.Records {
			offsets = append(offsets, r.Offset)
		}
		next = chunk.Spans[0].Next
	}
	return offsets, next, err
}

func TestCompactedLog(t *testing.T) {
	offsets, next, err := readLog(t, 2, 3_000_010,
		[]stored{covering(0, 9, 1, 3, 4), covering(10, 19)},
		[]stored{covering(1_000_000, 1_000_009), covering(1_000_010, 1_000_019)},
		[]stored{covering(1_000_020, 1_000_029, 1_000_020)},
		[]stored{covering(3_000_000, 3_000_009)})
	if err != nil || next != 3_000_010 || !slices.Equal(offsets, []int64{3, 4, 1_000_020}) {
		t.Errorf("got %v up to %d, %v", offsets, next, err)
	}
}

func TestBatchCutShortIsFetchedAgain(t *testing.T) {
	whole := covering(5, 6, 5, 6)
	for size := 1; size < len(whole.raw); size++ {
		for _, left := range [][]int64{nil, {0}} {
			offsets, _, err := readLog(t, 0, 7, []stored{covering(0, 4, left...), {4, whole.raw[:size]}}, []stored{whole})
			if err != nil || !slices.Equal(offsets, append(left, 5, 6)) {
				t.Fatalf("cut at %d: got %v, %v", size, offsets, err)
			}
		}
	}
}

func TestDamagedBatchIsLocatedAfterThoseBeforeIt(t *testing.T) {
	flipped, short := covering(2, 3, 2, 3), covering(2, 3, 2, 3)
	flipped.raw[len(flipped.raw)-2] ^= 1
	short.raw[60]++ // the number of records
	for _, damaged := range []stored{flipped, short.sealed()} {
		offsets, _, err := readLog(t, 0, 5, []stored{covering(0, 0, 0), covering(1, 1, 1), damaged, covering(4, 4, 4)})
		if err == nil || !strings.Contains(err.Error(), "topic t partition 0 offset 2") || !slices.Equal(offsets, []int64{0, 1}) {
			t.Errorf("got %v, %v", offsets, err)
		}
	}
}
