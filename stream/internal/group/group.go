// Package group is a stream's consumer group: membership through sarama, and
// offsets that are fetched and committed with every answer checked.
package group

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/stream/internal/cluster"
)

// ErrEvicted marks a commit that was refused because the group has moved on
// without this member.
var ErrEvicted = errors.New("the group has given the partitions away")

// Config names a group and sets how soon it notices a dead member.
type Config struct {
	ID                                string
	SessionTimeout, HeartbeatInterval time.Duration
}

// Generation identifies a member to the group, which refuses a stale one's commits.
type Generation struct {
	MemberID string
	ID       int32
}

// Group is safe for concurrent use.
type Group struct {
	config      Config
	cluster     *cluster.Cluster
	coordinator atomic.Pointer[string]
}

// New returns a group without joining it.
func New(c *cluster.Cluster, config Config) *Group { return &Group{config: config, cluster: c} }

// Committed returns the group's offsets for those partitions that have one.
func (g *Group) Committed(ctx context.Context, partitions []cluster.Partition) (cluster.Offsets, error) {
	offsets := cluster.Offsets{}
	if len(partitions) == 0 {
		return offsets, nil
	}
	byTopic := map[string][]int32{}
	for _, p := range partitions {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.ID)
	}
	return offsets, g.ask(ctx, "read the offsets", func(b *sarama.Broker) error {
		// Version 7 is the last with one group per request, and the first that
		// can wait for transactional commits.
		request := sarama.NewOffsetFetchRequest(sarama.V2_5_0_0, g.config.ID, byTopic)
		request.RequireStable = true
		response, err := b.FetchOffset(request)
		if err != nil {
			return err
		}
		if err := cluster.Code(response.GroupError()); err != nil {
			return err
		}
		for _, p := range partitions {
			block := response.GetBlock(p.Topic, p.ID)
			if block == nil {
				return sarama.ErrIncompleteResponse
			}
			if err := cluster.Code(block.Err); err != nil {
				return fmt.Errorf("%v: %w", p, err)
			}
			if block.Offset >= 0 {
				offsets[p] = block.Offset
			}
		}
		return nil
	})
}

// Commit returns nil only when the group has stored every offset.
func (g *Group) Commit(ctx context.Context, generation Generation, offsets cluster.Offsets) error {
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
		for p, offset := range offsets {
			// Epoch 0 would make a Java consumer that inherits the group see truncation.
			request.AddBlockWithLeaderEpoch(p.Topic, p.ID, offset, -1, 0, "")
		}
		response, err := b.CommitOffset(request)
		if err != nil {
			return err
		}
		for p := range offsets {
			switch code, ok := response.Errors[p.Topic][p.ID]; {
			case !ok:
				return sarama.ErrIncompleteResponse
			case code == sarama.ErrIllegalGeneration, code == sarama.ErrUnknownMemberId, code == sarama.ErrRebalanceInProgress:
				return fmt.Errorf("%w: %w", ErrEvicted, code)
			case code != sarama.ErrNoError:
				return fmt.Errorf("%v: %w", p, code)
			}
		}
		return leftOut
	})
}

// ask sends request to the group's coordinator, wherever that moves.
func (g *Group) ask(ctx context.Context, doing string, request func(*sarama.Broker) error) error {
	doing += " of group " + g.config.ID
	err := g.cluster.Retry(ctx, doing, func() error {
		addr, err := g.findCoordinator(ctx)
		if err == nil {
			err = g.cluster.Do(ctx, addr, request)
		}
		if err != nil {
			g.coordinator.Store(nil)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot %s: %w", doing, err)
	}
	return nil
}

func (g *Group) findCoordinator(ctx context.Context) (string, error) {
	if addr := g.coordinator.Load(); addr != nil {
		return *addr, nil
	}
	var response *sarama.FindCoordinatorResponse
	if err := g.cluster.Any(ctx, func(b *sarama.Broker) (err error) {
		response, err = b.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 2, CoordinatorKey: g.config.ID, CoordinatorType: sarama.CoordinatorGroup})
		return err
	}); err != nil {
		return "", err
	}
	if err := cluster.Code(response.Err); err != nil {
		return "", err
	}
	if response.Coordinator == nil {
		return "", sarama.ErrConsumerCoordinatorNotAvailable
	}
	addr := response.Coordinator.Addr()
	g.coordinator.Store(&addr)
	return addr, nil
}
