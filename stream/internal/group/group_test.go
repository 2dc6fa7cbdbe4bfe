package group

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/internal/kafka"
)

var a0, a1, b0 = kafka.Partition{Topic: "a"}, kafka.Partition{Topic: "a", ID: 1}, kafka.Partition{Topic: "b"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newGroup(t *testing.T) (*Group, *kfake.Cluster) {
	t.Parallel()
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "a"), kfake.SeedTopics(1, "b"))
	t.Cleanup(fake.Close)
	c, err := kafka.Open(t.Context(), kafka.Config{Bootstrap: fake.ListenAddrs(), ClientID: "test"}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(c.Close)
	return New(c, Config{ID: "g", SessionTimeout: time.Minute, HeartbeatInterval: 50 * time.Millisecond, Note: func(topic string) string { return "of " + topic }}), fake
}

func expectOffsets(t *testing.T, g *Group, want kafka.Offsets) {
	t.Helper()
	if got, err := g.Committed(t.Context(), []kafka.Partition{a0, a1, b0}); err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

// onNextCommit calls meanwhile, and answers for partition 0 of topic a with a code.
func onNextCommit(fake *kfake.Cluster, code int16, meanwhile func()) {
	fake.ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		meanwhile()
		response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
		response.Topics = []kmsg.OffsetCommitResponseTopic{{Topic: "a", Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: code}}}}
		return response, nil, true
	})
}

func TestOffsetsAreStoredWithTheirNotes(t *testing.T) {
	g, _ := newGroup(t)
	expectOffsets(t, g, kafka.Offsets{})
	offsets := kafka.Offsets{a1: 0, b0: 7}
	must(t, g.Commit(t.Context(), Outsider, offsets))
	expectOffsets(t, g, offsets)
	stored, err := g.Stored(t.Context())
	if err != nil || !maps.Equal(stored.Offsets, offsets) || !maps.Equal(stored.Notes, map[kafka.Partition]string{a1: "of a", b0: "of b"}) {
		t.Errorf("got %v, %v", stored, err)
	}
	if with, without := WithOffsets(t.Context(), g.cluster, []kafka.Partition{b0}), WithOffsets(t.Context(), g.cluster, []kafka.Partition{a0}); !slices.Equal(with, []string{"g"}) || without != nil {
		t.Errorf("got %q and %q", with, without)
	}
}

func TestACommitCountsOnlyIfEveryOffsetIsAcknowledged(t *testing.T) {
	g, fake := newGroup(t)
	for offset, code := range []int16{kerr.NotCoordinator.Code, kerr.CoordinatorLoadInProgress.Code, 0} { // the last answer lacks b0
		onNextCommit(fake, code, func() {})
		offsets := kafka.Offsets{a0: int64(offset), b0: int64(offset)}
		must(t, g.Commit(t.Context(), Outsider, offsets))
		expectOffsets(t, g, offsets)
	}
	for code, evicts := range map[*kerr.Error]bool{kerr.IllegalGeneration: true, kerr.UnknownMemberID: true, kerr.RebalanceInProgress: true, kerr.OffsetMetadataTooLarge: false} {
		onNextCommit(fake, code.Code, func() {})
		if err := g.Commit(t.Context(), Outsider, kafka.Offsets{a0: 9}); err == nil || errors.Is(err, ErrEvicted) != evicts {
			t.Errorf("%s: got %v", code.Message, err)
		}
	}
}

func TestACommitterForgetsNoMark(t *testing.T) {
	g, fake := newGroup(t)
	c := g.NewCommitter(Outsider)
	c.Mark(a0, 3)
	onNextCommit(fake, kerr.OffsetMetadataTooLarge.Code, func() {})
	if c.Flush(t.Context()) == nil {
		t.Fatal("a refused commit has succeeded")
	}
	must(t, c.Flush(t.Context()))
	expectOffsets(t, g, kafka.Offsets{a0: 3})

	c.Mark(a0, 4)
	onNextCommit(fake, 0, func() { c.Mark(a0, 5) })
	must(t, c.Flush(t.Context()))
	must(t, c.Flush(t.Context()))
	expectOffsets(t, g, kafka.Offsets{a0: 5})
}

func TestAMemberHoldsItsPartitionsUntilItLeaves(t *testing.T) {
	g, _ := newGroup(t)
	member := g.NewMember()
	var held Session
	must(t, member.Hold(t.Context(), []string{"a"}, func(ctx context.Context, s Session) {
		held = s
		if active, err := g.Active(ctx); !active || err != nil {
			t.Errorf("active: %t, %v", active, err)
		}
		if err := g.Commit(ctx, Outsider, kafka.Offsets{a0: 1}); !errors.Is(err, ErrEvicted) {
			t.Errorf("an outsider's commit gave %v", err)
		}
		must(t, g.Commit(ctx, s.Generation, kafka.Offsets{a1: 2}))
	}))
	member.Leave()
	if active, err := g.Active(t.Context()); active || err != nil || !slices.Equal(held.Partitions, []kafka.Partition{a0, a1}) {
		t.Errorf("active: %t, %v, after it held %v", active, err, held.Partitions)
	}
	expectOffsets(t, g, kafka.Offsets{a1: 2})
}
