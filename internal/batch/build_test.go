package batch

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/internal/codec"
	"github.com/kmend/kmend/sdk/wire"
)

// readByFranz decodes a batch as franz-go's consumer does.
func readByFranz(t *testing.T, raw []byte) (records []wire.Record, p Producer) {
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: raw}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatal("franz-go:", fetched.Err)
	}
	for _, r := range fetched.Records {
		record := wire.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, wire.Header{Name: []byte(h.Key), Value: h.Value})
		}
		records = append(records, record)
		p = Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch, Transactional: r.Attrs.IsTransactional()}
	}
	return records, p
}

// oneAnswer is a dialer whose connection, in memory, answers one request with a body.
type oneAnswer []byte

func (body oneAnswer) Dial(string, string) (net.Conn, error) {
	client, broker := net.Pipe()
	go func() {
		defer broker.Close()
		var size uint32
		_ = binary.Read(broker, binary.BigEndian, &size)
		request := make([]byte, max(size, 8))
		_, _ = io.ReadFull(broker, request)
		correlationID := request[4:8]
		_, _ = broker.Write(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(4+len(body))), correlationID, body))
		_, _ = io.Copy(io.Discard, broker) // until sarama hangs up
	}()
	return client, nil
}

// readBySarama decodes a batch with sarama, which does that only for a response.
func readBySarama(t *testing.T, raw []byte) (records []wire.Record, b *sarama.RecordBatch) {
	response := kmsg.FetchResponse{Version: 10, Topics: []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: raw}}}}}
	config := sarama.NewConfig()
	config.ApiVersionsRequest = false
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, oneAnswer(response.AppendTo(nil))
	broker := sarama.NewBroker("127.0.0.1:0")
	if err := broker.Open(config); err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	answer, err := broker.Fetch(&sarama.FetchRequest{Version: 10})
	if err != nil || len(answer.GetBlock("t", 0).RecordsSet) != 1 {
		t.Fatal("sarama found no batch:", err)
	}
	b = answer.GetBlock("t", 0).RecordsSet[0].RecordBatch
	base := max(b.FirstTimestamp.UnixMilli(), wire.NoTimestamp)
	for _, r := range b.Records {
		record := wire.Record{Offset: b.FirstOffset + r.OffsetDelta, Timestamp: base + r.TimestampDelta.Milliseconds(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, wire.Header{Name: h.Key, Value: h.Value})
		}
		records = append(records, record)
	}
	return records, b
}

// invent makes records whose fields are null, empty, or repeats of pieces of text.
func invent(random *rand.Rand, text []byte) []wire.Record {
	field := func() []byte {
		if random.IntN(5) == 0 {
			return nil
		}
		from := random.IntN(len(text) + 1)
		piece := text[from : from+random.IntN(min(len(text)-from, 1<<random.IntN(18))+1)]
		return append([]byte{}, bytes.Repeat(piece, 1+random.IntN(3))...)
	}
	records := make([]wire.Record, 1+random.IntN(1<<random.IntN(8)))
	for i := range records {
		r := &records[i]
		r.Offset, r.Timestamp, r.Key, r.Value = int64(i), random.Int64N(1<<random.IntN(44))-1, field(), field()
		for range random.IntN(3) {
			r.Headers = append(r.Headers, wire.Header{Name: field(), Value: field()})
		}
	}
	return records
}

