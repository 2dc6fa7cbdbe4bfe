package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kmend/kmend/internal/kafka/security"
)

// rig is one broker that wants a login, with one record in the first of a topic's two partitions.
type rig struct {
	fake  *kfake.Cluster
	raw   *Raw
	addr  string
	topic Topic
}

func newRig(t *testing.T, options ...kfake.Opt) rig {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fake := kfake.MustCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(2, "t"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "u", "p"))...)
	t.Cleanup(fake.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.SASL(scram.Auth{User: "u", Pass: "p"}.AsSha256Mechanism()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(err)
	defer producer.Close()
	must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("hello"), Timestamp: time.UnixMilli(5000)}).FirstErr())
	login, err := security.New(map[string]string{"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-256", "sasl.username": "u", "sasl.password": "p"}, nil)
	must(err)
	cluster, err := Open(t.Context(), Config{Bootstrap: fake.ListenAddrs(), ClientID: "test", Security: login}, slog.New(slog.DiscardHandler))
	must(err)
	t.Cleanup(cluster.Close)
	m, err := cluster.Metadata(t.Context(), nil)
	must(err)
	r := rig{fake: fake, raw: cluster.NewRaw(), addr: fake.ListenAddrs()[0], topic: m.Topics["t"]}
	t.Cleanup(r.raw.Close)
	return r
}

// fetch asks for the record, and for an offset that the other partition does not have.
func (r rig) fetch(ctx context.Context, buffer *[]byte) ([]Fetched, error) {
	return r.raw.Fetch(ctx, r.addr, FetchRequest{MaxBytes: 1 << 20, Partitions: []FetchPartition{
		{Partition: Partition{"t", 1}, TopicID: r.topic.ID, LeaderEpoch: -1, Offset: 7, MaxBytes: 1 << 20},
		{Partition: Partition{"t", 0}, TopicID: r.topic.ID, LeaderEpoch: -1, MaxBytes: 1 << 20},
	}}, buffer)
}

func (r rig) mustFetch(t *testing.T, buffer *[]byte) Fetched {
	t.Helper()
	got, err := r.fetch(t.Context(), buffer)
	if err != nil || !errors.Is(got[0].Err, ErrOffsetOutOfRange) || got[1].Err != nil || got[1].HighWatermark != 1 || !bytes.Contains(got[1].Batches, []byte("hello")) {
		t.Fatalf("got %+v, %v", got, err)
	}
	return got[1]
}

func TestRawFramesFollowSaramasLogin(t *testing.T) {
	for name, c := range map[string]struct {
		versions *kversion.Versions
		modern   bool
	}{"2.4": {kversion.V2_4_0(), false}, "2.8": {kversion.V2_8_0(), false}, "3.1": {kversion.V3_1_0(), true}, "newest": {kversion.Stable(), true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, kfake.MaxVersions(c.versions))
			var buffer []byte
			first := r.mustFetch(t, &buffer)
			connection := r.raw.conns.open[r.addr]
			second := r.mustFetch(t, &buffer)
			if &first.Batches[0] != &second.Batches[0] {
				t.Error("the buffer was not reused")
			}
			if first.CheckedTopicID != c.modern {
				t.Errorf("the topic's id was checked: %v", first.CheckedTopicID)
			}
			partitions := []LedPartition{{Partition{"t", 0}, -1}, {Partition{"t", 9}, -1}}
			for timestamp, want := range map[int64]int64{LogStart: 0, HighWatermark: 1, 5000: 0, 5001: -1} {
				got, err := r.raw.ListOffsets(t.Context(), r.addr, partitions, timestamp)
				if err != nil || got[0].Err != nil || got[0].Offset != want || !errors.Is(got[1].Err, ErrUnknownTopic) {
					t.Errorf("at %d: got %+v, %v", timestamp, got, err)
				}
			}
			if _, err := r.raw.ListOffsets(t.Context(), r.addr, partitions, MaxTimestamp); errors.Is(err, ErrUnsupported) == c.modern {
				t.Errorf("asking for the greatest timestamp: %v", err)
			}
			if r.raw.conns.open[r.addr] != connection {
				t.Error("the connection was not kept")
			}
		})
	}
}

func TestSessionIsReplacedBeforeItExpires(t *testing.T) {
	before := time.Now()
	r := newRig(t, kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": "3600000"}))
	r.mustFetch(t, new([]byte))
	old := r.raw.conns.open[r.addr]
	if at := old.raw.replaceAt; at.Before(before.Add(50*time.Minute)) || at.After(time.Now().Add(58*time.Minute)) {
		t.Fatalf("a session of an hour is to be replaced in %v", time.Until(at))
	}
	old.raw.replaceAt = before
	r.mustFetch(t, new([]byte))
	if fresh := r.raw.conns.open[r.addr]; fresh == old || !fresh.raw.replaceAt.After(time.Now()) {
		t.Error("the old session is still in use")
	}
}

func TestThrottleHoldsTheNextRequestBack(t *testing.T) {
	r := newRig(t)
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ThrottleMillis = 3_600_000
		return response, nil, true
	})
	if _, err := r.fetch(t.Context(), new([]byte)); !errors.Is(err, ErrThrottled) {
		t.Fatalf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := r.fetch(ctx, new([]byte)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestSilentBroker(t *testing.T) {
	r := newRig(t)
	r.mustFetch(t, new([]byte))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		cancel()
		return nil, nil, true
	})
	if _, err := r.fetch(ctx, new([]byte)); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context ended: %v", err)
	}
	r.raw.Timeout = 100 * time.Millisecond
	if _, err := r.fetch(t.Context(), new([]byte)); !Transient(err) {
		t.Errorf("after the timeout: %v", err)
	}
}

func TestResponseSizeIsBounded(t *testing.T) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() {
		defer theirs.Close()
		_, _ = theirs.Write(binary.BigEndian.AppendUint32(nil, MaxResponseSize+1))
	}()
	var buffer []byte
	if _, err := (&Raw{Timeout: time.Minute}).readFrame(ours, &buffer); !errors.Is(err, ErrResponseTooLarge) || buffer != nil {
		t.Errorf("got %v and a buffer of %d bytes", err, len(buffer))
	}
}

func FuzzDecodeResponse(f *testing.F) {
	body := (&kmsg.FetchResponse{Version: 12, ThrottleMillis: 9}).AppendTo(nil)
	for _, header := range [][]byte{{0, 0, 0, 1, 0}, {0, 0, 0, 1, 2, 0, 1, 'x', 1, 0}} {
		frame := append(header, body...)
		response := &kmsg.FetchResponse{Version: 12}
		if err := decodeResponse(frame, 1, response); err != nil || response.ThrottleMillis != 9 {
			f.Errorf("% x: got %+v, %v", header, response, err)
		}
		f.Add(frame)
	}
	f.Add([]byte{0, 0, 0, 1, 1, 0, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, frame []byte) {
		if err := decodeResponse(frame, 1, &kmsg.FetchResponse{Version: 12}); err != nil && !errors.Is(err, errMalformed) {
			t.Errorf("got %v", err)
		}
	})
}
