// Package group is a stream's consumer group: membership through sarama, and
// offsets that are fetched and committed with every answer checked.
package group

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
)

// ErrEvicted marks a commit that was refused because the group has moved on
// without this member.
var ErrEvicted = errors.New("the group has given the partitions away")

// Config names a group and sets how soon it notices a dead member.
type Config struct {
	ID                                string
	SessionTimeout, HeartbeatInterval time.Duration
	// Note, if set, returns what is stored with each committed offset of a topic.
	Note func(topic string) string
}

// Notes returns the note for each topic of the offsets.
func (c Config) Notes(offsets kafka.Offsets) map[string]string {
	notes := map[string]string{}
	for p := range offsets {
		if _, made := notes[p.Topic]; !made && c.Note != nil {
			notes[p.Topic] = c.Note(p.Topic)
		}
	}
	return notes
}

// Generation identifies a member to the group, which refuses a stale one's commits.
type Generation struct {
	MemberID string
	ID       int32
}

// Outsider commits for a group that has no members.
var Outsider = Generation{ID: -1}

// Group is safe for concurrent use.
type Group struct {
	config      Config
	cluster     *kafka.Cluster
	coordinator *kafka.Coordinator
}

// New returns a group without joining it.
func New(c *kafka.Cluster, config Config) *Group {
	return &Group{config: config, cluster: c, coordinator: c.GroupCoordinator(&c.Conns, config.ID)}
}

// Committed returns the group's offsets for those partitions that have one. They
// may be old ones, from a coordinator that does not know that it was deposed.
func (g *Group) Committed(ctx context.Context, partitions []kafka.Partition) (offsets kafka.Offsets, err error) {
	if len(partitions) == 0 {
		return kafka.Offsets{}, nil
	}
	err = g.ask(ctx, "read the offsets", func(b *sarama.Broker) (err error) {
		offsets, err = CommittedAt(b, g.config.ID, partitions)
		return err
	})
	return offsets, err
}

// CommittedAt asks one broker, once, for a group's offsets.
func CommittedAt(b *sarama.Broker, id string, partitions []kafka.Partition) (kafka.Offsets, error) {
	stored, err := storedAt(b, id, partitions, true)
	return stored.Offsets, err
}

func storedAt(b *sarama.Broker, id string, partitions []kafka.Partition, requireStable bool) (Stored, error) {
	stored := Stored{Offsets: kafka.Offsets{}, Notes: map[kafka.Partition]string{}}
	byTopic := map[string][]int32{}
	for _, p := range partitions {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.ID)
	}
	response, err := fetch(b, id, byTopic, requireStable)
	if err != nil || response == nil {
		return stored, err
	}
	for _, p := range partitions {
		block := response.GetBlock(p.Topic, p.ID)
		if block == nil {
			return Stored{}, sarama.ErrIncompleteResponse
		}
		if err := kafka.Code(block.Err); err != nil {
			return Stored{}, fmt.Errorf("%v: %w", p, err)
		}
		if block.Offset >= 0 {
			stored.Offsets[p] = block.Offset
			stored.Notes[p] = block.Metadata
		}
	}
	return stored, nil
}

// fetch asks for the offsets of some partitions, or of all for nil. There is no
// response for a group that the broker says is not there.
func fetch(b *sarama.Broker, id string, partitions map[string][]int32, requireStable bool) (*sarama.OffsetFetchResponse, error) {
	// Version 7 is the last with one group per request, and the first that
	// can wait for transactional commits.
	const firstStable = 7
	request := sarama.NewOffsetFetchRequest(sarama.V2_5_0_0, id, partitions)
	request.RequireStable = requireStable
	response, err := b.FetchOffset(request)
	if request.Version < firstStable && errors.As(err, new(sarama.PacketEncodingError)) {
		// sarama has lowered the version to that of a broker before Kafka 2.5, and sent nothing.
		// A stream commits in no transaction there, so it has none of its own to wait for.
		request.RequireStable = false
		response, err = b.FetchOffset(request)
	}
	if err != nil || response.GroupError() == sarama.ErrGroupIDNotFound {
		return nil, err
	}
	return response, kafka.Code(response.GroupError())
}

// Commit returns nil only when the group has stored every offset.
func (g *Group) Commit(ctx context.Context, generation Generation, offsets kafka.Offsets) error {
	return g.ask(ctx, "commit the offsets", func(b *sarama.Broker) error {
		// An offset of a deleted topic must not land on its successor.
		offsets, leftOut := g.cluster.StillThere(b, offsets)
		if len(offsets) == 0 {
			return leftOut
		}
		request := &sarama.OffsetCommitRequest{
			Version: 8, ConsumerGroup: g.config.ID, RetentionTime: -1,
			ConsumerID: generation.MemberID, ConsumerGroupGeneration: generation.ID,
		}
		notes := g.config.Notes(offsets)
		for p, offset := range offsets {
			// Epoch 0 would make a Java consumer that inherits the group see truncation.
			request.AddBlockWithLeaderEpoch(p.Topic, p.ID, offset, -1, 0, notes[p.Topic])
		}
		response, err := b.CommitOffset(request)
		if err != nil {
			return err
		}
		for p := range offsets {
			code, ok := response.Errors[p.Topic][p.ID]
			if !ok {
				return sarama.ErrIncompleteResponse
			}
			if err := Verdict(p, code); err != nil {
				return err
			}
		}
		return leftOut
	})
}

func (g *Group) ask(ctx context.Context, doing string, request func(*sarama.Broker) error) error {
	return g.coordinator.Ask(ctx, doing+" of group "+g.config.ID, request)
}

// Verdict turns the answer about one committed offset into an error.
func Verdict(p kafka.Partition, code sarama.KError) error {
	switch code {
	case sarama.ErrNoError:
		return nil
	case sarama.ErrIllegalGeneration, sarama.ErrUnknownMemberId, sarama.ErrRebalanceInProgress:
		return fmt.Errorf("%w: %w", ErrEvicted, code)
	default:
		return fmt.Errorf("%v: %w", p, kafka.Needs(code, "Read", p.Topic))
	}
}