func FuzzBuilder(f *testing.F) {
	noise := make([]byte, 150_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for seed := range uint64(25) {
		f.Add(seed, byte(seed), []byte(`{"id":7,"city":"São Paulo"}`))
		f.Add(seed, byte(seed), noise[:seed*6000])
	}
	var b Builder // shared, so that what one batch leaves behind meets the next
	f.Fuzz(func(t *testing.T, seed uint64, kind byte, text []byte) {
		random := rand.New(rand.NewPCG(seed, 1))
		want, compression := invent(random, text), codec.Type(kind%5)
		producer := Producer{ID: random.Int64(), Epoch: int16(random.Int32N(1 << 15)), Sequence: random.Int32(), Transactional: seed%2 == 0}
		latest := int64(wire.NoTimestamp)
		b.Begin([]byte("before"), compression)
		for i := range want {
			if b.Add(&want[i], b.Size()+6) || !b.Add(&want[i], MaxSize) {
				t.Fatal("the limit is not kept")
			}
			latest = max(latest, want[i].Timestamp)
		}
		out, err := b.Finish()
		if err == nil && b.Size() < 4<<10 && random.IntN(4) == 0 {
			out, err = b.FinishTightly()
		}
		raw, found := bytes.CutPrefix(out, []byte("before"))
		if err != nil || !found || compression == codec.None && len(raw) != b.Size() {
			t.Fatalf("%d bytes for a size of %d, %v", len(raw), b.Size(), err)
		}
		Stamp(raw, Producer{ID: 1, Transactional: true})
		Stamp(raw, producer)

		byFranz, franzProducer := readByFranz(t, raw)
		bySarama, header := readBySarama(t, raw)
		for reader, got := range map[string][]wire.Record{"franz-go": byFranz, "sarama": bySarama} {
			if !slices.EqualFunc(got, want, func(a, b wire.Record) bool {
				return wire.Same(&a, &b) && a.Offset == b.Offset && a.Timestamp == b.Timestamp
			}) {
				t.Errorf("%s reads %d other records from the %d in %v", reader, len(got), len(want), compression)
			}
		}
		franzProducer.Sequence = header.FirstSequence // which franz-go does not show
		if franzProducer != producer || header.ProducerID != producer.ID || header.ProducerEpoch != producer.Epoch || header.IsTransactional != producer.Transactional {
			t.Errorf("the producer is %+v, want %+v", franzProducer, producer)
		}
		if int(header.LastOffsetDelta) != len(want)-1 || max(header.MaxTimestamp.UnixMilli(), wire.NoTimestamp) != latest || codec.Type(header.Codec) != compression {
			t.Errorf("the header has the last offset %d, the time %v and the codec %v", header.LastOffsetDelta, header.MaxTimestamp, header.Codec)
		}
	})
}

func TestOnlyBatchesThatMeanTheSameElsewhereAreReusable(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(raw []byte, records []wire.Record)
		reusable bool
	}{
		"as produced":            {func([]byte, []wire.Record) {}, true},
		"transactional":          {func(raw []byte, _ []wire.Record) { raw[flagsAt] |= transactional }, true},
		"append time":            {func(raw []byte, _ []wire.Record) { raw[flagsAt] |= logAppendTime }, false},
		"a delete horizon":       {func(raw []byte, _ []wire.Record) { raw[flagsAt] |= 0x40 }, false},
		"a gap":                  {func(_ []byte, records []wire.Record) { records[1].Offset++ }, false},
		"a gap at the end":       {func(raw []byte, _ []wire.Record) { raw[lastDeltaAt+3]++ }, false},
		"a wrong last timestamp": {func(raw []byte, _ []wire.Record) { raw[maxTimestampAt+7]++ }, false},
	} {
		records := []wire.Record{{Offset: 0, Timestamp: 5}, {Offset: 1, Timestamp: 9}, {Offset: 2, Timestamp: 7}}
		var builder Builder
		builder.Begin(nil, codec.LZ4)
		for i := range records {
			builder.Add(&records[i], MaxSize)
		}
		raw, err := builder.Finish()
		if err != nil {
			t.Fatal(err)
		}
		c.change(raw, records)
		b := Batch{Header: v2{}.header(raw), Raw: raw, Plain: builder.plain}
		if _, reusable := b.Reusable(records); reusable != c.reusable {
			t.Errorf("%s: reusable is %v", name, reusable)
		}
	}
}
