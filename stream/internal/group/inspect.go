package group

import (
	"context"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
)

// maxSurveyed bounds the groups that are asked about for a hint.
const maxSurveyed = 500

// Stored is all that a group has committed.
type Stored struct {
	Offsets kafka.Offsets
	Notes   map[kafka.Partition]string
}

// Stored returns the group's offsets on every topic that this user may see.
func (g *Group) Stored(ctx context.Context) (Stored, error) {
	s := Stored{kafka.Offsets{}, map[kafka.Partition]string{}}
	return s, g.ask(ctx, "read the offsets", func(b *sarama.Broker) error {
		response, err := fetch(b, g.config.ID, nil, true)
		if err != nil || response == nil {
			return err
		}
		for topic, blocks := range response.Blocks {
			for id, block := range blocks {
				if err := kafka.Code(block.Err); err != nil {
					return err
				}
				if p := (kafka.Partition{Topic: topic, ID: id}); block.Offset >= 0 {
					s.Offsets[p], s.Notes[p] = block.Offset, block.Metadata
				}
			}
		}
		return nil
	})
}

// Notes returns the notes of the group's offsets on some partitions. It does not wait for
// an open transaction, which may be a dead copy's that only its successor will end.
func (g *Group) Notes(ctx context.Context, partitions []kafka.Partition) (notes map[kafka.Partition]string, err error) {
	err = g.ask(ctx, "read the offsets", func(b *sarama.Broker) error {
		stored, err := storedAt(b, g.config.ID, partitions, false)
		notes = stored.Notes
		return err
	})
	return notes, err
}

// Active reports whether the group has members, by either group protocol.
func (g *Group) Active(ctx context.Context) (active bool, err error) {
	err = g.ask(ctx, "find the members", func(b *sarama.Broker) error {
		described, err := b.DescribeGroups(&sarama.DescribeGroupsRequest{Version: 4, Groups: []string{g.config.ID}})
		if err != nil {
			return err
		}
		if len(described.Groups) != 1 {
			return sarama.ErrIncompleteResponse
		}
		d := described.Groups[0]
		if active = len(d.Members) > 0; d.Err != sarama.ErrNoError || d.State != "Dead" {
			return kafka.Code(d.Err)
		}
		// That is also the answer for a group of the newer consumer protocol.
		listed, err := list(b)
		if err == nil {
			active = !slices.Contains([]string{"", "Empty", "Dead"}, listed.GroupsData[g.config.ID].GroupState)
		}
		return err
	})
	return active, err
}

func list(b *sarama.Broker) (*sarama.ListGroupsResponse, error) {
	response, err := b.ListGroups(&sarama.ListGroupsRequest{Version: 4})
	if err != nil {
		return nil, err
	}
	return response, kafka.Code(response.Err)
}

// WithOffsets returns groups that have an offset on any of the partitions. It
// serves a hint, so it leaves out what it cannot find out before ctx ends.
func WithOffsets(ctx context.Context, c *kafka.Cluster, partitions []kafka.Partition) (found []string) {
	m, _ := c.Metadata(ctx, []string{})
	all := map[string]string{}
	for _, addr := range m.Brokers {
		_ = c.Do(ctx, addr, func(b *sarama.Broker) error {
			listed, err := list(b)
			if err == nil {
				maps.Copy(all, listed.Groups)
			}
			return err
		})
	}
	for _, id := range slices.Sorted(maps.Keys(all))[:min(len(all), maxSurveyed)] {
		if offsets, _ := New(c, Config{ID: id}).Committed(ctx, partitions); len(offsets) > 0 {
			found = append(found, id)
		}
	}
	return found
}
