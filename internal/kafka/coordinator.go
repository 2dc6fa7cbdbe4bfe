package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/IBM/sarama"
)

// Coordinator is the broker in charge of a group or a transactional id, wherever
// that moves. It is safe for concurrent use.
type Coordinator struct {
	cluster *Cluster
	conns   *Conns
	kind    sarama.CoordinatorType
	key     string
	addr    atomic.Pointer[string]
}

// GroupCoordinator returns a group's coordinator, to be reached over conns.
func (c *Cluster) GroupCoordinator(conns *Conns, group string) *Coordinator {
	return &Coordinator{cluster: c, conns: conns, kind: sarama.CoordinatorGroup, key: group}
}

// TransactionCoordinator returns a transactional id's coordinator, to be reached over conns.
func (c *Cluster) TransactionCoordinator(conns *Conns, id string) *Coordinator {
	return &Coordinator{cluster: c, conns: conns, kind: sarama.CoordinatorTransaction, key: id}
}

// Busy reports whether err only says that a transaction is still being ended.
func Busy(err error) bool {
	return errors.Is(err, sarama.ErrConcurrentTransactions) || errors.Is(err, sarama.ErrUnstableOffsetCommit)
}

// Ask repeats request through outages. doing completes "cannot".
func (c *Coordinator) Ask(ctx context.Context, doing string, request func(*sarama.Broker) error) error {
	if err := c.cluster.Retry(ctx, doing, func() error { return c.once(ctx, request) }); err != nil {
		return fmt.Errorf("cannot %s: %w", doing, c.Denied(err))
	}
	return nil
}

// once makes one attempt. After a failure, the next looks for the coordinator anew.
func (c *Coordinator) once(ctx context.Context, request func(*sarama.Broker) error) error {
	var busy error // routine, and no reason to connect afresh
	addr, err := c.Find(ctx)
	if err == nil {
		err = c.conns.Do(ctx, addr, func(b *sarama.Broker) error {
			err := request(b)
			if Busy(err) {
				busy, err = err, nil
			}
			return err
		})
	}
	if err != nil {
		c.addr.Store(nil)
		c.cluster.Shun(addr)
		return err
	}
	return busy
}

// Denied adds the ACL that is lacking to an error that says so of the group or the id.
func (c *Coordinator) Denied(err error) error {
	switch {
	case errors.Is(err, sarama.ErrTransactionalIDAuthorizationFailed) && c.kind == sarama.CoordinatorTransaction:
		return lacks(err, "Write on transactional id "+c.key+" (grant it for the group's name as a prefix)")
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed) && c.kind == sarama.CoordinatorGroup:
		return lacks(err, "Read on group "+c.key)
	}
	return err
}

// Find returns the coordinator's address, asking at most once.
func (c *Coordinator) Find(ctx context.Context) (string, error) {
	if addr := c.addr.Load(); addr != nil {
		return *addr, nil
	}
	var response *sarama.FindCoordinatorResponse
	if err := c.cluster.Any(ctx, func(b *sarama.Broker) (err error) {
		response, err = b.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 2, CoordinatorKey: c.key, CoordinatorType: c.kind})
		return err
	}); err != nil {
		return "", err
	}
	if err := Code(response.Err); err != nil {
		return "", err
	}
	if response.Coordinator == nil {
		return "", sarama.ErrConsumerCoordinatorNotAvailable
	}
	addr := response.Coordinator.Addr()
	c.addr.Store(&addr)
	return addr, nil
}
