package kafka

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
)

// Offsets holds one offset for each of some partitions.
type Offsets map[Partition]int64

// Edge is a place in a partition's log.
type Edge int

// The edges of a log.
const (
	// Start is the earliest offset that is still kept.
	Start Edge = iota
	// StableEnd is where a reader of committed records must wait: the end, or
	// the start of the oldest open transaction.
	StableEnd
	// End is the high watermark.
	End
)

// ListOffsets finds an edge of each partition, with one request per leader.
func (c *Cluster) ListOffsets(ctx context.Context, partitions []Partition, edge Edge) (Offsets, error) {
	offsets := make(Offsets, len(partitions))
	if len(partitions) == 0 {
		return offsets, nil
	}
	return offsets, c.Retry(ctx, "list offsets", func() error {
		m, err := c.MetadataFor(ctx, partitions)
		if err != nil {
			return err
		}
		byLeader := map[string][]Partition{}
		for _, p := range partitions {
			leader, err := m.Leader(p)
			if err != nil {
				return fmt.Errorf("%v: %w", p, err)
			}
			byLeader[leader.Addr] = append(byLeader[leader.Addr], p)
		}
		for addr, led := range byLeader {
			if err := c.listOffsets(ctx, addr, led, edge, offsets); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) listOffsets(ctx context.Context, addr string, partitions []Partition, edge Edge, into Offsets) error {
	request, when := sarama.NewOffsetRequest(Version), sarama.OffsetNewest
	switch edge {
	case Start:
		when = sarama.OffsetOldest
	case StableEnd:
		request.IsolationLevel = sarama.ReadCommitted
	case End:
		request.IsolationLevel = sarama.ReadUncommitted
	}
	for _, p := range partitions {
		request.AddBlock(p.Topic, p.ID, when, 1)
	}
	var response *sarama.OffsetResponse
	if err := c.Do(ctx, addr, func(b *sarama.Broker) (err error) {
		response, err = b.GetAvailableOffsets(request)
		return err
	}); err != nil {
		return err
	}
	for _, p := range partitions {
		block := response.GetBlock(p.Topic, p.ID)
		if block == nil {
			return sarama.ErrIncompleteResponse
		}
		if err := Code(block.Err); err != nil {
			return fmt.Errorf("list the offsets of %v: %w", p, err)
		}
		into[p] = block.Offset
	}
	return nil
}
