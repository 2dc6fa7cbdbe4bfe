package kafka

// Setting the offsets of a group that has no members.

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// ErrGroupActive says that a group's offsets cannot be set, as it has members.
var ErrGroupActive = errors.New("the group has members")

// SetOffsets asks once. It stores no leader epoch, so that consumers take no offset for truncated.
func (c *Coordinator) SetOffsets(ctx context.Context, topic string, offsets map[int32]Committed) error {
	request := &sarama.OffsetCommitRequest{Version: 7, ConsumerGroup: c.key, ConsumerGroupGeneration: sarama.GroupGenerationUndefined}
	for id, committed := range offsets {
		request.AddBlockWithLeaderEpoch(topic, id, committed.Offset, -1, sarama.ReceiveTime, committed.Metadata)
	}
	err := c.once(ctx, func(b *sarama.Broker) error {
		response, err := b.CommitOffset(request)
		if err != nil {
			return err
		}
		if len(response.Errors[topic]) != len(offsets) {
			return sarama.ErrIncompleteResponse
		}
		for _, code := range response.Errors[topic] {
			switch code {
			case sarama.ErrNoError:
			case sarama.ErrUnknownMemberId, sarama.ErrIllegalGeneration, sarama.ErrRebalanceInProgress:
				return ErrGroupActive
			default:
				return code
			}
		}
		return nil
	})
	return c.Denied(err)
}

// CheckMaySetOffsets fails if this user lacks the right to. It sends the heartbeat of a
// member that does not exist, which needs the same right and changes nothing.
func (c *Coordinator) CheckMaySetOffsets(ctx context.Context) error {
	return c.Ask(ctx, fmt.Sprintf("set the offsets of group %q", c.key), func(b *sarama.Broker) error {
		response, err := b.Heartbeat(&sarama.HeartbeatRequest{Version: 3, GroupId: c.key, GenerationId: -1, MemberId: "kmend-no-member"})
		if err != nil {
			return err
		}
		if response.Err == sarama.ErrGroupAuthorizationFailed || Transient(response.Err) {
			return response.Err
		}
		return nil
	})
}
