package group

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/kmend/kmend/internal/kafka"
)

const commitInterval = time.Second

// Committer collects one generation's acknowledged offsets and commits them.
// It is safe for concurrent use.
type Committer struct {
	group      *Group
	generation Generation

	flushing sync.Mutex // keeps an older commit from overtaking a newer one
	mu       sync.Mutex
	pending  kafka.Offsets
}

// NewCommitter returns a committer for one generation.
func (g *Group) NewCommitter(generation Generation) *Committer {
	return &Committer{group: g, generation: generation, pending: kafka.Offsets{}}
}

// Mark says that everything in p before next has been delivered.
func (c *Committer) Mark(p kafka.Partition, next int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[p] = next
}

// Run flushes regularly, until that fails or ctx ends.
func (c *Committer) Run(ctx context.Context) error {
	for kafka.Sleep(ctx, commitInterval) == nil {
		if err := c.Flush(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// Flush commits what has been marked.
func (c *Committer) Flush(ctx context.Context) error {
	c.flushing.Lock()
	defer c.flushing.Unlock()
	c.mu.Lock()
	offsets := maps.Clone(c.pending)
	c.mu.Unlock()
	if len(offsets) == 0 {
		return nil
	}
	if err := c.group.Commit(ctx, c.generation, offsets); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.pending, func(p kafka.Partition, next int64) bool { return offsets[p] == next })
	return nil
}
