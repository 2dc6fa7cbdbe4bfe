package sink

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/kmend/kmend/internal/kafka"
	"github.com/kmend/kmend/stream/internal/group"
)

var errMoved = fmt.Errorf("%w: a coordinator has moved", ErrLost)

// Committed returns the group's offsets for those partitions that have one, and
// never old ones. No transaction of this producer may be open.
//
// A coordinator that was deposed while paused or cut off still answers reads,
// and records would be written twice from what it says. But it can store
// nothing. So the offsets are taken only from a broker that has just stored
// one, in a transaction that is then aborted.
func (p *Producer) Committed(ctx context.Context, partitions []kafka.Partition) (offsets kafka.Offsets, err error) {
	t := p.txn
	defer p.Abort(ctx)
	// A late copy of a repeated request would leave its 0 for the next commit. One
	// more round, under a new epoch, makes the group refuse it.
	var proven string
	for proven == "" || t.doubt {
		if proven, err = p.stage(ctx, kafka.Offsets{partitions[0]: 0}); err != nil {
			return nil, err
		}
		if err := p.end(ctx, false); err != nil {
			return nil, err
		}
	}
	t.doubt = true // nothing of this transaction may act on the next
	err = t.ask(ctx, t.groupCoordinator, "read the offsets of group "+t.Group.ID, func(b *sarama.Broker) (err error) {
		if b.Addr() != proven {
			return errMoved
		}
		offsets, err = group.CommittedAt(b, t.Group.ID, partitions)
		return err
	})
	return offsets, err
}
