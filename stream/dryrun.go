package stream

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/locate"
	"github.com/kmend/kmend/stream/internal/sink"
	"github.com/kmend/kmend/stream/internal/task"
	"github.com/kmend/kmend/stream/internal/topics"
)

// Match is a record that a real run would change or drop.
type Match struct {
	Topic     string
	Partition int32
	Offset    int64
	// Timestamp is in milliseconds, or -1.
	Timestamp int64
	Dropped   bool
	Where     []locate.Place
}

// dryRun takes a real run's records through the chain, past every failure.
func (r *runner) dryRun(ctx context.Context, onMatch func(Match)) error {
	partitions := r.layout.Partitions()
	starts, _, err := r.positions(ctx, r.group, partitions)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	shares := r.deal(partitions)
	tasks, running := errgroup.WithContext(ctx)
	watching, stopWatching := context.WithCancel(ctx)
	defer r.monitor.watch(watching, partitions, len(shares))()
	defer stopWatching()
	chain := &reportingChain{Chain: r.chain, onMatch: onMatch}
	for id, share := range shares {
		t := r.newTask(id, share, starts, r.ends)
		t.Chain, t.Sink, t.Errors.Tolerated = chain, nowhere{}, []string{task.ReasonPlugin, task.ReasonRoute}
		if r.settings.Output == "" {
			t.Router, t.Announce = nowhere{}, nil
		}
		tasks.Go(func() error { return r.explainGap(t.Run(running, running)) })
	}
	if err = tasks.Wait(); ctx.Err() != nil {
		return nil
	}
	r.reachedEnd = err == nil
	return err
}

type reportingChain struct {
	Chain
	mu      sync.Mutex
	onMatch func(Match)
}

func (c *reportingChain) Mend(ctx context.Context, records []host.Record) ([]host.Outcome, error) {
	outcomes, err := c.Chain.Mend(ctx, records)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range outcomes {
		o := &outcomes[i]
		if o.Action == host.Failed || c.onMatch == nil {
			continue
		}
		r := &records[o.Index]
		m := Match{r.Topic, r.Partition, r.Offset, r.Timestamp, o.Action == host.Dropped, []locate.Place{}}
		if !m.Dropped {
			origin, err := c.Schemas().Origin(ctx, r)
			if err != nil {
				return nil, err
			}
			m.Where = locate.Changes(r, &o.Record, origin, nil)
		}
		c.onMatch(m)
	}
	return outcomes, err
}

// nowhere takes every record.
type nowhere struct{}

func (nowhere) Send(context.Context, []sink.Message) (sink.Result, error) { return sink.Result{}, nil }

func (nowhere) For(_ context.Context, _, topic string) (topics.Output, error) {
	return topics.Output{Name: topic, Partitions: math.MaxInt32}, nil
}
